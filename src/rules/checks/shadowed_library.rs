//! LD_LIBRARY_PATH displaces the copy shipped with the file that asks, or breaks a process that works without it.

use std::sync::Arc;

use crate::base::{paths, text};
use crate::catalog::Family;
use crate::diagnose::{Cause, Diagnosis, Displaced, LibraryPathComparison, Problem, ProblemKind};
use crate::judge::{Effect, Facts, StepFacts};
use crate::loader::{Object, ObjectId};
use crate::model::Target;
use crate::rules::{FindingBuilder, Remedy, describe};
use crate::simulate::{Trace, family_of, release_of};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let caused: Vec<&Problem> = diagnosis
        .problems
        .iter()
        .filter(|problem| problem.from_library_path)
        .collect();
    let mut parts = Vec::new();
    for comparison in &diagnosis.comparisons {
        let mut blamed = Vec::new();
        for problem in &caused {
            if Arc::ptr_eq(&problem.trace, &comparison.configured) {
                let culprit = culprit(comparison, problem);
                blamed.extend(culprit.map(|culprit| culprit.load));
                parts.extend(breakage(target, comparison, problem, culprit));
            }
        }
        for displaced in &comparison.displaced {
            if displaced.shipped && !blamed.contains(&displaced.load) {
                parts.extend(displacement(target, comparison, displaced, None));
            }
        }
    }
    parts
}

/// The displaced library that most likely causes the problem.
fn culprit<'a>(comparison: &'a LibraryPathComparison, problem: &Problem) -> Option<&'a Displaced> {
    let trace = &comparison.configured;
    let all = &comparison.displaced;
    all.iter()
        .find(|displaced| is_involved(trace, problem, displaced.got))
        .or_else(|| {
            all.iter()
                .find(|displaced| leads_to(trace, displaced.got, problem.object))
        })
        .or(all.first())
}

/// Whether the library has the problem itself, or should have had what is lacking.
fn is_involved(trace: &Trace, problem: &Problem, library: ObjectId) -> bool {
    if problem.object == library {
        return true;
    }
    match problem.kind {
        ProblemKind::Versions { provider, .. }
        | ProblemKind::Symbols {
            provider: Some(provider),
            ..
        } => provider == library,
        ProblemKind::Symbols { provider: None, .. } => trace.objects[problem.object]
            .dependencies
            .contains(&library),
        _ => false,
    }
}

fn leads_to(trace: &Trace, ancestor: ObjectId, mut object: ObjectId) -> bool {
    while object != ancestor {
        let Some(load) = trace.objects[object].load else {
            return false;
        };
        object = trace.loads[load].from;
    }
    true
}

fn breakage(
    target: &Target,
    comparison: &LibraryPathComparison,
    problem: &Problem,
    culprit: Option<&Displaced>,
) -> Option<FindingBuilder> {
    let asker = paths::file_name(&problem.path);
    if let Some(Cause::Broken { file, why }) = problem.cause() {
        let message = format!(
            "LD_LIBRARY_PATH gives {asker} a {} that cannot be loaded",
            problem.name
        );
        let part = FindingBuilder::of_problem(target, problem, message);
        return Some(
            part.detail("gets", describe::file(target, file))
                .detail("cause", why.clone()),
        );
    }
    let consequence = match &problem.kind {
        ProblemKind::Versions { .. } | ProblemKind::Symbols { .. } => {
            format!("{asker} lacks {}", text::list(&problem.lacking(), 2))
        }
        ProblemKind::Load { .. } => format!("{asker} cannot find {}", problem.name),
        _ => format!("{asker} cannot be loaded"),
    };
    let part = displacement(target, comparison, culprit?, Some(problem))?;
    Some(part.names(problem.lacking()).detail("then", consequence))
}

fn displacement(
    target: &Target,
    comparison: &LibraryPathComparison,
    displaced: &Displaced,
    problem: Option<&Problem>,
) -> Option<FindingBuilder> {
    let trace = &comparison.configured;
    let load = &trace.loads[displaced.load];
    let asker = &trace.objects[load.from];
    let got = &trace.objects[displaced.got];
    let usual = &comparison.bare.objects[displaced.usual];
    let family = split_family(target, asker, got, usual);
    let step = match problem.map(|problem| &problem.facts) {
        Some(Facts::Step(step)) => *step,
        _ => StepFacts::new(trace.step_of(displaced.load)?.context, Effect::Fragile),
    };
    let facts = Facts::Displaced {
        step,
        splits_family: family.is_some(),
    };
    // A system library that is displaced for many programs is one fault, of the file that displaces it.
    let path = if displaced.shipped {
        &asker.path
    } else {
        &got.path
    };
    let message = format!(
        "LD_LIBRARY_PATH gives {} another {}",
        paths::file_name(&asker.path),
        load.name
    );
    let mut part = FindingBuilder::new(facts, path, message)
        .at_load(target, trace, displaced.load)
        .name(&load.name)
        .split_by(paths::parent(&got.path))
        .detail("gets", describe::file(target, &got.path))
        .detail("not", describe::file(target, &usual.path));
    let mut file_with_runpath = None;
    if displaced.shipped {
        file_with_runpath = Some(asker.path.to_string());
        part = part.detail("cause", "LD_LIBRARY_PATH outranks a RUNPATH".to_owned());
    }
    if let Some(family) = family {
        part = part.detail(
            "risk",
            format!("the parts of {} must be of one release", family.name),
        );
    }
    Some(part.remedy(Remedy::Unshadow {
        folder: got.origin.to_string(),
        asker: file_with_runpath,
    }))
}

/// The family of `asker`, if it gets a member that is not known to be of the usual one's release.
fn split_family<'a>(
    target: &'a Target,
    asker: &Object,
    got: &Object,
    usual: &Object,
) -> Option<&'a Family> {
    let family = family_of(target, asker)?;
    if !std::ptr::eq(family, family_of(target, got)?) {
        return None;
    }
    if let Some(release) = release_of(target, got)
        && let Some(usual_release) = release_of(target, usual)
        && release
            .iter()
            .take(family.digits)
            .eq(usual_release.iter().take(family.digits))
    {
        return None;
    }
    Some(family)
}
