//! Applies proposed edits to the simulated target, and tells what comes of them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{self, Edit};
use super::harm;
use super::propose::Strategy;
use crate::diagnose::{Cause, Dependencies, Diagnosis, WhatIf};
use crate::finding::Finding;
use crate::model::Target;
use crate::rules::Policy;
use crate::rules::{self, FindingBuilder, Group};
use crate::simulate::Simulation;

/// A library that is reached at last may need another; real chains of them are two or three long.
const MOST_ROUNDS: usize = 4;

/// The findings as they stand, against which each trial is judged.
pub struct Bench<'a> {
    pub simulation: &'a Simulation,
    pub dependencies: Dependencies,
    policy: &'a Policy,
    /// The gravest first, each with its group.
    pub findings: Vec<(Finding, &'a Group)>,
    /// Their places, by rule and owner.
    alike: FxHashMap<(&'static str, String), Vec<usize>>,
}

/// What edits are to mend: one finding, or some of its symptoms.
#[derive(Clone)]
pub struct Goal {
    /// Among the bench's findings.
    pub place: usize,
    /// The entry points that meet the symptoms to be mended.
    pub entries: Vec<String>,
    /// The symptoms that are to stay as they are.
    pub left: Vec<FindingBuilder>,
}

/// Edits with which their goal is met, and no error or warning appears.
#[derive(Clone)]
pub struct Mend {
    pub goal: Goal,
    pub edits: Vec<Edit>,
    /// What they take away. Edits that do are never applied.
    pub harm: Option<String>,
    /// Why an entry point of the goal fails even so.
    pub failure: Option<String>,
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

/// What edits are made on top of.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub simulation: &'a Simulation,
    pub dependencies: &'a Dependencies,
    /// The places of the findings that must not come back.
    pub mended: &'a FxHashSet<usize>,
}

impl Goal {
    fn leaves(&self, part: &FindingBuilder) -> bool {
        self.left
            .iter()
            .any(|left| left.path == part.path && left.names == part.names)
    }

    pub fn shares_an_entry_with(&self, finding: &Finding) -> bool {
        finding
            .entries
            .iter()
            .any(|entry| self.entries.contains(entry))
    }

    /// The error that one of its entry points ends in. A library that waits for a requirement has no finding.
    fn failure(&self, diagnosis: &Diagnosis, groups: &[Group]) -> Option<String> {
        let errors = groups.iter().filter(|group| group.severity().is_error());
        let mut errors = errors.map(|group| group.finding(diagnosis.target));
        if let Some(error) = errors.find(|error| self.shares_an_entry_with(error)) {
            return Some(error.message);
        }
        let waiting = diagnosis.problems.iter().find(|problem| {
            problem.severity.is_error()
                && matches!(problem.cause(), Some(Cause::Unsupplied { .. }))
                && problem
                    .entries
                    .iter()
                    .any(|entry| self.entries.iter().any(|wanted| **wanted == **entry))
        })?;
        Some(format!(
            "{} waits for a requirement that was not given",
            waiting.name
        ))
    }
}

impl<'a> Bench<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, policy: &'a Policy, groups: &'a [Group]) -> Self {
        let mut findings: Vec<_> = groups
            .iter()
            .map(|group| (group.finding(diagnosis.target), group))
            .collect();
        findings.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.severity));
        let mut alike = FxHashMap::<_, Vec<usize>>::default();
        for (at, (finding, _)) in findings.iter().enumerate() {
            alike
                .entry((finding.rule, finding.identity.owner.clone()))
                .or_default()
                .push(at);
        }
        Self {
            simulation: diagnosis.simulation,
            dependencies: Dependencies::of(diagnosis),
            policy,
            findings,
            alike,
        }
    }

    /// Applies `edits` to the target as it stands.
    pub fn try_alone(&self, edits: &[Edit], goal: &Goal) -> Option<Trial> {
        let mended = FxHashSet::default();
        self.try_on(
            Start {
                simulation: self.simulation,
                dependencies: &self.dependencies,
                mended: &mended,
            },
            edits,
            goal,
        )
    }

    pub fn try_on(&self, start: Start, edits: &[Edit], goal: &Goal) -> Option<Trial> {
        let what_if = WhatIf::new(
            start.simulation,
            edit::apply(start.simulation.target(), edits)?,
        );
        let diagnosis = what_if.diagnose(start.dependencies, &goal.entries);
        let mut groups = rules::check(&diagnosis, self.policy);
        let failure = goal.failure(&diagnosis, &groups);
        let rule = self.findings[goal.place].0.rule;
        for group in groups.iter_mut().filter(|group| group.rule == rule) {
            group.parts.retain(|part| !goal.leaves(part));
        }
        let is_mended = |place| place == goal.place || start.mended.contains(&place);
        groups.retain(|group| {
            !group.parts.is_empty()
                && group.severity().is_problem()
                && self.is_objection(&group.finding(diagnosis.target), is_mended)
        });
        let dependencies = Dependencies::of(&diagnosis);
        let harm = harm::of(start.simulation, &what_if.simulation, edits);
        Some(Trial {
            what_if,
            dependencies,
            objections: groups,
            harm,
            failure,
        })
    }

    /// Whether `finding` is new, or is what is left of one that should be mended.
    fn is_objection(&self, finding: &Finding, is_mended: impl Fn(usize) -> bool) -> bool {
        let places = self
            .alike
            .get(&(finding.rule, finding.identity.owner.clone()))
            .map_or(&[][..], Vec::as_slice);
        let alike = || {
            places
                .iter()
                .map(|place| (*place, &self.findings[*place].0))
        };
        let lingers = alike().any(|(place, old)| {
            is_mended(place)
                && old.severity == finding.severity
                && finding.names.iter().any(|name| old.names.contains(name))
        });
        let was_there = |name| {
            alike().any(|(_, old)| old.severity >= finding.severity && old.names.contains(name))
        };
        lingers || !finding.names.iter().all(was_there)
    }

    /// The edits of one strategy for the symptoms in `group`, with those for what they bring to light.
    pub fn mend(&self, goal: Goal, group: &Group, strategy: Strategy) -> Option<Mend> {
        let mut edits = strategy.edits(self.simulation.target(), &group.parts)?;
        for _ in 0..MOST_ROUNDS {
            let trial = self.try_alone(&edits, &goal)?;
            if trial.objections.is_empty() {
                return Some(Mend {
                    goal,
                    edits,
                    harm: trial.harm,
                    failure: trial.failure,
                });
            }
            if !strategy.may_go_on() {
                return None;
            }
            let known = edits.len();
            for objection in &trial.objections {
                edit::add_new(
                    &mut edits,
                    follow_up(trial.what_if.simulation.target(), objection, strategy)?,
                );
            }
            if edits.len() == known {
                return None;
            }
        }
        None
    }
}

/// More edits of the same strategy, or else the requirements that the first ones call for.
fn follow_up(target: &Target, objection: &Group, strategy: Strategy) -> Option<Vec<Edit>> {
    if let Some(edits) = strategy.edits(target, &objection.parts) {
        return Some(edits);
    }
    let edits = Strategy::Direct.edits(target, &objection.parts)?;
    edits
        .iter()
        .all(|edit| matches!(edit, Edit::Require { .. }))
        .then_some(edits)
}
