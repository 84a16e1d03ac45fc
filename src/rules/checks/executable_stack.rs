//! Libraries that are opened after start-up and ask for an executable stack.
//!
//! The finding has advice but no remedy. The flag holds for the whole process, and no simulation of loads can show that
//! none of its code runs on the stack.

use crate::base::paths;
use crate::base::text::shell_quote;
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::rules::FindingBuilder;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for problem in diagnosis.direct_problems() {
        if !matches!(problem.kind, ProblemKind::ExecutableStack) {
            continue;
        }
        let name = paths::file_name(&problem.path);
        let file = shell_quote(&diagnosis.target.show(&problem.path));
        let message =
            format!("{name} asks for an executable stack, which dlopen refuses from glibc 2.41 on");
        let advice = format!(
            "patchelf --clear-execstack {file}  # only if none of its code runs on the stack"
        );
        parts.push(
            diagnosis
                .finding(problem, message)
                .name(name)
                .advise(advice),
        );
    }
    parts
}
