//! Finds what an unhandled exception is due to, by following the import again as if a load or a lookup had succeeded.

use super::machine::{IMPORT_STEPS, Machine, Pretence};
use super::record::{Blame, Event, Sought};
use super::session::Action;
use super::sharing::Stage;
use crate::interpret::{Guard, Site};

/// The last misses that are tried one by one: of the package itself, whose lists of names run to about twenty, and of
/// those that it imports, which then have to be run again too.
const MOST_OWN: usize = 32;
const MOST_FOREIGN: usize = 4;

/// Settles the blame for each crash that `actions` have led to.
pub fn assign(machine: &mut Machine, actions: &[Action]) {
    let open = machine.events.iter().enumerate().filter_map(|(at, (_, event))| match event {
        Event::Crash(crash) if crash.blame == Blame::Open => Some((at, crash.site, crash.statement)),
        _ => None,
    });
    let open: Vec<(usize, Site, Site)> = open.collect();
    let Some(&(last, _, until)) = open.last() else { return };
    let misses = |is_own: bool, most: usize| {
        let mut misses: Vec<(usize, Sought)> = Vec::new();
        for (at, (segment, event)) in machine.events[..last].iter().enumerate().rev() {
            // A failure that nothing handles was passed over already.
            let is_passed_over = matches!(event, Event::Load { guard: Guard::None, .. });
            let Some(sought) = event.miss().filter(|_| !is_passed_over && (*segment == machine.heap.segment) == is_own) else { continue };
            let is_full = misses.len() >= most;
            match misses.iter_mut().find(|(_, known)| *known == sought) {
                Some((first, _)) => *first = at,
                None if !is_full && (is_own || matches!(sought, Sought::Load(_) | Sought::Library(_))) => misses.push((at, sought)),
                None => {}
            }
        }
        misses.into_iter().rev().collect::<Vec<_>>()
    };
    let (own, foreign) = (misses(true, MOST_OWN), misses(false, MOST_FOREIGN));
    let mended_by = |these: Vec<Sought>, everything| -> Vec<bool> {
        let left = crashes(machine, actions, Pretence { these, everything, until: Some(until) });
        open.iter().map(|(_, site, _)| left.as_ref().is_some_and(|left| !left.contains(site))).collect()
    };
    let by_all = if own.is_empty() { vec![false; open.len()] } else { mended_by(Vec::new(), true) };
    let suspects = own.iter().filter(|_| by_all.contains(&true)).chain(foreign.iter().filter(|_| by_all.contains(&false)));
    let trials: Vec<(usize, Sought, Vec<bool>)> = suspects.map(|&(at, own)| (at, own, mended_by(vec![own], false))).collect();
    for (place, (at, ..)) in open.iter().enumerate() {
        let menders = trials.iter().filter(|(first, _, mends)| first < at && mends[place]).map(|(_, sought, _)| *sought);
        let earlier = || own.iter().filter(|(first, _)| first < at).map(|(_, sought)| *sought).collect::<Vec<_>>();
        let blame = match menders.collect::<Vec<_>>() {
            menders if !menders.is_empty() => Blame::AnyOf(menders),
            _ if by_all[place] && !earlier().is_empty() => Blame::AllOf(earlier()),
            _ => Blame::Nothing,
        };
        if let (_, Event::Crash(crash)) = &mut machine.state.events[*at] {
            crash.blame = blame;
        }
    }
}

/// Where exceptions go unhandled under a pretence; `None` where that cannot be followed to its end.
fn crashes(original: &Machine, actions: &[Action], pretence: Pretence) -> Option<Vec<Site>> {
    let (mut sites, mut pretence) = (None, Some(pretence));
    original.host.scratch(&mut |host| {
        let mut machine = Machine::at(Some(Stage::Site), host, original.python);
        (machine.subject, machine.pretence) = (original.subject, pretence.take().unwrap_or_default());
        actions.iter().for_each(|action| machine.perform(*action));
        let all = machine.events.iter().filter_map(|(_, own)| if let Event::Crash(crash) = own { Some(crash.site) } else { None });
        sites = (machine.steps < IMPORT_STEPS).then(|| all.collect());
    });
    sites
}
