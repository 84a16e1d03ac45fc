//! layoutlint: will every native library be found, and be the right one, on the user's machine?
//!
//! `docs/code.md` is the map of these modules.

mod budget;
mod catalog;
mod cli;
mod diagnose;
mod elf;
mod finding;
mod fix;
mod footprint;
mod gap;
mod glob;
mod gpu;
mod inflate;
mod interpret;
mod judge;
mod limits;
mod loader;
mod model;
mod paths;
mod pipe;
mod pipeline;
mod policy;
mod probe;
mod python;
mod report;
mod rules;
mod scan;
mod scratch;
mod secret;
mod simulate;
mod source;
mod text;
mod tree;

fn main() -> std::process::ExitCode {
    cli::main()
}
