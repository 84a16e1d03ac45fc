use super::{Draft, Want, describe};
use crate::paths;
use crate::scenario::{Analysis, Cause};

/// Libraries that lie in a searched folder under another name.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    analysis.misses(|miss| {
        let (Cause::OtherName { file }, (asker, name)) = (miss.cause, miss.names()) else { return None };
        let draft = miss.draft(format!("{asker} asks for {name}, which is there only as {}", paths::file_name(file)));
        Some(
            draft
                .detail("found", describe::file(analysis.target, file))
                .wants(Want::Name { path: paths::join(paths::parent(file), name), file: file.clone() }),
        )
    })
}
