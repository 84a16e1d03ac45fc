use std::collections::BTreeMap;

use super::{FindingBuilder, describe};
use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::diagnose::Diagnosis;
use crate::judge::Effect;
use crate::loader::{LoadId, ObjectId};
use crate::model::Target;
use crate::simulate::{Trace, family_of, release_of};

/// Processes that mix releases of a family, or hold two majors of one library.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    for trace in &diagnosis.traces {
        let mixed = mixed_families(target, trace);
        // What LD_LIBRARY_PATH splits is `shadowed-library`.
        let bare = diagnosis
            .twins_of(trace)
            .filter(|_| !mixed.is_empty())
            .map(|twins| &twins.bare);
        let is_its_doing = bare.is_some_and(|bare| {
            bare.failure_count() <= trace.failure_count() && mixed_families(target, bare).is_empty()
        });
        parts.extend(
            mixed
                .into_iter()
                .filter(|_| !is_its_doing)
                .chain(two_majors(target, trace)),
        );
    }
    parts
}

/// Two majors of one library export hundreds of the same names; unrelated files share a few that the linker adds.
const MOST_SHARED_NAMES: usize = 8;

/// For what is wrong with the step that loads the object.
fn finding(
    trace: &Trace,
    id: ObjectId,
    effect: Effect,
    path: &str,
    message: String,
) -> Option<FindingBuilder> {
    let step = trace.step_loading(&trace.objects[id])?;
    Some(FindingBuilder::of_step(step, effect, path, message)?.at_object(trace, id))
}

fn major(name: &str) -> Option<u64> {
    numbers(paths::split_library(name)?.1).first().copied()
}

fn mixed_families(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let mut sets = BTreeMap::<_, Vec<(ObjectId, Vec<u64>)>>::new();
    for (id, object) in trace.objects.iter_enumerated() {
        if let Some((family, release)) =
            family_of(target, object).and_then(|family| Some((family, release_of(target, object)?)))
        {
            sets.entry((&family.name, family.digits, major(object.name())))
                .or_default()
                .push((id, release));
        }
    }
    let mut parts = Vec::new();
    for ((family, digits, _), members) in sets {
        for (at, (id, release)) in members.iter().enumerate() {
            let object = &trace.objects[*id];
            let differs = |(other, theirs): &&(ObjectId, Vec<u64>)| {
                // Copies that a repair tool has renamed belong to separate sets.
                let is_sibling = paths::stem(&paths::without_hash(trace.objects[*other].name()))
                    != paths::stem(&paths::without_hash(object.name()));
                let is_renamed = |id: ObjectId| {
                    paths::without_hash(trace.objects[id].name()) != trace.objects[id].name()
                };
                let is_linked = trace.loads.iter().any(|load| {
                    load.from == *other && load.found.is_some_and(|(found, _)| found == *id)
                });
                let one_set = is_linked || !(is_renamed(*other) || is_renamed(*id));
                is_sibling
                    && one_set
                    && trace.together(*other, *id)
                    && theirs.iter().take(digits).ne(release.iter().take(digits))
            };
            if let Some((other, theirs)) = members[..at].iter().find(differs) {
                let first = &trace.objects[*other];
                let message = format!(
                    "{family} is mixed: {} is {}, and {} is {}",
                    first.name(),
                    dotted(theirs),
                    object.name(),
                    dotted(release)
                );
                let Some(part) = finding(trace, *id, Effect::Broken, &first.path, message) else {
                    continue;
                };
                let part = part.names([object.name(), first.name()]);
                parts.push(
                    part.detail("one", describe::file(target, &first.path))
                        .detail("other", describe::file(target, &object.path)),
                );
            }
        }
    }
    parts
}

/// Versioned symbols keep two majors apart, so these matter only for a family, or where unversioned names collide.
fn two_majors(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let mut stems = BTreeMap::<&str, Vec<ObjectId>>::new();
    for (id, object) in trace
        .objects
        .iter_enumerated()
        .filter(|(_, object)| object.elf.soname.is_some())
    {
        stems
            .entry(paths::stem(object.name()))
            .or_default()
            .push(id);
    }
    let pairs = stems
        .values()
        .flat_map(|ids| ids.iter().zip(&ids[1..]))
        .filter(|(a, b)| trace.together(**a, **b));
    let part = |(a, b): (&ObjectId, &ObjectId)| {
        let (first, second) = (&trace.objects[*a], &trace.objects[*b]);
        let same_scope = || {
            trace
                .step_of(first.load.unwrap_or(LoadId::new(0)))
                .zip(trace.step_loading(second))
                .map(|(a, b)| std::ptr::eq(a, b))
        };
        let collide = || {
            same_scope() == Some(true)
                && first.elf.symbols.clashes_with(&second.elf.symbols) > MOST_SHARED_NAMES
        };
        let is_skew = major(first.name())? != major(second.name())?
            && (family_of(target, first).is_some() || collide());
        let asker = &trace.objects[trace.loads[second.load.filter(|_| is_skew)?].from];
        let message = format!(
            "one process loads both {} and {}",
            first.name(),
            second.name()
        );
        let path = if asker.file().is_some() {
            &asker.path
        } else {
            &second.path
        };
        let part = finding(trace, *b, Effect::Fragile, path, message)?
            .names([first.name(), second.name()]);
        Some(
            part.detail("one", describe::file(target, &first.path))
                .detail("other", describe::file(target, &second.path)),
        )
    };
    pairs.filter_map(part).collect()
}
