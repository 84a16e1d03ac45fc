//! Chooses the fixes of each finding, and decides which of them are checked and which are hints.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::backend;
use super::edit::{self, Edit};
use super::propose::Strategy;
use super::trial::{Bench, Goal, Mend, Start};
use crate::base::{paths, text};
use crate::diagnose::{Dependencies, Diagnosis};
use crate::finding::{Finding, Fix};
use crate::model::Target;
use crate::rules::Policy;
use crate::rules::{FindingBuilder, Group};
use crate::simulate::Simulation;

pub struct Fixer<'a>(Bench<'a>);

/// One finding in a script: the edits that mend it, or none.
pub struct Item {
    pub finding: Finding,
    pub edits: Vec<Edit>,
    /// What the edits leave unmended.
    pub remark: Option<String>,
}

/// What a script has done so far.
struct Progress {
    simulation: Option<Simulation>,
    dependencies: Dependencies,
    mended: FxHashSet<usize>,
}

impl<'a> Fixer<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, policy: &'a Policy, groups: &'a [Group]) -> Self {
        Self(Bench::new(diagnosis, policy, groups))
    }

    fn target(&self) -> &Target {
        self.0.simulation.target()
    }

    pub(super) fn findings(&self) -> &[(Finding, &'a Group)] {
        &self.0.findings
    }

    /// The ways to mend one finding: all of it, and then part of it. Each is tried only when it is asked for.
    pub(super) fn mends(&self, place: usize) -> impl Iterator<Item = Mend> {
        self.whole_mends(place).chain(self.partial_mends(place))
    }

    fn whole_mends(&self, place: usize) -> impl Iterator<Item = Mend> {
        let (finding, group) = &self.0.findings[place];
        self.by_each_strategy(group, move |strategy| {
            self.0.mend(
                Goal {
                    place,
                    entries: finding.entries.clone(),
                    left: Vec::new(),
                },
                group,
                strategy,
            )
        })
    }

    /// One finding may hold both a wheel's extension and its program in `.data/scripts`, from where no search path
    /// suits every Python. So the libraries are also tried without the programs.
    fn partial_mends(&self, place: usize) -> impl Iterator<Item = Mend> {
        let group = self.0.findings[place].1;
        self.by_each_strategy(group, move |strategy| {
            let mut libraries = group.clone();
            let left: Vec<_> = libraries
                .parts
                .extract_if(.., |part| is_in_program(self.target(), part))
                .collect();
            if left.is_empty() || libraries.parts.is_empty() {
                return None;
            }
            let entries = libraries.finding(self.target()).entries;
            self.0.mend(
                Goal {
                    place,
                    entries,
                    left,
                },
                &libraries,
                strategy,
            )
        })
    }

    fn by_each_strategy(
        &self,
        group: &Group,
        mend: impl Fn(Strategy) -> Option<Mend>,
    ) -> impl Iterator<Item = Mend> {
        let mut has_search_path = false;
        Strategy::in_order(self.target(), group)
            .into_iter()
            .filter_map(move |strategy| {
                // Where a RUNPATH works, it is enough.
                if strategy == Strategy::Rpath && has_search_path {
                    return None;
                }
                let mend = mend(strategy)?;
                has_search_path |= strategy == Strategy::SearchPath && mend.harm.is_none();
                Some(mend)
            })
    }

    /// The mends to show, best first: the harmless ones, or else the best of the others.
    fn offers(&self, place: usize) -> Vec<Mend> {
        let mut mends: Vec<Mend> = self.whole_mends(place).collect();
        if mends.iter().all(|mend| mend.harm.is_some()) {
            mends.extend(self.partial_mends(place));
        }
        if mends.iter().any(|mend| mend.harm.is_none()) {
            mends.retain(|mend| mend.harm.is_none());
        } else {
            mends.truncate(1);
        }
        mends
    }

    /// The findings, with the checked fixes ahead of any advice.
    pub fn findings_with_fixes(&self, is_shown: impl Fn(&Finding) -> bool + Sync) -> Vec<Finding> {
        let places = || self.0.findings.par_iter().enumerate().with_max_len(1);
        let offers: Vec<Vec<Mend>> = places()
            .map(|(place, (finding, _))| {
                if finding.severity.is_problem() && is_shown(finding) {
                    self.offers(place)
                } else {
                    Vec::new()
                }
            })
            .collect();
        let best: Vec<&[Edit]> = offers.iter().map(|mends| best_edits(mends)).collect();
        places()
            .map(|(place, _)| self.with_fixes(place, &offers[place], &best))
            .collect()
    }

    /// `best` has the edits of each finding's best fix.
    fn with_fixes(&self, place: usize, mends: &[Mend], best: &[&[Edit]]) -> Finding {
        let (finding, group) = &self.0.findings[place];
        let mut fixes: Vec<Fix> = mends.iter().map(|mend| self.fix(mend, best)).collect();
        fixes.sort_by_key(|fix| !fix.checked);
        let mut finding = finding.clone();
        finding
            .fixes
            .retain(|advice| !fixes.iter().any(|fix| fix.text == advice.text));
        finding.fixes.splice(..0, fixes);
        let in_build = backend::advice(self.target(), group, best[place], best);
        let at = finding.fixes.len().min(1);
        finding.fixes.splice(at..at, in_build);
        finding
    }

    /// A fix is checked only if it takes nothing away, and its entry points then work.
    fn fix(&self, mend: &Mend, best: &[&[Edit]]) -> Fix {
        let fix = edit::describe(self.target(), &mend.edits);
        if let Some(harm) = &mend.harm {
            return with_remark(fix, &format!("but {harm}"));
        }
        let mut remarks: Vec<String> = what_is_left(&mend.goal).into_iter().collect();
        if let Some(failure) = &mend.failure {
            if !self.works_with_the_other_fixes(mend, best) {
                return with_remark(fix, &format!("not enough: {failure}"));
            }
            remarks.push("with the fixes of this entry point's other errors".to_owned());
        }
        let fix = Fix {
            checked: true,
            ..fix
        };
        if remarks.is_empty() {
            fix
        } else {
            with_remark(fix, &remarks.join(", and "))
        }
    }

    fn works_with_the_other_fixes(&self, mend: &Mend, best: &[&[Edit]]) -> bool {
        let mut edits = mend.edits.clone();
        for (place, (other, _)) in self.0.findings.iter().enumerate() {
            if place != mend.goal.place
                && other.severity.is_error()
                && mend.goal.shares_an_entry_with(other)
            {
                edit::add_new(&mut edits, best[place].iter().cloned());
            }
        }
        if edits.len() == mend.edits.len() {
            return false;
        }
        let trial = self.0.try_alone(&edits, &mend.goal);
        trial.is_some_and(|trial| {
            trial.objections.is_empty() && trial.harm.is_none() && trial.failure.is_none()
        })
    }

    /// For each error and warning, the best harmless fix that `can_do` accepts and that holds beside those before it.
    pub fn script(&self, can_do: impl Fn(&Edit) -> bool) -> Vec<Item> {
        let mut progress = Progress {
            simulation: None,
            dependencies: self.0.dependencies.clone(),
            mended: FxHashSet::default(),
        };
        let grave = self
            .0
            .findings
            .iter()
            .take_while(|(finding, _)| finding.severity.is_problem());
        (0..grave.count())
            .map(|place| self.item(place, &mut progress, &can_do))
            .collect()
    }

    fn item(&self, place: usize, progress: &mut Progress, can_do: impl Fn(&Edit) -> bool) -> Item {
        let mut finding = self.0.findings[place].0.clone();
        let mut by_hand = None;
        for mend in self.mends(place) {
            let start = Start {
                simulation: progress.simulation.as_ref().unwrap_or(self.0.simulation),
                dependencies: &progress.dependencies,
                mended: &progress.mended,
            };
            let Some(trial) = self.0.try_on(start, &mend.edits, &mend.goal) else {
                continue;
            };
            if !trial.objections.is_empty() {
                continue;
            }
            if let Some(harm) = mend.harm.as_ref().or(trial.harm.as_ref()) {
                finding.fixes.push(with_remark(
                    edit::describe(self.target(), &mend.edits),
                    &format!("but {harm}"),
                ));
                continue;
            }
            // What the script cannot do is only told of, so nothing later may count on it.
            if !mend.edits.iter().all(&can_do) {
                by_hand = by_hand.or(Some(mend));
                continue;
            }
            progress.simulation = Some(trial.what_if.simulation);
            progress.dependencies.extend(trial.dependencies);
            if mend.goal.left.is_empty() {
                progress.mended.insert(place);
            }
            return Item {
                finding,
                remark: what_is_left(&mend.goal),
                edits: mend.edits,
            };
        }
        match by_hand {
            Some(mend) => Item {
                finding,
                remark: what_is_left(&mend.goal),
                edits: mend.edits,
            },
            None => Item {
                finding,
                remark: None,
                edits: Vec::new(),
            },
        }
    }
}

fn best_edits(mends: &[Mend]) -> &[Edit] {
    mends
        .iter()
        .find(|mend| mend.harm.is_none())
        .map_or(&[], |mend| &mend.edits)
}

fn is_in_program(target: &Target, part: &FindingBuilder) -> bool {
    let elf = target.tree.file(&part.path).and_then(|file| file.elf());
    elf.is_some_and(|elf| elf.is_program(paths::file_name(&part.path)))
}

fn what_is_left(goal: &Goal) -> Option<String> {
    if goal.left.is_empty() {
        return None;
    }
    let mut files: Vec<&str> = goal
        .left
        .iter()
        .map(|part| paths::file_name(&part.path))
        .collect();
    files.sort_unstable();
    files.dedup();
    Some(format!("this does not mend {}", text::list(&files, 3)))
}

/// The remark is a comment, so that the command can still be pasted.
fn with_remark(mut fix: Fix, remark: &str) -> Fix {
    if let Some(last) = fix.steps.last_mut() {
        *last = format!("{last}  # {}", text::printable(remark));
    }
    Fix {
        text: fix.steps.join("; "),
        ..fix
    }
}
