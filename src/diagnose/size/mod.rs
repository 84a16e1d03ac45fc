//! Where a target's bytes are, and which of them could go.

mod device_code;
pub mod ledger;
mod unreached;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::finding::size::{Duplicate, LayerSize, PackageSize, Share, Size};
use crate::model::Target;
use crate::simulate::Simulation;
use crate::tree::Content;
use ledger::LedgerFile;

/// For each package's tile in the treemap.
const LARGEST_FILES: usize = 12;
const HEADER_SUFFIXES: [&str; 7] = [".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".tcc"];

/// `simulation` is that of an image with a command.
pub fn measure(target: &Target, simulation: Option<&Simulation>) -> Size {
    let files = ledger::files(target);
    let layers = layers(target, &files);
    let archives = files.iter().filter(|file| file.path.ends_with(".a"));
    let mut size = Size {
        target: target.provenance.label.clone(),
        bytes: files.iter().map(|file| file.bytes).sum(),
        packages: packages(target, &files),
        hidden: layers.iter().map(|layer| layer.hidden).sum(),
        layers,
        gpus: device_code::by_gpu(&files),
        for_other_gpus: device_code::for_other_gpus(target, &files),
        duplicates: duplicates(target, &files),
        debug: debug_sections(target, &files),
        static_archives: Share::sorted(archives.map(|file| (target.show(&file.path), file.bytes))),
        headers: headers(&files),
        unreached: None,
        gaps: target.provenance.gaps.clone(),
    };
    if let Some(simulation) = simulation {
        size.unreached = Some(unreached::find(simulation, &files));
        size.gaps.extend(unreached::gaps(simulation));
    }
    size
}

fn packages(target: &Target, files: &[LedgerFile]) -> Vec<PackageSize> {
    let mut by_package = BTreeMap::<&str, Vec<&LedgerFile>>::new();
    for file in files {
        by_package.entry(&file.package).or_default().push(file);
    }
    let mut packages = Vec::new();
    for (name, mut files) in by_package {
        files.sort_by_key(|file| Reverse(file.bytes));
        let largest = files.iter().take(LARGEST_FILES);
        packages.push(PackageSize {
            name: name.to_owned(),
            bytes: files.iter().map(|file| file.bytes).sum(),
            largest: Share::sorted(largest.map(|file| (target.show(&file.path), file.bytes))),
        });
    }
    packages.sort_by_key(|package| Reverse(package.bytes));
    packages
}

/// What a layer holds and the image does not show is hidden by a later one.
fn layers(target: &Target, files: &[LedgerFile]) -> Vec<LayerSize> {
    if target.scope.site.is_some() {
        return Vec::new();
    }
    let mut layers = Vec::new();
    for (bytes, number) in target.provenance.layer_bytes.iter().zip(1..) {
        layers.push(LayerSize {
            name: target.layers().name(number),
            bytes: *bytes,
            hidden: *bytes,
        });
    }
    for file in files {
        if let Some(layer) = layers.get_mut(usize::from(file.layer).wrapping_sub(1)) {
            layer.hidden = layer.hidden.saturating_sub(file.bytes);
        }
    }
    layers
}

fn duplicates(target: &Target, files: &[LedgerFile]) -> Vec<Duplicate> {
    let mut by_digest = BTreeMap::<u128, Vec<&LedgerFile>>::new();
    for file in files {
        let digest = match &file.content {
            Content::Digest(digest) => Some(*digest),
            Content::Elf(elf) => elf.digest,
            _ => None,
        };
        if let Some(digest) = digest {
            by_digest.entry(digest).or_default().push(file);
        }
    }
    let mut duplicates = Vec::new();
    for copies in by_digest.into_values().filter(|copies| copies.len() > 1) {
        let mut paths: Vec<String> = copies.iter().map(|file| target.show(&file.path)).collect();
        paths.sort();
        let bytes = copies.iter().skip(1).map(|file| file.bytes).sum();
        duplicates.push(Duplicate { paths, bytes });
    }
    duplicates.sort_by(|a, b| b.bytes.cmp(&a.bytes).then_with(|| a.paths.cmp(&b.paths)));
    duplicates
}

fn debug_sections(target: &Target, files: &[LedgerFile]) -> Vec<Share> {
    Share::sorted(files.iter().filter_map(|file| match &file.content {
        Content::Elf(elf) if elf.debug_bytes > 0 => {
            Some((target.show(&file.path), elf.debug_bytes))
        }
        _ => None,
    }))
}

fn headers(files: &[LedgerFile]) -> Vec<Share> {
    let mut by_package = BTreeMap::<String, u64>::new();
    for file in files {
        if HEADER_SUFFIXES
            .iter()
            .any(|suffix| file.path.ends_with(suffix))
        {
            *by_package.entry(file.package.clone()).or_default() += file.bytes;
        }
    }
    Share::sorted(by_package)
}
