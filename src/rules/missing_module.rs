use super::{FindingBuilder, describe, other_pythons};
use crate::base::{paths, text};
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::judge::Effect;
use crate::model::{Python, Target};
use crate::python::{Version, module_of_extension};
use crate::simulate::{Host, ImportFailure, init_function};

/// Imports of a package's own modules for which no file serves this Python, or another that its wheel admits.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let parts = diagnosis.own_problems().filter_map(|problem| {
        let (ProblemKind::Import(failure), Host::Python(python)) =
            (&problem.kind, &problem.trace.entry.host)
        else {
            return None;
        };
        let part = match failure {
            ImportFailure::NoFile { .. } => {
                without_file(diagnosis, problem, &target.pythons[*python])
            }
            ImportFailure::NoInitFunction => without_init_function(diagnosis, problem),
            ImportFailure::NumPy { .. } | ImportFailure::NoFunction { .. } => return None,
        };
        let (class, raised) = failure.exception(&problem.name);
        Some(
            part.name(&problem.name).detail(
                "then",
                problem
                    .raised()
                    .is_none()
                    .then(|| format!("{class}: {raised}")),
            ),
        )
    });
    parts.chain(for_too_few_pythons(diagnosis)).collect()
}

fn without_file(diagnosis: &Diagnosis, problem: &Problem, python: &Python) -> FindingBuilder {
    let (target, module) = (diagnosis.target, &*problem.name);
    let (package, name) = module.rsplit_once('.').unwrap_or(("", module));
    let folders = python
        .sites
        .iter()
        .map(|site| paths::join(site, &package.replace('.', "/")));
    let builds = |folder: String| {
        let files = target.tree.names_of(&folder, name).into_iter();
        files
            .filter_map(|file| Some((paths::join(&folder, file), named_for(file)?)))
            .collect::<Vec<_>>()
    };
    let builds: Vec<(String, String)> = folders.flat_map(builds).collect();
    let Some((file, _)) = builds.first() else {
        let message = format!(
            "{} imports {module}, which is not installed",
            paths::file_name(&problem.path)
        );
        return diagnosis
            .finding(problem, message)
            .advise("have the build put the module into the package".to_owned());
    };
    let others: Vec<&str> = builds.iter().map(|(_, other)| other.as_str()).collect();
    diagnosis
        .finding(
            problem,
            format!("{module} is there only for {}", text::list(&others, 3)),
        )
        .detail("found", describe::file(target, file))
        .detail(
            "looked",
            format!(
                "for {name} with {}",
                text::list(&python.extension_suffixes(target), 4)
            ),
        )
        .advise(format!(
            "build it for the Python {} that imports it",
            python.version
        ))
}

/// The Python that the suffix of a compiled module stands for, in words.
fn named_for(file: &str) -> Option<String> {
    let (_, suffix) = file.split_once('.')?;
    let tag = suffix
        .strip_suffix(".so")
        .or_else(|| suffix.strip_suffix(".pyd"));
    let version = |tag: &str| {
        Version::parse(
            tag.strip_prefix("cpython-3")
                .or_else(|| tag.strip_prefix("cp3"))?,
        )
    };
    Some(match (tag, tag.and_then(version)) {
        (Some(tag), Some(version)) => {
            let platform = tag
                .trim_start_matches("cpython-")
                .split_once('-')
                .map(|(_, rest)| format!(" on {rest}"));
            format!("Python {version}{}", platform.unwrap_or_default())
        }
        (None, _) if suffix == "pyd" => "Windows".to_owned(),
        _ => tag?.to_owned(),
    })
}

fn without_init_function(diagnosis: &Diagnosis, problem: &Problem) -> FindingBuilder {
    let (elf, function) = (
        &problem.trace.objects[problem.object].elf,
        init_function("PyInit", &problem.name),
    );
    let hook = init_function("PyModExport", &problem.name);
    let cause = match elf.python_module {
        true if elf.symbols.exports(&hook) => {
            format!("it has only {hook}, which Python calls from 3.15 on")
        }
        true => "it is built as a module of another name".to_owned(),
        false => "it exports no module's init function".to_owned(),
    };
    let message = format!(
        "{} lacks its init function {function}",
        paths::file_name(&problem.path)
    );
    diagnosis.finding(problem, message).detail("cause", cause)
}

/// Modules that are named for single Pythons, in a wheel that installs on more.
fn for_too_few_pythons(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let parts = other_pythons::loaded(diagnosis).into_iter().filter_map(|loaded| {
        let (path, file) = (&loaded.object().path, paths::file_name(&loaded.object().path));
        let (name, _) = file.split_once('.').filter(|_| loaded.object().elf.python_module)?;
        let (served, unserved): (Vec<Version>, Vec<Version>) =
            loaded.pythons.iter().partition(|python| is_served(target, paths::parent(path), name, **python));
        let effect = if served.len() > 1 { Effect::OtherPythonsUnserved } else { Effect::Broken };
        let message = format!(
            "{name} is there only for Python {}, and the wheel also installs on {}",
            other_pythons::list(&served),
            other_pythons::list(Some(&unserved).filter(|list| !list.is_empty())?)
        );
        let advice = "tag the wheel for the Python that it is built for, or build the module for the stable ABI";
        Some(loaded.finding(effect, message)?.name(name).advise(advice.to_owned()))
    });
    parts.collect()
}

fn is_served(target: &Target, folder: &str, name: &str, python: Version) -> bool {
    let serves = |file: &str| {
        file.strip_suffix(".py") == Some(name) || module_of_extension(file, python).is_some()
    };
    target.tree.names_of(folder, name).into_iter().any(serves)
}
