//! All the processes of a target, and those of an edited copy at the cost of what the edit touches.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::entry::{EntryPoint, Host};
use super::launch::FollowedCommand;
use super::simulator::Simulator;
use super::standalone::{self, Placements, Unloaded};
use super::trace::Trace;
use super::wrappers::{self, Wrapped};
use super::{launch, roots};
use crate::base::footprint::{self, ChangedFacts, Fact, Memo};
use crate::model::{Edited, Target};

pub struct Simulation {
    pub simulator: Simulator,
    /// The entry points first, then the libraries that none of them loads.
    pub traces: Vec<Arc<Trace>>,
    /// Each trace, idle ones too, with what it was started as: a library may have ended up in another host.
    plans: Vec<(Arc<EntryPoint>, Arc<Trace>)>,
    /// The traces that were not taken over from another simulation.
    pub fresh: Vec<Arc<Trace>>,
    named: Option<Named>,
    known: Known,
    by_plan: OnceLock<FxHashMap<Arc<EntryPoint>, Arc<Trace>>>,
}

/// What is worked out once for all processes.
#[derive(Default)]
struct Known {
    command: Memo<(), Arc<FollowedCommand>>,
    roots: Memo<(), Arc<[Arc<EntryPoint>]>>,
    placements: Placements,
    wrapped: Wrapped,
}

/// The arguments of `--entry`, and the entry points that they stand for in the unedited target.
#[derive(Clone)]
struct Named {
    names: Arc<[String]>,
    entries: Arc<[Arc<EntryPoint>]>,
}

fn shared(entries: Vec<EntryPoint>) -> Arc<[Arc<EntryPoint>]> {
    entries.into_iter().map(Arc::new).collect()
}

impl Simulation {
    /// Runs every entry point of the target, or just those `named`.
    pub fn new(simulator: Simulator, named: &[String]) -> Result<Self> {
        let find = || roots::named(simulator.platform(), named).map(shared);
        let named = (!named.is_empty())
            .then(find)
            .transpose()?
            .map(|entries| Named {
                names: named.into(),
                entries,
            });
        Ok(Self::prepare(simulator, named, Known::default()).run(None))
    }

    /// The simulation of an edited copy of the target. A process that looked at nothing that changed is not run again.
    pub fn after(&self, edited: Edited) -> (Self, ChangedFacts) {
        let (target, changes) = edited.finish();
        let simulator = self.simulator.after(target, &changes);
        let Known {
            command,
            roots,
            placements,
            wrapped,
        } = &self.known;
        // A placement is kept by its path, at which another library may lie now.
        let placements = if changes.has(Fact::Binaries) {
            Placements::default()
        } else {
            placements.after(&changes)
        };
        let known = Known {
            command: command.after(&changes),
            roots: roots.after(&changes),
            placements,
            wrapped: wrapped.after(&changes),
        };
        let next = Self::prepare(simulator, self.named.clone(), known);
        (next.run(Some((self, changes.clone()))), changes)
    }

    pub fn target(&self) -> &Target {
        &self.simulator.target
    }

    /// The process that was started as `entry`.
    pub fn trace_of(&self, entry: &EntryPoint) -> Option<&Arc<Trace>> {
        self.by_plan().get(entry)
    }

    /// The processes that `traces` leaves out, because they load nothing.
    pub fn idle_traces(&self) -> impl Iterator<Item = &Arc<Trace>> {
        self.plans
            .iter()
            .map(|(_, trace)| trace)
            .filter(|trace| self.is_whole() && trace.is_idle())
    }

    /// Whether the entry points are all that the target has.
    pub fn is_whole(&self) -> bool {
        self.named.is_none()
    }

    /// What the image's command does, and the imports that it ends in.
    pub fn command(&self) -> Arc<FollowedCommand> {
        self.known
            .command
            .get_or(&(), || Arc::new(launch::command(self.simulator.platform())))
    }

    fn prepare(simulator: Simulator, named: Option<Named>, known: Known) -> Self {
        let (traces, plans, fresh, by_plan) = Default::default();
        Self {
            simulator,
            traces,
            plans,
            fresh,
            named,
            known,
            by_plan,
        }
    }

    fn run(mut self, mut earlier: Option<(&Self, ChangedFacts)>) -> Self {
        let roots = self.known.roots.get_or(&(), || self.find_roots());
        self.add(&roots, earlier.as_ref(), |own, entry| {
            wrappers::run(&own.simulator, &own.known.wrapped, entry)
        });
        if !self.is_whole() {
            return self;
        }
        // A library that fails alone looks for a program that has what it lacks.
        if let Some((earlier, changes)) = &mut earlier {
            let replaced = self
                .fresh
                .iter()
                .filter_map(|trace| earlier.trace_of(&trace.entry));
            let programs = self
                .fresh
                .iter()
                .chain(replaced)
                .filter(|old| matches!(old.entry.host, Host::Program(_)));
            programs
                .flat_map(|trace| &trace.loads)
                .for_each(|load| changes.add(Fact::Users(&load.name)));
        }
        let (mut unloaded, roots) = (
            Unloaded::new(self.target(), &self.traces),
            self.traces.len(),
        );
        // Libraries that others need wait a round, so that they are judged where they are used.
        for is_last_round in [false, true] {
            let (entries, first) = (
                unloaded.entries(self.target(), &self.known.placements, is_last_round),
                self.traces.len(),
            );
            self.add(&entries, earlier.as_ref(), |simulation, entry| {
                standalone::run(&simulation.simulator, entry, &simulation.traces[..roots])
            });
            unloaded.take_out(&self.traces[first..]);
        }
        self
    }

    fn find_roots(&self) -> Arc<[Arc<EntryPoint>]> {
        let (platform, command) = (self.simulator.platform(), self.command());
        let mut entries = match &self.named {
            None => [command.entries.clone(), roots::all(platform)].concat(),
            Some(Named { names, entries }) => {
                // An import opens the extensions that its package has. An entry point that an edit takes away stays, and fails.
                footprint::note(Fact::Binaries);
                roots::named(platform, names)
                    .unwrap_or_else(|_| entries.iter().map(|own| EntryPoint::clone(own)).collect())
            }
        };
        launch::apply(self.target(), &command.run, &mut entries);
        shared(entries)
    }

    fn add(
        &mut self,
        entries: &[Arc<EntryPoint>],
        earlier: Option<&(&Self, ChangedFacts)>,
        run: impl Fn(&Self, &Arc<EntryPoint>) -> Trace + Sync,
    ) {
        let keep = |entry| {
            let (earlier, changes) = earlier?;
            earlier
                .by_plan()
                .get(entry)
                .filter(|trace| !trace.footprint.meets(changes))
                .cloned()
        };
        let kept: Vec<Option<Arc<Trace>>> = entries.iter().map(keep).collect();
        let due: Vec<&Arc<EntryPoint>> = entries
            .iter()
            .zip(&kept)
            .filter(|(_, kept)| kept.is_none())
            .map(|due| due.0)
            .collect();
        let observed = |entry: &&Arc<EntryPoint>| {
            let (trace, footprint) = footprint::observe(|| run(self, entry));
            Arc::new(Trace { footprint, ..trace })
        };
        let fresh: Vec<Arc<Trace>> = due.par_iter().with_max_len(1).map(observed).collect();
        let mut next = fresh.iter().cloned();
        for (entry, trace) in entries.iter().zip(
            kept.into_iter()
                .filter_map(|kept| kept.or_else(|| next.next())),
        ) {
            self.traces
                .extend((!(self.is_whole() && trace.is_idle())).then(|| trace.clone()));
            self.plans.push((entry.clone(), trace));
        }
        self.fresh.extend(fresh);
    }

    fn by_plan(&self) -> &FxHashMap<Arc<EntryPoint>, Arc<Trace>> {
        self.by_plan
            .get_or_init(|| self.plans.iter().cloned().collect())
    }
}
