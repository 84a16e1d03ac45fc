//! One parallel pass over each stream, from bytes to the facts that the rest works on.

mod archive;
mod binary;
mod buffers;
mod cache;
mod capture;
mod copies;
mod disk;
mod excerpt;
mod installed;
mod jar;
mod layer;
mod member;
mod npm;
mod spill;
mod wheel;

use std::sync::atomic::AtomicU64;

use anyhow::Result;

pub use cache::Cache;
pub use disk::{mount, prefetch};
pub use installed::{DATA_FOLDER, InstalledReader, installed};
pub use member::is_read;
pub use wheel::ScannedWheel;

use crate::base::budget::Budget;
use crate::catalog::Marks;
use crate::elf::Wanted;

/// Told of the stored bytes that will be read, and of those that have been.
pub trait Progress: Send + Sync {
    fn expect(&self, bytes: u64);
    fn advance(&self, bytes: u64);
}

pub struct Scanner {
    wanted: Wanted,
    progress: Box<dyn Progress>,
    cache: Option<Cache>,
    /// For the binaries that are being read; beyond them, their parts go to a temp file.
    buffers: buffers::Buffers,
    /// For the Python sources of layers that wait for a free core; beyond it, the layer's own thread packs them.
    sources: Budget,
    /// How many binaries of layers may wait for a free core to parse them; any other is parsed by the layer's thread.
    unparsed: Budget,
    spare_files: spill::SpareFiles,
    /// The bytes of metadata that stay in memory.
    kept: AtomicU64,
    /// Whether large files are hashed, and all files on disk measured.
    finds_copies: bool,
}

impl Scanner {
    pub fn new(marks: Marks, cache: Option<Cache>, progress: Box<dyn Progress>) -> Result<Self> {
        Ok(Self {
            wanted: Wanted::new(&marks.strings, &marks.exports, marks.values)?,
            progress,
            cache,
            buffers: Default::default(),
            sources: Budget::new(32 << 20),
            unparsed: Budget::new(2),
            spare_files: Default::default(),
            kept: 0.into(),
            finds_copies: false,
        })
    }

    /// From now on. The cache has no digests, so it is left alone.
    pub fn find_copies(&mut self) {
        self.finds_copies = true;
        self.cache = None;
    }

    fn hashes(&self, size: u64) -> bool {
        self.finds_copies && size >= copies::SMALLEST_COPY
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }
}
