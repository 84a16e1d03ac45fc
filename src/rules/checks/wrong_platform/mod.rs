//! Architectures, C libraries and symbol versions that contradict the image or a wheel's tag.

mod machine;
mod symbol_versions;
mod wheel_tags;

use crate::base::paths;
use crate::diagnose::{Cause, Diagnosis};
use crate::elf::Libc;
use crate::judge::Facts;
use crate::model::{Binary, Target};
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, addons, describe, java};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(only_foreign_candidate);
    let mut reported = diagnosis.files_behind_failed_searches();
    for part in addons::for_another_platform(diagnosis) {
        reported.push(part.path.clone());
        parts.push(part);
    }
    for binary in diagnosis.binaries() {
        if binary.elf.defect.is_none() && !reported.iter().any(|file| **file == *binary.path) {
            parts.extend(of_binary(diagnosis, binary));
        }
    }
    for wheel in target.provenance.wheels.iter() {
        parts.extend(wheel_tags::on_other_libc(target, wheel));
        parts.extend(wheel_tags::unpublishable(target, wheel));
    }
    symbol_versions::lead_with_most_demanding(target, &mut parts);
    parts.extend(machine::check(diagnosis));
    parts.extend(java::jars_for_other_platforms(diagnosis));
    parts
}

fn only_foreign_candidate(search: &FailedSearch) -> Option<FindingBuilder> {
    let &FailedSearch {
        target,
        asker,
        name,
        ..
    } = search;
    let Cause::Foreign { file } = search.cause else {
        return None;
    };
    let arch = target.tree.file(file)?.elf()?.arch;
    let message = if asker == name {
        format!("{name} is built for {arch}, not {}", target.arch)
    } else {
        format!("{asker} finds only a {name} that is built for {arch}")
    };
    Some(
        search
            .finding(message)
            .detail("found", describe::file(target, file)),
    )
}

/// A wheel's file is held to the wheel's tags, and any other to the system.
fn of_binary(diagnosis: &Diagnosis, binary: &Binary) -> Option<FindingBuilder> {
    match diagnosis.target.owner(&binary.path) {
        Some(package) if package.tags.is_some() => wheel_tags::check(diagnosis, binary, package),
        _ => against_system(diagnosis.target, binary),
    }
}

fn against_system(target: &Target, binary: &Binary) -> Option<FindingBuilder> {
    let elf = &binary.elf;
    let name = paths::file_name(&binary.path);
    let is_program = elf.is_program(name);
    let built_for = if elf.arch == target.arch {
        // A program that lacks its C library is `missing-interpreter`.
        let libc = elf.libc()?;
        if is_program || !has_only_other_libc(target, libc) {
            return None;
        }
        libc.to_string()
    } else {
        elf.arch.to_string()
    };
    // A 64-bit kernel runs its 32-bit sibling's programs, given their loader.
    if elf.arch.is_narrow_sibling_of(target.arch)
        && elf
            .interpreter
            .as_ref()
            .is_none_or(|path| target.tree.file(path).is_some())
    {
        return None;
    }
    let facts = Facts::ForeignBuild {
        is_command: is_program && target.programs().is_command(&binary.path),
    };
    let message = format!(
        "{name} is built for {built_for}, which this {} system does not run",
        target.arch
    );
    Some(FindingBuilder::new(facts, &binary.path, message).name(&built_for))
}

fn has_only_other_libc(target: &Target, libc: Libc) -> bool {
    target.loaders().usual_system(None).is_some()
        && target.loaders().usual_system(Some(libc)).is_none()
}
