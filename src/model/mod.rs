//! What a tree says of itself: its C library, loader cache, environment, packages and Pythons.
//!
//! The files come in three kinds, and each uses only the kinds before it:
//! - the parts that a target holds, such as `binaries`, `packages`, `pythons` and `system`;
//! - [`Target`] itself;
//! - the code that builds a target (`build`, `install`, `find_pythons`), queries it (the views, such as `loaders` and
//!   `requirements`) or changes a copy of it (`edit`, `ldconfig`).

mod binaries;
mod build;
pub mod by_products;
mod command;
mod edit;
mod editables;
mod find_library;
mod find_pythons;
mod host_driver;
mod install;
mod installations;
mod julia;
mod layers;
mod ldcache;
mod ldconfig;
mod loaders;
pub mod npm;
mod packages;
mod programs;
mod promises;
mod pythons;
mod requirements;
mod search_path;
mod spares;
mod startup;
mod suffixes;
mod system;
mod target;
mod variables;
mod wheels;

pub use binaries::{Binaries, Binary};
pub use build::Settings;
pub use command::{Command, Deployment, USUAL_PATH};
pub use edit::Edited;
pub use installations::WheelPlatform;
pub use julia::Jll;
pub use ldcache::{HWCAPS, LdCache};
pub use packages::{Manager, Package, PackageId, Packages};
pub use pythons::{Python, PythonId};
pub use requirements::Extras;
pub use search_path::PythonLaunch;
pub use system::{PRELOAD_FILE, System};
pub use target::{TagPromise, Target, TargetKind, Uninstallable};
pub use variables::LIBRARY_PATH;
pub use wheels::{Conflict, Wheel};
