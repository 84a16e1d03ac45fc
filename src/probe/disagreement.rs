//! What was predicted of a check, to hold against what happened.

use std::sync::Arc;

use super::Disagreement;
use super::plan::{CheckKind, Place, Planned};
use super::protocol::Record;
use super::records::CheckLog;
use crate::judge::is_essential;
use crate::loader::Failure;
use crate::model::Target;
use crate::simulate::{Action, ImportFailure, Step, Trace};

pub struct LoadPrediction<'a> {
    pub must_fail: bool,
    pub may_fail: bool,
    /// The file that is loaded if all goes well.
    pub file: Option<&'a str>,
}

/// `None` for a check that is no start, import or load of the target's.
pub fn predict<'a>(planned: &Planned<'a>) -> Option<LoadPrediction<'a>> {
    let trace = planned.trace;
    match planned.kind {
        CheckKind::Entry if !trace.entry.is_hosted() => Some(LoadPrediction {
            // What fails may be a console script's function, which the probe does not call.
            must_fail: trace.entry.scripts.is_empty() && is_predicted_to_fail(trace),
            // A constructor may make a plugin's dlopen, or a deferred call, so any predicted fault explains a failed start.
            may_fail: trace.system.is_none() || trace.failure_count() > 0,
            file: trace.package_file(),
        }),
        CheckKind::Load(step) | CheckKind::DirectLoad(step) => {
            let step = &trace.steps[step];
            let last = step.outcomes.last();
            let is_doubtful = last.is_some_and(|last| {
                last.failures
                    .iter()
                    .any(|failure| !matches!(failure, Failure::Load(_)))
            });
            Some(LoadPrediction {
                must_fail: step.load_failed(),
                may_fail: step.load_failed() || is_doubtful,
                file: last
                    .and_then(|last| last.object)
                    .map(|id| &*trace.objects[id].path),
            })
        }
        _ => None,
    }
}

pub fn is_predicted_to_fail(trace: &Trace) -> bool {
    trace.steps.iter().any(stops_the_start)
}

fn stops_the_start(step: &Step) -> bool {
    if let Some(ImportFailure::Code(fault)) = &step.import_failure
        && fault.may_be_made
    {
        return false;
    }
    step.open.is_none() && step.action != Action::Plugin && is_essential(step) && step.failed()
}

/// The names that another file answers than the predicted one.
pub fn other_files(
    target: &Target,
    planned: &Planned,
    log: &CheckLog,
    place: &Place,
) -> Vec<Disagreement> {
    let mut disagreements = Vec::new();
    for (name, path) in log.all(&[Record::Resolved]) {
        let Some(predicted) = planned.expected.get(name) else {
            continue;
        };
        let actual = place.simulated(path);
        let files = target.tree.file(predicted).zip(target.tree.file(&actual));
        if !files.is_some_and(|(predicted, actual)| Arc::ptr_eq(predicted, actual)) {
            disagreements.push(Disagreement {
                entry: planned.trace.entry.name.to_string(),
                name: name.to_owned(),
                predicted: Some(target.show(predicted)),
                actual: Some(target.show(&actual)),
            });
        }
    }
    disagreements
}
