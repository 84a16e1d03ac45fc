use super::{FindingBuilder, Remedy, describe};
use crate::base::paths;
use crate::diagnose::{Cause, Diagnosis, Problem};
use crate::judge::Facts;
use crate::model::{Binary, Target};

/// Files that the loader would pick and fail on, and damaged binaries that nothing asks for.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(|search| {
        let (Cause::Broken { file, why }, (asker, name)) = (search.cause, search.names()) else {
            return None;
        };
        let message = if asker == name {
            format!("{name} cannot be loaded")
        } else {
            format!("{asker} gets a {name} that cannot be loaded")
        };
        // A link that was stored as text still says what it meant.
        let meant = target
            .tree
            .text(file)
            .map(|text| paths::join(paths::parent(file), &text))
            .filter(|path| target.tree.file(path).is_some());
        let remedy = match meant.and_then(|path| target.tree.real_path(&path)) {
            Some(meant) => Remedy::Name {
                path: file.clone(),
                file: meant,
            },
            None => Remedy::Remove { file: file.clone() },
        };
        Some(
            search
                .finding(message)
                .remedy((asker != name).then_some(remedy))
                .detail("found", describe::file(target, file))
                .detail("cause", why.clone()),
        )
    });
    let picked: Vec<String> = diagnosis
        .problems
        .iter()
        .filter_map(Problem::cause)
        .filter_map(|cause| target.tree.real_path(cause.file()?))
        .collect();
    for binary in diagnosis
        .binaries()
        .into_iter()
        .filter(|binary| !picked.iter().any(|file| **file == *binary.path))
    {
        let (Some(defect), name) = (&binary.elf.defect, paths::file_name(&binary.path)) else {
            continue;
        };
        // A damaged file that nothing could run or load is most often a test sample.
        let is_executable = target
            .tree
            .file(&binary.path)
            .is_some_and(|file| file.is_executable());
        let is_used = paths::split_library(name).is_some() || is_executable;
        let is_native = binary.elf.arch == target.arch || binary.elf.arch == Default::default();
        let facts = Facts::Damaged {
            is_started: target.programs().is_started(&binary.path),
            could_be_used: is_used && is_native,
        };
        parts.push(
            FindingBuilder::new(facts, &binary.path, format!("{name} is damaged"))
                .name(name)
                .detail("cause", defect.clone()),
        );
    }
    parts.extend(
        diagnosis
            .binaries()
            .into_iter()
            .filter_map(|binary| without_execute_bit(target, binary)),
    );
    parts
}

/// An installer gives a wheel's file the mode that the archive states.
fn without_execute_bit(target: &Target, binary: &Binary) -> Option<FindingBuilder> {
    let (path, name) = (&binary.path, paths::file_name(&binary.path));
    let is_bundled = binary.elf.is_program(name)
        && target.builds().is_native(binary)
        && target.wheel_of(path).is_some();
    if !is_bundled || target.tree.file(path)?.is_executable() {
        return None;
    }
    let is_command = paths::parent(path) == paths::join(&target.scope.root, "bin");
    let facts = Facts::NoExecuteBit { is_command };
    let part = FindingBuilder::new(
        facts,
        path,
        format!("{name} is a program without its execute bit"),
    );
    Some(
        part.name(name)
            .split_by("mode")
            .advise("run `chmod +x` on it before the wheel is packed".to_owned()),
    )
}
