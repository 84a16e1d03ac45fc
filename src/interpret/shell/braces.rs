//! bash's brace expansion, which comes before all others.

use brush_parser::word::{self, BraceExpressionMember as Member, BraceExpressionOrText as Part};

use super::parse;
use super::state::MOST_FIELDS;
use super::values::ANY_WORDS;

/// The parser backtracks at each brace.
const MOST_BRACES: usize = 8;

pub fn expand(word: &str) -> Vec<String> {
    let braces = word.matches('{').count() - word.matches("${").count();
    if braces > 0 && word.contains("..") && is_padded(word) {
        return vec![ANY_WORDS.to_owned()];
    }
    // The parser gives up at braces that do not expand, where bash goes on to the next.
    if braces > 1 && (word.contains("{}") || word.contains("...")) && !word.contains(['"', '\'']) {
        return vec![ANY_WORDS.to_owned()];
    }
    if braces > MOST_BRACES && !word.contains(['"', '\'']) {
        return vec![ANY_WORDS.to_owned()];
    }
    if (1..=MOST_BRACES).contains(&braces)
        && parse::is_within_bounds(word)
        && let Ok(Some(parts)) = word::parse_brace_expansions(word, &Default::default())
    {
        return product(&parts);
    }
    vec![word.to_owned()]
}

/// Whether a bound has a leading zero, as in `{08..10}`, which the parser drops.
fn is_padded(word: &str) -> bool {
    let mut bounds = word.split(['{', '}', '.', '-']);
    bounds.any(|bound| bound.len() > 1 && bound.starts_with('0') && bound.parse::<u64>().is_ok())
}

/// Every way to pick one alternative from each part.
fn product(parts: &[Part]) -> Vec<String> {
    let mut words = vec![String::new()];
    for part in parts {
        let ends = match part {
            Part::Text(text) => vec![text.clone()],
            Part::Expr(members) => members
                .iter()
                .flat_map(alternatives)
                .take(MOST_FIELDS)
                .collect(),
        };
        let longer = words
            .iter()
            .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
        words = longer.take(MOST_FIELDS).collect();
    }
    words
}

fn alternatives(member: &Member) -> Vec<String> {
    match member {
        Member::Child(parts) => product(parts),
        Member::NumberSequence {
            start,
            end,
            increment: 1,
        } if start <= end => (*start..=*end)
            .take(MOST_FIELDS)
            .map(|number| number.to_string())
            .collect(),
        _ => vec![ANY_WORDS.to_owned()],
    }
}
