//! Imports for which no file serves this Python, or another that their wheel installs on.

mod later;
mod requirement;

use crate::base::{paths, text};
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::judge::Effect;
use crate::model::{Python, Target};
use crate::python::{Version, module_of_extension};
use crate::rules::other_pythons::{self, MultiPythonFile};
use crate::rules::{FindingBuilder, code_faults, describe};
use crate::simulate::{Host, ImportFailure, init_function};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for problem in diagnosis.direct_problems() {
        parts.extend(failed_import(target, problem));
    }
    for file in other_pythons::loaded_files(diagnosis) {
        parts.extend(for_too_few_pythons(target, &file));
    }
    parts.extend(requirement::check(diagnosis));
    parts.extend(later::check(diagnosis));
    parts
}

fn failed_import(target: &Target, problem: &Problem) -> Option<FindingBuilder> {
    let ProblemKind::Import(failure) = &problem.kind else {
        return None;
    };
    let Host::Python(python) = problem.trace.entry.host else {
        return None;
    };
    let part = match failure {
        ImportFailure::NoFile { .. } => without_file(target, problem, &target.pythons[python]),
        ImportFailure::NoInitFunction => without_init_function(target, problem),
        ImportFailure::NumPy { .. } | ImportFailure::NoFunction { .. } | ImportFailure::Code(_) => {
            return None;
        }
    };
    let part = part.name(&problem.name);
    // The exception that the package raises in its place is shown already.
    if problem.raised().is_some() {
        return Some(part);
    }
    let (class, raised) = failure.exception(&problem.name);
    Some(part.detail("then", format!("{class}: {raised}")))
}

/// A compiled module that lies in the right folder, and is named for another Python or platform.
struct OtherBuild {
    path: String,
    built_for: String,
}

fn other_builds(target: &Target, python: &Python, package: &str, name: &str) -> Vec<OtherBuild> {
    let mut builds = Vec::new();
    for site in &python.sites {
        let folder = paths::join(site, &package.replace('.', "/"));
        for file in target.tree.names_of(&folder, name) {
            if let Some(built_for) = python_named_by(file) {
                builds.push(OtherBuild {
                    path: paths::join(&folder, file),
                    built_for,
                });
            }
        }
    }
    builds
}

fn without_file(target: &Target, problem: &Problem, python: &Python) -> FindingBuilder {
    let module = &*problem.name;
    let (package, name) = module.rsplit_once('.').unwrap_or(("", module));
    let builds = other_builds(target, python, package, name);
    let Some(first) = builds.first() else {
        let asker = code_faults::asker(target, &problem.path);
        let may_be_name = problem
            .raised()
            .is_some_and(|raised| raised.text.contains("cannot import name"));
        let message = if may_be_name {
            format!("{asker} imports {name} from {package}, which has no such module or name")
        } else {
            format!("{asker} imports {module}, which is not installed")
        };
        return FindingBuilder::of_problem(target, problem, message)
            .advise("have the build put the module into the package".to_owned());
    };
    let built_for: Vec<&String> = builds.iter().map(|build| &build.built_for).collect();
    let message = format!("{module} is there only for {}", text::list(&built_for, 3));
    let suffixes = text::list(&python.extension_suffixes(target), 4);
    FindingBuilder::of_problem(target, problem, message)
        .detail("found", describe::file(target, &first.path))
        .detail("looked", format!("for {name} with {suffixes}"))
        .advise(format!(
            "build it for the Python {} that imports it",
            python.version
        ))
}

/// The Python that the suffix of a compiled module stands for, in words.
fn python_named_by(file: &str) -> Option<String> {
    let (_, suffix) = file.split_once('.')?;
    if suffix == "pyd" {
        return Some("Windows".to_owned());
    }
    let tag = suffix
        .strip_suffix(".so")
        .or_else(|| suffix.strip_suffix(".pyd"))?;
    let minor = tag
        .strip_prefix("cpython-3")
        .or_else(|| tag.strip_prefix("cp3"));
    let Some(version) = minor.and_then(Version::parse) else {
        return Some(tag.to_owned());
    };
    Some(match tag.trim_start_matches("cpython-").split_once('-') {
        Some((_, platform)) => format!("Python {version} on {platform}"),
        None => format!("Python {version}"),
    })
}

fn without_init_function(target: &Target, problem: &Problem) -> FindingBuilder {
    let elf = &problem.trace.objects[problem.object].elf;
    let function = init_function("PyInit", &problem.name);
    let export_hook = init_function("PyModExport", &problem.name);
    let cause = if !elf.python_module {
        "it exports no module's init function".to_owned()
    } else if elf.symbols.exports(&export_hook) {
        format!("it has only {export_hook}, which Python calls from 3.15 on")
    } else {
        "it is built as a module of another name".to_owned()
    };
    let message = format!(
        "{} lacks its init function {function}",
        paths::file_name(&problem.path)
    );
    FindingBuilder::of_problem(target, problem, message).detail("cause", cause)
}

/// A module that is named for single Pythons, in a wheel that installs on more.
fn for_too_few_pythons(target: &Target, file: &MultiPythonFile) -> Option<FindingBuilder> {
    let object = file.object();
    if !object.elf.python_module {
        return None;
    }
    let folder = paths::parent(&object.path);
    let (name, _) = paths::file_name(&object.path).split_once('.')?;
    let (served, unserved): (Vec<Version>, Vec<Version>) = file
        .pythons
        .iter()
        .partition(|python| is_served(target, folder, name, **python));
    if unserved.is_empty() {
        return None;
    }
    // One build under a wide tag is a wrong tag. Several show that the wheel was built for all Pythons of its day.
    let effect = if served.len() > 1 {
        Effect::OtherPythonsUnserved
    } else {
        Effect::Broken
    };
    let message = format!(
        "{name} is there only for Python {}, and the wheel also installs on {}",
        other_pythons::list(&served),
        other_pythons::list(&unserved)
    );
    let advice =
        "tag the wheel for the Python that it is built for, or build the module for the stable ABI";
    Some(
        file.finding(effect, message)?
            .name(name)
            .advise(advice.to_owned()),
    )
}

fn is_served(target: &Target, folder: &str, name: &str, python: Version) -> bool {
    let mut files = target.tree.names_of(folder, name).into_iter();
    files.any(|file| {
        file.strip_suffix(".py") == Some(name) || module_of_extension(file, python).is_some()
    })
}
