//! Proposes fixes, and checks each by applying it to the simulated target and running again what it touches.

mod backend;
mod check;
mod edit;
mod harm;
mod plan;
mod propose;
mod remaining;
mod repack;
mod requirement;
#[cfg(test)]
mod tests;
mod trial;

pub use check::{Fixer, Item};
pub use edit::Edit;
pub use plan::Plans;
pub use remaining::errors_by_wheel;
pub use repack::repack;
