//! Imported symbols that nothing in scope defines, here or on another Python that the wheel installs on.

mod libraries;
mod local_caller;
mod python_api;
mod wording;

use crate::base::paths;
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::model::Target;
use crate::rules::{FindingBuilder, describe, other_pythons};
use crate::simulate::ImportFailure;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for problem in diagnosis.direct_problems() {
        parts.extend(unbound_by_loader(target, problem));
    }
    for problem in diagnosis.direct_problems() {
        parts.extend(looked_up_by_python(target, problem));
    }
    for trace in &diagnosis.traces {
        parts.extend(local_caller::findings(target, trace));
    }
    for file in other_pythons::loaded_files(diagnosis) {
        parts.extend(python_api::on_other_pythons(target, &file));
    }
    parts
}

fn unbound_by_loader(target: &Target, problem: &Problem) -> Option<FindingBuilder> {
    let ProblemKind::Symbols {
        symbols,
        provider,
        deferred,
    } = &problem.kind
    else {
        return None;
    };
    let provider = provider.map(|id| &problem.trace.objects[id]);
    let part = python_api::on_this_python(target, problem, symbols)
        .unwrap_or_else(|| libraries::finding(target, problem, symbols, provider))
        .names(symbols);
    if *deferred {
        return Some(part.detail(
            "then",
            "it loads, and the process dies at the first such call".to_owned(),
        ));
    }
    Some(part)
}

/// A function that Python code looks up in a library.
fn looked_up_by_python(target: &Target, problem: &Problem) -> Option<FindingBuilder> {
    let ProblemKind::Import(ImportFailure::NoFunction { library, .. }) = &problem.kind else {
        return None;
    };
    let file = paths::file_name(library);
    let part = wording::finding(
        target,
        problem,
        &[problem.name.to_string()],
        &format!("{file} lacks"),
    )
    .name(&problem.name)
    .detail("found", describe::file(target, library))
    .advise(format!("install a release of {file} that has it"));
    Some(part)
}
