//! Bytes to facts: wheel names and metadata, and the part of a Python module that can lead to a native load.

pub mod ir;
mod lower;
mod metadata;
mod nesting;
mod tags;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use metadata::{Metadata, normalize_name, record_paths};
pub use tags::{Platform, Version, WheelName, module_of_extension};

/// Larger sources are generated tables, not code that loads libraries.
pub const LARGEST_SOURCE: u64 = 1 << 20;

/// One source file. Most are never imported, so the outline stays packed until it is asked for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Script {
    packed: Vec<u8>,
    /// `packed` holds the compressed source instead, and the other fields say nothing: see [`Self::parsed`].
    is_deferred: bool,
    #[serde(skip)]
    parsed: OnceLock<Box<Script>>,
    /// Whether it may load a library: its text speaks of that, or cannot be followed.
    pub loads: bool,
    /// Why it cannot be followed.
    pub problem: Option<String>,
    #[serde(skip)]
    outline: OnceLock<ir::Module>,
}

impl Script {
    pub fn parse(source: &[u8]) -> Self {
        // Validating is several times quicker than a lossy conversion that finds nothing to replace.
        let source = str::from_utf8(source).map_or_else(|_| String::from_utf8_lossy(source), Into::into);
        match lower::lower(&source) {
            Ok(module) => {
                let packed = postcard::to_stdvec(&module).unwrap_or_default();
                Self { packed, loads: lower::speaks_of_loading(&source), ..Self::default() }
            }
            Err(problem) => Self::refused(problem),
        }
    }

    /// For a source that is unlikely to be imported: compressing it takes a tenth of the time of parsing it.
    pub fn deferred(source: &[u8]) -> Self {
        match zstd::bulk::compress(source, 1) {
            Ok(packed) => Self { packed: packed.as_slice().into(), is_deferred: true, ..Self::default() },
            Err(_) => Self::parse(source),
        }
    }

    pub fn parsed(&self) -> &Self {
        let parse = || match zstd::bulk::decompress(&self.packed, LARGEST_SOURCE as usize) {
            Ok(source) => Self::parse(&source),
            Err(error) => Self::refused(error.to_string()),
        };
        if self.is_deferred { self.parsed.get_or_init(|| Box::new(parse())) } else { self }
    }

    pub fn refused(problem: String) -> Self {
        Self { problem: Some(problem), loads: true, ..Self::default() }
    }

    /// The same file with `line`, which defines no function, run first.
    pub fn with_first(&self, line: &str) -> Option<Self> {
        let mut module: ir::Module = postcard::from_bytes(&self.packed).ok()?;
        module.body.splice(..0, lower::lower(line).ok()?.body);
        Some(Self { packed: postcard::to_stdvec(&module).ok()?, loads: true, ..Self::default() })
    }

    /// The memory that it takes.
    pub fn weight(&self) -> usize {
        self.packed.len()
    }

    pub fn outline(&self) -> &ir::Module {
        self.outline.get_or_init(|| postcard::from_bytes(&self.packed).unwrap_or_default())
    }
}
