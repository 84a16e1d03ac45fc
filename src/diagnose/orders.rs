//! Two imports that want different copies of one SONAME: whichever comes first decides for both.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::failures;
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
    /// The copy that the first import loads.
    pub loaded: Name,
    /// The copy that the second loads when it is alone.
    pub wanted: Name,
    /// The two imports in one process.
    pub trace: Arc<Trace>,
    /// What then fails, if anything does.
    pub problem: Option<Problem>,
}

/// What came of running two imports in one process.
pub struct TrialResult {
    pub conflict: Option<OrderConflict>,
    /// The entry point of the second import, on whose behalf the trial was made.
    pub second_entry: Name,
    pub footprint: Footprint,
}

/// A process has room for one library of each SONAME.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Slot<'a> {
    python: PythonId,
    soname: &'a str,
}

/// One of the files that compete for a slot.
struct Contender<'a> {
    object: &'a Object,
    release: Option<Vec<u64>>,
    importers: Vec<Importer<'a>>,
}

/// An import that loads a contender, with the symbols and versions that it takes from there.
struct Importer<'a> {
    module: &'a str,
    is_in_scope: bool,
    symbols: Vec<Import<'a>>,
    versions: Vec<&'a Name>,
}

/// The import of `first`, which fills the slot with `loaded`, and then that of `second`, which wants `wanted`.
struct OrderTrial<'a> {
    slot: Slot<'a>,
    loaded: &'a Contender<'a>,
    wanted: &'a Contender<'a>,
    first: &'a str,
    second: &'a str,
}

/// Tries the pairs of imports that could conflict, and of which at least one is in `scope`. Problems that are `known`
/// show without any such order, and make no conflict.
pub fn try_contested(
    simulation: &Simulation,
    scope: &[Arc<Trace>],
    known: &FxHashSet<ProblemKey>,
) -> Vec<TrialResult> {
    let contenders = contenders(simulation, scope);
    let mut trials = Vec::new();
    for (slot, by_path) in &contenders {
        for loaded in by_path.values() {
            for wanted in by_path.values() {
                trials.extend(trials_of(*slot, loaded, wanted));
            }
        }
    }
    trials
        .into_par_iter()
        .map(|trial| trial.run(simulation, known))
        .collect()
}

/// The libraries that an import leaves loaded.
fn filled_slots(trace: &Trace) -> impl Iterator<Item = (Slot<'_>, &Object)> {
    trace
        .entry
        .single_import()
        .into_iter()
        .flat_map(|(python, _)| {
            let live = trace.objects.iter().filter(|object| object.is_live());
            live.filter_map(move |object| {
                Some((
                    Slot {
                        python,
                        soname: object.elf.soname.as_deref()?,
                    },
                    object,
                ))
            })
        })
}

/// The slots that an import in `scope` fills with one file, and some import with another.
fn contested_slots<'a>(simulation: &'a Simulation, scope: &'a [Arc<Trace>]) -> FxHashSet<Slot<'a>> {
    let filled = scope.iter().flat_map(|trace| filled_slots(trace));
    let in_scope: FxHashMap<Slot, &Name> =
        filled.map(|(slot, object)| (slot, &object.path)).collect();
    let mut contested = FxHashSet::default();
    if in_scope.is_empty() {
        return contested;
    }
    let rivals = simulation.traces.that_may_load_other_copies(scope);
    for (slot, object) in rivals.into_iter().flat_map(|trace| filled_slots(trace)) {
        if in_scope
            .get(&slot)
            .is_some_and(|path| **path != object.path)
        {
            contested.insert(slot);
        }
    }
    contested
}

/// For each contested slot, its contenders by their paths.
fn contenders<'a>(
    simulation: &'a Simulation,
    scope: &'a [Arc<Trace>],
) -> BTreeMap<Slot<'a>, BTreeMap<&'a str, Contender<'a>>> {
    let mut contenders = BTreeMap::<Slot, BTreeMap<&str, Contender>>::new();
    let contested = contested_slots(simulation, scope);
    if contested.is_empty() {
        return contenders;
    }
    let in_scope: FxHashSet<_> = scope.iter().map(Arc::as_ptr).collect();
    for trace in &simulation.traces {
        for (slot, object) in filled_slots(trace).filter(|(slot, _)| contested.contains(slot)) {
            let Some(mut importer) = importer(trace, object) else {
                continue;
            };
            importer.is_in_scope = in_scope.contains(&Arc::as_ptr(trace));
            let contender = contenders
                .entry(slot)
                .or_default()
                .entry(&object.path)
                .or_insert_with(|| Contender {
                    object,
                    release: release_of(simulation.target(), object),
                    importers: Vec::new(),
                });
            contender.importers.push(importer);
        }
    }
    contenders
}

/// `None` unless the import itself loads the library.
fn importer<'a>(trace: &'a Trace, library: &'a Object) -> Option<Importer<'a>> {
    let step = trace.step_loading(library)?;
    if !step.counts() || step.open.is_some() {
        return None;
    }
    let soname = library.elf.soname.as_ref()?;
    let (_, module) = trace.entry.single_import()?;
    let mut importer = Importer {
        module,
        is_in_scope: false,
        symbols: Vec::new(),
        versions: Vec::new(),
    };
    for user in trace
        .objects
        .iter()
        .filter(|object| object.elf.needed.contains(soname))
    {
        let table = &user.elf.symbols;
        importer.symbols.extend(
            table
                .imports()
                .filter(|import| library.elf.symbols.defines(import)),
        );
        let versions = table.needed_versions().filter(|(file, _)| *file == soname);
        importer
            .versions
            .extend(versions.map(|(_, version)| &version.name));
    }
    Some(importer)
}

fn trials_of<'a>(
    slot: Slot<'a>,
    loaded: &'a Contender,
    wanted: &'a Contender,
) -> Vec<OrderTrial<'a>> {
    let mut trials = Vec::new();
    let mut tries = 0;
    for second in &wanted.importers {
        if !loaded.may_fail(wanted, second) || loaded.is_same_build(wanted) {
            continue;
        }
        let Some(first) = loaded
            .importers
            .iter()
            .find(|first| first.module != second.module)
        else {
            continue;
        };
        if first.is_in_scope || second.is_in_scope {
            trials.push(OrderTrial {
                slot,
                loaded,
                wanted,
                first: first.module,
                second: second.module,
            });
        }
        // Pairs out of scope count too, so that a what-if tries the same ones as a whole run.
        tries += 1;
        if tries == MOST_TRIES {
            break;
        }
    }
    trials
}

impl Contender<'_> {
    /// Whether an import that wants `wanted` could notice that it gets this copy.
    fn may_fail(&self, wanted: &Self, importer: &Importer) -> bool {
        let elf = &self.object.elf;
        self.is_other_release(wanted)
            || !importer
                .symbols
                .iter()
                .all(|import| elf.symbols.defines(import))
            || !importer.versions.iter().all(|needed| {
                elf.symbols
                    .defined_versions()
                    .any(|version| version == *needed)
            })
            || !wanted
                .object
                .elf
                .needed
                .iter()
                .all(|name| elf.needed.contains(name))
    }

    fn is_other_release(&self, other: &Self) -> bool {
        self.release.is_some() && other.release.is_some() && self.release != other.release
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

impl OrderTrial<'_> {
    fn run(&self, simulation: &Simulation, known: &FxHashSet<ProblemKey>) -> TrialResult {
        let both = Arc::new(EntryPoint::import(
            self.slot.python,
            &[self.first, self.second],
        ));
        let (conflict, footprint) = footprint::observe(|| {
            self.conflict(
                simulation.target(),
                Arc::new(simulation.simulator.run(&both)),
                known,
            )
        });
        let second_entry = EntryPoint::import(self.slot.python, &[self.second]).name;
        TrialResult {
            conflict,
            second_entry,
            footprint,
        }
    }

    fn conflict(
        &self,
        target: &Target,
        trace: Arc<Trace>,
        known: &FxHashSet<ProblemKey>,
    ) -> Option<OrderConflict> {
        let mut problems = problems::merge(failures::of_trace(target, &trace)).into_iter();
        let problem =
            problems.find(|problem| self.fails_to_bind(problem) && !known.contains(&problem.key()));
        let is_displaced = !trace
            .objects
            .iter()
            .any(|object| object.path == self.wanted.object.path);
        let gets_other_release = is_displaced && self.loaded.is_other_release(self.wanted);
        if problem.is_none() && !gets_other_release {
            return None;
        }
        Some(OrderConflict {
            first: self.first.to_owned(),
            second: self.second.to_owned(),
            soname: self.slot.soname.to_owned(),
            loaded: self.loaded.object.path.clone(),
            wanted: self.wanted.object.path.clone(),
            trace,
            problem,
        })
    }

    /// Whether the problem is that of a file which needs the contested library, and lacks symbols or versions.
    fn fails_to_bind(&self, problem: &Problem) -> bool {
        let needed = &problem.trace.objects[problem.object].elf.needed;
        matches!(
            problem.kind,
            ProblemKind::Versions { .. } | ProblemKind::Symbols { .. }
        ) && problem.severity.is_problem()
            && needed.iter().any(|name| **name == *self.slot.soname)
    }
}
