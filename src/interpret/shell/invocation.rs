//! Reads a utility's command line strictly, so that an option which is not followed cannot be overlooked.

use super::UNKNOWN;

pub struct Invocation<'w> {
    pub letters: String,
    pub operands: Vec<&'w str>,
}

impl<'w> Invocation<'w> {
    /// `None` unless all options are among the `followed` letters, and stand before the operands. A word whose start is
    /// unknown may be an option too.
    pub fn parse(mut words: &'w [String], followed: &str) -> Option<Self> {
        let mut letters = String::new();
        let mut are_options_over = false;
        while let Some((word, rest)) = words.split_first()
            && let Some(option) = word.strip_prefix('-')
        {
            words = rest;
            if option == "-" {
                are_options_over = true;
                break;
            }
            if option.is_empty() || !option.chars().all(|letter| followed.contains(letter)) {
                return None;
            }
            letters += option;
        }
        if !are_options_over && words.iter().any(|word| word.starts_with(['-', UNKNOWN])) {
            return None;
        }
        Some(Self {
            letters,
            operands: words.iter().map(String::as_str).collect(),
        })
    }

    pub fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }
}
