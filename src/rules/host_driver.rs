//! What an image must do to get the host's GPU driver. The rules on libraries and their versions report it.

use super::FindingBuilder;
use crate::base::paths;
use crate::catalog::GpuHost;
use crate::diagnose::Diagnosis;
use crate::judge::{Effect, Facts, StepFacts};
use crate::loader::{Load, LoadId, LoadKind, ObjectId, Stage};
use crate::model::{LIBRARY_PATH, Target, TargetKind};
use crate::simulate::{Context, Evidence, Role, Step, Trace};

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
    if target.kind != TargetKind::Image
        || !target.machine.gpu_host.reads_variables
        || granted.contains(&"all")
    {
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

/// One finding for an image whose searches do not lead to the folder in which a host puts the driver.
pub fn out_of_sight(diagnosis: &Diagnosis) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    if let Some(folder) = &target.machine.gpu_host.folder {
        return on_named_host(diagnosis, folder);
    }
    if !is_gpu_image(target) {
        return None;
    }
    let mut hosts = target.catalog.gpu_hosts.iter();
    hosts.find_map(|host| on_other_host(diagnosis, host))
}

/// The load of the driver whose failure weighs most.
fn on_named_host(diagnosis: &Diagnosis, folder: &str) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    let host = &target.machine.gpu_host;
    let cache = cache_at_start(diagnosis, folder);
    if cache == CacheAtStart::HasFolder {
        return None;
    }
    let mut worst: Option<FindingBuilder> = None;
    for trace in diagnosis.traces_by_importance() {
        for (load_id, load, step) in trace.own_loads() {
            if !is_unreached(target, trace, load, step) {
                continue;
            }
            let is_in_doubt = cache == CacheAtStart::Refreshed
                || target.startup.has_unknown_folders
                || trace
                    .entry
                    .setting
                    .as_ref()
                    .is_some_and(|setting| setting.has_unknown_folders);
            let facts = Facts::Step(StepFacts {
                is_in_doubt,
                ..StepFacts::new(context_on_gpu_host(load, step), Effect::Unreachable)
            });
            let part = unsearched(facts, target, trace, load_id, host, folder);
            if part.severity() > worst.as_ref().and_then(FindingBuilder::severity) {
                worst = Some(part);
            }
        }
    }
    let part = worst?;
    if host.appends_folder {
        let cause = format!(
            "{} adds that folder to {LIBRARY_PATH}, and the image's start-up drops it",
            host.title
        );
        return Some(part.detail("cause", cause).advise(format!(
            "extend the variable in place of setting it: {LIBRARY_PATH}=FOLDER:${LIBRARY_PATH}"
        )));
    }
    let cause = format!("{} runs no ldconfig, and sets no variable", host.title);
    Some(
        part.detail("cause", cause)
            .advise(format!("add {folder} to {LIBRARY_PATH}")),
    )
}

/// Whether the process wants a library of the driver, and comes to it by no way.
fn is_unreached(target: &Target, trace: &Trace, load: &Load, step: &Step) -> bool {
    if !is_from_host(load) || !target.gets_from_driver(&load.name) {
        return false;
    }
    if load.kind != LoadKind::Needed && !is_main_driver(target, &load.name) {
        return false;
    }
    if load.kind == LoadKind::Dlopen
        && step
            .names
            .iter()
            .any(|name| target.has_mounted_driver_at(name))
    {
        return false;
    }
    // A plugin's order is not known, so the file that finds the library may have come first.
    !trace.loads.iter().any(|other| {
        matches!(other.found, Some((_, Stage::DriverFolder)))
            && paths::file_name(&other.name) == &*load.name
    })
}

/// Libraries do without the driver so that they start on any machine. Whoever names a GPU host means them to have it.
fn context_on_gpu_host(load: &Load, step: &Step) -> Context {
    if load.kind == LoadKind::Needed {
        return step.context;
    }
    Context {
        role: Role::Required,
        ..step.context
    }
}

/// What the image's command does to `ld.so.cache`, once the driver is mounted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CacheAtStart {
    AsBuilt,
    /// It runs `ldconfig`, and may have added the folder to the configuration first.
    Refreshed,
    HasFolder,
}

fn cache_at_start(diagnosis: &Diagnosis, folder: &str) -> CacheAtStart {
    let loaders = diagnosis.target.loaders();
    let command = diagnosis.simulation.command();
    let mut cache = CacheAtStart::AsBuilt;
    for launch in &command.run.launches {
        let is_root = launch.user.as_ref().is_none_or(|user| user.id == 0);
        let only_prints = launch
            .arguments
            .iter()
            .any(|word| word == "-p" || word == "--print-cache");
        if paths::file_name(&launch.program) != "ldconfig" || !is_root || only_prints {
            continue;
        }
        let mut folders = launch.arguments.clone();
        if let Some(system) = loaders.usual_system(None) {
            folders.extend(loaders.listed_folders(&system));
        }
        if folders
            .iter()
            .any(|entry| paths::normalize(entry) == folder)
        {
            return CacheAtStart::HasFolder;
        }
        cache = CacheAtStart::Refreshed;
    }
    cache
}

/// What would go wrong on a host that the user has not named.
fn on_other_host(diagnosis: &Diagnosis, host: &GpuHost) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    let folder = host.folder.as_deref()?;
    let library_path = target.variables.get(LIBRARY_PATH).unwrap_or_default();
    if host.appends_folder || has_folder(library_path, folder) {
        return None;
    }
    for trace in &diagnosis.traces {
        for (load_id, load, _) in trace.own_loads() {
            if !is_from_host(load) || !is_main_driver(target, &load.name) {
                continue;
            }
            let search_path = trace.objects[load.from].elf.search_path();
            if search_path.is_some_and(|(_, list)| has_folder(list, folder)) {
                continue;
            }
            let part = unsearched(
                Facts::DriverOutOfSight,
                target,
                trace,
                load_id,
                host,
                folder,
            );
            return Some(part.advise(format!("to run there, add {folder} to {LIBRARY_PATH}")));
        }
    }
    None
}

fn unsearched(
    facts: Facts,
    target: &Target,
    trace: &Trace,
    load: LoadId,
    host: &GpuHost,
    folder: &str,
) -> FindingBuilder {
    let name = &trace.loads[load].name;
    let message = format!(
        "nothing searches {folder}, where {} mounts {name}",
        host.title
    );
    FindingBuilder::new(facts, LIBRARY_PATH, message)
        .at_load(target, trace, load)
        .name(name)
}

/// Libraries that the host brings in its distribution's build, into an image whose glibc may be too old for that.
pub fn built_for_the_host(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    if target.machine.gpu_host.system_libraries.is_empty() {
        return parts;
    }
    for trace in &diagnosis.traces {
        for (load_id, _, step) in trace.own_loads() {
            parts.extend(replaced_by_host(target, trace, load_id, step));
        }
    }
    parts
}

fn replaced_by_host(
    target: &Target,
    trace: &Trace,
    load_id: LoadId,
    step: &Step,
) -> Option<FindingBuilder> {
    let host = &target.machine.gpu_host;
    let load = &trace.loads[load_id];
    let glibc = trace.system.as_ref()?.release?;
    if glibc >= host.newest_glibc || !host.system_libraries.matches(&load.name) {
        return None;
    }
    let has_own_path = target.variables.get(LIBRARY_PATH) != host.folder.as_deref();
    let (_, stage) = load.found?;
    let effect = match stage {
        Stage::Driver | Stage::Runpath(_) => Effect::ReplacedByHost,
        Stage::Cache | Stage::Default if has_own_path => Effect::ReplacedByHost,
        // Where the image sets no LD_LIBRARY_PATH, only Apptainer before 1.5 puts its folder ahead of the system's.
        Stage::Cache | Stage::Default => Effect::Latent,
        _ => return None,
    };
    let message = format!(
        "{} brings the host's {}, which may need a newer glibc than the image's 2.{glibc}",
        host.title, load.name
    );
    let part = FindingBuilder::of_step(step, effect, LIBRARY_PATH, message)?
        .at_load(target, trace, load_id)
        .name(&load.name)
        .detail("then", "on a newer host it does not load".to_owned())
        .advise(format!(
            "have the image's own copy in a folder on {LIBRARY_PATH}, or use a base that is as new as the hosts"
        ));
    Some(part)
}

fn is_main_driver(target: &Target, name: &str) -> bool {
    let main = &target.catalog.nvidia.driver.main;
    main.as_ref().is_some_and(|main| main.matches(name))
}

fn has_folder(list: &str, folder: &str) -> bool {
    list.split(':')
        .any(|entry| paths::normalize(entry) == folder)
}
