//! Bounds on input, each far above anything real. `docs/limits.md` lists them.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::base::paths;

/// Members of one layer, archive or wheel.
pub const ENTRIES: usize = 2_000_000;
/// Folders of one layer or wheel that hold something, listed or not. Each costs several times the memory of a file.
pub const FOLDERS: usize = 400_000;
/// The names of all members of one layer together.
pub const NAME_BYTES: usize = 256 << 20;
/// One path or link target; the kernel allows no more.
pub const PATH: usize = 4096;
pub const LAYERS: usize = 1000;
/// Indexes within indexes, and links within an archive.
pub const NESTING: usize = 8;
/// One manifest, index, image configuration or extended tar header.
pub const MANIFEST: u64 = 16 << 20;
/// One file of package metadata or loader configuration.
pub const METADATA: u64 = 64 << 20;
/// All such files, and all Python sources, compressed, of one run.
pub const KEPT_BYTES: u64 = 512 << 20;
/// One file, unpacked.
pub const FILE: u64 = 64 << 30;
/// Beyond its first [`FREE_EXPANSION`] bytes, a stream may unpack to this many times its size.
pub const EXPANSION: u64 = 200;
pub const FREE_EXPANSION: u64 = 2 << 30;

pub fn expands_too_much(packed: u64, unpacked: u64) -> bool {
    unpacked > FREE_EXPANSION.saturating_add(packed.saturating_mul(EXPANSION))
}

/// Counts the folders that paths imply: one name can make two thousand.
#[derive(Default)]
pub struct FolderCount(FxHashSet<u64>);

impl FolderCount {
    pub fn count(&mut self, path: &str) -> anyhow::Result<()> {
        let mut folder = paths::parent(path);
        while folder.len() > 1 && self.0.insert(FxBuildHasher.hash_one(folder)) {
            folder = paths::parent(folder);
        }
        anyhow::ensure!(
            self.0.len() <= FOLDERS,
            "it has more than the limit of {FOLDERS} folders"
        );
        Ok(())
    }
}

/// The bytes of one requirement or marker. Their parser recurses, and real ones are far shorter.
pub const REQUIREMENT: usize = 2000;
