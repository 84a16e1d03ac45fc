//! Bytes to facts: what a loader reads from an ELF file, and what the file says of its own `dlopen` calls.

mod bytes;
mod layout;
mod ldso;
mod notes;
mod parse;
mod sites;
mod strings;
mod symbols;

use std::fmt;
use std::sync::Arc;

use goblin::elf::header as abi;
use serde::{Deserialize, Serialize};

pub use bytes::{Bytes, ReadError};
pub use layout::{Plan, plan};
pub use ldso::Ldso;
pub use notes::{Declared, Priority};
pub use parse::parse;
pub use strings::{Finder, Hit, Mention, Wanted};
pub use symbols::{Import, Symbols};

use crate::text::Name;

pub const MAGIC: &[u8] = b"\x7fELF";

/// Files up to this size are held whole while they are read, and only their code is searched for call sites.
pub const SMALL: u64 = 32 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Elf {
    pub arch: Arch,
    pub kind: Kind,
    /// Why no loader could map this file.
    pub defect: Option<String>,
    /// Why glibc refuses the header, which musl does not look at.
    pub odd_header: Option<String>,
    pub interpreter: Option<Name>,
    pub soname: Option<Name>,
    pub needed: Vec<Name>,
    /// DT_FILTER (required, `true`) and DT_AUXILIARY targets.
    pub filters: Vec<(Name, bool)>,
    pub rpath: Option<Name>,
    pub runpath: Option<Name>,
    pub bind_now: bool,
    pub no_default_folders: bool,
    pub no_dlopen: bool,
    pub executable_stack: bool,
    /// Whether it defines a Python module's init function.
    pub python_module: bool,
    pub build_id: Vec<u8>,
    pub symbols: Arc<Symbols>,
    /// The entries of `.note.dlopen`.
    pub declared: Vec<Declared>,
    /// Library names in the read-only data of a file that imports `dlopen`.
    pub mentions: Vec<Mention>,
    /// The strings and exported names that hold something [`Wanted`].
    pub marks: Vec<String>,
    /// The [`Wanted`] exported 32-bit variables.
    pub values: Vec<(String, u32)>,
    /// Present in glibc's own loader.
    pub ldso: Option<Ldso>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Linked at a fixed address, or marked as a position-independent executable.
    Executable,
    #[default]
    Shared,
    /// An object file, a core dump, separate debug information or code for a GPU.
    Inert,
}

impl Elf {
    /// Whether people run the file. libc has an interpreter too, and older linkers did not mark executables.
    pub fn is_program(&self, file_name: &str) -> bool {
        let unmarked = self.interpreter.is_some() && self.soname.is_none() && !file_name.contains(".so");
        self.kind == Kind::Executable || (self.kind == Kind::Shared && unmarked)
    }

    /// The search path that counts: a RUNPATH turns off the same file's RPATH.
    pub fn search_path(&self) -> Option<(&'static str, &str)> {
        let runpath = self.runpath.as_deref().map(|path| ("RUNPATH", path));
        runpath.or(self.rpath.as_deref().map(|path| ("RPATH", path)))
    }

    /// The C library that the file was linked with, where it shows.
    pub fn libc(&self) -> Option<Libc> {
        self.interpreter.iter().chain(&self.needed).find_map(|name| match crate::paths::file_name(name) {
            name if name.starts_with("ld-musl-") || name.starts_with("libc.musl-") => Some(Libc::Musl),
            name if name.starts_with("ld-linux") || name == "libc.so.6" => Some(Libc::Glibc),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Libc {
    Glibc,
    Musl,
}

impl fmt::Display for Libc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Glibc { "glibc" } else { "musl" })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Arch {
    pub machine: u16,
    pub wide: bool,
    pub big_endian: bool,
}

/// Each architecture's name in wheel tags, and in images.
const ARCHES: [(&str, &str, Arch); 8] = [
    ("x86_64", "amd64", Arch::X86_64),
    ("aarch64", "arm64", Arch::AARCH64),
    ("i686", "386", Arch { machine: abi::EM_386, wide: false, big_endian: false }),
    ("armv7l", "arm", Arch { machine: abi::EM_ARM, wide: false, big_endian: false }),
    ("ppc64le", "ppc64le", Arch { machine: abi::EM_PPC64, wide: true, big_endian: false }),
    ("ppc64", "ppc64", Arch { machine: abi::EM_PPC64, wide: true, big_endian: true }),
    ("s390x", "s390x", Arch { machine: abi::EM_S390, wide: true, big_endian: true }),
    ("riscv64", "riscv64", Arch { machine: abi::EM_RISCV, wide: true, big_endian: false }),
];

impl Arch {
    pub const X86_64: Self = Self { machine: abi::EM_X86_64, wide: true, big_endian: false };
    pub const AARCH64: Self = Self { machine: abi::EM_AARCH64, wide: true, big_endian: false };

    pub fn named(name: &str) -> Option<Self> {
        ARCHES.iter().find(|(wheel, image, _)| name == *wheel || name == *image).map(|(.., arch)| *arch)
    }

    pub fn host() -> Self {
        Self::named(std::env::consts::ARCH).unwrap_or(Self::X86_64)
    }

    pub fn image_name(self) -> &'static str {
        ARCHES.iter().find(|(.., arch)| *arch == self).map_or("unknown", |(_, image, _)| image)
    }

    pub fn is_narrow_sibling_of(self, wide: Self) -> bool {
        matches!((self.machine, wide.machine), (abi::EM_386, abi::EM_X86_64) | (abi::EM_ARM, abi::EM_AARCH64))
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
            None => write!(f, "{}-bit machine {}", if self.wide { 64 } else { 32 }, self.machine),
        }
    }
}
