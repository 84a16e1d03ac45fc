//! Puts a file's device code into words, for the rules on GPUs and drivers.

use std::collections::BTreeSet;

use super::FindingBuilder;
use crate::base::text;
use crate::catalog::{Gpu, GpuArch};
use crate::diagnose::gpu::{Library, Need};
use crate::gpu::{Capability, CodeImage, Suffix, Vendor};
use crate::judge::{Facts, KernelShortfall};
use crate::model::Target;

/// Starts a finding about one library on one GPU.
pub fn finding(
    library: &Library,
    shortfall: KernelShortfall,
    need: Need,
    message: String,
) -> FindingBuilder {
    let facts = Facts::Kernels {
        shortfall,
        is_needed: need == Need::Full,
    };
    let mut held: Vec<String> = library
        .code
        .images()
        .collect::<BTreeSet<_>>()
        .iter()
        .map(ToString::to_string)
        .collect();
    held.dedup();
    let part = FindingBuilder::new(facts, &library.object.path, message)
        .at_object(library.trace, library.id);
    part.detail("holds", held.join(" "))
}

/// A framework's maths libraries come from its own release of the toolkit, and fail with it. They are named in its
/// finding, or else share one.
pub fn one_for_each_cause(mut parts: Vec<(&Library, FindingBuilder)>) -> Vec<FindingBuilder> {
    let size = |library: &Library| library.object.file().map(|file| file.size);
    parts.sort_by_key(|(library, part)| {
        (
            std::cmp::Reverse(part.severity()),
            library.usage.is_some(),
            std::cmp::Reverse(size(library)),
        )
    });
    let mut parts = parts.into_iter();
    let Some((_, lead)) = parts.next() else {
        return Vec::new();
    };
    let (beneath, others): (Vec<_>, Vec<_>) =
        parts.partition(|(library, _)| library.usage.is_some());
    let beneath: Vec<&str> = beneath.iter().map(|(library, _)| library.name()).collect();
    let lead = lead.detail(
        "so do",
        (!beneath.is_empty()).then(|| text::list(&beneath, 4)),
    );
    [lead]
        .into_iter()
        .chain(others.into_iter().map(|(_, part)| part))
        .collect()
}

/// What the library is built for today, and the GPU: each capability, and whether it has SASS and PTX.
fn capabilities(library: &Library, new: Capability) -> Vec<(Capability, Suffix, [bool; 2])> {
    let targets = library.code.images().filter_map(|image| match *image {
        CodeImage::Sass {
            capability, suffix, ..
        } => Some((capability, suffix, 0)),
        CodeImage::Ptx {
            capability, suffix, ..
        } => Some((capability, suffix, 1)),
        CodeImage::Amd(_) | CodeImage::SpirV => None,
    });
    let mut kinds = std::collections::BTreeMap::<_, [bool; 2]>::new();
    for (capability, suffix, kind) in targets.chain([(new, Suffix::None, 0)]) {
        kinds.entry((capability, suffix)).or_default()[kind] = true;
    }
    kinds
        .into_iter()
        .map(|((capability, suffix), kinds)| (capability, suffix, kinds))
        .collect()
}

/// The setting that adds machine code for the GPU to the library's build, or the release that has it.
pub fn how_to_add(target: &Target, library: &Library, gpu: &Gpu) -> String {
    if !library.is_for(gpu.arch.vendor()) {
        return format!(
            "install a build for {}",
            if gpu.arch.vendor() == Vendor::Amd {
                "ROCm"
            } else {
                "CUDA"
            }
        );
    }
    let toolkit = match (gpu.last_cuda, &gpu.cuda) {
        (Some(last), _) if library.toolkit.first().is_some_and(|own| *own > last) => {
            format!("; no CUDA after {last} builds for it")
        }
        (_, Some(first))
            if !library.toolkit.is_empty() && library.toolkit < text::numbers(first) =>
        {
            format!("; that takes CUDA {first} or later")
        }
        _ => String::new(),
    };
    if library.usage.is_some() {
        return format!("install a release that has code for {}{toolkit}", gpu.arch);
    }
    let links = || library.object.elf.needed.iter().map(|name| &**name);
    let build = target
        .catalog
        .device_code
        .builds
        .iter()
        .find(|build| links().any(|name| build.links.matches(name)));
    let setting = match &gpu.arch {
        GpuArch::Nvidia(new) => {
            let list = |spell: &dyn Fn(Capability, Suffix, [bool; 2]) -> String| {
                capabilities(library, *new)
                    .into_iter()
                    .map(|(own, suffix, kinds)| spell(own, suffix, kinds))
                    .collect::<Vec<_>>()
                    .join(";")
            };
            let torch = list(&|own, suffix, [_, ptx]| {
                format!("{}{suffix}{}", own.dotted(), if ptx { "+PTX" } else { "" })
            });
            let cmake = list(&|own, suffix, kinds| match kinds {
                [true, true] => format!("{}{suffix}", own.0),
                [true, false] => format!("{}{suffix}-real", own.0),
                _ => format!("{}{suffix}-virtual", own.0),
            });
            build.map_or_else(
                || {
                    format!(
                        "CMAKE_CUDA_ARCHITECTURES=\"{cmake}\", or add -gencode arch=compute_{0},code=sm_{0} to nvcc",
                        new.0
                    )
                },
                |build| format!("{}=\"{torch}\"", build.nvidia),
            )
        }
        GpuArch::Amd(new) => {
            let held = library
                .code
                .images()
                .filter(|image| image.vendor() == Vendor::Amd)
                .map(ToString::to_string);
            let list = held
                .chain([new.to_string()])
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join(";");
            build.map_or_else(
                || {
                    format!(
                        "CMAKE_HIP_ARCHITECTURES=\"{list}\", or add --offload-arch={new} to hipcc"
                    )
                },
                |build| format!("{}=\"{list}\"", build.amd),
            )
        }
    };
    format!("build it with {setting}{toolkit}")
}
