use super::{FindingBuilder, describe, host_driver};
use crate::diagnose::{Cause, Diagnosis};
use crate::loader::LoadKind;
use crate::simulate::Action;

/// Needed or preloaded libraries that are nowhere in the target.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(|search| {
        let Cause::Absent { near } = search.cause else {
            return None;
        };
        let (load, (asker, name)) = (&search.trace.loads[search.load], search.names());
        if load.kind == LoadKind::Dlopen
            && search.trace.step_of(search.load)?.action == Action::Plugin
        {
            return None;
        }
        let removed = target.tree.removed_named(name);
        let part = search
            .finding(format!("{asker} needs {name}, which is not installed"))
            .detail("looked", describe::searched(target, search.trace, load))
            .detail(
                "near",
                near.as_ref().map(|file| describe::file(target, file)),
            )
            .detail(
                "cause",
                removed
                    .map(|(path, layer)| format!("{} removed {path}", target.layers().name(layer))),
            );
        let wheel = target
            .owner(&search.problem.path)
            .filter(|package| package.tags.is_some());
        let lacks_requirements =
            wheel.is_some_and(|wheel| !target.requirements().unsupplied(wheel, false).is_empty());
        let resolve = lacks_requirements
            .then(|| "if one of the wheel's requirements brings it, add --resolve".to_owned());
        Some(part.advise(describe::where_to_get(target, search.trace, load).or(resolve)))
    });
    parts.extend(host_driver::beyond_capabilities(diagnosis));
    parts
}
