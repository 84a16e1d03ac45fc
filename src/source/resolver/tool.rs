//! Finds uv or pip, and runs it with the user's settings for a given machine.

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::checkout::{Checkout, joined};
use super::indexes::{Indexes, is_absent};
use super::uv_settings::UvSettings;
use super::{pip, pip_settings, uv};
use crate::base::secret::Redacted;
use crate::base::text::from_path;
use crate::python::Machine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Installer {
    Uv,
    Pip,
}

/// One way to start an installer.
struct Launcher {
    installer: Installer,
    program: &'static str,
    arguments: &'static [&'static str],
}

/// In the order in which they are tried.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        installer: Installer::Uv,
        program: "uv",
        arguments: &[],
    },
    Launcher {
        installer: Installer::Pip,
        program: "pip3",
        arguments: &[],
    },
    Launcher {
        installer: Installer::Pip,
        program: "pip",
        arguments: &[],
    },
    Launcher {
        installer: Installer::Pip,
        program: "python3",
        arguments: &["-m", "pip"],
    },
];

pub struct ToolFolders {
    /// An empty one, in which the tool runs and finds the files that it is given.
    pub work: PathBuf,
    /// What all fetches of one run share.
    pub run_cache: PathBuf,
}

pub struct Tool {
    pub installer: Installer,
    pub machine: Machine,
    pub folders: ToolFolders,
    checkout: Checkout,
    pub indexes: Indexes,
    program: PathBuf,
    arguments: &'static [&'static str],
}

/// What the tool said when it failed.
#[derive(Debug)]
pub struct ToolComplaint {
    tool: &'static str,
    pub said: Redacted,
}

impl std::error::Error for ToolComplaint {}

impl fmt::Display for ToolComplaint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let said = self.said.to_string();
        let lines: Vec<&str> = said
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        let last = &lines[lines.len().saturating_sub(SHOWN)..];
        let words: Vec<&str> = last
            .iter()
            .flat_map(|line| line.split_whitespace())
            .collect();
        write!(
            formatter,
            "{} cannot resolve the requirements: {}",
            self.tool,
            words.join(" ")
        )
    }
}

impl Launcher {
    /// The program's path, if it works.
    fn locate(&self, checkout: &Checkout, folder: &Path) -> Option<PathBuf> {
        let program = checkout.program(self.program)?;
        let output = checkout
            .command(&program, folder)
            .args(self.arguments)
            .arg("--version")
            .output()
            .ok()?;
        if output.status.success() {
            Some(program)
        } else {
            None
        }
    }
}

/// The settings of both tools, with those of `installer` ranking first.
fn user_indexes(installer: Installer, mut for_uv: Indexes, mut for_pip: Indexes) -> Indexes {
    if installer == Installer::Uv {
        for_uv.add_other_tools(for_pip);
        return for_uv;
    }
    let from_pip = for_pip.extra.len();
    for_pip.add_other_tools(for_uv);
    // uv's extra indexes are searched first in any case, since their order means something.
    for_pip.extra.rotate_left(from_pip);
    for_pip
}

impl Tool {
    /// `options` are the lines of a requirements file that choose indexes.
    pub fn find(machine: Machine, options: &[String], folders: ToolFolders) -> Result<Self> {
        // The files that are written there may hold logins.
        std::fs::set_permissions(&folders.work, PermissionsExt::from_mode(0o700))
            .with_context(|| from_path(&folders.work))?;
        let checkout = Checkout::find()?;
        let (launcher, program) = LAUNCHERS
            .iter()
            .find_map(|launcher| Some((launcher, launcher.locate(&checkout, &folders.work)?)))
            .context("fetching requirements needs uv or pip, and neither is on PATH outside the checkout")?;
        let Launcher {
            installer,
            arguments,
            ..
        } = *launcher;

        let mut for_uv = UvSettings::read(&checkout.working_folder)?;
        // pip has no other way to stay off the network.
        for_uv.indexes.no_index |= installer == Installer::Pip && for_uv.is_offline();
        let mut indexes = user_indexes(installer, for_uv.indexes, pip_settings::read(&checkout)?);
        for line in options {
            let (name, value) = line.split_once(' ').unwrap_or((line, ""));
            indexes.apply(name, value, &checkout.working_folder);
        }
        indexes.find_links.retain(|place| !is_absent(place));

        let tool = Self {
            installer,
            machine,
            folders,
            checkout,
            indexes,
            program,
            arguments,
        };
        if installer == Installer::Uv {
            tool.write(
                "uv.toml",
                &uv::configuration(&tool.indexes, for_uv.rest, &tool.folders.run_cache),
            )?;
        } else {
            tool.write("sitecustomize.py", include_str!("sitecustomize.py"))?;
            tool.write(
                "orders.json",
                &pip::orders(&machine, &tool.indexes, &tool.folders.run_cache),
            )?;
            tool.write("excludes.txt", "")?;
        }
        Ok(tool)
    }

    pub fn name(&self) -> &'static str {
        match self.installer {
            Installer::Uv => "uv",
            Installer::Pip => "pip",
        }
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let file = self.folders.work.join(name);
        std::fs::write(&file, text).with_context(|| from_path(&file))?;
        Ok(file)
    }

    /// `verb` is what follows `pip` or `uv pip`.
    pub fn command(&self, verb: &[&str]) -> Command {
        let work = &self.folders.work;
        let mut command = self.checkout.command(&self.program, work);
        command.args(self.arguments);
        if self.installer == Installer::Uv {
            uv::set_variables(
                &mut command,
                &self.indexes,
                &work.join("uv.toml"),
                &self.checkout.working_folder,
            );
            command
                .arg("pip")
                .args(verb)
                .args(uv::machine_options(&self.machine));
        } else {
            pip::set_variables(&mut command, &self.indexes);
            let search = [
                vec![work.clone()],
                self.checkout.folders_outside("PYTHONPATH"),
            ]
            .concat();
            command.env("PYTHONPATH", joined(&search));
            command
                .args(verb)
                .args(pip::machine_options(&self.machine))
                .arg("--log")
                .arg(work.join("log"));
        }
        command.arg(format!(
            "--python-version={}",
            self.machine.python.latest_patch()
        ));
        command
    }

    /// Returns what it printed. A failure of its own is a [`ToolComplaint`].
    pub fn run(&self, command: &mut Command) -> Result<String> {
        let output = command
            .output()
            .with_context(|| format!("cannot run {}", self.name()))?;
        if !output.status.success() {
            bail!(ToolComplaint {
                tool: self.name(),
                said: Redacted::new(String::from_utf8_lossy(&output.stderr))
            });
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
