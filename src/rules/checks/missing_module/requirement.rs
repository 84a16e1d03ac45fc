//! Imports of a module of another package, or of the standard library, that nothing provides.

use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::interpret::python::{is_in_release, is_standard};
use crate::model::{Package, Python, Target, TargetKind};
use crate::python::{normalize_name, top_of};
use crate::rules::code_faults::{MetFault, is_console_script};
use crate::rules::{FindingBuilder, describe};
use crate::simulate::{Host, Lack};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for met in diagnosis.code_faults(|lack| matches!(lack, Lack::Module | Lack::Metadata)) {
        let Host::Python(id) = met.trace.entry.host else {
            continue;
        };
        let name = &met.fault.name;
        let python = &target.pythons[id];
        let part = if met.fault.lack == Lack::Metadata {
            without_metadata(target, met)
        } else if !is_standard(name) {
            without_module(target, python, met)
        } else if is_in_release(name, python.version) {
            cut_away(target, met)
        } else {
            // That is `unsupported-python`.
            continue;
        };
        parts.push(part.name(name));
    }
    parts
}

fn without_metadata(target: &Target, met: MetFault) -> FindingBuilder {
    let name = &met.fault.name;
    let asker = met.asker(target);
    let message = format!("{asker} reads the metadata of {name}, which is not installed");
    met.finding(message).advise(format!("install {name} with its .dist-info folder, and ask for it by the name that it is published under"))
}

fn cut_away(target: &Target, met: MetFault) -> FindingBuilder {
    let name = &met.fault.name;
    let asker = met.asker(target);
    let message = format!("{asker} needs {name}, which this Python's standard library lacks");
    let file_name = format!("{}.py", name.rsplit('.').next().unwrap_or_default());
    met.finding(message)
        .detail(
            "cause",
            describe::removal(target, &file_name).or_else(|| describe::removal(target, name)),
        )
        .advise(
            "keep that part of the standard library, or install the package that it is split into"
                .to_owned(),
        )
}

fn without_module(target: &Target, python: &Python, met: MetFault) -> FindingBuilder {
    let module = &met.fault.name;
    let importer = target.package_of(&met.fault.file);
    let asker = met.asker(target);
    if let Some(provider) = provider_of_parent(target, python, module) {
        let message = format!("{asker} imports {module}, which {provider} does not have");
        return met.finding(message).advise(format!(
            "require a release of {} that has it, or change the import",
            provider.name
        ));
    }
    let search_path = met
        .trace
        .entry
        .setting
        .as_ref()
        .and_then(|setting| setting.search_path.as_ref());
    if let Some(folder) = folder_with(target, module)
        .filter(|folder| search_path.is_some_and(|path| !path.contains(folder)))
    {
        let message = format!("{asker} imports {module}, which lies off sys.path");
        return met
            .finding(message)
            .detail("found", format!("in {folder}"))
            .detail("looked", search_path.map(|path| text::list(path, 6)))
            .advise(format!(
                "start in {folder}, put it on PYTHONPATH, or install the package with this Python"
            ));
    }
    let name = target.catalog.distributions.get(top_of(module));
    if target.kind != TargetKind::Wheels {
        let message = format!("{asker} imports {module}, which is not installed");
        let advice = match name {
            Some(name) => format!("install {name}"),
            None => "install the package that provides it, or copy its folder in".to_owned(),
        };
        return met
            .finding(message)
            .detail("looked", search_path.map(|path| text::list(path, 6)))
            .advise(advice);
    }
    let message = format!("{asker} imports {module}, which no requirement provides");
    let what = name.map_or("the distribution that provides it", String::as_str);
    let advice = match importer {
        Some(package) if !package.reviewed => {
            format!("{package} does not declare it, so require {what} yourself")
        }
        _ if is_console_script(&met.fault.file) => {
            format!("put {module} in the wheel, require {what}, or drop the script")
        }
        _ => format!("add {what} to the project's dependencies"),
    };
    met.finding(message)
        .detail("cause", behind_extra(target, module))
        .advise(advice)
}

/// Says so where only an extra requires the module's distribution. Outside the catalog, its name is a guess.
fn behind_extra(target: &Target, module: &str) -> Option<String> {
    let known = target.catalog.distributions.get(top_of(module));
    let requirement = known.map_or(top_of(module), String::as_str);
    let name = normalize_name(requirement.split(['<', '>', '=']).next()?);
    if target.packages.named(&name).next().is_some() {
        return None;
    }
    let extra = target.requirements().extra_for(&name)?;
    Some(match known {
        Some(_) => format!("only the extra {extra} requires {name}"),
        None => format!("only the extra {extra} requires {name}, which may provide it"),
    })
}

/// The installed package whose regular package should hold the module.
fn provider_of_parent<'t>(
    target: &'t Target,
    python: &Python,
    module: &str,
) -> Option<&'t Package> {
    let (parent, _) = module.rsplit_once('.')?;
    let relative = parent.replace('.', "/");
    let mut files = python.sites.iter().flat_map(|site| {
        [
            format!("{site}/{relative}/__init__.py"),
            format!("{site}/{relative}.py"),
        ]
    });
    target.package_of(&files.find(|file| target.tree.file(file).is_some())?)
}

/// A folder of packages, or one near the working folder, that has the top-level module.
fn folder_with(target: &Target, module: &str) -> Option<String> {
    let tree = &target.tree;
    let here = &target.startup.working_folder;
    let mut folders: Vec<String> = target
        .pythons
        .iter()
        .flat_map(|python| python.own_sites.clone())
        .collect();
    folders.extend([here.clone(), paths::parent(here).to_owned()]);
    folders.extend(tree.names(here).map(|name| paths::join(here, name)));
    folders.into_iter().find(|folder| {
        let place = paths::join(folder, module);
        tree.file(&format!("{place}.py")).is_some()
            || tree.names(&place).any(|name| name.ends_with(".py"))
    })
}
