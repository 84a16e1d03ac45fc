//! Runs a layout's program under its real loader and reads what happened.

use std::path::Path;
use std::process::Command;

use crate::host::{self, Libc};
use crate::layout::{ENTRY, Env};

pub struct Run {
    pub outcome: Outcome,
    /// All that the program and the loader printed.
    pub transcript: String,
}

#[derive(Default, PartialEq)]
pub struct Started {
    /// The real paths of the generated libraries, in load order.
    pub loaded: Vec<String>,
    pub dlopens: Vec<Dlopen>,
    /// The preloads that the loader went on without.
    pub ignored_preloads: Vec<String>,
}

#[derive(PartialEq)]
pub struct Dlopen {
    pub name: String,
    /// What dlerror said.
    pub error: Option<String>,
    /// Neither this name nor any of its alternatives opened.
    pub is_unmet: bool,
}

impl Dlopen {
    pub fn failed_on_tls(&self) -> bool {
        self.error
            .as_ref()
            .is_some_and(|error| error.contains(" TLS "))
    }

    pub fn failed_on_a_symbol(&self) -> bool {
        matches!(
            self.error.as_deref().and_then(failure),
            Some(Outcome::NoVersion(_) | Outcome::NoSymbol(_))
        )
    }
}

#[derive(PartialEq)]
pub enum Outcome {
    Started(Started),
    /// The name asked for, or the path of the candidate that the loader choked on.
    NoLibrary(String),
    NoVersion(String),
    NoSymbol(String),
    /// Before 2.41, glibc aborts when a versioned import binds to the file it names and that has no version table.
    NoVersionTable,
    Unrecognised,
}

impl Outcome {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Started(run) if run.dlopens.is_empty() => "started",
            Self::Started(run) if run.dlopens.iter().all(|dlopen| dlopen.error.is_none()) => {
                "started, dlopen worked"
            }
            Self::Started(run) if run.dlopens.iter().any(Dlopen::failed_on_a_symbol) => {
                "started, a dlopen failed on a symbol"
            }
            Self::Started(run) if run.dlopens.iter().any(Dlopen::failed_on_tls) => {
                "started, a dlopen failed on TLS"
            }
            Self::Started(_) => "started, a dlopen failed",
            Self::NoLibrary(_) => "failed on a library",
            Self::NoVersion(_) => "failed on a version",
            Self::NoSymbol(_) => "failed on a symbol",
            Self::NoVersionTable => "failed on a missing version table",
            Self::Unrecognised => "unrecognised",
        }
    }
}

pub fn run(libc: Libc, env: &Env, root: &Path) -> Run {
    let output = host::output(
        sandbox(env, root)
            .args(
                crate::layout::inside(root, host::QEMU)
                    .exists()
                    .then_some(host::QEMU),
            )
            .arg(ENTRY),
    )
    .unwrap();
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    let outcome = if output.status.success() && stdout.ends_with("done\n") {
        let ignored_preloads = match libc {
            Libc::Glibc => stderr.lines().filter_map(ignored_by_glibc).collect(),
            Libc::Musl => ignored_by_musl(env, root),
        };
        Outcome::Started(Started {
            ignored_preloads,
            ..started(&stdout)
        })
    } else {
        stderr
            .lines()
            .find_map(failure)
            .unwrap_or(Outcome::Unrecognised)
    };
    Run {
        outcome,
        transcript: format!("{stdout}{stderr}{}", output.status),
    }
}

fn sandbox(env: &Env, root: &Path) -> Command {
    let mut command = host::sandbox(root);
    for (key, value) in env {
        command.args(["--setenv", key, value]);
    }
    command
}

fn ignored_by_glibc(line: &str) -> Option<String> {
    let (before, _) = line.split_once(" cannot be preloaded")?;
    Some(before.split('\'').nth(1)?.to_owned())
}

/// musl says nothing of a preload that fails, but its `--list` shows one that works.
fn ignored_by_musl(env: &Env, root: &Path) -> Vec<String> {
    let is_ignored = |name: &&str| {
        let mut command = sandbox(env, root);
        command.args([
            "--setenv",
            "LD_PRELOAD",
            name,
            Libc::Musl.interpreter(),
            "--list",
            host::ORACLE,
        ]);
        let list = String::from_utf8(host::output(&mut command).unwrap().stdout).unwrap();
        assert!(list.contains("libc.so => "), "{command:?} lists nothing");
        !list.contains(&format!("\t{name} => "))
    };
    let names = env
        .get("LD_PRELOAD")
        .into_iter()
        .flat_map(|list| list.split([':', ' ']));
    names.filter(is_ignored).map(str::to_owned).collect()
}

fn started(report: &str) -> Started {
    let mut run = Started::default();
    for line in report.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["loaded", path] => run.loaded.push(path.to_owned()),
            ["dlopen", result, name, error] => {
                let error = (result != "ok").then(|| error.to_owned());
                run.dlopens.push(Dlopen {
                    name: name.to_owned(),
                    error,
                    is_unmet: false,
                });
            }
            ["unmet", alternatives] => {
                let tried = run
                    .dlopens
                    .iter_mut()
                    .rev()
                    .take(alternatives.parse().unwrap());
                tried.for_each(|dlopen| dlopen.is_unmet = true);
            }
            _ => {}
        }
    }
    run
}

fn failure(line: &str) -> Option<Outcome> {
    let between = |before: &str, after: char| {
        Some(line.split_once(before)?.1.split(after).next()?.to_owned())
    };
    let glibc = || {
        (between("error while loading shared libraries: ", ':').map(Outcome::NoLibrary))
            .or_else(|| between(": version `", '\'').map(Outcome::NoVersion))
            .or_else(|| between("undefined symbol: ", ',').map(Outcome::NoSymbol))
            .or_else(|| {
                line.contains("check_match: Assertion")
                    .then_some(Outcome::NoVersionTable)
            })
    };
    let musl = || {
        between("Error loading shared library ", ':')
            .map(Outcome::NoLibrary)
            .or_else(|| {
                let (_, symbol) = line.strip_suffix(": symbol not found")?.rsplit_once(' ')?;
                Some(Outcome::NoSymbol(symbol.to_owned()))
            })
    };
    glibc().or_else(musl)
}
