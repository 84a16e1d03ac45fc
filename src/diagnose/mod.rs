//! Reads traces: what went wrong, and why.
//!
//! Start at `diagnosis.rs`. `failures` turns each failed step into a problem, with a `cause` and an `effect`. The other
//! files each run a process again in another setting, to learn what the first run cannot show.

mod awaited;
pub mod bindings;
mod cause;
mod choices;
pub mod cpu;
mod cpu_floor;
mod diagnosis;
mod effect;
mod failures;
pub mod gpu;
mod library_path;
mod orders;
mod other_machine;
mod packaging;
mod pairs;
mod problems;
mod refine;
pub mod size;
mod what_if;

pub use cause::Cause;
pub use diagnosis::{Diagnosis, LooseRequirement};
pub use failures::{of_step as problems_of_step, of_trace as problems_of_trace};
pub use library_path::{Displaced, LibraryPathComparison};
pub use orders::OrderConflict;
pub use other_machine::survives_elsewhere;
pub use packaging::OnOtherPythons;
pub use problems::{Problem, ProblemKind};
pub use what_if::{Dependencies, WhatIf};
