use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{FindingBuilder, describe};
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::Runtime;
use crate::diagnose::Diagnosis;
use crate::judge::{Effect, Facts};
use crate::loader::{Object, ObjectId, Outcome};
use crate::model::Target;
use crate::simulate::{Action, Evidence, Trace};

/// Two copies of one library in a process, and two runtimes that must each be alone.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts: Vec<FindingBuilder> = diagnosis
        .traces
        .iter()
        .flat_map(|trace| copies(target, trace))
        .collect();
    let mut traces: Vec<&Trace> = diagnosis.traces.iter().map(|trace| &**trace).collect();
    traces.sort_by_key(|trace| (std::cmp::Reverse(trace.priority), trace.sources.len()));
    let (mut known, mut held) = (
        FxHashMap::<&Name, Vec<usize>>::default(),
        BTreeMap::<usize, Vec<Held>>::new(),
    );
    for trace in traces {
        for (id, object) in trace
            .objects
            .iter_enumerated()
            .filter(|(id, _)| is_loaded_for_real(trace, *id))
        {
            let runtimes = target.catalog.runtimes.iter().enumerate();
            let kinds = known.entry(&object.path).or_insert_with(|| {
                runtimes
                    .filter(|(_, own)| is_part(target, own, object))
                    .map(|own| own.0)
                    .collect()
            });
            kinds.iter().for_each(|kind| {
                held.entry(*kind)
                    .or_default()
                    .push(Held { trace, id, object })
            });
        }
    }
    for (kind, held) in held {
        parts.extend(rivals(diagnosis, &target.catalog.runtimes[kind], &held));
    }
    parts
}

/// Not merely by a guess, nor because each library is opened once.
fn is_loaded_for_real(trace: &Trace, id: ObjectId) -> bool {
    // A failed attempt keeps nothing, even where the step went on to another name.
    let has_dropped_it = |outcome: &Outcome| {
        outcome.failed
            && trace.objects[id]
                .load
                .is_some_and(|load| outcome.loads.contains(&load))
    };
    trace.step_loading(&trace.objects[id]).is_some_and(|step| {
        let is_alone = step
            .open
            .is_some_and(|open| trace.entry.opens[open].module.is_none());
        step.counts()
            && !step.outcomes.iter().any(has_dropped_it)
            && !is_alone
            && step.action != Action::Open
            && !matches!(
                step.context.evidence,
                Evidence::Strings | Evidence::CallSite
            )
    })
}

fn copies(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let (mut firsts, mut parts) = (FxHashMap::<&Name, ObjectId>::default(), Vec::new());
    for (id, second) in trace
        .objects
        .iter_enumerated()
        .filter(|(_, object)| !object.elf.python_module)
    {
        let Some((soname, file)) = second.elf.soname.as_ref().zip(second.file()) else {
            continue;
        };
        let earlier = firsts.entry(soname).or_insert(id);
        if !trace.together(*earlier, id) {
            *earlier = id;
        }
        let first = &trace.objects[*earlier];
        let is_judged = |id| {
            is_loaded_for_real(trace, id)
                || trace
                    .step_loading(&trace.objects[id])
                    .is_some_and(|step| step.action == Action::Start)
        };
        if *earlier == id
            || !is_judged(*earlier)
            || !is_loaded_for_real(trace, id)
            || target.catalog.may_coexist(soname)
        {
            continue;
        }
        let Some(is_same) = first.file().map(|own| own.same_build(file)) else {
            continue;
        };
        let (cause, advice) = match is_same
            && paths::parent(&first.path) == paths::parent(&second.path)
        {
            true => (
                "its links have become copies, which the loader takes for two libraries",
                "ship it under one name, and open it by that",
            ),
            false => (
                "one is opened by its path, which the loader does not compare with the SONAMEs that it has",
                "open it by its SONAME, or keep one copy",
            ),
        };
        let message = format!("one process loads two copies of {soname}");
        let part = trace
            .step_loading(second)
            .and_then(|step| FindingBuilder::of_step(step, Effect::Fragile, &second.path, message));
        parts.extend(part.map(|part| {
            let part = part
                .at_object(trace, id)
                .name(soname)
                .detail("other", describe::file(target, &first.path));
            part.detail("cause", cause.to_owned())
                .detail("then", "each copy has its own state".to_owned())
                .advise(advice.to_owned())
        }));
    }
    parts
}

/// A runtime's library in one process.
struct Held<'a> {
    trace: &'a Trace,
    id: ObjectId,
    object: &'a Object,
}

fn is_member(runtime: &Runtime, object: &Object) -> bool {
    runtime
        .libraries
        .matches(&paths::without_hash(object.name()))
        && runtime
            .export
            .as_ref()
            .is_none_or(|name| object.elf.symbols.exports(name))
}

fn is_part(target: &Target, runtime: &Runtime, object: &Object) -> bool {
    let is_settled = || {
        runtime
            .unless
            .as_ref()
            .is_some_and(|name| target.variables.get(name).is_some())
    };
    object.file().is_some()
        && (is_member(runtime, object) || runtime.against.matches(object.name()))
        && !is_settled()
}

fn rivals(diagnosis: &Diagnosis, runtime: &Runtime, held: &[Held]) -> Vec<FindingBuilder> {
    let (target, mut seen, mut parts) = (diagnosis.target, FxHashSet::default(), Vec::new());
    // With one SONAME, the second is not loaded, or is a mere copy.
    let clash = |a: &Held, b: &Held| {
        a.object.name() != b.object.name()
            && (runtime.against.is_empty()
                || is_member(runtime, a.object) != is_member(runtime, b.object))
    };
    let mut add = |first: &Held, second: &Held, part: Option<FindingBuilder>| {
        let mut files = [first, second].map(|own| own.object.path.clone());
        files.sort();
        parts.extend(part.filter(|_| seen.insert(files)).map(|part| {
            let part = part
                .at_object(second.trace, second.id)
                .names([second.object.name(), first.object.name()]);
            let part = part
                .detail("other", describe::file(target, &first.object.path))
                .detail("then", runtime.then.clone());
            part.advise(format!(
                "install builds that share one {}, or that need none",
                runtime.name
            ))
        }));
    };
    for process in held.chunk_by(|a, b| std::ptr::eq(a.trace, b.trace)) {
        for (first, second) in process
            .iter()
            .zip(1..)
            .flat_map(|(first, next)| process[next..].iter().map(move |second| (first, second)))
        {
            if clash(first, second) && first.trace.together(first.id, second.id) {
                let message = format!(
                    "one process loads two {} runtimes, {} and {}",
                    runtime.name,
                    first.object.name(),
                    second.object.name()
                );
                add(
                    first,
                    second,
                    second.trace.step_loading(second.object).and_then(|step| {
                        FindingBuilder::of_step(step, Effect::Fragile, &second.object.path, message)
                    }),
                );
            }
        }
    }
    let mut files = FxHashSet::default();
    let is_apart = diagnosis.is_whole() && runtime.against.is_empty();
    let imported: Vec<&Held> = held
        .iter()
        .filter(|own| {
            is_apart
                && own.trace.entry.single_import().is_some()
                && files.insert((&own.trace.entry.host, &own.object.path))
        })
        .collect();
    for (first, second) in imported
        .iter()
        .zip(1..)
        .flat_map(|(first, next)| imported[next..].iter().map(move |second| (first, second)))
    {
        let (a, b) = (&first.trace.entry, &second.trace.entry);
        if clash(first, second) && a.host == b.host && a.name != b.name {
            let message = format!(
                "`{}` and `{}` each bring their own {}",
                a.name, b.name, runtime.name
            );
            add(
                first,
                second,
                Some(FindingBuilder::new(
                    Facts::RuntimesApart,
                    &second.object.path,
                    message,
                )),
            );
        }
    }
    parts
}
