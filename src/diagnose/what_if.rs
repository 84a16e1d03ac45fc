//! Diagnoses an edited target, as far as the edit can have changed anything.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::Cause;
use super::diagnosis::Diagnosis;
use super::problems::Problem;
use crate::base::footprint::{self, ChangedFacts, FootprintIndex};
use crate::base::text::Name;
use crate::model::{Edited, Extras, Package};
use crate::simulate::{Simulation, Trace};

/// Leads from one name, of a file or an entry point, to others.
#[derive(Clone, Default)]
struct Relation(FxHashMap<Name, Vec<Name>>);

impl Relation {
    fn add(&mut self, from: &Name, to: &[Name]) {
        self.0
            .entry(from.clone())
            .or_default()
            .extend_from_slice(to);
    }

    fn extend(&mut self, more: Self) {
        for (from, to) in more.0 {
            self.0.entry(from).or_default().extend(to);
        }
    }

    /// All that any of `names` leads to.
    fn of_any(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Vec<&str> {
        let names = names.into_iter();
        let related = names.filter_map(|name| self.0.get(name.as_ref()));
        related.flatten().map(|name| &**name).collect()
    }
}

/// What a diagnosis rests on, beyond its processes.
#[derive(Clone, Default)]
pub struct Dependencies {
    /// What was looked at on behalf of each entry point.
    footprints: FootprintIndex<Name>,
    /// From each bad file to the entry points whose searches run into it. Where none does, the file has a finding of
    /// its own.
    blocked_entries: Relation,
    /// The same the other way round.
    obstacles: Relation,
    /// From each library that is out of reach to the entry points that want it. The cause turns on whether another
    /// import loads the library.
    wanting_entries: Relation,
    /// From the entry point whose process stands for a problem to all that meet it, with or without LD_LIBRARY_PATH.
    represented_entries: Relation,
}

impl Dependencies {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let mut dependencies = Self::default();
        for (entry, footprint) in &diagnosis.footprints {
            dependencies
                .footprints
                .push(entry.clone(), footprint.clone());
        }
        let bare_problems = diagnosis.bare_problems.iter();
        let without_variable: FxHashMap<_, &Problem> =
            bare_problems.map(|bare| (bare.key(), bare)).collect();
        for problem in &diagnosis.problems {
            dependencies.add_cause(diagnosis, problem);
            let representative = &problem.trace.entry.name;
            let represented = &mut dependencies.represented_entries;
            represented.add(representative, &problem.entries);
            if let Some(bare) = without_variable.get(&problem.key()) {
                represented.add(representative, &bare.entries);
            }
        }
        dependencies
    }

    fn add_cause(&mut self, diagnosis: &Diagnosis, problem: &Problem) {
        let real_path = |file: &str| diagnosis.target.tree.real_path(file).map(Name::from);
        match problem.cause() {
            Some(Cause::Broken { file, .. } | Cause::Foreign { file }) => {
                if let Some(file) = real_path(file) {
                    self.blocked_entries.add(&file, &problem.entries);
                    for entry in &problem.entries {
                        self.obstacles.add(entry, std::slice::from_ref(&file));
                    }
                }
            }
            Some(
                Cause::Unreachable { file }
                | Cause::NotYetImported { file, .. }
                | Cause::StaleCache { file },
            ) => {
                if let Some(file) = real_path(file) {
                    self.wanting_entries.add(&file, &problem.entries);
                }
            }
            _ => {}
        }
    }

    pub fn extend(&mut self, more: Self) {
        self.footprints.extend(more.footprints);
        self.blocked_entries.extend(more.blocked_entries);
        self.obstacles.extend(more.obstacles);
        self.wanting_entries.extend(more.wanting_entries);
        self.represented_entries.extend(more.represented_entries);
    }
}

/// The simulation of an edited target.
pub struct WhatIf {
    pub simulation: Simulation,
    changes: ChangedFacts,
    edited_files: Vec<String>,
    has_new_requirements: bool,
    /// The files that an import which is run again loads, or did before.
    imported_files: FxHashSet<Name>,
}

impl WhatIf {
    pub fn new(before: &Simulation, edited: Edited) -> Self {
        let edited_files = edited.files().to_vec();
        let has_new_requirements = edited.has_new_requirements();
        let (simulation, changes) = before.after(edited);
        let mut imported_files = FxHashSet::default();
        for new in &simulation.fresh {
            if !new.entry.imports.is_empty() {
                imported_files.extend(loaded_files(new));
                let old = before.trace_of(&new.entry);
                imported_files.extend(old.into_iter().flat_map(loaded_files));
            }
        }
        Self {
            simulation,
            changes,
            edited_files,
            has_new_requirements,
            imported_files,
        }
    }

    /// Speaks of the entry points in `asked`, and of every process and file whose findings may differ from before.
    pub fn diagnose(&self, before: &Dependencies, asked: &FxHashSet<String>) -> Diagnosis<'_> {
        let mut entries: FxHashSet<&str> = asked.iter().map(String::as_str).collect();
        entries.extend(before.footprints.touched(&self.changes).map(|name| &**name));
        let changed = self
            .simulation
            .fresh
            .iter()
            .chain(self.with_new_requirements());
        entries.extend(changed.map(|trace| &*trace.entry.name));
        entries.extend(before.wanting_entries.of_any(&self.imported_files));
        entries.extend(before.represented_entries.of_any(&entries));

        let mut files: FxHashSet<&str> = self.edited_files.iter().map(String::as_str).collect();
        files.extend(before.obstacles.of_any(&entries));
        entries.extend(before.blocked_entries.of_any(&files));

        let traces = self.simulation.traces.named(&entries);
        let files = if self.simulation.is_whole() {
            files.into_iter().map(Name::from).collect()
        } else {
            // With `--entry`, a file counts from the moment that it is loaded.
            traces.iter().flat_map(loaded_files).collect()
        };
        Diagnosis::of_part(&self.simulation, traces, Some(files))
    }

    /// The processes whose package requires, directly or not, one whose requirements have changed.
    fn with_new_requirements(&self) -> Vec<&Arc<Trace>> {
        let mut traces = Vec::new();
        if !self.has_new_requirements {
            return traces;
        }
        let target = self.simulation.target();
        let mut is_changed = FxHashMap::default();
        for trace in &self.simulation.traces {
            let Some(package) = trace.package_file().and_then(|file| target.owner(file)) else {
                continue;
            };
            let known = is_changed.entry(std::ptr::from_ref(package));
            if *known.or_insert_with(|| self.changes_requirements_of(package)) {
                traces.push(trace);
            }
        }
        traces
    }

    fn changes_requirements_of(&self, package: &Package) -> bool {
        let requirements = self.simulation.target().requirements();
        let (_, footprint) = footprint::observe(|| requirements.closure(package, Extras::All));
        footprint.meets(&self.changes)
    }
}

fn loaded_files(trace: &Arc<Trace>) -> impl Iterator<Item = Name> {
    trace.objects.iter().map(|object| object.path.clone())
}
