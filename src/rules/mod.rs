//! Turns a diagnosis into findings.
//!
//! The rules themselves are in `checks/`. The files beside it serve them: they build and group findings, put things
//! into words, apply the user's policy, and list the gaps and assumptions of a report.

mod addons;
mod assumptions;
mod builder;
mod checks;
mod code_faults;
mod cxx;
mod describe;
mod device_code;
mod gaps;
mod group;
mod host_driver;
mod identity;
mod java;
mod module_folders;
mod other_pythons;
mod policy;
mod problems;
mod reach;
mod remedy;
mod stacks;
mod unreachable;
mod venv;

pub use builder::FindingBuilder;
pub use checks::{ALL, Rule};
pub use describe::{file, looks, stage_name};
pub use group::Group;
pub use policy::{Ignore, Level, Policy};
pub use remedy::{Reach, Remedy};

use crate::diagnose::{Diagnosis, gpu};
use crate::finding::{Finding, Report};
use crate::model::{Target, TargetKind};
use group::Judged;

/// What every rule finds and the policy lets through, with one group for each cause.
pub fn check(diagnosis: &Diagnosis, policy: &Policy) -> Vec<Group> {
    let mut groups = Vec::new();
    for rule in ALL {
        let parts = run_rule(rule, diagnosis, policy);
        groups.extend(group::by_cause(diagnosis.target, rule.name, parts));
    }
    group::join_by_obstacle(diagnosis.target, groups)
}

fn run_rule(rule: &Rule, diagnosis: &Diagnosis, policy: &Policy) -> Vec<Judged> {
    let mut judged = Vec::new();
    for part in (rule.check)(diagnosis) {
        let Some(verdict) = part.verdict() else {
            continue;
        };
        let path = diagnosis.target.show(&part.path);
        if policy.ignores_symptom(rule.name, &path, &part.names, rule.name_scope) {
            continue;
        }
        if let Some(severity) = policy.level_of(rule.name, verdict.severity) {
            judged.push(Judged {
                part,
                verdict: verdict.at_level(severity),
            });
        }
    }
    judged
}

pub fn report(diagnosis: &Diagnosis, mut findings: Vec<Finding>) -> Report {
    let reach = reach::CommandReach::of(diagnosis);
    for finding in &mut findings {
        finding.is_reached_by_command = reach.as_ref().map(|reach| reach.has_finding(finding));
    }
    let target = diagnosis.target;
    let mut report = Report {
        target: target.provenance.label.clone(),
        findings,
        prefix: environment_root(target),
        assumptions: assumptions::list(diagnosis),
        gaps: gaps::list(diagnosis, reach.as_ref()),
        elf_files: target.binaries.count,
        processes: diagnosis.traces.len(),
        support: gpu::support(diagnosis),
        builds: reviewed_builds(target),
        ..Report::default()
    };
    report.sort();
    report
}

fn environment_root(target: &Target) -> Option<String> {
    match target.kind {
        TargetKind::Environment => Some(target.scope.root.clone()),
        _ => None,
    }
}

/// Each wheel that the user gave for review, with the Python and the machine that it was checked on.
fn reviewed_builds(target: &Target) -> Vec<String> {
    let mut builds = Vec::new();
    for wheel in target.provenance.wheels.iter() {
        if wheel.reviewed
            && !wheel.is_fetched
            && let Some(python) = target.pythons.first()
        {
            builds.push(format!(
                "{} on Python {}, {}",
                wheel.file_name(),
                python.version,
                target.arch
            ));
        }
    }
    builds
}
