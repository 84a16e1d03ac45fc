//! What a variable holds, and what is left of two values that it may hold.

use std::collections::BTreeMap;

use super::UNKNOWN;

/// In a word, stands for a part that is not known and was split: the word may be several, or none.
pub const ANY_WORDS: &str = "\u{fffc}\u{fffc}";

pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// A value of which nothing is known.
pub fn unknown() -> String {
    UNKNOWN.to_string()
}

pub fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[derive(Clone, Default, PartialEq)]
pub enum ShellValue {
    #[default]
    Unset,
    /// A text of which nothing is known may also be unset, or an array.
    Text(String),
    Indexed(BTreeMap<i64, String>),
    Associative(BTreeMap<String, String>),
    /// `declare -n`, with the name of the other variable.
    Reference(String),
}

/// What `declare` makes of each text that is assigned.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Conversion {
    #[default]
    None,
    Integer,
    Unknown,
}

#[derive(Clone, Default, PartialEq)]
pub struct Variable {
    pub value: ShellValue,
    pub conversion: Conversion,
    pub is_exported: bool,
    pub is_read_only: bool,
}

pub fn is_one_word(word: &str) -> bool {
    !word.contains(ANY_WORDS)
}

/// For a text that is not split.
pub fn as_one_word(text: &str) -> String {
    let mut word = text.to_owned();
    while !is_one_word(&word) {
        word = word.replace(ANY_WORDS, &unknown());
    }
    word
}

pub fn is_wholly_unknown(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c == UNKNOWN)
}

impl ShellValue {
    pub fn unknown() -> Self {
        Self::Text(unknown())
    }

    pub fn list(words: Vec<String>) -> Self {
        Self::Indexed((0..).zip(words).collect())
    }

    /// `$name`.
    pub fn first(&self) -> Option<&str> {
        match self {
            Self::Unset | Self::Reference(_) => None,
            Self::Text(text) => Some(text),
            Self::Indexed(items) => items.get(&0).map(String::as_str),
            Self::Associative(items) => items.get("0").map(String::as_str),
        }
    }

    /// `${name[@]}`.
    pub fn words(&self) -> Vec<String> {
        match self {
            // Their order is that of bash's hash table.
            Self::Associative(items) if items.len() > 1 => vec![unknown(); items.len()],
            Self::Associative(items) => items.values().cloned().collect(),
            _ => self.items().into_values().collect(),
        }
    }

    /// The value as an indexed array.
    pub fn items(&self) -> BTreeMap<i64, String> {
        match self {
            Self::Unset => BTreeMap::new(),
            Self::Indexed(items) => items.clone(),
            Self::Text(text) if !is_wholly_unknown(text) => [(0, text.clone())].into(),
            _ => [(0, ANY_WORDS.to_owned())].into(),
        }
    }

    /// `None` where the places of the items are not known.
    pub fn exact_items(&self) -> Option<BTreeMap<i64, String>> {
        Some(self.items()).filter(|items| items.values().all(|item| is_one_word(item)))
    }

    fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Text(ours), Self::Text(theirs)) => Self::Text(join_texts(ours, theirs)),
            (Self::Indexed(ours), Self::Indexed(theirs))
                if ours.contains_key(&0) && theirs.contains_key(&0) =>
            {
                Self::list(join_words(&self.words(), &other.words()))
            }
            _ => Self::unknown(),
        }
    }
}

impl Variable {
    pub fn join(&self, other: &Self) -> Self {
        let is_reference = |value| matches!(value, &ShellValue::Reference(_));
        let value = if self.value != other.value
            && (is_reference(&self.value) || is_reference(&other.value))
        {
            ShellValue::Reference(unknown())
        } else if self.is_exported != other.is_exported {
            ShellValue::unknown()
        } else {
            self.value.join(&other.value)
        };
        let conversion = if self.conversion == other.conversion {
            self.conversion
        } else {
            Conversion::Unknown
        };
        Self {
            value,
            conversion,
            is_exported: self.is_exported || other.is_exported,
            is_read_only: self.is_read_only && other.is_read_only,
        }
    }
}

fn shared_start<'t>(
    ours: impl Iterator<Item = &'t str>,
    theirs: impl Iterator<Item = &'t str>,
) -> Vec<&'t str> {
    let pairs = ours.zip(theirs);
    pairs
        .map_while(|(our, their)| Some(our).filter(|our| *our == their && is_known(our)))
        .collect()
}

/// Of two lists such as PATH, the entries at the start and the end that both have stay known.
fn join_texts(ours: &str, theirs: &str) -> String {
    if ours.is_empty() || theirs.is_empty() {
        return unknown();
    }
    let mut entries = shared_start(ours.split(':'), theirs.split(':'));
    let mut end = shared_start(ours.rsplit(':'), theirs.rsplit(':'));
    let shorter = ours.split(':').count().min(theirs.split(':').count());
    end.truncate(shorter - entries.len());
    let middle = unknown();
    entries.push(&middle);
    entries.extend(end.into_iter().rev());
    entries.join(":")
}

/// The words with which both lists start stay known.
pub fn join_words(ours: &[String], theirs: &[String]) -> Vec<String> {
    if ours == theirs {
        return ours.to_vec();
    }
    let shared = shared_start(
        ours.iter().map(String::as_str),
        theirs.iter().map(String::as_str),
    );
    let words = shared.into_iter().chain([ANY_WORDS]);
    words.map(str::to_owned).collect()
}
