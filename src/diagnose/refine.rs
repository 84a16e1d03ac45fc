//! Causes that only another process shows: the import of another package, or a process after `ldconfig`.

use std::sync::{Arc, OnceLock};

use super::cause::Cause;
use super::failures;
use super::problems::{Problem, ProblemKind};
use crate::base::paths;
use crate::loader::LoadKind;
use crate::model::Target;
use crate::simulate::{Simulation, Simulator, Trace};

pub struct Refiner<'a> {
    simulation: &'a Simulation,
    /// Made when it is first needed. `None` where the target has no glibc of its own.
    after_ldconfig: OnceLock<Option<Simulator>>,
}

impl<'a> Refiner<'a> {
    pub fn new(simulation: &'a Simulation) -> Self {
        Self {
            simulation,
            after_ldconfig: OnceLock::new(),
        }
    }

    /// Gives a failed search a more exact cause, if there is one.
    pub fn refine(&self, problem: &mut Problem) {
        if let Some(better) = self
            .by_import_order(problem)
            .or_else(|| self.by_stale_cache(problem))
            && let ProblemKind::Load { cause, .. } = &mut problem.kind
        {
            *cause = better;
        }
    }

    /// A library that another package's import loads is not out of reach, only asked for too early.
    fn by_import_order(&self, problem: &Problem) -> Option<Cause> {
        let ProblemKind::Load {
            load,
            cause: Cause::Unreachable { file },
        } = &problem.kind
        else {
            return None;
        };
        let entry = &problem.trace.entry;
        if problem.trace.loads[*load].kind != LoadKind::Needed || entry.imports.is_empty() {
            return None;
        }
        let target = self.simulation.target();
        let real = target.tree.real_path(file)?;
        let others = self.simulation.traces.that_may_load(&real).into_iter();
        let mut others = others
            .filter(|other| other.entry.host == entry.host && other.entry.imports != entry.imports);
        let supplier = others.find(|other| loads_from_own_package(target, other, &real))?;
        Some(Cause::NotYetImported {
            file: file.clone(),
            module: supplier.entry.imports.first()?.clone(),
        })
    }

    fn by_stale_cache(&self, problem: &Problem) -> Option<Cause> {
        if !may_be_stale_cache(self.simulation.target(), problem) {
            return None;
        }
        let simulator = self
            .after_ldconfig
            .get_or_init(|| run_ldconfig(&self.simulation.simulator))
            .as_ref()?;
        let target = &simulator.target;
        let system = target.loaders().usual_system(None)?;
        let file = target.tree.real_path(system.cache.get(&problem.name)?)?;
        let again = failures::of_trace(target, &Arc::new(simulator.run(&problem.trace.entry)));
        if again.iter().any(|other| other.key() == problem.key()) {
            return None;
        }
        Some(Cause::StaleCache { file })
    }
}

fn loads_from_own_package(target: &Target, trace: &Trace, library: &str) -> bool {
    trace
        .package_file()
        .is_some_and(|file| target.same_owner(file, library))
        && trace
            .objects
            .iter()
            .any(|object| *object.path == *library && object.is_live())
}

fn run_ldconfig(simulator: &Simulator) -> Option<Simulator> {
    let mut edited = simulator.target.edit();
    edited.run_ldconfig()?;
    let (target, changes) = edited.finish();
    Some(simulator.after(target, &changes))
}

fn may_be_stale_cache(target: &Target, problem: &Problem) -> bool {
    let ProblemKind::Load { load, cause } = &problem.kind else {
        return false;
    };
    match cause {
        Cause::Unreachable { .. } | Cause::Dangling { .. } => true,
        // ldconfig would also make a missing link in a folder that is searched anyway, but there the link is the cause.
        Cause::OtherName { file } => {
            let searched = problem.trace.loads[*load]
                .attempts
                .iter()
                .filter(|attempt| !attempt.path.is_empty());
            let mut folders =
                searched.filter_map(|attempt| target.tree.real_path(paths::parent(&attempt.path)));
            !folders.any(|folder| folder == paths::parent(file))
        }
        _ => false,
    }
}
