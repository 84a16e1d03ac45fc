//! Libraries that are in the target, off the search path of the file that asks for them.

use crate::diagnose::{Cause, Diagnosis};
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, Reach, Remedy, describe, host_driver, unreachable};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = diagnosis.failed_searches(finding);
    parts.extend(host_driver::out_of_sight(diagnosis));
    parts
}

fn finding(search: &FailedSearch) -> Option<FindingBuilder> {
    let &FailedSearch {
        target,
        trace,
        load,
        asker,
        name,
        ..
    } = search;
    let Cause::Unreachable { file } = search.cause else {
        return None;
    };
    let remedy = match load.obstacle() {
        Some(_) => Remedy::Permit { path: file.clone() },
        None => Remedy::Reach(Reach::new(trace, search.load_id, file)),
    };
    let part = search
        .finding(format!("{asker} cannot reach {name}, which is installed"))
        .detail("found", describe::file(target, file))
        .detail("cause", unreachable::explain(target, trace, load, file))
        .remedy(remedy);
    Some(part)
}
