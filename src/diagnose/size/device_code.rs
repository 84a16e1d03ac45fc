//! How much of a target is device code, and for which GPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger::LedgerFile;
use crate::base::paths;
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
    if gpus.is_empty() {
        return Vec::new();
    }
    // A package has a row for each setting, and one for what no build of the user's changes.
    let mut rows = BTreeMap::<(&str, Option<String>), u64>::new();
    for file in files {
        let Some(elf) = elf_of(file) else {
            continue;
        };
        for (image, bytes) in images(elf) {
            if gpus.iter().any(|gpu| may_run(&target.catalog, image, gpu)) {
                continue;
            }
            let setting =
                setting(target, elf, image.vendor()).filter(|_| is_built_by_user(target, file));
            *rows.entry((&file.package, setting)).or_default() += bytes;
        }
    }
    let mut found = Vec::new();
    for ((package, setting), bytes) in rows {
        found.push(OtherGpus {
            package: package.to_owned(),
            bytes,
            setting,
        });
    }
    found.sort_by_key(|package| Reverse(package.bytes));
    found
}

/// Not so a GPU vendor's library, nor one that a repair tool has copied in and renamed.
fn is_built_by_user(target: &Target, file: &LedgerFile) -> bool {
    let catalog = &target.catalog;
    let name = paths::file_name(&file.path);
    file.is_own
        && paths::without_hash(name) == name
        && catalog.kernel_use(name).is_none()
        && !catalog
            .provider_of(name)
            .is_some_and(|provider| provider.gpu)
}

/// `None` where the user has named no GPU of that vendor.
fn setting(target: &Target, elf: &Elf, vendor: Vendor) -> Option<String> {
    let catalog = &target.catalog;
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
