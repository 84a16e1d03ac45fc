//! layoutlint: will this image, wheel or environment start and import on the user's machine?
//!
//! The product is the command. This library serves it and the fuzz targets, and nothing in it is a promise.
//! `docs/code.md` is the map of these modules.

mod base;
mod catalog;
mod cli;
mod diagnose;
mod elf;
mod finding;
mod fix;
mod gap;
mod gpu;
mod inflate;
mod interpret;
mod judge;
mod loader;
mod model;
mod pipeline;
mod probe;
mod python;
mod report;
mod rules;
mod scan;
mod simulate;
mod source;
mod tree;

pub use cli::main;

/// What the targets in `fuzz/` call. The modules themselves stay private, so that the compiler still finds dead code.
pub mod fuzzing {
    pub use crate::base::glob::Glob;
    pub use crate::base::paths::components;
    pub use crate::base::text::{decode, encode};
    pub use crate::catalog::CallStep;
    pub use crate::elf::{Arch, Instruction, SMALL, Wanted, parse as parse_elf, plan as plan_elf};
    pub use crate::gpu::{FoundContainers, Section, assign};
    pub use crate::inflate::{Framing, Inflate};
    pub use crate::interpret::in_memory::{follow_python, follow_shell};
    pub use crate::model::LdCache;
    pub use crate::python::{
        Metadata, PlatformTag, Script, Version, WheelName, module_of_extension, record_paths,
    };
    pub use crate::source::Reference;
    pub use crate::source::tar::TarReader;
}
