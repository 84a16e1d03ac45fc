//! What it means for a prediction to agree with a real run.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::host::Host;
use crate::layout::inside;
use crate::real::Outcome;
use crate::simulator::{Finding, Kind, Prediction};

const UNDEFINED_SYMBOL: &str = "undefined-symbol";
const MISSING_VERSION: &str = "missing-symbol-version";

/// Fails with the first difference.
pub fn compare(host: &Host, root: &Path, real: &Outcome, prediction: &Prediction) -> Result<(), String> {
    let mut start_up = prediction.loads.iter().take_while(|load| load.kind != Kind::Dlopen);
    let first_miss = start_up.find(|load| load.kind == Kind::Needed && load.resolved.is_none());
    match (real, first_miss) {
        (Outcome::Unrecognised, _) => Err("the test does not understand the real run".to_owned()),
        (Outcome::NoLibrary(name), Some(miss)) if file_name(name) == file_name(&miss.name) => Ok(()),
        (Outcome::NoLibrary(name), _) => Err(format!("{name} should be the first library that fails")),
        (_, Some(miss)) => Err(format!("{} really loads", miss.name)),
        (Outcome::NoVersion(version), None) => reported(prediction, MISSING_VERSION, version),
        (Outcome::NoSymbol(symbol), None) => reported(prediction, UNDEFINED_SYMBOL, symbol),
        // The loader's message names no version, so any of the generated ones will do.
        (Outcome::NoVersionTable, None) => {
            let names = prediction.findings.iter().flat_map(|finding| &finding.names);
            let mut versions = names.filter(|name| name.starts_with(|first: char| first.is_ascii_uppercase()));
            match versions.any(|version| reported(prediction, MISSING_VERSION, version).is_ok()) {
                true => Ok(()),
                false => Err("no finding foresees the loader's abort".to_owned()),
            }
        }
        (Outcome::Started { loaded, dlopens }, None) => {
            same_dlopens(dlopens, prediction)?;
            same_files(host, root, loaded, prediction)?;
            // A plugin that really fails to open may well deserve such an error.
            let all_opened = dlopens.iter().all(|(_, opened)| *opened);
            match symbol_findings(prediction).find(|finding| finding.severity == "error") {
                Some(finding) if all_opened => Err(format!("{} in a program that works", finding.rule)),
                _ => Ok(()),
            }
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn symbol_findings(prediction: &Prediction) -> impl Iterator<Item = &Finding> {
    prediction.findings.iter().filter(|finding| [UNDEFINED_SYMBOL, MISSING_VERSION].contains(&&*finding.rule))
}

fn reported(prediction: &Prediction, rule: &str, name: &str) -> Result<(), String> {
    // What fails only because of LD_LIBRARY_PATH is reported under the rule for that cause.
    let rules = [rule, "shadowed-library"];
    let findings = prediction
        .findings
        .iter()
        .filter(|finding| rules.contains(&finding.rule.as_str()) && finding.severity != "note");
    // A versioned symbol may be written as symbol@version.
    let mut names = findings.flat_map(|finding| &finding.names).flat_map(|name| name.split('@'));
    if names.any(|found| found == name) { Ok(()) } else { Err(format!("no {rule} finding names {name}")) }
}

fn same_dlopens(real: &[(String, bool)], prediction: &Prediction) -> Result<(), String> {
    let rows = prediction.loads.iter().filter(|load| load.kind == Kind::Dlopen);
    let predicted: Vec<_> = rows.map(|load| (load.name.clone(), load.resolved.is_some())).collect();
    if predicted == real { Ok(()) } else { Err(format!("the dlopens are {real:?}, not {predicted:?}")) }
}

/// Files are compared by inode, since either name of a hard link is a right answer.
fn same_files(host: &Host, root: &Path, real: &[String], prediction: &Prediction) -> Result<(), String> {
    let inode = |path: &str| inside(root, path).symlink_metadata().ok().map(|metadata| metadata.ino());
    // The real program lists only generated libraries.
    let mut seen: HashSet<_> = host.files.iter().map(|(_, copy)| Some(copy.metadata().unwrap().ino())).collect();
    let mut predicted = Vec::new();
    let mut unloaded = false;
    for load in &prediction.loads {
        if load.kind == Kind::Dlopen {
            unloaded = load.resolved.is_none();
        }
        predicted.extend(load.resolved.as_deref().filter(|path| !unloaded && seen.insert(inode(path))));
    }
    if predicted.iter().map(|path| inode(path)).eq(real.iter().map(|path| inode(path))) {
        Ok(())
    } else {
        Err(format!("the files loaded are {real:?}, not {predicted:?}"))
    }
}
