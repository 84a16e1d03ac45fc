//! Lays out the probe's files, and runs the supervisor on a plan.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::namespace::{self, Mount};
use super::plan::{Move, Place, ProbePlan};
use super::records::{self, Transcript};
use super::{KIT, Options, Root, docker, emulator, unpack, venv};
use crate::base::scratch::Scratch;
use crate::base::text::from_path;
use crate::model::Target;

const SUPERVISOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/supervisor"));
const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
const IMPORTER: &[u8] = include_bytes!("inside/importer.py");

/// The temp folder in which one target is probed.
pub struct Workspace<'a> {
    target: &'a Target,
    /// `None` where the processes run on this machine.
    root: Option<&'a Root>,
    options: &'a Options,
    scratch: Scratch,
    /// The folder of the probe's own programs and scripts.
    kit: PathBuf,
    /// The folder of the throw-away environment for wheels.
    prefix: PathBuf,
    pub place: Place,
}

impl<'a> Workspace<'a> {
    /// For wheels it builds an environment around their `interpreter`.
    pub fn new(
        target: &'a Target,
        root: Option<&'a Root>,
        interpreter: Option<&Path>,
        options: &'a Options,
    ) -> Result<Self> {
        let scratch = Scratch::folder()?;
        let kit = scratch.path().join("kit");
        let prefix = scratch.path().join("venv");
        let python = interpreter
            .map(|real| venv::build(target, &prefix, real))
            .transpose()?;
        let mut place = Place {
            kit: KIT.to_owned(),
            moved: None,
            python,
            driver_folders: driver_folders(target, root, scratch.path(), options)?,
            inherits: root.is_none(),
        };
        // Without a root nothing can be mounted, so things are used where they lie.
        if root.is_none() {
            place.kit = from_path(&kit);
            if place.python.is_some() {
                place.moved = Some(Move {
                    simulated: target.scope.root.clone(),
                    real: from_path(&prefix),
                });
            }
        }
        Ok(Self {
            target,
            root,
            options,
            scratch,
            kit,
            prefix,
            place,
        })
    }

    /// Runs the whole plan, and returns what its processes reported.
    pub fn run(&self, plan: &ProbePlan) -> Result<Transcript> {
        if let (Some(Root::Folder(folder)), Some(user)) = (self.root, &self.target.startup.user) {
            unpack::restrict(&self.target.tree, user, folder, self.options.docker)?;
        }
        write_kit(&self.kit, plan)
            .with_context(|| format!("cannot write to {}", from_path(&self.kit)))?;
        if let Some(qemu) = self.options.emulator.as_ref().filter(|qemu| qemu.is_static) {
            let copy = self.kit.join(emulator::IN_KIT);
            fs::copy(&qemu.program, &copy)
                .and_then(|_| open_to_all(&copy))
                .with_context(|| format!("cannot copy {}", from_path(&qemu.program)))?;
        }

        let mut docker_cleanup = Vec::new();
        let mut command = self.supervisor(&mut docker_cleanup)?;
        let log = self.scratch.path().join("stderr");
        command
            .arg(format!("{}/plan", self.place.kit))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&log)?);
        let mut child = command.spawn().context(
            "cannot start the probe; is the temp folder mounted noexec? TMPDIR moves it",
        )?;
        let output = child
            .stdout
            .take()
            .context("cannot read the probe's output")?;
        let transcript = records::read(output);
        child.wait()?;
        let transcript = transcript?;
        if !transcript.is_complete {
            bail!(
                "the probe stopped early: {}",
                records::last_lines(&fs::read(&log).unwrap_or_default())
            );
        }
        Ok(transcript)
    }

    /// The command that starts the supervisor where the target's files are.
    fn supervisor(&self, docker_cleanup: &mut Vec<Scratch>) -> Result<Command> {
        let Some(root) = self.root else {
            return Ok(Command::new(self.kit.join("supervisor")));
        };
        let mut mounts = vec![Mount {
            from: self.kit.clone(),
            to: KIT.to_owned(),
        }];
        if self.place.python.is_some() {
            mounts.push(Mount {
                from: self.prefix.clone(),
                to: self.target.scope.root.clone(),
            });
        }
        let user = self.target.startup.user.as_ref();
        if self.options.docker {
            return docker::command(root, user, &mounts, self.options, docker_cleanup);
        }
        let Root::Folder(folder) = root else {
            bail!("an image that was not unpacked needs --runner docker");
        };
        namespace::command(folder, user, self.scratch.path(), &mounts, self.options)
    }
}

/// What the processes must search, after their own LD_LIBRARY_PATH, to find the driver. An engine brings it itself.
fn driver_folders(
    target: &Target,
    root: Option<&Root>,
    scratch: &Path,
    options: &Options,
) -> Result<Vec<String>> {
    let Options { host, driver, .. } = options;
    let mut folders = Vec::new();
    match root {
        Some(Root::Folder(folder)) if host.has_gpu && !options.docker => {
            if let Some(compat) = target.tree.real_path(&driver.compat_folder)
                && host.yields_to(driver, &folder.join(compat.trim_start_matches('/')))
            {
                folders.push(compat);
            }
            folders.push(namespace::DRIVER.to_owned());
        }
        None if host.has_gpu && !host.is_cached => {
            let links = scratch.join("driver");
            fs::create_dir(&links)?;
            for (name, file) in &host.libraries {
                symlink(file, links.join(name))?;
            }
            folders.push(from_path(links));
        }
        _ => {}
    }
    Ok(folders)
}

fn write_kit(kit: &Path, plan: &ProbePlan) -> io::Result<()> {
    fs::create_dir(kit)?;
    open_to_all(kit)?;
    write_for_all(&kit.join("supervisor"), SUPERVISOR)?;
    write_for_all(&kit.join("agent.so"), AGENT)?;
    write_for_all(&kit.join("importer.py"), IMPORTER)?;
    for (name, script) in &plan.scripts {
        write_for_all(&kit.join(name), script.bytes())?;
    }
    write_for_all(&kit.join("plan"), plan.processes.bytes())
}

fn write_for_all(file: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::write(file, bytes)?;
    open_to_all(file)
}

/// An image may run as any user.
fn open_to_all(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}
