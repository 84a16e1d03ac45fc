//! Which of the wheels under review an error breaks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::Fixer;
use super::backend::{reviewed_wheel_of, reviewed_wheels};
use super::trial::GroupedFinding;
use crate::diagnose::Diagnosis;
use crate::finding::Finding;
use crate::model::Wheel;
use crate::rules::Group;

/// The messages of each wheel's errors, by its file. A sound wheel has an empty list.
pub fn errors_by_wheel(diagnosis: &Diagnosis, fixer: &Fixer) -> BTreeMap<PathBuf, Vec<String>> {
    let mut errors: BTreeMap<PathBuf, Vec<String>> = reviewed_wheels(diagnosis.target)
        .map(|wheel| (wheel.path.clone(), Vec::new()))
        .collect();
    for GroupedFinding { finding, group } in fixer.findings() {
        if !finding.severity.is_error() {
            continue;
        }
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
    let entries: FxHashSet<&str> = finding.entries.iter().map(String::as_str).collect();
    let traces = diagnosis.traces.iter();
    let entry_files = traces
        .filter(|trace| entries.contains(&*trace.entry.name))
        .filter_map(|trace| trace.package_file());
    let files_at_fault = group.parts.iter().map(|part| &*part.path);
    entry_files
        .chain(files_at_fault)
        .filter_map(|file| reviewed_wheel_of(diagnosis.target, file))
        .collect()
}
