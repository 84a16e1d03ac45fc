//! Diagnoses an edited target, as far as the edit can have changed anything.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cause::Cause;
use super::diagnosis::Diagnosis;
use crate::footprint::{Changes, Footprint};
use crate::model::Edited;
use crate::simulate::Simulation;
use crate::text::Name;

/// What a diagnosis rests on, beyond its processes.
#[derive(Clone)]
pub struct Dependencies {
    /// What was looked at on behalf of each entry point.
    footprints: Vec<(Name, Footprint)>,
    /// The bad files that a search runs into, with the entry points that do. Where none does, the file has a finding
    /// of its own.
    obstacles: Vec<(Name, Vec<Name>)>,
}

impl Dependencies {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let obstacles = diagnosis.problems.iter().filter_map(|problem| match problem.cause()? {
            Cause::Broken { file, .. } | Cause::Foreign { file } => {
                Some((diagnosis.target.tree.real_path(file)?.into(), problem.entries.clone()))
            }
            _ => None,
        });
        Self { footprints: diagnosis.footprints.clone(), obstacles: obstacles.collect() }
    }

    pub fn extend(&mut self, more: Self) {
        self.footprints.extend(more.footprints);
        self.obstacles.extend(more.obstacles);
    }
}

pub struct WhatIf {
    pub simulation: Simulation,
    changes: Changes,
    files: Vec<Name>,
}

impl WhatIf {
    pub fn new(before: &Simulation, edited: Edited) -> Self {
        let files = edited.files().iter().map(|path| path.as_str().into()).collect();
        let (simulation, changes) = before.after(edited);
        Self { simulation, changes, files }
    }

    /// Speaks of the entry points in `asked`, and of every process and file whose findings may differ from before.
    pub fn diagnose(&self, before: &Dependencies, asked: &[String]) -> Diagnosis<'_> {
        let touched = before.footprints.iter().filter(|(_, footprint)| footprint.meets(&self.changes));
        let fresh = self.simulation.fresh.iter().map(|trace| &trace.entry.name);
        let mut entries: FxHashSet<&str> = touched.map(|(entry, _)| entry).chain(fresh).map(|name| &**name).collect();
        entries.extend(asked.iter().map(String::as_str));
        let mut files: FxHashSet<Name> = self.files.iter().cloned().collect();
        for (file, meeting) in &before.obstacles {
            if meeting.iter().any(|entry| entries.contains(&**entry)) {
                files.insert(file.clone());
            }
        }
        let around = before.obstacles.iter().filter(|(file, _)| files.contains(file));
        entries.extend(around.flat_map(|(_, meeting)| meeting).map(|entry| &**entry));
        let traces: Vec<_> = self
            .simulation
            .traces
            .iter()
            .filter(|trace| entries.contains(&*trace.entry.name))
            .map(Arc::clone)
            .collect();
        if !self.simulation.is_whole() {
            // With `--entry`, a file counts from the moment that it is loaded.
            files = traces.iter().flat_map(|trace| &trace.objects).map(|object| object.path.clone()).collect();
        }
        Diagnosis::of_part(&self.simulation, traces, Some(files))
    }
}
