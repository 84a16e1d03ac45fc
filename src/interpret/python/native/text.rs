//! The methods of strings and bytes.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::classes::any;
use crate::interpret::python::items::{SliceBounds, clamped_position};
use crate::interpret::python::machine::{Eval, Interpreter, LONGEST_TEXT};
use crate::interpret::python::operators::mixes_texts;
use crate::interpret::python::value::{HOLE, Value, name};

/// Those that have no signature give an unknown value.
pub const METHODS: &str = "capitalize casefold center count decode encode endswith expandtabs find format format_map hex \
    index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper \
    join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit \
    rstrip split splitlines startswith strip swapcase title translate upper zfill __add__ __mod__ __mul__ __rmod__ __rmul__";

/// The end of a text that a method works from: `split` or `rsplit`, `startswith` or `endswith`.
#[derive(Clone, Copy, PartialEq)]
enum TextEnd {
    Left,
    Right,
}

impl TextEnd {
    fn has(self, text: &str, affix: &str) -> bool {
        match self {
            Self::Left => text.starts_with(affix),
            Self::Right => text.ends_with(affix),
        }
    }

    /// The part of a text between this end and the nearest hole.
    fn known_part(self, text: &str) -> &str {
        let part = match self {
            Self::Left => text.split(HOLE).next(),
            Self::Right => text.rsplit(HOLE).next(),
        };
        part.unwrap_or_default()
    }
}

/// `startswith` or `endswith`; `None` where the answer depends on a hole.
fn has_affix(text: &str, affix: Value, end: TextEnd) -> Option<bool> {
    let affix = affix.whole_text()?;
    let known = end.known_part(text);
    if end.has(known, affix) {
        return Some(true);
    }
    let has_hole = known.len() < text.len();
    if has_hole && end.has(affix, known) {
        None
    } else {
        Some(false)
    }
}

fn capitalize(word: &str) -> String {
    let first = word.chars().next().map_or(0, char::len_utf8);
    word[..first].to_uppercase() + &word[first..].to_lowercase()
}

/// Splits a text into at most `most` pieces.
fn split<'a>(text: &'a str, separator: &str, most: usize, end: TextEnd) -> Vec<&'a str> {
    if end == TextEnd::Left {
        return text.splitn(most, separator).collect();
    }
    let mut pieces: Vec<&str> = text.rsplitn(most, separator).collect();
    pieces.reverse();
    pieces
}

/// Splits at runs of white space. The words beyond `most` stay one piece, with their spaces.
fn split_words(text: &str, most: usize, end: TextEnd) -> Vec<&str> {
    let mut words: Vec<&str> = text.split_whitespace().collect();
    if words.len() < most {
        return words;
    }
    if end == TextEnd::Left {
        let rest = &text[offset_in(text, words[most - 1])..];
        words.splice(most - 1.., [rest]);
    } else {
        let last = words.len() - most;
        let rest = &text[..offset_in(text, words[last]) + words[last].len()];
        words.splice(..=last, [rest]);
    }
    words
}

/// Where `part`, a slice of `text`, starts in it.
fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr() as usize - text.as_ptr() as usize
}

fn consists_of(text: &str, is_allowed: fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(is_allowed)
}

/// The methods such as `isdigit`; `None` for any other.
fn predicate(name: &str, text: &str) -> Option<bool> {
    // Rust's classes of other characters are not quite Python's.
    if !text.is_ascii() && name != "isascii" {
        return None;
    }
    Some(match name {
        "isdigit" | "isdecimal" | "isnumeric" => consists_of(text, char::is_numeric),
        "isalpha" => consists_of(text, char::is_alphabetic),
        "isalnum" => consists_of(text, char::is_alphanumeric),
        "isspace" => consists_of(text, char::is_whitespace),
        "isascii" => text.is_ascii(),
        "isupper" => text.contains(char::is_uppercase) && !text.contains(char::is_lowercase),
        "islower" => text.contains(char::is_lowercase) && !text.contains(char::is_uppercase),
        "isidentifier" => {
            consists_of(text, |c| c.is_alphanumeric() || c == '_')
                && !text.starts_with(char::is_numeric)
        }
        _ => return None,
    })
}

/// The methods that give another string. `first` is the first argument, if it is a known text.
fn transform(name: &str, text: &str, first: Option<&str>, arguments: &Arguments) -> Option<String> {
    match name {
        "lower" | "casefold" | "upper" | "capitalize" | "title"
            if text.contains(|c: char| !c.is_ascii() && c != HOLE) =>
        {
            None
        }
        "ljust" | "rjust" | "zfill" if text.contains(HOLE) => None,
        "lower" | "casefold" => Some(text.to_lowercase()),
        "upper" => Some(text.to_uppercase()),
        "capitalize" => Some(capitalize(text)),
        "title" => {
            let words = text.split_inclusive(|c: char| !c.is_alphabetic());
            Some(words.map(capitalize).collect())
        }
        "strip" | "lstrip" | "rstrip" => {
            let is_given = arguments
                .positional
                .get(1)
                .is_some_and(|given| *given != Value::None);
            let characters = if is_given { Some(first?) } else { None };
            Some(strip(name, text, characters).to_owned())
        }
        "removeprefix" => Some(text.strip_prefix(first?).unwrap_or(text).to_owned()),
        "removesuffix" => Some(text.strip_suffix(first?).unwrap_or(text).to_owned()),
        "zfill" => {
            let width = u8::try_from(arguments.at(1).int()?.max(0)).ok()?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            let width = usize::from(width).saturating_sub(sign.len());
            Some(format!("{sign}{digits:0>width$}"))
        }
        "ljust" | "rjust" => justify(name, text, arguments),
        "replace" => replace(text, first?, arguments),
        _ => None,
    }
}

fn justify(name: &str, text: &str, arguments: &Arguments) -> Option<String> {
    let width = u8::try_from(arguments.at(1).int()?).ok()?;
    let fill: char = arguments
        .positional
        .get(2)
        .map_or(Some(" "), |fill| fill.whole_text())?
        .parse()
        .ok()?;
    let padding = fill
        .to_string()
        .repeat(usize::from(width).saturating_sub(text.chars().count()));
    Some(if name == "ljust" {
        format!("{text}{padding}")
    } else {
        padding + text
    })
}

/// Without `characters`, it strips white space.
fn strip<'a>(name: &str, text: &'a str, characters: Option<&str>) -> &'a str {
    let is_stripped = |c: char| characters.map_or(c.is_whitespace(), |set| set.contains(c));
    match name {
        "lstrip" => text.trim_start_matches(is_stripped),
        "rstrip" => text.trim_end_matches(is_stripped),
        _ => text.trim_matches(is_stripped),
    }
}

fn replace(text: &str, old: &str, arguments: &Arguments) -> Option<String> {
    let new = arguments.at(2).text()?;
    let count = count_limit(arguments.get(3, "count"))?;
    if text.matches(old).count().saturating_mul(new.len()) > LONGEST_TEXT {
        return None;
    }
    Some(text.replacen(old, new, count))
}

/// An argument such as `maxsplit`, which sets no limit if it is absent or negative.
fn count_limit(argument: Option<Value>) -> Option<usize> {
    let limit = argument.map_or(Some(-1), Value::int)?;
    Some(limit.try_into().unwrap_or(usize::MAX))
}

/// `split(sep, maxsplit)`; `None` where an argument is unknown or the separator is empty.
fn split_as_asked<'a>(text: &'a str, arguments: &Arguments, end: TextEnd) -> Option<Vec<&'a str>> {
    let most = count_limit(arguments.get(2, "maxsplit"))?.saturating_add(1);
    let Some(separator) = arguments.unless_none(1, "sep") else {
        return Some(split_words(text, most, end));
    };
    let separator = separator.whole_text().filter(|text| !text.is_empty())?;
    Some(split(text, separator, most, end))
}

fn partition<'a>(text: &'a str, separator: &'a str, end: TextEnd) -> [&'a str; 3] {
    let halves = match end {
        TextEnd::Left => text.split_once(separator),
        TextEnd::Right => text.rsplit_once(separator),
    };
    match (halves, end) {
        (Some((before, after)), _) => [before, separator, after],
        (None, TextEnd::Left) => [text, "", ""],
        (None, TextEnd::Right) => ["", "", text],
    }
}

/// The index of `part`, which Python counts in characters.
fn find(text: &str, part: &str, end: TextEnd) -> Option<i64> {
    let offset = match end {
        TextEnd::Left => text.find(part),
        TextEnd::Right => text.rfind(part),
    }?;
    Some(text[..offset].chars().count() as i64)
}

/// Bytes are held as UTF-8 text, so only their ASCII works as a string does. Python does not mix the two.
fn is_modelled_for(name: &str, receiver: Value, arguments: &Arguments) -> bool {
    let text = receiver.text().unwrap_or_default();
    let is_bytes = matches!(receiver, Value::Bytes(_));
    let is_ascii = !text.contains(|c: char| !c.is_ascii() && c != HOLE);
    match name {
        "encode" | "decode" => {
            is_bytes == (name == "decode") && keeps_text(arguments.get(1, "encoding"), is_ascii)
        }
        "format" => !is_bytes,
        "splitlines" => {
            !text.contains([
                '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}',
            ]) && !text.replace("\r\n", "").contains('\r')
        }
        _ => {
            (is_ascii || !is_bytes)
                && !arguments
                    .positional
                    .iter()
                    .any(|argument| mixes_texts(receiver, *argument))
        }
    }
}

/// Whether the encoding gives the same bytes as UTF-8. One that is not known is that of the file system.
fn keeps_text(encoding: Option<Value>, is_ascii: bool) -> bool {
    let Some(encoding) = encoding.and_then(Value::whole_text) else {
        return encoding.is_none() || is_ascii;
    };
    match encoding
        .to_ascii_lowercase()
        .replace(['-', '_'], "")
        .as_str()
    {
        "utf8" => true,
        "ascii" | "latin1" | "iso88591" => is_ascii,
        _ => false,
    }
}

impl Interpreter<'_> {
    pub(super) fn text_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let receiver = self.plain(arguments.at(0));
        let argument = self.plain(arguments.at(1));
        let Some(text) = receiver.text() else {
            return Ok(Value::Unknown);
        };
        self.charge(text.len() / 16);
        if !is_modelled_for(name, receiver, arguments) {
            return Ok(Value::Unknown);
        }
        if let Some(result) = transform(name, text, argument.whole_text(), arguments) {
            return Ok(self.text_like(receiver, &result));
        }
        Ok(match name {
            "count" | "endswith" | "find" | "index" | "rfind" | "rindex" | "startswith"
                if arguments.positional.len() > 2 =>
            {
                self.search_in_slice(name, receiver, arguments)?
            }
            "encode" => Value::Bytes(text.into()),
            "decode" => Value::Str(text.into()),
            "format" => {
                let formatted = self.brace_format(text, arguments)?;
                self.str(&formatted)
            }
            "startswith" => self.has_any_affix(text, argument, TextEnd::Left).into(),
            "endswith" => self.has_any_affix(text, argument, TextEnd::Right).into(),
            "join" => {
                let joined = self.join_items(receiver, arguments.at(1))?;
                self.text_like(receiver, &joined)
            }
            _ => {
                // A hole may hold what the method looks for.
                self.is_guess |= text.contains(HOLE);
                self.searching_method(name, receiver, arguments)?
            }
        })
    }

    /// A method such as `find`, with a start and perhaps an end.
    fn search_in_slice(&mut self, name: &str, receiver: Value, arguments: &Arguments) -> Eval {
        let wanted = arguments.at(1);
        let start = arguments.at(2);
        let (Some(first), Some(length), Some(1..)) =
            (start.int(), self.length(receiver), self.length(wanted))
        else {
            return Ok(Value::Unknown);
        };
        let end = arguments.positional.get(3).copied().unwrap_or(Value::None);
        let part = self.slice(
            receiver,
            SliceBounds {
                start,
                end,
                step: Value::None,
            },
        )?;
        Ok(
            match self.text_method(name, &Arguments::of(&[part, wanted]))? {
                Value::Int(index) if index >= 0 && name != "count" => {
                    Value::Int(index + clamped_position(first, length) as i64)
                }
                answer => answer,
            },
        )
    }

    /// `affixes` is a text or a tuple of them.
    fn has_any_affix(&self, text: &str, affixes: Value, end: TextEnd) -> Option<bool> {
        match self.sequence(affixes) {
            Some((items, _)) => any(items.iter().map(|affix| has_affix(text, *affix, end))),
            None => has_affix(text, affixes, end),
        }
    }

    fn join_items(&mut self, separator: Value, items: Value) -> Eval<String> {
        let mut joined = String::new();
        for (index, item) in self.collect(items)?.into_iter().enumerate() {
            if index > 0 {
                joined.push_str(separator.text().unwrap_or_default());
            }
            match self.plain(item).text() {
                Some(text) if !mixes_texts(separator, item) => joined.push_str(text),
                _ => joined.push_str(&self.hole()),
            }
            if joined.len() > LONGEST_TEXT {
                break;
            }
        }
        Ok(joined)
    }

    /// The methods that look through a text: to split it, to find a part, or to test its characters.
    fn searching_method(&mut self, name: &str, receiver: Value, arguments: &Arguments) -> Eval {
        let text = receiver.text().unwrap_or_default();
        let part = self
            .plain(arguments.at(1))
            .whole_text()
            .filter(|part| !part.is_empty());
        let end = if name.starts_with('r') {
            TextEnd::Right
        } else {
            TextEnd::Left
        };
        Ok(match (name, part) {
            ("splitlines", _) => {
                let lines = self.texts_like(receiver, text.lines());
                self.list(lines)
            }
            ("split" | "rsplit", _) => {
                let Some(pieces) = split_as_asked(text, arguments, end) else {
                    return Ok(Value::Unknown);
                };
                let pieces = self.texts_like(receiver, pieces);
                self.list(pieces)
            }
            ("partition" | "rpartition", Some(separator)) => {
                let pieces = self.texts_like(receiver, partition(text, separator, end));
                self.tuple(pieces)
            }
            ("count", Some(part)) => Value::Int(text.matches(part).count() as i64),
            ("find" | "rfind", Some(part)) => Value::Int(find(text, part, end).unwrap_or(-1)),
            ("index" | "rindex", Some(part)) => match find(text, part, end) {
                Some(index) => Value::Int(index),
                None => self.fail(name!("ValueError"), Value::Unknown)?,
            },
            _ => predicate(name, text).into(),
        })
    }

    fn texts_like<'a>(
        &mut self,
        like: Value,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Vec<Value> {
        texts
            .into_iter()
            .map(|text| self.text_like(like, text))
            .collect()
    }
}
