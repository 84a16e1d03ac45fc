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
    /// Whether it may load a library: its text speaks of that, or cannot be followed.
    pub loads: bool,
    /// Why it cannot be followed.
    pub problem: Option<String>,
    #[serde(skip)]
    outline: OnceLock<ir::Module>,
}

impl Script {
    pub fn parse(source: &[u8]) -> Self {
        let source = String::from_utf8_lossy(source);
        match lower::lower(&source) {
            Ok(module) => {
                let packed = postcard::to_stdvec(&module).unwrap_or_default();
                Self { packed, loads: lower::speaks_of_loading(&source), ..Self::default() }
            }
            Err(problem) => Self::refused(problem),
        }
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
