use super::FindingBuilder;
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::paths;

/// Programs whose PT_INTERP is not in the target.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let missing = diagnosis.own_problems().filter(|problem| matches!(problem.kind, ProblemKind::NoInterpreter));
    let parts = missing.map(|problem| {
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
        let part = diagnosis.finding(problem, format!("{name} cannot start without its interpreter {}", problem.name));
        part.name(&problem.name).detail("cause", cause)
    });
    parts.collect()
}
