use super::{Draft, Want, describe};
use crate::finding::Severity;
use crate::loader::Id;
use crate::scenario::{Analysis, Cause, Displaced, Problem, Run, Trouble, family_of, release_of};
use crate::{paths, text};

/// LD_LIBRARY_PATH displaces the copy shipped with the file that asks, or breaks a process that works without it.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let without = &analysis.without_library_path;
    for (bare, displaced) in without.runs.iter().zip(&without.displaced) {
        let Some(run) = analysis.twin_of(bare) else { continue };
        let broken =
            analysis.problems.iter().filter(|p| p.from_library_path && std::ptr::eq(&analysis.runs[p.run], run));
        let mut blamed = Vec::new();
        for problem in broken {
            let culprit = displaced
                .iter()
                .find(|each| is_behind(run, problem, each))
                .or_else(|| displaced.iter().find(|each| leads_to(run, each.got, problem.object)))
                .or(displaced.first());
            blamed.extend(culprit.map(|each| each.load));
            drafts.extend(breakage(analysis, run, bare, problem, culprit));
        }
        let silent = displaced.iter().filter(|each| each.shipped && !blamed.contains(&each.load));
        drafts.extend(silent.map(|each| displacement(analysis, run, bare, each, None)));
    }
    drafts
}

fn is_behind(run: &Run, problem: &Problem, each: &Displaced) -> bool {
    match problem.trouble {
        Trouble::Versions { provider, .. } | Trouble::Symbols { provider: Some(provider), .. }
            if provider == each.got =>
        {
            true
        }
        Trouble::Symbols { provider: None, .. } if run.objects[problem.object].dependencies.contains(&each.got) => true,
        _ => problem.object == each.got,
    }
}

fn leads_to(run: &Run, ancestor: Id, object: Id) -> bool {
    std::iter::successors(Some(object), |id| run.objects[*id].load.map(|load| run.loads[load].from))
        .any(|id| id == ancestor)
}

fn breakage(
    analysis: &Analysis,
    run: &Run,
    bare: &Run,
    problem: &Problem,
    culprit: Option<&Displaced>,
) -> Option<Draft> {
    let asker = paths::file_name(&problem.path);
    let effect = match &problem.trouble {
        Trouble::Load { cause: Cause::Broken { file, why }, .. } => {
            let message = format!("LD_LIBRARY_PATH gives {asker} a {} that cannot be loaded", problem.name);
            return Some(
                analysis
                    .draft(problem, message)
                    .detail("gets", describe::file(analysis.target, file))
                    .detail("cause", why.clone()),
            );
        }
        Trouble::Versions { .. } | Trouble::Symbols { .. } => {
            format!("{asker} lacks {}", text::list(&problem.lacking(), 2))
        }
        Trouble::Load { .. } => format!("{asker} cannot find {}", problem.name),
        _ => format!("{asker} cannot be loaded"),
    };
    let draft = displacement(analysis, run, bare, culprit?, Some(problem.severity));
    Some(draft.names(problem.lacking()).detail("then", effect))
}

fn displacement(analysis: &Analysis, run: &Run, bare: &Run, each: &Displaced, breaks: Option<Severity>) -> Draft {
    let (target, load) = (analysis.target, &run.loads[each.load]);
    let (asker, got, usual) = (&run.objects[load.from], &run.objects[each.got], &bare.objects[each.usual]);
    let family =
        family_of(target, asker).filter(|own| family_of(target, got).is_some_and(|other| std::ptr::eq(*own, other)));
    let release = |object| {
        release_of(target, object)
            .map(|numbers| numbers.into_iter().take(family.map_or(3, |f| f.digits)).collect::<Vec<_>>())
    };
    let split = family.filter(|_| release(got).is_none() || release(got) != release(usual));
    let weight = run.step_of(each.load).map_or(Severity::Warning, |step| step.need.broken);
    let severity = if split.is_some() { Severity::Error } else { breaks.unwrap_or(weight.min(Severity::Warning)) };
    // A system library that is displaced for many programs is one fault, of the file that displaces it.
    let path = if each.shipped { &asker.path } else { &got.path };
    let message = format!("LD_LIBRARY_PATH gives {} another {}", paths::file_name(&asker.path), load.name);
    Draft::new(severity, path, message)
        .at_load(target, run, each.load)
        .name(&load.name)
        .split_by(paths::parent(&got.path))
        .wants(Want::Unshadow { folder: got.origin.to_string(), asker: each.shipped.then(|| asker.path.to_string()) })
        .detail("gets", describe::file(target, &got.path))
        .detail("not", describe::file(target, &usual.path))
        .detail("cause", each.shipped.then(|| "LD_LIBRARY_PATH outranks a RUNPATH".to_owned()))
        .detail("risk", split.map(|family| format!("the parts of {} must be of one release", family.name)))
}
