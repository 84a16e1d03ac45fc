//! What a tree says of itself: its C library, loader cache, environment, packages and Pythons.

mod binaries;
mod build;
pub mod by_products;
mod command;
mod edit;
mod find_library;
mod installations;
mod julia;
mod layers;
mod ldcache;
mod ldconfig;
mod packages;
mod programs;
mod promises;
mod pythons;
mod requirements;
mod spares;
mod suffixes;
mod system;
mod target;
mod variables;
mod wheels;

pub use binaries::{Binaries, Binary};
pub use build::Settings;
pub use command::{Command, USUAL_PATH};
pub use edit::Edited;
pub use julia::Jll;
pub use ldcache::{HWCAPS, LdCache};
pub use packages::{Manager, Package, PackageId, Packages};
pub use pythons::{Python, PythonId};
pub use system::{PRELOAD_FILE, System};
pub use target::{TagPromise, Target, TargetKind};
pub use variables::LIBRARY_PATH;
pub use wheels::{Conflict, Wheel};
