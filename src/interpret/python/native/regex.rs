//! Regular expressions, as far as those of `regex-lite` agree with Python's.

use std::cell::RefCell;

use regex_lite::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::Interpreter;
use crate::interpret::python::value::{Object, Table, Value};

/// Searching takes the product of the two lengths, and versions and file names are short.
const MOST_WORK: usize = 1 << 20;

thread_local! {
    static COMPILED: RefCell<FxHashMap<(String, i64), Option<Regex>>> = RefCell::default();
}

const IGNORECASE: i64 = 2;
const MULTILINE: i64 = 8;
const DOTALL: i64 = 16;
const VERBOSE: i64 = 64;

/// Possessive repeats and ASCII groups become plain ones, which differ only in speed for what imports match.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest, mut is_in_class, mut is_after_repeat) =
        (String::new(), pattern.chars(), false, false);
    while let Some(c) = rest.next() {
        match c {
            '\\' => out.extend(
                [c].into_iter()
                    .chain(rest.next().map(|own| if own == 'Z' { 'z' } else { own })),
            ),
            '+' if is_after_repeat => {}
            _ => out.push(c),
        }
        is_in_class = c == '[' || (is_in_class && c != ']');
        is_after_repeat = !is_in_class && matches!(c, '*' | '+' | '?');
    }
    out.replace("(?a:", "(?:")
}

fn compile(pattern: String, flags: i64) -> Option<Regex> {
    let build = |(pattern, _): &(String, i64)| {
        let has = |flag| flags & flag != 0;
        let mut builder = RegexBuilder::new(&translate(pattern));
        builder
            .case_insensitive(has(IGNORECASE))
            .multi_line(has(MULTILINE))
            .dot_matches_new_line(has(DOTALL));
        builder
            .ignore_whitespace(has(VERBOSE))
            .size_limit(MOST_WORK)
            .build()
            .ok()
    };
    COMPILED.with_borrow_mut(|all| {
        all.entry((pattern, flags))
            .or_insert_with_key(build)
            .clone()
    })
}

impl Interpreter<'_> {
    /// For a pattern, its flags, a text, where to start, and "search", "match" or "fullmatch": `None`, or the span of
    /// each group with a dictionary of the groups' numbers.
    pub(super) fn search(&mut self, arguments: &Arguments) -> Option<Value> {
        let (pattern, text) = (
            arguments.at(0).whole_text()?,
            self.plain(arguments.at(2)).whole_text()?,
        );
        let (flags, start, mode) = (
            self.plain(arguments.at(1)).int()?,
            arguments.at(3).int()? as usize,
            arguments.at(4).text()?,
        );
        if !text.is_ascii() || start > text.len() || pattern.len() * text.len() > MOST_WORK {
            return None;
        }
        // Python's `$` also matches before a last line break.
        if text.ends_with('\n') && pattern.contains('$') && flags & MULTILINE == 0 {
            return None;
        }
        self.charge(pattern.len() + pattern.len() * text.len() / 256);
        // A verbose pattern may end in a comment.
        let end = if flags & VERBOSE != 0 || pattern.starts_with("(?x") {
            "\n"
        } else {
            ""
        };
        let regex = compile(
            if mode == "fullmatch" {
                format!(r"(?:{pattern}{end})\z")
            } else {
                pattern.to_owned()
            },
            flags,
        )?;
        let found = regex
            .captures_at(text, start)
            .filter(|all| mode == "search" || all.get(0).is_some_and(|own| own.start() == start));
        let Some(found) = found else {
            return Some(Value::None);
        };
        let mut span = |own: regex_lite::Match| {
            self.tuple(vec![
                Value::Int(own.start() as i64),
                Value::Int(own.end() as i64),
            ])
        };
        let spans = found
            .iter()
            .map(|group| group.map_or(Value::None, &mut span))
            .collect();
        let mut names = Table::default();
        for (number, name) in (0..).zip(regex.capture_names()) {
            name.into_iter()
                .for_each(|name| names.set(name.into(), Value::Int(number)));
        }
        let parts = vec![self.tuple(spans), self.add(Object::Dict(names)).into()];
        Some(self.tuple(parts))
    }
}
