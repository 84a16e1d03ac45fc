//! Performs the predicted processes for real, under the target's own loader, and compares the two.
//!
//! This is the one part of layoutlint that runs a target's code.

mod calls;
mod command;
mod device_code;
mod disagreement;
mod docker;
mod driver;
mod emulator;
mod invocation;
mod launch;
mod mains;
mod namespace;
mod plan;
mod planner;
mod preload;
mod protocol;
mod raised;
mod records;
mod script;
mod unpack;
mod venv;
mod verdict;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

pub use driver::HostDriver;
pub use emulator::Emulator;
pub use namespace::{ENTER, enter};
pub use unpack::{ScanAndUnpack, build_root};
pub use venv::{host_glibc, host_python};

use crate::catalog::DriverProbe;
use crate::elf::Arch;
use crate::model::{Target, TargetKind};
use crate::simulate::{Simulation, Trace};
use command::CommandCheck;
use launch::Workspace;
use protocol::{CheckId, Record};

/// Where the probe's own files appear inside an image.
const KIT: &str = "/.layoutlint";

/// The name of the check that stands for a build or a target of which nothing ran.
pub const NOTHING_CHECKED: &str = "nothing was checked";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

pub struct Check {
    pub entry: String,
    pub name: String,
    pub status: Status,
    /// The real error, why it was skipped, or what a call returned.
    pub reason: String,
}

/// The run and the prediction differ.
pub struct Disagreement {
    pub entry: String,
    pub name: String,
    /// The file, or `None` for a load that fails.
    pub predicted: Option<String>,
    pub actual: Option<String>,
}

impl Disagreement {
    /// About `thing`, which was predicted to load and did not, or else the other way round.
    fn about(entry: &str, name: &str, thing: &str, was_predicted_to_load: bool) -> Self {
        let mut disagreement = Self {
            entry: entry.to_owned(),
            name: name.to_owned(),
            predicted: None,
            actual: None,
        };
        if was_predicted_to_load {
            disagreement.predicted = Some(thing.to_owned());
        } else {
            disagreement.actual = Some(thing.to_owned());
        }
        disagreement
    }
}

/// What came of a check, before it has its names.
struct CheckResult {
    status: Status,
    reason: String,
}

impl CheckResult {
    fn passed() -> Self {
        Self {
            status: Status::Passed,
            reason: String::new(),
        }
    }

    fn failed(reason: impl Into<String>) -> Self {
        Self {
            status: Status::Failed,
            reason: reason.into(),
        }
    }

    fn skipped(reason: impl Into<String>) -> Self {
        Self {
            status: Status::Skipped,
            reason: reason.into(),
        }
    }

    fn named(self, entry: &str, name: &str) -> Check {
        Check {
            entry: entry.to_owned(),
            name: name.to_owned(),
            status: self.status,
            reason: self.reason,
        }
    }
}

#[derive(Default)]
pub struct Probed {
    /// What was run, in words.
    pub target: String,
    pub checks: Vec<Check>,
    pub disagreements: Vec<Disagreement>,
    /// Whether a GPU's driver could be initialised.
    pub gpu: bool,
}

/// What holds an image's files.
pub enum Root {
    Folder(PathBuf),
    /// The id of an image in the local engine.
    Engine(String),
}

pub struct Options {
    pub docker: bool,
    pub gpus: Option<String>,
    /// Seconds for each check.
    pub timeout: u32,
    pub require_gpu: bool,
    pub driver: DriverProbe,
    pub host: HostDriver,
    /// `None` where the processes run on this machine's own CPU.
    pub emulator: Option<Emulator>,
}

/// Fails early, before an image is unpacked, where the runner cannot work.
pub fn check_runner(options: &Options) -> Result<()> {
    if options.docker {
        docker::check()
    } else {
        namespace::check()
    }
}

/// Fails where this machine cannot run the target. For wheels it returns their Python.
fn can_run(target: &Target, root: Option<&Root>) -> Result<Option<PathBuf>> {
    ensure!(
        target.arch == Arch::host(),
        "{} is for {}, and only an {1} machine can run it",
        target.provenance.label,
        target.arch
    );
    if target.kind != TargetKind::Wheels {
        return Ok(None);
    }
    venv::interpreter(target, root).map(Some)
}

impl Probed {
    /// Fails where every build was skipped.
    pub fn check_any_ran(&self) -> Result<()> {
        if self.target.is_empty()
            && let Some(first) = self.checks.first()
        {
            bail!("no build can run here: {}", first.reason);
        }
        Ok(())
    }

    /// Why no check passed or failed, if none did.
    pub fn why_nothing_ran(&self) -> Option<String> {
        if self.count(Status::Skipped) < self.checks.len() {
            return None;
        }
        let first = self.checks.first();
        Some(first.map_or_else(
            || "there is nothing to run".to_owned(),
            |check| format!("{}: {}", check.entry, check.reason),
        ))
    }

    pub fn count(&self, status: Status) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == status)
            .count()
    }

    /// Probes one target and adds what came of it. Without a `root` it runs on this machine.
    pub fn add(
        &mut self,
        simulation: &Simulation,
        root: Option<&Root>,
        options: &Options,
    ) -> Result<()> {
        let target = simulation.target();
        let interpreter = match (can_run(target, root), &target.provenance.build) {
            (Ok(interpreter), _) => interpreter,
            // Another build may run.
            (Err(why), Some(build)) => {
                self.add_nothing_checked(build, &why.to_string());
                return Ok(());
            }
            (Err(why), None) => return Err(why),
        };
        let traces = &traces_to_run(simulation);
        let workspace = Workspace::new(target, root, interpreter.as_deref(), options)?;
        let place = &workspace.place;
        let mut plan = planner::plan(target, traces, place, options);

        // The image's command comes last, since its scripts may leave files behind.
        let followed = simulation.command();
        let command = CommandCheck {
            id: CheckId(plan.checks.len()),
            target,
            run: &followed.run,
            traces,
            is_emulated: options.emulator.is_some(),
        };
        if simulation.is_whole() {
            command.add_to(&mut plan, place, options.timeout);
        }
        let transcript = workspace.run(&plan)?;

        let first = self.checks.len();
        if simulation.is_whole() {
            let log = transcript
                .checks
                .get(&command.id)
                .filter(|log| log.has(&[Record::Began]));
            command.judge(self, log);
        }
        verdict::judge(self, target, &plan, place, &transcript, options);
        if self.checks[first..]
            .iter()
            .all(|check| check.status == Status::Skipped)
        {
            let why = if plan.checks.is_empty() {
                "it has no program or import"
            } else {
                "every check was skipped"
            };
            self.add_nothing_checked(&target.provenance.label, why);
        }
        let label = &target.provenance.label;
        match &options.emulator {
            Some(emulator) => self.add_label(&format!("{label}, on {} under qemu", emulator.cpu)),
            None => self.add_label(label),
        }
        Ok(())
    }

    /// Says that the checks ran on this machine's CPU, and not on the one that the user has named.
    pub fn add_cpu_not_tried(&mut self, cpu: &str, why: &anyhow::Error) {
        let why = format!("{why:#}; the checks ran on this machine's own CPU");
        self.add_nothing_checked(&format!("on {cpu}"), &why);
    }

    fn add_nothing_checked(&mut self, entry: &str, why: &str) {
        self.checks
            .push(CheckResult::skipped(why).named(entry, NOTHING_CHECKED));
    }

    fn add_label(&mut self, label: &str) {
        if self.target.split("; ").any(|known| known == label) {
            return;
        }
        if !self.target.is_empty() {
            self.target.push_str("; ");
        }
        self.target.push_str(label);
    }
}

/// An import with no native part is run where it is the point of the target: in a wheel, or as an image's command.
fn traces_to_run(simulation: &Simulation) -> Vec<Arc<Trace>> {
    let is_wheels = simulation.target().kind == TargetKind::Wheels;
    let idle = simulation
        .idle_traces()
        .filter(|trace| !trace.entry.imports.is_empty() && !trace.entry.is_hosted());
    let wanted = idle.filter(|trace| is_wheels || trace.entry.is_command);
    simulation.traces.iter().chain(wanted).cloned().collect()
}
