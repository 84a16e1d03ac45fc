//! Collects the pieces of a word while it is expanded, and splits them into fields.

use super::UNKNOWN;
use super::state::{LONGEST_VALUE, MOST_FIELDS, bounded};
use super::values::{ANY_WORDS, as_one_word, unknown};

/// Well over the longest value, so that a field that was cut short is still seen to be too long.
const LONGEST_FIELD: usize = 2 * LONGEST_VALUE;

#[derive(Default)]
pub struct Field {
    pub text: String,
    /// The same, with the wildcards that were quoted made harmless. Unknown where a `Glob` would read it otherwise.
    pub pattern: String,
    pub has_wildcard: bool,
    is_in_brackets: bool,
}

impl Field {
    fn push(&mut self, c: char, is_quoted: bool) {
        let is_wildcard = matches!(c, '*' | '?' | '[');
        let is_odd = if is_quoted {
            self.is_in_brackets && (is_wildcard || "]!^-".contains(c))
        } else {
            c == '\\' || (c == '(' && self.text.ends_with(['@', '+', '!', '?', '*']))
        };
        self.text.push(c);
        if is_odd {
            self.pattern.push(UNKNOWN);
            self.has_wildcard |= c == '(';
        } else if is_wildcard && is_quoted {
            self.pattern.extend(['[', c, ']']);
        } else {
            self.pattern.push(c);
            self.has_wildcard |= is_wildcard;
        }
        if !is_quoted && matches!(c, '[' | ']') {
            self.is_in_brackets = c == '[';
        }
    }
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
    /// A blank of IFS has just ended a field, so a separator that follows ends no other.
    pub follows_blank: bool,
}

impl WordFields {
    /// Adds text that is not split.
    pub fn push_literal(&mut self, text: &str, is_quoted: bool) {
        self.follows_blank = false;
        let field = self.current.get_or_insert_default();
        let room = LONGEST_FIELD.saturating_sub(field.text.len());
        for c in text.chars().take(room) {
            field.push(c, is_quoted);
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
        // Whether a separator beyond ASCII is one character or several bytes depends on the locale.
        if !separators.is_ascii() && !text.is_empty() {
            return self.push_quoted(ANY_WORDS);
        }
        for c in text.chars() {
            if c == UNKNOWN {
                self.push_quoted(ANY_WORDS);
            } else if !separators.contains(c) {
                self.push_literal(c.encode_utf8(&mut [0; 4]), is_quoted);
            } else if matches!(c, ' ' | '\t' | '\n') {
                self.follows_blank |= self.current.is_some();
                self.end_field();
            } else if !std::mem::take(&mut self.follows_blank) {
                self.push_quoted("");
                self.end_field();
            }
        }
    }

    /// Adds values as `$@` gives them: a field each.
    pub fn push_values(&mut self, values: &[String], is_quoted: bool) {
        // Shells differ in what they make of separators other than blanks between two values.
        if !is_quoted
            && values.len() > 1
            && let Some(separators) = &self.separators
            && !separators.trim().is_empty()
        {
            return self.push_value(&unknown(), is_quoted);
        }
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.end_field();
            }
            self.push_value(value, is_quoted);
        }
    }

    pub fn end_field(&mut self) {
        if let Some(field) = self.current.take()
            && self.done.len() <= MOST_FIELDS
        {
            self.done.push(field);
        }
    }

    /// For a word that is not split.
    pub fn into_text(self) -> String {
        bounded(as_one_word(&self.current.unwrap_or_default().text))
    }
}
