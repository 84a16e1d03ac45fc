//! Collects what a run took for granted.

use std::collections::BTreeSet;

use super::identity;
use crate::diagnose::{Cause, Diagnosis};
use crate::finding::ListedAssumption;
use crate::gap::{Assumption, AssumptionKind, Subject};
use crate::loader::{Load, LoadKind, Stage};
use crate::model::Target;
use crate::simulate::{RuntimeLaunch, RuntimeMain};

pub fn list(diagnosis: &Diagnosis) -> Vec<ListedAssumption> {
    let target = diagnosis.target;
    let mut all = target.provenance.assumptions.clone();
    all.extend(from_the_host(diagnosis));
    all.extend(of_the_system(diagnosis));
    all.extend(of_other_languages(diagnosis));
    let of_code: BTreeSet<&Assumption> = diagnosis
        .traces
        .iter()
        .flat_map(|trace| &trace.assumptions)
        .collect();
    all.extend(of_code.into_iter().cloned());
    all.into_iter()
        .map(|assumption| listed(target, assumption))
        .collect()
}

fn listed(target: &Target, mut assumption: Assumption) -> ListedAssumption {
    let subject = &mut assumption.subject;
    subject.path = subject.path.as_deref().map(|path| target.show(path));
    let identity = identity::identity(
        subject.path.as_deref().unwrap_or_default(),
        subject.names.iter().map(String::as_str),
    );
    let fingerprint = identity::fingerprint("assumed", assumption.kind.name(), &identity);
    ListedAssumption {
        assumption,
        fingerprint,
    }
}

/// The command runs code in a language that is not followed.
fn of_other_languages(diagnosis: &Diagnosis) -> Option<Assumption> {
    if !diagnosis.simulation.is_whole() {
        return None;
    }
    let command = diagnosis.simulation.command();
    let names: BTreeSet<&str> = RuntimeLaunch::all(diagnosis.target, &command.run)
        .filter(|runtime| runtime.launch.is_final || runtime.main != RuntimeMain::Nothing)
        .map(|runtime| runtime.language.name.as_str())
        .collect();
    if names.is_empty() {
        return None;
    }
    let subject = Subject::all_named(names);
    Some(Assumption::new(AssumptionKind::CodeNotFollowed, subject))
}

/// The libraries that the GPU driver brings, or that the configuration says are there.
fn from_the_host(diagnosis: &Diagnosis) -> Vec<Assumption> {
    let target = diagnosis.target;
    let has_cuda = has_cuda(target);
    let mut from_driver = BTreeSet::new();
    let mut provided = BTreeSet::new();
    for load in diagnosis.traces.iter().flat_map(|trace| &trace.loads) {
        match load.found {
            Some((_, Stage::Driver | Stage::DriverFolder))
                if load.kind == LoadKind::Needed || (has_cuda && is_main_driver(target, load)) =>
            {
                from_driver.insert(&*load.name);
            }
            Some((_, Stage::Provided)) => {
                provided.insert(&*load.name);
            }
            _ => {}
        }
    }
    let mut assumptions = vec![
        Assumption::new(AssumptionKind::FromDriver, Subject::all_named(from_driver)),
        Assumption::new(AssumptionKind::Provided, Subject::all_named(provided)),
    ];
    assumptions.retain(|assumption| !assumption.subject.names.is_empty());
    assumptions
}

fn has_cuda(target: &Target) -> bool {
    let mut candidates = target
        .catalog
        .nvidia
        .driver
        .users
        .iter()
        .flat_map(|start| target.binaries.starting(start));
    candidates.any(|(name, _)| target.catalog.family_of(name).is_some())
}

/// The driver's other libraries, for graphics and tooling, are only ever tried.
fn is_main_driver(target: &Target, load: &Load) -> bool {
    target
        .catalog
        .nvidia
        .driver
        .main
        .iter()
        .any(|main| main.matches(&load.name))
}

fn of_the_system(diagnosis: &Diagnosis) -> Vec<Assumption> {
    let target = diagnosis.target;
    let mut assumptions = Vec::new();
    for python in target.pythons.iter() {
        if python.executable.is_none() && target.machine.promise.is_none() {
            assumptions.push(Assumption::new(
                AssumptionKind::OrdinaryPython,
                Subject::named(&python.version.to_string()),
            ));
        }
    }
    let mut systems = diagnosis
        .traces
        .iter()
        .filter_map(|trace| trace.system.as_ref());
    if let Some(system) = systems.find(|system| system.guessed) {
        let subject = Subject {
            names: system.default_folders.clone(),
            ..Subject::file(&system.interpreter)
        };
        assumptions.push(Assumption::new(AssumptionKind::DefaultFolders, subject));
    }
    if diagnosis
        .problems
        .iter()
        .any(|problem| matches!(problem.cause(), Some(Cause::StaleCache { .. })))
    {
        assumptions.push(Assumption::new(
            AssumptionKind::NoLdconfig,
            Subject::default(),
        ));
    }
    assumptions
}
