//! Two imports that want different copies of one SONAME: whichever comes first decides for both.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Entry, Host, Problem, Run, Simulator, Trouble, problems};
use crate::finding::Severity;
use crate::loader::{Object, Stage};
use crate::model::Target;

/// Pairs of imports tried for each pair of copies.
const MOST_TRIES: usize = 4;

pub struct Clash {
    pub first: String,
    pub second: String,
    pub soname: String,
    /// The copy that the first import loads, and the one that the second wants.
    pub loaded: String,
    pub wanted: String,
    /// The two imports in one process, and what then fails, if anything does.
    pub run: Run,
    pub problem: Option<Problem>,
}

pub fn clashes(simulator: &Simulator, target: &Target, runs: &[Run], known: &[Problem]) -> Vec<Clash> {
    let mut copies = BTreeMap::<(usize, &str), BTreeMap<&str, (&Object, Vec<&str>)>>::new();
    for run in runs.iter().filter(|run| !run.entry.borrowed) {
        let (Host::Python(python), [module]) = (&run.entry.host, &run.entry.imports[..]) else { continue };
        for (_, load, _) in run.own_loads().filter(|(.., step)| step.open.is_none()) {
            let Some((id, _)) = load.found.filter(|(_, stage)| *stage != Stage::Loaded) else { continue };
            let object = &run.objects[id];
            if let Some(soname) = object.elf.soname.as_deref().filter(|_| object.lived_until == usize::MAX) {
                copies
                    .entry((*python, soname))
                    .or_default()
                    .entry(&object.path)
                    .or_insert((object, Vec::new()))
                    .1
                    .push(module);
            }
        }
    }
    let mut trials = Vec::new();
    for ((python, soname), copies) in &copies {
        for ((loaded, firsts), (wanted, seconds)) in copies.values().flat_map(|a| copies.values().map(move |b| (a, b)))
        {
            let same =
                loaded.path == wanted.path || loaded.file().zip(wanted.file()).is_some_and(|(a, b)| a.same_build(b));
            let pairs =
                seconds.iter().filter_map(|second| Some((*firsts.iter().find(|first| *first != second)?, *second)));
            trials.extend(
                pairs.filter(|_| !same).take(MOST_TRIES).map(|pair| (*python, *soname, *loaded, *wanted, pair)),
            );
        }
    }
    let known: FxHashSet<_> = known.iter().map(Problem::key).collect();
    let try_out = |(python, soname, loaded, wanted, (first, second)): (usize, &str, &Object, &Object, (&str, &str))| {
        let both = [simulator.run(target, &Entry::import(python, &[first, second]))];
        let is_new = |problem: &Problem| {
            let is_binding = matches!(problem.trouble, Trouble::Versions { .. } | Trouble::Symbols { .. });
            let needs_it = || both[0].objects[problem.object].elf.needed.iter().any(|name| **name == *soname);
            is_binding && problem.severity > Severity::Note && !known.contains(&problem.key()) && needs_it()
        };
        let problem = problems::collect(target, &both).into_iter().find(is_new);
        let [run] = both;
        let releases = [loaded, wanted].map(|object| super::release_of(target, object));
        let displaced = !run.objects.iter().any(|object| object.path == wanted.path);
        (problem.is_some() || (displaced && matches!(&releases, [Some(a), Some(b)] if a != b))).then(|| Clash {
            first: first.to_owned(),
            second: second.to_owned(),
            soname: soname.to_owned(),
            loaded: loaded.path.to_string(),
            wanted: wanted.path.to_string(),
            run,
            problem,
        })
    };
    trials.into_par_iter().filter_map(try_out).collect()
}
