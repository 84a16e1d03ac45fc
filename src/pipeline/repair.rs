//! `repair`: applies the checked fixes to copies of wheels, until a lint of the copies has no more.

use std::path::PathBuf;

use anyhow::Result;

use super::input::{Input, Install};
use super::stages::Pipeline;
use crate::finding::Finding;
use crate::fix::{Plans, repack};

/// A change may bring the next to light, as a higher tag does; real wheels need two rounds.
const MOST_ROUNDS: usize = 4;

#[derive(Default)]
pub struct Repaired {
    /// For each wheel that was given, the repaired one in the temp folder, or else itself.
    pub wheels: Vec<PathBuf>,
    pub changes: Vec<String>,
    /// The findings of the wheels that were given.
    pub before: Vec<Finding>,
}

impl Pipeline {
    pub fn repair(&self, files: &[PathBuf], install: &Install) -> Result<Repaired> {
        let mut repaired = Repaired { wheels: files.to_vec(), ..Repaired::default() };
        for round in 0..MOST_ROUNDS {
            let mut plans = Plans::default();
            for installation in self.open(&Input::Wheels(repaired.wheels.clone()), install)? {
                self.reviewer.review(installation, |diagnosis, fixer| {
                    plans.add(diagnosis, fixer);
                    repaired.before.extend(if round == 0 { fixer.findings_with_fixes(|_| false) } else { Vec::new() });
                })?;
            }
            if plans.is_empty() {
                break;
            }
            for wheel in &mut repaired.wheels {
                let Some(plan) = plans.of(wheel) else { continue };
                *wheel = repack(wheel, plan, &self.opener.scratch_folder()?)?;
                let new: Vec<String> =
                    plan.describe().into_iter().filter(|line| !repaired.changes.contains(line)).collect();
                repaired.changes.extend(new);
            }
        }
        Ok(repaired)
    }
}
