//! Gaps and assumptions, in parts.

use schemars::JsonSchema;
use serde::Serialize;

use crate::finding::{ListedAssumption, ListedGap};
use crate::report::remarks::{assumption_words, gap_words};

/// Something that could not be judged.
#[derive(Serialize, JsonSchema)]
pub struct Gap<'a> {
    /// Such as `unknown-library` or `awaited`. Later releases may add kinds.
    kind: &'static str,
    message: String,
    path: Option<&'a str>,
    line: Option<u32>,
    /// The libraries, modules, programs or projects that it is about.
    names: &'a [String],
    /// The package that `path` belongs to.
    package: Option<&'a str>,
    /// The entry points that meet it.
    entries: &'a [String],
    /// Whether `--strict` counts it.
    counts: bool,
    /// Stays the same across version numbers, and edits that only move its line.
    fingerprint: &'a str,
}

/// Something that was taken to be so without proof.
#[derive(Serialize, JsonSchema)]
pub struct Assumption<'a> {
    /// Such as `tag-promise` or `from-driver`. Later releases may add kinds.
    kind: &'static str,
    message: String,
    path: Option<&'a str>,
    line: Option<u32>,
    names: &'a [String],
    fingerprint: &'a str,
}

impl<'a> Gap<'a> {
    pub fn of(listed: &'a ListedGap) -> Self {
        let subject = &listed.gap.subject;
        Self {
            kind: listed.gap.kind.name(),
            message: gap_words(&listed.gap),
            path: subject.path.as_deref(),
            line: subject.line,
            names: &subject.names,
            package: listed.package.as_deref(),
            entries: &listed.entries,
            counts: listed.counts,
            fingerprint: &listed.fingerprint,
        }
    }
}

impl<'a> Assumption<'a> {
    pub fn of(listed: &'a ListedAssumption) -> Self {
        let subject = &listed.assumption.subject;
        Self {
            kind: listed.assumption.kind.name(),
            message: assumption_words(&listed.assumption),
            path: subject.path.as_deref(),
            line: subject.line,
            names: &subject.names,
            fingerprint: &listed.fingerprint,
        }
    }
}
