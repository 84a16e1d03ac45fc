//! All the processes of a target, and those of an edited copy at the cost of what the edit touches.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::addons::{self, Addons};
use super::edit_index::{AppliedEdit, EditIndex};
use super::entry::{EntryPoint, Host};
use super::launch::{self, FollowedCommand};
use super::managed;
use super::roots;
use super::schedule::{FinishedJob, Job, JobId, Round, Schedule, Turn, active};
use super::simulator::Simulator;
use super::standalone::{self, Placements};
use super::trace::Trace;
use super::unloaded::Unloaded;
use super::wrappers::{self, Wrapped};
use crate::base::footprint::{self, ChangedFacts, Fact, Memo};
use crate::model::{Edited, Target};

type EntryPoints = Arc<[Arc<EntryPoint>]>;

pub struct Simulation {
    pub simulator: Simulator,
    /// The entry points first, then the libraries that none of them loads.
    pub traces: Schedule,
    /// The traces that were not taken over from another simulation.
    pub fresh: Vec<Arc<Trace>>,
    named: Option<NamedEntries>,
    memos: Memos,
    by_entry: OnceLock<FxHashMap<Arc<EntryPoint>, Arc<Trace>>>,
    /// Only the whole, unedited target has one: many what-ifs start from it, and pay for the index.
    edit_index: Option<OnceLock<EditIndex>>,
}

/// What is worked out once for all processes.
#[derive(Default)]
struct Memos {
    command: Memo<(), Arc<FollowedCommand>>,
    addons: Memo<(), Arc<Addons>>,
    roots: Memo<(), EntryPoints>,
    placements: Placements,
    wrapped: Wrapped,
}

impl Memos {
    fn after(&self, changes: &ChangedFacts) -> Self {
        // A placement is kept by its path, at which another library may lie now.
        let placements = if changes.has(Fact::Binaries) {
            Placements::default()
        } else {
            self.placements.after(changes)
        };
        Self {
            command: self.command.after(changes),
            addons: self.addons.after(changes),
            roots: self.roots.after(changes),
            placements,
            wrapped: self.wrapped.after(changes),
        }
    }
}

/// The arguments of `--entry`, and the entry points that they stand for in the unedited target.
#[derive(Clone)]
struct NamedEntries {
    names: Arc<[String]>,
    entries: Arc<[EntryPoint]>,
}

/// The simulation before an edit, whose traces are taken over where the edit does not touch them.
struct Earlier<'a> {
    simulation: &'a Simulation,
    changes: ChangedFacts,
}

impl Earlier<'_> {
    fn untouched_trace(&self, entry: &EntryPoint) -> Option<Arc<Trace>> {
        let trace = self.simulation.trace_of(entry)?;
        if trace.footprint.meets(&self.changes) {
            return None;
        }
        Some(trace.clone())
    }

    /// A library that fails alone looks for a program that has what it lacks. So what the programs among `roots` load,
    /// or did before they were run again, is a change too.
    fn add_changed_programs(&mut self, roots: &[FinishedJob]) {
        for root in roots.iter().filter(|root| root.is_fresh) {
            if !matches!(root.trace.entry.host, Host::Program(_)) {
                continue;
            }
            let replaced = self.simulation.trace_of(&root.trace.entry);
            let old_loads = replaced.into_iter().flat_map(|trace| &trace.loads);
            for load in root.trace.loads.iter().chain(old_loads) {
                self.changes.add(Fact::Users(&load.name));
            }
        }
    }
}

impl Simulation {
    /// Runs every entry point of the target, or just those in `names`.
    pub fn new(simulator: Simulator, names: &[String]) -> Result<Self> {
        let mut named = None;
        if !names.is_empty() {
            named = Some(NamedEntries {
                names: names.into(),
                entries: roots::named(simulator.platform(), names)?.into(),
            });
        }
        let mut simulation = Self::prepare(simulator, named, Memos::default());
        let mut jobs = simulation.run_roots(simulation.root_jobs(), None);
        if simulation.is_whole() {
            jobs.extend(simulation.run_all_libraries(&jobs, None));
            simulation.edit_index = Some(OnceLock::new());
        }
        simulation.fresh = fresh_traces(&jobs);
        // What-ifs share these jobs, and have not run them.
        for job in &mut jobs {
            job.is_fresh = false;
        }
        simulation.traces = Schedule::indexed(jobs);
        Ok(simulation)
    }

    /// The simulation of an edited copy of the target. A process that looked at nothing that changed is not run again.
    pub fn after(&self, edited: Edited) -> (Self, ChangedFacts) {
        let files = edited.files().to_vec();
        let (target, changes) = edited.finish();
        let simulator = self.simulator.after(target, &changes);
        let mut next = Self::prepare(simulator, self.named.clone(), self.memos.after(&changes));
        let mut earlier = Earlier {
            simulation: self,
            changes: changes.clone(),
        };
        if let Some(index) = &self.edit_index
            && !changes.has(Fact::Binaries)
            && Arc::ptr_eq(&self.roots(), &next.roots())
        {
            let make = || EditIndex::new(self.target(), &self.traces, &self.memos.placements);
            next.run_affected(earlier, index.get_or_init(make), &files);
        } else {
            let roots = next.run_roots(next.root_jobs(), Some(&earlier));
            earlier.add_changed_programs(&roots);
            next.finish_with_all_libraries(roots, &earlier);
        }
        (next, changes)
    }

    pub fn target(&self) -> &Target {
        &self.simulator.target
    }

    /// The process that was started as `entry`.
    pub fn trace_of(&self, entry: &EntryPoint) -> Option<&Arc<Trace>> {
        let by_entry = self.by_entry.get_or_init(|| {
            let jobs = self.traces.jobs().into_iter();
            jobs.map(|done| (done.job.entry.clone(), done.trace.clone()))
                .collect()
        });
        by_entry.get(entry)
    }

    /// The processes that `traces` leaves out, because they load nothing.
    pub fn idle_traces(&self) -> impl Iterator<Item = &Arc<Trace>> {
        let jobs = self.traces.jobs().into_iter();
        jobs.filter(|job| job.is_idle).map(|job| &job.trace)
    }

    /// Whether the entry points are all that the target has.
    pub fn is_whole(&self) -> bool {
        self.named.is_none()
    }

    /// What the image's command does, and the imports that it ends in.
    pub fn command(&self) -> Arc<FollowedCommand> {
        let follow = || Arc::new(launch::command(self.simulator.platform()));
        self.memos.command.get_or(&(), follow)
    }

    /// The addons of the other runtimes. Named entry points have none.
    pub fn addons(&self) -> Arc<Addons> {
        if !self.is_whole() {
            return Arc::default();
        }
        let find = || Arc::new(addons::find(self.simulator.platform(), &self.command().run));
        self.memos.addons.get_or(&(), find)
    }

    fn prepare(simulator: Simulator, named: Option<NamedEntries>, memos: Memos) -> Self {
        Self {
            simulator,
            traces: Schedule::default(),
            fresh: Vec::new(),
            named,
            memos,
            by_entry: OnceLock::new(),
            edit_index: None,
        }
    }

    fn roots(&self) -> EntryPoints {
        self.memos.roots.get_or(&(), || self.find_roots())
    }

    fn find_roots(&self) -> EntryPoints {
        let platform = self.simulator.platform();
        let command = self.command();
        let mut entries = match &self.named {
            None => [command.entries.clone(), roots::all(platform)].concat(),
            Some(named) => {
                // An import opens the extensions that its package has.
                footprint::note(Fact::Binaries);
                // An entry point that an edit takes away stays, and fails.
                roots::named(platform, &named.names).unwrap_or_else(|_| named.entries.to_vec())
            }
        };
        launch::apply(self.target(), &command.run, &mut entries);
        entries.extend_from_slice(&self.addons().entries);
        if self.is_whole() {
            entries.extend(managed::entries(self.target(), &command.run));
        }
        entries.into_iter().map(Arc::new).collect()
    }

    fn root_jobs(&self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (rank, entry) in self.roots().iter().enumerate() {
            jobs.push(Job {
                turn: Turn::Root(rank),
                entry: entry.clone(),
            });
        }
        jobs
    }

    /// Goes through only those jobs that `index` finds the edit to affect. `files` are the edited ones.
    fn run_affected(&mut self, mut earlier: Earlier, index: &EditIndex, files: &[String]) {
        let schedule = &earlier.simulation.traces;
        let old_jobs = schedule.shared_jobs();
        let mut touched = index.touched_jobs(&earlier.changes);
        touched.retain(|id| old_jobs[*id].is_root());
        let due = touched.iter().map(|id| old_jobs[*id].job.clone()).collect();
        let mut added = self.run_roots(due, Some(&earlier));
        earlier.add_changed_programs(&added);

        let new_roots: FxHashMap<JobId, &FinishedJob> = touched.into_iter().zip(&added).collect();
        let roots = (old_jobs.iter_enumerated())
            .take_while(|(_, old)| old.is_root())
            .map(|(id, old)| new_roots.get(&id).copied().unwrap_or(old));
        let edit = AppliedEdit {
            target: self.target(),
            placements: &self.memos.placements,
            changes: &earlier.changes,
            files,
            old_jobs,
            new_roots: &new_roots,
        };
        if let Some(affected) = index.affected_libraries(&edit) {
            let unloaded = index.unloaded(&affected, &edit);
            let libraries = self.run_libraries(unloaded, roots.clone(), Some(&earlier));
            if index.stay_within(&affected, &libraries) {
                let mut removed: FxHashSet<JobId> = index.jobs_of(&affected).collect();
                removed.extend(new_roots.keys());
                added.extend(libraries);
                self.fresh = fresh_traces(&added);
                self.traces = schedule.patched(removed, added);
                return;
            }
        }
        self.finish_with_all_libraries(roots.cloned().collect(), &earlier);
    }

    fn finish_with_all_libraries(&mut self, roots: Vec<FinishedJob>, earlier: &Earlier) {
        let mut jobs = roots;
        if self.is_whole() {
            jobs.extend(self.run_all_libraries(&jobs, Some(earlier)));
        }
        self.fresh = fresh_traces(&jobs);
        self.traces = Schedule::new(jobs);
    }

    fn run_roots(&self, jobs: Vec<Job>, earlier: Option<&Earlier>) -> Vec<FinishedJob> {
        self.run_jobs(jobs, earlier, |entry| {
            wrappers::run(&self.simulator, &self.memos.wrapped, entry)
        })
    }

    fn run_all_libraries(
        &self,
        roots: &[FinishedJob],
        earlier: Option<&Earlier>,
    ) -> Vec<FinishedJob> {
        let unloaded = Unloaded::after_roots(self.target(), roots);
        self.run_libraries(unloaded, roots.iter(), earlier)
    }

    fn run_libraries<'a>(
        &self,
        mut unloaded: Unloaded,
        roots: impl Iterator<Item = &'a FinishedJob> + Clone + Sync,
        earlier: Option<&Earlier>,
    ) -> Vec<FinishedJob> {
        let mut finished = Vec::new();
        for round in [Round::First, Round::Last] {
            unloaded.take_out(active(&finished));
            let jobs = unloaded.jobs(self.target(), &self.memos.placements, round);
            finished.extend(self.run_jobs(jobs, earlier, |entry| {
                standalone::run(&self.simulator, entry, active(roots.clone()))
            }));
        }
        finished
    }

    /// Runs, in parallel, those `jobs` whose traces cannot be taken over.
    fn run_jobs(
        &self,
        jobs: Vec<Job>,
        earlier: Option<&Earlier>,
        run: impl Fn(&Arc<EntryPoint>) -> Trace + Sync,
    ) -> Vec<FinishedJob> {
        let mut finished = Vec::with_capacity(jobs.len());
        let mut due = Vec::new();
        for job in jobs {
            match earlier.and_then(|earlier| earlier.untouched_trace(&job.entry)) {
                Some(trace) => finished.push(self.finished(job, trace)),
                None => due.push(job),
            }
        }
        finished.par_extend(due.into_par_iter().with_max_len(1).map(|job| {
            let (trace, footprint) = footprint::observe(|| run(&job.entry));
            FinishedJob {
                is_fresh: true,
                ..self.finished(job, Arc::new(Trace { footprint, ..trace }))
            }
        }));
        finished.sort_by(|a, b| a.job.turn.cmp(&b.job.turn));
        finished
    }

    fn finished(&self, job: Job, trace: Arc<Trace>) -> FinishedJob {
        FinishedJob {
            job,
            // What the user has named is reported, even if it loads nothing.
            is_idle: self.is_whole() && trace.is_idle(),
            is_fresh: false,
            trace,
        }
    }
}

fn fresh_traces(jobs: &[FinishedJob]) -> Vec<Arc<Trace>> {
    let fresh = jobs.iter().filter(|job| job.is_fresh);
    fresh.map(|job| job.trace.clone()).collect()
}
