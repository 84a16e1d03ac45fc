//! The part of `wrong-platform` for files that load on only some machines of their architecture.

use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::elf::Arch;
use crate::judge::{self, Facts, MachineFeature};
use crate::model::Binary;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    diagnosis
        .binaries()
        .into_iter()
        .filter(|binary| diagnosis.target.builds().is_native(binary))
        .filter_map(|binary| of(diagnosis, binary))
        .collect()
}

fn of(diagnosis: &Diagnosis, Binary { path, elf }: &Binary) -> Option<FindingBuilder> {
    let (target, name) = (diagnosis.target, paths::file_name(path));
    let tag = || target.owner(path)?.tags.as_ref()?.platform();
    let (wanted, message, then, advice) = match elf.isa_level {
        Some(level) => (
            format!("x86-64-v{level}"),
            format!(
                "{name} needs an x86-64-v{level} CPU, which {} does not promise",
                tag()?.tag
            ),
            "on an older CPU, glibc 2.33 and later refuse it: CPU ISA level is lower than required",
            "build it with -march=x86-64, and choose faster code at run time",
        ),
        None if elf.arch == Arch::AARCH64 && elf.needs_small_pages => (
            "64 KiB pages".to_owned(),
            format!("{name} does not load where pages have 64 KiB"),
            "there, as on RHEL 8 and NVIDIA Grace, the loader says that a load command is not aligned",
            "link it with -Wl,-z,max-page-size=65536, and patch it with a current patchelf",
        ),
        None => return None,
    };
    let needing = diagnosis.traces.iter().find_map(|trace| {
        let is_needed = |load| trace.step_of(load).is_some_and(judge::is_essential);
        Some((
            trace,
            trace.objects.position(|object| {
                object.path == *path && object.load.map_or(!trace.entry.is_hosted(), is_needed)
            })?,
        ))
    });
    let feature = elf
        .isa_level
        .map_or(MachineFeature::SmallPages, MachineFeature::CpuLevel);
    let facts = Facts::NeedsMachine {
        feature,
        is_needed: needing.is_some(),
        has_tag: tag().is_some(),
    };
    let part = FindingBuilder::new(facts, path, message);
    let part = if let Some((trace, object)) = needing {
        part.at_object(trace, object)
    } else {
        part
    };
    Some(
        part.name(&wanted)
            .split_by("machine")
            .detail("then", then.to_owned())
            .advise(advice.to_owned()),
    )
}
