//! A what-if runs again only what an edit touches, and must say what a full run of the edited files says.
//!
//! `LAYOUTLINT_SEEDS=100..5000 cargo test --bin layoutlint fix::tests` tries other layouts.

mod compare;
mod edits;
mod layout;
mod reuse;

use std::collections::HashSet;
use std::mem::discriminant;
use std::ops::Range;

use fastrand::Rng;

use super::{Edit, Fixer, edit};
use crate::diagnose::Diagnosis;
use crate::finding::Finding;
use crate::rules;
use crate::rules::Policy;
use crate::simulate::{Simulation, Simulator};
use layout::{Layout, PACKAGES, one_in, pick};

/// What-ifs that are stacked on one layout: as deep as the script for a badly broken target.
const DEPTH: usize = 6;

/// `rare` are seeds whose layouts have what few others do.
fn seeds(usual: Range<u64>, rare: &[u64]) -> Vec<u64> {
    let Ok(given) = std::env::var("LAYOUTLINT_SEEDS") else {
        return usual.chain(rare.iter().copied()).collect();
    };
    let (first, end) = given
        .split_once("..")
        .expect("LAYOUTLINT_SEEDS is FIRST..END");
    (first.parse().unwrap()..end.parse().unwrap()).collect()
}

fn full_run(layout: &Layout, entries: &[String]) -> Simulation {
    Simulation::new(Simulator::new(layout.target(), None), entries).unwrap()
}

/// Some runs are limited to two imports, as with `--entry`.
fn any_entries(rng: &mut Rng) -> Vec<String> {
    if one_in(rng, 5) {
        PACKAGES[..2]
            .iter()
            .map(|name| (*name).to_owned())
            .collect()
    } else {
        Vec::new()
    }
}

fn with_fixer<T>(simulation: &Simulation, work: impl FnOnce(&Fixer, Vec<Finding>) -> T) -> T {
    let (diagnosis, policy) = (Diagnosis::new(simulation, &[]), Policy::default());
    let groups = rules::check(&diagnosis, &policy);
    let fixer = Fixer::new(&diagnosis, &policy, &groups);
    let mut findings = fixer.findings_with_fixes(|_| false);
    findings.retain(|finding| finding.severity.is_problem());
    work(&fixer, findings)
}

#[test]
fn stacked_what_ifs_equal_full_runs() {
    let (mut kinds, mut traces, mut fresh, mut faults) = (HashSet::new(), 0, 0, Vec::new());
    // In 115, ldconfig drops an entry that is a dangling link.
    for seed in seeds(0..50, &[115]) {
        let rng = &mut Rng::with_seed(seed);
        let (mut layout, entries) = (Layout::random(rng), any_entries(rng));
        let (mut simulation, mut history) = (full_run(&layout, &entries), Vec::new());
        for _ in 0..DEPTH {
            let proposed = one_in(rng, 3).then(|| {
                with_fixer(&simulation, |fixer, findings| {
                    let place = pick(rng, 0..findings.len())?;
                    pick(
                        rng,
                        fixer
                            .candidates(place.into())
                            .map(|candidate| candidate.edits),
                    )
                })
            });
            let arbitrary = || {
                (0..rng.usize(1..3))
                    .filter_map(|_| edits::arbitrary(rng, &layout))
                    .collect()
            };
            let edits: Vec<Edit> = proposed.flatten().unwrap_or_else(arbitrary);
            let Some(edited) = edit::apply(simulation.target(), &edits) else {
                continue;
            };
            (simulation, _) = simulation.after(edited);
            layout = layout.after(&edits, simulation.target());
            kinds.extend(edits.iter().map(discriminant));
            (traces, fresh) = (
                traces + simulation.traces.len(),
                fresh + simulation.fresh.len(),
            );
            history.push(edits);
            let after_ldconfig = history
                .iter()
                .flatten()
                .any(|edit| matches!(edit, Edit::Ldconfig { .. }));
            let [incremental, full] = [&simulation, &full_run(&layout, &entries)]
                .map(|own| compare::lines(own, after_ldconfig));
            if let Some(difference) = compare::difference(&incremental, &full) {
                faults.push(format!(
                    "seed {seed}, {:?} {entries:?}, after {history:?}\n{difference}",
                    layout.kind
                ));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert_eq!(kinds.len(), edits::KINDS);
    assert!(
        fresh * 2 < traces,
        "{fresh} of {traces} processes were run again"
    );
}

/// What a full run, with `fixes` applied in turn, has against them: a finding that stays, or one that appears.
fn objection(
    layout: &Layout,
    entries: &[String],
    before: &[Finding],
    fixes: &[(&Finding, &[Edit])],
) -> Option<String> {
    let mut layout = layout.clone();
    for (_, edits) in fixes {
        layout = layout.after(
            edits,
            edit::apply(&layout.target(), edits).unwrap().target(),
        );
    }
    let alike = |old: &Finding, new: &Finding| {
        old.rule == new.rule && old.identity.owner == new.identity.owner
    };
    let shares = |a: &[String], b: &[String]| a.iter().any(|own| b.contains(own));
    let stays = |new: &Finding| {
        fixes.iter().any(|(old, _)| {
            let is_same_place =
                shares(&old.files, &new.files) && shares(&old.entries, &new.entries);
            alike(old, new)
                && old.severity == new.severity
                && shares(&old.names, &new.names)
                && is_same_place
        })
    };
    let appears = |new: &Finding| {
        let earlier = || {
            before
                .iter()
                .filter(|old| alike(old, new) && old.severity >= new.severity)
        };
        earlier().next().is_none()
            || !new
                .names
                .iter()
                .all(|name| earlier().any(|old| old.names.contains(name)))
    };
    let after = with_fixer(&full_run(&layout, entries), |_, findings| findings);
    let found = after.iter().find(|new| stays(new) || appears(new))?;
    let fixes: Vec<_> = fixes
        .iter()
        .map(|(finding, edits)| (&finding.message, edits))
        .collect();
    Some(format!(
        "after {fixes:?}, this {}: {found:?}",
        if stays(found) { "stays" } else { "appears" }
    ))
}

#[test]
fn checked_fixes_and_whole_scripts_hold_in_a_full_run() {
    let (mut kinds, mut longest, mut faults) = (HashSet::new(), 0, Vec::new());
    // Here a fix changes the finding of a process that is not run again: by a preload in another package (150), by a
    // requirement of a requirement (234), and by mending the process that speaks for a shared problem (420).
    for seed in seeds(0..40, &[150, 234, 420]) {
        let rng = &mut Rng::with_seed(seed);
        let (layout, entries) = (Layout::random(rng), any_entries(rng));
        with_fixer(&full_run(&layout, &entries), |fixer, findings| {
            let mut check = |fixes: &[(&Finding, &[Edit])]| {
                let objection = objection(&layout, &entries, &findings, fixes);
                faults.extend(
                    objection
                        .map(|text| format!("seed {seed}, {:?} {entries:?}, {text}", layout.kind)),
                );
            };
            for (place, finding) in findings.iter().enumerate() {
                for edits in fixer
                    .candidates(place.into())
                    .filter(|candidate| candidate.goal.is_whole())
                    .map(|candidate| candidate.edits)
                {
                    kinds.extend(edits.iter().map(discriminant));
                    check(&[(finding, &edits)]);
                }
            }
            let script = fixer.script(|_| true);
            let done = script.iter().filter(|item| !item.edits.is_empty());
            let fixes: Vec<_> = done.map(|item| (&item.finding, &item.edits[..])).collect();
            longest = longest.max(fixes.len());
            check(&fixes);
        });
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert_eq!(kinds.len(), edits::KINDS);
    assert!(longest >= DEPTH, "the longest script has {longest} fixes");
}
