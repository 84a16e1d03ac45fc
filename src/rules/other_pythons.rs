//! A process has one Python, and a wheel may install on many. What a process loads from such a wheel is held to all.

use indexmap::IndexMap;

use super::FindingBuilder;
use crate::base::text;
use crate::diagnose::Diagnosis;
use crate::judge::{self, Effect};
use crate::loader::{Failure, Object, ObjectId};
use crate::python::Version;
use crate::simulate::{Host, Step, Trace};

/// A file of a wheel under review, in the process that relies on it most.
pub struct Loaded<'a> {
    pub trace: &'a Trace,
    pub step: &'a Step,
    pub id: ObjectId,
    /// Those that its wheel admits.
    pub pythons: Vec<Version>,
}

impl Loaded<'_> {
    pub fn object(&self) -> &Object {
        &self.trace.objects[self.id]
    }

    pub fn finding(&self, effect: Effect, message: String) -> Option<FindingBuilder> {
        Some(
            FindingBuilder::of_step(self.step, effect, &self.object().path, message)?
                .at_object(self.trace, self.id),
        )
    }
}

/// A library that is not found says nothing of the file's other needs, and may be one that a requirement brings.
fn fails_at_most_for_a_library(step: &Step) -> bool {
    let mut failures = step
        .outcomes
        .last()
        .into_iter()
        .flat_map(|outcome| &outcome.failures);
    !step.failed()
        || (step.import_failure.is_none()
            && failures.all(|failure| matches!(failure, Failure::Load(_))))
}

/// The files that Python loads without a fault of their own, from wheels that admit several releases.
pub fn loaded<'a>(diagnosis: &'a Diagnosis) -> Vec<Loaded<'a>> {
    let target = diagnosis.target;
    let reviewed = target
        .provenance
        .wheels
        .iter()
        .filter(|wheel| wheel.reviewed)
        .map(|wheel| (&wheel.name, wheel.admitted_pythons()));
    let admitted: IndexMap<_, _> = reviewed.filter(|(_, pythons)| pythons.len() > 1).collect();
    let weight = |step: &Step| judge::severity_with(step, Effect::Broken);
    let mut files = IndexMap::<&str, Loaded>::new();
    for trace in diagnosis
        .traces
        .iter()
        .filter(|trace| !admitted.is_empty() && matches!(trace.entry.host, Host::Python(_)))
    {
        for (id, object) in trace.objects.iter_enumerated() {
            let step = trace
                .step_loading(object)
                .filter(|step| step.counts() && fails_at_most_for_a_library(step));
            let pythons = target
                .wheel_of(&object.path)
                .and_then(|wheel| admitted.get(&wheel.name));
            if let Some((step, pythons)) = step.zip(pythons)
                && files
                    .get(&*object.path)
                    .is_none_or(|known| weight(step) > weight(known.step))
            {
                files.insert(
                    &object.path,
                    Loaded {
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

/// "3.8 to 3.10, 3.12 and 3.13t".
pub fn list(pythons: &[Version]) -> String {
    let mut sorted = pythons.to_vec();
    sorted.sort_by_key(|python| (python.free_threaded, python.minor));
    let runs = sorted.chunk_by(|a, b| a.free_threaded == b.free_threaded && a.minor + 1 == b.minor);
    let words = runs.flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(Version::to_string).collect(),
    });
    text::list(&words.collect::<Vec<_>>(), usize::MAX)
}
