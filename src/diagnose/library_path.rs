//! The what-if without LD_LIBRARY_PATH. What a program's own script puts there stays.

use std::sync::Arc;

use super::cause::Cause;
use super::problems::Problem;
use crate::base::paths;
use crate::loader::{AttemptResult, Load, LoadId, ObjectId, Stage};
use crate::model::LIBRARY_PATH;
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
    trace
        .loads
        .iter()
        .any(|load| final_stage(load) == Some(Stage::LibraryPath))
}

/// Where the search found its file, or met one that ended it.
fn final_stage(load: &Load) -> Option<Stage> {
    if let Some((_, stage)) = load.found {
        return Some(stage);
    }
    let last = load.attempts.last()?;
    match last.verdict {
        AttemptResult::Unusable(_) => Some(last.stage),
        _ => None,
    }
}

impl LibraryPathComparison {
    pub fn new(bare_simulator: &Simulator, configured: &Arc<Trace>) -> Self {
        let bare = Arc::new(bare_simulator.run(&configured.entry));
        let catalog = &bare_simulator.target.catalog;
        let mut displaced = Vec::new();
        for (id, load, _) in configured.own_loads() {
            // Container runtimes use the variable to bring in the driver, and rightly so.
            if catalog.driver_of(&load.name).is_none() {
                displaced.extend(displacement(configured, &bare, id));
            }
        }
        Self {
            configured: configured.clone(),
            bare,
            displaced,
        }
    }

    /// For a problem that only the configured process meets: whether that is the variable's doing.
    pub fn explains(&self, problem: &Problem) -> bool {
        // Where the variable replaces nothing, a process without it merely stops before it meets the problem.
        let replaces_a_file =
            matches!(problem.cause(), Some(Cause::Broken { .. })) || !self.displaced.is_empty();
        replaces_a_file && self.bare.failure_count() < self.configured.failure_count()
    }
}

fn displacement(configured: &Trace, bare: &Trace, id: LoadId) -> Option<Displaced> {
    let load = &configured.loads[id];
    let Some((got, Stage::LibraryPath)) = load.found else {
        return None;
    };
    let asker = &configured.objects[load.from].path;
    let mut same_request = bare.loads.iter().filter(|other| {
        bare.objects[other.from].path == *asker
            && paths::stem(&other.name) == paths::stem(&load.name)
    });
    let (usual, stage) = same_request.find_map(|other| other.found)?;
    let file = configured.objects[got].file()?;
    if bare.objects[usual]
        .file()
        .is_some_and(|other| Arc::ptr_eq(other, file) || other.same_build(file))
    {
        return None;
    }
    Some(Displaced {
        load: id,
        got,
        usual,
        shipped: matches!(stage, Stage::Rpath(_) | Stage::Runpath(_)),
    })
}
