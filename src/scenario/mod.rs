//! Chooses the entry points, runs each as a process, and asks the what-ifs.

mod cause;
mod entries;
mod imports;
mod leftovers;
mod library_path;
mod orders;
mod plugins;
mod problems;
mod release;
mod run;

use anyhow::Result;
use rayon::prelude::*;

pub use cause::Cause;
pub use entries::{Entry, Host};
pub use library_path::{Displaced, Without};
pub use orders::Clash;
pub use plugins::Source;
pub use problems::{Problem, Trouble, problems_of};
pub use release::{cuda_of, family_of, release_of};
pub use run::{Action, Run, Step};

use crate::finding::Severity::{self, Error, Note, Warning};
use crate::loader::Memo;
use crate::model::Target;
use crate::paths;

/// How much it matters when a load fails, by the way that it fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// The file is found, and something that it needs is not.
    pub broken: Severity,
    pub unreachable: Severity,
    pub absent: Option<Severity>,
}

impl Need {
    pub const REQUIRED: Self = Self { broken: Error, unreachable: Error, absent: Some(Error) };
    pub const IF_INSTALLED: Self = Self { absent: None, ..Self::REQUIRED };
    pub const OPTIONAL: Self = Self::REQUIRED.at_most(Warning);
    pub const RECOMMENDED: Self = Self { absent: Some(Note), ..Self::OPTIONAL };
    pub const INFERRED: Self = Self::IF_INSTALLED.at_most(Warning);
    /// One of the places that code tries, expecting some to fail.
    pub const TRIED: Self = Self { unreachable: Note, ..Self::INFERRED };
    pub const HINT: Self = Self::IF_INSTALLED.at_most(Note);

    pub const fn at_most(self, most: Severity) -> Self {
        const fn lower(a: Severity, b: Severity) -> Severity {
            if (a as u8) < (b as u8) { a } else { b }
        }
        let absent = if let Some(absent) = self.absent { Some(lower(absent, most)) } else { None };
        Self { broken: lower(self.broken, most), unreachable: lower(self.unreachable, most), absent }
    }
}

/// What the runs of one target and of its what-ifs share.
#[derive(Default)]
pub struct Simulator {
    memo: Memo,
    edges: plugins::Known,
    /// Searches for names that start with this are kept even when they succeed.
    traced: Option<String>,
    /// The entry points named with `--entry`.
    entries: Vec<String>,
}

pub struct Analysis<'a> {
    pub target: &'a Target,
    pub runs: Vec<Run>,
    pub problems: Vec<Problem>,
    pub without_library_path: Without,
    pub clashes: Vec<Clash>,
    /// With `--entry`, the files that those entry points touch.
    only: Option<rustc_hash::FxHashSet<crate::text::Name>>,
}

impl Analysis<'_> {
    /// Whether faults of this file alone belong in the report.
    pub fn covers(&self, path: &str) -> bool {
        self.target.is_reviewed(path) && self.only.as_ref().is_none_or(|only| only.contains(path))
    }

    /// The run, as configured, of a what-if's entry point.
    pub fn twin_of(&self, other: &Run) -> Option<&Run> {
        self.runs.get(other.entry.number)
    }
}

impl Simulator {
    pub fn new(entries: &[String], traced: Option<&str>) -> Self {
        Self { entries: entries.to_vec(), traced: traced.map(str::to_owned), ..Self::default() }
    }

    /// Runs every entry point of the target, or just those named.
    pub fn runs(&self, target: &Target) -> Result<Vec<Run>> {
        let everything = self.entries.is_empty();
        let first = if everything { entries::main(target) } else { entries::named(target, &self.entries)? };
        let mut runs: Vec<Run> = first.par_iter().map(|entry| self.run(target, entry)).collect();
        // Libraries that others need wait a round, so that they are judged where they are used.
        for last_round in [false, true].into_iter().filter(|_| everything) {
            let leftovers = leftovers::Leftovers::new(target, &runs);
            let judge = |entry: &Entry| {
                let alone = self.run(target, entry);
                // A library that fails alone may be a plugin of a program that has loaded what it lacks.
                let hosted = leftovers.in_likely_host(&alone).map(|entry| self.run(target, &entry));
                hosted.filter(|hosted| hosted.failures() < alone.failures()).unwrap_or(alone)
            };
            let judged: Vec<Run> = leftovers.entries(last_round).par_iter().map(judge).collect();
            runs.extend(judged);
        }
        runs.iter_mut().enumerate().for_each(|(number, run)| run.entry.number = number);
        Ok(runs)
    }

    pub fn analyse<'a>(&self, target: &'a Target, runs: Vec<Run>) -> Analysis<'a> {
        let mut problems = problems::collect(target, &runs);
        self.blame_stale_cache(target, &runs, &mut problems);
        let without_library_path = self.without_library_path(target, &runs, &mut problems);
        let clashes = orders::clashes(self, target, &runs, &problems);
        let touched = || {
            let programs = runs.iter().filter_map(Run::package_file).map(Into::into);
            runs.iter().flat_map(|run| &run.objects).map(|object| object.path.clone()).chain(programs).collect()
        };
        let only = (!self.entries.is_empty()).then(touched);
        Analysis { target, runs, problems, without_library_path, clashes, only }
    }

    fn blame_stale_cache(&self, target: &Target, runs: &[Run], problems: &mut [Problem]) {
        // ldconfig would also make a missing link in a folder that is searched anyway, but the link is the cause.
        let is_candidate = |problem: &Problem| match &problem.trouble {
            Trouble::Load { load, cause: Cause::OtherName { file } } => {
                let mut searched =
                    runs[problem.run].loads[*load].attempts.iter().filter(|attempt| !attempt.path.is_empty());
                !searched.any(|attempt| {
                    target.tree.real_path(paths::parent(&attempt.path)).as_deref() == Some(paths::parent(file))
                })
            }
            Trouble::Load { cause, .. } => matches!(cause, Cause::Unreachable { .. } | Cause::Dangling { .. }),
            _ => false,
        };
        let Some(fresh) = problems.iter().any(is_candidate).then(|| target.after_ldconfig()).flatten() else { return };
        let Some(system) = fresh.usual_system(None) else { return };
        problems.par_iter_mut().filter(|problem| is_candidate(problem)).for_each(|problem| {
            let Some(file) = system.cache.get(&problem.name).and_then(|path| fresh.tree.real_path(path)) else {
                return;
            };
            let again = [self.run(&fresh, &runs[problem.run].entry)];
            if !problems::collect(&fresh, &again).iter().any(|other| other.key() == problem.key())
                && let Trouble::Load { cause, .. } = &mut problem.trouble
            {
                *cause = Cause::StaleCache { file };
            }
        });
    }
}
