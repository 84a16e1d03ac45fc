use super::{Draft, Want, describe};
use crate::finding::Severity;
use crate::paths;
use crate::scenario::{Analysis, Cause, Problem};

/// Files that the loader would pick and fail on, and damaged binaries that nothing asks for.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    let mut drafts = analysis.misses(|miss| {
        let (Cause::Broken { file, why }, (asker, name)) = (miss.cause, miss.names()) else { return None };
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
        let want = match meant.and_then(|path| target.tree.real_path(&path)) {
            Some(meant) => Want::Name { path: file.clone(), file: meant },
            None => Want::Remove { file: file.clone() },
        };
        Some(
            miss.draft(message)
                .wants((asker != name).then_some(want))
                .detail("found", describe::file(target, file))
                .detail("cause", why.clone()),
        )
    });
    let picked: Vec<String> = analysis
        .problems
        .iter()
        .filter_map(Problem::cause)
        .filter_map(|cause| target.tree.real_path(cause.file()?))
        .collect();
    for binary in
        target.binaries.all.iter().filter(|binary| analysis.covers(&binary.path) && !picked.contains(&binary.path))
    {
        let (Some(defect), name) = (&binary.elf.defect, paths::file_name(&binary.path)) else { continue };
        // Anywhere else, a damaged file is most often a test sample.
        let is_used = paths::split_library(name).is_some() || paths::parent(&binary.path).ends_with("bin");
        let is_native = binary.elf.arch == target.arch || binary.elf.arch == Default::default();
        let severity = match is_used && is_native {
            _ if target.command.as_ref() == Some(&binary.path) => Severity::Error,
            true => Severity::Warning,
            false => Severity::Note,
        };
        drafts.push(
            Draft::new(severity, &binary.path, format!("{name} is damaged")).name(name).detail("cause", defect.clone()),
        );
    }
    drafts
}
