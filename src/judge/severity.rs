//! The three severities.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A baseline stores it by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn is_error(self) -> bool {
        self == Self::Error
    }

    /// Whether it is an error or a warning.
    pub fn is_problem(self) -> bool {
        self != Self::Note
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
