use super::{Draft, Want};
use crate::paths;
use crate::scenario::{Analysis, Trouble};

/// Libraries that are opened after start-up and ask for an executable stack.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let asking = analysis.own_problems().filter(|problem| matches!(problem.trouble, Trouble::ExecutableStack));
    let drafts = asking.map(|problem| {
        let name = paths::file_name(&problem.path);
        analysis
            .draft(problem, format!("{name} asks for an executable stack, which dlopen refuses from glibc 2.41 on"))
            .name(name)
            .wants(Want::ClearStack { file: problem.path.to_string() })
    });
    drafts.collect()
}
