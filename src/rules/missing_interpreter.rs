use super::Draft;
use crate::finding::Severity;
use crate::paths;
use crate::scenario::{Analysis, Trouble};

/// Programs whose PT_INTERP is not in the target.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    let missing = analysis.own_problems().filter(|problem| matches!(problem.trouble, Trouble::NoInterpreter));
    let drafts = missing.map(|problem| {
        let (name, own) =
            (paths::file_name(&problem.path), target.tree.file(&problem.path).and_then(|file| file.elf()?.libc()));
        let cause = match (own, target.usual_system(None)) {
            (Some(own), Some(system)) if own != system.libc => {
                format!("it is built for {own}, and the system has {}", system.libc)
            }
            (_, None) => "the target has no C library".to_owned(),
            _ if target.tree.entry(&problem.name).is_some() => "that is not a loader for this machine".to_owned(),
            _ => "the target's loader is at another path".to_owned(),
        };
        // Packages that serve several systems ship a build for each, side by side, and choose at run time.
        let is_one_of_several = paths::names_a_platform(&problem.path)
            && own != target.usual_system(None).map(|system| system.libc)
            && !target.is_command(&problem.path);
        let draft = analysis.draft(problem, format!("{name} cannot start without its interpreter {}", problem.name));
        draft.name(&problem.name).detail("cause", cause).at_most(if is_one_of_several {
            Severity::Note
        } else {
            Severity::Error
        })
    });
    drafts.collect()
}
