//! Gaps and assumptions as a report lists them.

use serde::{Deserialize, Serialize};

use super::Identity;
use crate::gap::{Assumption, Gap};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedGap {
    /// Its path is as the user knows it.
    pub gap: Gap,
    /// The entry points that meet it.
    pub entries: Vec<String>,
    /// The package that its file belongs to.
    pub package: Option<String>,
    /// Whether `--strict` counts it: it is of the wheels under review, or an image's command reaches it.
    pub counts: bool,
    pub identity: Identity,
    /// Stays the same across version numbers, and edits that only move its line.
    pub fingerprint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedAssumption {
    pub assumption: Assumption,
    pub fingerprint: String,
}

impl ListedGap {
    /// Its package, or else its file.
    pub fn home(&self) -> &str {
        self.package
            .as_deref()
            .or(self.gap.subject.path.as_deref())
            .unwrap_or("other programs")
    }
}
