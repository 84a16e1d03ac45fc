//! A process has one Python, but a wheel may install on many. This finds the files that must work on all of them.

use indexmap::IndexMap;

use super::FindingBuilder;
use crate::base::text;
use crate::diagnose::Diagnosis;
use crate::judge::{self, Effect};
use crate::loader::{Failure, Object, ObjectId};
use crate::python::Version;
use crate::simulate::{Host, Step, Trace};

/// A file of a wheel under review, in the process that relies on it most.
pub struct MultiPythonFile<'a> {
    pub trace: &'a Trace,
    step: &'a Step,
    id: ObjectId,
    /// The releases that its wheel installs on.
    pub pythons: Vec<Version>,
}

impl MultiPythonFile<'_> {
    pub fn object(&self) -> &Object {
        &self.trace.objects[self.id]
    }

    pub fn finding(&self, effect: Effect, message: String) -> Option<FindingBuilder> {
        let part = FindingBuilder::of_step(self.step, effect, &self.object().path, message)?;
        Some(part.at_object(self.trace, self.id))
    }
}

/// The files that Python loads without a fault of their own, from wheels that install on several releases.
pub fn loaded_files<'a>(diagnosis: &'a Diagnosis) -> Vec<MultiPythonFile<'a>> {
    let target = diagnosis.target;
    let mut pythons_of_wheel = IndexMap::new();
    for wheel in target
        .provenance
        .wheels
        .iter()
        .filter(|wheel| wheel.reviewed)
    {
        let pythons = wheel.admitted_pythons();
        if pythons.len() > 1 {
            pythons_of_wheel.insert(&wheel.name, pythons);
        }
    }
    if pythons_of_wheel.is_empty() {
        return Vec::new();
    }
    let mut files = IndexMap::<&str, MultiPythonFile>::new();
    for trace in &diagnosis.traces {
        if !matches!(trace.entry.host, Host::Python(_)) {
            continue;
        }
        for (id, object) in trace.objects.iter_enumerated() {
            if let Some(wheel) = target.wheel_of(&object.path)
                && let Some(pythons) = pythons_of_wheel.get(&wheel.name)
                && let Some(step) = trace.step_loading(object)
                && step.counts()
                && fails_at_most_for_a_library(step)
                && files
                    .get(&*object.path)
                    .is_none_or(|known| matters_more(step, known.step))
            {
                files.insert(
                    &object.path,
                    MultiPythonFile {
                        trace,
                        step,
                        id,
                        pythons: pythons.clone(),
                    },
                );
            }
        }
    }
    files.into_values().collect()
}

fn matters_more(step: &Step, other: &Step) -> bool {
    judge::severity_with(step, Effect::Broken) > judge::severity_with(other, Effect::Broken)
}

/// A library that is not found says nothing of the file's other needs, and may be one that a requirement brings.
fn fails_at_most_for_a_library(step: &Step) -> bool {
    if !step.failed() {
        return true;
    }
    let mut failures = step
        .outcomes
        .last()
        .into_iter()
        .flat_map(|outcome| &outcome.failures);
    step.import_failure.is_none() && failures.all(|failure| matches!(failure, Failure::Load(_)))
}

/// As in "3.8 to 3.10, 3.12 and 3.13t".
pub fn list(pythons: &[Version]) -> String {
    let mut sorted = pythons.to_vec();
    sorted.sort_by_key(|python| (python.free_threaded, python.minor));
    let mut words = Vec::new();
    for run in sorted.chunk_by(|a, b| a.free_threaded == b.free_threaded && a.minor + 1 == b.minor)
    {
        match run {
            [first, _, .., last] => words.push(format!("{first} to {last}")),
            _ => words.extend(run.iter().map(Version::to_string)),
        }
    }
    text::list(&words, usize::MAX)
}
