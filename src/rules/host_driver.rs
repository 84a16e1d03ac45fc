//! What an image must do to get the host's GPU driver.

use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Facts;
use crate::loader::{Load, LoadKind, ObjectId, Stage};
use crate::model::{LIBRARY_PATH, Target, TargetKind};
use crate::simulate::{Evidence, Step};

fn is_for_gpus(target: &Target) -> bool {
    let devices = target
        .variables
        .get(&target.catalog.nvidia.container.devices);
    target.kind == TargetKind::Image && devices.is_some_and(|devices| devices != "void")
}

/// Libraries try the driver's parts for features that few use. A GPU image's own program opens what it is there for.
fn is_meant(target: &Target, load: &Load, step: &Step) -> bool {
    let is_own_call = load.from == ObjectId::PROGRAM && step.context.evidence != Evidence::Strings;
    load.kind == LoadKind::Needed || (is_own_call && is_for_gpus(target))
}

/// Driver libraries that the container runtime brings only to an image that asks for them.
pub fn beyond_capabilities(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    let container = &target.catalog.nvidia.container;
    let variable = &container.capabilities;
    let granted = target
        .variables
        .get(variable)
        .unwrap_or(&container.default_capabilities);
    let granted: Vec<&str> = granted.split(',').map(str::trim).collect();
    for trace in diagnosis
        .traces
        .iter()
        .filter(|_| target.kind == TargetKind::Image && !granted.contains(&"all"))
    {
        for (at, load, step) in trace
            .own_loads()
            .filter(|(_, load, step)| is_meant(target, load, step))
        {
            let from_host = load
                .found
                .filter(|(_, stage)| *stage == Stage::Driver)
                .and(target.catalog.driver_of(&load.name));
            if let Some(driver) =
                from_host.filter(|driver| !granted.contains(&driver.capability.as_str()))
            {
                let (path, capability) = (&trace.objects[load.from].path, &driver.capability);
                let facts = Facts::DriverNotGranted {
                    context: step.context,
                    is_linked: load.kind == LoadKind::Needed,
                };
                let message = format!(
                    "{} needs {}, which the image does not ask the driver for",
                    paths::file_name(path),
                    load.name
                );
                let part = FindingBuilder::new(facts, path, message).at_load(target, trace, at);
                parts.push(
                    part.name(&load.name)
                        .split_by(variable)
                        .advise(format!("add {capability} to {variable}")),
                );
            }
        }
    }
    parts
}

/// One note for an image that finds the driver only where a container runtime runs `ldconfig` for it.
pub fn out_of_sight(diagnosis: &Diagnosis) -> Option<FindingBuilder> {
    let (target, nvidia) = (diagnosis.target, &diagnosis.target.catalog.nvidia);
    let mount = &nvidia.container.mounted_at;
    let lists_it = |list: &str| {
        list.split(':')
            .any(|folder| paths::normalize(folder) == mount.folder)
    };
    if !is_for_gpus(target) || target.variables.get(LIBRARY_PATH).is_some_and(lists_it) {
        return None;
    }
    diagnosis.traces.iter().find_map(|trace| {
        let (at, load, _) = trace.own_loads().find(|(_, load, _)| {
            let is_main = nvidia
                .driver
                .main
                .iter()
                .any(|main| main.matches(&load.name));
            let is_from_host = load.found.is_some_and(|(_, stage)| stage == Stage::Driver);
            is_main
                && is_from_host
                && !trace.objects[load.from]
                    .elf
                    .search_path()
                    .is_some_and(|(_, list)| lists_it(list))
        })?;
        let message = format!(
            "nothing searches {}, where {} mounts {}",
            mount.folder, mount.platform, load.name
        );
        let part = FindingBuilder::new(Facts::DriverOutOfSight, LIBRARY_PATH, message)
            .at_load(target, trace, at);
        Some(part.name(&load.name).advise(format!(
            "to run there, add {} to {LIBRARY_PATH}",
            mount.folder
        )))
    })
}
