//! Collects what a run could not judge, and tells which of it is the user's own.

use std::collections::{BTreeMap, BTreeSet};

use super::identity;
use super::reach::CommandReach;
use crate::base::paths;
use crate::diagnose::gpu::Libraries;
use crate::diagnose::{Cause, Diagnosis};
use crate::elf::ElfKind;
use crate::finding::ListedGap;
use crate::gap::{self, Gap, GapKind, Subject};
use crate::model::{Binary, Target};
use crate::simulate::{self, Risk, Trace};

/// Where a gap was met.
#[derive(Default)]
struct Sighting {
    entries: BTreeSet<String>,
    counts: bool,
}

type Sightings = BTreeMap<Gap, Sighting>;

pub fn list(diagnosis: &Diagnosis, reach: Option<&CommandReach>) -> Vec<ListedGap> {
    let mut sightings = Sightings::new();
    for gap in of_the_run(diagnosis) {
        sightings.entry(gap).or_default().counts = true;
    }
    for gap in diagnosis
        .binaries()
        .into_iter()
        .flat_map(|binary| of_binary(diagnosis.target, binary))
    {
        let path = gap.subject.path.as_deref().unwrap_or_default();
        let counts = reach.is_none_or(|reach| reach.has_file(path));
        sightings.entry(gap).or_default().counts = counts;
    }
    add_processes(diagnosis, reach, &mut sightings);
    let mut listed: Vec<ListedGap> = Vec::new();
    let mut repeats = BTreeMap::new();
    for (gap, sighting) in sightings {
        listed.push(list_one(diagnosis.target, gap, sighting, &mut repeats));
    }
    listed
}

/// The gaps that concern the target as a whole.
fn of_the_run(diagnosis: &Diagnosis) -> Vec<Gap> {
    let target = diagnosis.target;
    let mut gaps = target.provenance.gaps.clone();
    if diagnosis.simulation.is_whole() {
        let command = diagnosis.simulation.command();
        gaps.extend(
            command
                .run
                .gaps
                .iter()
                .chain(&command.health_check.gaps)
                .cloned(),
        );
    }
    gaps.extend(awaited_libraries(diagnosis));
    if !target.machine.gpus.is_empty() {
        let libraries = Libraries::of(diagnosis.simulation);
        let unread = libraries.gaps();
        if unread.is_empty() && libraries.all().next().is_none() {
            gaps.push(Gap::new(GapKind::NoDeviceCode, Subject::default()));
        }
        gaps.extend(unread);
    }
    gaps
}

fn awaited_libraries(diagnosis: &Diagnosis) -> Vec<Gap> {
    let mut by_requirement = BTreeMap::<&str, BTreeSet<&str>>::new();
    for problem in &diagnosis.problems {
        if let Some(Cause::Unsupplied { requirement }) = problem.cause() {
            by_requirement
                .entry(requirement)
                .or_default()
                .insert(paths::file_name(&problem.name));
        }
    }
    let mut gaps = Vec::new();
    for (requirement, names) in by_requirement {
        let extra = diagnosis.target.requirements().extra_for(requirement);
        gaps.push(Gap::new(
            GapKind::Awaited {
                requirement: requirement.to_owned(),
                extra,
            },
            Subject::all_named(names),
        ));
    }
    gaps
}

fn of_binary(target: &Target, binary: &Binary) -> Vec<Gap> {
    let elf = &binary.elf;
    let is_library = elf.kind == ElfKind::Shared;
    let mut kinds = Vec::new();
    if is_library && target.loaders().usual_system(None).is_none() {
        kinds.push(GapKind::NoCLibrary);
    }
    if !elf.arch.wide && !elf.needed.is_empty() {
        kinds.push(GapKind::NarrowFile);
    }
    if is_library
        && !elf.mentions.is_empty()
        && imports(binary, "dlmopen")
        && !imports(binary, "dlopen")
    {
        kinds.push(GapKind::Namespaces);
    }
    kinds
        .into_iter()
        .map(|kind| Gap::new(kind, Subject::file(&binary.path)))
        .collect()
}

fn imports(binary: &Binary, symbol: &str) -> bool {
    binary
        .elf
        .symbols
        .imports()
        .any(|import| import.name == symbol)
}

fn add_processes(diagnosis: &Diagnosis, reach: Option<&CommandReach>, sightings: &mut Sightings) {
    for trace in &diagnosis.traces {
        if trace.gaps.is_empty() || is_covered(diagnosis, trace) {
            continue;
        }
        for met in &trace.gaps {
            let sighting = sightings.entry(met.gap.clone()).or_default();
            sighting.entries.insert(trace.entry.name.to_string());
            sighting.counts |= match reach {
                Some(reach) => reach.has_entry(&trace.entry.name),
                None => is_under_review(diagnosis.target, &met.gap),
            };
        }
    }
}

/// A gap inside a requirement is that project's, unless the import of the user's own code ends there.
fn is_under_review(target: &Target, gap: &Gap) -> bool {
    let ends_import = matches!(gap.kind, GapKind::ImportRefused { .. });
    ends_import
        || gap
            .subject
            .path
            .as_ref()
            .is_none_or(|path| target.is_reviewed(path))
}

/// Whether another package's import was followed to its end through the same modules and into their package's native
/// code. Some packages refuse to be imported except by their front end.
fn is_covered(diagnosis: &Diagnosis, trace: &Trace) -> bool {
    let Some(file) = trace.entry.single_import().and(trace.package_file()) else {
        return false;
    };
    if trace.gaps.iter().any(|met| met.risk != Risk::Refusal) {
        return false;
    }
    diagnosis
        .traces
        .iter()
        .any(|other| is_front_end(diagnosis.target, other, trace, file))
}

/// `file` stands for the package that `refused` imports.
fn is_front_end(target: &Target, other: &Trace, refused: &Trace, file: &str) -> bool {
    // A process that only opens files keeps no gaps of the imports before.
    let is_whole = other.entry.subject == simulate::Focus::Process && other.gaps.is_empty();
    is_whole
        && other
            .package_file()
            .is_some_and(|path| !target.same_owner(file, path))
        && refused
            .sources
            .iter()
            .all(|source| other.sources.contains(source))
        && other
            .objects
            .iter()
            .any(|object| target.same_owner(file, &object.path))
}

/// A line number changes with every edit, so it is no part of a fingerprint. `repeats` numbers the gaps that are
/// alike without it, so that accepting one does not accept the next that is added to its file.
fn list_one(
    target: &Target,
    mut gap: Gap,
    sighting: Sighting,
    repeats: &mut BTreeMap<String, usize>,
) -> ListedGap {
    let path = gap.subject.path.as_deref();
    let package = path
        .and_then(|path| target.package_of(path))
        .map(|package| package.name.clone());
    gap.subject.path = path.map(|path| target.show(path));
    let kind = gap.kind.name();
    let names = gap.subject.names.iter().map(String::as_str).chain([kind]);
    let mut identity = identity::identity(gap.subject.path.as_deref().unwrap_or(kind), names);
    let seen = repeats
        .entry(identity::fingerprint(gap::RULE, kind, &identity))
        .or_default();
    *seen += 1;
    if *seen > 1 {
        identity.names.insert(format!("{kind} {seen}"));
    }
    let fingerprint = identity::fingerprint(gap::RULE, kind, &identity);
    ListedGap {
        gap,
        entries: sighting.entries.into_iter().collect(),
        package,
        counts: sighting.counts,
        identity,
        fingerprint,
    }
}
