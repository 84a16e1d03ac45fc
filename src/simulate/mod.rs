//! Chooses the entry points, and runs each into a trace.
//!
//! This stage only states facts: why each load is made ([`Purpose`]), what it is for ([`Role`]), and what the code
//! does when it fails. How much a failure weighs is for `judge` to say.

mod addons;
mod applications;
mod command;
mod dotnet;
mod edges;
mod edit_index;
mod entry;
mod health_check;
mod hosts;
mod import_failure;
pub mod java;
mod julia;
mod launch;
pub mod managed;
mod platform;
mod plugin_lists;
mod plugins;
mod python;
mod python_launch;
mod python_line;
mod python_start;
mod recorder;
mod refusal;
mod release;
mod roots;
mod runners;
mod runtime_launch;
mod schedule;
mod simulation;
mod simulator;
mod standalone;
mod trace;
mod unloaded;
mod words;
mod wrappers;

pub use crate::interpret::Guard;
pub use addons::{Misfit, UnfitAddon};
pub use command::{activate, enter, start, start_with};
pub use entry::{EntryPoint, Focus, Host, Main, Priority, Purpose, Reliance};
pub use import_failure::{CodeFault, ImportFailure, Lack, init_function};
pub use plugin_lists::listed_plugin;
pub use python::{later_imports, other_releases};
pub use python_start::holds_modules;
pub use release::{cuda_of, family_of, release_of};
pub use runtime_launch::{RuntimeLaunch, RuntimeMain};
pub use simulation::Simulation;
pub use simulator::Simulator;
#[cfg(test)]
pub use trace::Aftermath;
pub use trace::{Action, Context, Evidence, Raised, Risk, Role, Step, StepId, Trace};
