//! Causes that only another process shows: one after `ldconfig`, or the import of another package.

use std::sync::Arc;

use super::cause::Cause;
use super::problems::{self, Problem, ProblemKind};
use crate::base::paths;
use crate::loader::LoadKind;
use crate::model::Target;
use crate::simulate::{Simulator, Trace};

/// A library that another package's import loads is not out of reach, only asked for too early.
pub fn by_import_order(target: &Target, traces: &[Arc<Trace>], problem: &Problem) -> Option<Cause> {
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
    let real = target.tree.real_path(file)?;
    let is_its_import = |other: &&Arc<Trace>| {
        let is_other = other.entry.host == entry.host && other.entry.imports != entry.imports;
        let loads_it = || {
            other
                .objects
                .iter()
                .any(|object| *object.path == real && object.is_live())
        };
        is_other
            && other
                .package_file()
                .is_some_and(|own| target.same_owner(own, &real))
            && loads_it()
    };
    let module = traces
        .iter()
        .find(is_its_import)?
        .entry
        .imports
        .first()?
        .clone();
    Some(Cause::NotYetImported {
        file: file.clone(),
        module,
    })
}

pub fn after_ldconfig(simulator: &Simulator) -> Option<Simulator> {
    let mut edited = simulator.target.edit();
    edited.run_ldconfig()?;
    let (target, changes) = edited.finish();
    Some(simulator.after(target, &changes))
}

pub fn may_be_stale_cache(target: &Target, problem: &Problem) -> bool {
    match &problem.kind {
        // ldconfig would also make a missing link in a folder that is searched anyway, but the link is the cause.
        ProblemKind::Load {
            load,
            cause: Cause::OtherName { file },
        } => {
            let searched = problem.trace.loads[*load]
                .attempts
                .iter()
                .filter(|attempt| !attempt.path.is_empty());
            let mut folders =
                searched.filter_map(|attempt| target.tree.real_path(paths::parent(&attempt.path)));
            !folders.any(|folder| folder == paths::parent(file))
        }
        ProblemKind::Load { cause, .. } => {
            matches!(cause, Cause::Unreachable { .. } | Cause::Dangling { .. })
        }
        _ => false,
    }
}

/// `fresh` is the target after `ldconfig`.
pub fn by_stale_cache(fresh: &Simulator, problem: &Problem) -> Option<Cause> {
    let target = &fresh.target;
    let file = target.tree.real_path(
        target
            .loaders()
            .usual_system(None)?
            .cache
            .get(&problem.name)?,
    )?;
    let again = problems::of_trace(target, &Arc::new(fresh.run(&problem.trace.entry)));
    (!again.iter().any(|other| other.key() == problem.key())).then_some(Cause::StaleCache { file })
}
