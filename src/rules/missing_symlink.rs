use super::builder::FailedSearch;
use super::{FindingBuilder, Remedy, describe};
use crate::base::paths;
use crate::diagnose::{Cause, Diagnosis};
use crate::loader::LoadKind;
use crate::model::Target;

/// The name by which a file that was linked with musl's own toolchain needs its C library.
const MUSL: &str = "libc.so";
const GLIBC: &str = "libc.so.6";

/// Libraries that lie in a searched folder under another name.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    diagnosis.failed_searches(|search| finding(diagnosis.target, search))
}

fn finding(target: &Target, search: &FailedSearch) -> Option<FindingBuilder> {
    let Cause::OtherName { file } = search.cause else {
        return None;
    };
    let (asker, name) = search.names();
    let other_name = paths::file_name(file);
    let part = search.finding(format!(
        "{asker} asks for {name}, which is there only as {other_name}"
    ));
    let part = part.detail("found", describe::file(target, file));

    // A linker records the SONAME. A file with another one is another library, and its symbols may match in name alone.
    let is_linked = search.trace.loads[search.load].kind == LoadKind::Needed;
    let soname = target
        .tree
        .file(file)
        .and_then(|file| file.elf()?.soname.as_deref());
    Some(match soname {
        Some(GLIBC) if is_linked && name == MUSL => part
            .detail("cause", format!("{asker} was linked with musl, and glibc cannot stand in for that"))
            .advise(format!("use a build of {asker} for glibc")),
        Some(soname) if is_linked && soname != name => part.advise(format!(
            "link {asker} with {soname}; a symlink named {name} will do only if the two libraries have one ABI"
        )),
        _ => part.remedy(Remedy::Name { path: paths::join(paths::parent(file), name), file: file.clone() }),
    })
}
