//! Where a target's bytes are, as `docs/schema/size.json` describes it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Document;
use crate::finding::size::{self, Share};

/// Bytes are unpacked ones. Lists are whole, and all but `layers` lead with the largest.
#[derive(Serialize, JsonSchema)]
pub struct Size<'a> {
    /// What was read, in words.
    target: &'a str,
    bytes: u64,
    /// Files without a package count for their top folder.
    packages: Vec<Named<'a>>,
    layers: Vec<Layer<'a>>,
    /// Device code.
    gpus: Vec<Gpu<'a>>,
    /// With `--gpu`: the device code that none of those GPUs can run.
    for_other_gpus: Vec<OtherGpus<'a>>,
    /// The bytes of files that a later layer removes or replaces.
    hidden: u64,
    duplicates: Vec<Duplicate<'a>>,
    /// The debug sections of each file.
    debug: Vec<File<'a>>,
    static_archives: Vec<File<'a>>,
    /// By package.
    headers: Vec<Named<'a>>,
    /// The native files that nothing which an image's command reaches can load.
    unreached: Vec<Unreached<'a>>,
    /// What could not be followed, and may load any of those.
    unchecked: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Named<'a> {
    name: &'a str,
    bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct File<'a> {
    path: &'a str,
    bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct Layer<'a> {
    name: &'a str,
    bytes: u64,
    hidden: u64,
}

#[derive(Serialize, JsonSchema)]
struct Gpu<'a> {
    /// Such as `sm_90`, `compute_90` or `gfx942`.
    arch: &'a str,
    bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct OtherGpus<'a> {
    package: &'a str,
    bytes: u64,
    /// The build setting that leaves them out; null for another maker's package.
    setting: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Duplicate<'a> {
    paths: &'a [String],
    /// What would be saved.
    bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct Unreached<'a> {
    path: &'a str,
    bytes: u64,
    /// The package that could be removed, or the path again for a file without one.
    package: &'a str,
}

fn files(shares: &[Share]) -> Vec<File<'_>> {
    shares
        .iter()
        .map(|share| File {
            path: &share.name,
            bytes: share.bytes,
        })
        .collect()
}

fn unreached(units: &[size::Unreached]) -> Vec<Unreached<'_>> {
    let mut files = Vec::new();
    for unit in units {
        for file in &unit.files {
            files.push(Unreached {
                path: &file.name,
                bytes: file.bytes,
                package: &unit.package,
            });
        }
    }
    files.sort_by_key(|file| std::cmp::Reverse(file.bytes));
    files
}

impl Document for size::Size {
    type Body<'a> = Size<'a>;

    fn body(&self) -> Size<'_> {
        let packages = self.packages.iter().map(|package| Named {
            name: &package.name,
            bytes: package.bytes,
        });
        let layers = self.layers.iter().map(|layer| Layer {
            name: &layer.name,
            bytes: layer.bytes,
            hidden: layer.hidden,
        });
        let gpus = self.gpus.iter().map(|share| Gpu {
            arch: &share.name,
            bytes: share.bytes,
        });
        let others = self.for_other_gpus.iter().map(|other| OtherGpus {
            package: &other.package,
            bytes: other.bytes,
            setting: other.setting.as_deref(),
        });
        let duplicates = self.duplicates.iter().map(|copies| Duplicate {
            paths: &copies.paths,
            bytes: copies.bytes,
        });
        let headers = self.headers.iter().map(|share| Named {
            name: &share.name,
            bytes: share.bytes,
        });
        Size {
            target: &self.target,
            bytes: self.bytes,
            packages: packages.collect(),
            layers: layers.collect(),
            gpus: gpus.collect(),
            for_other_gpus: others.collect(),
            hidden: self.hidden,
            duplicates: duplicates.collect(),
            debug: files(&self.debug),
            static_archives: files(&self.static_archives),
            headers: headers.collect(),
            unreached: unreached(self.unreached.as_deref().unwrap_or_default()),
            unchecked: crate::report::remarks::gap_lines(&self.gaps),
        }
    }
}
