//! What a wheel lacks of its own code, though its import does not show it.

use crate::diagnose::{Diagnosis, ProblemKind};
use crate::judge::Facts;
use crate::model::{Target, Wheel};
use crate::python::normalize_name;
use crate::rules::{FindingBuilder, code_faults};
use crate::simulate::Lack;
use crate::simulate::later_imports::AbsentImport;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for import in &diagnosis.packaging.later_imports {
        // A requirement that was not supplied may hold the module.
        let awaited = target
            .requirements()
            .awaited_with(&import.file, &import.module);
        if awaited.is_none() && !is_met_by_an_import(diagnosis, &import.module) {
            parts.push(later_import(target, import).with_its_package(target));
        }
    }
    if diagnosis.is_whole() {
        let reviewed = target
            .provenance
            .wheels
            .iter()
            .filter(|wheel| wheel.reviewed && !wheel.is_fetched);
        parts.extend(reviewed.filter_map(|wheel| without_code(target, wheel)));
    }
    parts
}

fn is_met_by_an_import(diagnosis: &Diagnosis, module: &str) -> bool {
    let mut imports = diagnosis
        .problems
        .iter()
        .filter(|problem| matches!(problem.kind, ProblemKind::Import(_)));
    if imports.any(|problem| *problem.name == *module) {
        return true;
    }
    // What is asked of a folder without `__init__.py` is met as an absent name.
    let Some((package, name)) = module.rsplit_once('.') else {
        return false;
    };
    let faults =
        diagnosis.code_faults(|lack| matches!(lack, Lack::Name(owner) if owner == package));
    faults.iter().any(|met| met.fault.name == name)
}

fn later_import(target: &Target, import: &AbsentImport) -> FindingBuilder {
    let AbsentImport {
        module, file, line, ..
    } = import;
    let asker = code_faults::asker(target, file);
    let place = format!("{}:{line}", target.show(file));
    let (package, name) = module.rsplit_once('.').unwrap_or_default();
    if !import.is_from_namespace {
        let message = format!("{asker} imports {module}, which is not installed");
        return FindingBuilder::new(Facts::LaterImport, file, message)
            .name(module)
            .detail("at", place)
            .advise(
                "have the build put the module into the package, or drop the import".to_owned(),
            );
    }
    // Nothing is run when such a folder is imported, so no import of the wheel could show that it is broken.
    let is_main_package = target
        .provenance
        .wheels
        .iter()
        .any(|wheel| wheel.reviewed && wheel.name == normalize_name(package));
    let facts = if is_main_package {
        Facts::NoCode
    } else {
        Facts::LaterImport
    };
    let message = format!("{asker} imports {name} from {package}, which has no __init__.py");
    FindingBuilder::new(facts, file, message)
        .name(module)
        .detail("at", place)
        .advise(format!(
            "have the build put {}/__init__.py into the wheel",
            package.replace('.', "/")
        ))
}

/// A wheel that only requires others is meant to be empty.
fn without_code(target: &Target, wheel: &Wheel) -> Option<FindingBuilder> {
    let package = target.packages.named(&wheel.name).next()?;
    let has_files = wheel
        .files(&package.site)
        .any(|(path, _)| !path.contains(".dist-info/"));
    let is_bundle =
        !package.requires.is_empty() && target.tree.text(&package.entry_points_file()).is_none();
    if has_files || is_bundle {
        return None;
    }
    let module = wheel.name.replace('-', "_");
    let message = format!("{} holds nothing but its metadata", wheel.file_name());
    let part = FindingBuilder::new(Facts::NoCode, &package.metadata, message)
        .name(&module)
        .detail(
            "then",
            format!("ModuleNotFoundError: No module named '{module}'"),
        )
        .advise("tell the build backend where the packages lie, as with a `src` layout".to_owned());
    Some(part)
}
