//! Chooses the entry points, and runs each into a trace.

mod edges;
mod entry;
mod import_failure;
mod platform;
mod plugins;
mod python;
mod recorder;
mod release;
mod roots;
mod simulation;
mod simulator;
mod standalone;
mod trace;

pub use crate::interpret::Guard;
pub use entry::{Entry, Host, Reliance, Subject};
pub use import_failure::{ImportFailure, init_function};
pub use release::{cuda_of, family_of, release_of};
pub use simulation::Simulation;
pub use simulator::Simulator;
pub use trace::{Action, Context, Evidence, Raised, Role, Step, StepId, Trace};
