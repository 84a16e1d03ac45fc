//! Puts all that a simulation says into lines, so that two can be compared.

use std::sync::Arc;

use crate::diagnose::Diagnosis;
use crate::loader::Stage;
use crate::model::Target;
use crate::rules;
use crate::rules::Policy;
use crate::simulate::{Simulation, Trace};

/// A process that finds through a fresh cache the file that it found in a default folder, or the reverse, is not run
/// again. So `after_ldconfig`, those two stages count as one, and their attempts are left out.
pub fn lines(simulation: &Simulation, after_ldconfig: bool) -> Vec<String> {
    let (target, diagnosis) = (simulation.target(), Diagnosis::new(simulation, &[]));
    let mut lines = binaries(target);
    lines.extend(
        simulation
            .traces
            .iter()
            .flat_map(|trace| process(trace, after_ldconfig)),
    );
    for group in rules::check(&diagnosis, &Policy::default()) {
        let mut finding = group.finding(target);
        if after_ldconfig {
            finding
                .search
                .retain(|step| !["ld.so.cache", "default folder"].contains(&step.stage.as_str()));
        }
        lines.push(format!("{finding:?}"));
    }
    let report = rules::report(&diagnosis, Vec::new());
    lines.extend(report.gaps.iter().map(|gap| format!("{gap:?}")));
    lines.extend(
        report
            .assumptions
            .iter()
            .map(|assumption| format!("{assumption:?}")),
    );
    lines
}

fn binaries(target: &Target) -> Vec<String> {
    let all = target
        .binaries
        .all
        .iter()
        .map(|binary| format!("{} is {:p}", binary.path, Arc::as_ptr(&binary.elf)));
    let names = target
        .binaries
        .starting("")
        .map(|(name, paths)| format!("{name} names {paths:?}"));
    all.chain(names)
        .chain([format!("{} ELF files", target.binaries.count)])
        .collect()
}

fn process(trace: &Trace, after_ldconfig: bool) -> Vec<String> {
    let is_blurred = |stage| after_ldconfig && matches!(stage, Stage::Cache | Stage::Default);
    let mut lines = vec![format!("{:?} runs {:?}", trace.entry, trace.sources)];
    for load in &trace.loads {
        let found = load.found.map(|(id, stage)| {
            (
                &trace.objects[id].path,
                Some(stage).filter(|own| !is_blurred(*own)),
            )
        });
        let attempts: Vec<_> = load
            .attempts
            .iter()
            .filter(|attempt| !is_blurred(attempt.stage))
            .collect();
        let asker = &trace.objects[load.from].path;
        lines.push(format!(
            "{asker} asks for {}: {found:?}, failed: {}, {attempts:?}",
            load.name, load.failed
        ));
    }
    for object in &trace.objects {
        lines.push(format!(
            "{} from {} is {:?}",
            object.path,
            object.origin,
            object.file().map(Arc::as_ptr)
        ));
    }
    for step in &trace.steps {
        let outcomes: Vec<_> = step
            .outcomes
            .iter()
            .map(|outcome| (outcome.failed, &outcome.failures))
            .collect();
        lines.push(format!(
            "{:?} {:?} {:?}: {outcomes:?}",
            step.action, step.names, step.context
        ));
    }
    lines
        .iter()
        .map(|line| format!("{}: {line}", trace.entry.name))
        .collect()
}

/// The first line in which the two differ.
pub fn difference(incremental: &[String], full: &[String]) -> Option<String> {
    let at =
        (0..incremental.len().max(full.len())).find(|at| incremental.get(*at) != full.get(*at))?;
    let [incremental, full] =
        [incremental, full].map(|lines| lines.get(at).map_or("nothing", String::as_str));
    Some(format!("incremental: {incremental}\nfull:        {full}"))
}
