//! Needed or preloaded libraries that are nowhere in the target.

use crate::diagnose::{Cause, Diagnosis};
use crate::loader::LoadKind;
use crate::model::{Extras, Target};
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, describe, host_driver};
use crate::simulate::Action;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = diagnosis.failed_searches(finding);
    parts.extend(host_driver::beyond_capabilities(diagnosis));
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
    let Cause::Absent { near } = search.cause else {
        return None;
    };
    // That is `missing-plugin`.
    if load.kind == LoadKind::Dlopen && trace.step_of(search.load_id)?.action == Action::Plugin {
        return None;
    }
    let resolve = advice_to_resolve(target, &search.problem.path);
    let part = search
        .finding(format!("{asker} needs {name}, which is not installed"))
        .detail("looked", describe::searched(target, trace, load))
        .detail(
            "near",
            near.as_ref().map(|file| describe::file(target, file)),
        )
        .detail("cause", describe::removal(target, name))
        .advise(describe::where_to_get(target, trace, load).or(resolve));
    Some(part)
}

/// For a file of a wheel that was checked without all its requirements.
fn advice_to_resolve(target: &Target, path: &str) -> Option<String> {
    let wheel = target
        .owner(path)
        .filter(|package| package.tags.is_some())?;
    if target
        .requirements()
        .unsupplied(wheel, Extras::None)
        .is_empty()
    {
        return None;
    }
    Some("if one of the wheel's requirements brings it, add --resolve".to_owned())
}
