//! Whose definitions answer a library's calls to its own functions.
//!
//! The loader looks in the global scope first, so a library there, the captor, answers such calls of a later one, the
//! victim, if it defines the same names.

use indexmap::IndexSet;
use indexmap::set::Slice;

use crate::base::paths;
use crate::elf::{Import, Libc};
use crate::loader::{LoadKind, Object, ObjectId};
use crate::model::{Manager, Target};
use crate::simulate::{Action, Evidence, Step, Trace};

/// Calls of `victim` that go to `captor`.
pub struct Capture {
    pub victim: ObjectId,
    pub captor: ObjectId,
    pub count: usize,
    /// Those of the functions whose names were kept.
    pub names: Vec<String>,
}

/// Whether the step is known to be made, and with its flags.
fn is_certain(step: &Step) -> bool {
    step.context.evidence == Evidence::Execution
        && step.action != Action::Open
        && !step.load_failed()
}

/// The objects that the step makes visible to all.
fn promoted(trace: &Trace, step: &Step) -> IndexSet<ObjectId> {
    let mut scope = IndexSet::new();
    let is_global = step.mode.global || step.action == Action::Start;
    if !is_global || !is_certain(step) {
        return scope;
    }
    scope.extend(step.outcomes.last().and_then(|last| last.object));
    for load in step
        .outcomes
        .iter()
        .flat_map(|outcome| &trace.loads[outcome.loads.clone()])
    {
        if let (LoadKind::Preload, Some((object, _))) = (load.kind, load.found) {
            scope.insert(object);
        }
    }
    let mut next = 0;
    while let Some(id) = scope.get_index(next) {
        scope.extend(&trace.objects[*id].dependencies);
        next += 1;
    }
    scope
}

/// What the entry point's imports leave visible to whatever is imported next, beyond the interpreter's own.
pub fn left_global(trace: &Trace) -> impl Iterator<Item = &Object> {
    let imports = trace
        .steps
        .iter()
        .filter(|step| step.action != Action::Start);
    let objects = imports
        .flat_map(|step| promoted(trace, step))
        .map(|id| &trace.objects[id]);
    objects.filter(|object| object.is_live())
}

/// The calls of `victim` that `captor` would answer, unless the two are meant to go together.
pub fn at_risk<'a>(target: &Target, victim: &'a Object, captor: &Object) -> Vec<Import<'a>> {
    let calls = victim.elf.symbols.calls_answered_by(&captor.elf.symbols);
    if calls.is_empty() || are_made_to_fit(target, victim, captor) {
        return Vec::new();
    }
    calls
}

fn are_made_to_fit(target: &Target, victim: &Object, captor: &Object) -> bool {
    let (Some(victim_file), Some(captor_file)) = (victim.file(), captor.file()) else {
        return true;
    };
    are_one_product(target, victim, captor)
        || victim_file.same_build(captor_file)
        || links(victim, captor)
        || links(captor, victim)
        || target.catalog.may_coexist(victim.name())
        || is_on_every_system(target, captor.name())
}

/// A distribution builds all its packages against each other. Wheels are built one by one.
fn are_one_product(target: &Target, a: &Object, b: &Object) -> bool {
    match (target.owner(&a.path), target.owner(&b.path)) {
        (None, None) => paths::parent(&a.path) == paths::parent(&b.path),
        (Some(first), Some(second))
            if first.manager == second.manager && first.manager != Manager::Pip =>
        {
            true
        }
        _ => target.same_owner(&a.path, &b.path),
    }
}

fn links(user: &Object, library: &Object) -> bool {
    user.elf.needed.iter().any(|name| **name == *library.name())
}

/// Such libraries keep their interface from release to release.
fn is_on_every_system(target: &Target, name: &str) -> bool {
    let mut promised = target.catalog.platforms.promised(Libc::Glibc, u64::MAX);
    promised.any(|library| library.names.iter().any(|known| known == name))
}

/// `is_new` tells the pairs of a victim and a captor that have not been looked at yet.
pub fn captures<'a>(
    target: &Target,
    trace: &'a Trace,
    mut is_new: impl FnMut(&'a Object, &'a Object) -> bool,
) -> Vec<Capture> {
    // Among the libraries that a program starts with, the order is the linker's choice, so only the program counts.
    let mut global = IndexSet::from([ObjectId::PROGRAM]);
    let mut found = Vec::new();
    for step in &trace.steps {
        for victim in possible_victims(trace, step) {
            for (place, &captor) in global.iter().enumerate() {
                if !is_preloaded(trace, captor)
                    && trace.together(captor, victim)
                    && is_new(&trace.objects[victim], &trace.objects[captor])
                {
                    found.extend(capture(target, trace, victim, captor, &global[..place]));
                }
            }
        }
        global.extend(promoted(trace, step));
    }
    found
}

/// The objects that the step maps, and that call their own functions through the global scope.
fn possible_victims(trace: &Trace, step: &Step) -> Vec<ObjectId> {
    // With RTLD_DEEPBIND a library's own definitions come first.
    if !step.counts() || !is_certain(step) || step.mode.deep {
        return Vec::new();
    }
    let mut victims = Vec::new();
    for load in step
        .outcomes
        .last()
        .into_iter()
        .flat_map(|last| last.load_ids())
    {
        if let Some((id, _)) = trace.loads[load].found
            && trace.objects[id].load == Some(load)
            && trace.objects[id].elf.symbols.calls_itself()
        {
            victims.push(id);
        }
    }
    victims
}

/// A preload is there to capture calls.
fn is_preloaded(trace: &Trace, id: ObjectId) -> bool {
    trace.objects[id]
        .load
        .is_some_and(|load| trace.loads[load].kind == LoadKind::Preload)
}

/// `earlier` are the global objects that are asked before the captor.
fn capture(
    target: &Target,
    trace: &Trace,
    victim: ObjectId,
    captor: ObjectId,
    earlier: &Slice<ObjectId>,
) -> Option<Capture> {
    let mut calls = at_risk(target, &trace.objects[victim], &trace.objects[captor]);
    calls.retain(|call| {
        !earlier
            .iter()
            .any(|id| trace.objects[*id].elf.symbols.defines(call))
    });
    if calls.is_empty() {
        return None;
    }
    let named = calls.iter().filter(|call| !call.name.is_empty());
    let mut names: Vec<String> = named.map(|call| call.name.to_owned()).collect();
    names.sort();
    Some(Capture {
        victim,
        captor,
        count: calls.len(),
        names,
    })
}
