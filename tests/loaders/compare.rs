//! What it means for a prediction to agree with a real run.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::host::Host;
use crate::layout::{Layout, Step, inside};
use crate::real::{Dlopen, Outcome, Started};
use crate::simulator::{Finding, Kind, Load, Prediction};

const UNDEFINED_SYMBOL: &str = "undefined-symbol";
const MISSING_VERSION: &str = "missing-symbol-version";
const SHADOWED: &str = "shadowed-library";
const NEEDS_LIBRARY_PATH: &str = "needs-ld-library-path";
/// The rules for a library that is not found or cannot be opened.
const NO_LIBRARY: [&str; 8] = [
    "broken-library",
    "dangling-symlink",
    "missing-library",
    "missing-plugin",
    "missing-symlink",
    "stale-ld-cache",
    "unreachable-library",
    "wrong-platform",
];

/// What the real loader did with a layout.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub outcome: &'a Outcome,
    /// `None` if the layout does not set the variable.
    pub without_library_path: Option<&'a Outcome>,
}

impl Seen<'_> {
    fn library_path_matters(self) -> bool {
        self.without_library_path
            .is_some_and(|bare| bare != self.outcome)
    }
}

/// Fails with the first difference.
pub fn compare(
    host: &Host,
    layout: &Layout,
    root: &Path,
    seen: Seen,
    prediction: &Prediction,
) -> Result<(), String> {
    foreseen(host, root, seen, prediction)?;
    match problems(prediction).find(|finding| !is_warranted(finding, layout, seen, prediction)) {
        Some(Finding {
            severity,
            rule,
            names,
            ..
        }) => Err(format!("nothing warrants {severity}[{rule}] for {names:?}")),
        None => Ok(()),
    }
}

/// All that really happened was predicted.
fn foreseen(host: &Host, root: &Path, seen: Seen, prediction: &Prediction) -> Result<(), String> {
    let mut start_up = prediction
        .loads
        .iter()
        .take_while(|load| load.kind != Kind::Dlopen);
    let first_miss = start_up.find(|load| load.kind == Kind::Needed && load.resolved.is_none());
    match (seen.outcome, first_miss) {
        (Outcome::Unrecognised, _) => Err("the test does not understand the real run".to_owned()),
        (Outcome::NoLibrary(name), Some(miss)) if file_name(name) == file_name(&miss.name) => {
            match problems(prediction).any(|finding| finding.severity == "error") {
                true => Ok(()),
                false => Err(format!("no error, though {name} fails")),
            }
        }
        (Outcome::NoLibrary(name), _) => {
            Err(format!("{name} should be the first library that fails"))
        }
        (_, Some(miss)) => Err(format!("{} really loads", miss.name)),
        (Outcome::NoVersion(version), None) => reported(seen, prediction, MISSING_VERSION, version),
        (Outcome::NoSymbol(symbol), None) => reported(seen, prediction, UNDEFINED_SYMBOL, symbol),
        // The loader's message names no version, so any of the generated ones will do.
        (Outcome::NoVersionTable, None) => {
            let names = prediction
                .findings
                .iter()
                .flat_map(|finding| &finding.names);
            let mut versions =
                names.filter(|name| name.starts_with(|first: char| first.is_ascii_uppercase()));
            match versions
                .any(|version| reported(seen, prediction, MISSING_VERSION, version).is_ok())
            {
                true => Ok(()),
                false => Err("no finding foresees the loader's abort".to_owned()),
            }
        }
        (Outcome::Started(run), None) => {
            same_dlopens(&run.dlopens, prediction)?;
            same_files(host, root, &run.loaded, prediction)
        }
    }
}

/// Whether the real runs show a reason for an error or a warning.
fn is_warranted(finding: &Finding, layout: &Layout, seen: Seen, prediction: &Prediction) -> bool {
    let rule = finding.rule.as_str();
    if [SHADOWED, NEEDS_LIBRARY_PATH].contains(&rule) && seen.without_library_path.is_none() {
        return false;
    }
    // The loader stops at its first fault, and shows nothing of those behind it.
    let Outcome::Started(run) = seen.outcome else {
        return true;
    };
    // An error takes a plugin that is lost altogether, and a warning takes any load that went wrong.
    let is_error = finding.severity == "error";
    let mut failed = run.dlopens.iter().filter(|dlopen| {
        if is_error {
            dlopen.is_unmet
        } else {
            dlopen.error.is_some()
        }
    });
    let is_named_in = |text: &String| {
        finding
            .names
            .iter()
            .any(|name| text.contains(file_name(name)))
    };
    let mut hidden = needs_of_failed_plugins(prediction).filter(|load| is_named_in(&load.name));
    let is_on_library_path = |load: &Load| load.via.as_deref() == Some("LD_LIBRARY_PATH");
    match rule {
        UNDEFINED_SYMBOL | MISSING_VERSION => {
            failed.any(|dlopen| dlopen.failed_on_a_symbol() || dlopen.failed_on_tls())
        }
        // The loader names only the first of a plugin's faults.
        "static-tls" => failed.any(|dlopen| dlopen.failed_on_tls() || dlopen.failed_on_a_symbol()),
        "duplicate-library" => !is_error && holds_two_with_one_soname(finding, run, layout),
        SHADOWED => {
            (seen.library_path_matters() || hidden.any(is_on_library_path))
                && (!is_error || failed.next().is_some())
        }
        NEEDS_LIBRARY_PATH => {
            let is_needed = seen
                .without_library_path
                .is_some_and(|bare| loses_more(bare, run));
            !is_error && (is_needed || hidden.any(is_on_library_path))
        }
        _ if NO_LIBRARY.contains(&rule) => {
            let is_hidden = hidden.any(|load| load.resolved.is_none());
            failed.any(|dlopen| {
                is_hidden || is_named_in(&dlopen.name) || dlopen.error.iter().any(is_named_in)
            }) || !is_error && run.ignored_preloads.iter().any(is_named_in)
        }
        _ => false,
    }
}

fn holds_two_with_one_soname(finding: &Finding, run: &Started, layout: &Layout) -> bool {
    // A hard link outlives the name that it was made from.
    let last_at =
        |path: &String, end: usize| layout.steps[..end].iter().rposition(|(own, _)| own == path);
    let soname = |path| {
        let mut at = last_at(path, layout.steps.len())?;
        while let Step::HardLink(first) = &layout.steps[at].1 {
            at = last_at(first, at)?;
        }
        if let Step::Elf(object) = &layout.steps[at].1 {
            object.soname.as_ref()
        } else {
            None
        }
    };
    finding.names.iter().all(|name| {
        run.loaded
            .iter()
            .filter(|path| soname(path) == Some(name))
            .count()
            > 1
    })
}

/// Of a plugin that fails, dlerror shows only the first fault. The rest of its dependencies are taken as predicted.
fn needs_of_failed_plugins(prediction: &Prediction) -> impl Iterator<Item = &Load> {
    let steps = prediction
        .loads
        .chunk_by(|_, next| next.kind != Kind::Dlopen);
    steps
        .filter(|step| step[0].kind == Kind::Dlopen && step[0].resolved.is_none())
        .flat_map(|step| &step[1..])
}

/// Whether something fails in `other` that does not fail that way in `run`.
fn loses_more(other: &Outcome, run: &Started) -> bool {
    let Outcome::Started(other) = other else {
        return true;
    };
    other
        .dlopens
        .iter()
        .any(|dlopen| dlopen.error.is_some() && !run.dlopens.contains(dlopen))
        || other
            .ignored_preloads
            .iter()
            .any(|name| !run.ignored_preloads.contains(name))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

/// The errors and warnings.
fn problems(prediction: &Prediction) -> impl Iterator<Item = &Finding> {
    prediction
        .findings
        .iter()
        .filter(|finding| finding.severity != "note")
}

fn reported(seen: Seen, prediction: &Prediction, rule: &str, name: &str) -> Result<(), String> {
    // What fails only because of LD_LIBRARY_PATH is reported under the rule for that cause.
    let fits = |finding: &&Finding| {
        finding.rule == rule || finding.rule == SHADOWED && seen.library_path_matters()
    };
    // A versioned symbol may be written as symbol@version.
    let mut names = problems(prediction)
        .filter(fits)
        .flat_map(|finding| &finding.names)
        .flat_map(|name| name.split('@'));
    if names.any(|found| found == name) {
        Ok(())
    } else {
        Err(format!("no {rule} finding names {name}"))
    }
}

fn same_dlopens(real: &[Dlopen], prediction: &Prediction) -> Result<(), String> {
    let real: Vec<_> = real
        .iter()
        .map(|dlopen| (&dlopen.name, dlopen.error.is_none()))
        .collect();
    let rows = prediction
        .loads
        .iter()
        .filter(|load| load.kind == Kind::Dlopen);
    let predicted: Vec<_> = rows
        .map(|load| (&load.name, load.resolved.is_some()))
        .collect();
    if predicted == real {
        Ok(())
    } else {
        Err(format!("the dlopens are {real:?}, not {predicted:?}"))
    }
}

/// Files are compared by inode, since either name of a hard link is a right answer.
fn same_files(
    host: &Host,
    root: &Path,
    real: &[String],
    prediction: &Prediction,
) -> Result<(), String> {
    let inode = |path: &str| {
        inside(root, path)
            .symlink_metadata()
            .ok()
            .map(|metadata| metadata.ino())
    };
    // The real program lists only generated libraries.
    let mut seen: HashSet<_> = host
        .files
        .iter()
        .map(|(_, copy)| Some(copy.metadata().unwrap().ino()))
        .collect();
    let mut predicted = Vec::new();
    let mut unloaded = false;
    for load in &prediction.loads {
        if load.kind == Kind::Dlopen {
            unloaded = load.resolved.is_none();
        }
        predicted.extend(
            load.resolved
                .as_deref()
                .filter(|path| !unloaded && seen.insert(inode(path))),
        );
    }
    if predicted
        .iter()
        .map(|path| inode(path))
        .eq(real.iter().map(|path| inode(path)))
    {
        Ok(())
    } else {
        Err(format!("the files loaded are {real:?}, not {predicted:?}"))
    }
}
