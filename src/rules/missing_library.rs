use super::{FindingBuilder, describe};
use crate::diagnose::Effect;
use crate::diagnose::{Cause, Diagnosis};
use crate::loader::{LoadKind, Stage};
use crate::model::Kind;
use crate::paths;
use crate::simulate::Action;

/// Needed or preloaded libraries that are nowhere in the target.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(|search| {
        let Cause::Absent { near } = search.cause else { return None };
        let (load, (asker, name)) = (&search.trace.loads[search.load], search.names());
        if load.kind == LoadKind::Dlopen && search.trace.step_of(search.load)?.action == Action::Plugin {
            return None;
        }
        let removed = target.tree.removed_named(name);
        let part = search
            .finding(format!("{asker} needs {name}, which is not installed"))
            .detail("looked", describe::searched(target, search.trace, load))
            .detail("near", near.as_ref().map(|file| describe::file(target, file)))
            .detail("cause", removed.map(|(path, layer)| format!("{} removed {path}", target.layer_name(layer))));
        let wheel = target.owner(&search.problem.path).filter(|package| package.tags.is_some());
        let lacks_requirements = wheel.is_some_and(|wheel| !target.unsupplied(wheel, false).is_empty());
        let resolve =
            lacks_requirements.then(|| "if one of the wheel's requirements brings it, add --resolve".to_owned());
        Some(part.advise(describe::where_to_get(target, search.trace, load).or(resolve)))
    });
    parts.extend(beyond_capabilities(diagnosis));
    parts
}

/// Driver libraries that the container runtime brings only to an image that asks for them.
fn beyond_capabilities(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    let container = &target.catalog.nvidia.container;
    let variable = &container.capabilities;
    let granted = target.variable(variable).unwrap_or(&container.default_capabilities);
    let granted: Vec<&str> = granted.split(',').map(str::trim).collect();
    for trace in diagnosis.traces.iter().filter(|_| target.kind == Kind::Image && !granted.contains(&"all")) {
        for (at, load, step) in trace.own_loads().filter(|(_, load, _)| load.kind == LoadKind::Needed) {
            let from_host =
                load.found.filter(|(_, stage)| *stage == Stage::Driver).and(target.catalog.driver_of(&load.name));
            if let Some(driver) = from_host.filter(|driver| !granted.contains(&driver.capability.as_str())) {
                let (path, capability) = (&trace.objects[load.from].path, &driver.capability);
                let message = format!(
                    "{} needs {}, which the image does not ask the driver for",
                    paths::file_name(path),
                    load.name
                );
                parts.extend(FindingBuilder::of_step(step, Effect::Fragile, path, message).map(|part| {
                    let part = part.at_load(target, trace, at).name(&load.name).split_by(variable);
                    part.advise(format!("add {capability} to {variable}"))
                }));
            }
        }
    }
    parts
}
