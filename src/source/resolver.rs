//! Has uv, or else pip, fetch requirements for a given Python and platform. Only wheels are taken, so nothing is built.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use crate::text::from_path;

/// What users' machines are taken to run, where a wheel's tag allows it: they get the newest wheels, not the oldest.
const CURRENT_GLIBC: u64 = 39;

/// Even with `--only-binary`, pip builds a source archive that a fetched wheel requires by URL. As `sitecustomize`,
/// this stops the process that would call the archive's build backend.
const NO_BUILDS: &str = r#"import os, sys
if os.path.basename(getattr(sys, "argv", [""])[0]) == "_in_process.py":
    open(os.path.join(os.path.dirname(__file__), "refused"), "w").close()
    os._exit(1)
"#;

pub struct Resolver {
    /// `None` for uv.
    pip: Option<Vec<&'static str>>,
    python: String,
    arch: String,
    /// The minor release of glibc; `None` for musl.
    glibc: Option<u64>,
}

pub enum Fetched {
    Wheels(Vec<PathBuf>),
    /// uv keeps no wheel files, so they are installed into this prefix.
    Prefix(PathBuf),
}

fn works(command: &[&str]) -> bool {
    let mut probe = Command::new(command[0]);
    probe.args(&command[1..]).arg("--version").stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}

impl Resolver {
    pub fn find(python: String, arch: String, glibc: Option<u64>) -> Result<Self> {
        // -P keeps a `pip.py` in the working folder from being run; `pip` itself needs no such care.
        let pips = [vec!["pip3"], vec!["pip"], vec!["python3", "-P", "-m", "pip"]];
        let pip = match works(&["uv"]) {
            true => None,
            false => Some(
                pips.into_iter().find(|pip| works(pip)).context("--resolve needs uv or pip, and neither is on PATH")?,
            ),
        };
        Ok(Self { pip, python, arch, glibc: glibc.map(|own| own.max(CURRENT_GLIBC)) })
    }

    pub fn name(&self) -> &'static str {
        if self.pip.is_some() { "pip" } else { "uv" }
    }

    fn command(&self, verb: &[&str]) -> Command {
        let (arch, python) = (&self.arch, self.python.trim_end_matches('t'));
        let mut command = Command::new(self.pip.as_ref().map_or("uv", |pip| pip[0]));
        command.args(self.pip.as_ref().map_or(&["pip"][..], |pip| &pip[1..])).args(verb);
        command.args(["--only-binary=:all:", "--python-version", python]).stdin(Stdio::null());
        let platforms: Vec<String> = match (self.pip.is_some(), self.glibc) {
            (false, Some(minor)) => vec![format!("--python-platform={arch}-manylinux_2_{}", minor.min(40))],
            (false, None) => vec![format!("--python-platform={arch}-unknown-linux-musl")],
            // pip takes each tag literally.
            (true, Some(minor)) => {
                let tags = (5..=minor)
                    .rev()
                    .map(|minor| format!("manylinux_2_{minor}"))
                    .chain(["manylinux2014", "linux"].map(Into::into));
                tags.map(|tag| format!("--platform={tag}_{arch}")).collect()
            }
            (true, None) => {
                ["musllinux_1_2", "musllinux_1_1", "linux"].map(|tag| format!("--platform={tag}_{arch}")).into()
            }
        };
        command.args(platforms);
        match (self.pip.is_some(), python == self.python) {
            (true, false) => command.arg(format!("--abi=cp{}", self.python.replace('.', ""))),
            (false, false) => command.args(["--python", &self.python]),
            (_, true) => &mut command,
        };
        command
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let output = command.output().with_context(|| format!("cannot run {}", self.name()))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let last: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).rev().take(6).collect();
            let words = last.iter().rev().flat_map(|line| line.split(' ')).map(without_login);
            bail!("{} cannot resolve the requirements: {}", self.name(), words.collect::<Vec<_>>().join(" "));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Whether uv's configuration has a `target`. That would win over `--prefix`, and yields only to `--target`, which is
    /// second best because it puts a wheel's data files among its packages.
    fn uv_has_target(&self) -> Result<bool> {
        let settings = self.run(&mut self.command(&["install", "--show-settings", "any"]))?;
        Ok(settings.lines().any(|line| line.trim_start().starts_with("target: Some(")))
    }

    /// Fetches `requirements` and all that they require into the empty `folder`. A project in `given` is taken from
    /// its file: an index may lack it, or hold another release.
    pub fn fetch(&self, requirements: &[String], given: &[(&str, &Path)], folder: &Path) -> Result<Fetched> {
        let own = folder.join("settings");
        let write = |name: &str, text: &str| {
            std::fs::create_dir_all(&own)
                .and_then(|()| std::fs::write(own.join(name), text))
                .with_context(|| from_path(&own))
        };
        let pin = |(name, file): &(&str, &Path)| {
            let url = Url::from_file_path(std::path::absolute(file).ok()?).ok()?;
            // Installers go by the file's name, so a renamed wheel is of no use to them.
            let fields: Vec<&str> = file.file_name()?.to_str()?.strip_suffix(".whl")?.split('-').collect();
            (matches!(fields.len(), 5 | 6) && fields[0].len() == name.len()).then(|| format!("{name} @ {url}\n"))
        };
        write("given.txt", &given.iter().filter_map(pin).collect::<String>())?;
        let mut command = self.command(&[if self.pip.is_some() { "download" } else { "install" }, "--quiet"]);
        command.arg("--constraint").arg(own.join("given.txt"));
        if self.pip.is_none() {
            // The option would replace the variable.
            let inherited = std::env::var("UV_CONSTRAINT").unwrap_or_default();
            command.args(inherited.split_whitespace().map(|file| format!("--constraint={file}")));
            match self.uv_has_target()? {
                true => command.arg("--target").arg(folder.join(format!("lib/python{}/site-packages", self.python))),
                false => command.arg("--prefix").arg(folder),
            };
            self.run(command.arg("--").args(requirements))?;
            return Ok(Fetched::Prefix(folder.to_owned()));
        }
        write("sitecustomize.py", NO_BUILDS)?;
        let mut search = own.clone().into_os_string();
        if let Some(inherited) = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty()) {
            search.push(":");
            search.push(inherited);
        }
        // Isolation would drop PYTHONPATH, and without PEP 517 pip would run setup.py directly.
        command.env("PYTHONPATH", search).args(["--no-build-isolation", "--use-pep517"]);
        let result = self.run(command.arg("--dest").arg(folder).arg("--").args(requirements));
        ensure!(
            !own.join("refused").exists(),
            "pip cannot resolve the requirements: one of them would have to be built"
        );
        result?;
        let files =
            folder.read_dir().and_then(|files| files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>, _>>());
        let mut files = files.with_context(|| from_path(folder))?;
        files.retain(|file| *file != own);
        files.sort();
        Ok(Fetched::Wheels(files))
    }

    /// The versions of `name` that have a wheel for this platform, oldest first; uv is asked only for those in `range`.
    pub fn versions(&self, name: &str, range: &str, folder: &Path) -> Result<Vec<String>> {
        if self.pip.is_some() {
            let listing = self.run(self.command(&["index", "versions"]).arg(name))?;
            let line = listing.lines().find_map(|line| line.strip_prefix("Available versions:")).unwrap_or_default();
            return Ok(line
                .rsplit(',')
                .map(|version| version.trim().to_owned())
                .filter(|version| !version.is_empty())
                .collect());
        }
        // uv lists nothing, but can be asked for the lowest version above the last.
        let (mut versions, file) = (Vec::<String>::new(), folder.join("wanted.txt"));
        while versions.len() < 200 {
            let above = versions.last().map(|last| format!(",>{last}")).unwrap_or_default();
            std::fs::write(&file, format!("{name}{range}{above}\n")).with_context(|| from_path(&file))?;
            let mut compile =
                self.command(&["compile", "--no-deps", "--no-header", "--no-annotate", "--resolution=lowest"]);
            // Or else uv would replace the `output-file` of its configuration.
            compile.arg("--output-file").arg(folder.join("pinned.txt"));
            match self.run(compile.arg(&file)) {
                Ok(pins) => match pins.lines().find_map(|line| line.split_once("==")) {
                    Some((_, version)) => {
                        versions.push(version.split([' ', ';']).next().unwrap_or_default().to_owned())
                    }
                    None => break,
                },
                Err(error) if versions.is_empty() => return Err(error),
                Err(_) => break,
            }
        }
        Ok(versions)
    }
}

/// An index's URL may hold a login.
fn without_login(word: &str) -> String {
    match word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://{rest}"),
        None => word.to_owned(),
    }
}
