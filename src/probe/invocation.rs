//! The arguments and the variables with which a predicted process is really started.

use std::collections::BTreeMap;

use super::Options;
use super::mains::importer_arguments;
use super::plan::Place;
use super::preload::{SETUID_OR_SETGID, append, bypasses_libc_start, has_libdl_apart};
use super::protocol::CheckId;
use crate::base::text;
use crate::elf::{Elf, Libc};
use crate::model::{LIBRARY_PATH, Target};
use crate::simulate::{Host, Trace};

pub struct Invocation {
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Invocation {
    /// Starts the process of `trace` as the check `id`. The error says why that cannot be done.
    pub fn new(
        target: &Target,
        trace: &Trace,
        id: CheckId,
        place: &Place,
        options: &Options,
    ) -> Result<Self, &'static str> {
        if target.startup.user.is_some() && trace.entry.user(target).is_none() {
            return Err("it is closed to the image's user");
        }
        let kit = &place.kit;
        let agent = format!("{kit}/agent.so");
        let script = format!("{kit}/{id}");
        let mut environment = environment(target, trace, place, options);
        let mut arguments = match &trace.entry.host {
            Host::Program(path) => {
                let elf = stoppable_program(target, trace, path)?;
                if agent.contains([' ', ':']) {
                    return Err(
                        "LD_PRELOAD cannot name a temp folder with a space or a colon; set TMPDIR",
                    );
                }
                set_preloads(&mut environment, target, trace, Some(&agent));
                if bypasses_libc_start(elf) {
                    environment.insert("LAYOUTLINT_EARLY".to_owned(), "1".to_owned());
                }
                vec![place.real(path)]
            }
            Host::Python(index) => {
                let python = place
                    .python
                    .as_ref()
                    .or(target.pythons[*index].executable.as_ref());
                let python = python.ok_or("the target has no interpreter for these packages")?;
                let mut arguments = vec![
                    place.real(python),
                    "-Bs".to_owned(),
                    format!("{kit}/importer.py"),
                    id.to_string(),
                    agent,
                    script.clone(),
                    format!("{script}-direct"),
                ];
                arguments.extend(importer_arguments(target, trace));
                arguments
            }
            Host::Bare(_) => {
                set_preloads(&mut environment, target, trace, None);
                let system = trace.system.as_ref().ok_or("the target has no loader")?;
                vec![system.interpreter.clone(), agent]
            }
        };
        environment.insert("LAYOUTLINT_SCRIPT".to_owned(), script);
        if let Some(emulator) = &options.emulator {
            let prefix = emulator.prefix(kit, &mut environment)?;
            arguments.splice(..0, prefix.iter().map(|word| place.real(word)));
        }
        Ok(Self {
            arguments,
            environment,
        })
    }
}

fn environment(
    target: &Target,
    trace: &Trace,
    place: &Place,
    options: &Options,
) -> BTreeMap<String, String> {
    let mut environment = target.variables.all().clone();
    if let Some(setting) = &trace.entry.setting {
        environment.extend(setting.variables.clone());
    }
    environment.retain(|_, value| !value.is_empty());
    if place.inherits {
        for name in ["HOME", "PATH", &options.driver.selection_variable] {
            if let Some(value) = std::env::var_os(name) {
                environment.insert(name.to_owned(), text::from_path(value));
            }
        }
    }
    environment
        .entry("HOME".to_owned())
        .or_insert_with(|| "/tmp".to_owned());
    for folder in &place.driver_folders {
        append(&mut environment, LIBRARY_PATH, folder);
    }
    environment
}

/// Puts the `agent` before what the target preloads, and after it the libdl that the agent needs on an old glibc.
fn set_preloads(
    environment: &mut BTreeMap<String, String>,
    target: &Target,
    trace: &Trace,
    agent: Option<&str>,
) {
    let mut preloads = Vec::from_iter(agent);
    preloads.extend(environment.get("LD_PRELOAD").map(String::as_str));
    if let Some(system) = &trace.system
        && has_libdl_apart(target, system)
    {
        preloads.push("libdl.so.2");
    }
    let preloads = preloads.join(":");
    environment.insert("LD_PRELOAD".to_owned(), preloads);
}

/// The program at `path`, if its loader will preload the agent. Without the agent, its `main` would run.
fn stoppable_program<'a>(
    target: &'a Target,
    trace: &Trace,
    path: &str,
) -> Result<&'a Elf, &'static str> {
    let file = target.tree.file(path).ok_or("it is gone")?;
    let elf = file.elf().ok_or("it is not an ELF file")?;
    let Some(interpreter) = &elf.interpreter else {
        return Err("a static program cannot be stopped before main");
    };
    if elf.arch != target.arch {
        return Err("it is for another machine");
    }
    let is_musl = trace
        .system
        .as_ref()
        .is_some_and(|system| system.libc == Libc::Musl);
    let loader = target.tree.file(interpreter).and_then(|file| file.elf());
    let is_unknown = loader.is_some_and(|loader| {
        loader.arch == elf.arch && loader.defect.is_none() && loader.ldso.is_none()
    });
    if !is_musl && is_unknown {
        return Err("its interpreter is neither glibc's nor musl's");
    }
    if file.mode & SETUID_OR_SETGID != 0 {
        return Err("a setuid or setgid program cannot be stopped before main");
    }
    if !file.is_executable() {
        return Err("it is not executable");
    }
    Ok(elf)
}
