//! Proposes fixes, and checks each by applying it to the simulated target and running again what it touches.

mod check;
mod edit;
mod propose;
#[cfg(test)]
mod tests;

pub use check::{Fixer, Item};
pub use edit::Edit;
