//! Puts a file's device code into words, for the rules on GPUs and drivers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::FindingBuilder;
use crate::base::text;
use crate::catalog::{Gpu, GpuArch};
use crate::diagnose::gpu::{Library, Need};
use crate::gpu::{Capability, CodeImage, Suffix, Vendor};
use crate::judge::{Facts, KernelShortfall};
use crate::model::Target;

/// A finding about one library on one GPU.
pub struct LibraryFinding<'a> {
    pub library: &'a Library<'a>,
    pub part: FindingBuilder,
}

/// Starts a finding that lists the device code which the library holds.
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
    let images: BTreeSet<_> = library.code.images().collect();
    let mut held: Vec<String> = images.iter().map(ToString::to_string).collect();
    held.dedup();
    FindingBuilder::new(facts, &library.object.path, message)
        .at_object(library.trace, library.id)
        .detail("holds", held.join(" "))
}

/// Whether the catalog knows it as a vendor's library, such as cuBLAS, which users install and do not build.
pub fn is_vendor_library(library: &Library) -> bool {
    library.usage.is_some()
}

/// A framework's maths libraries come from its own release of the toolkit, and fail with it. So they get no findings of
/// their own: the gravest finding names them.
pub fn one_for_each_cause(mut findings: Vec<LibraryFinding>) -> Vec<FindingBuilder> {
    findings.sort_by_key(|LibraryFinding { library, part }| {
        let size = library.object.file().map(|file| file.size);
        (
            Reverse(part.severity()),
            is_vendor_library(library),
            Reverse(size),
        )
    });
    let mut findings = findings.into_iter();
    let Some(LibraryFinding { part: mut lead, .. }) = findings.next() else {
        return Vec::new();
    };
    let mut vendor_libraries = Vec::new();
    let mut parts = Vec::new();
    for LibraryFinding { library, part } in findings {
        if is_vendor_library(library) {
            vendor_libraries.push(library.name());
        } else {
            parts.push(part);
        }
    }
    if !vendor_libraries.is_empty() {
        lead = lead.detail("so do", text::list(&vendor_libraries, 4));
    }
    parts.insert(0, lead);
    parts
}

/// The setting that adds machine code for the GPU to the library's build, or the release that has it.
pub fn how_to_add(target: &Target, library: &Library, gpu: &Gpu) -> String {
    let vendor = gpu.arch.vendor();
    if !library.is_for(vendor) {
        let platform = match vendor {
            Vendor::Amd => "ROCm",
            Vendor::Nvidia => "CUDA",
        };
        return format!("install a build for {platform}");
    }
    let toolkit = toolkit_remark(library, gpu);
    if is_vendor_library(library) {
        return format!("install a release that has code for {}{toolkit}", gpu.arch);
    }
    // A framework that the library links with may have its own variable for the architectures.
    let needed = &library.object.elf.needed;
    let builds = &target.catalog.device_code.builds;
    let framework = builds
        .iter()
        .find(|build| needed.iter().any(|name| build.links.matches(name)));
    let setting = match (&gpu.arch, framework) {
        (GpuArch::Nvidia(new), Some(build)) => {
            format!("{}=\"{}\"", build.nvidia, torch_list(library, *new))
        }
        (GpuArch::Nvidia(new), None) => cmake_cuda_setting(library, *new),
        (GpuArch::Amd(new), Some(build)) => {
            format!("{}=\"{}\"", build.amd, amd_list(library, new.to_string()))
        }
        (GpuArch::Amd(new), None) => {
            let list = amd_list(library, new.to_string());
            format!("CMAKE_HIP_ARCHITECTURES=\"{list}\", or add --offload-arch={new} to hipcc")
        }
    };
    format!("build it with {setting}{toolkit}")
}

/// Empty unless the library's CUDA release cannot build for the GPU.
fn toolkit_remark(library: &Library, gpu: &Gpu) -> String {
    let Some(&major) = library.toolkit.first() else {
        return String::new();
    };
    if let Some(last) = gpu.last_cuda
        && major > last
    {
        return format!("; no CUDA after {last} builds for it");
    }
    if let Some(first) = &gpu.cuda
        && library.toolkit < text::numbers(first)
    {
        return format!("; that takes CUDA {first} or later");
    }
    String::new()
}

#[derive(Default)]
struct CodeForms {
    has_sass: bool,
    has_ptx: bool,
}

/// What the library is built for today, and machine code for `new`.
fn nvidia_targets(library: &Library, new: Capability) -> BTreeMap<(Capability, Suffix), CodeForms> {
    let mut targets = BTreeMap::<_, CodeForms>::new();
    for image in library.code.images() {
        match *image {
            CodeImage::Sass {
                capability, suffix, ..
            } => targets.entry((capability, suffix)).or_default().has_sass = true,
            CodeImage::Ptx {
                capability, suffix, ..
            } => targets.entry((capability, suffix)).or_default().has_ptx = true,
            CodeImage::Amd(_) | CodeImage::SpirV => {}
        }
    }
    targets.entry((new, Suffix::None)).or_default().has_sass = true;
    targets
}

/// As in `8.0;9.0+PTX`.
fn torch_list(library: &Library, new: Capability) -> String {
    let mut items = Vec::new();
    for ((capability, suffix), forms) in nvidia_targets(library, new) {
        let ptx = if forms.has_ptx { "+PTX" } else { "" };
        items.push(format!("{}{suffix}{ptx}", capability.dotted()));
    }
    items.join(";")
}

fn cmake_cuda_setting(library: &Library, new: Capability) -> String {
    let mut items = Vec::new();
    for ((capability, suffix), forms) in nvidia_targets(library, new) {
        let form = match forms {
            CodeForms {
                has_sass: false, ..
            } => "-virtual",
            CodeForms { has_ptx: false, .. } => "-real",
            _ => "",
        };
        items.push(format!("{}{suffix}{form}", capability.0));
    }
    let list = items.join(";");
    let number = new.0;
    format!(
        "CMAKE_CUDA_ARCHITECTURES=\"{list}\", or add -gencode arch=compute_{number},code=sm_{number} to nvcc"
    )
}

fn amd_list(library: &Library, new: String) -> String {
    let held = library
        .code
        .images()
        .filter(|image| image.vendor() == Vendor::Amd);
    let mut processors: BTreeSet<String> = held.map(ToString::to_string).collect();
    processors.insert(new);
    Vec::from_iter(processors).join(";")
}
