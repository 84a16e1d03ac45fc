//! Imports that load, or load the right copy, only after or before an unrelated import.

use crate::base::text;
use crate::diagnose::{Cause, Diagnosis, OrderConflict};
use crate::judge::Facts;
use crate::loader::ObjectId;
use crate::model::Target;
use crate::rules::problems::FailedSearch;
use crate::rules::{FindingBuilder, Reach, Remedy, describe, unreachable};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = diagnosis.failed_searches(needs_earlier_import);
    for conflict in &diagnosis.order_conflicts {
        parts.push(harmed_by_earlier_import(diagnosis.target, conflict));
    }
    parts
}

fn needs_earlier_import(search: &FailedSearch) -> Option<FindingBuilder> {
    let &FailedSearch {
        target,
        trace,
        asker,
        name,
        ..
    } = search;
    let Cause::NotYetImported { file, module } = search.cause else {
        return None;
    };
    let reach = Reach {
        module: Some(module.clone()),
        ..Reach::new(trace, search.load_id, file)
    };
    let part = search
        .finding(format!(
            "{asker} finds {name} only if `import {module}` came first"
        ))
        .detail("found", describe::file(target, file))
        .detail(
            "cause",
            unreachable::explain(target, trace, search.load, file),
        )
        .remedy(Remedy::Reach(reach));
    Some(part)
}

fn harmed_by_earlier_import(target: &Target, conflict: &OrderConflict) -> FindingBuilder {
    let OrderConflict {
        first,
        second,
        soname,
        ..
    } = conflict;
    let part = if let Some(problem) = &conflict.problem {
        let message =
            format!("`import {second}` fails after `import {first}`, which loads another {soname}");
        FindingBuilder::of_avoided_problem(target, problem, message)
            .detail("lacks", text::list(&problem.lacking(), 3))
    } else {
        let message =
            format!("`import {second}` gets another release of {soname} after `import {first}`");
        FindingBuilder::new(Facts::ReleaseByOrder, &conflict.wanted, message)
            .at_object(&conflict.trace, ObjectId::PROGRAM)
    };
    part.detail("gets", describe::file(target, &conflict.loaded))
        .detail("wants", describe::file(target, &conflict.wanted))
        .name(soname)
        .split_by(&conflict.loaded)
        .advise(format!("import {second} before {first}"))
}
