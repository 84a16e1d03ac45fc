//! Follows a Python import, making the loads that the code would make.
//!
//! It is an interpreter whose values may be unknown: the result of a compiled function or of another program is.
//! `branches` says what becomes of a condition on such a value. The standard library is modelled in Python, in
//! `stdlib`, on the few primitives of `native::host`. `docs/interpreters.md` has the overview.

mod arithmetic;
mod assignments;
mod attributes;
mod blame;
mod branches;
mod calls;
mod classes;
mod cut_short;
mod distributions;
mod doubt;
mod entries;
mod exceptions;
mod expressions;
mod finders;
mod from_imports;
mod functions;
mod garbage;
mod handlers;
mod heap;
mod ids;
mod imports;
mod installation;
mod interference;
mod items;
mod iteration;
mod lazy;
mod loads;
mod machine;
mod missing_modules;
mod module_objects;
mod native;
mod nursery;
mod objects;
mod operators;
mod reads;
mod record;
mod session;
mod sharing;
mod snapshot;
mod standard;
mod standard_files;
mod startup;
mod statements;
mod unmodelled;
mod value;

pub use installation::{PythonInstallation, Treatment, Treatments};
pub use record::{Blame, Crash, CrashKind, Event, Lookup, Unfollowed, UnfollowedKind};
pub use session::Session;
pub use snapshot::SharedImports;
pub use standard::{is_in_release, is_standard};
