//! Performs the predicted processes for real, under the target's own loader, and compares the two.
//!
//! This is the one part of layoutlint that runs a target's code.

mod command;
mod device_code;
mod docker;
mod driver;
mod namespace;
mod plan;
mod preload;
mod protocol;
mod raised;
mod records;
mod script;
mod unpack;
mod venv;
mod verdict;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

pub use driver::HostDriver;
pub use namespace::{ENTER, enter};
pub use unpack::{ScanAndUnpack, build_root};
pub use venv::{host_glibc, host_python};

use crate::base::scratch::Scratch;
use crate::base::text::from_path;
use crate::catalog::DriverProbe;
use crate::elf::Arch;
use crate::model::{Target, TargetKind};
use crate::simulate::{Simulation, Trace};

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
fn can_run(target: &Target, has_root: bool) -> Result<Option<PathBuf>> {
    ensure!(
        target.arch == Arch::host(),
        "{} is for {}, and only an {1} machine can run it",
        target.provenance.label,
        target.arch
    );
    (target.kind == TargetKind::Wheels)
        .then(|| venv::interpreter(target, has_root))
        .transpose()
}

impl Probed {
    /// Fails where every build was skipped.
    pub fn check_any_ran(&self) -> Result<()> {
        match self.checks.first().filter(|_| self.target.is_empty()) {
            Some(first) => bail!("no build can run here: {}", first.reason),
            None => Ok(()),
        }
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
        let traces = &traces_to_run(simulation);
        let run = simulation.command();
        let interpreter = match can_run(target, root.is_some()) {
            Ok(interpreter) => interpreter,
            Err(why) => {
                let Some(entry) = target.provenance.build.clone() else {
                    return Err(why);
                };
                let name = NOTHING_CHECKED.to_owned();
                self.checks.push(Check {
                    entry,
                    name,
                    status: Status::Skipped,
                    reason: why.to_string(),
                });
                return Ok(());
            }
        };
        let scratch = Scratch::folder()?;
        let (kit, prefix) = (scratch.path().join("kit"), scratch.path().join("venv"));
        let python = interpreter
            .map(|real| venv::build(target, &prefix, &real))
            .transpose()?;
        let place = plan::Place {
            kit: if root.is_some() {
                KIT.to_owned()
            } else {
                from_path(&kit)
            },
            moved: python
                .as_ref()
                .filter(|_| root.is_none())
                .map(|_| (target.scope.root.clone(), from_path(&prefix))),
            python,
            driver_folders: driver_folders(target, root, scratch.path(), options)?,
            inherits: root.is_none(),
        };
        let mut plan = plan::Plan::new(target, traces, &place, options);
        // It comes last, since its scripts may leave files behind.
        let (start, id) = (
            simulation.is_whole().then_some(command::Start {
                target,
                run: &run.run,
                traces,
            }),
            protocol::CheckId(plan.checks.len()),
        );
        let script = start.as_ref().and_then(|own| {
            own.plan(
                id,
                &place.kit,
                options.timeout,
                &place.driver_folders,
                &mut plan.processes,
            )
        });
        plan.files
            .extend(script.map(|script| (id.to_string(), script.0)));
        plan.files
            .push(("plan".to_owned(), plan.processes.0.clone()));
        if let (Some(Root::Folder(folder)), Some(user)) = (root, &target.startup.user) {
            unpack::restrict(&target.tree, user, folder, options.docker)?;
        }
        write_kit(&kit, &plan.files)
            .with_context(|| format!("cannot write to {}", from_path(&kit)))?;

        let mut mounts = vec![(kit.clone(), KIT.to_owned())];
        mounts.extend(
            place
                .python
                .as_ref()
                .map(|_| (prefix, target.scope.root.clone())),
        );
        let mut docker_cleanup = Vec::new();
        let mut command = match root {
            None => Command::new(kit.join("supervisor")),
            Some(root) if options.docker => docker::command(
                root,
                target.startup.user.as_ref(),
                &mounts,
                options,
                &mut docker_cleanup,
            )?,
            Some(Root::Folder(folder)) => namespace::command(
                folder,
                target.startup.user.as_ref(),
                scratch.path(),
                &mounts,
                options,
            )?,
            Some(Root::Engine(_)) => bail!("an image that was not unpacked needs --runner docker"),
        };
        let log = scratch.path().join("stderr");
        command
            .arg(format!("{}/plan", place.kit))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(&log)?);
        let mut child = command.spawn().context(
            "cannot start the probe; is the temp folder mounted noexec? TMPDIR moves it",
        )?;
        let transcript = records::read(
            child
                .stdout
                .take()
                .context("cannot read the probe's output")?,
        );
        child.wait()?;
        let transcript = transcript?;
        if !transcript.is_complete {
            bail!(
                "the probe stopped early: {}",
                records::last_lines(&std::fs::read(&log).unwrap_or_default())
            );
        }
        let first = self.checks.len();
        if let Some((check, disagreement)) = start.and_then(|own| {
            own.judge(
                transcript
                    .checks
                    .get(&id)
                    .filter(|log| log.has(&[protocol::Record::Began])),
            )
        }) {
            self.checks.push(check);
            self.disagreements.extend(disagreement);
        }
        verdict::judge(self, target, &plan, &place, &transcript, options);
        if self.checks[first..]
            .iter()
            .all(|check| check.status == Status::Skipped)
        {
            let why = if plan.checks.is_empty() {
                "it has no program or import"
            } else {
                "every check was skipped"
            };
            let (entry, name) = (target.provenance.label.clone(), NOTHING_CHECKED.to_owned());
            self.checks.push(Check {
                entry,
                name,
                status: Status::Skipped,
                reason: why.to_owned(),
            });
        }
        if !self
            .target
            .split("; ")
            .any(|known| known == target.provenance.label)
        {
            self.target = [self.target.as_str(), &target.provenance.label]
                .join("; ")
                .trim_start_matches("; ")
                .to_owned();
        }
        Ok(())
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

/// What the processes must search, after their own LD_LIBRARY_PATH, to find the driver. An engine brings it itself.
fn driver_folders(
    target: &Target,
    root: Option<&Root>,
    scratch: &Path,
    options: &Options,
) -> Result<Vec<String>> {
    let (host, probe) = (&options.host, &options.driver);
    Ok(match root {
        Some(Root::Folder(folder)) if host.has_gpu && !options.docker => {
            let is_preferred =
                |real: &String| host.yields_to(probe, &folder.join(real.trim_start_matches('/')));
            let compat = target
                .tree
                .real_path(&probe.compat_folder)
                .filter(is_preferred);
            compat
                .into_iter()
                .chain([namespace::DRIVER.to_owned()])
                .collect()
        }
        None if host.has_gpu && !host.is_cached => {
            let links = scratch.join("driver");
            std::fs::create_dir(&links)?;
            host.libraries
                .iter()
                .try_for_each(|(name, file)| std::os::unix::fs::symlink(file, links.join(name)))?;
            vec![from_path(links)]
        }
        _ => Vec::new(),
    })
}

fn write_kit(kit: &Path, files: &[(String, Vec<u8>)]) -> std::io::Result<()> {
    let own: [(&str, &[u8]); 3] = [
        (
            "supervisor",
            include_bytes!(concat!(env!("OUT_DIR"), "/supervisor")),
        ),
        (
            "agent.so",
            include_bytes!(concat!(env!("OUT_DIR"), "/agent.so")),
        ),
        ("importer.py", include_bytes!("inside/importer.py")),
    ];
    // An image may run as any user.
    let open_to_all =
        |path: &Path| std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755));
    std::fs::create_dir(kit).and_then(|()| open_to_all(kit))?;
    let mut all = own.into_iter().chain(
        files
            .iter()
            .map(|(name, bytes)| (name.as_str(), &bytes[..])),
    );
    all.try_for_each(|(name, bytes)| {
        std::fs::write(kit.join(name), bytes).and_then(|()| open_to_all(&kit.join(name)))
    })
}
