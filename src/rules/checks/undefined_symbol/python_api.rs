//! Undefined symbols of Python's C API.

use super::wording;
use crate::base::paths;
use crate::catalog::PythonApi;
use crate::diagnose::Problem;
use crate::judge::Effect;
use crate::loader::Object;
use crate::model::Target;
use crate::python::{Version, module_of_extension};
use crate::rules::FindingBuilder;
use crate::rules::other_pythons::{self, MultiPythonFile};
use crate::simulate::Host;

/// `None` unless the process is Python and all the symbols are of its C API.
pub fn on_this_python(
    target: &Target,
    problem: &Problem,
    symbols: &[String],
) -> Option<FindingBuilder> {
    let Host::Python(python) = problem.trace.entry.host else {
        return None;
    };
    let version = target.pythons[python].version;
    let exporters = releases_with_all(symbols)?;
    let cause = if exporters.contains(&version) {
        format!("this is Python's C API, which other builds of {version} export")
    } else {
        cause(&exporters)
    };
    let part = wording::finding(target, problem, symbols, &format!("Python {version} lacks"));
    Some(part.detail("cause", cause))
}

/// A file that loads here, and uses API that some other Python of its wheel lacks.
pub fn on_other_pythons(target: &Target, file: &MultiPythonFile) -> Option<FindingBuilder> {
    let object = file.object();
    // Of builds for several Pythons side by side, the code may pick another there.
    if has_namesake_in_package(target, object) {
        return None;
    }
    let mut pythons = file.pythons.clone();
    if object.elf.python_module {
        let name = paths::file_name(&object.path);
        pythons.retain(|python| module_of_extension(name, *python).is_some());
    }
    let symbols = lacking_on_any(file, &pythons);
    if symbols.is_empty() {
        return None;
    }
    let exporters = releases_with_all(&symbols)?;
    pythons.retain(|python| !exporters.contains(python));
    let failing = other_pythons::list(&pythons);
    let clause = format!("cannot be had on Python {failing}, where the wheel installs");
    let advice = format!(
        "keep the wheel from Python {failing} by its tag or Requires-Python, or avoid that API"
    );
    let part = file
        .finding(
            Effect::Broken,
            wording::message(&object.path, &symbols, &clause),
        )?
        .names(&symbols)
        .detail("lacks", wording::sample(&symbols))
        .detail("cause", cause(&exporters))
        .advise(advice);
    Some(part)
}

fn has_namesake_in_package(target: &Target, object: &Object) -> bool {
    let mut namesakes = target.binaries.named(paths::file_name(&object.path)).iter();
    namesakes.any(|other| **other != *object.path && target.same_owner(other, &object.path))
}

/// The file's imports that one of `pythons` lacks and no loaded library makes up for, sorted.
fn lacking_on_any(file: &MultiPythonFile, pythons: &[Version]) -> Vec<String> {
    let api = PythonApi::get();
    let mut symbols = Vec::new();
    for import in file.object().elf.symbols.imports() {
        let name = import.name;
        // What no release exports is lacking in the process itself, and reported there.
        if import.weak || api.exporters(name).is_none() {
            continue;
        }
        let mut libraries = file.trace.objects.iter().skip(1);
        if pythons.iter().any(|python| api.lacks(*python, name))
            && !libraries.any(|library| library.elf.symbols.exports(name))
        {
            symbols.push(name.to_owned());
        }
    }
    symbols.sort();
    symbols
}

/// `None` if a symbol is not of the C API at all.
fn releases_with_all(symbols: &[String]) -> Option<Vec<Version>> {
    let api = PythonApi::get();
    let mut releases = api.releases().to_vec();
    for symbol in symbols {
        let exporters = api.exporters(symbol)?;
        releases.retain(|release| exporters.contains(release));
    }
    Some(releases)
}

fn cause(exporters: &[Version]) -> String {
    let Some(first) = exporters.first() else {
        return "this is Python's C API, and no one release has all of it".to_owned();
    };
    if PythonApi::get().releases().ends_with(exporters) {
        return format!("this is Python's C API from {first} on");
    }
    format!(
        "this is the C API of Python {}",
        other_pythons::list(exporters)
    )
}
