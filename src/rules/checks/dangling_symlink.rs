//! Library names that are links to nothing.

use crate::diagnose::{Cause, Diagnosis};
use crate::model::Target;
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, Remedy, describe};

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
    let Cause::Dangling { link } = search.cause else {
        return None;
    };
    let cause = why_dangling(target, link)?;
    let other_copy = target
        .binaries
        .named(name)
        .iter()
        .find_map(|path| target.tree.real_path(path));
    let part = search
        .finding(format!("{asker} needs {name}, which is a link to nothing"))
        .remedy(other_copy.map(|file| Remedy::Name {
            path: link.clone(),
            file,
        }))
        .detail("link", describe::file(target, link))
        .detail("cause", cause);
    Some(part)
}

fn why_dangling(target: &Target, link: &str) -> Option<String> {
    let end = target.tree.link_end(link)?;
    Some(match target.tree.removed_by(&end) {
        Some(layer) => format!(
            "it leads to {end}, which {} removed",
            target.layers().name(layer)
        ),
        None if target.tree.entry(&end).is_some() => "it leads into a loop of links".to_owned(),
        None => format!("it leads to {}, which does not exist", target.show(&end)),
    })
}
