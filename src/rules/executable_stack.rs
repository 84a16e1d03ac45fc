use super::{FindingBuilder, Remedy};
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::paths;

/// Libraries that are opened after start-up and ask for an executable stack.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let asking = diagnosis.own_problems().filter(|problem| matches!(problem.kind, ProblemKind::ExecutableStack));
    let parts = asking.map(|problem| {
        let name = paths::file_name(&problem.path);
        diagnosis
            .finding(problem, format!("{name} asks for an executable stack, which dlopen refuses from glibc 2.41 on"))
            .name(name)
            .remedy(Remedy::ClearStack { file: problem.path.to_string() })
    });
    parts.collect()
}
