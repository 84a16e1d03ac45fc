//! The options and operands of a program of which only the options without a value are listed.

use crate::base::glob::Globs;

pub struct Words<'a> {
    /// With their values.
    options: Vec<(&'a str, Option<&'a str>)>,
    /// Each with the words that follow it.
    pub operands: Vec<&'a [String]>,
}

impl<'a> Words<'a> {
    pub fn read(words: &'a [String], flags: &Globs) -> Self {
        let mut read = Self {
            options: Vec::new(),
            operands: Vec::new(),
        };
        let mut rest = words;
        while let [word, later @ ..] = rest {
            let from_here = std::mem::replace(&mut rest, later);
            if word == "--" {
                continue;
            }
            if !word.starts_with('-') {
                read.operands.push(from_here);
            } else if flags.matches(word) {
                read.options.push((word, None));
            } else if let Some((name, value)) = attached_value(word) {
                read.options.push((name, Some(value)));
            } else if let [value, later @ ..] = later
                && (!value.starts_with('-') || value == "-")
            {
                read.options.push((word, Some(value)));
                rest = later;
            } else {
                read.options.push((word, None));
            }
        }
        read
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.options.iter().map(|(name, _)| *name)
    }

    pub fn has(&self, names: &[String]) -> bool {
        self.names()
            .any(|given| names.iter().any(|name| name == given))
    }

    pub fn value(&self, names: &[String]) -> Option<&'a str> {
        let mut options = self.options.iter();
        options
            .rfind(|(given, _)| names.iter().any(|name| name == given))?
            .1
    }
}

/// `--name=value` or `-nvalue`.
fn attached_value(word: &str) -> Option<(&str, &str)> {
    if word.starts_with("--") {
        return word.split_once('=');
    }
    word.split_at_checked(2)
        .filter(|(_, value)| !value.is_empty())
}
