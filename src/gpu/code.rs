//! All that is kept of a file's device code.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceCode {
    pub units: Vec<Unit>,
    /// How many bytes of the file the images of each kind take.
    pub bytes: Vec<(CodeImage, u64)>,
    /// Why some of it is not known.
    pub unread: Option<String>,
}

/// The fat binaries or offload bundles that hold the same images. There is usually one for each source file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// Builds of the same kernels, of which the driver takes one.
    pub images: Vec<CodeImage>,
    pub placement: Embedding,
    pub count: usize,
    /// Where the smallest of them lies in the file.
    pub smallest: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Embedding {
    /// `.nv_fatbin` or `.hip_fatbin`: the runtime is told of it when the file is loaded.
    Registered,
    /// `__nv_relfatbin`: what a registered unit was linked from, and can be linked from again.
    Relocatable,
    /// Any other section: the file's own code hands it to the driver, if it wants to.
    Data,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum CodeImage {
    /// `sm_90a`: machine code. Its format is 1.7 from CUDA 11 and 12, and 1.8 from CUDA 13 or for 10.0 and up.
    Sass {
        capability: Capability,
        suffix: Suffix,
        format: [u16; 2],
        zstd: bool,
    },
    /// `compute_90`: text that the driver compiles, if it knows the ISA version.
    Ptx {
        capability: Capability,
        suffix: Suffix,
        isa: [u16; 2],
        zstd: bool,
    },
    /// `gfx90a:xnack-`.
    Amd(Processor),
    /// `amdgcnspirv`: compiled for whichever AMD GPU is there.
    SpirV,
}

/// A compute capability times ten: 86 is 8.6.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Capability(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Suffix {
    None,
    /// `a`: for this capability alone.
    Architecture,
    /// `f`: for this major alone.
    Family,
}

/// An AMD target ID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Processor {
    /// `gfx90a` or `gfx11-generic`.
    pub name: String,
    /// Whether each is on. One that is not named may be either.
    pub features: Vec<(String, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vendor {
    Nvidia,
    Amd,
}

impl DeviceCode {
    pub fn images(&self) -> impl Iterator<Item = &CodeImage> {
        self.units.iter().flat_map(|unit| &unit.images)
    }

    pub fn is_for(&self, vendor: Vendor) -> bool {
        self.images().any(|image| image.vendor() == vendor)
    }
}

impl CodeImage {
    pub fn vendor(&self) -> Vendor {
        match self {
            Self::Sass { .. } | Self::Ptx { .. } => Vendor::Nvidia,
            Self::Amd(_) | Self::SpirV => Vendor::Amd,
        }
    }

    /// Whether it may use instructions that later GPUs lack. Whoever builds so looks at the GPU before a launch.
    pub fn is_specific(&self) -> bool {
        matches!(self, Self::Sass { suffix, .. } | Self::Ptx { suffix, .. } if *suffix != Suffix::None)
    }
}

impl Capability {
    pub fn major(self) -> u32 {
        self.0 / 10
    }

    pub fn dotted(self) -> String {
        format!("{}.{}", self.major(), self.0 % 10)
    }
}

impl Processor {
    /// From an id such as `gfx90a:sramecc+:xnack-`.
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let name = parts.next()?;
        if !name.starts_with("gfx") || !is_word(name) {
            return None;
        }
        let mut features = Vec::new();
        for part in parts {
            let feature = part
                .strip_suffix(['+', '-'])
                .filter(|feature| is_word(feature))?;
            features.push((feature.to_owned(), part.ends_with('+')));
        }
        Some(Self {
            name: name.to_owned(),
            features,
        })
    }

    pub fn feature(&self, name: &str) -> Option<bool> {
        self.features
            .iter()
            .find(|(feature, _)| feature == name)
            .map(|(_, is_on)| *is_on)
    }
}

fn is_word(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        for (name, is_on) in &self.features {
            write!(f, ":{name}{}", if *is_on { '+' } else { '-' })?;
        }
        Ok(())
    }
}

impl fmt::Display for Suffix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "",
            Self::Architecture => "a",
            Self::Family => "f",
        })
    }
}

impl fmt::Display for CodeImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sass {
                capability, suffix, ..
            } => write!(f, "sm_{}{suffix}", capability.0),
            Self::Ptx {
                capability, suffix, ..
            } => write!(f, "compute_{}{suffix}", capability.0),
            Self::Amd(processor) => processor.fmt(f),
            Self::SpirV => f.write_str("amdgcnspirv"),
        }
    }
}
