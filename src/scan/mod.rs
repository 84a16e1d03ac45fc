//! One parallel pass over each stream, from bytes to the facts that the rest works on.

mod cache;
mod capture;
mod disk;
mod installed;
mod layer;
mod member;
mod wheel;

use std::sync::atomic::AtomicU64;

use anyhow::Result;

pub use cache::Cache;
pub use disk::{mount, prefetch};
pub use installed::{DATA_FOLDER, installed};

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
    /// Memory lent to binaries that are being read.
    lent: AtomicU64,
    /// Metadata that stays in memory.
    kept: AtomicU64,
}

impl Scanner {
    /// `marks` are the strings, exports and variables to look for.
    pub fn new(marks: [Vec<String>; 3], cache: Option<Cache>, progress: Box<dyn Progress>) -> Result<Self> {
        let [strings, exports, values] = marks;
        Ok(Self { wanted: Wanted::new(&strings, &exports, values)?, progress, cache, lent: 0.into(), kept: 0.into() })
    }

    pub fn trim_cache(&self) {
        self.cache.iter().for_each(Cache::trim);
    }
}
