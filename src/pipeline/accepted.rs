//! What the user knows of already, which decides how a report is worded and which fixes are checked.

use crate::finding::{Finding, Identity};
use crate::judge::Severity;

/// A baseline, and in a `diff` the old side's findings.
pub trait Acceptance: Sync {
    /// Whether the finding will be left out, so that its fixes need no checking.
    fn hides(&self, finding: &Finding) -> bool;

    /// Whether a finding of this rule and owner is known, with all the names of `identity`.
    fn accepts(&self, rule: &str, severity: Severity, identity: &Identity) -> bool;
}
