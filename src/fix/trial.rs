//! Applies proposed edits to the simulated target, and tells what comes of them.

use std::cmp::Reverse;

use index_vec::IndexVec;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{self, Edit};
use super::harm;
use super::strategy::Strategy;
use crate::base::{paths, text};
use crate::diagnose::{Cause, Dependencies, Diagnosis, WhatIf};
use crate::finding::Finding;
use crate::model::Target;
use crate::rules::{self, FindingBuilder, Group, Policy, Remedy};
use crate::simulate::Simulation;

/// A library that is reached at last may need another; real chains of them are two or three long.
const MOST_ROUNDS: usize = 4;

index_vec::define_index_type! {
    /// One of the findings of the unedited target.
    pub struct FindingId = u32;
}

/// A finding, with the symptoms that it was made of.
pub struct GroupedFinding<'a> {
    pub finding: Finding,
    pub group: &'a Group,
}

/// What a set of edits is to fix: one finding, or some of its symptoms.
pub struct Goal {
    pub finding: FindingId,
    /// The entry points that meet the symptoms to be fixed.
    pub entries: FxHashSet<String>,
    /// The symptoms that are to stay as they are.
    left_alone: Vec<FindingBuilder>,
}

impl Goal {
    pub fn new(finding: FindingId, entries: &[String], left_alone: Vec<FindingBuilder>) -> Self {
        Self {
            finding,
            entries: entries.iter().cloned().collect(),
            left_alone,
        }
    }

    /// Whether it is to fix all of the finding.
    pub fn is_whole(&self) -> bool {
        self.left_alone.is_empty()
    }

    /// Tells the user which files a partial fix leaves as they are.
    pub fn remark(&self) -> Option<String> {
        if self.is_whole() {
            return None;
        }
        let parts = self.left_alone.iter();
        let mut files: Vec<&str> = parts.map(|part| paths::file_name(&part.path)).collect();
        files.sort_unstable();
        files.dedup();
        Some(format!("this does not mend {}", text::list(&files, 3)))
    }

    fn leaves_alone(&self, part: &FindingBuilder) -> bool {
        let mut left_alone = self.left_alone.iter();
        left_alone.any(|left| left.path == part.path && left.names == part.names)
    }

    fn has_any_entry(&self, entries: &[impl AsRef<str>]) -> bool {
        let mut entries = entries.iter();
        entries.any(|entry| self.entries.contains(entry.as_ref()))
    }

    /// The error that one of its entry points ends in.
    fn failure(&self, diagnosis: &Diagnosis, groups: &[Group]) -> Option<String> {
        for group in groups.iter().filter(|group| group.severity().is_error()) {
            let error = group.finding(diagnosis.target);
            if self.has_any_entry(&error.entries) {
                return Some(error.message);
            }
        }
        // A library that waits for a requirement has no finding.
        let waiting = diagnosis.problems.iter().find(|problem| {
            problem.severity.is_error()
                && matches!(problem.cause(), Some(Cause::Unsupplied { .. }))
                && self.has_any_entry(&problem.entries)
        })?;
        let name = &waiting.name;
        Some(format!("{name} waits for a requirement that was not given"))
    }
}

/// Edits with which their goal is met, and no error or warning appears.
pub struct Candidate {
    pub goal: Goal,
    pub edits: Vec<Edit>,
    /// What they take away. Edits that do harm are never applied.
    pub harm: Option<String>,
    /// Why an entry point of the goal fails even so.
    pub failure: Option<String>,
}

impl Candidate {
    pub fn is_harmless(&self) -> bool {
        self.harm.is_none()
    }
}

/// An edited target, and what speaks against the edits.
pub struct Trial {
    pub what_if: WhatIf,
    pub dependencies: Dependencies,
    /// The errors and warnings that are new, or that should have gone.
    pub objections: Vec<Group>,
    pub harm: Option<String>,
    pub failure: Option<String>,
}

/// What a trial's edits are made on top of.
#[derive(Clone, Copy)]
pub struct TrialBase<'a> {
    pub simulation: &'a Simulation,
    pub dependencies: &'a Dependencies,
    /// The findings that earlier edits have fixed, and that must not come back.
    pub fixed: &'a FxHashSet<FindingId>,
}

/// What makes a finding after an edit the same complaint as one before it.
#[derive(PartialEq, Eq, Hash)]
struct Complaint {
    rule: &'static str,
    owner: String,
    name: String,
}

impl Complaint {
    fn all_of(finding: &Finding) -> impl Iterator<Item = Self> {
        finding.names.iter().map(|name| Self {
            rule: finding.rule,
            owner: finding.identity.owner.clone(),
            name: name.clone(),
        })
    }
}

/// Runs trials, and judges each against the findings of the unedited target.
pub struct Verifier<'a> {
    pub simulation: &'a Simulation,
    pub dependencies: Dependencies,
    policy: &'a Policy,
    /// The gravest first.
    pub findings: IndexVec<FindingId, GroupedFinding<'a>>,
    by_complaint: FxHashMap<Complaint, Vec<FindingId>>,
}

impl<'a> Verifier<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, policy: &'a Policy, groups: &'a [Group]) -> Self {
        let mut findings = IndexVec::<FindingId, _>::new();
        for group in groups {
            let finding = group.finding(diagnosis.target);
            findings.push(GroupedFinding { finding, group });
        }
        findings.sort_by_key(|grouped| Reverse(grouped.finding.severity));
        let mut by_complaint = FxHashMap::<_, Vec<FindingId>>::default();
        for (id, grouped) in findings.iter_enumerated() {
            for complaint in Complaint::all_of(&grouped.finding) {
                by_complaint.entry(complaint).or_default().push(id);
            }
        }
        Self {
            simulation: diagnosis.simulation,
            dependencies: Dependencies::of(diagnosis),
            policy,
            findings,
            by_complaint,
        }
    }

    /// Adds to a strategy's first `edits` those for what they bring to light, until nothing speaks against them.
    pub fn complete(
        &self,
        goal: Goal,
        mut edits: Vec<Edit>,
        strategy: Strategy,
    ) -> Option<Candidate> {
        for _ in 0..MOST_ROUNDS {
            let trial = self.try_alone(&edits, &goal)?;
            if trial.objections.is_empty() {
                return Some(Candidate {
                    goal,
                    edits,
                    harm: trial.harm,
                    failure: trial.failure,
                });
            }
            // Behind one closed folder there may be another.
            if !strategy.has_follow_ups() && !only_permits(&edits) {
                return None;
            }
            let tried = edits.len();
            let mut all: IndexSet<Edit> = edits.into_iter().collect();
            let edited = trial.what_if.simulation.target();
            for objection in &trial.objections {
                all.extend(follow_up(edited, objection, strategy)?);
            }
            if all.len() == tried {
                return None;
            }
            edits = all.into_iter().collect();
        }
        None
    }

    /// Applies `edits` to the unedited target.
    pub fn try_alone(&self, edits: &[Edit], goal: &Goal) -> Option<Trial> {
        let base = TrialBase {
            simulation: self.simulation,
            dependencies: &self.dependencies,
            fixed: &FxHashSet::default(),
        };
        self.try_on(base, edits, goal)
    }

    /// `None` if the edits cannot be made.
    pub fn try_on(&self, base: TrialBase, edits: &[Edit], goal: &Goal) -> Option<Trial> {
        let edited = edit::apply(base.simulation.target(), edits)?;
        let what_if = WhatIf::new(base.simulation, edited);
        let diagnosis = what_if.diagnose(base.dependencies, &goal.entries);
        let mut groups = rules::check(&diagnosis, self.policy);
        let failure = goal.failure(&diagnosis, &groups);

        let rule = self.findings[goal.finding].finding.rule;
        for group in groups.iter_mut().filter(|group| group.rule == rule) {
            group.parts.retain(|part| !goal.leaves_alone(part));
        }
        let should_be_gone = |id| id == goal.finding || base.fixed.contains(&id);
        groups.retain(|group| {
            if group.parts.is_empty() || !group.severity().is_problem() {
                return false;
            }
            // A chmod breaks nothing. The other faults that it brings to light were there before, out of sight.
            let was_hidden = only_permits(edits) && !is_about_permissions(group);
            !was_hidden && self.is_objection(&group.finding(diagnosis.target), should_be_gone)
        });
        Some(Trial {
            dependencies: Dependencies::of(&diagnosis),
            objections: groups,
            harm: harm::of(base.simulation, &what_if.simulation, edits),
            failure,
            what_if,
        })
    }

    /// Whether `finding` is new or graver than it was, or is what is left of one that should be gone.
    fn is_objection(&self, finding: &Finding, should_be_gone: impl Fn(FindingId) -> bool) -> bool {
        let severity_of = |id: FindingId| self.findings[id].finding.severity;
        Complaint::all_of(finding).any(|complaint| {
            let earlier = self.by_complaint.get(&complaint);
            let mut earlier = earlier.into_iter().flatten().copied();
            let was_there = earlier
                .clone()
                .any(|id| severity_of(id) >= finding.severity);
            !was_there
                || earlier.any(|id| should_be_gone(id) && severity_of(id) == finding.severity)
        })
    }
}

fn only_permits(edits: &[Edit]) -> bool {
    !edits.is_empty() && edits.iter().all(|edit| matches!(edit, Edit::Permit { .. }))
}

fn is_about_permissions(group: &Group) -> bool {
    let mut parts = group.parts.iter();
    parts.any(|part| matches!(part.remedy, Some(Remedy::Permit { .. })))
}

/// More edits of the same strategy, or else the requirements that the first ones call for.
fn follow_up(target: &Target, objection: &Group, strategy: Strategy) -> Option<Vec<Edit>> {
    if let Some(edits) = strategy.edits(target, &objection.parts) {
        return Some(edits);
    }
    let edits = Strategy::Direct.edits(target, &objection.parts)?;
    let only_requires = edits
        .iter()
        .all(|edit| matches!(edit, Edit::Require { .. }));
    only_requires.then_some(edits)
}
