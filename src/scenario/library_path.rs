//! The what-if without LD_LIBRARY_PATH.

use rayon::prelude::*;

use super::{Cause, Problem, Run, Simulator, problems};
use crate::loader::{Id, Load, Stage, Verdict};
use crate::model::{LIBRARY_PATH, Target};
use crate::paths;

/// The same entry points, run without LD_LIBRARY_PATH. Only those that it could affect are here.
pub struct Without {
    pub runs: Vec<Run>,
    pub problems: Vec<Problem>,
    /// For each of `runs`.
    pub displaced: Vec<Vec<Displaced>>,
}

/// A load that LD_LIBRARY_PATH answers with another file than it would get otherwise.
pub struct Displaced {
    pub load: usize,
    pub got: Id,
    /// In the run without the variable.
    pub usual: Id,
    /// The usual copy is the one that the asker's own search path leads to.
    pub shipped: bool,
}

fn displaced(target: &Target, run: &Run, bare: &Run) -> Vec<Displaced> {
    let through_it = run.own_loads().filter(|(_, load, _)| target.catalog.driver_of(&load.name).is_none());
    let one = |(at, load, _): (usize, &Load, _)| {
        let (got, _) = load.found.filter(|(_, stage)| *stage == Stage::LibraryPath)?;
        let same_asker = bare.loads.iter().filter(|other| bare.objects[other.from].path == run.objects[load.from].path);
        let (usual, stage) = same_asker
            .filter(|other| paths::stem(&other.name) == paths::stem(&load.name))
            .find_map(|other| other.found)?;
        let file = run.objects[got].file()?;
        let is_same =
            bare.objects[usual].file().is_some_and(|own| std::ptr::eq(&**own, &**file) || own.same_build(file));
        (!is_same).then_some(Displaced {
            load: at,
            got,
            usual,
            shipped: matches!(stage, Stage::Rpath(_) | Stage::Runpath(_)),
        })
    };
    through_it.filter_map(one).collect()
}

impl Simulator {
    pub(super) fn without_library_path(&self, target: &Target, runs: &[Run], problems: &mut [Problem]) -> Without {
        let mut bare = target.clone();
        bare.env.remove(LIBRARY_PATH);
        let uses_it = |run: &Run| {
            run.loads.iter().any(|load| {
                let stopped = load.attempts.last().filter(|last| matches!(last.verdict, Verdict::Unusable(_)));
                load.found.map(|(_, stage)| stage).or(stopped.map(|last| last.stage)) == Some(Stage::LibraryPath)
            })
        };
        let again: Vec<Run> =
            runs.par_iter().filter(|run| uses_it(run)).map(|run| self.run(&bare, &run.entry)).collect();
        let left = problems::collect(&bare, &again);
        let displaced: Vec<_> = again.iter().map(|bare| displaced(target, &runs[bare.entry.number], bare)).collect();
        // A fault is the variable's doing only if the process works without it, or at least gets further.
        let still: rustc_hash::FxHashSet<_> = left.iter().map(Problem::key).collect();
        for problem in problems.iter_mut().filter(|problem| uses_it(&runs[problem.run])) {
            let Ok(at) = again.binary_search_by_key(&problem.run, |run| run.entry.number) else { continue };
            // Where the variable replaces nothing, a process without it merely stops before it meets the fault.
            let is_replaced = matches!(problem.cause(), Some(Cause::Broken { .. })) || !displaced[at].is_empty();
            problem.from_library_path =
                !still.contains(&problem.key()) && again[at].failures() < runs[problem.run].failures() && is_replaced;
        }
        Without { runs: again, problems: left, displaced }
    }
}
