//! Files that the loader would pick and fail on, and damaged binaries that nothing asks for.

use crate::base::paths;
use crate::diagnose::{Cause, Diagnosis};
use crate::elf::Arch;
use crate::judge::Facts;
use crate::model::{Binary, Target};
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, Remedy, describe};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(picked_by_loader);
    let reported = diagnosis.files_behind_failed_searches();
    let binaries = diagnosis.binaries();
    for binary in &binaries {
        if !reported.iter().any(|file| **file == *binary.path) {
            parts.extend(damaged(target, binary));
        }
    }
    for binary in &binaries {
        parts.extend(without_execute_bit(target, binary));
    }
    parts
}

fn picked_by_loader(search: &FailedSearch) -> Option<FindingBuilder> {
    let &FailedSearch {
        target,
        asker,
        name,
        ..
    } = search;
    let Cause::Broken { file, why } = search.cause else {
        return None;
    };
    let remedy = remedy(target, file);
    let part = if asker == name {
        search.finding(format!("{name} cannot be loaded"))
    } else {
        search
            .finding(format!("{asker} gets a {name} that cannot be loaded"))
            .remedy(remedy)
    };
    Some(
        part.detail("found", describe::file(target, file))
            .detail("cause", why.clone()),
    )
}

fn remedy(target: &Target, file: &str) -> Remedy {
    match target_of_flattened_link(target, file) {
        Some(meant) => Remedy::Name {
            path: file.to_owned(),
            file: meant,
        },
        None => Remedy::Remove {
            file: file.to_owned(),
        },
    }
}

/// A symlink that was stored as a text file still names the file that it led to.
fn target_of_flattened_link(target: &Target, file: &str) -> Option<String> {
    let path = paths::join(paths::parent(file), &target.tree.text(file)?);
    target.tree.file(&path)?;
    target.tree.real_path(&path)
}

fn damaged(target: &Target, binary: &Binary) -> Option<FindingBuilder> {
    let defect = binary.elf.defect.as_ref()?;
    let name = paths::file_name(&binary.path);
    // A damaged file that nothing could run or load is most often a test sample.
    let is_executable = target
        .tree
        .file(&binary.path)
        .is_some_and(|file| file.is_executable());
    let is_library = paths::split_library(name).is_some();
    let may_be_native = binary.elf.arch == target.arch || binary.elf.arch == Arch::default();
    let facts = Facts::Damaged {
        is_started: target.programs().is_started(&binary.path),
        could_be_used: (is_library || is_executable) && may_be_native,
    };
    let part = FindingBuilder::new(facts, &binary.path, format!("{name} is damaged"));
    Some(part.name(name).detail("cause", defect.clone()))
}

/// An installer gives a wheel's file the mode that the archive states.
fn without_execute_bit(target: &Target, binary: &Binary) -> Option<FindingBuilder> {
    let path = &binary.path;
    let name = paths::file_name(path);
    let is_bundled_program = binary.elf.is_program(name)
        && target.builds().is_native(binary)
        && target.wheel_of(path).is_some();
    if !is_bundled_program || target.tree.file(path)?.is_executable() {
        return None;
    }
    let is_command = paths::parent(path) == paths::join(&target.scope.root, "bin");
    let message = format!("{name} is a program without its execute bit");
    let part = FindingBuilder::new(Facts::NoExecuteBit { is_command }, path, message)
        .name(name)
        .split_by("mode")
        .advise("run `chmod +x` on it before the wheel is packed".to_owned());
    Some(part)
}
