use std::collections::BTreeMap;

use super::{Draft, describe};
use crate::finding::Severity;
use crate::loader::Id;
use crate::model::Target;
use crate::paths;
use crate::scenario::{Analysis, Run, family_of, release_of};
use crate::text::{dotted, numbers};

/// Processes that mix releases of a family, or hold two majors of one library.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let (target, mut drafts) = (analysis.target, Vec::new());
    for run in &analysis.runs {
        let mixed = mixed_families(target, run);
        // What LD_LIBRARY_PATH splits is `shadowed-library`.
        let mut bare = analysis.without_library_path.runs.iter().filter(|_| !mixed.is_empty());
        let bare = bare.find(|bare| bare.entry.number == run.entry.number);
        let is_its_doing =
            bare.is_some_and(|bare| bare.failures() <= run.failures() && mixed_families(target, bare).is_empty());
        drafts.extend(mixed.into_iter().filter(|_| !is_its_doing).chain(two_majors(target, run)));
    }
    drafts
}

/// How much the object's loading matters to this entry point; `None` where it only sets the stage.
fn weight(run: &Run, id: Id) -> Option<Severity> {
    run.step_of(run.objects[id].load?).filter(|step| !step.excused).map(|step| step.need.broken)
}

fn major(name: &str) -> Option<u64> {
    numbers(paths::split_library(name)?.1).first().copied()
}

fn mixed_families(target: &Target, run: &Run) -> Vec<Draft> {
    let mut sets = BTreeMap::<_, Vec<(Id, Vec<u64>)>>::new();
    for (id, object) in run.objects.iter().enumerate() {
        if let Some((family, release)) =
            family_of(target, object).and_then(|family| Some((family, release_of(target, object)?)))
        {
            sets.entry((&family.name, family.digits, major(object.name()))).or_default().push((id, release));
        }
    }
    let mut drafts = Vec::new();
    for ((family, digits, _), members) in sets {
        for (at, (id, release)) in members.iter().enumerate() {
            let object = &run.objects[*id];
            let differs = |(other, theirs): &&(Id, Vec<u64>)| {
                // Copies that a repair tool has renamed belong to separate sets.
                let is_sibling = paths::stem(&paths::without_hash(run.objects[*other].name()))
                    != paths::stem(&paths::without_hash(object.name()));
                let is_renamed = |id: Id| paths::without_hash(run.objects[id].name()) != run.objects[id].name();
                let is_linked = run
                    .loads
                    .iter()
                    .any(|load| load.from == *other && load.found.is_some_and(|(found, _)| found == *id));
                let one_set = is_linked || !(is_renamed(*other) || is_renamed(*id));
                is_sibling
                    && one_set
                    && run.together(*other, *id)
                    && theirs.iter().take(digits).ne(release.iter().take(digits))
            };
            if let (Some((other, theirs)), Some(severity)) = (members[..at].iter().find(differs), weight(run, *id)) {
                let first = &run.objects[*other];
                let message = format!(
                    "{family} is mixed: {} is {}, and {} is {}",
                    first.name(),
                    dotted(theirs),
                    object.name(),
                    dotted(release)
                );
                let draft =
                    Draft::new(severity, &first.path, message).at_object(run, *id).names([object.name(), first.name()]);
                drafts.push(
                    draft
                        .detail("one", describe::file(target, &first.path))
                        .detail("other", describe::file(target, &object.path)),
                );
            }
        }
    }
    drafts
}

/// Versioned symbols keep two majors apart, so these matter only for a family, or where unversioned names collide.
fn two_majors(target: &Target, run: &Run) -> Vec<Draft> {
    let mut stems = BTreeMap::<&str, Vec<Id>>::new();
    for (id, object) in run.objects.iter().enumerate().filter(|(_, object)| object.elf.soname.is_some()) {
        stems.entry(paths::stem(object.name())).or_default().push(id);
    }
    let pairs = stems.values().flat_map(|ids| ids.iter().zip(&ids[1..])).filter(|(a, b)| run.together(**a, **b));
    let draft = |(a, b): (&Id, &Id)| {
        let (first, second) = (&run.objects[*a], &run.objects[*b]);
        let same_scope =
            || run.step_of(first.load.unwrap_or(0)).zip(run.step_of(second.load?)).map(|(a, b)| std::ptr::eq(a, b));
        let collide = || same_scope() == Some(true) && first.elf.symbols.clashes_with(&second.elf.symbols) > 8;
        let is_skew =
            major(first.name())? != major(second.name())? && (family_of(target, first).is_some() || collide());
        let asker = &run.objects[run.loads[second.load.filter(|_| is_skew)?].from];
        let message = format!("one process loads both {} and {}", first.name(), second.name());
        let path = if asker.file().is_some() { &asker.path } else { &second.path };
        let draft = Draft::new(weight(run, *b)?.min(Severity::Warning), path, message)
            .at_object(run, *b)
            .names([first.name(), second.name()]);
        Some(
            draft
                .detail("one", describe::file(target, &first.path))
                .detail("other", describe::file(target, &second.path)),
        )
    };
    pairs.filter_map(draft).collect()
}
