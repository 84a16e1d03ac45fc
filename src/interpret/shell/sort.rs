//! `sort`, for the lines whose order does not depend on the locale or on the version of the program.

use super::invocation::Invocation;
use super::state::ShellState;

/// Some bytes that are no digits, and the number after them, in the order of `sort -V`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VersionPart {
    /// Letters come before all other bytes.
    weights: Vec<u16>,
    number: u128,
}

fn version_parts(mut text: &str) -> Option<Vec<VersionPart>> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let (words, rest) = text.split_at(
            text.find(|c: char| c.is_ascii_digit())
                .unwrap_or(text.len()),
        );
        let (digits, rest) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(rest.len()),
        );
        parts.push(VersionPart {
            weights: words.bytes().map(weight).collect(),
            number: if digits.is_empty() {
                0
            } else {
                digits.parse().ok()?
            },
        });
        text = rest;
    }
    Some(parts)
}

fn weight(byte: u8) -> u16 {
    u16::from(byte) + if byte.is_ascii_alphabetic() { 0 } else { 256 }
}

/// Endings such as `.tar.gz` count only between lines that are otherwise the same.
fn without_endings(mut line: &str) -> &str {
    while let Some((stem, ending)) = line.rsplit_once('.')
        && ending.starts_with(|c: char| c.is_ascii_alphabetic())
        && ending.chars().all(|c| c.is_ascii_alphanumeric())
    {
        line = stem;
    }
    line
}

/// `None` where a line has no key, or two lines that differ have the same.
fn sorted_by<'l, Key: Ord>(
    lines: &[&'l str],
    key: impl Fn(&str) -> Option<Key>,
) -> Option<Vec<&'l str>> {
    let mut keyed = Vec::new();
    for line in lines {
        keyed.push((key(line)?, *line));
    }
    keyed.sort();
    if keyed
        .windows(2)
        .any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
    {
        return None;
    }
    Some(keyed.into_iter().map(|(_, line)| line).collect())
}

fn version_key(line: &str) -> Option<[Vec<VersionPart>; 2]> {
    if line.contains('~') || (line.starts_with('.') && !line.starts_with("./")) {
        return None;
    }
    let mut stem = version_parts(without_endings(line))?;
    // Lines that start with a dot come first.
    if !line.starts_with('.') && !line.is_empty() {
        stem.insert(
            0,
            VersionPart {
                weights: vec![u16::MAX],
                number: 0,
            },
        );
    }
    Some([stem, version_parts(line)?])
}

fn number_key(line: &str) -> Option<i128> {
    if line.starts_with('+') {
        return None;
    }
    line.parse().ok()
}

fn orders_by_bytes(state: &ShellState) -> bool {
    let exported = state.exported();
    let mut settings = ["LC_ALL", "LC_COLLATE", "LANG"]
        .into_iter()
        .filter_map(|name| exported.get(name));
    settings
        .find(|locale| !locale.is_empty())
        .is_none_or(|locale| matches!(locale.as_str(), "C" | "POSIX" | "C.UTF-8" | "C.utf8"))
}

/// Sorts the standard input.
pub fn sort(state: &ShellState, arguments: &[String]) -> Option<String> {
    let call = Invocation::parse(arguments, "Vnru")?;
    if !call.operands.is_empty() || (call.has('V') && call.has('n')) {
        return None;
    }
    let lines: Vec<&str> = state.input.as_deref()?.split_terminator('\n').collect();
    let mut lines = if call.has('V') {
        sorted_by(&lines, version_key)?
    } else if call.has('n') {
        sorted_by(&lines, number_key)?
    } else if orders_by_bytes(state) || lines.len() < 2 {
        sorted_by(&lines, |line| Some(line.to_owned()))?
    } else {
        return None;
    };
    if call.has('u') {
        lines.dedup();
    }
    if call.has('r') {
        lines.reverse();
    }
    Some(lines.iter().flat_map(|line| [line, "\n"]).collect())
}
