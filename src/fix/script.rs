//! Picks one fix for each finding, such that they all hold when applied one after another.

use rustc_hash::FxHashSet;

use super::describe::{edits_as_hint, with_remark};
use super::trial::{Candidate, FindingId, Trial, TrialBase};
use super::{Edit, Fixer};
use crate::diagnose::Dependencies;
use crate::finding::Finding;
use crate::simulate::Simulation;

/// One finding in a script: the edits that fix it, or none.
pub struct Item {
    pub finding: Finding,
    pub edits: Vec<Edit>,
    /// What the edits leave unfixed.
    pub remark: Option<String>,
}

impl Item {
    fn new(finding: Finding, chosen: Option<Candidate>) -> Self {
        Self {
            finding,
            remark: chosen.as_ref().and_then(|chosen| chosen.goal.remark()),
            edits: chosen.map(|chosen| chosen.edits).unwrap_or_default(),
        }
    }
}

impl Fixer<'_> {
    /// For each error and warning, the best harmless fix that `can_do` accepts and that holds beside those before it.
    pub fn script(&self, can_do: impl Fn(&Edit) -> bool) -> Vec<Item> {
        let mut writer = ScriptWriter {
            fixer: self,
            edited: None,
            dependencies: self.verifier.dependencies.clone(),
            fixed: FxHashSet::default(),
        };
        let findings = self.findings().iter_enumerated();
        findings
            .take_while(|(_, grouped)| grouped.finding.severity.is_problem())
            .map(|(id, _)| writer.item(id, &can_do))
            .collect()
    }
}

/// What a script has done so far.
struct ScriptWriter<'a> {
    fixer: &'a Fixer<'a>,
    /// The target with all fixes so far; `None` before the first.
    edited: Option<Simulation>,
    dependencies: Dependencies,
    fixed: FxHashSet<FindingId>,
}

impl ScriptWriter<'_> {
    fn item(&mut self, id: FindingId, can_do: impl Fn(&Edit) -> bool) -> Item {
        let fixer = self.fixer;
        let mut finding = fixer.findings()[id].finding.clone();
        let mut by_hand = None;
        for candidate in fixer.candidates(id) {
            let Some(trial) = self.try_next(&candidate) else {
                continue;
            };
            if !trial.objections.is_empty() {
                continue;
            }
            if let Some(harm) = candidate.harm.as_ref().or(trial.harm.as_ref()) {
                let hint = edits_as_hint(fixer.target(), &candidate.edits);
                finding
                    .fixes
                    .push(with_remark(hint, &format!("but {harm}")));
                continue;
            }
            if candidate.edits.iter().all(&can_do) {
                self.accept(&candidate, trial);
                return Item::new(finding, Some(candidate));
            }
            // What the script cannot do becomes a comment, so no later fix may count on it.
            by_hand.get_or_insert(candidate);
        }
        Item::new(finding, by_hand)
    }

    /// Tries `candidate` on top of the fixes so far.
    fn try_next(&self, candidate: &Candidate) -> Option<Trial> {
        let verifier = &self.fixer.verifier;
        let base = TrialBase {
            simulation: self.edited.as_ref().unwrap_or(verifier.simulation),
            dependencies: &self.dependencies,
            fixed: &self.fixed,
        };
        verifier.try_on(base, &candidate.edits, &candidate.goal)
    }

    fn accept(&mut self, candidate: &Candidate, trial: Trial) {
        self.edited = Some(trial.what_if.simulation);
        self.dependencies.extend(trial.dependencies);
        if candidate.goal.is_whole() {
            self.fixed.insert(candidate.goal.finding);
        }
    }
}
