//! Follows code without running it, as far as it decides what a process loads.

mod host;
pub mod in_memory;
pub mod python;
#[cfg(test)]
mod python_tests;
pub mod shell;

pub use host::{
    Compiled, CompiledImport, Guard, HostProcess, LoadFailure, LoadRequest, Loaded, Query, Site,
    Surroundings, Ticket,
};
