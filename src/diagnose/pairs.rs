//! Two packages that each import alone, and clash in one process. Only the pairs whose files could clash are tried.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::bindings;
use crate::judge::is_essential;
use crate::loader::Object;
use crate::model::{PythonId, Target};
use crate::simulate::{EntryPoint, Simulation, Trace};

/// Each is two imports, and the first few tell of every clash that an installation is likely to have.
const MOST_PAIRS: usize = 16;
/// Less than any glibc leaves spare, by what alignment may waste.
const SAFE_TLS: u64 = 1400;

/// Two imports in one order, and in the other.
pub struct Pair {
    pub trace: Arc<Trace>,
    pub reversed: Arc<Trace>,
}

impl Pair {
    /// `import a` and `import b`, in the order of `trace`.
    pub fn words(&self) -> [String; 2] {
        [0, 1].map(|at| format!("`import {}`", self.trace.entry.imports[at]))
    }

    pub fn other_order(&self) -> String {
        format!(
            "import {} before {}",
            self.trace.entry.imports[1], self.trace.entry.imports[0]
        )
    }
}

/// The import of one package, in a process of its own.
#[derive(Clone, Copy)]
struct SingleImport<'a> {
    module: &'a str,
    trace: &'a Trace,
}

/// Two modules, in the order that may go wrong.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ImportOrder<'a> {
    first: &'a str,
    second: &'a str,
}

/// A library, with the first import that brings it.
struct Brought<'a> {
    object: &'a Object,
    by: SingleImport<'a>,
}

/// A library's share of the static TLS.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TlsBlock<'a> {
    path: &'a str,
    bytes: u64,
    /// Otherwise the loader uses static TLS only as a shortcut, while there is room.
    must_be_static: bool,
}

pub fn try_likely(simulation: &Simulation) -> Vec<Pair> {
    let mut by_python = BTreeMap::<PythonId, Vec<SingleImport>>::new();
    for trace in &simulation.traces {
        if let Some((python, module)) = trace.entry.single_import() {
            by_python
                .entry(python)
                .or_default()
                .push(SingleImport { module, trace });
        }
    }
    let mut likely = IndexSet::new();
    for (python, imports) in &mut by_python {
        // The shortest import that brings a file stands for it.
        imports.sort_by_key(|import| import.trace.sources.len());
        let orders = by_tls(imports)
            .into_iter()
            .chain(by_symbols(simulation.target(), imports));
        likely.extend(
            orders
                .filter(|order| order.first != order.second)
                .map(|order| (*python, order)),
        );
    }
    let likely: Vec<_> = likely.into_iter().take(MOST_PAIRS).collect();
    likely
        .into_par_iter()
        .map(|(python, order)| run_both_ways(simulation, python, order))
        .collect()
}

fn run_both_ways(simulation: &Simulation, python: PythonId, order: ImportOrder) -> Pair {
    let forward = EntryPoint::import(python, &[order.first, order.second]);
    let backward = EntryPoint::import(python, &[order.second, order.first]);
    Pair {
        trace: Arc::new(simulation.simulator.run(&Arc::new(forward))),
        reversed: Arc::new(simulation.simulator.run(&Arc::new(backward))),
    }
}

/// The files that the import itself leaves loaded.
fn left_loaded(trace: &Trace) -> impl Iterator<Item = &Object> {
    let live = trace.objects.iter().filter(|object| object.is_live());
    live.filter(|object| trace.step_loading(object).is_some_and(|step| step.counts()))
}

/// Where the first import makes a library global that could answer the second's calls to its own functions.
fn by_symbols<'a>(target: &Target, imports: &[SingleImport<'a>]) -> Vec<ImportOrder<'a>> {
    let mut captors = IndexMap::new();
    for import in imports {
        for object in bindings::left_global(import.trace) {
            captors.entry(&object.path).or_insert(Brought {
                object,
                by: *import,
            });
        }
    }
    if captors.is_empty() {
        return Vec::new();
    }
    let mut victims = IndexMap::new();
    for import in imports {
        for object in left_loaded(import.trace).filter(|object| object.elf.symbols.calls_itself()) {
            victims.entry(&object.path).or_insert(Brought {
                object,
                by: *import,
            });
        }
    }
    let victims: Vec<Brought> = victims.into_values().collect();
    let orders = victims.par_iter().flat_map_iter(|victim| {
        let threats = captors
            .values()
            .filter(|captor| threatens(target, captor.object, victim));
        threats.map(|captor| ImportOrder {
            first: captor.by.module,
            second: victim.by.module,
        })
    });
    orders.collect()
}

/// A captor that the victim's own import loads is judged there, and needs no pair.
fn threatens(target: &Target, captor: &Object, victim: &Brought) -> bool {
    !bindings::at_risk(target, victim.object, captor).is_empty()
        && !victim
            .by
            .trace
            .objects
            .iter()
            .any(|object| object.path == captor.path)
}

/// Where the two imports together may need more static TLS than is spare, the greediest first.
fn by_tls<'a>(imports: &[SingleImport<'a>]) -> Vec<ImportOrder<'a>> {
    let mut modules_by_blocks = BTreeMap::<BTreeSet<TlsBlock>, &str>::new();
    for import in imports.iter().filter(|import| !fails_alone(import.trace)) {
        let blocks = left_loaded(import.trace).filter_map(tls_block).collect();
        modules_by_blocks.entry(blocks).or_insert(import.module);
    }
    let mut risks = Vec::new();
    for (earlier, first) in &modules_by_blocks {
        for (later, second) in &modules_by_blocks {
            if !earlier.is_subset(later)
                && later.difference(earlier).any(|block| block.must_be_static)
            {
                let bytes: u64 = earlier.union(later).map(|block| block.bytes).sum();
                risks.push((bytes, ImportOrder { first, second }));
            }
        }
    }
    risks.retain(|(bytes, _)| *bytes > SAFE_TLS);
    risks.sort_by_key(|(bytes, _)| Reverse(*bytes));
    risks
        .into_iter()
        .map(|(_, order)| order)
        .take(MOST_PAIRS / 2)
        .collect()
}

fn fails_alone(trace: &Trace) -> bool {
    trace
        .steps
        .iter()
        .any(|step| step.open.is_none() && step.failed() && is_essential(step))
}

fn tls_block(object: &Object) -> Option<TlsBlock<'_>> {
    let of_own_variables = object
        .elf
        .symbols
        .tls_uses
        .iter()
        .filter(|usage| usage.import.is_none());
    let must_be_static = of_own_variables.map(|usage| !usage.is_descriptor).max()?;
    let bytes = u64::from(object.elf.tls?.size);
    // A block that is far too large for the shortcut never takes it.
    if !must_be_static && bytes >= SAFE_TLS * 2 {
        return None;
    }
    Some(TlsBlock {
        path: &object.path,
        bytes,
        must_be_static,
    })
}
