use super::{FindingBuilder, Remedy, describe};
use crate::base::{paths, text};
use crate::diagnose::LibraryPathComparison;
use crate::diagnose::{Cause, Diagnosis, Displaced, Problem, ProblemKind};
use crate::judge::{Effect, Facts, StepFacts};
use crate::loader::ObjectId;
use crate::simulate::{Trace, family_of, release_of};

/// LD_LIBRARY_PATH displaces the copy shipped with the file that asks, or breaks a process that works without it.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    let caused: Vec<&Problem> = diagnosis
        .problems
        .iter()
        .filter(|problem| problem.from_library_path)
        .collect();
    for LibraryPathComparison {
        configured: trace,
        bare,
        displaced,
    } in &diagnosis.twins
    {
        let broken = caused
            .iter()
            .filter(|problem| std::sync::Arc::ptr_eq(&problem.trace, trace));
        let mut blamed = Vec::new();
        for problem in broken {
            let culprit = displaced
                .iter()
                .find(|each| is_behind(trace, problem, each))
                .or_else(|| {
                    displaced
                        .iter()
                        .find(|each| leads_to(trace, each.got, problem.object))
                })
                .or(displaced.first());
            blamed.extend(culprit.map(|each| each.load));
            parts.extend(breakage(diagnosis, trace, bare, problem, culprit));
        }
        let silent = displaced
            .iter()
            .filter(|each| each.shipped && !blamed.contains(&each.load));
        parts.extend(silent.filter_map(|each| displacement(diagnosis, trace, bare, each, None)));
    }
    parts
}

fn is_behind(trace: &Trace, problem: &Problem, each: &Displaced) -> bool {
    match problem.kind {
        ProblemKind::Versions { provider, .. }
        | ProblemKind::Symbols {
            provider: Some(provider),
            ..
        } if provider == each.got => true,
        ProblemKind::Symbols { provider: None, .. }
            if trace.objects[problem.object]
                .dependencies
                .contains(&each.got) =>
        {
            true
        }
        _ => problem.object == each.got,
    }
}

fn leads_to(trace: &Trace, ancestor: ObjectId, object: ObjectId) -> bool {
    std::iter::successors(Some(object), |id| {
        trace.objects[*id].load.map(|load| trace.loads[load].from)
    })
    .any(|id| id == ancestor)
}

fn breakage(
    diagnosis: &Diagnosis,
    trace: &Trace,
    bare: &Trace,
    problem: &Problem,
    culprit: Option<&Displaced>,
) -> Option<FindingBuilder> {
    let asker = paths::file_name(&problem.path);
    let effect = match &problem.kind {
        ProblemKind::Load {
            cause: Cause::Broken { file, why },
            ..
        } => {
            let message = format!(
                "LD_LIBRARY_PATH gives {asker} a {} that cannot be loaded",
                problem.name
            );
            return Some(
                diagnosis
                    .finding(problem, message)
                    .detail("gets", describe::file(diagnosis.target, file))
                    .detail("cause", why.clone()),
            );
        }
        ProblemKind::Versions { .. } | ProblemKind::Symbols { .. } => {
            format!("{asker} lacks {}", text::list(&problem.lacking(), 2))
        }
        ProblemKind::Load { .. } => format!("{asker} cannot find {}", problem.name),
        _ => format!("{asker} cannot be loaded"),
    };
    let part = displacement(diagnosis, trace, bare, culprit?, Some(problem))?;
    Some(part.names(problem.lacking()).detail("then", effect))
}

fn displacement(
    diagnosis: &Diagnosis,
    trace: &Trace,
    bare: &Trace,
    each: &Displaced,
    breaks: Option<&Problem>,
) -> Option<FindingBuilder> {
    let (target, load) = (diagnosis.target, &trace.loads[each.load]);
    let (asker, got, usual) = (
        &trace.objects[load.from],
        &trace.objects[each.got],
        &bare.objects[each.usual],
    );
    let family = family_of(target, asker)
        .filter(|own| family_of(target, got).is_some_and(|other| std::ptr::eq(*own, other)));
    let release = |object| {
        release_of(target, object).map(|numbers| {
            numbers
                .into_iter()
                .take(family.map_or(3, |f| f.digits))
                .collect::<Vec<_>>()
        })
    };
    let split = family.filter(|_| release(got).is_none() || release(got) != release(usual));
    let step = match breaks.map(|problem| &problem.facts) {
        Some(Facts::Step(step)) => *step,
        _ => StepFacts::new(trace.step_of(each.load)?.context, Effect::Fragile),
    };
    let facts = Facts::Displaced {
        step,
        splits_family: split.is_some(),
    };
    // A system library that is displaced for many programs is one fault, of the file that displaces it.
    let path = if each.shipped { &asker.path } else { &got.path };
    let message = format!(
        "LD_LIBRARY_PATH gives {} another {}",
        paths::file_name(&asker.path),
        load.name
    );
    let part = FindingBuilder::new(facts, path, message)
        .at_load(target, trace, each.load)
        .name(&load.name)
        .split_by(paths::parent(&got.path))
        .remedy(Remedy::Unshadow {
            folder: got.origin.to_string(),
            asker: each.shipped.then(|| asker.path.to_string()),
        })
        .detail("gets", describe::file(target, &got.path))
        .detail("not", describe::file(target, &usual.path))
        .detail(
            "cause",
            each.shipped
                .then(|| "LD_LIBRARY_PATH outranks a RUNPATH".to_owned()),
        )
        .detail(
            "risk",
            split.map(|family| format!("the parts of {} must be of one release", family.name)),
        );
    Some(part)
}
