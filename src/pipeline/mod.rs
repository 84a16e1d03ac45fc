//! The stages in order, written once: open an input, simulate it, diagnose it, apply the rules, check the fixes.

mod accepted;
mod images;
mod input;
mod inventory;
mod log;
mod lowest;
mod open;
mod other_pythons;
mod recall;
mod repair;
mod resolve;
mod review;
mod stages;
#[cfg(test)]
mod tests;
mod wheels;

pub use accepted::Acceptance;
pub use input::{ImageSource, Input, Install, Resolution, wheel_files};
pub use inventory::Inventory;
pub use log::StageTimer;
pub use open::{ImageAccess, Opener};
pub use review::Reviewer;
pub use stages::Pipeline;
