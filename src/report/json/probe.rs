//! The probe's results, as `docs/schema/probe.json` describes them.

use schemars::JsonSchema;
use serde::Serialize;

use super::Document;
use crate::probe;

#[derive(Serialize, JsonSchema)]
pub struct Probed<'a> {
    /// What was run, in words.
    target: &'a str,
    checks: Vec<Check<'a>>,
    disagreements: Vec<Disagreement<'a>>,
    /// Whether a GPU's driver could be initialised.
    gpu: bool,
}

#[derive(Serialize, JsonSchema)]
struct Check<'a> {
    entry: &'a str,
    name: &'a str,
    status: Status,
    /// The real error, why it was skipped, or what a call returned.
    reason: &'a str,
}

/// The run and the prediction differ.
#[derive(Serialize, JsonSchema)]
struct Disagreement<'a> {
    entry: &'a str,
    name: &'a str,
    /// The file, or null for a load that fails.
    predicted: Option<&'a str>,
    actual: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Passed,
    Failed,
    Skipped,
}

impl Document for probe::Probed {
    type Body<'a> = Probed<'a>;

    fn body(&self) -> Probed<'_> {
        Probed {
            target: &self.target,
            checks: self.checks.iter().map(check).collect(),
            disagreements: self.disagreements.iter().map(disagreement).collect(),
            gpu: self.gpu,
        }
    }
}

fn check(check: &probe::Check) -> Check<'_> {
    Check {
        entry: &check.entry,
        name: &check.name,
        status: match check.status {
            probe::Status::Passed => Status::Passed,
            probe::Status::Failed => Status::Failed,
            probe::Status::Skipped => Status::Skipped,
        },
        reason: &check.reason,
    }
}

fn disagreement(each: &probe::Disagreement) -> Disagreement<'_> {
    Disagreement {
        entry: &each.entry,
        name: &each.name,
        predicted: each.predicted.as_deref(),
        actual: each.actual.as_deref(),
    }
}
