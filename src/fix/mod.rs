//! Proposes fixes, and checks each by applying it to the simulated target and running again what it touches.

mod backend;
mod check;
mod edit;
mod plan;
mod propose;
mod repack;
#[cfg(test)]
mod tests;

pub use check::{Fixer, Item};
pub use edit::Edit;
pub use plan::Plans;
pub use repack::repack;
