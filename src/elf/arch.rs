//! The machine that a file is built for, and its names.

use std::fmt;

use goblin::elf::header as abi;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Arch {
    pub machine: u16,
    pub wide: bool,
    pub big_endian: bool,
}

/// Each architecture's name in wheel tags, and in images.
const ARCHES: [(&str, &str, Arch); 8] = [
    ("x86_64", "amd64", Arch::X86_64),
    ("aarch64", "arm64", Arch::AARCH64),
    (
        "i686",
        "386",
        Arch {
            machine: abi::EM_386,
            wide: false,
            big_endian: false,
        },
    ),
    (
        "armv7l",
        "arm",
        Arch {
            machine: abi::EM_ARM,
            wide: false,
            big_endian: false,
        },
    ),
    (
        "ppc64le",
        "ppc64le",
        Arch {
            machine: abi::EM_PPC64,
            wide: true,
            big_endian: false,
        },
    ),
    (
        "ppc64",
        "ppc64",
        Arch {
            machine: abi::EM_PPC64,
            wide: true,
            big_endian: true,
        },
    ),
    (
        "s390x",
        "s390x",
        Arch {
            machine: abi::EM_S390,
            wide: true,
            big_endian: true,
        },
    ),
    (
        "riscv64",
        "riscv64",
        Arch {
            machine: abi::EM_RISCV,
            wide: true,
            big_endian: false,
        },
    ),
];

impl Arch {
    pub const X86_64: Self = Self {
        machine: abi::EM_X86_64,
        wide: true,
        big_endian: false,
    };
    pub const AARCH64: Self = Self {
        machine: abi::EM_AARCH64,
        wide: true,
        big_endian: false,
    };

    pub fn named(name: &str) -> Option<Self> {
        ARCHES
            .iter()
            .find(|(wheel, image, _)| name == *wheel || name == *image)
            .map(|(.., arch)| *arch)
    }

    pub fn host() -> Self {
        Self::named(std::env::consts::ARCH).unwrap_or(Self::X86_64)
    }

    pub fn image_name(self) -> &'static str {
        ARCHES
            .iter()
            .find(|(.., arch)| *arch == self)
            .map_or("unknown", |(_, image, _)| image)
    }

    pub fn is_narrow_sibling_of(self, wide: Self) -> bool {
        matches!(
            (self.machine, wide.machine),
            (abi::EM_386, abi::EM_X86_64) | (abi::EM_ARM, abi::EM_AARCH64)
        )
    }

    /// Whether the simulators know this architecture's loader.
    pub fn is_simulated(self) -> bool {
        self == Self::X86_64 || self == Self::AARCH64
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ARCHES.iter().find(|(.., arch)| arch == self) {
            Some((name, ..)) => f.write_str(name),
            None => write!(
                f,
                "{}-bit machine {}",
                if self.wide { 64 } else { 32 },
                self.machine
            ),
        }
    }
}
