//! Follows a Python import, making the loads that the code would make.
//!
//! It is an interpreter whose values may be unknown: what a compiled module or another program gives cannot be told.
//! `branches` says what becomes of a condition on such a value. The standard library is modelled in Python, in
//! `stdlib`, on the few primitives of `native::host`.

mod arithmetic;
mod attributes;
mod blame;
mod branches;
mod calls;
mod classes;
mod exceptions;
mod expressions;
mod heap;
mod imports;
mod installation;
mod items;
mod iteration;
mod loads;
mod machine;
mod native;
mod operators;
mod record;
mod session;
mod sharing;
mod snapshot;
mod standard;
mod startup;
mod statements;
#[cfg(test)]
mod tests;
mod value;

pub use installation::PythonInstallation;
pub use record::{Blame, Crash, Event, Lookup, Unfollowed, UnfollowedKind};
pub use session::Session;
pub use snapshot::SharedImports;
pub use standard::is_standard;
