//! The methods of strings and bytes.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::classes::any;
use crate::interpret::python::machine::{Eval, Interpreter, LONGEST_TEXT};
use crate::interpret::python::value::{HOLE, Value, name};

/// Those that have no case below give an unknown value.
pub const METHODS: &str = "capitalize casefold center count decode encode endswith expandtabs find format format_map hex \
    index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper \
    join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit \
    rstrip split splitlines startswith strip swapcase title translate upper zfill __add__ __mod__";

fn capitalize(word: &str) -> String {
    let first = word.chars().next().map_or(0, char::len_utf8);
    word[..first].to_uppercase() + &word[first..].to_lowercase()
}

fn split<'a>(
    text: &'a str,
    separator: Option<&str>,
    most: usize,
    from_right: bool,
) -> Vec<&'a str> {
    match (separator, from_right) {
        (Some(separator), false) => text.splitn(most, separator).collect(),
        (Some(separator), true) => text
            .rsplitn(most, separator)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect(),
        (None, _) => {
            let mut words: Vec<&str> = text.split_whitespace().collect();
            let offset = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
            if words.len() > most && from_right {
                let last = words[words.len() - most];
                words.splice(..=words.len() - most, [&text[..offset(last) + last.len()]]);
            } else if words.len() > most {
                let rest = &text[offset(words[most - 1])..];
                words.splice(most - 1.., [rest]);
            }
            words
        }
    }
}

fn test(name: &str, text: &str) -> Option<bool> {
    let all = |holds: fn(char) -> bool| !text.is_empty() && text.chars().all(holds);
    Some(match name {
        "isdigit" | "isdecimal" | "isnumeric" => all(char::is_numeric),
        "isalpha" => all(char::is_alphabetic),
        "isalnum" => all(char::is_alphanumeric),
        "isspace" => all(char::is_whitespace),
        "isascii" => text.is_ascii(),
        "isupper" => text.contains(char::is_uppercase) && !text.contains(char::is_lowercase),
        "islower" => text.contains(char::is_lowercase) && !text.contains(char::is_uppercase),
        "isidentifier" => {
            all(|c| c.is_alphanumeric() || c == '_') && !text.starts_with(char::is_numeric)
        }
        _ => return None,
    })
}

/// The methods that give another string.
fn transform(name: &str, text: &str, first: Option<&str>, arguments: &Arguments) -> Option<String> {
    let is_default = arguments.get(1, "").is_none_or(|own| own == Value::None);
    let strips = |c: char| first.map_or(c.is_whitespace(), |set| set.contains(c));
    let stripped = |text: &str| (is_default || first.is_some()).then(|| text.to_owned());
    match name {
        "lower" | "casefold" => Some(text.to_lowercase()),
        "upper" => Some(text.to_uppercase()),
        "capitalize" => Some(capitalize(text)),
        "title" => Some(
            text.split_inclusive(|c: char| !c.is_alphabetic())
                .map(capitalize)
                .collect(),
        ),
        "strip" => stripped(text.trim_matches(strips)),
        "lstrip" => stripped(text.trim_start_matches(strips)),
        "rstrip" => stripped(text.trim_end_matches(strips)),
        "removeprefix" => Some(text.strip_prefix(first?).unwrap_or(text).to_owned()),
        "removesuffix" => Some(text.strip_suffix(first?).unwrap_or(text).to_owned()),
        "zfill" => Some(format!(
            "{text:0>0$}",
            arguments.at(1).int()?.clamp(0, 255) as usize
        )),
        "replace" => {
            let (old, new) = (first?, arguments.at(2).text()?);
            let count = arguments.get(3, "count").map_or(Some(-1), Value::int)? as usize;
            (text.matches(old).count().saturating_mul(new.len()) <= LONGEST_TEXT)
                .then(|| text.replacen(old, new, count))
        }
        _ => None,
    }
}

impl Interpreter<'_> {
    pub(super) fn text_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let (own, argument) = (self.plain(arguments.at(0)), self.plain(arguments.at(1)));
        let (Some(text), first) = (own.text(), argument.whole_text()) else {
            return Ok(Value::Unknown);
        };
        self.charge(text.len() / 16);
        let has_hole = text.contains(HOLE);
        if let Some(result) = transform(name, text, first, arguments) {
            return Ok(self.text_like(own, &result));
        }
        Ok(match name {
            "encode" => Value::Bytes(text.into()),
            "decode" => Value::Str(text.into()),
            "format" => self
                .brace_format(text, arguments)
                .map(|text| self.str(&text))?,
            "startswith" | "endswith" if arguments.positional.len() == 2 => {
                let options = self
                    .sequence(argument)
                    .map_or(vec![argument], |(items, _)| items.to_vec());
                let is_start = name == "startswith";
                let known = if is_start {
                    text.split(HOLE).next()
                } else {
                    text.rsplit(HOLE).next()
                }
                .unwrap_or_default();
                let fits = |a: &str, b: &str| {
                    if is_start {
                        a.starts_with(b)
                    } else {
                        a.ends_with(b)
                    }
                };
                let one = |option: &str| {
                    Some(fits(known, option))
                        .filter(|fit| *fit || !has_hole || !fits(option, known))
                };
                any(options.iter().map(|option| one(option.whole_text()?))).into()
            }
            "join" => {
                let (mut joined, hole) = (String::new(), HOLE.to_string());
                for (at, item) in self.collect(argument)?.into_iter().enumerate() {
                    joined.extend([
                        if at > 0 { text } else { "" },
                        self.plain(item).text().unwrap_or(&hole),
                    ]);
                    if joined.len() > LONGEST_TEXT {
                        break;
                    }
                }
                self.text_like(own, &joined)
            }
            _ => {
                // What is not known may hold separators.
                self.is_guess |= has_hole;
                self.take_apart(name, own, first, arguments)?
            }
        })
    }

    fn take_apart(
        &mut self,
        name: &str,
        own: Value,
        first: Option<&str>,
        arguments: &Arguments,
    ) -> Eval {
        let text = own.text().unwrap_or_default();
        let pieces = |machine: &mut Self, pieces: Vec<&str>| {
            pieces
                .into_iter()
                .map(|piece| machine.text_like(own, piece))
                .collect()
        };
        Ok(match (name, first.filter(|first| !first.is_empty())) {
            ("splitlines", _) => {
                let lines = pieces(self, text.lines().collect());
                self.list(lines)
            }
            ("split" | "rsplit", _) => {
                let separator = arguments
                    .get(1, "sep")
                    .filter(|own| *own != Value::None)
                    .map(|own| own.whole_text().filter(|own| !own.is_empty()));
                let most = arguments.get(2, "maxsplit").map_or(Some(-1), Value::int);
                let (Some(most), false) = (most, separator == Some(None)) else {
                    return Ok(Value::Unknown);
                };
                let words = pieces(
                    self,
                    split(
                        text,
                        separator.flatten(),
                        (most as usize).saturating_add(1),
                        name == "rsplit",
                    ),
                );
                self.list(words)
            }
            ("partition" | "rpartition", Some(separator)) => {
                let (found, none) = if name == "partition" {
                    (text.split_once(separator), [text, "", ""])
                } else {
                    (text.rsplit_once(separator), ["", "", text])
                };
                let parts = pieces(
                    self,
                    found
                        .map_or(none, |(before, after)| [before, separator, after])
                        .into(),
                );
                self.tuple(parts)
            }
            ("count", Some(part)) if arguments.positional.len() == 2 => {
                Value::Int(text.matches(part).count() as i64)
            }
            ("find" | "index" | "rfind" | "rindex", Some(part))
                if arguments.positional.len() == 2 =>
            {
                match if name.starts_with('r') {
                    text.rfind(part)
                } else {
                    text.find(part)
                } {
                    Some(at) => Value::Int(text[..at].chars().count() as i64),
                    None if name.ends_with("find") => Value::Int(-1),
                    None => self.fail(name!("ValueError"), own)?,
                }
            }
            _ => test(name, text).into(),
        })
    }
}
