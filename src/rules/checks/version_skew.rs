//! Processes that mix releases of a family, or hold two majors of one library.

use std::collections::BTreeMap;

use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::diagnose::Diagnosis;
use crate::judge::Effect;
use crate::loader::{LoadId, Object, ObjectId};
use crate::model::Target;
use crate::rules::{FindingBuilder, describe};
use crate::simulate::{Trace, family_of, release_of};

/// Two majors of one library export hundreds of the same names; unrelated files share a few that the linker adds.
const MOST_SHARED_NAMES: usize = 8;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        let mixed = mixed_families(target, trace);
        if !mixed.is_empty() && !is_mixed_by_library_path(diagnosis, trace) {
            parts.extend(mixed);
        }
        parts.extend(two_majors(target, trace));
    }
    parts
}

/// What LD_LIBRARY_PATH splits is reported by `shadowed-library`.
fn is_mixed_by_library_path(diagnosis: &Diagnosis, trace: &Trace) -> bool {
    let Some(comparison) = diagnosis.comparison_of(trace) else {
        return false;
    };
    let bare = &comparison.bare;
    bare.failure_count() <= trace.failure_count()
        && mixed_families(diagnosis.target, bare).is_empty()
}

fn major(object: &Object) -> Option<u64> {
    let (_, version) = paths::split_library(object.name())?;
    numbers(version).first().copied()
}

/// Libraries that must agree on the first `digits` numbers of their release.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FamilyMajor<'a> {
    name: &'a str,
    digits: usize,
    major: Option<u64>,
}

struct FamilyMember<'a> {
    id: ObjectId,
    object: &'a Object,
    release: Vec<u64>,
}

fn mixed_families(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let mut families = BTreeMap::<FamilyMajor, Vec<FamilyMember>>::new();
    for (id, object) in trace.objects.iter_enumerated() {
        if let Some(family) = family_of(target, object)
            && let Some(release) = release_of(target, object)
        {
            let key = FamilyMajor {
                name: &family.name,
                digits: family.digits,
                major: major(object),
            };
            families.entry(key).or_default().push(FamilyMember {
                id,
                object,
                release,
            });
        }
    }
    let mut parts = Vec::new();
    for (family, members) in &families {
        for (index, later) in members.iter().enumerate() {
            let earlier = members[..index]
                .iter()
                .find(|earlier| family.differ(earlier, later) && must_agree(trace, earlier, later));
            if let Some(earlier) = earlier {
                parts.extend(family.finding(target, trace, earlier, later));
            }
        }
    }
    parts
}

/// Whether they are two different libraries of one installed set, in the process at the same time.
fn must_agree(trace: &Trace, earlier: &FamilyMember, later: &FamilyMember) -> bool {
    let earlier_name = paths::without_hash(earlier.object.name());
    let later_name = paths::without_hash(later.object.name());
    if paths::stem(&earlier_name) == paths::stem(&later_name)
        || !trace.together(earlier.id, later.id)
    {
        return false;
    }
    // Copies that a repair tool has renamed belong to separate sets, unless one loads the other.
    let is_renamed = earlier_name != earlier.object.name() || later_name != later.object.name();
    let mut loads = trace.loads.iter().filter(|load| load.from == earlier.id);
    !is_renamed || loads.any(|load| load.found.is_some_and(|(found, _)| found == later.id))
}

impl FamilyMajor<'_> {
    fn differ(&self, a: &FamilyMember, b: &FamilyMember) -> bool {
        a.release
            .iter()
            .take(self.digits)
            .ne(b.release.iter().take(self.digits))
    }

    fn finding(
        &self,
        target: &Target,
        trace: &Trace,
        earlier: &FamilyMember,
        later: &FamilyMember,
    ) -> Option<FindingBuilder> {
        let message = format!(
            "{} is mixed: {} is {}, and {} is {}",
            self.name,
            earlier.object.name(),
            dotted(&earlier.release),
            later.object.name(),
            dotted(&later.release)
        );
        let step = trace.step_loading(later.object)?;
        let part = FindingBuilder::of_step(step, Effect::Broken, &earlier.object.path, message)?
            .at_object(trace, later.id)
            .names([later.object.name(), earlier.object.name()])
            .detail("one", describe::file(target, &earlier.object.path))
            .detail("other", describe::file(target, &later.object.path));
        Some(part)
    }
}

fn two_majors(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let mut by_stem = BTreeMap::<&str, Vec<ObjectId>>::new();
    for (id, object) in trace.objects.iter_enumerated() {
        if object.elf.soname.is_some() {
            by_stem
                .entry(paths::stem(object.name()))
                .or_default()
                .push(id);
        }
    }
    let mut parts = Vec::new();
    for ids in by_stem.values() {
        for neighbours in ids.windows(2) {
            parts.extend(second_major(target, trace, neighbours[0], neighbours[1]));
        }
    }
    parts
}

fn second_major(
    target: &Target,
    trace: &Trace,
    first_id: ObjectId,
    second_id: ObjectId,
) -> Option<FindingBuilder> {
    let first = &trace.objects[first_id];
    let second = &trace.objects[second_id];
    if !trace.together(first_id, second_id) || major(first)? == major(second)? {
        return None;
    }
    // Versioned symbols keep two majors apart, so these matter only for a family, or where unversioned names collide.
    if family_of(target, first).is_none() && !names_collide(trace, first, second) {
        return None;
    }
    let asker = &trace.objects[trace.loads[second.load?].from];
    let path = if asker.file().is_some() {
        &asker.path
    } else {
        &second.path
    };
    let message = format!(
        "one process loads both {} and {}",
        first.name(),
        second.name()
    );
    let part =
        FindingBuilder::of_step(trace.step_loading(second)?, Effect::Fragile, path, message)?
            .at_object(trace, second_id)
            .names([first.name(), second.name()])
            .detail("one", describe::file(target, &first.path))
            .detail("other", describe::file(target, &second.path));
    Some(part)
}

/// Libraries share a scope when one step loads both.
fn names_collide(trace: &Trace, first: &Object, second: &Object) -> bool {
    // The program and its loader have no load of their own, and belong to the step of the first one.
    let Some(first_step) = trace.step_of(first.load.unwrap_or(LoadId::new(0))) else {
        return false;
    };
    trace
        .step_loading(second)
        .is_some_and(|step| std::ptr::eq(step, first_step))
        && first.elf.symbols.clashes_with(&second.elf.symbols) > MOST_SHARED_NAMES
}
