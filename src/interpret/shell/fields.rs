//! Collects the pieces of a word while it is expanded, and splits them into fields.

use super::state::{LONGEST_VALUE, MOST_FIELDS};

/// Well over the longest value, so that a field that was cut short is still seen to be too long.
const LONGEST_FIELD: usize = 2 * LONGEST_VALUE;

#[derive(Default)]
pub struct Field {
    pub text: String,
    /// The same, with the wildcards that were quoted made harmless.
    pub pattern: String,
    pub has_wildcard: bool,
}

#[derive(Default)]
pub struct WordFields {
    pub done: Vec<Field>,
    pub current: Option<Field>,
    /// IFS. `None` where nothing is split, as in an assignment.
    pub separators: Option<String>,
    /// Whether plain text is split too, as in the default of `${NAME:-a b}`.
    pub splits_text: bool,
    /// In a variable's new value, `~` is expanded after a colon too.
    pub is_assigned: bool,
}

impl WordFields {
    /// Adds text that is not split.
    pub fn push_literal(&mut self, text: &str, is_quoted: bool) {
        let field = self.current.get_or_insert_default();
        let room = LONGEST_FIELD.saturating_sub(field.text.len());
        for c in text.chars().take(room) {
            let is_wildcard = matches!(c, '*' | '?' | '[');
            field.text.push(c);
            if is_wildcard && is_quoted {
                field.pattern.extend(['[', c, ']']);
            } else {
                field.pattern.push(c);
                field.has_wildcard |= is_wildcard;
            }
        }
    }

    /// Adds text that is neither split nor globbed.
    pub fn push_quoted(&mut self, text: &str) {
        self.push_literal(text, true);
    }

    /// Adds what an expansion gives, which is split unless it is quoted.
    pub fn push_value(&mut self, text: &str, is_quoted: bool) {
        let separators = match &self.separators {
            Some(separators) if !is_quoted => separators.clone(),
            _ => return self.push_literal(text, is_quoted),
        };
        for (index, part) in text.split(|c| separators.contains(c)).enumerate() {
            if index > 0 {
                self.end_field();
            }
            if !part.is_empty() {
                self.push_literal(part, is_quoted);
            }
        }
    }

    /// Adds values as `"$@"` gives them: a field each, or joined by spaces where nothing is split.
    pub fn push_values(&mut self, values: &[String], is_quoted: bool) {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                match self.separators {
                    Some(_) => self.end_field(),
                    None => self.push_quoted(" "),
                }
            }
            self.push_value(value, is_quoted);
        }
    }

    pub fn end_field(&mut self) {
        if let Some(field) = self.current.take()
            && self.done.len() < MOST_FIELDS
        {
            self.done.push(field);
        }
    }
}
