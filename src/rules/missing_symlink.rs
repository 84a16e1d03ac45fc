use super::{FindingBuilder, Remedy, describe};
use crate::diagnose::{Cause, Diagnosis};
use crate::paths;

/// Libraries that lie in a searched folder under another name.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    diagnosis.failed_searches(|search| {
        let (Cause::OtherName { file }, (asker, name)) = (search.cause, search.names()) else { return None };
        let part =
            search.finding(format!("{asker} asks for {name}, which is there only as {}", paths::file_name(file)));
        Some(
            part.detail("found", describe::file(diagnosis.target, file))
                .remedy(Remedy::Name { path: paths::join(paths::parent(file), name), file: file.clone() }),
        )
    })
}
