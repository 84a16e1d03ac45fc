//! Two imports that want different copies of one SONAME: whichever comes first decides for both.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::problems::{self, Problem, ProblemKey, ProblemKind};
use crate::base::footprint::{self, Footprint};
use crate::base::text::Name;
use crate::elf::Import;
use crate::loader::Object;
use crate::model::{PythonId, Target};
use crate::simulate::{EntryPoint, Simulation, Trace, release_of};

/// Pairs of imports tried for each pair of copies. Further ones would only repeat the finding.
const MOST_TRIES: usize = 4;

pub struct OrderConflict {
    pub first: String,
    pub second: String,
    pub soname: String,
    /// The copy that the first import loads, and the one that the second wants.
    pub loaded: Name,
    pub wanted: Name,
    /// The two imports in one process, and what then fails, if anything does.
    pub trace: Arc<Trace>,
    pub problem: Option<Problem>,
}

/// One file that bears a contested SONAME.
struct Copy<'a> {
    object: &'a Object,
    release: Option<Vec<u64>>,
    users: Vec<User<'a>>,
}

/// An import that loads the copy, with the symbols and versions that it takes from there.
struct User<'a> {
    module: &'a str,
    is_in_scope: bool,
    symbols: Vec<Import<'a>>,
    versions: Vec<&'a Name>,
}

/// The libraries that an import leaves loaded, by their interpreter and SONAME.
fn libraries(trace: &Trace) -> impl Iterator<Item = ((PythonId, &str), &Object)> {
    let python = trace.entry.single_import().map(|(python, _)| python);
    let live = python
        .into_iter()
        .flat_map(|python| trace.objects.iter().map(move |object| (python, object)));
    live.filter_map(|(python, object)| Some(((python, object.elf.soname.as_deref()?), object)))
        .filter(|(_, object)| object.is_live())
}

fn user<'a>(trace: &'a Trace, copy: &'a Object, is_in_scope: bool) -> Option<User<'a>> {
    trace
        .step_loading(copy)
        .filter(|step| step.counts() && step.open.is_none())?;
    let soname = copy.elf.soname.as_ref()?;
    let askers = || {
        trace
            .objects
            .iter()
            .filter(|object| object.elf.needed.contains(soname))
            .map(|own| &own.elf.symbols)
    };
    let symbols = askers()
        .flat_map(|own| own.imports())
        .filter(|import| copy.elf.symbols.defines(import))
        .collect();
    let versions = askers()
        .flat_map(|own| own.needed_versions())
        .filter(|(file, _)| *file == soname);
    let versions = versions.map(|(_, version)| &version.name).collect();
    Some(User {
        module: trace.entry.single_import()?.1,
        is_in_scope,
        symbols,
        versions,
    })
}

impl Copy<'_> {
    /// Whether an import that wants `wanted` could notice that it gets this copy.
    fn may_fail(&self, wanted: &Self, user: &User) -> bool {
        let own = &self.object.elf;
        self.release
            .as_ref()
            .zip(wanted.release.as_ref())
            .is_some_and(|(a, b)| a != b)
            || !user
                .symbols
                .iter()
                .all(|import| own.symbols.defines(import))
            || !user.versions.iter().all(|wanted| {
                own.symbols
                    .defined_versions()
                    .any(|version| version == *wanted)
            })
            || !wanted
                .object
                .elf
                .needed
                .iter()
                .all(|name| own.needed.contains(name))
    }

    fn is_same_build(&self, other: &Self) -> bool {
        self.object.path == other.object.path
            || self
                .object
                .file()
                .zip(other.object.file())
                .is_some_and(|(a, b)| a.same_build(b))
    }
}

/// The conflicts in which one of `scope` takes part, and for each trial its second entry point and what it looked at.
pub fn conflicts(
    simulation: &Simulation,
    scope: &[Arc<Trace>],
    known: &FxHashSet<ProblemKey>,
) -> (Vec<OrderConflict>, Vec<(Name, Footprint)>) {
    let target = simulation.target();
    let own: FxHashMap<_, _> = scope
        .iter()
        .flat_map(|own| libraries(own))
        .map(|(key, own)| (key, &own.path))
        .collect();
    let all = || simulation.traces.iter().filter(|_| !own.is_empty());
    let is_another =
        |(key, object): &(_, &Object)| own.get(key).is_some_and(|path| **path != object.path);
    let contested: FxHashSet<_> = all()
        .flat_map(|trace| libraries(trace))
        .filter(is_another)
        .map(|(key, _)| key)
        .collect();
    let in_scope: FxHashSet<_> = scope.iter().map(Arc::as_ptr).collect();
    let mut copies = BTreeMap::<(PythonId, &str), BTreeMap<&str, Copy>>::new();
    for trace in all().filter(|_| !contested.is_empty()) {
        for (key, object) in libraries(trace).filter(|(key, _)| contested.contains(key)) {
            let Some(user) = user(trace, object, in_scope.contains(&Arc::as_ptr(trace))) else {
                continue;
            };
            let new = || Copy {
                object,
                release: release_of(target, object),
                users: Vec::new(),
            };
            copies
                .entry(key)
                .or_default()
                .entry(&object.path)
                .or_insert_with(new)
                .users
                .push(user);
        }
    }
    let mut trials = Vec::new();
    for (key, copies) in &copies {
        for (loaded, wanted) in copies
            .values()
            .flat_map(|a| copies.values().map(move |b| (a, b)))
        {
            let seconds = wanted
                .users
                .iter()
                .filter(|second| loaded.may_fail(wanted, second) && !loaded.is_same_build(wanted));
            let pairs = seconds.filter_map(|second| {
                Some([
                    loaded
                        .users
                        .iter()
                        .find(|first| first.module != second.module)?,
                    second,
                ])
            });
            let pairs = pairs
                .take(MOST_TRIES)
                .filter(|pair| pair.iter().any(|user| user.is_in_scope));
            trials.extend(pairs.map(|pair| (*key, [loaded, wanted], pair.map(|user| user.module))));
        }
    }
    let try_out =
        |((python, soname), copies, modules): ((PythonId, &str), [&Copy; 2], [&str; 2])| {
            let (conflict, footprint) = footprint::observe(|| {
                let trace = Arc::new(
                    simulation
                        .simulator
                        .run(&Arc::new(EntryPoint::import(python, &modules))),
                );
                conflict(target, trace, soname, copies, known)
            });
            (
                conflict,
                (EntryPoint::import(python, &modules[1..]).name, footprint),
            )
        };
    let (conflicts, footprints): (Vec<_>, Vec<_>) = trials.into_par_iter().map(try_out).unzip();
    (conflicts.into_iter().flatten().collect(), footprints)
}

fn conflict(
    target: &Target,
    trace: Arc<Trace>,
    soname: &str,
    [loaded, wanted]: [&Copy; 2],
    known: &FxHashSet<ProblemKey>,
) -> Option<OrderConflict> {
    let is_new = |problem: &Problem| {
        let is_binding = matches!(
            problem.kind,
            ProblemKind::Versions { .. } | ProblemKind::Symbols { .. }
        );
        let needs_it = || {
            trace.objects[problem.object]
                .elf
                .needed
                .iter()
                .any(|name| **name == *soname)
        };
        is_binding && problem.severity.is_problem() && !known.contains(&problem.key()) && needs_it()
    };
    let problem = problems::merge(problems::of_trace(target, &trace))
        .into_iter()
        .find(is_new);
    let is_displaced = !trace
        .objects
        .iter()
        .any(|object| object.path == wanted.object.path);
    let is_another_release = loaded
        .release
        .as_ref()
        .zip(wanted.release.as_ref())
        .is_some_and(|(a, b)| a != b);
    let [first, second] = <[String; 2]>::try_from(trace.entry.imports.clone()).ok()?;
    let [loaded, wanted] = [loaded, wanted].map(|copy| copy.object.path.clone());
    (problem.is_some() || (is_displaced && is_another_release)).then(|| OrderConflict {
        first,
        second,
        soname: soname.to_owned(),
        loaded,
        wanted,
        trace,
        problem,
    })
}
