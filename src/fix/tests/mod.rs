//! A what-if runs again only what an edit touches, and must say what a full run of the edited files says.
//!
//! `LAYOUTLINT_SEEDS=100..5000 cargo test --lib fix::tests` tries other layouts.

mod compare;
mod edits;
pub mod layout;
mod reuse;

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use fastrand::Rng;

use super::{Edit, Fixer, edit};
use crate::diagnose::Diagnosis;
use crate::finding::Finding;
use crate::rules::{self, Policy};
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
    let diagnosis = Diagnosis::new(simulation, &[]);
    let policy = Policy::default();
    let groups = rules::check(&diagnosis, &policy);
    let fixer = Fixer::new(&diagnosis, &policy, &groups);
    let mut findings = fixer.findings_with_fixes(|_| false);
    findings.retain(|finding| finding.severity.is_problem());
    work(&fixer, findings)
}

/// A random layout, with the entry points to run in it.
struct Case {
    seed: u64,
    layout: Layout,
    entries: Vec<String>,
}

impl Case {
    /// Also returns the generator, for further choices.
    fn new(seed: u64) -> (Self, Rng) {
        let mut rng = Rng::with_seed(seed);
        let layout = Layout::random(&mut rng);
        let entries = any_entries(&mut rng);
        (
            Self {
                seed,
                layout,
                entries,
            },
            rng,
        )
    }

    fn fault(&self, text: &str) -> String {
        format!(
            "seed {}, {:?} {:?}, {text}",
            self.seed, self.layout.kind, self.entries
        )
    }

    /// How `incremental`, which `history` led to, differs from a full run of `layout`.
    fn difference(
        &self,
        incremental: &Simulation,
        layout: &Layout,
        history: &[Edit],
    ) -> Option<String> {
        let after_ldconfig = history
            .iter()
            .any(|edit| matches!(edit, Edit::Ldconfig { .. }));
        let incremental = compare::lines(incremental, after_ldconfig);
        let full = compare::lines(&full_run(layout, &self.entries), after_ldconfig);
        let difference = compare::difference(&incremental, &full)?;
        Some(self.fault(&format!("after {history:?}\n{difference}")))
    }
}

#[derive(Default)]
struct Tally {
    kinds: HashSet<Discriminant<Edit>>,
    faults: Vec<String>,
}

impl Tally {
    fn assert_sound_and_varied(&self) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n\n"));
        assert_eq!(self.kinds.len(), edits::KINDS);
    }
}

/// Those that some finding calls for, or arbitrary ones.
fn any_edits(rng: &mut Rng, simulation: &Simulation, layout: &Layout) -> Vec<Edit> {
    if one_in(rng, 3)
        && let Some(edits) = proposed_edits(rng, simulation)
    {
        return edits;
    }
    let count = rng.usize(1..3);
    (0..count)
        .filter_map(|_| edits::arbitrary(rng, layout))
        .collect()
}

fn proposed_edits(rng: &mut Rng, simulation: &Simulation) -> Option<Vec<Edit>> {
    with_fixer(simulation, |fixer, findings| {
        let index = pick(rng, 0..findings.len())?;
        Some(pick(rng, fixer.candidates(index.into()))?.edits)
    })
}

#[test]
fn stacked_what_ifs_equal_full_runs() {
    let mut tally = Tally::default();
    let mut traces = 0;
    let mut fresh = 0;
    // In 115, ldconfig drops an entry that is a dangling link.
    for seed in seeds(0..50, &[115]) {
        let (case, mut rng) = Case::new(seed);
        let mut layout = case.layout.clone();
        let mut simulation = full_run(&layout, &case.entries);
        let mut history = Vec::new();
        for _ in 0..DEPTH {
            let edits = any_edits(&mut rng, &simulation, &layout);
            let Some(edited) = edit::apply(simulation.target(), &edits) else {
                continue;
            };
            (simulation, _) = simulation.after(edited);
            layout = layout.after(&edits, simulation.target());
            traces += simulation.traces.len();
            fresh += simulation.fresh.len();
            tally.kinds.extend(edits.iter().map(discriminant));
            history.extend(edits);
            if let Some(fault) = case.difference(&simulation, &layout, &history) {
                tally.faults.push(fault);
                break;
            }
        }
    }
    tally.assert_sound_and_varied();
    assert!(
        fresh * 2 < traces,
        "{fresh} of {traces} processes were run again"
    );
}

/// These go through the index of the unedited target, which stacked what-ifs use only once.
#[test]
fn what_ifs_side_by_side_equal_full_runs() {
    let mut tally = Tally::default();
    for seed in seeds(50..100, &[]) {
        let (case, mut rng) = Case::new(seed);
        let unedited = full_run(&case.layout, &case.entries);
        for _ in 0..DEPTH {
            let edits = any_edits(&mut rng, &unedited, &case.layout);
            let Some(edited) = edit::apply(unedited.target(), &edits) else {
                continue;
            };
            let (simulation, _) = unedited.after(edited);
            let layout = case.layout.after(&edits, simulation.target());
            tally.kinds.extend(edits.iter().map(discriminant));
            tally
                .faults
                .extend(case.difference(&simulation, &layout, &edits));
        }
    }
    tally.assert_sound_and_varied();
}

struct ClaimedFix<'a> {
    finding: &'a Finding,
    edits: &'a [Edit],
}

fn is_alike(old: &Finding, new: &Finding) -> bool {
    old.rule == new.rule && old.identity.owner == new.identity.owner
}

fn overlap(a: &[String], b: &[String]) -> bool {
    a.iter().any(|item| b.contains(item))
}

fn is_rest_of(old: &Finding, new: &Finding) -> bool {
    is_alike(old, new)
        && old.severity == new.severity
        && overlap(&old.names, &new.names)
        && overlap(&old.files, &new.files)
        && overlap(&old.entries, &new.entries)
}

fn was_there(before: &[Finding], new: &Finding) -> bool {
    let earlier: Vec<&Finding> = before
        .iter()
        .filter(|old| is_alike(old, new) && old.severity >= new.severity)
        .collect();
    let mut names = new.names.iter();
    !earlier.is_empty() && names.all(|name| earlier.iter().any(|old| old.names.contains(name)))
}

/// What a full run, with `fixes` applied in turn, has against them: a finding that stays, or one that appears.
fn objection(case: &Case, before: &[Finding], fixes: &[ClaimedFix]) -> Option<String> {
    let mut layout = case.layout.clone();
    let mut applied = String::new();
    for fix in fixes {
        let edited = edit::apply(&layout.target(), fix.edits).unwrap();
        layout = layout.after(fix.edits, edited.target());
        applied += &format!("{:?} for {:?}, ", fix.edits, fix.finding.message);
    }
    for new in with_fixer(&full_run(&layout, &case.entries), |_, findings| findings) {
        if fixes.iter().any(|fix| is_rest_of(fix.finding, &new)) {
            return Some(case.fault(&format!("after {applied}this stays: {new:?}")));
        }
        if !was_there(before, &new) {
            return Some(case.fault(&format!("after {applied}this appears: {new:?}")));
        }
    }
    None
}

fn check_each_fix(case: &Case, fixer: &Fixer, findings: &[Finding], tally: &mut Tally) {
    for (index, finding) in findings.iter().enumerate() {
        let candidates = fixer.candidates(index.into());
        for candidate in candidates.filter(|candidate| candidate.goal.is_whole()) {
            let edits = &candidate.edits;
            tally.kinds.extend(edits.iter().map(discriminant));
            tally
                .faults
                .extend(objection(case, findings, &[ClaimedFix { finding, edits }]));
        }
    }
}

/// Returns how many fixes the script has.
fn check_script(case: &Case, fixer: &Fixer, findings: &[Finding], tally: &mut Tally) -> usize {
    let script = fixer.script(|_| true);
    let fixes: Vec<ClaimedFix> = script
        .iter()
        .filter(|item| !item.edits.is_empty())
        .map(|item| ClaimedFix {
            finding: &item.finding,
            edits: &item.edits,
        })
        .collect();
    tally.faults.extend(objection(case, findings, &fixes));
    fixes.len()
}

#[test]
fn checked_fixes_and_whole_scripts_hold_in_a_full_run() {
    let mut tally = Tally::default();
    let mut longest = 0;
    // Here a fix changes the finding of a process that is not run again: by a preload in another package (150), by a
    // requirement of a requirement (234), and by fixing the process that stands for a shared problem (420).
    for seed in seeds(0..40, &[150, 234, 420]) {
        let (case, _) = Case::new(seed);
        with_fixer(&full_run(&case.layout, &case.entries), |fixer, findings| {
            check_each_fix(&case, fixer, &findings, &mut tally);
            longest = longest.max(check_script(&case, fixer, &findings, &mut tally));
        });
    }
    tally.assert_sound_and_varied();
    assert!(longest >= DEPTH, "the longest script has {longest} fixes");
}
