//! What a run took for granted, and what it could not judge.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnose::gpu::Libraries;
use crate::diagnose::{Cause, Diagnosis};
use crate::elf::Kind;
use crate::loader::{Load, LoadKind, Stage};
use crate::model::Binary;
use crate::simulate::{Risk, Subject, Trace};
use crate::{paths, text};

/// Lines about single Python files, after which the rest are only counted.
const MOST_LINES: usize = 12;

fn capped(lines: BTreeSet<&String>, rest: &str) -> Vec<String> {
    let more = (lines.len() > MOST_LINES).then(|| format!("{} more {rest}", lines.len() - MOST_LINES));
    lines.into_iter().take(MOST_LINES).cloned().chain(more).collect()
}

pub fn assumptions(diagnosis: &Diagnosis) -> Vec<String> {
    let (target, traces) = (diagnosis.target, &diagnosis.traces);
    let mut lines = target.assumptions.clone();
    let driver = &target.catalog.nvidia.driver;
    let has_cuda = driver
        .users
        .iter()
        .any(|start| target.binaries.starting(start).any(|(name, _)| target.catalog.family_of(name).is_some()));
    for (stage, source) in [(Stage::Driver, "the host's GPU driver"), (Stage::Provided, "the host, as configured,")] {
        let loads =
            traces.iter().flat_map(|trace| &trace.loads).filter(|load| load.found.is_some_and(|(_, own)| own == stage));
        // The driver's graphics and tooling libraries are only ever tried.
        let matters = |load: &&Load| {
            load.kind == LoadKind::Needed
                || stage == Stage::Provided
                || (has_cuda && driver.main.iter().any(|main| main.matches(&load.name)))
        };
        let names: Vec<&str> =
            loads.filter(matters).map(|load| &*load.name).collect::<BTreeSet<_>>().into_iter().collect();
        lines.extend((!names.is_empty()).then(|| format!("{source} provides {}", text::list(&names, 6))));
    }
    for python in target.pythons.iter().filter(|python| python.executable.is_none() && target.baseline.is_none()) {
        lines.push(format!(
            "an ordinary Python {} imports the packages, though the target has none for them",
            python.version
        ));
    }
    let guessed = traces.iter().filter_map(|trace| trace.system.as_ref()).find(|system| system.guessed);
    lines.extend(
        guessed
            .map(|system| format!("{} searches {} by default", system.interpreter, system.default_folders.join(":"))),
    );
    if diagnosis.problems.iter().any(|problem| matches!(problem.cause(), Some(Cause::StaleCache { .. }))) {
        lines.push(
            "nothing runs ldconfig at start; NVIDIA's container hooks do, but not every platform uses them".to_owned(),
        );
    }
    lines.extend(capped(traces.iter().flat_map(|trace| &trace.assumptions).collect(), "assumptions about Python code"));
    lines
}

pub fn unchecked(diagnosis: &Diagnosis) -> Vec<String> {
    let target = diagnosis.target;
    let mut lines = target.unchecked.clone();
    if diagnosis.simulation.is_whole() {
        lines.extend(capped(diagnosis.simulation.command().0.gaps.iter().collect(), "places in start-up scripts"));
    }
    let mut awaited = BTreeMap::<&str, BTreeSet<&str>>::new();
    for problem in &diagnosis.problems {
        if let Some(Cause::Unsupplied { requirement }) = problem.cause() {
            awaited.entry(requirement).or_default().insert(paths::file_name(&problem.name));
        }
    }
    for (requirement, names) in awaited {
        let names = text::list(&names.into_iter().collect::<Vec<_>>(), 6);
        lines.push(match target.extra_for(requirement) {
            Some(extra) => {
                format!("{names} should come with {requirement}, which only an extra requires: use --extra {extra}")
            }
            None => format!(
                "{names} should come with {requirement}, which is required but was not given: use --resolve or --with"
            ),
        });
    }

    if !target.gpus.is_empty() {
        let libraries = Libraries::of(diagnosis.simulation);
        let (unread, is_bare) = (libraries.unchecked(), libraries.all().next().is_none());
        lines.extend(
            (is_bare && unread.is_empty())
                .then(|| "no file that is loaded holds device code, so no GPU was checked".to_owned()),
        );
        lines.extend(unread);
    }

    let binaries = diagnosis.binaries();
    let libraries = || binaries.iter().copied().filter(|binary| binary.elf.kind == Kind::Shared);
    if target.usual_system(None).is_none() && libraries().next().is_some() {
        lines.push(format!(
            "{} cannot be judged, since the target has no C library",
            text::count(libraries().count(), "library")
        ));
    }
    let narrow = binaries.iter().filter(|binary| !binary.elf.arch.wide && !binary.elf.needed.is_empty()).count();
    lines
        .extend((narrow > 0).then(|| format!("the loads of {} are not simulated", text::count(narrow, "32-bit file"))));
    let uses_namespaces = |binary: &&Binary| {
        let imports = |name| binary.elf.symbols.imports().any(|import| import.name == name);
        imports("dlmopen") && !imports("dlopen")
    };
    let apart: Vec<&str> = libraries()
        .filter(|b| !b.elf.mentions.is_empty())
        .filter(uses_namespaces)
        .map(|b| paths::file_name(&b.path))
        .collect();
    lines.extend(
        (!apart.is_empty()).then(|| format!("the dlmopen calls of {} are treated as dlopen", text::list(&apart, 3))),
    );
    let open = diagnosis.traces.iter().filter(|trace| !trace.gaps.is_empty() && !is_covered(diagnosis, trace));
    lines.extend(capped(open.flat_map(|trace| &trace.gaps).map(|gap| &gap.text).collect(), "places in Python code"));
    lines
}

/// Whether another package's import was followed to its end through the same modules and into their package's native
/// code. Some packages refuse to be imported except by their front end.
fn is_covered(diagnosis: &Diagnosis, trace: &Trace) -> bool {
    let Some(file) = trace.entry.single_import().and(trace.package_file()) else { return false };
    let is_own = |path: &str| diagnosis.target.same_owner(file, path);
    // A process that only opens files keeps no gaps of the imports before.
    let mut whole =
        diagnosis.traces.iter().filter(|other| other.entry.subject == Subject::Process && other.gaps.is_empty());
    trace.gaps.iter().all(|gap| gap.risk == Risk::Refusal)
        && whole.any(|other| {
            other.package_file().is_some_and(|path| !is_own(path))
                && trace.sources.iter().all(|source| other.sources.contains(source))
                && other.objects.iter().any(|object| is_own(&object.path))
        })
}
