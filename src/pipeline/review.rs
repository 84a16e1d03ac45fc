//! From one target to its findings.

use anyhow::Result;

use super::accepted::Acceptance;
use super::log::{StageTimer, log_steps};
use crate::base::text::count;
use crate::diagnose::{Diagnosis, LooseRequirement};
use crate::fix::Fixer;
use crate::model::Target;
use crate::rules;
use crate::rules::Policy;
use crate::simulate::{Simulation, Simulator};

/// A target, with what was learnt of it while it was put together.
pub struct Installation {
    pub target: Target,
    pub loose_requirements: Vec<LooseRequirement>,
}

impl From<Target> for Installation {
    fn from(target: Target) -> Self {
        Self {
            target,
            loose_requirements: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub struct Reviewer {
    /// The only entry points to judge; all where there are none.
    pub entries: Vec<String>,
    pub policy: Policy,
}

impl Reviewer {
    /// Searches for names that start with `traced` are kept even when they succeed.
    pub fn simulate(&self, target: Target, traced: Option<&str>) -> Result<Simulation> {
        let timer = StageTimer::start("simulating");
        let simulation = Simulation::new(Simulator::new(target, traced), &self.entries)?;
        timer.finish(|| {
            let loads = simulation
                .traces
                .iter()
                .map(|trace| trace.loads.len())
                .sum();
            format!(
                "{}, {}",
                count(simulation.traces.len(), "process"),
                count(loads, "load")
            )
        });
        log_steps(&simulation);
        Ok(simulation)
    }

    /// Hands the diagnosis and its findings to `conclude`, which checks as many fixes as it needs.
    pub fn review<T>(
        &self,
        installation: Installation,
        conclude: impl FnOnce(&Diagnosis, &Fixer) -> T,
    ) -> Result<T> {
        self.review_past(None, installation, conclude)
    }

    /// The same, but a finding that has outgrown what is `accepted` leads with what is new.
    pub(super) fn review_past<T>(
        &self,
        accepted: Option<&dyn Acceptance>,
        installation: Installation,
        conclude: impl FnOnce(&Diagnosis, &Fixer) -> T,
    ) -> Result<T> {
        let simulation = self.simulate(installation.target, None)?;
        let diagnosis = diagnose(&simulation, &installation.loose_requirements);
        let timer = StageTimer::start("rules");
        let mut groups = rules::check(&diagnosis, &self.policy);
        if let Some(accepted) = accepted {
            for group in &mut groups {
                let rule = group.rule;
                let severity = group.severity();
                group.lead_with_what_is_new(|identity| accepted.accepts(rule, severity, identity));
            }
        }
        timer.finish(|| count(groups.len(), "finding"));
        let conclusion = conclude(&diagnosis, &Fixer::new(&diagnosis, &self.policy, &groups));
        // The report need not wait for it to be freed.
        rayon::spawn(move || drop(simulation));
        Ok(conclusion)
    }
}

pub(super) fn diagnose<'a>(
    simulation: &'a Simulation,
    loose_requirements: &'a [LooseRequirement],
) -> Diagnosis<'a> {
    let timer = StageTimer::start("diagnosing");
    let diagnosis = Diagnosis::new(simulation, loose_requirements);
    timer.finish(|| count(diagnosis.problems.len(), "problem"));
    diagnosis
}
