//! Which GPUs and drivers the libraries of a target have code for.

mod fit;
mod libraries;
mod support;

pub use fit::{Fit, Floor, FloorReason, driver_with, is_older, may_run, serves};
pub use libraries::{Libraries, Library, Need};
pub use support::support;
