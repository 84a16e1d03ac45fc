//! Proposes fixes, and checks each by applying it to the simulated target and running again what it touches.
//!
//! A rule attaches a `Remedy` to each symptom. A `Strategy` turns remedies into [`Edit`]s, and a `Trial` shows what
//! comes of them. Edits that pass are a `Candidate`, of which the [`Fixer`] picks the best for a report, a script or a
//! repaired wheel.

mod backend;
mod describe;
mod edit;
mod fixer;
mod harm;
mod plan;
mod propose;
mod remaining;
mod repack;
mod requirement;
mod script;
mod strategy;
#[cfg(test)]
pub mod tests;
mod trial;

pub use edit::Edit;
pub use fixer::Fixer;
pub use plan::Plans;
pub use remaining::errors_by_wheel;
pub use repack::repack;
pub use script::Item;
