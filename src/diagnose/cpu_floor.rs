//! The lowest CPU that a target runs on, and the files that set it.

use std::collections::BTreeSet;

use crate::base::paths;
use crate::catalog::Cpu;
use crate::diagnose::Diagnosis;
use crate::diagnose::cpu::shortfalls;
use crate::finding::CpuSupport;
use crate::judge::CpuCertainty;
use crate::loader::Object;
use crate::model::{HWCAPS, Target};
use crate::simulate::{Action, Reliance};

/// An extension that a file cannot do without.
struct Need {
    file: String,
    /// What the user is told: the extension, or the level that the file asks for.
    name: String,
    /// Some level has it, so a higher one would do.
    is_in_a_level: bool,
}

/// `None` for an architecture without levels.
pub fn cpu_floor(diagnosis: &Diagnosis) -> Option<CpuSupport> {
    let target = diagnosis.target;
    let levels: Vec<&Cpu> = target.catalog.cpus.levels(target.arch).collect();
    let highest = levels.last()?;
    let declared = declared_levels(diagnosis);
    let mut lacking_below = Vec::new();
    for (rank, level) in levels.iter().enumerate() {
        let mut lacking = needs_beyond(diagnosis, level, highest);
        for demand in declared.iter().filter(|demand| demand.rank > rank) {
            lacking.extend(levels.get(demand.rank).map(|wanted| Need {
                file: target.show(&demand.path),
                name: wanted.name.clone(),
                is_in_a_level: true,
            }));
        }
        if lacking.iter().any(|need| need.is_in_a_level) {
            lacking_below = lacking;
            continue;
        }
        lacking_below.retain(|need| need.is_in_a_level);
        let all = || lacking_below.iter().chain(&lacking);
        return Some(CpuSupport {
            arch: target.arch,
            level: level.name.clone(),
            rank,
            features: lacking.iter().map(|need| need.name.clone()).collect(),
            needs: all().map(|need| need.name.clone()).collect(),
            limited_by: all().map(|need| need.file.clone()).collect(),
        });
    }
    None
}

/// What certainly runs, and `level` lacks.
fn needs_beyond(diagnosis: &Diagnosis, level: &Cpu, highest: &Cpu) -> Vec<Need> {
    let target = diagnosis.target;
    let mut needs = Vec::new();
    for shortfall in shortfalls(target, &diagnosis.traces, level) {
        let path = &shortfall.trace.objects[shortfall.object].path;
        if shortfall.certainty != CpuCertainty::Runs
            || shortfall.step.context.reliance() < Reliance::Full
            || hwcaps_rank(path) > lowest_copy(target, path)
        {
            continue;
        }
        needs.extend(shortfall.uses.iter().map(|usage| Need {
            file: target.show(path),
            name: usage.feature.clone(),
            is_in_a_level: highest.has(&usage.feature),
        }));
    }
    needs
}

/// A level of x86-64 below which the loader refuses a file, or does not find it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DeclaredLevel {
    path: String,
    rank: usize,
}

fn declared_levels(diagnosis: &Diagnosis) -> BTreeSet<DeclaredLevel> {
    let mut declared = BTreeSet::new();
    for trace in &diagnosis.traces {
        let mut required = Vec::from_iter(trace.objects.iter().next());
        for (_, load, step) in trace.own_loads() {
            let context = step.context;
            let is_chosen = context.is_undecided || step.action == Action::Plugin;
            if context.reliance() == Reliance::Full && !is_chosen {
                required.extend(load.found.map(|(id, _)| &trace.objects[id]));
            }
        }
        for object in required {
            let rank = declared_rank(diagnosis.target, object);
            if rank > 0 {
                let path = object.path.to_string();
                declared.insert(DeclaredLevel { path, rank });
            }
        }
    }
    declared
}

fn declared_rank(target: &Target, object: &Object) -> usize {
    if hwcaps_rank(&object.path) > 0 {
        return lowest_copy(target, &object.path);
    }
    let level = object.elf.isa_level.unwrap_or(1);
    usize::from(level).saturating_sub(1)
}

/// The place among the levels of the `glibc-hwcaps` folder that holds the file; 0 outside those.
fn hwcaps_rank(path: &str) -> usize {
    let folder = paths::parent(path);
    let place = HWCAPS.iter().position(|level| folder.ends_with(level));
    place.map_or(0, |place| place + 1)
}

/// The same for the copy of a library that the oldest CPU would get.
fn lowest_copy(target: &Target, path: &str) -> usize {
    let own = hwcaps_rank(path);
    if own == 0 {
        return 0;
    }
    let copies = target.binaries.named(paths::file_name(path));
    let ranks = copies.iter().map(|copy| hwcaps_rank(copy));
    ranks.min().unwrap_or(own)
}
