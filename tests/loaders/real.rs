//! Runs a layout's program under its real loader and reads what happened.

use std::path::Path;

use crate::host;
use crate::layout::{ENTRY, Layout};

pub struct Run {
    pub outcome: Outcome,
    /// All that the program and the loader printed.
    pub transcript: String,
}

pub enum Outcome {
    Started {
        /// The real paths of the generated libraries, in load order.
        loaded: Vec<String>,
        /// Each name given to dlopen, and whether it opened.
        dlopens: Vec<(String, bool)>,
    },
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
            Self::Started { dlopens, .. } if dlopens.is_empty() => "started",
            Self::Started { dlopens, .. } if dlopens.iter().all(|(_, opened)| *opened) => "started, dlopen worked",
            Self::Started { .. } => "started, a dlopen failed",
            Self::NoLibrary(_) => "failed on a library",
            Self::NoVersion(_) => "failed on a version",
            Self::NoSymbol(_) => "failed on a symbol",
            Self::NoVersionTable => "failed on a missing version table",
            Self::Unrecognised => "unrecognised",
        }
    }
}

pub fn run(layout: &Layout, root: &Path) -> Run {
    let mut command = host::sandbox(root);
    for (key, value) in &layout.env {
        command.args(["--setenv", key, value]);
    }
    let output = host::output(command.arg(ENTRY)).unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let outcome = if output.status.success() && stdout.ends_with("done\n") {
        started(&stdout)
    } else {
        stderr.lines().find_map(failure).unwrap_or(Outcome::Unrecognised)
    };
    Run { outcome, transcript: format!("{stdout}{stderr}{}", output.status) }
}

fn started(report: &str) -> Outcome {
    let (mut loaded, mut dlopens) = (Vec::new(), Vec::new());
    for line in report.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["loaded", path] => loaded.push(path.to_owned()),
            ["dlopen", result, name, _error] => dlopens.push((name.to_owned(), result == "ok")),
            _ => {}
        }
    }
    Outcome::Started { loaded, dlopens }
}

fn failure(line: &str) -> Option<Outcome> {
    let between = |before: &str, after: char| Some(line.split_once(before)?.1.split(after).next()?.to_owned());
    let glibc = || {
        (between("error while loading shared libraries: ", ':').map(Outcome::NoLibrary))
            .or_else(|| between(": version `", '\'').map(Outcome::NoVersion))
            .or_else(|| between("undefined symbol: ", ',').map(Outcome::NoSymbol))
            .or_else(|| line.contains("check_match: Assertion").then_some(Outcome::NoVersionTable))
    };
    let musl = || {
        between("Error loading shared library ", ':').map(Outcome::NoLibrary).or_else(|| {
            let (_, symbol) = line.strip_suffix(": symbol not found")?.rsplit_once(' ')?;
            Some(Outcome::NoSymbol(symbol.to_owned()))
        })
    };
    glibc().or_else(musl)
}
