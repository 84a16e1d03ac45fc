//! The machine that a file is built for, and its names.

use std::fmt;

use goblin::elf::header as abi;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Arch {
    pub machine: u16,
    /// Whether addresses have 64 bits.
    pub wide: bool,
    pub big_endian: bool,
}

/// An architecture, with its name in wheel tags and its name in images.
struct NamedArch {
    wheel: &'static str,
    image: &'static str,
    arch: Arch,
}

const ARCHES: [NamedArch; 8] = [
    NamedArch {
        wheel: "x86_64",
        image: "amd64",
        arch: Arch::X86_64,
    },
    NamedArch {
        wheel: "aarch64",
        image: "arm64",
        arch: Arch::AARCH64,
    },
    NamedArch {
        wheel: "i686",
        image: "386",
        arch: Arch::little_32(abi::EM_386),
    },
    NamedArch {
        wheel: "armv7l",
        image: "arm",
        arch: Arch::little_32(abi::EM_ARM),
    },
    NamedArch {
        wheel: "ppc64le",
        image: "ppc64le",
        arch: Arch::little_64(abi::EM_PPC64),
    },
    NamedArch {
        wheel: "ppc64",
        image: "ppc64",
        arch: Arch::big_64(abi::EM_PPC64),
    },
    NamedArch {
        wheel: "s390x",
        image: "s390x",
        arch: Arch::big_64(abi::EM_S390),
    },
    NamedArch {
        wheel: "riscv64",
        image: "riscv64",
        arch: Arch::little_64(abi::EM_RISCV),
    },
];

impl Arch {
    pub const X86_64: Self = Self::little_64(abi::EM_X86_64);
    pub const AARCH64: Self = Self::little_64(abi::EM_AARCH64);

    const fn little_32(machine: u16) -> Self {
        Self {
            machine,
            wide: false,
            big_endian: false,
        }
    }

    const fn little_64(machine: u16) -> Self {
        Self {
            machine,
            wide: true,
            big_endian: false,
        }
    }

    const fn big_64(machine: u16) -> Self {
        Self {
            machine,
            wide: true,
            big_endian: true,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        ARCHES
            .iter()
            .find(|known| name == known.wheel || name == known.image)
            .map(|known| known.arch)
    }

    pub fn host() -> Self {
        Self::named(std::env::consts::ARCH).unwrap_or(Self::X86_64)
    }

    pub fn image_name(self) -> &'static str {
        ARCHES
            .iter()
            .find(|known| known.arch == self)
            .map_or("unknown", |known| known.image)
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
        match ARCHES.iter().find(|known| known.arch == *self) {
            Some(known) => f.write_str(known.wheel),
            None => write!(
                f,
                "{}-bit machine {}",
                if self.wide { 64 } else { 32 },
                self.machine
            ),
        }
    }
}
