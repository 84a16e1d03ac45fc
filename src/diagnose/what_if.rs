//! Diagnoses an edited target, as far as the edit can have changed anything.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::Cause;
use super::diagnosis::Diagnosis;
use super::problems::Problem;
use crate::base::footprint::{self, ChangedFacts, Fact, Footprint};
use crate::base::text::Name;
use crate::model::Edited;
use crate::simulate::{Simulation, Trace};

/// What a diagnosis rests on, beyond its processes.
#[derive(Clone)]
pub struct Dependencies {
    /// What was looked at on behalf of each entry point.
    footprints: Vec<(Name, Footprint)>,
    /// The bad files that a search runs into, with the entry points that do. Where none does, the file has a finding
    /// of its own.
    obstacles: Vec<(Name, Vec<Name>)>,
    /// The libraries that are out of reach, with the entry points that want them. The cause turns on whether another
    /// import loads the library.
    unreached: Vec<(Name, Vec<Name>)>,
    /// The entry point whose process speaks for a problem, and all that meet it, with or without LD_LIBRARY_PATH.
    witnesses: Vec<(Name, Vec<Name>)>,
}

impl Dependencies {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let obstacles = diagnosis
            .problems
            .iter()
            .filter_map(|problem| match problem.cause()? {
                Cause::Broken { file, .. } | Cause::Foreign { file } => Some((
                    diagnosis.target.tree.real_path(file)?.into(),
                    problem.entries.clone(),
                )),
                _ => None,
            });
        let unreached = diagnosis
            .problems
            .iter()
            .filter_map(|problem| match problem.cause()? {
                Cause::Unreachable { file }
                | Cause::NotYetImported { file, .. }
                | Cause::StaleCache { file } => Some((
                    diagnosis.target.tree.real_path(file)?.into(),
                    problem.entries.clone(),
                )),
                _ => None,
            });
        let bare: FxHashMap<_, _> = diagnosis
            .bare_problems
            .iter()
            .map(|own| (own.key(), &own.entries))
            .collect();
        let witness = |problem: &Problem| {
            let meeting = problem
                .entries
                .iter()
                .chain(bare.get(&problem.key()).copied().into_iter().flatten());
            (problem.trace.entry.name.clone(), meeting.cloned().collect())
        };
        Self {
            footprints: diagnosis.footprints.clone(),
            obstacles: obstacles.collect(),
            unreached: unreached.collect(),
            witnesses: diagnosis.problems.iter().map(witness).collect(),
        }
    }

    pub fn extend(&mut self, more: Self) {
        self.footprints.extend(more.footprints);
        self.obstacles.extend(more.obstacles);
        self.unreached.extend(more.unreached);
        self.witnesses.extend(more.witnesses);
    }
}

pub struct WhatIf {
    pub simulation: Simulation,
    changes: ChangedFacts,
    files: Vec<Name>,
    /// The files that an import which is run again loads, or did before.
    imported: FxHashSet<Name>,
}

impl WhatIf {
    pub fn new(before: &Simulation, edited: Edited) -> Self {
        let files = edited
            .files()
            .iter()
            .map(|path| path.as_str().into())
            .collect();
        let (simulation, changes) = before.after(edited);
        let imports = simulation
            .fresh
            .iter()
            .filter(|trace| !trace.entry.imports.is_empty());
        let both =
            imports.flat_map(|trace| before.trace_of(&trace.entry).into_iter().chain([trace]));
        let imported = both
            .flat_map(|trace| &trace.objects)
            .map(|object| object.path.clone())
            .collect();
        Self {
            simulation,
            changes,
            files,
            imported,
        }
    }

    /// The processes whose package requires, directly or not, one whose requirements have changed.
    fn with_other_requirements(&self) -> impl Iterator<Item = &Arc<Trace>> {
        let target = self.simulation.target();
        let is_any = target
            .packages
            .iter()
            .any(|package| self.changes.has(Fact::Requirements(&package.name)));
        let (traces, mut known) = (
            if is_any {
                &self.simulation.traces[..]
            } else {
                &[]
            },
            FxHashMap::default(),
        );
        traces.iter().filter(move |trace| {
            trace
                .package_file()
                .and_then(|file| target.owner(file))
                .is_some_and(|package| {
                    let is_touched = || {
                        footprint::observe(|| target.requirements().closure(package, true))
                            .1
                            .meets(&self.changes)
                    };
                    *known
                        .entry(std::ptr::from_ref(package))
                        .or_insert_with(is_touched)
                })
        })
    }

    /// Speaks of the entry points in `asked`, and of every process and file whose findings may differ from before.
    pub fn diagnose(&self, before: &Dependencies, asked: &[String]) -> Diagnosis<'_> {
        let touched = before
            .footprints
            .iter()
            .filter(|(_, footprint)| footprint.meets(&self.changes));
        let fresh = self
            .simulation
            .fresh
            .iter()
            .chain(self.with_other_requirements())
            .map(|trace| &trace.entry.name);
        let mut entries: FxHashSet<&str> = touched
            .map(|(entry, _)| entry)
            .chain(fresh)
            .map(|name| &**name)
            .collect();
        entries.extend(asked.iter().map(String::as_str));
        let wanting = before
            .unreached
            .iter()
            .filter(|(file, _)| self.imported.contains(file));
        entries.extend(
            wanting
                .flat_map(|(_, meeting)| meeting)
                .map(|entry| &**entry),
        );
        let spoken_for: Vec<_> = before
            .witnesses
            .iter()
            .filter(|(witness, _)| entries.contains(&**witness))
            .collect();
        entries.extend(
            spoken_for
                .into_iter()
                .flat_map(|(_, meeting)| meeting)
                .map(|entry| &**entry),
        );
        let mut files: FxHashSet<Name> = self.files.iter().cloned().collect();
        for (file, meeting) in &before.obstacles {
            if meeting.iter().any(|entry| entries.contains(&**entry)) {
                files.insert(file.clone());
            }
        }
        let around = before
            .obstacles
            .iter()
            .filter(|(file, _)| files.contains(file));
        entries.extend(
            around
                .flat_map(|(_, meeting)| meeting)
                .map(|entry| &**entry),
        );
        let traces: Vec<_> = self
            .simulation
            .traces
            .iter()
            .filter(|trace| entries.contains(&*trace.entry.name))
            .map(Arc::clone)
            .collect();
        if !self.simulation.is_whole() {
            // With `--entry`, a file counts from the moment that it is loaded.
            files = traces
                .iter()
                .flat_map(|trace| &trace.objects)
                .map(|object| object.path.clone())
                .collect();
        }
        Diagnosis::of_part(&self.simulation, traces, Some(files))
    }
}
