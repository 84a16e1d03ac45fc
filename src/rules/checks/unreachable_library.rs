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
    let message = match load.obstacle() {
        // An extension module is asked for under its own name.
        Some(obstacle) if asker == name => describe::closed(target, obstacle),
        _ => format!("{asker} cannot reach {name}, which is installed"),
    };
    let part = search
        .finding(message)
        .detail("found", describe::file(target, file))
        .detail("cause", unreachable::explain(target, trace, load, file));
    Some(match load.obstacle() {
        Some(obstacle) => part
            .blocked_by(obstacle)
            .remedy(Remedy::Permit { path: file.clone() }),
        None => part.remedy(Remedy::Reach(Reach::new(trace, search.load_id, file))),
    })
}
