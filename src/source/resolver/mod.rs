//! Has uv, or else pip, fetch requirements for a given Python and platform. Only wheels are taken, so nothing is built.

mod checkout;
mod indexes;
mod order;
mod pinned;
mod pins;
mod pip;
mod pip_settings;
mod tool;
mod uv;
mod uv_settings;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use pep440_rs::{Version, VersionSpecifiers};
use pep508_rs::{Requirement, VersionOrUrl};

pub use self::order::Given;
use self::order::{Batch, Order};
use self::pinned::Outcome;
pub use self::pinned::{ReadWheel, Reader};
pub use self::tool::ToolFolders;
use self::tool::{Installer, Tool, ToolComplaint};
use super::listing::Listing;
use crate::base::text::from_path;
use crate::python::{Machine, Metadata, normalize_name};

/// How often uv is asked again after it took a release that is not for this Python. Each time may be a download.
const MOST_ATTEMPTS: usize = 40;

pub struct Resolver {
    tool: Tool,
}

pub enum Fetched<W> {
    Wheels(Vec<PathBuf>),
    /// uv keeps no wheel files, so they are installed into this prefix.
    Prefix(PathBuf),
    /// Each has been read as it came, or was known.
    Read(Vec<ReadWheel<W>>),
}

/// One fetch by uv.
struct Attempt<W> {
    fetched: Fetched<W>,
    /// The releases that it took though they are not for this Python.
    refused: Vec<Metadata>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Lowest,
    Highest,
}

/// What the indexes have of a requirement, for one machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    Wheel,
    Source,
    Nothing,
}

fn first_capture(pattern: &str, text: &str) -> Option<String> {
    Some(
        regex_lite::Regex::new(pattern)
            .ok()?
            .captures(text)?
            .get(1)?
            .as_str()
            .to_owned(),
    )
}

fn needs_other_python(release: &Metadata) -> String {
    format!(
        "{} {} requires Python {}",
        release.name, release.version, release.requires_python
    )
}

impl Resolver {
    /// The listing's index options hold for all that is asked of it.
    pub fn find(machine: Machine, listing: &Listing, folders: ToolFolders) -> Result<Self> {
        Ok(Self {
            tool: Tool::find(machine, &listing.options, folders)?,
        })
    }

    pub fn name(&self) -> &'static str {
        self.tool.name()
    }

    fn for_wheels(&self, verb: &[&str]) -> Command {
        let mut command = self.tool.command(verb);
        command.arg("--only-binary=:all:");
        command
    }

    /// Fetches `requirements` and the listing, with all that they require, into the empty `folder`.
    pub fn fetch<R: Reader>(
        &self,
        requirements: &[Requirement],
        listing: &Listing,
        given: &[Given],
        folder: &Path,
        reader: &R,
    ) -> Result<Fetched<R::Wheel>> {
        let order = Order::new(requirements, listing, given);
        if self.tool.installer == Installer::Pip {
            self.place(&order, folder)?;
            return pip::collect_wheels(folder, &self.tool.folders.run_cache).map(Fetched::Wheels);
        }
        self.fetch_heeding_upper_bounds(order, given, folder, reader)
    }

    /// pip passes over a release whose `Requires-Python` ends before this Python. uv has to be told of each.
    fn fetch_heeding_upper_bounds<R: Reader>(
        &self,
        mut order: Order,
        given: &[Given],
        folder: &Path,
        reader: &R,
    ) -> Result<Fetched<R::Wheel>> {
        let mut first_refused: Option<String> = None;
        for _ in 0..MOST_ATTEMPTS {
            let attempt = self.attempt(&order, given, folder, reader);
            let Attempt { fetched, refused } = match (attempt, &first_refused) {
                (Err(error), Some(reason)) => return Err(error.context(reason.clone())),
                (attempt, _) => attempt?,
            };
            if refused.is_empty() || order.is_lock {
                return Ok(fetched);
            }
            first_refused = first_refused.or(refused.first().map(needs_other_python));
            order.constraints.extend(
                refused
                    .iter()
                    .map(|release| format!("{}!={}", release.name, release.version)),
            );
            std::fs::remove_dir_all(folder).with_context(|| from_path(folder))?;
        }
        bail!(
            "uv cannot resolve the requirements: {}, and older releases fit no better",
            first_refused.unwrap_or_default()
        )
    }

    fn attempt<R: Reader>(
        &self,
        order: &Order,
        given: &[Given],
        folder: &Path,
        reader: &R,
    ) -> Result<Attempt<R::Wheel>> {
        let mut refused = Vec::new();
        if let Some(pins) = self.pins(order, given, folder)?
            && let Some(outcomes) = self.fetch_each(&pins, order, &folder.join("each"), reader)
        {
            let mut wheels = Vec::new();
            for outcome in outcomes {
                match outcome {
                    Outcome::Fit(wheel) => wheels.push(wheel),
                    Outcome::ForOtherPython(release) => refused.push(release),
                }
            }
            let fetched = Fetched::Read(wheels);
            return Ok(Attempt { fetched, refused });
        }
        let prefix = folder.join("all");
        self.place(order, &prefix)?;
        refused = uv::for_other_pythons(&prefix, &self.tool.machine);
        refused.retain(|release| !given.iter().any(|wheel| wheel.name == release.name));
        let fetched = Fetched::Prefix(prefix);
        Ok(Attempt { fetched, refused })
    }

    fn place(&self, order: &Order, folder: &Path) -> Result<()> {
        for batch in &order.batches {
            let mut command = self.fetching(order, batch, folder)?;
            if order.requires_hashes && self.tool.installer == Installer::Pip {
                command.arg("--require-hashes");
            } else if order.requires_hashes {
                self.check_hashes(order, batch, folder)?;
            }
            self.add_constraints(&mut command, order)?;
            let result = self.tool.run(command.arg("--").args(&batch.named));
            let would_build = std::fs::remove_file(self.tool.folders.work.join("refused")).is_ok();
            ensure!(
                !would_build,
                "pip cannot resolve the requirements: one of them would have to be built"
            );
            result?;
        }
        Ok(())
    }

    /// In this mode uv refuses a constraint that is no pin, so it is a pass of its own, without them.
    fn check_hashes(&self, order: &Order, batch: &Batch, folder: &Path) -> Result<()> {
        let mut check = self.fetching(order, batch, folder)?;
        check.args(["--require-hashes", "--dry-run", "--"]);
        self.tool.run(check.args(&batch.named)).map(drop)
    }

    fn add_constraints(&self, command: &mut Command, order: &Order) -> Result<()> {
        for file in &self.tool.indexes.constraints {
            command.arg(format!("--constraint={}", file.expose()));
        }
        let own = self
            .tool
            .write("constraints.txt", &order.constraints.join("\n"))?;
        command.arg("--constraint").arg(own);
        Ok(())
    }

    /// The options that say which projects and releases may be taken.
    fn add_choices(&self, command: &mut Command, order: &Order) -> Result<()> {
        // pip has no such option, and `sitecustomize.py` reads the file.
        let excludes = self
            .tool
            .write("excludes.txt", &order.excluded.join("\n"))?;
        if self.tool.installer == Installer::Uv && !order.excluded.is_empty() {
            command.arg("--excludes").arg(excludes);
        }
        if order.is_lock {
            command.arg("--no-deps");
        }
        if order.allows_prereleases {
            command.arg("--pre");
        }
        Ok(())
    }

    /// The command for the batch's lines, without constraints.
    fn fetching(&self, order: &Order, batch: &Batch, folder: &Path) -> Result<Command> {
        let tool = &self.tool;
        let mut command;
        if tool.installer == Installer::Pip {
            command = self.for_wheels(&["download", "--quiet"]);
            // Isolation would drop PYTHONPATH, and without PEP 517 pip would run setup.py directly.
            command
                .args(["--no-build-isolation", "--use-pep517", "--dest"])
                .arg(folder);
            if order.waives_hashes {
                command.arg("--no-require-hashes");
            }
        } else {
            command = self.for_wheels(&["install", "--quiet"]);
            command.arg("--prefix").arg(folder);
        }
        self.add_choices(&mut command, order)?;
        command
            .arg("--requirement")
            .arg(tool.write("listed.txt", &batch.lines.join("\n"))?);
        Ok(command)
    }

    /// The project that a fetch failed on because this machine could get it only as a source archive. Neither tool has
    /// another way to say so than its message.
    pub fn lacks_wheel(&self, error: &anyhow::Error) -> Option<String> {
        let said = error.downcast_ref::<ToolComplaint>()?.said.expose();
        if self.tool.installer == Installer::Uv {
            let pattern =
                r"([A-Za-z0-9][\w.-]*)(?:[\[{=<>!~]\S*)?\s+ha(?:s|ve)\s+no\s+usable\s+wheels";
            return first_capture(pattern, said).map(|name| normalize_name(&name));
        }
        // Where no index answered, a second question would only double the wait.
        if said.contains("Retrying (Retry(total=0") {
            return None;
        }
        let wanted: Requirement =
            first_capture(r"No matching distribution found for ([^\s;]+)", said)?
                .parse()
                .ok()?;
        let versions = self
            .listed(
                &mut self
                    .tool
                    .command(&["index", "versions", "--pre", wanted.name.as_ref()]),
            )
            .ok()?;
        let is_published = match &wanted.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(range)) => {
                versions.iter().any(|version| range.contains(version))
            }
            _ => !versions.is_empty(),
        };
        if is_published {
            Some(wanted.name.to_string())
        } else {
            None
        }
    }

    /// Pre-releases count, since an installer takes one where there is no other.
    pub fn availability(&self, name: &str, range: &VersionSpecifiers) -> Result<Availability> {
        if self.tool.installer == Installer::Pip {
            return self.availability_by_pip(name, range);
        }
        let mut compile = self.for_wheels(&[
            "compile",
            "--no-deps",
            "--no-header",
            "--no-python-downloads",
        ]);
        compile.arg(self.tool.write("wanted.txt", &format!("{name}{range}"))?);
        match self.tool.run(&mut compile) {
            Ok(_) => Ok(Availability::Wheel),
            Err(error) if self.lacks_wheel(&error).is_some() => Ok(Availability::Source),
            Err(error) if has_no_solution(&error) => Ok(Availability::Nothing),
            Err(error) => Err(error),
        }
    }

    fn availability_by_pip(&self, name: &str, range: &VersionSpecifiers) -> Result<Availability> {
        let verb = ["index", "versions", "--pre", name];
        for (mut command, availability) in [
            (self.for_wheels(&verb), Availability::Wheel),
            (self.tool.command(&verb), Availability::Source),
        ] {
            match self.listed(&mut command) {
                Ok(versions) if versions.iter().any(|version| range.contains(version)) => {
                    return Ok(availability);
                }
                Err(error) if !has_no_solution(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(Availability::Nothing)
    }

    fn listed(&self, pip_index: &mut Command) -> Result<Vec<Version>> {
        let listing = self.tool.run(pip_index)?;
        let line = listing
            .lines()
            .find_map(|line| line.strip_prefix("Available versions:"))
            .unwrap_or_default();
        Ok(line
            .split(',')
            .filter_map(|version| version.trim().parse().ok())
            .collect())
    }

    /// The final release of `name` at one end of `range` that has a wheel for this machine. uv cannot list them all but
    /// by fetching the metadata of each.
    pub fn version(
        &self,
        name: &str,
        range: &VersionSpecifiers,
        end: End,
    ) -> Result<Option<Version>> {
        let is_fit = |version: &Version| range.contains(version) && !version.any_prerelease();
        if self.tool.installer == Installer::Pip {
            let fit = self
                .listed(self.for_wheels(&["index", "versions"]).arg(name))?
                .into_iter()
                .filter(is_fit);
            return Ok(if end == End::Lowest {
                fit.min()
            } else {
                fit.max()
            });
        }
        let resolution = if end == End::Lowest {
            "--resolution=lowest"
        } else {
            "--resolution=highest"
        };
        let mut compile = self.for_wheels(&[
            "compile",
            "--no-deps",
            "--no-header",
            "--no-annotate",
            "--upgrade",
            resolution,
        ]);
        // Or else uv would try to download a Python of that version, at each call.
        compile.arg("--no-python-downloads");
        compile.arg(self.tool.write("wanted.txt", &format!("{name}{range}"))?);
        let pins = match self.tool.run(&mut compile) {
            Ok(pins) => pins,
            Err(error) if has_no_solution(&error) => return Ok(None),
            Err(error) => return Err(error),
        };
        let version = pins
            .lines()
            .find_map(|line| line.split_once("==")?.1.split([' ', ';']).next());
        Ok(version
            .and_then(|version| version.parse().ok())
            .filter(is_fit))
    }
}

fn has_no_solution(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<ToolComplaint>()
        .is_some_and(|complaint| {
            let said = complaint.said.expose();
            // pip says the same of an index that it could not reach.
            said.contains("No solution")
                || (said.contains("No matching distribution") && !said.contains("Retrying"))
        })
}
