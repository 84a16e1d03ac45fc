//! Files that load on only some machines of their architecture.

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::elf::Arch;
use crate::judge::{self, Facts, MachineFeature};
use crate::loader::Object;
use crate::model::Binary;
use crate::rules::FindingBuilder;
use crate::simulate::Trace;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for binary in diagnosis.binaries() {
        if !diagnosis.target.builds().is_native(binary) {
            continue;
        }
        if let Some(level) = binary.elf.isa_level {
            parts.extend(needs_cpu_level(diagnosis, binary, level));
        } else if binary.elf.arch == Arch::AARCH64 && binary.elf.needs_small_pages {
            parts.push(needs_small_pages(diagnosis, binary));
        }
    }
    parts
}

/// Only a wheel's tag makes a promise about the CPU.
fn needs_cpu_level(diagnosis: &Diagnosis, binary: &Binary, level: u8) -> Option<FindingBuilder> {
    let tag = diagnosis
        .target
        .owner(&binary.path)?
        .tags
        .as_ref()?
        .platform()?;
    let name = paths::file_name(&binary.path);
    let message = format!(
        "{name} needs an x86-64-v{level} CPU, which {} does not promise",
        tag.tag
    );
    let consequence =
        "on an older CPU, glibc 2.33 and later refuse it: CPU ISA level is lower than required";
    let part = finding(diagnosis, binary, MachineFeature::CpuLevel(level), message)
        .name(&format!("x86-64-v{level}"))
        .detail("then", consequence.to_owned())
        .advise("build it with -march=x86-64, and choose faster code at run time".to_owned());
    Some(part)
}

fn needs_small_pages(diagnosis: &Diagnosis, binary: &Binary) -> FindingBuilder {
    let message = format!(
        "{} does not load where pages have 64 KiB",
        paths::file_name(&binary.path)
    );
    let consequence =
        "there, as on RHEL 8 and NVIDIA Grace, the loader says that a load command is not aligned";
    let advice = "link it with -Wl,-z,max-page-size=65536, and patch it with a current patchelf";
    finding(diagnosis, binary, MachineFeature::SmallPages, message)
        .name("64 KiB pages")
        .detail("then", consequence.to_owned())
        .advise(advice.to_owned())
}

fn finding(
    diagnosis: &Diagnosis,
    binary: &Binary,
    feature: MachineFeature,
    message: String,
) -> FindingBuilder {
    let path = &binary.path;
    let tag = diagnosis
        .target
        .owner(path)
        .and_then(|package| package.tags.as_ref()?.platform());
    let needed_in = diagnosis.traces.iter().find_map(|trace| {
        let id = trace
            .objects
            .position(|object| object.path == *path && is_needed(trace, object))?;
        Some((trace, id))
    });
    let facts = Facts::NeedsMachine {
        feature,
        is_needed: needed_in.is_some(),
        has_tag: tag.is_some(),
    };
    let part = FindingBuilder::new(facts, path, message).split_by("machine");
    match needed_in {
        Some((trace, id)) => part.at_object(trace, id),
        None => part,
    }
}

fn is_needed(trace: &Trace, object: &Object) -> bool {
    match object.load {
        Some(load) => trace.step_of(load).is_some_and(judge::is_essential),
        // It is the program, which counts unless it only stands in as a library's host.
        None => !trace.entry.is_hosted(),
    }
}
