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
