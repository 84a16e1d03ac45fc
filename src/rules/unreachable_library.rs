use super::{FindingBuilder, Reach, Remedy, describe, host_driver};
use crate::diagnose::{Cause, Diagnosis};

/// Libraries that are in the target, off the search path of the file that asks for them.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(|search| {
        let (Cause::Unreachable { file }, (asker, name)) = (search.cause, search.names()) else {
            return None;
        };
        let part = search.finding(format!("{asker} cannot reach {name}, which is installed"));
        let cause =
            describe::why_unreachable(target, search.trace, &search.trace.loads[search.load], file);
        let remedy = match search.trace.loads[search.load].obstacle() {
            Some(_) => Remedy::Permit { path: file.clone() },
            None => Remedy::Reach(Reach::new(search.trace, search.load, file)),
        };
        Some(
            part.detail("found", describe::file(target, file))
                .detail("cause", cause)
                .remedy(remedy),
        )
    });
    parts.extend(host_driver::out_of_sight(diagnosis));
    parts
}
