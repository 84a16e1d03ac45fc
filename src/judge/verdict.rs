//! A severity, and why it is no higher.

use serde::{Deserialize, Serialize};

use super::reason::Reason;
use super::severity::Severity;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub severity: Severity,
    /// Each of them alone would keep it at this severity. An error has none.
    pub reasons: Vec<Reason>,
    /// The configuration has set the rule's level, in place of another severity.
    pub is_configured: bool,
    /// An error that a release has reported as a warning, so that users may have stored it as one.
    pub was_warning: bool,
}

impl Verdict {
    pub(super) fn from_reasons(mut reasons: Vec<Reason>) -> Self {
        let severity = reasons
            .iter()
            .map(|reason| reason.ceiling())
            .min()
            .unwrap_or(Severity::Error);
        reasons.retain(|reason| reason.ceiling() == severity);
        reasons.dedup();
        Self {
            severity,
            reasons,
            is_configured: false,
            was_warning: false,
        }
    }

    /// The verdict under a level that the user has set for the whole rule.
    pub fn at_level(self, severity: Severity) -> Self {
        if severity == self.severity {
            return self;
        }
        Self {
            severity,
            reasons: Vec::new(),
            is_configured: true,
            was_warning: false,
        }
    }

    /// The severity by which a fingerprint and a stored baseline know it. It outlasts a stricter judge.
    pub fn stored_severity(&self) -> Severity {
        if self.was_warning {
            Severity::Warning
        } else {
            self.severity
        }
    }

    /// Why it has this severity, unless it is a plain error.
    pub fn explanation(&self) -> Vec<&'static str> {
        if self.is_configured {
            return vec!["the configuration sets this rule's level"];
        }
        self.reasons.iter().map(|reason| reason.words()).collect()
    }
}
