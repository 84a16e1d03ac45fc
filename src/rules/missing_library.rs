use super::{Draft, describe};
use crate::finding::Severity;
use crate::loader::{LoadKind, Stage};
use crate::model::Kind;
use crate::paths;
use crate::scenario::{Action, Analysis, Cause};

/// Needed or preloaded libraries that are nowhere in the target.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    let mut drafts = analysis.misses(|miss| {
        let Cause::Absent { near } = miss.cause else { return None };
        let (load, (asker, name)) = (&miss.run.loads[miss.load], miss.names());
        if load.kind == LoadKind::Dlopen && matches!(miss.run.step_of(miss.load)?.action, Action::Plugin(_)) {
            return None;
        }
        let removed = target.tree.removed_named(name);
        let draft = miss
            .draft(format!("{asker} needs {name}, which is not installed"))
            .detail("looked", describe::searched(target, miss.run, load))
            .detail("near", near.as_ref().map(|file| describe::file(target, file)))
            .detail("cause", removed.map(|(path, layer)| format!("{} removed {path}", target.layer_name(layer))));
        let wheel = target.owner(&miss.problem.path).filter(|package| package.tags.is_some());
        let lacks_requirements = wheel.is_some_and(|wheel| !target.unsupplied(wheel, false).is_empty());
        let resolve =
            lacks_requirements.then(|| "if one of the wheel's requirements brings it, add --resolve".to_owned());
        Some(draft.advise(describe::where_to_get(target, miss.run, load).or(resolve)))
    });
    drafts.extend(beyond_capabilities(analysis));
    drafts
}

/// Driver libraries that the container runtime brings only to an image that asks for them.
fn beyond_capabilities(analysis: &Analysis) -> Vec<Draft> {
    const VARIABLE: &str = "NVIDIA_DRIVER_CAPABILITIES";
    let (target, mut drafts) = (analysis.target, Vec::new());
    let granted: Vec<&str> = target.variable(VARIABLE).unwrap_or("utility,compute").split(',').map(str::trim).collect();
    for run in analysis.runs.iter().filter(|_| target.kind == Kind::Image && !granted.contains(&"all")) {
        for (at, load, step) in run.own_loads().filter(|(_, load, _)| load.kind == LoadKind::Needed) {
            let from_host =
                load.found.filter(|(_, stage)| *stage == Stage::Driver).and(target.catalog.driver_of(&load.name));
            if let Some(driver) = from_host.filter(|driver| !granted.contains(&driver.capability.as_str())) {
                let (path, capability) = (&run.objects[load.from].path, &driver.capability);
                let message = format!(
                    "{} needs {}, which the image does not ask the driver for",
                    paths::file_name(path),
                    load.name
                );
                let draft = Draft::new(step.need.broken.min(Severity::Warning), path, message).at_load(target, run, at);
                drafts
                    .push(draft.name(&load.name).split_by(VARIABLE).advise(format!("add {capability} to {VARIABLE}")));
            }
        }
    }
    drafts
}
