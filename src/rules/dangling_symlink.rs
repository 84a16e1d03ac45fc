use super::{FindingBuilder, Remedy, describe};
use crate::diagnose::{Cause, Diagnosis};

/// Library names that are links to nothing.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    diagnosis.failed_searches(|search| {
        let (Cause::Dangling { link }, (asker, name)) = (search.cause, search.names()) else {
            return None;
        };
        let end = target.tree.link_end(link)?;
        let cause = match target.tree.removed_by(&end) {
            Some(layer) => format!(
                "it leads to {end}, which {} removed",
                target.layers().name(layer)
            ),
            None if target.tree.entry(&end).is_some() => "it leads into a loop of links".to_owned(),
            None => format!("it leads to {}, which does not exist", target.show(&end)),
        };
        let part = search.finding(format!("{asker} needs {name}, which is a link to nothing"));
        let other = target
            .binaries
            .named(name)
            .iter()
            .find_map(|path| target.tree.real_path(path));
        let part = part.remedy(other.map(|file| Remedy::Name {
            path: link.clone(),
            file,
        }));
        Some(
            part.detail("link", describe::file(target, link))
                .detail("cause", cause),
        )
    })
}
