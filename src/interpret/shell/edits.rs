//! The forms of `${...}` that compute with the value. `None` is a result that is not known.

use brush_parser::ast::UnexpandedArithmeticExpr;
use brush_parser::word::{Parameter, ParameterExpr as Expr, SubstringMatchKind as Where};

use super::fields::WordFields;
use super::interpreter::Shell;
use super::parameters::joins_values;
use super::state::LONGEST_VALUE;
use super::values::{ANY_WORDS, ShellValue, is_known, is_one_word, unknown};
use crate::base::glob::Glob;

/// A pattern with wildcards is tried on every part of the text.
const LONGEST_SEARCHED: usize = 256;

/// `%`, `%%`, `#` or `##`, whichever `expression` is.
fn remove_affix<'t>(expression: &Expr, text: &'t str, pattern: &Glob) -> &'t str {
    let cuts = (0..=text.len()).filter(|at| text.is_char_boundary(*at));
    let mut before_suffix = cuts
        .clone()
        .filter(|at| pattern.matches(&text[*at..]))
        .map(|at| &text[..at]);
    let mut after_prefix = cuts
        .filter(|at| pattern.matches(&text[..*at]))
        .map(|at| &text[at..]);
    let kept = match expression {
        Expr::RemoveSmallestSuffixPattern { .. } => before_suffix.next_back(),
        Expr::RemoveLargestSuffixPattern { .. } => before_suffix.next(),
        Expr::RemoveSmallestPrefixPattern { .. } => after_prefix.next(),
        _ => after_prefix.next_back(),
    };
    kept.unwrap_or(text)
}

/// `${name/old/new}` and its kin, on ASCII text.
fn replace(text: &str, old: &Glob, new: &str, place: &Where) -> Option<String> {
    if old.matches("") || new.contains(['&', '\\']) || text.len() * new.len() > 64 * LONGEST_VALUE {
        return None;
    }
    if !old.as_str().contains(['*', '?', '[']) {
        match place {
            Where::FirstOccurrence => return Some(text.replacen(old.as_str(), new, 1)),
            Where::Anywhere => return Some(text.replace(old.as_str(), new)),
            Where::Prefix | Where::Suffix => {}
        }
    }
    if text.len() > LONGEST_SEARCHED {
        return None;
    }
    let mut edited = String::new();
    let mut rest = text;
    while !rest.is_empty() {
        let shortest = if matches!(place, Where::Suffix) {
            rest.len()
        } else {
            1
        };
        match (shortest..=rest.len()).rfind(|end| old.matches(&rest[..*end])) {
            Some(end) => {
                edited += new;
                rest = &rest[end..];
                if !matches!(place, Where::Anywhere) {
                    break;
                }
            }
            None if matches!(place, Where::Prefix) => break,
            None => {
                edited += &rest[..1];
                rest = &rest[1..];
            }
        }
    }
    Some(edited + rest)
}

/// The parameter that an edit reads, and whether it is indirect.
fn subject(expression: &Expr) -> Option<(&Parameter, bool)> {
    match expression {
        Expr::ParameterLength {
            parameter,
            indirect,
        }
        | Expr::RemoveSmallestSuffixPattern {
            parameter,
            indirect,
            ..
        }
        | Expr::RemoveLargestSuffixPattern {
            parameter,
            indirect,
            ..
        }
        | Expr::RemoveSmallestPrefixPattern {
            parameter,
            indirect,
            ..
        }
        | Expr::RemoveLargestPrefixPattern {
            parameter,
            indirect,
            ..
        }
        | Expr::Substring {
            parameter,
            indirect,
            ..
        }
        | Expr::ReplaceSubstring {
            parameter,
            indirect,
            ..
        }
        | Expr::UppercaseFirstChar {
            parameter,
            indirect,
            ..
        }
        | Expr::LowercasePattern {
            parameter,
            indirect,
            ..
        }
        | Expr::UppercasePattern {
            parameter,
            indirect,
            ..
        } => Some((parameter, *indirect)),
        _ => None,
    }
}

impl Shell<'_> {
    pub fn expand_edit(&mut self, fields: &mut WordFields, expression: &Expr, is_quoted: bool) {
        let any_words = vec![ANY_WORDS.to_owned()];
        if let Expr::MemberKeys {
            variable_name,
            concatenate,
        } = expression
        {
            let keys = self.keys(variable_name).unwrap_or(any_words);
            return self.push_parameter(fields, Some(*concatenate), &keys, is_quoted);
        }
        let Some((parameter, is_indirect)) = subject(expression) else {
            return fields.push_values(&any_words, is_quoted);
        };
        let values = self.require(parameter, is_indirect);
        let mut joins = joins_values(parameter);
        let edited = match expression {
            _ if joins.is_none() => self
                .edit(expression, &values.concat())
                .map(|text| vec![text]),
            _ if !values.iter().all(|value| is_one_word(value)) => None,
            _ if !self.state.is_bash() => None,
            Expr::ParameterLength { .. } => {
                joins = None;
                Some(vec![values.len().to_string()])
            }
            Expr::Substring { offset, length, .. } => {
                self.slice(parameter, values, offset, length.as_ref())
            }
            _ => values
                .iter()
                .map(|value| self.edit(expression, value))
                .collect(),
        };
        self.push_parameter(fields, joins, &edited.unwrap_or(any_words), is_quoted);
    }

    /// `${!name[@]}`.
    fn keys(&self, name: &str) -> Option<Vec<String>> {
        match self.value_of(name) {
            ShellValue::Associative(items) if items.len() > 1 => Some(vec![unknown(); items.len()]),
            ShellValue::Associative(items) => Some(items.into_keys().collect()),
            value => Some(value.exact_items()?.keys().map(i64::to_string).collect()),
        }
    }

    /// `${@:offset:length}`, and the same of an array without holes.
    fn slice(
        &mut self,
        parameter: &Parameter,
        mut values: Vec<String>,
        offset: &UnexpandedArithmeticExpr,
        length: Option<&UnexpandedArithmeticExpr>,
    ) -> Option<Vec<String>> {
        if let Parameter::NamedWithAllIndices { name, .. } = parameter {
            let ShellValue::Indexed(items) = self.value_of(name) else {
                return None;
            };
            if !items.keys().zip(0..).all(|(index, place)| *index == place) {
                return None;
            }
        } else {
            values.insert(0, self.state.name.clone());
        }
        let start = self.position(offset, values.len())?;
        let count = match length {
            Some(length) => self.arithmetic(&length.value)?.try_into().ok()?,
            None => usize::MAX,
        };
        Some(values.into_iter().skip(start).take(count).collect())
    }

    /// A negative offset counts from the end, and one before the start selects nothing.
    fn position(&mut self, offset: &UnexpandedArithmeticExpr, size: usize) -> Option<usize> {
        let offset = isize::try_from(self.arithmetic(&offset.value)?).ok()?;
        let from_end = size.checked_add_signed(offset).unwrap_or(size);
        Some(usize::try_from(offset).unwrap_or(from_end).min(size))
    }

    /// What a character is depends on the locale, so only ASCII is counted or matched.
    fn edit(&mut self, expression: &Expr, text: &str) -> Option<String> {
        match expression {
            Expr::RemoveSmallestSuffixPattern { pattern, .. }
            | Expr::RemoveLargestSuffixPattern { pattern, .. }
            | Expr::RemoveSmallestPrefixPattern { pattern, .. }
            | Expr::RemoveLargestPrefixPattern { pattern, .. } => {
                let pattern = self.expand_pattern(pattern.as_deref().unwrap_or_default())?;
                if !is_known(text) || (!text.is_ascii() && pattern.as_str().contains(['?', '['])) {
                    return None;
                }
                Some(remove_affix(expression, text, &pattern).to_owned())
            }
            Expr::Substring { offset, length, .. } if text.is_ascii() => {
                let rest = &text[self.position(offset, text.len())?..];
                let Some(length) = length else {
                    return Some(rest.to_owned());
                };
                let length = isize::try_from(self.arithmetic(&length.value)?).ok()?;
                let end = usize::try_from(length)
                    .ok()
                    .or(rest.len().checked_add_signed(length))?;
                Some(rest.chars().take(end).collect())
            }
            // Scripts ask whether their first argument starts with a dash.
            Expr::Substring {
                offset,
                length: Some(length),
                ..
            } if offset.value == "0" && length.value == "1" => {
                text.chars().next().map(String::from)
            }
            _ if !text.is_ascii() => None,
            Expr::ParameterLength { .. } => Some(text.len().to_string()),
            Expr::ReplaceSubstring {
                pattern,
                replacement,
                match_kind,
                ..
            } => {
                let old = self.expand_pattern(pattern)?;
                let new = self.expand_text(replacement.as_deref().unwrap_or_default());
                replace(text, &old, &new, match_kind)
            }
            _ if !self.state.is_bash() => None,
            Expr::LowercasePattern { pattern, .. } if pattern.iter().all(String::is_empty) => {
                Some(text.to_lowercase())
            }
            Expr::UppercasePattern { pattern, .. } if pattern.iter().all(String::is_empty) => {
                Some(text.to_uppercase())
            }
            Expr::UppercaseFirstChar { pattern, .. } if pattern.iter().all(String::is_empty) => {
                let (first, rest) = text.split_at(text.len().min(1));
                Some(first.to_uppercase() + rest)
            }
            _ => None,
        }
    }
}
