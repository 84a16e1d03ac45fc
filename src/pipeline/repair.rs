//! `repair`: applies the harmless fixes to copies of wheels, until a lint of the copies has no more.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;

use super::input::{Input, Install};
use super::log::StageTimer;
use super::stages::Pipeline;
use crate::finding::Finding;
use crate::fix::{Plans, repack};
use crate::model::Wheel;

/// A change may bring the next to light, as a higher tag does; real wheels need two rounds.
const MOST_ROUNDS: usize = 4;

#[derive(Default)]
pub struct Repaired {
    /// For each wheel that was given, the repaired one in the temp folder, or else itself.
    pub wheels: Vec<PathBuf>,
    pub changes: IndexSet<String>,
    /// The findings of the wheels that were given.
    pub before: Vec<Finding>,
    /// For each of `wheels` that was linted, the messages of the errors that it still has.
    pub errors: BTreeMap<PathBuf, IndexSet<String>>,
}

/// What one lint of the wheels comes to.
#[derive(Default)]
struct Round {
    plans: Plans,
    findings: Vec<Finding>,
    errors: BTreeMap<PathBuf, IndexSet<String>>,
}

impl Pipeline {
    pub fn repair(&self, files: &[PathBuf], install: &Install) -> Result<Repaired> {
        let mut round = self.round(files, install)?;
        let before = std::mem::take(&mut round.findings);
        let mut repaired = Repaired {
            wheels: files.to_vec(),
            before,
            ..Repaired::default()
        };
        for _ in 0..MOST_ROUNDS {
            if round.plans.is_empty() {
                break;
            }
            for release in self.releases(&repaired.wheels)? {
                round.plans.share_requirements(&release);
            }
            for wheel in &mut repaired.wheels {
                let Some(plan) = round.plans.of(wheel) else {
                    continue;
                };
                *wheel = repack(wheel, plan, &self.opener.scratch_folder()?)?;
                repaired.changes.extend(plan.describe());
            }
            round = self.round(&repaired.wheels, install)?;
        }
        Ok(Repaired {
            errors: round.errors,
            ..repaired
        })
    }

    fn round(&self, files: &[PathBuf], install: &Install) -> Result<Round> {
        let mut round = Round::default();
        for installation in self.open(&Input::Wheels(files.to_vec()), install)? {
            self.reviewer.review(installation, |diagnosis, fixer| {
                let timer = StageTimer::start("checking fixes");
                round.plans.add(diagnosis, fixer);
                timer.finish(|| "for the repair".to_owned());
                round.findings.extend(fixer.findings_with_fixes(|_| false));
                for (wheel, errors) in crate::fix::errors_by_wheel(diagnosis, fixer) {
                    round.errors.entry(wheel).or_default().extend(errors);
                }
            })?;
        }
        Ok(round)
    }

    /// The wheels by project and version, with those for other systems, which no installation holds.
    fn releases(&self, files: &[PathBuf]) -> Result<Vec<Vec<PathBuf>>> {
        let mut releases = BTreeMap::<_, Vec<PathBuf>>::new();
        for scanned in self.opener.scanner.wheels(files)? {
            let wheel = Wheel::new(scanned.path, scanned.entries, true)?;
            releases
                .entry((wheel.name, wheel.version))
                .or_default()
                .push(wheel.path);
        }
        Ok(releases.into_values().collect())
    }
}
