//! Findings and gaps that a project has accepted for now.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::text::from_path;
use crate::finding::{Finding, Identity, ListedGap, Report};
use crate::gap;
use crate::judge::Severity;
use crate::source::read_text;

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    findings: Vec<Accepted>,
}

/// Nothing here changes with a version number or a rebuilt layer, so the file does not either.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Accepted {
    rule: String,
    /// The package, or else the folder.
    owner: String,
    severity: Severity,
    names: BTreeSet<String>,
    fingerprint: String,
}

impl Accepted {
    fn new(rule: &str, severity: Severity, identity: &Identity, fingerprint: &str) -> Self {
        Self {
            rule: rule.to_owned(),
            owner: identity.owner.clone(),
            severity,
            names: identity.names.clone(),
            fingerprint: fingerprint.to_owned(),
        }
    }

    fn of_finding(finding: &Finding) -> Self {
        Self::new(
            finding.rule,
            finding.severity,
            &finding.identity,
            &finding.fingerprint,
        )
    }

    /// A gap has no severity, and the format asks for one.
    fn of_gap(listed: &ListedGap) -> Self {
        Self::new(
            gap::RULE,
            Severity::Note,
            &listed.identity,
            &listed.fingerprint,
        )
    }
}

impl Baseline {
    pub fn of(findings: &[Finding]) -> Self {
        Self::of_accepted(findings.iter().map(Accepted::of_finding).collect())
    }

    /// Gaps that `--strict` does not count come and go with other projects' releases, so they are left out.
    pub fn of_report(report: &Report) -> Self {
        let findings = report.findings.iter().map(Accepted::of_finding);
        Self::of_accepted(
            findings
                .chain(report.counted_gaps().map(Accepted::of_gap))
                .collect(),
        )
    }

    fn of_accepted(accepted: BTreeSet<Accepted>) -> Self {
        Self {
            version: VERSION,
            findings: accepted.into_iter().collect(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        Self::parse(&text).with_context(|| from_path(path))
    }

    fn parse(text: &str) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_str(text).context("it is not JSON")?;
        let version = json["version"]
            .as_u64()
            .context("it is not a baseline: it has no format version that is a whole number")?;
        ensure!(
            version == u64::from(VERSION),
            "it has format version {version}, and this layoutlint reads {VERSION}; a newer one wrote it"
        );
        serde_json::from_value(json).context("it is not a baseline")
    }

    /// A line on the accepted findings and gaps that are gone, if any are.
    pub fn stale(&self, report: &Report) -> Option<String> {
        let findings = report
            .findings
            .iter()
            .map(|finding| (finding.rule, finding.identity.owner.as_str()));
        let gaps = report
            .gaps
            .iter()
            .map(|listed| (gap::RULE, listed.identity.owner.as_str()));
        let present: BTreeSet<(&str, &str)> = findings.chain(gaps).collect();
        let gone = self
            .findings
            .iter()
            .filter(|known| !present.contains(&(&known.rule, &known.owner)))
            .count();
        if gone == 0 {
            return None;
        }
        let gone = crate::base::text::count(gone, "finding");
        Some(format!(
            "the baseline has {gone} that this run does not; --write-baseline drops them"
        ))
    }

    /// A finding that has been partly mended is still known; one that has grown or become worse is not.
    pub fn knows(&self, finding: &Finding) -> bool {
        self.covers(finding.rule, finding.severity, &finding.identity)
    }

    /// The same for a baseline from a file, which an earlier release may have written.
    pub fn accepts(&self, finding: &Finding) -> bool {
        let severity = finding.verdict.stored_severity();
        self.covers(finding.rule, severity, &finding.identity)
    }

    pub fn knows_gap(&self, listed: &ListedGap) -> bool {
        self.covers(gap::RULE, Severity::Note, &listed.identity)
    }

    pub fn covers(&self, rule: &str, severity: Severity, identity: &Identity) -> bool {
        let mut alike: Vec<&Accepted> = self
            .findings
            .iter()
            .filter(|known| known.rule == rule)
            .collect();
        alike.retain(|known| known.owner == identity.owner && known.severity >= severity);
        !alike.is_empty()
            && identity
                .names
                .iter()
                .all(|name| alike.iter().any(|known| known.names.contains(name)))
    }
}
