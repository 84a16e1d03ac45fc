//! Bytes to facts: wheel names and metadata, and Python modules.

pub mod ir;
mod lower;
mod machine;
pub mod memory;
mod metadata;
mod nesting;
mod parse;
mod preamble;
mod script;
mod skeleton;
mod syntax;
mod tags;
pub mod uses;
mod written_imports;

pub use machine::{Machine, for_variant, settle_sets};
pub use metadata::{ConsoleScript, Metadata, console_scripts, normalize_name, record_paths};
pub use parse::module as parse;
pub use script::{LARGEST_SOURCE, Script};
pub use syntax::SyntaxError;
pub use tags::{PlatformTag, Version, WheelName, module_of_extension};
pub use written_imports::WrittenImport;

/// Runs one level of a recursion over Python's syntax or calls, on more stack if this thread's is nearly used up.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    /// Enough for the deepest expression of one statement, unoptimised.
    const RESERVE: usize = 2 << 20;
    stacker::maybe_grow(RESERVE, 4 * RESERVE, work)
}

/// The first part of a dotted name.
pub fn top_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The absolute name of `from ..module import`, where `level` counts the dots.
pub fn absolute_name(package: &str, level: usize, module: &str) -> String {
    let base = if level == 0 {
        ""
    } else {
        package.rsplitn(level, '.').last().unwrap_or_default()
    };
    match (base, module) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{base}.{module}"),
    }
}
