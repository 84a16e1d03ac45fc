//! Libraries that lie in a searched folder under another name.

use crate::base::paths;
use crate::diagnose::{Cause, Diagnosis};
use crate::loader::LoadKind;
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, Remedy, describe};

/// The name by which a file that was linked with musl's own toolchain needs its C library.
const MUSL: &str = "libc.so";
const GLIBC: &str = "libc.so.6";

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    diagnosis.failed_searches(finding)
}

fn finding(search: &FailedSearch) -> Option<FindingBuilder> {
    let &FailedSearch {
        target,
        asker,
        name,
        ..
    } = search;
    let Cause::OtherName { file } = search.cause else {
        return None;
    };
    let other_name = paths::file_name(file);
    let part = search
        .finding(format!(
            "{asker} asks for {name}, which is there only as {other_name}"
        ))
        .detail("found", describe::file(target, file));

    // A linker records the SONAME. A file with another one is another library, and its symbols may match in name alone.
    let is_linked = search.load.kind == LoadKind::Needed;
    let soname = target
        .tree
        .file(file)
        .and_then(|file| file.elf()?.soname.as_deref());
    if is_linked && name == MUSL && soname == Some(GLIBC) {
        let cause = format!("{asker} was linked with musl, and glibc cannot stand in for that");
        return Some(
            part.detail("cause", cause)
                .advise(format!("use a build of {asker} for glibc")),
        );
    }
    if is_linked
        && let Some(soname) = soname
        && soname != name
    {
        let caveat =
            format!("a symlink named {name} will do only if the two libraries have one ABI");
        return Some(part.advise(format!("link {asker} with {soname}; {caveat}")));
    }
    Some(part.remedy(Remedy::Name {
        path: paths::join(paths::parent(file), name),
        file: file.clone(),
    }))
}
