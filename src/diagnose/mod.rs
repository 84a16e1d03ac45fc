//! Reads traces: what went wrong, and why.

mod awaited;
pub mod bindings;
mod cause;
mod diagnosis;
pub mod gpu;
mod library_path;
mod orders;
mod other_machine;
mod pairs;
mod problems;
mod refine;
mod what_if;

pub use cause::Cause;
pub use diagnosis::{Diagnosis, LooseRequirement};
pub use library_path::{Displaced, LibraryPathComparison};
pub use orders::OrderConflict;
pub use other_machine::survives_elsewhere;
pub use problems::{
    Problem, ProblemKind, of_step as problems_of_step, of_trace as problems_of_trace,
};
pub use what_if::{Dependencies, WhatIf};
