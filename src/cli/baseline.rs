//! Findings that a project has accepted for now.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Severity};
use crate::source::read_text;
use crate::text::from_path;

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

impl Baseline {
    pub fn of(findings: &[Finding]) -> Self {
        let accept = |finding: &Finding| Accepted {
            rule: finding.rule.to_owned(),
            owner: finding.identity.owner.clone(),
            severity: finding.severity,
            names: finding.identity.names.clone(),
            fingerprint: finding.fingerprint.clone(),
        };
        Self { version: VERSION, findings: findings.iter().map(accept).collect::<BTreeSet<_>>().into_iter().collect() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let parse = || {
            let json: serde_json::Value = serde_json::from_str(&text).context("it is not JSON")?;
            let version = json["version"]
                .as_u64()
                .context("it is not a baseline: it has no format version that is a whole number")?;
            ensure!(
                version == u64::from(VERSION),
                "it has format version {version}, and this layoutlint reads {VERSION}; a newer one wrote it"
            );
            serde_json::from_value(json).context("it is not a baseline")
        };
        parse().with_context(|| from_path(path))
    }

    /// A line on the accepted findings that are gone, if any are.
    pub fn stale(&self, findings: &[Finding]) -> Option<String> {
        let is_there =
            |known: &&Accepted| findings.iter().any(|now| known.rule == now.rule && known.owner == now.identity.owner);
        let gone = self.findings.iter().filter(|known| !is_there(known)).count();
        (gone > 0).then(|| {
            format!(
                "the baseline has {} that this run does not; --write-baseline drops them",
                crate::text::count(gone, "finding")
            )
        })
    }

    /// A finding that has been partly mended is still known; one that has grown or become worse is not.
    pub fn knows(&self, finding: &Finding) -> bool {
        let alike = self.findings.iter().filter(|known| {
            known.rule == finding.rule && known.owner == finding.identity.owner && known.severity >= finding.severity
        });
        let names: BTreeSet<&String> = alike.clone().flat_map(|known| &known.names).collect();
        alike.count() > 0 && finding.identity.names.iter().all(|name| names.contains(name))
    }
}
