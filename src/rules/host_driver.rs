//! What an image must do to get the host's GPU driver. `missing-library` and `unreachable-library` report it.

use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Facts;
use crate::loader::{Load, LoadKind, ObjectId, Stage};
use crate::model::{LIBRARY_PATH, Target, TargetKind};
use crate::simulate::{Evidence, Step, Trace};

fn is_gpu_image(target: &Target) -> bool {
    let devices = target
        .variables
        .get(&target.catalog.nvidia.container.devices);
    target.kind == TargetKind::Image && devices.is_some_and(|devices| devices != "void")
}

fn is_from_host(load: &Load) -> bool {
    matches!(load.found, Some((_, Stage::Driver)))
}

/// Libraries try to open parts of the driver for features that few use, so their `dlopen` does not count. That of a GPU
/// image's own program does.
fn is_relied_on(target: &Target, load: &Load, step: &Step) -> bool {
    let is_program_call =
        load.from == ObjectId::PROGRAM && step.context.evidence != Evidence::Strings;
    load.kind == LoadKind::Needed || (is_program_call && is_gpu_image(target))
}

/// Driver libraries that the container runtime brings only to an image that asks for them.
pub fn beyond_capabilities(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let container = &target.catalog.nvidia.container;
    let variable = &container.capabilities;
    let granted = target
        .variables
        .get(variable)
        .unwrap_or(&container.default_capabilities);
    let granted: Vec<&str> = granted.split(',').map(str::trim).collect();
    if target.kind != TargetKind::Image || granted.contains(&"all") {
        return Vec::new();
    }
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        for (load_id, load, step) in trace.own_loads() {
            if !is_relied_on(target, load, step) || !is_from_host(load) {
                continue;
            }
            let Some(driver) = target.catalog.driver_of(&load.name) else {
                continue;
            };
            if granted.contains(&driver.capability.as_str()) {
                continue;
            }
            let path = &trace.objects[load.from].path;
            let facts = Facts::DriverNotGranted {
                context: step.context,
                is_linked: load.kind == LoadKind::Needed,
            };
            let message = format!(
                "{} needs {}, which the image does not ask the driver for",
                paths::file_name(path),
                load.name
            );
            let part = FindingBuilder::new(facts, path, message)
                .at_load(target, trace, load_id)
                .name(&load.name)
                .split_by(variable)
                .advise(format!("add {} to {variable}", driver.capability));
            parts.push(part);
        }
    }
    parts
}

/// One finding for an image that finds the driver only where a container runtime runs `ldconfig` for it.
pub fn out_of_sight(diagnosis: &Diagnosis) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    let mount = &target.catalog.nvidia.container.mounted_at;
    if !is_gpu_image(target)
        || target
            .variables
            .get(LIBRARY_PATH)
            .is_some_and(|list| has_folder(list, &mount.folder))
    {
        return None;
    }
    for trace in &diagnosis.traces {
        for (load_id, load, _) in trace.own_loads() {
            if !misses_mounted_driver(target, trace, load) {
                continue;
            }
            let message = format!(
                "nothing searches {}, where {} mounts {}",
                mount.folder, mount.platform, load.name
            );
            let part = FindingBuilder::new(Facts::DriverOutOfSight, LIBRARY_PATH, message)
                .at_load(target, trace, load_id)
                .name(&load.name)
                .advise(format!(
                    "to run there, add {} to {LIBRARY_PATH}",
                    mount.folder
                ));
            return Some(part);
        }
    }
    None
}

/// Whether the load is of the driver's main library, by a file whose search path lacks the folder of the mount.
fn misses_mounted_driver(target: &Target, trace: &Trace, load: &Load) -> bool {
    let nvidia = &target.catalog.nvidia;
    if !is_from_host(load)
        || !nvidia
            .driver
            .main
            .iter()
            .any(|main| main.matches(&load.name))
    {
        return false;
    }
    let search_path = trace.objects[load.from].elf.search_path();
    !search_path.is_some_and(|(_, list)| has_folder(list, &nvidia.container.mounted_at.folder))
}

fn has_folder(list: &str, folder: &str) -> bool {
    list.split(':')
        .any(|entry| paths::normalize(entry) == folder)
}
