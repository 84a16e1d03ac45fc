//! How much of a target is device code, and for which GPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger::LedgerFile;
use crate::catalog::GpuArch;
use crate::diagnose::gpu::may_run;
use crate::elf::Elf;
use crate::finding::size::{OtherGpus, Share};
use crate::gpu::{CodeImage, Vendor};
use crate::model::Target;
use crate::tree::Content;

fn elf_of(file: &LedgerFile) -> Option<&Elf> {
    match &file.content {
        Content::Elf(elf) => Some(elf),
        _ => None,
    }
}

fn images(elf: &Elf) -> impl Iterator<Item = &(CodeImage, u64)> {
    elf.device_code.iter().flat_map(|code| &code.bytes)
}

pub fn by_gpu(files: &[LedgerFile]) -> Vec<Share> {
    let mut totals = BTreeMap::<String, u64>::new();
    for (image, bytes) in files.iter().filter_map(elf_of).flat_map(images) {
        *totals.entry(image.to_string()).or_default() += bytes;
    }
    Share::sorted(totals)
}

/// By package, what none of the user's GPUs can run.
pub fn for_other_gpus(target: &Target, files: &[LedgerFile]) -> Vec<OtherGpus> {
    let gpus = &target.machine.gpus;
    let mut by_package = BTreeMap::<&str, OtherGpus>::new();
    for file in files.iter().filter(|_| !gpus.is_empty()) {
        let Some(elf) = elf_of(file) else {
            continue;
        };
        for (image, bytes) in images(elf) {
            if gpus.iter().any(|gpu| may_run(&target.catalog, image, gpu)) {
                continue;
            }
            let entry = by_package
                .entry(&file.package)
                .or_insert_with(|| OtherGpus {
                    package: file.package.clone(),
                    bytes: 0,
                    setting: None,
                });
            entry.bytes += bytes;
            if file.is_own && entry.setting.is_none() {
                entry.setting = setting(target, elf, image.vendor());
            }
        }
    }
    let mut found: Vec<OtherGpus> = by_package.into_values().collect();
    found.sort_by_key(|package| Reverse(package.bytes));
    found
}

/// `None` for a GPU vendor's own library, and where the user has named no GPU of that vendor.
fn setting(target: &Target, elf: &Elf, vendor: Vendor) -> Option<String> {
    let catalog = &target.catalog;
    let provider = elf
        .soname
        .as_ref()
        .and_then(|name| catalog.provider_of(name));
    if provider.is_some_and(|provider| provider.gpu) {
        return None;
    }
    let mut builds = catalog.device_code.builds.iter();
    let framework = builds.find(|build| elf.needed.iter().any(|name| build.links.matches(name)));
    let mut values = Vec::new();
    for gpu in target.machine.gpus.iter() {
        values.push(match (&gpu.arch, vendor) {
            (GpuArch::Nvidia(capability), Vendor::Nvidia) if framework.is_some() => {
                capability.dotted()
            }
            (GpuArch::Nvidia(capability), Vendor::Nvidia) => capability.0.to_string(),
            (GpuArch::Amd(processor), Vendor::Amd) => processor.to_string(),
            _ => continue,
        });
    }
    values.sort();
    values.dedup();
    let variable = match vendor {
        _ if values.is_empty() => return None,
        Vendor::Nvidia => framework.map_or("CMAKE_CUDA_ARCHITECTURES", |build| &build.nvidia),
        Vendor::Amd => framework.map_or("CMAKE_HIP_ARCHITECTURES", |build| &build.amd),
    };
    Some(format!("{variable}=\"{}\"", values.join(";")))
}
