//! Finds what an unhandled exception is due to, by following the import again as if a load or a lookup had succeeded.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::machine::{Hypothesis, IMPORT_STEPS, Interpreter};
use super::record::{Blame, Crash, Event, Lookup, Request};
use super::snapshot::Stage;
use crate::interpret::{Guard, Site};

/// The package's own misses that are tried one by one: as many as take half an import's steps, within
/// these bounds. Its lists of names run to about ten for each library.
const OWN_TRIALS: (u64, u64) = (8, 200);
/// The same for those of the packages that it imports, which then have to be run again too.
const FOREIGN_TRIALS: usize = 4;

/// Where it is raised, and the statement that it ends.
type Place = (Site, Site);

fn place(crash: &Crash) -> Place {
    (crash.site, crash.statement)
}

/// Settles the blame for each crash that `actions` have led to.
pub fn assign(machine: &mut Interpreter, actions: &[Request]) {
    let open = machine
        .events
        .iter()
        .enumerate()
        .filter_map(|(at, (_, event))| match event {
            Event::Crash(crash) if crash.blame == Blame::Open => Some((at, place(crash))),
            _ => None,
        });
    let open: Vec<(usize, Place)> = open.collect();
    let Some(&(last, (_, end))) = open.last() else {
        return;
    };
    let follow = |these: &[Lookup], all_but: Option<&[Lookup]>, until| {
        let left = crashes(
            machine,
            actions,
            Hypothesis {
                these: these.to_vec(),
                all_but: all_but.map(Vec::from),
                until: Some(until),
            },
        );
        let mended = open
            .iter()
            .map(|(_, place)| left.as_ref().is_some_and(|(left, _)| !left.contains(place)))
            .collect::<Vec<_>>();
        (mended, left.map_or(IMPORT_STEPS, |(_, steps)| steps))
    };
    let by_all = if misses(machine, last, true, 1).is_empty() {
        vec![false; open.len()]
    } else {
        follow(&[], Some(&[]), end).0
    };
    // Each trial goes only as far as the last exception that a miss can be behind.
    let (last_own, (_, until)) = open[by_all.iter().rposition(|mended| *mended).unwrap_or(0)];
    let trials = by_all.contains(&true).then(|| {
        (IMPORT_STEPS / 2 / follow(&[], None, until).1.max(1)).clamp(OWN_TRIALS.0, OWN_TRIALS.1)
    });
    let mended_by = |these: &[Lookup]| {
        follow(these, None, until)
            .0
            .iter()
            .zip(&by_all)
            .map(|(own, all)| *own && *all)
            .collect::<Vec<_>>()
    };
    // The first exception is the one that users see, and the last misses before it are its likeliest causes.
    let mut own = misses(machine, last_own, true, usize::MAX);
    own.sort_by_key(|(_, at)| {
        (
            open.iter()
                .zip(&by_all)
                .position(|((crash, _), mended)| *mended && crash > at),
            Reverse(*at),
        )
    });
    own.truncate(trials.unwrap_or(0) as usize);
    own.sort_by_key(|(_, at)| *at);
    let foreign = misses(
        machine,
        last,
        false,
        if by_all.contains(&false) {
            FOREIGN_TRIALS
        } else {
            0
        },
    );
    let singles = own.iter().map(|&(own, at)| (own, at, mended_by(&[own])));
    let singles: Vec<_> = singles
        .chain(
            foreign
                .iter()
                .map(|&(own, at)| (own, at, follow(&[own], None, end).0)),
        )
        .collect();
    let mut has_sought_several = false;
    let mut blame = |(number, &(at, _)): (usize, &(usize, Place))| {
        let menders: Vec<Lookup> = singles
            .iter()
            .filter(|(_, first, mends)| *first < at && mends[number])
            .map(|own| own.0)
            .collect();
        if !menders.is_empty() {
            return Blame::AnyOf(menders);
        } else if !by_all[number] || std::mem::replace(&mut has_sought_several, true) {
            return Blame::Nothing;
        }
        // It takes several, some of which may not have been tried yet. Each is left to fail in turn, for good if the
        // others are enough.
        let (mut spared, mut needed) = (Vec::new(), Vec::new());
        for (sought, _) in own.iter().rev().filter(|(_, first)| *first < at) {
            spared.push(*sought);
            if !follow(&[], Some(&spared), until).0[number] {
                needed.splice(..0, spared.pop());
            }
        }
        if needed.is_empty() {
            Blame::Nothing
        } else {
            Blame::AllOf(needed)
        }
    };
    let blames: Vec<Blame> = open.iter().enumerate().map(&mut blame).collect();
    for ((at, _), blame) in open.iter().zip(blames) {
        if let (_, Event::Crash(crash)) = &mut machine.state.events[*at] {
            crash.blame = blame;
        }
    }
}

/// The last of what was missed before the event at `end`, each with the place of its first miss.
fn misses(machine: &Interpreter, end: usize, is_own: bool, most: usize) -> Vec<(Lookup, usize)> {
    let mut misses = IndexMap::<Lookup, usize, FxBuildHasher>::default();
    for (at, (segment, event)) in machine.events[..end].iter().enumerate() {
        // A failure that nothing handles was passed over already.
        let is_passed_over = matches!(
            event,
            Event::Load {
                guard: Guard::None,
                ..
            }
        );
        let is_tried =
            |sought: &Lookup| is_own || matches!(sought, Lookup::Load(_) | Lookup::Library(_));
        if let Some(sought) = event
            .miss()
            .filter(is_tried)
            .filter(|_| !is_passed_over && (*segment == machine.heap.segment) == is_own)
        {
            misses.entry(sought).or_insert(at);
        }
    }
    misses
        .split_off(misses.len().saturating_sub(most))
        .into_iter()
        .collect()
}

/// Where exceptions go unhandled under a pretence, and the steps taken; `None` where that cannot be followed to its end.
fn crashes(
    original: &Interpreter,
    actions: &[Request],
    hypothesis: Hypothesis,
) -> Option<(Vec<Place>, u64)> {
    let (mut places, mut hypothesis) = (None, Some(hypothesis));
    original.host.scratch(&mut |host| {
        let mut machine = Interpreter::at(Some(Stage::Site), host, original.python);
        (machine.subject, machine.hypothesis) =
            (original.subject, hypothesis.take().unwrap_or_default());
        actions.iter().for_each(|action| machine.perform(*action));
        let all = machine.events.iter().filter_map(|(_, own)| {
            if let Event::Crash(crash) = own {
                Some(place(crash))
            } else {
                None
            }
        });
        places = (machine.steps < IMPORT_STEPS).then(|| (all.collect(), machine.steps));
    });
    places
}
