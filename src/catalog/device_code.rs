//! What device code asks of a GPU and of its driver. `data/device-code.toml` explains each key.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;
use crate::base::text::numbers;
use crate::gpu::CodeImage;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DeviceCodeRules {
    pub(super) noise: String,
    pub(super) named_in_full: Vec<String>,
    pub(super) qualifiers: BTreeMap<String, Globs>,
    pub zstd_driver: String,
    sass_formats: Vec<SassFormat>,
    ptx: Vec<PtxIsa>,
    pub off_by_default: Vec<String>,
    pub generic: BTreeMap<String, Globs>,
    #[serde(rename = "build")]
    pub builds: Vec<Build>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SassFormat {
    format: [u16; 2],
    below: u32,
    pub cuda: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PtxIsa {
    pub isa: [u16; 2],
    pub cuda: String,
    pub driver: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub links: Globs,
    pub nvidia: String,
    pub amd: String,
}

/// A library whose kernels are not all needed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernels {
    pub library: Globs,
    #[serde(rename = "use")]
    pub usage: KernelUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelUse {
    /// It chooses among them at run time, so any that fit will do.
    Picked,
    /// The same, and it is loaded for a feature that may never be used.
    Feature,
    Never,
}

impl DeviceCodeRules {
    pub fn built_in() -> Result<Self> {
        built_in!("device-code.toml")
    }

    /// For an ISA that is newer than the table, the table's last.
    pub fn ptx(&self, isa: [u16; 2]) -> Option<&PtxIsa> {
        self.ptx.iter().rev().find(|known| known.isa <= isa)
    }

    /// The oldest CUDA release that can have made the image, where that shows.
    pub fn toolkit_of(&self, image: &CodeImage) -> Option<Vec<u64>> {
        let cuda = match image {
            CodeImage::Ptx { isa, .. } => &self.ptx(*isa)?.cuda,
            CodeImage::Sass {
                capability, format, ..
            } => {
                &self
                    .sass_formats
                    .iter()
                    .find(|known| known.format == *format && capability.0 < known.below)?
                    .cuda
            }
            CodeImage::Amd(_) | CodeImage::SpirV => return None,
        };
        Some(numbers(cuda))
    }
}
