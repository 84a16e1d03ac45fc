//! Text that may hold a password or a token, in a type that cannot print it.

mod address;
mod step;

use std::fmt;

use serde::{Serialize, Serializer};

/// What stands for a part that is left out.
pub const HIDDEN: &str = "***";

/// `Display`, `Debug` and `Serialize` all give the harmless part. Only [`Redacted::expose`] gives the rest.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Redacted {
    raw: String,
    shown: String,
}

impl Redacted {
    /// An address, or text that may hold some: a requirement, or what a tool or a server said. It is shown without
    /// their logins and queries.
    pub fn new(text: impl Into<String>) -> Self {
        let raw = text.into();
        Self {
            shown: address::redact_all(&raw),
            raw,
        }
    }

    /// A layer's `created_by`. It is shown up to the first word that is not known to be harmless.
    pub fn build_step(created_by: &str) -> Self {
        Self {
            raw: created_by.to_owned(),
            shown: step::harmless_start(created_by),
        }
    }

    /// The program that a command names. One that is not found is often a whole command line in a single word.
    pub fn program(word: &str) -> Self {
        Self {
            raw: word.to_owned(),
            shown: step::harmless_program(word),
        }
    }

    /// What serde says of a document. It is shown without the string that it quotes.
    pub fn parser_error(message: impl Into<String>) -> Self {
        let raw = message.into();
        let shown = match (raw.split_once("string \""), raw.rsplit_once('"')) {
            (Some((before, _)), Some((_, after))) => format!("{before}a string{after}"),
            _ => raw.clone(),
        };
        Self {
            shown: address::redact_all(&shown),
            raw,
        }
    }

    /// The value of an environment variable. It is shown as `${NAME}`.
    pub fn variable(name: &str, value: &str) -> Self {
        Self {
            raw: value.to_owned(),
            shown: format!("${{{name}}}"),
        }
    }

    /// As [`Redacted::new`], for text into which `variables` were expanded.
    pub fn with_variables(text: impl Into<String>, variables: &[Self]) -> Self {
        /// A shorter value is a version or a user's name, and would match by chance all over the text.
        const SHORTEST_TOKEN: usize = 8;
        let raw = text.into();
        let mut shown = address::redact_all(&raw);
        for variable in variables
            .iter()
            .filter(|variable| variable.raw.len() >= SHORTEST_TOKEN)
        {
            // The value may be a whole URL, which has lost its login by now.
            let value = address::redact_all(&variable.raw);
            shown = shown.replace(&value, &variable.shown);
        }
        Self { shown, raw }
    }

    /// The whole text, for the server or the tool that needs it. Never for a message.
    pub fn expose(&self) -> &str {
        &self.raw
    }
}

impl From<String> for Redacted {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.shown)
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.shown, formatter)
    }
}

impl Serialize for Redacted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_expose_gives_the_secret() {
        let raw = "https://me:hunter2@example.test/simple?token=hunter2";
        let address = Redacted::new(raw);
        assert_eq!(address.to_string(), "https://example.test/simple?***");
        assert_eq!(
            format!("{address:#?}"),
            "\"https://example.test/simple?***\""
        );
        assert_eq!(
            serde_json::to_string(&address).unwrap(),
            "\"https://example.test/simple?***\""
        );
        assert_eq!(address.expose(), raw);
    }
}
