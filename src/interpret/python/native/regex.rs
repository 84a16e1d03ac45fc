//! Regular expressions, as far as those of `regex-lite` agree with Python's.

use std::cell::RefCell;
use std::iter::Peekable;
use std::str::Chars;

use regex_lite::{Captures, Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::Interpreter;
use crate::interpret::python::value::{HeapObject, Table, Value};

/// The limit on a pattern's length times the text's, which is what a search can cost. Versions and
/// file names are far shorter.
const MOST_WORK: usize = 1 << 20;

thread_local! {
    static COMPILED: RefCell<FxHashMap<PythonPattern, Option<Regex>>> = RefCell::default();
}

#[derive(PartialEq, Eq, Hash)]
struct PythonPattern {
    source: String,
    flags: i64,
}

// The flags of Python's `re`.
const IGNORECASE: i64 = 2;
const MULTILINE: i64 = 8;
const DOTALL: i64 = 16;
const VERBOSE: i64 = 64;

/// From Python's syntax to `regex-lite`'s. Possessive repeats and ASCII groups become plain ones,
/// which differ only in speed for what imports match.
fn translate(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern.chars().peekable();
    let mut is_after_repeat = false;
    while let Some(c) = rest.next() {
        match c {
            '\\' => push_escape(&mut out, rest.next()),
            '[' => push_class(&mut out, &mut rest),
            '{' if rest.peek() == Some(&',') => out.push_str("{0"),
            '+' if is_after_repeat => {}
            _ => out.push(c),
        }
        is_after_repeat = matches!(c, '*' | '+' | '?' | '}');
    }
    out.replace("(?a:", "(?:")
}

/// `escaped` follows a backslash.
fn push_escape(out: &mut String, escaped: Option<char>) {
    match escaped {
        Some('Z') => out.push_str(r"\z"),
        // To `regex-lite` these would be the ends of a word.
        Some(literal @ ('<' | '>')) => out.push(literal),
        Some(escaped) => out.extend(['\\', escaped]),
        None => out.push('\\'),
    }
}

/// Copies a class, whose opening bracket has been taken. Python has no nested classes and no
/// operators on them, and keeps their spaces even in a verbose pattern.
fn push_class(out: &mut String, rest: &mut Peekable<Chars>) {
    out.push('[');
    out.extend(rest.next_if_eq(&'^'));
    if rest.next_if_eq(&']').is_some() {
        out.push_str(r"\]");
    }
    while let Some(c) = rest.next() {
        match c {
            '\\' => push_escape(out, rest.next()),
            '[' | '&' | '~' | '#' | ' ' | '\t' | '\n' => {
                out.push_str(&format!(r"\x{:02x}", c as u8))
            }
            ']' => return out.push(c),
            _ => out.push(c),
        }
    }
}

impl PythonPattern {
    /// `None` where `regex-lite` cannot express it.
    fn compile(&self) -> Option<Regex> {
        RegexBuilder::new(&translate(&self.source))
            .case_insensitive(self.flags & IGNORECASE != 0)
            .multi_line(self.flags & MULTILINE != 0)
            .dot_matches_new_line(self.flags & DOTALL != 0)
            .ignore_whitespace(self.flags & VERBOSE != 0)
            .size_limit(MOST_WORK)
            .build()
            .ok()
    }

    fn compile_cached(self) -> Option<Regex> {
        COMPILED
            .with_borrow_mut(|cache| cache.entry(self).or_insert_with_key(Self::compile).clone())
    }
}

/// The pattern that matches only up to the end of the text, for `fullmatch`.
fn anchored_at_end(pattern: &str, flags: i64) -> String {
    // A verbose pattern may end in a comment, which would swallow the closing bracket.
    let is_verbose = flags & VERBOSE != 0 || pattern.starts_with("(?x");
    let line_break = if is_verbose { "\n" } else { "" };
    format!(r"(?:{pattern}{line_break})\z")
}

impl Interpreter<'_> {
    /// The primitive under `re`. Its arguments are a pattern, its flags, a text, where to start,
    /// and "search", "match" or "fullmatch". It gives Python's `None` where nothing matches, and
    /// Rust's where the answer cannot be told.
    pub(super) fn search(&mut self, arguments: &Arguments) -> Option<Value> {
        let pattern = self.plain(arguments.at(0)).whole_text()?;
        let flags = self.plain(arguments.at(1)).int()?;
        let text = self.plain(arguments.at(2)).whole_text()?;
        let start = arguments.at(3).int()? as usize;
        let mode = arguments.at(4).text()?;
        if !text.is_ascii() || start > text.len() || pattern.len() * text.len() > MOST_WORK {
            return None;
        }
        // Python's `$` also matches before a last line break.
        if text.ends_with('\n') && pattern.contains('$') && flags & MULTILINE == 0 {
            return None;
        }
        self.charge(pattern.len() + pattern.len() * text.len() / 256);
        let source = if mode == "fullmatch" {
            anchored_at_end(pattern, flags)
        } else {
            pattern.to_owned()
        };
        let regex = PythonPattern { source, flags }.compile_cached()?;
        let Some(groups) = regex.captures_at(text, start) else {
            return Some(Value::None);
        };
        let is_at_start = groups.get(0).is_some_and(|whole| whole.start() == start);
        if mode != "search" && !is_at_start {
            return Some(Value::None);
        }
        Some(self.match_result(&regex, &groups))
    }

    /// A pair: the span of each group, and a dictionary from the groups' names to their numbers.
    fn match_result(&mut self, regex: &Regex, groups: &Captures) -> Value {
        let mut spans = Vec::with_capacity(groups.len());
        for group in groups.iter() {
            spans.push(match group {
                Some(group) => {
                    let start = Value::Int(group.start() as i64);
                    let end = Value::Int(group.end() as i64);
                    self.tuple(vec![start, end])
                }
                None => Value::None,
            });
        }
        let mut numbers = Table::default();
        for (number, name) in (0..).zip(regex.capture_names()) {
            if let Some(name) = name {
                numbers.set(name.into(), Value::Int(number));
            }
        }
        let parts = vec![
            self.tuple(spans),
            self.add(HeapObject::Dict(numbers)).into(),
        ];
        self.tuple(parts)
    }
}
