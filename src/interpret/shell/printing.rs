//! `echo`, `printf` and `pwd`. `None` is an output that is not known.

use std::str::Chars;

use super::arithmetic::plain_number;
use super::interpreter::Shell;
use super::modes::Dialect;
use super::state::{LONGEST_VALUE, bounded};
use super::values::{as_one_word, is_known, is_one_word, is_wholly_unknown, unknown};

/// The escapes that mean the same to every shell, wherever it reads any.
fn escaped(letter: char) -> Option<char> {
    Some(match letter {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        '\\' => '\\',
        _ => return None,
    })
}

pub fn unescape(text: &str) -> Option<String> {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        plain.push(if c == '\\' {
            escaped(chars.next()?)?
        } else {
            c
        });
    }
    Some(plain)
}

fn is_echo_option(word: &str) -> bool {
    let letters = word.strip_prefix('-').unwrap_or_default();
    !letters.is_empty() && letters.chars().all(|c| "neE".contains(c))
}

fn echo(dialect: Dialect, mut words: &[String]) -> Option<String> {
    let mut end = "\n";
    let mut reads_escapes = dialect == Dialect::Dash;
    if dialect == Dialect::Dash {
        if words.first().is_some_and(|word| word == "-n") {
            end = "";
            words = &words[1..];
        }
    } else {
        while let Some((option, rest)) = words.split_first()
            && is_echo_option(option)
        {
            for letter in option.chars().skip(1) {
                match letter {
                    'n' => end = "",
                    _ => reads_escapes = letter == 'e',
                }
            }
            words = rest;
        }
    }
    let text = words.join(" ");
    if words.len() > 1 && !is_one_word(&text) {
        return None;
    }
    if reads_escapes {
        return Some(unescape(&text)? + end);
    }
    if dialect != Dialect::Bash && text.contains('\\') {
        return None;
    }
    Some(text + end)
}

/// Formats `value` by the directive that `format` starts with, after its `%`.
fn convert(format: &mut Chars, value: &str) -> Option<String> {
    let rest = format.as_str();
    let (modifiers, rest) = rest.split_at(rest.find(|c: char| !"-.0123456789".contains(c))?);
    *format = rest.chars();
    let letter = format.next()?;
    if modifiers.is_empty() && letter == 's' {
        return Some(value.to_owned());
    }
    if !value.is_ascii() {
        return None;
    }
    let (width, precision) = match modifiers.split_once('.') {
        Some((width, precision)) => (width, Some(precision.parse::<u8>().ok()?)),
        None => (modifiers, None),
    };
    let number = if value.is_empty() {
        Some(0)
    } else {
        plain_number(value)
    };
    let text = match (letter, precision) {
        ('s', None) => value.to_owned(),
        ('s', Some(most)) => value.chars().take(most.into()).collect(),
        ('b', None) => unescape(value)?,
        ('d' | 'i', None) => number?.to_string(),
        ('x', None) => format!("{:x}", number?),
        _ => return None,
    };
    let digits = width.strip_prefix('-').unwrap_or(width);
    let least = usize::from(format!("0{digits}").parse::<u8>().ok()?);
    if width.starts_with('-') {
        Some(format!("{text:<least$}"))
    } else if !width.starts_with('0') {
        Some(format!("{text:>least$}"))
    } else if matches!(letter, 'd' | 'i') {
        Some(format!("{:0least$}", number?))
    } else {
        None
    }
}

/// The format is used again until no value is left.
fn printf(words: &[String]) -> Option<String> {
    let (format, mut values) = match words.split_first()? {
        (first, rest) if first == "--" => rest.split_first()?,
        (first, _) if first.starts_with('-') => return None,
        all => all,
    };
    if !is_known(format) || !values.iter().all(|value| is_one_word(value)) {
        return None;
    }
    let mut output = String::new();
    while output.len() < LONGEST_VALUE {
        let count = values.len();
        let mut chars = format.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => output.push(escaped(chars.next()?)?),
                '%' if chars.as_str().starts_with('%') => output.extend(chars.next()),
                '%' => {
                    let value = values.split_off_first().map_or("", String::as_str);
                    output += &convert(&mut chars, value)?;
                }
                _ => output.push(c),
            }
        }
        if values.is_empty() || values.len() == count {
            return Some(output);
        }
    }
    None
}

impl Shell<'_> {
    pub fn echo(&mut self, arguments: &[String]) {
        let output = echo(self.state.dialect, arguments);
        self.state.print(&output.unwrap_or_else(unknown));
    }

    pub fn pwd(&mut self, arguments: &[String]) {
        let folder = match arguments.first().map(String::as_str) {
            None | Some("-L") => self.state.folder.clone(),
            Some("-P") => self.disk.real(&self.state.folder),
            _ => unknown(),
        };
        self.state.print(&(folder + "\n"));
    }

    pub fn printf(&mut self, arguments: &[String]) {
        let output = match arguments {
            [option, name, rest @ ..] if option == "-v" && self.state.is_bash() => {
                let output = printf(rest).unwrap_or_else(unknown);
                self.store_named(name, bounded(as_one_word(&output)));
                output
            }
            [option, ..] if option.starts_with("-v") && self.state.dialect != Dialect::Dash => {
                return self.not_modelled("printf -v");
            }
            _ => {
                let output = printf(arguments).unwrap_or_else(unknown);
                self.state.print(&output);
                output
            }
        };
        if is_wholly_unknown(&output) {
            self.state.status = None;
        }
    }
}
