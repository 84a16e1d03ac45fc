//! All that is kept of an ELF file.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arch::Arch;
use super::cpu::CpuUse;
use super::extension::Extension;
use super::ldso::Ldso;
use super::notes::Declared;
use super::symbols::Symbols;
use crate::base::text::Name;
use crate::gpu::DeviceCode;

/// A library whose definitions are asked before the file's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter {
    pub name: Name,
    /// It is named by DT_FILTER, and not by DT_AUXILIARY.
    pub is_required: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Elf {
    pub arch: Arch,
    pub kind: ElfKind,
    /// Why no loader could map this file.
    pub defect: Option<String>,
    /// Why glibc refuses the header, which musl does not look at.
    pub odd_header: Option<String>,
    pub interpreter: Option<Name>,
    pub soname: Option<Name>,
    pub needed: Vec<Name>,
    pub filters: Vec<Filter>,
    pub rpath: Option<Name>,
    pub runpath: Option<Name>,
    pub bind_now: bool,
    pub no_default_folders: bool,
    pub no_dlopen: bool,
    pub executable_stack: bool,
    /// Its segments cannot be mapped where pages have 64 KiB.
    pub needs_small_pages: bool,
    /// The x86-64 level that `.note.gnu.property` asks for, from 2 on.
    pub isa_level: Option<u8>,
    /// The extensions of the CPU that its code uses without asking.
    pub cpu: Vec<CpuUse>,
    /// Whether rustc had a part in it. Only told where `cpu` has something.
    pub is_rust: bool,
    pub tls: Option<Tls>,
    /// Whether it defines a Python module's init function.
    pub python_module: bool,
    pub extension: Extension,
    /// The ABI number in the record that it registers with Node.
    pub node_abi: Option<u32>,
    pub build_id: Vec<u8>,
    /// The size of its debug sections.
    pub debug_bytes: u64,
    /// The start of a digest of its bytes, where copies are looked for.
    pub digest: Option<u128>,
    pub symbols: Arc<Symbols>,
    /// The entries of `.note.dlopen`.
    pub declared: Vec<Declared>,
    /// Library names in the read-only data of a file that imports `dlopen`.
    pub mentions: Vec<Mention>,
    /// The strings and exported names that hold something `Wanted`.
    pub marks: Vec<String>,
    /// The `Wanted` exported 32-bit variables.
    pub values: Vec<(String, u32)>,
    pub device_code: Option<Box<DeviceCode>>,
    /// Present in glibc's own loader.
    pub ldso: Option<Ldso>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ElfKind {
    /// Linked at a fixed address, or marked as a position-independent executable.
    Executable,
    #[default]
    Shared,
    /// An object file, a core dump, separate debug information or code for a GPU.
    Inert,
}

/// A block of thread-local variables.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tls {
    pub size: u32,
    /// A power of two.
    pub align: u32,
    /// How far its first byte lies beyond such a boundary.
    pub first_byte: u32,
}

/// A string that may be given to `dlopen`, or a template for one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mention {
    pub name: String,
    /// The code was seen to pass it to `dlopen`.
    pub called: bool,
}

/// The dynamic entry that holds a search path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchTag {
    /// `DT_RPATH`, which glibc searches before LD_LIBRARY_PATH, and for the file's dependencies too.
    Rpath,
    /// `DT_RUNPATH`, which glibc searches after LD_LIBRARY_PATH, and for the file's own needs only.
    Runpath,
}

impl SearchTag {
    fn name(self) -> &'static str {
        match self {
            Self::Rpath => "RPATH",
            Self::Runpath => "RUNPATH",
        }
    }
}

impl fmt::Display for SearchTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Elf {
    /// Whether people run the file. libc has an interpreter too, and older linkers did not mark executables.
    pub fn is_program(&self, file_name: &str) -> bool {
        let unmarked =
            self.interpreter.is_some() && self.soname.is_none() && !file_name.contains(".so");
        self.kind == ElfKind::Executable || (self.kind == ElfKind::Shared && unmarked)
    }

    /// The search path that counts: a RUNPATH turns off the same file's RPATH.
    pub fn search_path(&self) -> Option<(SearchTag, &str)> {
        let runpath = self
            .runpath
            .as_deref()
            .map(|path| (SearchTag::Runpath, path));
        runpath.or(self.rpath.as_deref().map(|path| (SearchTag::Rpath, path)))
    }

    /// The C library that the file was linked with, where it shows.
    pub fn libc(&self) -> Option<Libc> {
        self.interpreter
            .iter()
            .chain(&self.needed)
            .find_map(|name| match crate::base::paths::file_name(name) {
                name if name.starts_with("ld-musl-") || name.starts_with("libc.musl-") => {
                    Some(Libc::Musl)
                }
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
        f.write_str(if *self == Self::Glibc {
            "glibc"
        } else {
            "musl"
        })
    }
}
