//! Code that runs instructions which the CPU lacks, without asking it first.

use crate::base::{paths, text};
use crate::catalog::{Cpu, CpuRole};
use crate::diagnose::Diagnosis;
use crate::diagnose::cpu::{CpuShortfall, shortfalls};
use crate::elf::{Arch, CpuEvidence, CpuUse};
use crate::judge::Facts;
use crate::model::Target;
use crate::rules::{FindingBuilder, cxx};

/// Of a longer chain of calls, the middle is left out.
const LONGEST_PATH: usize = 4;
const LONGEST_FUNCTION: usize = 60;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let cpus = &target.catalog.cpus;
    let mut parts: Vec<FindingBuilder> = Vec::new();
    if let Some(named) = target.machine.cpu(target.arch) {
        parts.extend(findings_on(diagnosis, named, Support::Required));
    } else {
        for (role, support) in [
            (CpuRole::Common, Support::Required),
            (CpuRole::Oldest, Support::Wished),
        ] {
            if let Some(cpu) = cpus.in_role(target.arch, role) {
                parts.extend(findings_on(diagnosis, cpu, support));
            }
        }
    }
    // Each file once, as the process that it matters most to meets it.
    parts.sort_by_cached_key(|part| {
        (
            part.path.clone(),
            std::cmp::Reverse((part.severity(), part.priority)),
        )
    });
    parts.dedup_by(|later, first| later.path == first.path);
    parts
}

#[derive(Clone, Copy, PartialEq)]
enum Support {
    Required,
    Wished,
}

fn findings_on(diagnosis: &Diagnosis, cpu: &Cpu, support: Support) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let found = shortfalls(target, &diagnosis.traces, cpu);
    found
        .iter()
        .filter_map(|shortfall| finding(target, shortfall, cpu, support))
        .collect()
}

fn finding(
    target: &Target,
    shortfall: &CpuShortfall,
    cpu: &Cpu,
    support: Support,
) -> Option<FindingBuilder> {
    let cpus = &target.catalog.cpus;
    let uses = shortfall.uses.iter();
    let usage = uses.min_by_key(|usage| (usage.evidence, cpus.rank(&usage.feature)))?;
    let extension = &cpus.extensions[cpus.rank(&usage.feature)?];
    let path = &shortfall.trace.objects[shortfall.object].path;
    let name = paths::file_name(path);
    let deed = match usage.evidence {
        CpuEvidence::Initialiser => format!("runs {} when it is loaded", extension.title),
        CpuEvidence::ModuleInit => format!("runs {} when it is imported", extension.title),
        CpuEvidence::Main => format!("runs {} when it starts", extension.title),
        CpuEvidence::GoLevel => format!("does not start without {}", extension.title),
        CpuEvidence::Throughout => format!("is built throughout with {}", extension.title),
    };
    let facts = Facts::CpuLacks {
        context: shortfall.step.context,
        certainty: shortfall.certainty,
        must_work: support == Support::Required,
        is_declared: target
            .owner(path)
            .is_some_and(|package| package.states_cpu_level),
    };
    let part = FindingBuilder::new(
        facts,
        path,
        format!("{name} {deed}, which {} lacks", cpu.name),
    )
    .at_object(shortfall.trace, shortfall.object)
    .name(&extension.title)
    .detail("runs", place(usage))
    .detail("cpus", format!("it dies on {}", extension.lacked_by))
    .advise(advice(target, path, usage, cpu));
    part.verdict()?;
    Some(part)
}

/// The instruction, and the functions that lead to it.
fn place(usage: &CpuUse) -> Option<String> {
    let readable = usage
        .path
        .iter()
        .map(|symbol| text::shortened(&cxx::readable(symbol), LONGEST_FUNCTION));
    let mut functions: Vec<String> = readable.collect();
    if functions.len() > LONGEST_PATH {
        functions.splice(1..functions.len() + 2 - LONGEST_PATH, ["...".to_owned()]);
    }
    let functions = functions.join(" > ");
    let instruction = &usage.instruction;
    Some(match usage.evidence {
        CpuEvidence::Initialiser => format!("{instruction}, from the initialiser {functions}"),
        CpuEvidence::ModuleInit => format!("{instruction}, from the init function {functions}"),
        CpuEvidence::Main if functions.starts_with("main") => {
            format!("{instruction}, from {functions}")
        }
        CpuEvidence::Main => format!("{instruction}, from main at {functions}"),
        CpuEvidence::Throughout => format!("{instruction} in {functions}, for one"),
        CpuEvidence::GoLevel => return None,
    })
}

/// In the terms of the compiler that built the file.
fn advice(target: &Target, path: &str, usage: &CpuUse, cpu: &Cpu) -> Option<String> {
    let elf = target.tree.file(path)?.elf()?;
    let levels = target.catalog.cpus.levels(cpu.arch);
    let level = &levels
        .filter(|level| level.features.is_subset(&cpu.features))
        .last()?
        .name;
    if usage.evidence == CpuEvidence::GoLevel {
        let number = level.strip_prefix("x86-64-").unwrap_or("v1");
        let setting = if cpu.arch == Arch::X86_64 {
            format!("GOAMD64={number}")
        } else {
            "GOARM64=v8.0".to_owned()
        };
        return Some(format!(
            "build it with {setting} in place of {}",
            usage.instruction
        ));
    }
    if elf.is_rust {
        let name = if cpu.arch == Arch::X86_64 {
            level
        } else {
            "generic"
        };
        return Some(format!(
            "build it with -C target-cpu={name} and no target-feature, in RUSTFLAGS and .cargo/config.toml"
        ));
    }
    let is_whole = elf
        .cpu
        .iter()
        .any(|other| other.evidence == CpuEvidence::Throughout);
    if usage.evidence == CpuEvidence::Initialiser && !is_whole {
        return Some(format!(
            "one source is built for a newer CPU: move its static initialisers to one that is built with -march={level}"
        ));
    }
    Some(format!(
        "build it with -march={level}, not -march=native or a newer one, and choose faster code at run time"
    ))
}
