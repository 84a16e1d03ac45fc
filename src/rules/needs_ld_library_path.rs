use rustc_hash::FxHashSet;

use super::{Draft, Reach, Want, describe};
use crate::finding::Severity;
use crate::loader::Stage;
use crate::paths;
use crate::scenario::{Analysis, Problem, Trouble};

/// Loads that succeed as configured and fail once LD_LIBRARY_PATH is unset.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let known: FxHashSet<_> = analysis.problems.iter().map(Problem::key).collect();
    let lost = analysis.without_library_path.problems.iter().filter(|problem| !known.contains(&problem.key()));
    lost.filter_map(|problem| draft(analysis, problem)).collect()
}

fn draft(analysis: &Analysis, problem: &Problem) -> Option<Draft> {
    let (target, runs) = (analysis.target, &analysis.without_library_path.runs);
    let (bare, configured) = (&runs[problem.run], analysis.twin_of(&runs[problem.run])?);
    let name = match &problem.trouble {
        Trouble::Load { .. } | Trouble::Versions { .. } => &*problem.name,
        Trouble::Symbols { provider, .. } => bare.objects[(*provider)?].name(),
        _ => return None,
    };
    let same_library = configured.loads.iter().filter(|load| paths::stem(&load.name) == paths::stem(name));
    let (id, _) = same_library.filter_map(|load| load.found).find(|(_, stage)| *stage == Stage::LibraryPath)?;
    let file = &configured.objects[id].path;
    let cause = match &problem.trouble {
        Trouble::Load { load, .. } => describe::why_unreachable(target, bare, &bare.loads[*load], file),
        _ => "the copy that it finds otherwise is too old".to_owned(),
    };
    let message = format!("{} finds {name} only through LD_LIBRARY_PATH", paths::file_name(&problem.path));
    let draft =
        Draft::of(target, runs, problem, message).name(name).split_by(paths::parent(file)).at_most(Severity::Warning);
    let as_found =
        paths::join(&target.tree.as_real_as_possible(&configured.objects[id].origin), paths::file_name(name));
    let want = if let Trouble::Load { load, .. } = problem.trouble {
        Some(Want::Reach(Reach::new(bare, load, &as_found)))
    } else {
        None
    };
    Some(draft.wants(want).detail("found", describe::file(target, file)).detail("cause", cause))
}
