//! The what-if without LD_LIBRARY_PATH. What a program's own script puts there stays.

use std::sync::Arc;

use super::cause::Cause;
use super::problems::Problem;
use crate::base::paths;
use crate::loader::{AttemptResult, Load, LoadId, ObjectId, Stage};
use crate::model::{LIBRARY_PATH, Target};
use crate::simulate::{Simulator, Trace};

/// One entry point as it is configured, and without LD_LIBRARY_PATH.
pub struct LibraryPathComparison {
    pub configured: Arc<Trace>,
    pub bare: Arc<Trace>,
    pub displaced: Vec<Displaced>,
}

/// A load that LD_LIBRARY_PATH answers with another file than it would get otherwise.
pub struct Displaced {
    pub load: LoadId,
    pub got: ObjectId,
    /// In the process without the variable.
    pub usual: ObjectId,
    /// The usual copy is the one that the asker's own search path leads to.
    pub shipped: bool,
}

pub fn without_it(simulator: &Simulator) -> Simulator {
    let mut edited = simulator.target.edit();
    edited.set_variable(
        LIBRARY_PATH,
        simulator.target.startup.scripted_folders.join(":"),
    );
    let (target, changes) = edited.finish();
    simulator.after(target, &changes)
}

/// Whether the variable answers any of the process's searches.
pub fn is_used_by(trace: &Trace) -> bool {
    trace.loads.iter().any(|load| {
        let stopped = load
            .attempts
            .last()
            .filter(|last| matches!(last.verdict, AttemptResult::Unusable(_)));
        load.found
            .map(|(_, stage)| stage)
            .or(stopped.map(|last| last.stage))
            == Some(Stage::LibraryPath)
    })
}

impl LibraryPathComparison {
    pub fn new(bare: &Simulator, configured: &Arc<Trace>) -> Self {
        let trace = Arc::new(bare.run(&configured.entry));
        Self {
            displaced: displaced(&bare.target, configured, &trace),
            configured: configured.clone(),
            bare: trace,
        }
    }

    /// For a problem that only the configured process meets: whether that is the variable's doing.
    pub fn explain(&self, problem: &Problem) -> bool {
        // Where the variable replaces nothing, a process without it merely stops before it meets the problem.
        let is_replaced =
            matches!(problem.cause(), Some(Cause::Broken { .. })) || !self.displaced.is_empty();
        is_replaced && self.bare.failure_count() < self.configured.failure_count()
    }
}

fn displaced(target: &Target, configured: &Trace, bare: &Trace) -> Vec<Displaced> {
    let through_it = configured
        .own_loads()
        .filter(|(_, load, _)| target.catalog.driver_of(&load.name).is_none());
    let one = |(id, load, _): (LoadId, &Load, _)| {
        let (got, _) = load
            .found
            .filter(|(_, stage)| *stage == Stage::LibraryPath)?;
        let asker = &configured.objects[load.from].path;
        let same_asker = bare
            .loads
            .iter()
            .filter(|other| bare.objects[other.from].path == *asker);
        let (usual, stage) = same_asker
            .filter(|other| paths::stem(&other.name) == paths::stem(&load.name))
            .find_map(|other| other.found)?;
        let file = configured.objects[got].file()?;
        let is_same = bare.objects[usual]
            .file()
            .is_some_and(|own| Arc::ptr_eq(own, file) || own.same_build(file));
        let shipped = matches!(stage, Stage::Rpath(_) | Stage::Runpath(_));
        (!is_same).then_some(Displaced {
            load: id,
            got,
            usual,
            shipped,
        })
    };
    through_it.filter_map(one).collect()
}
