//! Bytes to facts: what a loader reads from an ELF file, and what the file says of its own `dlopen` calls.

mod arch;
mod arguments;
mod bytes;
mod code;
mod cpu;
mod cython;
mod decode;
mod device;
mod dynamic;
mod extension;
mod facts;
mod layout;
mod ldso;
mod node_addon;
mod notes;
mod parse;
mod patterns;
mod relocations;
mod sites;
mod strings;
mod summary;
mod symbols;
mod tables;
mod versions;

pub use arch::Arch;
pub use bytes::{Bytes, ReadError};
pub use cpu::{CpuEvidence, CpuUse};
pub use decode::Instruction;
pub use extension::ImportCertainty;
pub use facts::{Elf, ElfKind, Libc, Mention, SearchTag, Tls};
pub use layout::{KeepPlan, MAGIC, SMALL, plan, read_header};
pub use notes::NotePriority;
pub use parse::{Streamed, parse};
pub use strings::{Finder, Wanted};
pub use symbols::{Import, Symbols};
