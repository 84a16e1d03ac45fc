//! The rules' view of a diagnosis: which problems they report, and the failed searches among them.

use super::{FindingBuilder, venv};
use crate::base::paths;
use crate::diagnose::{Cause, Diagnosis, Problem, ProblemKind};
use crate::loader::{Load, LoadId};
use crate::model::Target;
use crate::simulate::Trace;

/// A search for a library that ended without a usable file.
pub struct FailedSearch<'a> {
    pub target: &'a Target,
    pub problem: &'a Problem,
    pub trace: &'a Trace,
    pub load_id: LoadId,
    pub load: &'a Load,
    pub cause: &'a Cause,
    /// The file name of whoever asks.
    pub asker: &'a str,
    /// The file name that is asked for.
    pub name: &'a str,
}

impl FailedSearch<'_> {
    pub fn finding(&self, message: String) -> FindingBuilder {
        FindingBuilder::of_problem(self.target, self.problem, message)
    }
}

impl Diagnosis<'_> {
    /// The problems that follow from no other finding, as those do that LD_LIBRARY_PATH or a wrong Python causes.
    pub(super) fn direct_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems
            .iter()
            .filter(|problem| !is_consequence(self.target, problem))
    }

    /// Starts a finding for each failed search that `describe` has one for.
    pub(super) fn failed_searches(
        &self,
        describe: impl Fn(&FailedSearch) -> Option<FindingBuilder>,
    ) -> Vec<FindingBuilder> {
        let mut parts = Vec::new();
        for problem in self.direct_problems() {
            let ProblemKind::Load { load, cause } = &problem.kind else {
                continue;
            };
            parts.extend(describe(&FailedSearch {
                target: self.target,
                problem,
                trace: &problem.trace,
                load_id: *load,
                load: &problem.trace.loads[*load],
                cause,
                asker: paths::file_name(&problem.path),
                name: paths::file_name(&problem.name),
            }));
        }
        parts
    }

    pub(super) fn finding(&self, problem: &Problem, message: String) -> FindingBuilder {
        FindingBuilder::of_problem(self.target, problem, message)
    }

    /// The real paths of the files that failed searches ran into. Those have a finding already.
    pub(super) fn files_behind_failed_searches(&self) -> Vec<String> {
        let files = self
            .problems
            .iter()
            .filter_map(|problem| problem.cause()?.file());
        files
            .filter_map(|file| self.target.tree.real_path(file))
            .collect()
    }

    /// The processes, beginning with the one that makes the best example: the most important, then the simplest.
    pub(super) fn traces_by_importance(&self) -> Vec<&Trace> {
        let mut traces: Vec<&Trace> = self.traces.iter().map(|trace| &**trace).collect();
        traces.sort_by_key(|trace| (std::cmp::Reverse(trace.priority), trace.sources.len()));
        traces
    }
}

/// Whether the problem follows from something that has a finding of its own.
fn is_consequence(target: &Target, problem: &Problem) -> bool {
    problem.from_library_path
        || is_in_foreign_wheel(target, problem)
        || is_import_behind_closed_folder(problem)
        || venv::with_wrong_release(target, problem).is_some()
}

/// A package whose compiled modules are out of the user's reach is left half imported, and seems to lack others.
fn is_import_behind_closed_folder(problem: &Problem) -> bool {
    if !matches!(problem.kind, ProblemKind::Import(_)) {
        return false;
    }
    let failed = problem
        .trace
        .loads
        .iter()
        .filter(|load| load.found.is_none());
    let mut obstacles = failed.filter_map(Load::obstacle);
    obstacles.any(|obstacle| paths::below(&problem.path, obstacle).is_some())
}

/// Whether it is in a wheel for another C library.
fn is_in_foreign_wheel(target: &Target, problem: &Problem) -> bool {
    let wheel = target
        .wheel_of(&problem.path)
        .or_else(|| target.wheel_of(problem.trace.package_file()?));
    wheel.is_some_and(|wheel| target.foreign_libc(wheel).is_some())
}
