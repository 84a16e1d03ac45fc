use super::FindingBuilder;
use crate::base::paths;
use crate::base::text::shell_quote;
use crate::diagnose::{Diagnosis, ProblemKind};

/// Libraries that are opened after start-up and ask for an executable stack.
///
/// The finding has no remedy. The flag holds for the whole process, and no simulation of loads can show that none of
/// its code runs on the stack.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let asking = diagnosis
        .own_problems()
        .filter(|problem| matches!(problem.kind, ProblemKind::ExecutableStack));
    let parts = asking.map(|problem| {
        let name = paths::file_name(&problem.path);
        let file = shell_quote(&diagnosis.target.show(&problem.path));
        diagnosis
            .finding(
                problem,
                format!(
                    "{name} asks for an executable stack, which dlopen refuses from glibc 2.41 on"
                ),
            )
            .name(name)
            .advise(format!(
                "patchelf --clear-execstack {file}  # only if none of its code runs on the stack"
            ))
    });
    parts.collect()
}
