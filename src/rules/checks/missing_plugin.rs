//! Libraries that a file is known to `dlopen`, and that are nowhere in the target.

use crate::diagnose::{Cause, Diagnosis};
use crate::loader::LoadKind;
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, describe, module_folders};
use crate::simulate::{Action, Evidence, listed_plugin};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = diagnosis.failed_searches(finding);
    parts.extend(module_folders::left_behind(diagnosis));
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
    let step = trace.step_of(search.load_id)?;
    if load.kind != LoadKind::Dlopen || step.action != Action::Plugin {
        return None;
    }
    let evidence = match step.context.evidence {
        Evidence::Note => Some("its .note.dlopen declares it".to_owned()),
        Evidence::CallSite => Some("its code passes this name to dlopen".to_owned()),
        Evidence::Configuration => listed_plugin(target, trace, step).map(|plugin| plugin.why),
        _ => Some("it is one of a set that is opened at run time".to_owned()),
    };
    let part = search
        .finding(format!("{asker} opens {name}, which is not installed"))
        .detail("cause", evidence)
        .detail(
            "near",
            near.as_ref().map(|file| describe::file(target, file)),
        )
        .advise(target.catalog.managed.dotnet.icu.advice_for(asker, name))
        .advise(describe::where_to_get(target, trace, load));
    Some(part)
}
