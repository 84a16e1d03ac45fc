//! Loads that fail now, and succeed after a simulated `ldconfig`.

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
    let Cause::StaleCache { file } = search.cause else {
        return None;
    };
    let cache = &search.trace.system.as_ref()?.cache_path;
    let part = search
        .finding(format!("{asker} cannot find {name} until ldconfig is run"))
        .detail("found", describe::file(target, file))
        .detail("cause", why_stale(target, cache))
        .remedy(Remedy::Ldconfig);
    Some(part)
}

fn why_stale(target: &Target, cache: &str) -> String {
    if target.tree.file(cache).is_none() {
        return format!("there is no {cache}");
    }
    match target.layers().of(cache) {
        Some(layer) => format!("{cache} was last written in {layer}"),
        None => format!("{cache} was written before it came"),
    }
}
