//! Two packages that each import alone, and clash in one process. Only the pairs whose files could clash are tried.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::bindings;
use crate::loader::Object;
use crate::model::PythonId;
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

/// The files that the import itself leaves loaded.
fn brought(trace: &Trace) -> impl Iterator<Item = &Object> {
    let is_imported =
        |object: &&Object| trace.step_loading(object).is_some_and(|step| step.counts());
    trace
        .objects
        .iter()
        .filter(|object| object.is_live())
        .filter(is_imported)
}

fn by_symbols<'a>(
    simulation: &'a Simulation,
    imports: &[(&'a str, &'a Trace)],
) -> Vec<[&'a str; 2]> {
    let (mut captors, mut victims) = (IndexMap::new(), IndexMap::new());
    for (module, trace) in imports {
        bindings::left_global(trace)
            .for_each(|own| _ = captors.entry(&own.path).or_insert((*module, own)));
    }
    for (module, trace) in imports.iter().filter(|_| !captors.is_empty()) {
        let calling = brought(trace).filter(|own| own.elf.symbols.calls_itself());
        calling.for_each(|own| _ = victims.entry(&own.path).or_insert((*module, own, *trace)));
    }
    let clashing = |&(second, victim, alone): &(&'a str, &Object, &Trace)| {
        let is_at_risk = |captor: &Object| {
            !bindings::at_risk(simulation.target(), victim, captor).is_empty()
                && !alone.objects.iter().any(|own| own.path == captor.path)
        };
        captors
            .values()
            .filter(|(_, captor)| is_at_risk(captor))
            .map(|(first, _)| [*first, second])
            .collect::<Vec<_>>()
    };
    victims
        .into_values()
        .collect::<Vec<_>>()
        .par_iter()
        .flat_map_iter(clashing)
        .collect()
}

fn by_tls<'a>(imports: &[(&'a str, &'a Trace)]) -> Vec<[&'a str; 2]> {
    let mut spenders = BTreeMap::new();
    for (module, trace) in imports.iter().filter(|(_, trace)| {
        !trace
            .steps
            .iter()
            .any(|step| step.open.is_none() && step.failed() && crate::judge::is_essential(step))
    }) {
        let block = |own: &'a Object| {
            let uses = &own.elf.symbols.tls_uses;
            let is_needed = uses
                .iter()
                .filter(|own| own.import.is_none())
                .map(|own| !own.is_descriptor)
                .max()?;
            Some((&own.path, u64::from(own.elf.tls?.size), is_needed))
                .filter(|(_, size, _)| is_needed || *size < SAFE_TLS * 2)
        };
        spenders
            .entry(brought(trace).filter_map(block).collect::<BTreeSet<_>>())
            .or_insert(*module);
    }
    let pairs = spenders
        .iter()
        .flat_map(|first| spenders.iter().map(move |second| (first, second)));
    let risks = pairs.filter(|((first, _), (second, _))| {
        !first.is_subset(second) && second.difference(first).any(|block| block.2)
    });
    let mut risks: Vec<_> = risks
        .map(|((first, a), (second, b))| {
            (
                first.union(second).map(|block| block.1).sum::<u64>(),
                [*a, *b],
            )
        })
        .collect();
    risks.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    risks
        .into_iter()
        .filter(|(bytes, _)| *bytes > SAFE_TLS)
        .map(|(_, modules)| modules)
        .take(MOST_PAIRS / 2)
        .collect()
}

pub fn try_likely(simulation: &Simulation) -> Vec<Pair> {
    let mut by_python = BTreeMap::<PythonId, Vec<(&str, &Trace)>>::new();
    for trace in &simulation.traces {
        trace
            .entry
            .single_import()
            .into_iter()
            .for_each(|(python, module)| {
                by_python.entry(python).or_default().push((module, trace))
            });
    }
    let mut pairs = IndexSet::new();
    for (python, imports) in &mut by_python {
        // The shortest import that brings a file stands for it.
        imports.sort_by_key(|(_, trace)| trace.sources.len());
        let likely = by_tls(imports)
            .into_iter()
            .chain(by_symbols(simulation, imports));
        pairs.extend(
            likely
                .filter(|[first, second]| first != second)
                .map(|modules| (*python, modules)),
        );
    }
    let run = |python, modules: [&str; 2]| {
        Arc::new(
            simulation
                .simulator
                .run(&Arc::new(EntryPoint::import(python, &modules))),
        )
    };
    let pairs: Vec<_> = pairs.into_iter().take(MOST_PAIRS).collect();
    pairs
        .into_par_iter()
        .map(|(python, [a, b])| Pair {
            trace: run(python, [a, b]),
            reversed: run(python, [b, a]),
        })
        .collect()
}
