//! Whose definitions answer a library's calls to its own functions.

use indexmap::IndexSet;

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
    let is_global = is_certain(step) && (step.mode.global || step.action == Action::Start);
    let mut scope: IndexSet<ObjectId> = step
        .outcomes
        .last()
        .and_then(|last| last.object)
        .filter(|_| is_global)
        .into_iter()
        .collect();
    let loads = step
        .outcomes
        .iter()
        .flat_map(|own| &trace.loads[own.loads.clone()]);
    scope.extend(
        loads
            .filter(|load| load.kind == LoadKind::Preload && is_global)
            .filter_map(|load| Some(load.found?.0)),
    );
    let mut next = 0;
    while let Some(id) = scope.get_index(next) {
        scope.extend(&trace.objects[*id].dependencies);
        next += 1;
    }
    scope
}

/// What the entry point's imports leave visible to whatever is imported next, beyond the interpreter's own.
pub fn left_global(trace: &Trace) -> impl Iterator<Item = &Object> {
    let ids = trace
        .steps
        .iter()
        .filter(|step| step.action != Action::Start)
        .flat_map(|step| promoted(trace, step));
    ids.map(|id| &trace.objects[id])
        .filter(|object| object.is_live())
}

/// The calls of `victim` that `captor` would answer, unless the two are meant to go together.
pub fn at_risk<'a>(target: &Target, victim: &'a Object, captor: &Object) -> Vec<Import<'a>> {
    let calls = victim.elf.symbols.calls_answered_by(&captor.elf.symbols);
    let are_made_to_fit = || {
        let (Some(own), Some(theirs)) = (victim.file(), captor.file()) else {
            return true;
        };
        let links = |user: &Object, used: &Object| {
            user.elf.needed.iter().any(|name| **name == *used.name())
        };
        let managers = [victim, captor]
            .map(|object| target.owner(&object.path).map(|package| package.manager));
        // A distribution builds its packages against each other, and every system's libraries keep their interface.
        let is_one_product = match managers {
            [None, None] => paths::parent(&victim.path) == paths::parent(&captor.path),
            [first, second] => {
                (first == second && first != Some(Manager::Pip))
                    || target.same_owner(&victim.path, &captor.path)
            }
        };
        let mut stable = target
            .catalog
            .platforms
            .promised(Libc::Glibc, u64::MAX)
            .flat_map(|library| &library.names);
        is_one_product
            || own.same_build(theirs)
            || links(victim, captor)
            || links(captor, victim)
            || target.catalog.may_coexist(victim.name())
            || stable.any(|name| name == captor.name())
    };
    if calls.is_empty() || are_made_to_fit() {
        Vec::new()
    } else {
        calls
    }
}

/// `is_new` tells the pairs of a victim and a captor that have not been looked at yet.
pub fn captures<'a>(
    target: &Target,
    trace: &'a Trace,
    mut is_new: impl FnMut(&'a Object, &'a Object) -> bool,
) -> Vec<Capture> {
    // Among the libraries that a program starts with, their order is the linker's choice.
    let (mut global, mut found) = (IndexSet::from([ObjectId::PROGRAM]), Vec::new());
    for step in &trace.steps {
        let is_judged = step.counts() && is_certain(step) && !step.mode.deep;
        let loads = step
            .outcomes
            .last()
            .filter(|_| is_judged)
            .into_iter()
            .flat_map(|last| last.load_ids());
        let new = loads.filter_map(|load| {
            trace.loads[load]
                .found
                .map(|(id, _)| id)
                .filter(|id| trace.objects[*id].load == Some(load))
        });
        for (victim, (at, &captor)) in new.flat_map(|victim| {
            global
                .iter()
                .enumerate()
                .map(move |captor| (victim, captor))
        }) {
            let (own, theirs) = (&trace.objects[victim], &trace.objects[captor]);
            let is_deliberate = theirs
                .load
                .is_some_and(|load| trace.loads[load].kind == LoadKind::Preload);
            if !own.elf.symbols.calls_itself()
                || is_deliberate
                || !trace.together(captor, victim)
                || !is_new(own, theirs)
            {
                continue;
            }
            let mut calls = at_risk(target, own, theirs);
            calls.retain(|call| {
                !global[..at]
                    .iter()
                    .any(|earlier| trace.objects[*earlier].elf.symbols.defines(call))
            });
            let mut names: Vec<String> = calls
                .iter()
                .filter(|call| !call.name.is_empty())
                .map(|call| call.name.to_owned())
                .collect();
            names.sort();
            found.extend((!calls.is_empty()).then_some(Capture {
                victim,
                captor,
                count: calls.len(),
                names,
            }));
        }
        global.extend(promoted(trace, step));
    }
    found
}
