//! Puts all that a simulation says into lines, so that two can be compared.

use std::sync::Arc;

use crate::diagnose::Diagnosis;
use crate::loader::{Load, Stage};
use crate::model::Target;
use crate::rules::{self, Policy};
use crate::simulate::{Simulation, Trace};

/// A process that finds through a fresh cache the file that it found in a default folder, or the reverse, is not run
/// again. So `after_ldconfig`, those two stages count as one, and their attempts are left out.
pub fn lines(simulation: &Simulation, after_ldconfig: bool) -> Vec<String> {
    let target = simulation.target();
    let diagnosis = Diagnosis::new(simulation, &[]);
    let mut lines = binaries(target);
    for trace in &simulation.traces {
        lines.extend(process(trace, after_ldconfig));
    }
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
    for gap in &report.gaps {
        lines.push(format!("{gap:?}"));
    }
    for assumption in &report.assumptions {
        lines.push(format!("{assumption:?}"));
    }
    lines
}

fn binaries(target: &Target) -> Vec<String> {
    let mut lines = Vec::new();
    for binary in target.binaries.all.iter() {
        lines.push(format!("{} is {:p}", binary.path, Arc::as_ptr(&binary.elf)));
    }
    for (name, paths) in target.binaries.starting("") {
        lines.push(format!("{name} names {paths:?}"));
    }
    lines.push(format!("{} ELF files", target.binaries.count));
    lines
}

fn process(trace: &Trace, after_ldconfig: bool) -> Vec<String> {
    let mut lines = vec![format!("{:?} runs {:?}", trace.entry, trace.sources)];
    for load in &trace.loads {
        lines.push(search(trace, load, after_ldconfig));
    }
    for object in &trace.objects {
        let inode = object.file().map(Arc::as_ptr);
        lines.push(format!(
            "{} from {} is {inode:?}",
            object.path, object.origin
        ));
    }
    for step in &trace.steps {
        let mut line = format!("{:?} {:?} {:?}:", step.action, step.names, step.context);
        for outcome in &step.outcomes {
            line += &format!(" failed: {}, {:?};", outcome.failed, outcome.failures);
        }
        lines.push(line);
    }
    let name = &trace.entry.name;
    lines.iter().map(|line| format!("{name}: {line}")).collect()
}

fn search(trace: &Trace, load: &Load, after_ldconfig: bool) -> String {
    let counts = |stage| !(after_ldconfig && matches!(stage, Stage::Cache | Stage::Default));
    let result = match load.found {
        Some((id, stage)) if counts(stage) => format!("{} by {stage:?}", trace.objects[id].path),
        Some((id, _)) => trace.objects[id].path.to_string(),
        None => "nothing".to_owned(),
    };
    let attempts = load.attempts.iter();
    let attempts: Vec<_> = attempts.filter(|attempt| counts(attempt.stage)).collect();
    let asker = &trace.objects[load.from].path;
    format!(
        "{asker} asks for {}: {result}, failed: {}, {attempts:?}",
        load.name, load.failed
    )
}

/// The first line in which the two differ.
pub fn difference(incremental: &[String], full: &[String]) -> Option<String> {
    let length = incremental.len().max(full.len());
    let at = (0..length).find(|at| incremental.get(*at) != full.get(*at))?;
    let incremental = incremental.get(at).map_or("nothing", String::as_str);
    let full = full.get(at).map_or("nothing", String::as_str);
    Some(format!("incremental: {incremental}\nfull:        {full}"))
}
