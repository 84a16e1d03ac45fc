//! Proposes fixes, and checks each by applying it to the simulated target and running everything again.

mod edit;
mod propose;

use rayon::prelude::*;

pub use edit::Edit;
use propose::Strategy;

use crate::finding::{Finding, Fix, Severity};
use crate::model::Target;
use crate::policy::Policy;
use crate::rules::{self, Group};
use crate::scenario::{Analysis, Simulator};

/// Processes that a lint may simulate again for its fixes; `layoutlint fix` has no such bound.
const BUDGET: usize = 40_000;
/// A library that is reached at last may need another.
const MOST_ROUNDS: usize = 4;

pub struct Fixer<'a> {
    simulator: &'a Simulator,
    analysis: &'a Analysis<'a>,
    policy: &'a Policy,
    /// The findings as they stand, each with its group.
    findings: Vec<(Finding, &'a Group)>,
}

/// One finding in a script: the edits that mend it, or none.
pub struct Item {
    pub finding: Finding,
    pub edits: Vec<Edit>,
}

impl<'a> Fixer<'a> {
    pub fn new(simulator: &'a Simulator, analysis: &'a Analysis<'a>, policy: &'a Policy, groups: &'a [Group]) -> Self {
        let mut findings: Vec<_> = groups.iter().map(|group| (group.finding(analysis.target), group)).collect();
        findings.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.severity));
        Self { simulator, analysis, policy, findings }
    }

    /// The errors and warnings of the target after `edits`.
    fn after(&self, edits: &[Edit]) -> Option<(Target, Vec<(Finding, Group)>)> {
        let target = edit::apply(self.analysis.target, edits)?;
        let analysis = self.simulator.analyse(&target, self.simulator.runs(&target).ok()?);
        let found = rules::check(&analysis, self.policy).into_iter().map(|group| (group.finding(&target), group));
        let found = found.filter(|(finding, _)| finding.severity > Severity::Note).collect();
        Some((target, found))
    }

    /// Whether `finding` is new, or is what is left of one of `mended`.
    fn spoils(&self, finding: &Finding, mended: &[&Finding]) -> bool {
        let alike = |other: &Finding| other.rule == finding.rule && other.identity.owner == finding.identity.owner;
        let lingers = mended.iter().any(|old| {
            alike(old) && old.severity == finding.severity && finding.names.iter().any(|name| old.names.contains(name))
        });
        let before =
            || self.findings.iter().map(|(old, _)| old).filter(|old| alike(old) && old.severity >= finding.severity);
        lingers || !finding.names.iter().all(|name| before().any(|old| old.names.contains(name)))
    }

    /// The edits of one strategy for one finding, if with them it goes and nothing appears.
    fn try_out(&self, finding: &Finding, group: &Group, strategy: Strategy) -> Option<Vec<Edit>> {
        let mut edits = strategy.edits(self.analysis.target, group)?;
        for _ in 0..MOST_ROUNDS {
            let (target, found) = self.after(&edits)?;
            let spoilers: Vec<&Group> =
                found.iter().filter(|(new, _)| self.spoils(new, &[finding])).map(|(_, group)| group).collect();
            if spoilers.is_empty() {
                return Some(edits);
            }
            let more =
                spoilers.into_iter().map(|group| strategy.edits(&target, group).filter(|_| strategy.may_go_on()));
            let more: Vec<Edit> =
                more.collect::<Option<Vec<_>>>()?.concat().into_iter().filter(|edit| !edits.contains(edit)).collect();
            edits.extend(Some(more).filter(|more| !more.is_empty())?);
        }
        None
    }

    /// The checked fixes of one finding, best first.
    fn checked(&self, finding: &Finding, group: &Group) -> Vec<Vec<Edit>> {
        let strategies = Strategy::in_order(self.analysis.target, group);
        let mut fixes: Vec<Vec<Edit>> =
            strategies.into_par_iter().filter_map(|each| self.try_out(finding, group, each)).collect();
        // Where both tags work, the RUNPATH is enough.
        fixes.dedup_by(|a, b| a.iter().chain(b.iter()).all(|edit| matches!(edit, Edit::SearchPath { .. })));
        fixes
    }

    /// The findings, with the checked fixes ahead of any advice.
    pub fn findings_with_fixes(&self, is_shown: impl Fn(&Finding) -> bool) -> Vec<Finding> {
        let (target, mut budget) = (self.analysis.target, BUDGET);
        let one = |(finding, group): &(Finding, &Group)| {
            let mut finding = finding.clone();
            let strategies =
                Strategy::in_order(target, group).into_iter().filter(|each| each.edits(target, group).is_some());
            let cost = if finding.severity > Severity::Note && is_shown(&finding) {
                strategies.count() * self.analysis.runs.len().max(200)
            } else {
                0
            };
            if cost > 0 && budget == 0 {
                finding
                    .fixes
                    .push(Fix { text: "`layoutlint fix` checks fixes for this one too".to_owned(), checked: false });
            } else if cost > 0 {
                budget = budget.saturating_sub(cost);
                let describe = |edits: &Vec<Edit>| Fix { text: edit::describe(target, edits), checked: true };
                let checked: Vec<Fix> = self.checked(&finding, group).iter().map(describe).collect();
                finding.fixes.retain(|advice| !checked.iter().any(|fix| fix.text == advice.text));
                finding.fixes.splice(..0, checked);
            }
            finding
        };
        self.findings.iter().map(one).collect()
    }

    /// For each error and warning, the best fix that `can_do` accepts and that also holds beside those before it.
    pub fn script(&self, can_do: impl Fn(&Edit) -> bool) -> Vec<Item> {
        let (mut all, mut mended, mut items) = (Vec::<Edit>::new(), Vec::new(), Vec::new());
        for (finding, group) in self.findings.iter().filter(|(finding, _)| finding.severity > Severity::Note) {
            let mut fixes = self.checked(finding, group);
            fixes.sort_by_key(|edits| !edits.iter().all(&can_do));
            mended.push(finding);
            let holds = |edits: &Vec<Edit>| {
                let is_sound = |(_, found): (Target, Vec<(Finding, Group)>)| {
                    !found.iter().any(|(new, _)| self.spoils(new, &mended))
                };
                all.is_empty() || self.after(&[&all[..], edits].concat()).is_some_and(is_sound)
            };
            let edits = fixes.into_iter().find(holds).unwrap_or_default();
            // What the script cannot do is only told of, so nothing later may count on it.
            if edits.is_empty() || !edits.iter().all(&can_do) {
                mended.pop();
            } else {
                all.extend(edits.iter().cloned());
            }
            items.push(Item { finding: finding.clone(), edits });
        }
        items
    }
}
