//! Tries proposed edits out.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::backend;
use super::edit::{self, Edit};
use super::propose::Strategy;
use crate::diagnose::{Dependencies, Diagnosis, WhatIf};
use crate::finding::{Finding, Fix, Severity};
use crate::policy::Policy;
use crate::rules::{self, Group};
use crate::simulate::Simulation;

/// A library that is reached at last may need another; real chains of them are two or three long.
const MOST_ROUNDS: usize = 4;

pub struct Fixer<'a> {
    simulation: &'a Simulation,
    dependencies: Dependencies,
    policy: &'a Policy,
    /// The findings as they stand, the gravest first, each with its group.
    findings: Vec<(Finding, &'a Group)>,
    /// Their places, by rule and owner.
    alike: FxHashMap<(&'static str, String), Vec<usize>>,
}

/// One finding in a script: the edits that mend it, or none.
pub struct Item {
    pub finding: Finding,
    pub edits: Vec<Edit>,
}

/// An edited target, and the findings that speak against the edits.
struct Trial {
    what_if: WhatIf,
    spoilers: Vec<Group>,
    dependencies: Dependencies,
}

impl<'a> Fixer<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, policy: &'a Policy, groups: &'a [Group]) -> Self {
        let mut findings: Vec<_> = groups.iter().map(|group| (group.finding(diagnosis.target), group)).collect();
        findings.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.severity));
        let mut alike = FxHashMap::<_, Vec<usize>>::default();
        for (at, (finding, _)) in findings.iter().enumerate() {
            alike.entry((finding.rule, finding.identity.owner.clone())).or_default().push(at);
        }
        Self { simulation: diagnosis.simulation, dependencies: Dependencies::of(diagnosis), policy, findings, alike }
    }

    /// Applies `edits`, which are for the finding at `place`, on top of `before`.
    fn try_on(
        &self,
        (before, dependencies): (&Simulation, &Dependencies),
        edits: &[Edit],
        place: usize,
        mended: &FxHashSet<usize>,
    ) -> Option<Trial> {
        let what_if = WhatIf::new(before, edit::apply(before.target(), edits)?);
        let diagnosis = what_if.diagnose(dependencies, &self.findings[place].0.entries);
        let mut spoilers = rules::check(&diagnosis, self.policy);
        spoilers.retain(|group| {
            let is_mended = |other| other == place || mended.contains(&other);
            group.severity() > Severity::Note && self.spoils(&group.finding(diagnosis.target), is_mended)
        });
        let dependencies = Dependencies::of(&diagnosis);
        Some(Trial { what_if, spoilers, dependencies })
    }

    /// Whether `finding` is new, or is what is left of one that should be mended.
    fn spoils(&self, finding: &Finding, is_mended: impl Fn(usize) -> bool) -> bool {
        let places = self.alike.get(&(finding.rule, finding.identity.owner.clone())).map_or(&[][..], Vec::as_slice);
        let alike = || places.iter().map(|place| (*place, &self.findings[*place].0));
        let lingers = alike().any(|(place, old)| {
            is_mended(place)
                && old.severity == finding.severity
                && finding.names.iter().any(|own| old.names.contains(own))
        });
        let was_there = |name| alike().any(|(_, old)| old.severity >= finding.severity && old.names.contains(name));
        lingers || !finding.names.iter().all(was_there)
    }

    /// The edits of one strategy for one finding, if with them it goes and nothing appears.
    fn try_out(&self, place: usize, strategy: Strategy) -> Option<Vec<Edit>> {
        let mut edits = strategy.edits(self.simulation.target(), self.findings[place].1)?;
        for _ in 0..MOST_ROUNDS {
            let trial = self.try_on((self.simulation, &self.dependencies), &edits, place, &FxHashSet::default())?;
            if trial.spoilers.is_empty() {
                return Some(edits);
            }
            let target = trial.what_if.simulation.target();
            let requirements = |group| {
                Strategy::Direct
                    .edits(target, group)
                    .filter(|own| own.iter().all(|edit| matches!(edit, Edit::Require { .. })))
            };
            let follow = |group| strategy.edits(target, group).or_else(|| requirements(group));
            let more = trial.spoilers.iter().map(|group| follow(group).filter(|_| strategy.may_go_on()));
            let more: Vec<Edit> =
                more.collect::<Option<Vec<_>>>()?.concat().into_iter().filter(|edit| !edits.contains(edit)).collect();
            edits.extend(Some(more).filter(|more| !more.is_empty())?);
        }
        None
    }

    /// The checked fixes of one finding, best first. Each is tried only when it is asked for.
    pub fn checked(&self, place: usize) -> impl Iterator<Item = Vec<Edit>> {
        let mut has_search_path = false;
        Strategy::in_order(self.simulation.target(), self.findings[place].1).into_iter().filter_map(move |strategy| {
            // Where a RUNPATH works, it is enough.
            let edits = (strategy != Strategy::Rpath || !has_search_path).then(|| self.try_out(place, strategy))??;
            has_search_path |= strategy == Strategy::SearchPath;
            Some(edits)
        })
    }

    /// The findings, with the checked fixes ahead of any advice.
    pub fn findings_with_fixes(&self, is_shown: impl Fn(&Finding) -> bool + Sync) -> Vec<Finding> {
        let target = self.simulation.target();
        let one = |(place, (finding, _)): (usize, &(Finding, &Group))| {
            let is_wanted = finding.severity > Severity::Note && is_shown(finding);
            if is_wanted { self.checked(place).collect() } else { Vec::new() }
        };
        let checked: Vec<Vec<Vec<Edit>>> = self.findings.par_iter().enumerate().with_max_len(1).map(one).collect();
        let best: Vec<&Edit> = checked.iter().filter_map(|fixes| fixes.first()).flatten().collect();
        let with_fixes = |((finding, group), checked): (&(Finding, &Group), &Vec<Vec<Edit>>)| {
            let mut finding = finding.clone();
            let fixes: Vec<Fix> = checked.iter().map(|edits| edit::describe(target, edits)).collect();
            finding.fixes.retain(|advice| !fixes.iter().any(|fix| fix.text == advice.text));
            finding.fixes.splice(..0, fixes);
            let in_build = backend::advice(target, group, checked.first().map_or(&[][..], Vec::as_slice), &best);
            let at = finding.fixes.len().min(1);
            finding.fixes.splice(at..at, in_build);
            finding
        };
        self.findings.iter().zip(&checked).map(with_fixes).collect()
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.findings.iter().map(|(_, group)| *group)
    }

    /// For each error and warning, the best fix that `can_do` accepts and that also holds beside those before it.
    pub fn script(&self, can_do: impl Fn(&Edit) -> bool) -> Vec<Item> {
        let (mut so_far, mut dependencies) = (None::<Simulation>, self.dependencies.clone());
        let (mut mended, mut items) = (FxHashSet::default(), Vec::new());
        for (place, (finding, _)) in self.findings.iter().enumerate().filter(|(_, own)| own.0.severity > Severity::Note)
        {
            let before = (so_far.as_ref().unwrap_or(self.simulation), &dependencies);
            let (mut chosen, mut told_of) = (None, None);
            for edits in self.checked(place) {
                match self.try_on(before, &edits, place, &mended).filter(|trial| trial.spoilers.is_empty()) {
                    Some(trial) if edits.iter().all(&can_do) => {
                        chosen = Some((edits, trial));
                        break;
                    }
                    // What the script cannot do is only told of, so nothing later may count on it.
                    Some(_) => told_of = told_of.or(Some(edits)),
                    None => {}
                }
            }
            let edits = chosen.map(|(edits, trial)| {
                so_far = Some(trial.what_if.simulation);
                dependencies.extend(trial.dependencies);
                mended.insert(place);
                edits
            });
            items.push(Item { finding: finding.clone(), edits: edits.or(told_of).unwrap_or_default() });
        }
        items
    }
}
