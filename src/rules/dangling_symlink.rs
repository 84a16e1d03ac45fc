use super::{Draft, Want, describe};
use crate::scenario::{Analysis, Cause};

/// Library names that are links to nothing.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    analysis.misses(|miss| {
        let (Cause::Dangling { link }, (asker, name)) = (miss.cause, miss.names()) else { return None };
        let end = target.tree.link_end(link)?;
        let cause = match target.tree.removed_by(&end) {
            Some(layer) => format!("it leads to {end}, which {} removed", target.layer_name(layer)),
            None if target.tree.entry(&end).is_some() => "it leads into a loop of links".to_owned(),
            None => format!("it leads to {}, which does not exist", target.show(&end)),
        };
        let draft = miss.draft(format!("{asker} needs {name}, which is a link to nothing"));
        let other = target.binaries.named(name).iter().find_map(|path| target.tree.real_path(path));
        let draft = draft.wants(other.map(|file| Want::Name { path: link.clone(), file }));
        Some(draft.detail("link", describe::file(target, link)).detail("cause", cause))
    })
}
