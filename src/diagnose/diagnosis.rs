//! The problems of a simulation, or of a part of it.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::library_path::{self, LibraryPathComparison};
use super::orders::{self, OrderConflict};
use super::pairs::{self, Pair};
use super::problems::{self, Problem, ProblemKind};
use super::refine;
use crate::base::footprint::{self, Footprint};
use crate::base::text::{Name, numbers};
use crate::finding::Finding;
use crate::model::{Binary, Target};
use crate::simulate::{Simulation, Trace};

pub struct Diagnosis<'a> {
    pub simulation: &'a Simulation,
    pub target: &'a Target,
    /// The processes that it speaks of.
    pub traces: Vec<Arc<Trace>>,
    pub problems: Vec<Problem>,
    /// For each process that LD_LIBRARY_PATH answers, and the problems that they meet without it.
    pub twins: Vec<LibraryPathComparison>,
    pub bare_problems: Vec<Problem>,
    pub order_conflicts: Vec<OrderConflict>,
    /// The packages that were imported together, in a diagnosis of the whole.
    pub pairs: Vec<Pair>,
    pub loose_requirements: &'a [LooseRequirement],
    /// The files whose own flaws it speaks of; `None` for all that are under review.
    files: Option<FxHashSet<Name>>,
    /// What was looked at on behalf of each entry point, beyond its own process.
    pub(super) footprints: Vec<(Name, Footprint)>,
    twin_places: FxHashMap<usize, usize>,
}

/// A requirement that allows a version which does not work.
pub struct LooseRequirement {
    pub name: String,
    pub oldest: String,
    /// The oldest version that works.
    pub bound: String,
    /// What goes wrong with `oldest`.
    pub finding: Finding,
}

impl<'a> Diagnosis<'a> {
    pub fn new(simulation: &'a Simulation, loose_requirements: &'a [LooseRequirement]) -> Self {
        let touched = || {
            let traces = simulation.traces.iter();
            let programs = traces
                .clone()
                .filter_map(|trace| trace.package_file())
                .map(Name::from);
            traces
                .flat_map(|trace| &trace.objects)
                .map(|object| object.path.clone())
                .chain(programs)
                .collect()
        };
        let files = (!simulation.is_whole()).then(touched);
        let pairs = if simulation.is_whole() {
            pairs::try_likely(simulation)
        } else {
            Vec::new()
        };
        Self {
            loose_requirements,
            pairs,
            ..Self::of_part(simulation, simulation.traces.clone(), files)
        }
    }

    pub(super) fn of_part(
        simulation: &'a Simulation,
        traces: Vec<Arc<Trace>>,
        files: Option<FxHashSet<Name>>,
    ) -> Self {
        let (simulator, target) = (&simulation.simulator, simulation.target());
        let (bare, fresh) = (OnceLock::new(), OnceLock::new());
        let examine = |trace: &Arc<Trace>| {
            let bare = library_path::is_used_by(trace)
                .then(|| bare.get_or_init(|| library_path::without_it(simulator)));
            let twins = bare.map(|bare| LibraryPathComparison::new(bare, trace));
            let left = bare
                .zip(twins.as_ref())
                .map(|(bare, twins)| problems::of_trace(&bare.target, &twins.bare));
            (
                problems::of_trace(target, trace),
                twins,
                left.unwrap_or_default(),
            )
        };
        let examined: Vec<_> = traces
            .par_iter()
            .map(|trace| footprint::observe(|| examine(trace)))
            .collect();
        let (mut found, mut twins, mut left, mut footprints) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (trace, ((own, own_twins, own_left), footprint)) in traces.iter().zip(examined) {
            // A failure that is no problem now may become one without its process changing.
            let is_examined =
                !own.is_empty() || own_twins.is_some() || trace.failures().next().is_some();
            footprints.extend(is_examined.then(|| (trace.entry.name.clone(), footprint)));
            found.extend(own);
            twins.extend(own_twins);
            left.extend(own_left);
        }
        let addresses = |own: &LibraryPathComparison| {
            [&own.configured, &own.bare].map(|trace| Arc::as_ptr(trace) as usize)
        };
        let twin_places: FxHashMap<usize, usize> = twins
            .iter()
            .enumerate()
            .flat_map(|(at, own)| addresses(own).map(|address| (address, at)))
            .collect();
        let bare_problems = problems::merge(left);
        let still: FxHashSet<_> = bare_problems.iter().map(Problem::key).collect();
        let refine = |mut problem: Problem| {
            let by_cache = || {
                let fresh = || {
                    fresh
                        .get_or_init(|| refine::after_ldconfig(simulator))
                        .as_ref()
                };
                refine::by_stale_cache(
                    refine::may_be_stale_cache(target, &problem).then(fresh)??,
                    &problem,
                )
            };
            let better =
                refine::by_import_order(target, &simulation.traces, &problem).or_else(by_cache);
            if let (ProblemKind::Load { cause, .. }, Some(better)) = (&mut problem.kind, better) {
                *cause = better;
            }
            let own = twin_places
                .get(&(Arc::as_ptr(&problem.trace) as usize))
                .map(|at| &twins[*at]);
            problem.from_library_path =
                own.is_some_and(|own| !still.contains(&problem.key()) && own.explain(&problem));
            problem
        };
        let problems: Vec<Problem> = problems::merge(found).into_par_iter().map(refine).collect();
        let (order_conflicts, trials) = orders::conflicts(
            simulation,
            &traces,
            &problems.iter().map(Problem::key).collect(),
        );
        footprints.extend(trials);
        Self {
            simulation,
            target,
            traces,
            problems,
            twins,
            bare_problems,
            order_conflicts,
            pairs: Vec::new(),
            loose_requirements: &[],
            files,
            footprints,
            twin_places,
        }
    }

    /// Whether it speaks of the target as a whole.
    pub fn is_whole(&self) -> bool {
        self.files.is_none()
    }

    /// The binaries whose own flaws belong in the report.
    pub fn binaries(&self) -> Vec<&'a Binary> {
        let all = &self.target.binaries;
        let mut binaries: Vec<&Binary> = match &self.files {
            Some(files) => files.iter().filter_map(|path| all.at(path)).collect(),
            None => all.all.iter().collect(),
        };
        binaries.retain(|binary| self.target.is_reviewed(&binary.path));
        // They lie in the target's order.
        binaries.sort_unstable_by_key(|binary| std::ptr::from_ref(*binary));
        binaries
    }

    /// The newest glibc release that a symbol of those binaries asks for.
    pub fn glibc_floor(&self) -> Option<Vec<u64>> {
        let versions = self
            .binaries()
            .into_iter()
            .flat_map(|binary| binary.elf.symbols.needed_versions());
        let names = versions
            .filter(|(_, version)| !version.weak)
            .map(|(_, version)| &version.name);
        names
            .filter(|name| name.starts_with("GLIBC_2."))
            .map(|name| numbers(name))
            .max()
    }

    /// The pair that this process is one of.
    pub fn twins_of(&self, trace: &Trace) -> Option<&LibraryPathComparison> {
        self.twins.get(
            *self
                .twin_places
                .get(&(std::ptr::from_ref(trace) as usize))?,
        )
    }
}
