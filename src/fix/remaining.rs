//! Which of the wheels under review an error breaks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Fixer;
use super::backend::own_wheel;
use crate::diagnose::Diagnosis;
use crate::finding::Finding;
use crate::model::Wheel;
use crate::rules::Group;

/// The messages of each wheel's errors, by its file. A sound wheel has an empty list.
pub fn errors_by_wheel(diagnosis: &Diagnosis, fixer: &Fixer) -> BTreeMap<PathBuf, Vec<String>> {
    let given = diagnosis
        .target
        .provenance
        .wheels
        .iter()
        .filter(|wheel| wheel.reviewed && !wheel.is_fetched);
    let mut errors: BTreeMap<PathBuf, Vec<String>> = given
        .map(|wheel| (wheel.path.clone(), Vec::new()))
        .collect();
    for (finding, group) in fixer
        .findings()
        .iter()
        .filter(|(finding, _)| finding.severity.is_error())
    {
        let broken = broken_by(diagnosis, finding, group);
        for (file, messages) in &mut errors {
            // An error that points at no wheel is one of the installation as a whole.
            if broken.is_empty() || broken.iter().any(|wheel| wheel.path == *file) {
                messages.push(finding.message.clone());
            }
        }
    }
    errors
}

/// The wheels that hold a file at fault, or an entry point that meets the error.
fn broken_by<'a>(diagnosis: &'a Diagnosis, finding: &Finding, group: &Group) -> Vec<&'a Wheel> {
    let meeting = diagnosis.traces.iter().filter(|trace| {
        finding
            .entries
            .iter()
            .any(|entry| **entry == *trace.entry.name)
    });
    let files = meeting
        .filter_map(|trace| trace.package_file())
        .chain(group.parts.iter().map(|part| &*part.path));
    files
        .filter_map(|file| own_wheel(diagnosis.target, file))
        .collect()
}
