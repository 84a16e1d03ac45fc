//! Chooses the fixes of each finding, and decides which of them are checked and which are hints.

use std::collections::BTreeSet;

use index_vec::{IndexSlice, IndexVec};
use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Edit;
use super::backend::BuildAdvice;
use super::describe::{edits_as_hint, with_remark};
use super::strategy::Strategy;
use super::trial::{Candidate, FindingId, Goal, GroupedFinding, Verifier};
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::finding::{Finding, Fix};
use crate::model::Target;
use crate::rules::{FindingBuilder, Group, Policy, Reach, Remedy};

/// One link can lead to only one copy of a library, and its trial runs every process that asks for the name. So where
/// findings want more copies of one name than this, a link is tried only as a last resort.
const MOST_COPIES_TO_LINK: usize = 16;

/// Finds the fixes for the findings of one diagnosis.
pub struct Fixer<'a> {
    pub(super) verifier: Verifier<'a>,
    /// The files that are out of reach, by the name that each is wanted under.
    wanted_copies: FxHashMap<&'a str, FxHashSet<&'a str>>,
}

/// The best fix of every finding, for a fix that works only together with others.
struct BestFixes<'a> {
    /// Empty for a finding with no harmless fix.
    edits: IndexVec<FindingId, &'a [Edit]>,
    /// The errors that have a fix, by each entry point that meets them.
    errors_by_entry: FxHashMap<&'a str, Vec<FindingId>>,
}

impl<'a> Fixer<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, policy: &'a Policy, groups: &'a [Group]) -> Self {
        let verifier = Verifier::new(diagnosis, policy, groups);
        let mut wanted_copies = FxHashMap::<&str, FxHashSet<&str>>::default();
        for reach in groups.iter().flat_map(unreached_libraries) {
            wanted_copies
                .entry(&reach.name)
                .or_default()
                .insert(&reach.file);
        }
        Self {
            verifier,
            wanted_copies,
        }
    }

    pub(super) fn target(&self) -> &Target {
        self.verifier.simulation.target()
    }

    /// The gravest first.
    pub(super) fn findings(&self) -> &IndexSlice<FindingId, [GroupedFinding<'a>]> {
        &self.verifier.findings
    }

    /// The findings, with the checked fixes ahead of any advice. Fixes are tried only for those that are shown.
    pub fn findings_with_fixes(&self, is_shown: impl Fn(&Finding) -> bool + Sync) -> Vec<Finding> {
        let offers = self.map_findings(|id| {
            let finding = &self.findings()[id].finding;
            if finding.severity.is_problem() && is_shown(finding) {
                self.offers(id)
            } else {
                Vec::new()
            }
        });
        let best = BestFixes::new(self.findings(), &offers);
        let advice = BuildAdvice::new(self.target(), best.edits.iter().copied().flatten());
        let findings = self.map_findings(|id| self.with_fixes(id, &offers[id], &best, &advice));
        findings.raw
    }

    /// Works on all findings in parallel. Their costs differ widely, so each is a job of its own.
    fn map_findings<T: Send>(
        &self,
        work: impl Fn(FindingId) -> T + Sync,
    ) -> IndexVec<FindingId, T> {
        let indices = (0..self.findings().len()).into_par_iter().with_max_len(1);
        IndexVec::from_vec(indices.map(|index| work(FindingId::new(index))).collect())
    }

    /// The ways to fix one finding: all of it, and then part of it. Each is tried only when it is asked for.
    pub(super) fn candidates(&self, id: FindingId) -> impl Iterator<Item = Candidate> {
        let whole = self.whole_candidates(id, self.strategies(id));
        whole.chain(self.partial_candidates(id))
    }

    fn strategies(&self, id: FindingId) -> &'static [Strategy] {
        Strategy::in_order(self.target(), self.findings()[id].group)
    }

    fn whole_candidates(
        &self,
        id: FindingId,
        strategies: &[Strategy],
    ) -> impl Iterator<Item = Candidate> {
        let GroupedFinding { finding, group } = &self.findings()[id];
        by_each_strategy(strategies, move |strategy| {
            let edits = strategy.edits(self.target(), &group.parts)?;
            let goal = Goal::new(id, &finding.entries, Vec::new());
            self.verifier.complete(goal, edits, strategy)
        })
    }

    /// One finding may hold both a wheel's extension and its program in `.data/scripts`, from where no search path
    /// suits every Python. So the libraries are also tried without the programs.
    fn partial_candidates(&self, id: FindingId) -> impl Iterator<Item = Candidate> {
        by_each_strategy(self.strategies(id), move |strategy| {
            self.candidate_for_libraries(id, strategy)
        })
    }

    fn candidate_for_libraries(&self, id: FindingId, strategy: Strategy) -> Option<Candidate> {
        let target = self.target();
        let mut libraries = self.findings()[id].group.clone();
        let parts = &mut libraries.parts;
        let programs: Vec<_> = parts
            .extract_if(.., |part| is_in_program(target, part))
            .collect();
        if programs.is_empty() || libraries.parts.is_empty() {
            return None;
        }
        let goal = Goal::new(id, &libraries.finding(target).entries, programs);
        let edits = strategy.edits(target, &libraries.parts)?;
        self.verifier.complete(goal, edits, strategy)
    }

    fn wants_one_of_many_copies(&self, id: FindingId) -> bool {
        unreached_libraries(self.findings()[id].group)
            .any(|reach| self.wanted_copies[&*reach.name].len() > MOST_COPIES_TO_LINK)
    }

    /// The candidates to show, best first: the harmless ones, or else the best of the others.
    fn offers(&self, id: FindingId) -> Vec<Candidate> {
        let (usual, last_resort) = match self.strategies(id) {
            [others @ .., Strategy::Symlink] if self.wants_one_of_many_copies(id) => {
                (others, &[Strategy::Symlink][..])
            }
            all => (all, &[][..]),
        };
        let mut offers: Vec<Candidate> = self.whole_candidates(id, usual).collect();
        if !offers.iter().any(Candidate::is_harmless) {
            offers.extend(self.whole_candidates(id, last_resort));
        }
        if !offers.iter().any(Candidate::is_harmless) {
            offers.extend(self.partial_candidates(id));
        }
        if offers.iter().any(Candidate::is_harmless) {
            offers.retain(Candidate::is_harmless);
        } else {
            offers.truncate(1);
        }
        offers
    }

    fn with_fixes(
        &self,
        id: FindingId,
        offers: &[Candidate],
        best: &BestFixes,
        advice: &BuildAdvice,
    ) -> Finding {
        let mut fixes: Vec<Fix> = offers.iter().map(|offer| self.fix(offer, best)).collect();
        fixes.sort_by_key(|fix| !fix.checked);

        let mut finding = self.findings()[id].finding.clone();
        let mut hints = std::mem::take(&mut finding.fixes);
        hints.retain(|hint| fixes.iter().all(|fix| fix.text != hint.text));
        fixes.extend(hints);
        // The change to the build is the lasting form of the best fix, so it comes right after it.
        if let Some(in_build) = advice.for_finding(self.findings()[id].group, best.edits[id]) {
            fixes.insert(fixes.len().min(1), in_build);
        }
        finding.fixes = fixes;
        finding
    }

    /// A fix is checked only if it takes nothing away, and its entry points then work.
    fn fix(&self, candidate: &Candidate, best: &BestFixes) -> Fix {
        let mut fix = edits_as_hint(self.target(), &candidate.edits);
        if let Some(harm) = &candidate.harm {
            return with_remark(fix, &format!("but {harm}"));
        }
        let mut remarks = Vec::from_iter(candidate.goal.remark());
        if let Some(failure) = &candidate.failure {
            if !self.works_with_the_other_fixes(candidate, best) {
                return with_remark(fix, &format!("not enough: {failure}"));
            }
            remarks.push("with the fixes of this entry point's other errors".to_owned());
        }
        fix.checked = true;
        if remarks.is_empty() {
            return fix;
        }
        with_remark(fix, &remarks.join(", and "))
    }

    fn works_with_the_other_fixes(&self, candidate: &Candidate, best: &BestFixes) -> bool {
        let mut edits: IndexSet<&Edit> = candidate.edits.iter().collect();
        for other in best.other_errors(&candidate.goal) {
            edits.extend(best.edits[other]);
        }
        if edits.len() == candidate.edits.len() {
            return false;
        }
        let edits: Vec<Edit> = edits.into_iter().cloned().collect();
        let Some(trial) = self.verifier.try_alone(&edits, &candidate.goal) else {
            return false;
        };
        trial.objections.is_empty() && trial.harm.is_none() && trial.failure.is_none()
    }
}

impl<'a> BestFixes<'a> {
    fn new(
        findings: &'a IndexSlice<FindingId, [GroupedFinding]>,
        offers: &'a IndexVec<FindingId, Vec<Candidate>>,
    ) -> Self {
        let mut edits = IndexVec::new();
        let mut errors_by_entry = FxHashMap::<&str, Vec<FindingId>>::default();
        for (id, GroupedFinding { finding, .. }) in findings.iter_enumerated() {
            let best = offers[id].iter().find(|offer| offer.is_harmless());
            edits.push(best.map_or(&[][..], |best| &best.edits));
            if best.is_some() && finding.severity.is_error() {
                for entry in &finding.entries {
                    errors_by_entry.entry(entry).or_default().push(id);
                }
            }
        }
        Self {
            edits,
            errors_by_entry,
        }
    }

    /// The other errors that the entry points of `goal` meet, and that have a fix.
    fn other_errors(&self, goal: &Goal) -> BTreeSet<FindingId> {
        let entries = goal.entries.iter();
        let errors = entries.filter_map(|entry| self.errors_by_entry.get(entry.as_str()));
        let mut others: BTreeSet<FindingId> = errors.flatten().copied().collect();
        others.remove(&goal.finding);
        others
    }
}

fn by_each_strategy(
    strategies: &[Strategy],
    attempt: impl Fn(Strategy) -> Option<Candidate>,
) -> impl Iterator<Item = Candidate> {
    let mut search_path_works = false;
    strategies.iter().filter_map(move |&strategy| {
        // Where a RUNPATH works, it is enough.
        if strategy == Strategy::Rpath && search_path_works {
            return None;
        }
        let candidate = attempt(strategy)?;
        search_path_works |= strategy == Strategy::SearchPath && candidate.is_harmless();
        Some(candidate)
    })
}

fn unreached_libraries(group: &Group) -> impl Iterator<Item = &Reach> {
    group.parts.iter().filter_map(|part| match &part.remedy {
        Some(Remedy::Reach(reach)) => Some(reach),
        _ => None,
    })
}

fn is_in_program(target: &Target, part: &FindingBuilder) -> bool {
    let elf = target.tree.file(&part.path).and_then(|file| file.elf());
    elf.is_some_and(|elf| elf.is_program(paths::file_name(&part.path)))
}
