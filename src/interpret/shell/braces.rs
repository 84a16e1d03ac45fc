//! bash's brace expansion, which comes before all others.

use brush_parser::word::{self, BraceExpressionMember as Member, BraceExpressionOrText as Part};

use super::state::MOST_FIELDS;
use super::{UNKNOWN, parse};

/// The parser backtracks at each.
const MOST_BRACES: usize = 8;

pub fn expand(text: &str) -> Vec<String> {
    let count = text.matches('{').count() - text.matches("${").count();
    let is_tried = (1..=MOST_BRACES).contains(&count) && parse::is_within_bounds(text);
    match is_tried
        .then(|| word::parse_brace_expansions(text, &Default::default()).ok())
        .flatten()
        .flatten()
    {
        Some(parts) => product(&parts),
        None => vec![text.to_owned()],
    }
}

fn product(parts: &[Part]) -> Vec<String> {
    parts.iter().fold(vec![String::new()], |starts, part| {
        let ends = match part {
            Part::Text(text) => vec![text.clone()],
            Part::Expr(members) => members
                .iter()
                .flat_map(alternatives)
                .take(MOST_FIELDS)
                .collect(),
        };
        starts
            .iter()
            .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
            .take(MOST_FIELDS)
            .collect()
    })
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
        _ => vec![UNKNOWN.to_string()],
    }
}
