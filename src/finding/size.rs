//! Where a target's bytes are. All sizes are unpacked ones, and every list leads with the largest.

use crate::gap::Gap;

#[derive(Default)]
pub struct Size {
    pub target: String,
    pub bytes: u64,
    /// Files without a package count for their top folder.
    pub packages: Vec<PackageSize>,
    /// In the image's order.
    pub layers: Vec<LayerSize>,
    /// Device code, by what it is built for.
    pub gpus: Vec<Share>,
    /// With `--gpu`: the device code that none of those GPUs can run.
    pub for_other_gpus: Vec<OtherGpus>,
    /// The bytes of files that a later layer removes or replaces.
    pub hidden: u64,
    pub duplicates: Vec<Duplicate>,
    /// Of each file, its debug sections.
    pub debug: Vec<Share>,
    pub static_archives: Vec<Share>,
    /// By package.
    pub headers: Vec<Share>,
    /// `None` where the target has no command to tell it by.
    pub unreached: Option<Vec<Unreached>>,
    /// What the command does that could not be followed, and that may load any of those.
    pub gaps: Vec<Gap>,
}

#[derive(Clone)]
pub struct Share {
    pub name: String,
    pub bytes: u64,
}

pub struct PackageSize {
    pub name: String,
    pub bytes: u64,
    /// Its largest files, for the treemap.
    pub largest: Vec<Share>,
}

pub struct LayerSize {
    pub name: String,
    pub bytes: u64,
    pub hidden: u64,
}

pub struct OtherGpus {
    pub package: String,
    pub bytes: u64,
    /// The build setting that leaves them out. `None` for a package that the user does not build.
    pub setting: Option<String>,
}

pub struct Duplicate {
    pub paths: Vec<String>,
    /// What all but one of them take.
    pub bytes: u64,
}

/// A package, or a file without one, of which the command can load nothing native.
pub struct Unreached {
    pub package: String,
    /// Of all its files, native or not.
    pub package_bytes: u64,
    pub files: Vec<Share>,
}

impl Share {
    pub fn total(shares: &[Self]) -> u64 {
        shares.iter().map(|share| share.bytes).sum()
    }

    /// The largest first, and by name among equals.
    pub fn sorted(shares: impl IntoIterator<Item = (String, u64)>) -> Vec<Self> {
        let mut shares: Vec<Self> = shares
            .into_iter()
            .map(|(name, bytes)| Self { name, bytes })
            .collect();
        shares.sort_by(|a, b| b.bytes.cmp(&a.bytes).then_with(|| a.name.cmp(&b.name)));
        shares
    }
}
