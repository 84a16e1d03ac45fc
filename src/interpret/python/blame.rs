//! Finds the failed lookups that caused an unhandled exception, by following the import again as if they had succeeded.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::machine::{Hypothesis, IMPORT_STEPS, Interpreter};
use super::record::{Blame, Crash, Event, Lookup, Request};
use super::snapshot::StartupStage;
use crate::interpret::{Guard, Site};

/// The package's own failed lookups are tried one at a time: as many as fit into half an import's steps, within these
/// bounds. Packages try about ten names for each library.
const FEWEST_LOCAL_TRIALS: u64 = 8;
const MOST_LOCAL_TRIALS: u64 = 200;
/// A trial of an imported package's lookup costs more, because that package has to be run again too.
const MOST_IMPORTED_TRIALS: usize = 4;

/// What identifies a crash from one run to the next.
#[derive(Clone, Copy, PartialEq)]
struct CrashSite {
    raised_at: Site,
    statement: Site,
}

impl CrashSite {
    fn of(crash: &Crash) -> Self {
        Self {
            raised_at: crash.site,
            statement: crash.statement,
        }
    }
}

/// A crash whose blame is still open.
#[derive(Clone, Copy)]
struct OpenCrash {
    event_index: usize,
    site: CrashSite,
    /// It goes away when all of the package's own lookups succeed.
    is_avoidable: bool,
}

/// A failed lookup, with the event of its first failure.
#[derive(Clone, Copy)]
struct Suspect {
    lookup: Lookup,
    event_index: usize,
}

/// Whose code made a lookup.
#[derive(Clone, Copy, PartialEq)]
enum Looker {
    /// The package that this interpreter runs itself.
    Local,
    /// A package whose shared import it took over.
    Imported,
}

/// The result of following the requests again under a hypothesis.
struct Rerun {
    /// `None` if it ran out of steps, which proves nothing.
    crashes: Option<Vec<CrashSite>>,
    steps: u64,
}

impl Rerun {
    fn avoids(&self, crash: &OpenCrash) -> bool {
        self.crashes
            .as_ref()
            .is_some_and(|remaining| !remaining.contains(&crash.site))
    }
}

/// A rerun in which one suspect alone succeeds.
struct SingleTrial {
    suspect: Suspect,
    looker: Looker,
    rerun: Rerun,
}

impl SingleTrial {
    fn explains(&self, crash: &OpenCrash) -> bool {
        // Trials of local lookups stop early, so they say nothing about crashes that no local lookup can avoid.
        self.suspect.event_index < crash.event_index
            && (crash.is_avoidable || self.looker == Looker::Imported)
            && self.rerun.avoids(crash)
    }
}

/// Settles the blame for each crash that `requests` have led to.
pub fn assign(machine: &mut Interpreter, requests: &[Request]) {
    assign_before(machine, requests, machine.events.len());
}

/// The same for the crashes before the event with the index `end`.
pub fn assign_before(machine: &mut Interpreter, requests: &[Request], end: usize) {
    let mut crashes = open_crashes(machine);
    crashes.retain(|crash| crash.event_index < end);
    let blames = Inquiry { machine, requests }.blame_all(&mut crashes);
    for (open, blame) in crashes.iter().zip(blames) {
        if let Event::Crash(crash) = &mut machine.state.events[open.event_index].event {
            crash.blame = blame;
        }
    }
}

fn open_crashes(machine: &Interpreter) -> Vec<OpenCrash> {
    let mut crashes = Vec::new();
    for (event_index, recorded) in machine.events.iter().enumerate() {
        if let Event::Crash(crash) = &recorded.event
            && crash.blame == Blame::Open
        {
            crashes.push(OpenCrash {
                event_index,
                site: CrashSite::of(crash),
                is_avoidable: false,
            });
        }
    }
    crashes
}

/// The interpreter that crashed, and what it had been asked to do.
struct Inquiry<'a, 'host> {
    machine: &'a Interpreter<'host>,
    requests: &'a [Request],
}

impl Inquiry<'_, '_> {
    /// The blame for each of `crashes`, in their order. One rerun answers for all of them.
    fn blame_all(&self, crashes: &mut [OpenCrash]) -> Vec<Blame> {
        let Some(&last) = crashes.last() else {
            return Vec::new();
        };
        self.mark_avoidable(crashes, &last);

        // Local trials go only as far as the last crash that a local lookup can have caused.
        let last_avoidable = crashes.iter().rfind(|crash| crash.is_avoidable);
        let until = last_avoidable.unwrap_or(&last).site.statement;
        let local = match last_avoidable {
            Some(crash) => self.local_suspects(crashes, crash),
            None => Vec::new(),
        };
        let mut trials = self.try_each(&local, Looker::Local, until);
        if crashes.iter().any(|crash| !crash.is_avoidable) {
            let imported = self.failed_lookups_before(&last, Looker::Imported);
            let latest = &imported[imported.len().saturating_sub(MOST_IMPORTED_TRIALS)..];
            trials.extend(self.try_each(latest, Looker::Imported, last.site.statement));
        }

        let mut blames = Vec::new();
        // The search for a set takes a rerun for each suspect, so only the first crash that needs it gets it.
        let mut may_search_for_set = true;
        for crash in crashes.iter() {
            let sufficient = sufficient_lookups(&trials, crash);
            blames.push(if !sufficient.is_empty() {
                Blame::AnyOf(sufficient)
            } else if crash.is_avoidable && may_search_for_set {
                may_search_for_set = false;
                self.smallest_sufficient_set(crash, &local, until)
            } else {
                Blame::Nothing
            });
        }
        blames
    }

    fn mark_avoidable(&self, crashes: &mut [OpenCrash], last: &OpenCrash) {
        if self.failed_lookups_before(last, Looker::Local).is_empty() {
            return;
        }
        let rerun = self.rerun(Hypothesis::all_succeed_except(&[], last.site.statement));
        for crash in crashes {
            crash.is_avoidable = rerun.avoids(crash);
        }
    }

    /// As many of the package's own failed lookups as there is time to try, in the order in which they failed.
    fn local_suspects(&self, crashes: &[OpenCrash], last_avoidable: &OpenCrash) -> Vec<Suspect> {
        let unchanged = self.rerun(Hypothesis::succeed(&[], last_avoidable.site.statement));
        let affordable = IMPORT_STEPS / 2 / unchanged.steps.max(1);
        let mut suspects = self.failed_lookups_before(last_avoidable, Looker::Local);
        // The first crash is the one that users see, and the last failures before it are its likeliest causes.
        suspects.sort_by_key(|suspect| {
            let next_crash = crashes
                .iter()
                .position(|crash| crash.is_avoidable && crash.event_index > suspect.event_index);
            (next_crash, Reverse(suspect.event_index))
        });
        suspects.truncate(affordable.clamp(FEWEST_LOCAL_TRIALS, MOST_LOCAL_TRIALS) as usize);
        suspects.sort_by_key(|suspect| suspect.event_index);
        suspects
    }

    fn try_each(&self, suspects: &[Suspect], looker: Looker, until: Site) -> Vec<SingleTrial> {
        suspects
            .iter()
            .map(|&suspect| SingleTrial {
                suspect,
                looker,
                rerun: self.rerun(Hypothesis::succeed(&[suspect.lookup], until)),
            })
            .collect()
    }

    /// For a crash that no single lookup avoids. Starts with every lookup succeeding, and lets one suspect after the
    /// other fail again: if the crash comes back, that suspect is needed.
    fn smallest_sufficient_set(
        &self,
        crash: &OpenCrash,
        suspects: &[Suspect],
        until: Site,
    ) -> Blame {
        let mut still_failing = Vec::new();
        let mut needed = Vec::new();
        for suspect in suspects.iter().rev() {
            if suspect.event_index >= crash.event_index {
                continue;
            }
            still_failing.push(suspect.lookup);
            let rerun = self.rerun(Hypothesis::all_succeed_except(&still_failing, until));
            if !rerun.avoids(crash) {
                still_failing.pop();
                needed.push(suspect.lookup);
            }
        }
        if needed.is_empty() {
            return Blame::Nothing;
        }
        needed.reverse();
        Blame::AllOf(needed)
    }

    /// Each lookup once, in the order of the first failures.
    fn failed_lookups_before(&self, crash: &OpenCrash, looker: Looker) -> Vec<Suspect> {
        let mut suspects = IndexMap::<Lookup, Suspect, FxBuildHasher>::default();
        for (event_index, recorded) in self.machine.events[..crash.event_index].iter().enumerate() {
            let Some(lookup) = recorded.event.miss() else {
                continue;
            };
            // A failed load that nothing handles raised nothing, so it cannot have caused a crash.
            if matches!(
                recorded.event,
                Event::Load {
                    guard: Guard::None,
                    ..
                }
            ) {
                continue;
            }
            let is_local = recorded.segment == self.machine.heap.segment;
            let is_suspect = match looker {
                Looker::Local => is_local,
                Looker::Imported => {
                    !is_local && matches!(lookup, Lookup::Load(_) | Lookup::Library(_))
                }
            };
            if is_suspect {
                suspects.entry(lookup).or_insert(Suspect {
                    lookup,
                    event_index,
                });
            }
        }
        suspects.into_values().collect()
    }

    /// Follows the requests again, in a process of which no record is kept.
    fn rerun(&self, mut hypothesis: Hypothesis) -> Rerun {
        let mut rerun = Rerun {
            crashes: None,
            steps: IMPORT_STEPS,
        };
        self.machine.host.scratch(&mut |host| {
            let mut machine = Interpreter::at(Some(StartupStage::Site), host, self.machine.python);
            machine.subject = self.machine.subject;
            machine.hypothesis = std::mem::take(&mut hypothesis);
            for request in self.requests {
                machine.perform(*request);
            }
            if machine.steps < IMPORT_STEPS {
                rerun.crashes = Some(crash_sites(&machine));
                rerun.steps = machine.steps;
            }
        });
        rerun
    }
}

/// The lookups of which each alone avoids the crash.
fn sufficient_lookups(trials: &[SingleTrial], crash: &OpenCrash) -> Vec<Lookup> {
    trials
        .iter()
        .filter(|trial| trial.explains(crash))
        .map(|trial| trial.suspect.lookup)
        .collect()
}

fn crash_sites(machine: &Interpreter) -> Vec<CrashSite> {
    let mut sites = Vec::new();
    for recorded in &machine.events {
        if let Event::Crash(crash) = &recorded.event {
            sites.push(CrashSite::of(crash));
        }
    }
    sites
}
