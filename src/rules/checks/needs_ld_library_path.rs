//! Loads that succeed as configured and fail once LD_LIBRARY_PATH is unset.

use rustc_hash::FxHashSet;

use crate::base::paths;
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::loader::{Object, Stage};
use crate::rules::{FindingBuilder, Reach, Remedy, describe, unreachable};
use crate::simulate::Trace;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let with_variable: FxHashSet<_> = diagnosis.problems.iter().map(Problem::key).collect();
    let mut parts = Vec::new();
    for problem in &diagnosis.bare_problems {
        if !with_variable.contains(&problem.key()) {
            parts.extend(finding(diagnosis, problem));
        }
    }
    parts
}

/// `problem` is of the process that was run without the variable.
fn finding(diagnosis: &Diagnosis, problem: &Problem) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    let bare = &problem.trace;
    let configured = &diagnosis.comparison_of(bare)?.configured;
    let name = match &problem.kind {
        ProblemKind::Load { .. } | ProblemKind::Versions { .. } => &*problem.name,
        ProblemKind::Symbols { provider, .. } => bare.objects[(*provider)?].name(),
        _ => return None,
    };
    let library = found_through_variable(configured, name)?;
    let message = format!(
        "{} finds {name} only through LD_LIBRARY_PATH",
        paths::file_name(&problem.path)
    );
    let part = FindingBuilder::of_avoided_problem(target, problem, message)
        .name(name)
        .split_by(paths::parent(&library.path))
        .detail("found", describe::file(target, &library.path));
    let ProblemKind::Load { load, .. } = problem.kind else {
        return Some(part.detail(
            "cause",
            "the copy that it finds otherwise is too old".to_owned(),
        ));
    };
    let cause = unreachable::explain(target, bare, &bare.loads[load], &library.path);
    let folder = target.tree.as_real_as_possible(&library.origin);
    let as_found = paths::join(&folder, paths::file_name(name));
    Some(
        part.detail("cause", cause)
            .remedy(Remedy::Reach(Reach::new(bare, load, &as_found))),
    )
}

fn found_through_variable<'a>(trace: &'a Trace, name: &str) -> Option<&'a Object> {
    for load in trace.loads.iter() {
        if let Some((id, Stage::LibraryPath)) = load.found
            && paths::stem(&load.name) == paths::stem(name)
        {
            return Some(&trace.objects[id]);
        }
    }
    None
}
