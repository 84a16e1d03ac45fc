//! Names from a target as strings: lossless on the way in, harmless on the way out.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

/// A string that many records share.
pub type Name = Arc<str>;

/// A byte that is not UTF-8 stands as this private-use code point plus its value.
const RAW_BYTE: u32 = 0x10_FE00;

/// The byte that `c` stands for, if it came from text that is not UTF-8.
pub fn raw_byte(c: char) -> Option<u8> {
    u32::from(c)
        .checked_sub(RAW_BYTE)
        .and_then(|byte| u8::try_from(byte).ok())
}

/// Turns any bytes into a string from which [`encode`] gets them back.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().is_ascii() {
            text.push_str(chunk.valid());
        } else {
            for c in chunk.valid().chars() {
                // A character that would be taken for a raw byte is itself stored as raw bytes.
                match raw_byte(c) {
                    Some(_) => push_raw(&mut text, c.encode_utf8(&mut [0; 4]).as_bytes()),
                    None => text.push(c),
                }
            }
        }
        push_raw(&mut text, chunk.invalid());
    }
    text
}

fn push_raw(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        text.extend(char::from_u32(RAW_BYTE + u32::from(*byte)));
    }
}

pub fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match raw_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn to_path(text: &str) -> PathBuf {
    OsString::from_vec(encode(text)).into()
}

pub fn from_path(path: impl AsRef<std::ffi::OsStr>) -> String {
    decode(path.as_ref().as_encoded_bytes())
}

/// The contents of a text file that a person may have saved with a byte-order mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Whether `c` could move a cursor, end a line or reorder what a reader sees.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || raw_byte(c).is_some()
}

/// Spells out control characters and raw bytes, and defuses `##[`, which a CI log reads as a command anywhere in a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) && !text.contains("##[") {
        return Cow::Borrowed(text);
    }
    let mut out = String::new();
    for c in text.chars() {
        let _ = match raw_byte(c) {
            Some(byte) => write!(out, "\\x{byte:02x}"),
            None if is_unprintable(c) => write!(out, "{}", c.escape_default()),
            None => out.write_char(c),
        };
    }
    Cow::Owned(out.replace("##[", "##\\["))
}

/// One word for a POSIX shell. What cannot be printed is written with `printf`, except a newline, which `$( )` would drop.
pub fn shell_quote(text: &str) -> String {
    if !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c))
    {
        return text.to_owned();
    }
    format!("'{}'", text.chars().map(within_quotes).collect::<String>())
}

/// How `c` is written between a shell's single quotes.
fn within_quotes(c: char) -> String {
    match c {
        '\'' => "'\\''".to_owned(),
        // The empty quotes keep a CI log from reading the next line as a command.
        '\n' | '#' => format!("{c}''"),
        c if is_unprintable(c) => {
            let bytes = encode(c.encode_utf8(&mut [0; 4]));
            let octal: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
            format!("'\"$(printf '{octal}')\"'")
        }
        c => c.to_string(),
    }
}

/// The first `most` characters, and dots where there are more.
pub fn shortened(text: &str, most: usize) -> String {
    text.char_indices()
        .nth(most)
        .map_or_else(|| text.to_owned(), |(at, _)| format!("{}...", &text[..at]))
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ if noun.ends_with('s') => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// "a", "a and b", "a, b and 3 more".
pub fn list<T: AsRef<str>>(items: &[T], most: usize) -> String {
    let mut shown: Vec<String> = items
        .iter()
        .take(most)
        .map(|item| item.as_ref().to_owned())
        .collect();
    if items.len() > most {
        shown.push(format!("{} more", items.len() - most));
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

/// The candidate that `word` is most likely a typing mistake for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Jaro-Winkler gives one slip in a short word about 0.85, and unrelated words up to 0.7.
    const ALIKE: f64 = 0.8;
    let scored = candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored
        .filter(|(score, _)| *score > ALIKE)
        .max_by(|(a, _), (b, _)| a.total_cmp(b))
        .map(|(_, candidate)| candidate)
}

/// The runs of digits in `text`: what versions are compared by.
pub fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|run| run.parse().ok())
        .collect()
}

pub fn dotted(numbers: &[u64]) -> String {
    numbers
        .iter()
        .map(u64::to_string)
        .collect::<Vec<_>>()
        .join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_a_round_trip() {
        for bytes in [
            &b"plain"[..],
            b"caf\xe9",
            "café".as_bytes(),
            "\u{10fe41}".as_bytes(),
            b"\xff\xfe/a",
        ] {
            assert_eq!(encode(&decode(bytes)), bytes);
        }
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            printable(&decode(b"a\x1b[2J\n\xff##[error]")),
            "a\\u{1b}[2J\\n\\xff##\\[error]"
        );
    }

    #[test]
    fn long_lists_end_in_a_count() {
        assert_eq!(list(&["a", "b", "c", "d"], 2), "a, b and 2 more");
        assert_eq!(list(&["a"], 2), "a");
    }
}
