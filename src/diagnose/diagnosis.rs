//! The problems of a simulation, or of a part of it.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::failures;
use super::library_path::{self, LibraryPathComparison};
use super::orders::{self, OrderConflict};
use super::packaging::PackagingFaults;
use super::pairs::{self, Pair};
use super::problems::{self, Problem};
use super::refine::Refiner;
use crate::base::footprint::{self, Footprint};
use crate::base::text::{Name, numbers};
use crate::finding::Finding;
use crate::model::{Binary, Target};
use crate::simulate::{Simulation, Simulator, Trace};

pub struct Diagnosis<'a> {
    pub simulation: &'a Simulation,
    pub target: &'a Target,
    /// The processes that it speaks of.
    pub traces: Vec<Arc<Trace>>,
    pub problems: Vec<Problem>,
    /// One for each process in which LD_LIBRARY_PATH answers a search.
    pub comparisons: Vec<LibraryPathComparison>,
    /// The problems that those processes meet without the variable.
    pub bare_problems: Vec<Problem>,
    pub order_conflicts: Vec<OrderConflict>,
    /// The packages that were imported together, in a diagnosis of the whole.
    pub pairs: Vec<Pair>,
    pub loose_requirements: &'a [LooseRequirement],
    /// What only a full run looks for in the user's own Python packages.
    pub packaging: PackagingFaults,
    /// The files whose own flaws it speaks of; `None` for all that are under review.
    files: Option<FxHashSet<Name>>,
    /// What was looked at on behalf of each entry point, beyond its own process.
    pub(super) footprints: Vec<(Name, Footprint)>,
    /// For both processes of each comparison, its place in the list.
    comparison_places: FxHashMap<usize, usize>,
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

/// What one process shows, before it is joined with the others.
struct Examination {
    problems: Vec<Problem>,
    comparison: Option<LibraryPathComparison>,
    bare_problems: Vec<Problem>,
}

impl<'a> Diagnosis<'a> {
    pub fn new(simulation: &'a Simulation, loose_requirements: &'a [LooseRequirement]) -> Self {
        let traces = simulation.traces.clone();
        if !simulation.is_whole() {
            let files = files_used_by(&traces);
            return Self {
                loose_requirements,
                packaging: PackagingFaults::of(simulation),
                ..Self::of_part(simulation, traces, Some(files))
            };
        }
        let pairs = pairs::try_likely(simulation);
        Self {
            loose_requirements,
            pairs,
            packaging: PackagingFaults::of(simulation),
            ..Self::of_part(simulation, traces, None)
        }
    }

    pub(super) fn of_part(
        simulation: &'a Simulation,
        traces: Vec<Arc<Trace>>,
        files: Option<FxHashSet<Name>>,
    ) -> Self {
        let mut diagnosis = Self {
            simulation,
            target: simulation.target(),
            traces,
            problems: Vec::new(),
            comparisons: Vec::new(),
            bare_problems: Vec::new(),
            order_conflicts: Vec::new(),
            pairs: Vec::new(),
            loose_requirements: &[],
            packaging: PackagingFaults::default(),
            files,
            footprints: Vec::new(),
            comparison_places: FxHashMap::default(),
        };
        diagnosis.examine_processes();
        diagnosis.refine_problems();
        diagnosis.try_import_orders();
        diagnosis
    }

    fn examine_processes(&mut self) {
        let simulator = &self.simulation.simulator;
        let bare_simulator = OnceLock::new();
        let traces = self.traces.par_iter();
        let examined: Vec<_> = traces
            .map(|trace| footprint::observe(|| examine(simulator, &bare_simulator, trace)))
            .collect();
        let mut problems = Vec::new();
        let mut bare_problems = Vec::new();
        for (trace, (examination, footprint)) in self.traces.iter().zip(examined) {
            // A failure that is no problem now may become one without its process changing.
            if !examination.problems.is_empty()
                || examination.comparison.is_some()
                || trace.failures().next().is_some()
            {
                self.footprints.push((trace.entry.name.clone(), footprint));
            }
            problems.extend(examination.problems);
            bare_problems.extend(examination.bare_problems);
            if let Some(comparison) = examination.comparison {
                self.comparison_places
                    .insert(address(&comparison.configured), self.comparisons.len());
                self.comparison_places
                    .insert(address(&comparison.bare), self.comparisons.len());
                self.comparisons.push(comparison);
            }
        }
        self.problems = problems::merge(problems);
        self.bare_problems = problems::merge(bare_problems);
    }

    /// Adds what only other processes show of each problem's cause.
    fn refine_problems(&mut self) {
        let refiner = Refiner::new(self.simulation);
        let without_variable: FxHashSet<_> = self.bare_problems.iter().map(Problem::key).collect();
        let mut problems = std::mem::take(&mut self.problems);
        problems.par_iter_mut().for_each(|problem| {
            refiner.refine(problem);
            problem.from_library_path =
                self.comparison_of(&problem.trace)
                    .is_some_and(|comparison| {
                        !without_variable.contains(&problem.key()) && comparison.explains(problem)
                    });
        });
        self.problems = problems;
    }

    fn try_import_orders(&mut self) {
        let known = self.problems.iter().map(Problem::key).collect();
        for trial in orders::try_contested(self.simulation, &self.traces, &known) {
            self.order_conflicts.extend(trial.conflict);
            self.footprints.push((trial.second_entry, trial.footprint));
        }
    }

    /// Whether it speaks of the target as a whole.
    pub fn is_whole(&self) -> bool {
        self.files.is_none()
    }

    /// The binaries whose own flaws belong in the report, in the target's order.
    pub fn binaries(&self) -> Vec<&'a Binary> {
        let mut binaries: Vec<&Binary> = match &self.files {
            Some(files) => self.target.binaries.at_each(files),
            None => self.target.binaries.all.iter().collect(),
        };
        binaries.retain(|binary| self.target.is_reviewed(&binary.path));
        binaries
    }

    /// The newest glibc release that a symbol of those binaries asks for.
    pub fn glibc_floor(&self) -> Option<Vec<u64>> {
        let needed = self
            .binaries()
            .into_iter()
            .flat_map(|binary| binary.elf.symbols.needed_versions());
        let of_glibc =
            needed.filter(|(_, version)| !version.weak && version.name.starts_with("GLIBC_2."));
        of_glibc.map(|(_, version)| numbers(&version.name)).max()
    }

    /// The comparison in which this process is one side.
    pub fn comparison_of(&self, trace: &Trace) -> Option<&LibraryPathComparison> {
        self.comparisons
            .get(*self.comparison_places.get(&address(trace))?)
    }
}

/// `bare_simulator` is the target without LD_LIBRARY_PATH, which is made for the first process that needs it.
fn examine(
    simulator: &Simulator,
    bare_simulator: &OnceLock<Simulator>,
    trace: &Arc<Trace>,
) -> Examination {
    let problems = failures::of_trace(&simulator.target, trace);
    if !library_path::is_used_by(trace) {
        return Examination {
            problems,
            comparison: None,
            bare_problems: Vec::new(),
        };
    }
    let bare_simulator = bare_simulator.get_or_init(|| library_path::without_it(simulator));
    let comparison = LibraryPathComparison::new(bare_simulator, trace);
    let bare_problems = failures::of_trace(&bare_simulator.target, &comparison.bare);
    Examination {
        problems,
        comparison: Some(comparison),
        bare_problems,
    }
}

fn files_used_by(traces: &[Arc<Trace>]) -> FxHashSet<Name> {
    let mut files = FxHashSet::default();
    for trace in traces {
        files.extend(trace.objects.iter().map(|object| object.path.clone()));
        files.extend(trace.package_file().map(Name::from));
    }
    files
}

fn address(trace: &Trace) -> usize {
    std::ptr::from_ref(trace) as usize
}
