//! Has uv, or else pip, fetch requirements for a given Python and platform. Only wheels are taken, so nothing is built.

mod checkout;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use pep440_rs::{Version, VersionSpecifiers};

use super::listing::{Listing, without_login};
use crate::elf::Libc;
use crate::python::{Machine, normalize_name};
use crate::text::from_path;

pub struct Resolver {
    /// `None` for uv.
    pip: Option<Vec<&'static str>>,
    machine: Machine,
    /// A folder for the files that the tool is given.
    own: PathBuf,
    /// Whether uv's settings come from there.
    has_settings: bool,
}

pub enum Fetched {
    Wheels(Vec<PathBuf>),
    /// uv keeps no wheel files, so they are installed into this prefix.
    Prefix(PathBuf),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Lowest,
    Highest,
}

/// What the tool said when it failed.
#[derive(Debug)]
struct Complaint {
    tool: &'static str,
    lines: Vec<String>,
}

impl std::error::Error for Complaint {}

impl std::fmt::Display for Complaint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const SHOWN: usize = 8;
        let last = &self.lines[self.lines.len().saturating_sub(SHOWN)..];
        let words: Vec<_> = last.iter().flat_map(|line| line.split_whitespace()).map(without_login).collect();
        write!(f, "{} cannot resolve the requirements: {}", self.tool, words.join(" "))
    }
}

fn works(command: &[&str]) -> bool {
    let mut probe = Command::new(command[0]);
    probe.args(&command[1..]).arg("--version").stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}

impl Resolver {
    /// `own` is an empty folder.
    pub fn find(machine: Machine, own: PathBuf) -> Result<Self> {
        // -P keeps a `pip.py` in the working folder from being run; `pip` itself needs no such care.
        let pips = [vec!["pip3"], vec!["pip"], vec!["python3", "-P", "-m", "pip"]];
        let missing = "fetching requirements needs uv or pip, and neither is on PATH";
        let pip = (!works(&["uv"])).then(|| pips.into_iter().find(|pip| works(pip)).context(missing)).transpose()?;
        let settings = checkout::for_users().filter(|_| pip.is_none());
        let resolver = Self { pip, machine, own, has_settings: settings.is_some() };
        if let Some((name, text)) = settings {
            resolver.write(&name, &text)?;
        }
        if resolver.pip.is_some() {
            resolver.write("sitecustomize.py", include_str!("sitecustomize.py"))?;
            resolver.write("markers.json", &serde_json::to_string(&machine.python.markers(machine.arch))?)?;
        }
        Ok(resolver)
    }

    pub fn name(&self) -> &'static str {
        if self.pip.is_some() { "pip" } else { "uv" }
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let file = self.own.join(name);
        std::fs::write(&file, text).with_context(|| from_path(&file))?;
        Ok(file)
    }

    fn command(&self, verb: &[&str]) -> Command {
        let Machine { python, arch, libc, libc_minor } = self.machine;
        let mut command = Command::new(self.pip.as_ref().map_or("uv", |pip| pip[0]));
        command.args(self.pip.as_ref().map_or(&["pip"][..], |pip| &pip[1..])).args(verb);
        command.arg(format!("--python-version={}", python.latest_patch())).stdin(Stdio::null());
        if self.pip.is_none() {
            // The only releases that uv has a name for.
            let known = [17, 28].into_iter().chain(31..=40).rfind(|minor| *minor <= libc_minor).unwrap_or(17);
            let system =
                if libc == Libc::Musl { "unknown-linux-musl".to_owned() } else { format!("manylinux_2_{known}") };
            command.arg(format!("--python-platform={arch}-{system}"));
            command.args(python.free_threaded.then(|| format!("--python={python}")));
            command.args(self.has_settings.then_some(["--project".as_ref(), self.own.as_path()]).into_iter().flatten());
            return command;
        }
        // pip takes each tag literally.
        let (family, oldest, alias) =
            if libc == Libc::Musl { ("musllinux_1", 1, None) } else { ("manylinux_2", 5, Some("manylinux2014")) };
        let tags = (oldest..=libc_minor).rev().map(|minor| format!("{family}_{minor}"));
        command.args(
            tags.chain(alias.into_iter().chain(["linux"]).map(Into::into))
                .map(|tag| format!("--platform={tag}_{arch}")),
        );
        command.args(python.free_threaded.then(|| format!("--abi=cp3{}t", python.minor)));
        let mut search = self.own.clone().into_os_string();
        if let Some(inherited) = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty()) {
            search.push(":");
            search.push(inherited);
        }
        command.env("PYTHONPATH", search).arg("--log").arg(self.own.join("log"));
        command
    }

    fn for_wheels(&self, verb: &[&str]) -> Command {
        let mut command = self.command(verb);
        command.arg("--only-binary=:all:");
        command
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let output = command.output().with_context(|| format!("cannot run {}", self.name()))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let lines = said.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect();
            bail!(Complaint { tool: self.name(), lines });
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Whether uv's configuration has a `target`. That would win over `--prefix`, and yields only to `--target`, which is
    /// second best because it puts a wheel's data files among its packages.
    fn uv_has_target(&self) -> Result<bool> {
        let settings = self.run(&mut self.for_wheels(&["install", "--show-settings", "any"]))?;
        Ok(settings.lines().any(|line| line.trim_start().starts_with("target: Some(")))
    }

    /// Fetches `requirements` and the listing, with all that they require, into the empty `folder`. A project in `given`
    /// is taken from its file: an index may lack it, or hold another release.
    pub fn fetch(
        &self,
        requirements: &[String],
        listing: &Listing,
        given: &[(&str, &Path)],
        folder: &Path,
    ) -> Result<Fetched> {
        let pin = |(name, file): &(&str, &Path)| {
            let url = super::listing::file_url(file)?;
            // Installers go by the file's name, so a renamed wheel is of no use to them.
            let file_name = file.file_name()?.to_str()?;
            let is_plain =
                crate::python::WheelName::parse(file_name)?.variant.is_none() && !file_name.contains([' ', '(']);
            (is_plain && file_name.find('-') == Some(name.len())).then(|| format!("{name} @ {url}"))
        };
        let pins: Vec<String> = given.iter().filter_map(pin).chain(listing.constraints.iter().cloned()).collect();
        let constraints =
            self.write("constraints.txt", &if listing.is_lock { String::new() } else { pins.join("\n") })?;
        let lines = listing.requirements.iter().map(|(_, line)| line);
        // pip wants a hash on every line or on none.
        let (hashed, plain): (Vec<_>, Vec<_>) = lines.partition(|line| listing.is_lock && line.contains(" --hash="));
        for (lines, named) in [(hashed, &[][..]), (plain, requirements)] {
            if lines.is_empty() && named.is_empty() {
                continue;
            }
            let text: String = listing.options.iter().chain(lines).map(|line| format!("{line}\n")).collect();
            let mut command = self.installer(listing, folder)?;
            command.arg("--constraint").arg(&constraints).arg("--requirement").arg(self.write("listed.txt", &text)?);
            let result = self.run(command.args(listing.is_lock.then_some("--no-deps")).arg("--").args(named));
            let refused = std::fs::remove_file(self.own.join("refused")).is_ok();
            ensure!(!refused, "pip cannot resolve the requirements: one of them would have to be built");
            result?;
        }
        if self.pip.is_none() {
            return Ok(Fetched::Prefix(folder.to_owned()));
        }
        let files =
            folder.read_dir().and_then(|files| files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>, _>>());
        let mut files = files.with_context(|| from_path(folder))?;
        files.sort();
        Ok(Fetched::Wheels(files))
    }

    fn installer(&self, listing: &Listing, folder: &Path) -> Result<Command> {
        let mut command = self.for_wheels(&[if self.pip.is_some() { "download" } else { "install" }, "--quiet"]);
        if self.pip.is_some() {
            // Isolation would drop PYTHONPATH, and without PEP 517 pip would run setup.py directly.
            command.args(["--no-build-isolation", "--use-pep517", "--dest"]).arg(folder);
            return Ok(command);
        }
        // The option would replace the variable.
        let inherited = std::env::var("UV_CONSTRAINT").unwrap_or_default();
        command.args(inherited.split_whitespace().map(|file| format!("--constraint={file}")));
        if !listing.wheelless.is_empty() && !listing.is_lock {
            command.arg("--excludes").arg(self.write("excludes.txt", &listing.wheelless.join("\n"))?);
        }
        match self.uv_has_target()? {
            true => {
                command.arg("--target").arg(folder.join(format!("lib/python{}/site-packages", self.machine.python)))
            }
            false => command.arg("--prefix").arg(folder),
        };
        Ok(command)
    }

    /// The project that a fetch failed on because it is published, but not as a wheel for this machine. Neither tool
    /// has another way to say so than its message.
    pub fn lacks_wheel(&self, error: &anyhow::Error, listing: &Listing) -> Option<String> {
        let said = error.downcast_ref::<Complaint>()?.lines.join(" ");
        let find = |pattern| regex_lite::Regex::new(pattern).ok()?.captures(&said).map(|found| found[1].to_owned());
        if self.pip.is_none() {
            return find(r"([A-Za-z0-9][\w.-]*)(?:[\[{=<>!~]\S*)?\s+ha(?:s|ve)\s+no\s+(?:usable\s+)?wheels")
                .map(|name| normalize_name(&name));
        }
        let wanted: pep508_rs::Requirement = find(r"No matching distribution found for ([^\s;]+)")?.parse().ok()?;
        let mut ask = self.command(&["index", "versions", wanted.name.as_ref()]);
        let versions = self.listed(ask.args(listing.options.iter().flat_map(|line| line.split(' ')))).ok()?;
        let is_allowed = |version| match &wanted.version_or_url {
            Some(pep508_rs::VersionOrUrl::VersionSpecifier(range)) => range.contains(version),
            _ => true,
        };
        versions.iter().any(is_allowed).then(|| wanted.name.to_string())
    }

    fn listed(&self, pip_index: &mut Command) -> Result<Vec<Version>> {
        let listing = self.run(pip_index)?;
        let line = listing.lines().find_map(|line| line.strip_prefix("Available versions:")).unwrap_or_default();
        Ok(line.split(',').filter_map(|version| version.trim().parse().ok()).collect())
    }

    /// The final release of `name` at one end of `range` that has a wheel for this machine. uv cannot list them all but
    /// by fetching the metadata of each.
    pub fn version(&self, name: &str, range: &VersionSpecifiers, end: End) -> Result<Option<Version>> {
        let is_fit = |version: &Version| range.contains(version) && !version.any_prerelease();
        if self.pip.is_some() {
            let fit = self.listed(self.for_wheels(&["index", "versions"]).arg(name))?.into_iter().filter(is_fit);
            return Ok(if end == End::Lowest { fit.min() } else { fit.max() });
        }
        let resolution = if end == End::Lowest { "--resolution=lowest" } else { "--resolution=highest" };
        let mut compile =
            self.for_wheels(&["compile", "--no-deps", "--no-header", "--no-annotate", "--upgrade", resolution]);
        // Or else uv would try to download a Python of that version, at each call.
        compile.arg("--no-python-downloads");
        // Or else uv would replace the `output-file` of its configuration.
        compile.args(["--prerelease=disallow", "--output-file"]).arg(self.own.join("pinned.txt"));
        match self.run(compile.arg(self.write("wanted.txt", &format!("{name}{range}\n"))?)) {
            Ok(pins) => {
                let version = pins.lines().find_map(|line| line.split_once("==")?.1.split([' ', ';']).next());
                Ok(version.and_then(|version| version.parse().ok()).filter(is_fit))
            }
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|said: &Complaint| said.lines.join(" ").contains("No solution")) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
