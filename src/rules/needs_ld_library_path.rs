use rustc_hash::FxHashSet;

use super::{FindingBuilder, Reach, Remedy, describe};
use crate::base::paths;
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::loader::Stage;

/// Loads that succeed as configured and fail once LD_LIBRARY_PATH is unset.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let known: FxHashSet<_> = diagnosis.problems.iter().map(Problem::key).collect();
    let lost = diagnosis
        .bare_problems
        .iter()
        .filter(|problem| !known.contains(&problem.key()));
    lost.filter_map(|problem| finding(diagnosis, problem))
        .collect()
}

fn finding(diagnosis: &Diagnosis, problem: &Problem) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    let (bare, configured) = (
        &problem.trace,
        &diagnosis.twins_of(&problem.trace)?.configured,
    );
    let name = match &problem.kind {
        ProblemKind::Load { .. } | ProblemKind::Versions { .. } => &*problem.name,
        ProblemKind::Symbols { provider, .. } => bare.objects[(*provider)?].name(),
        _ => return None,
    };
    let same_library = configured
        .loads
        .iter()
        .filter(|load| paths::stem(&load.name) == paths::stem(name));
    let (id, _) = same_library
        .filter_map(|load| load.found)
        .find(|(_, stage)| *stage == Stage::LibraryPath)?;
    let file = &configured.objects[id].path;
    let cause = match &problem.kind {
        ProblemKind::Load { load, .. } => {
            describe::why_unreachable(target, bare, &bare.loads[*load], file)
        }
        _ => "the copy that it finds otherwise is too old".to_owned(),
    };
    let message = format!(
        "{} finds {name} only through LD_LIBRARY_PATH",
        paths::file_name(&problem.path)
    );
    let part = FindingBuilder::of_fragile(target, problem, message)
        .name(name)
        .split_by(paths::parent(file));
    let as_found = paths::join(
        &target
            .tree
            .as_real_as_possible(&configured.objects[id].origin),
        paths::file_name(name),
    );
    let remedy = if let ProblemKind::Load { load, .. } = problem.kind {
        Some(Remedy::Reach(Reach::new(bare, load, &as_found)))
    } else {
        None
    };
    Some(
        part.remedy(remedy)
            .detail("found", describe::file(target, file))
            .detail("cause", cause),
    )
}
