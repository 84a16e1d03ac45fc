//! What a tree says of itself: its C library, loader cache, environment, packages and Pythons.

mod binaries;
mod build;
mod command;
mod edit;
mod find_library;
mod installations;
mod julia;
mod ldcache;
mod ldconfig;
mod packages;
mod promises;
mod pythons;
mod requirements;
mod spares;
mod suffixes;
mod system;
mod wheels;

use std::collections::BTreeMap;
use std::sync::Arc;

use index_vec::IndexVec;

pub use binaries::{Binaries, Binary};
pub use build::Settings;
pub use command::{Command, USUAL_PATH};
pub use edit::Edited;
pub use julia::Jll;
pub use ldcache::{HWCAPS, LdCache};
pub use packages::{Manager, Package, PackageId, Packages};
pub use pythons::{Python, PythonId};
pub use system::{PRELOAD_FILE, System};
pub use wheels::{Conflict, Wheel};

use crate::catalog::{Catalog, Gpu, Promised};
use crate::elf::{Arch, Libc};
use crate::footprint::{self, Fact};
use crate::gap::{Assumption, Gap};
use crate::glob::Globs;
use crate::paths;
use crate::secret::Redacted;
use crate::tree::{Tree, User};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Image,
    Wheels,
    Environment,
    RootFs,
}

/// The libraries that a wheel's tag promises, which stand in for a system.
#[derive(Clone)]
pub struct TagPromise {
    pub name: String,
    pub libc: Libc,
    pub libraries: Vec<Arc<Promised>>,
}

/// Cheap to clone: a what-if is an edited copy.
#[derive(Clone)]
pub struct Target {
    pub kind: TargetKind,
    /// What was read, in words.
    pub label: String,
    /// Tells this installation from the others that the same wheels make.
    pub build: Option<String>,
    pub tree: Tree,
    pub arch: Arch,
    pub env: BTreeMap<String, String>,
    pub working_folder: String,
    /// The folder under review: `/`, or an environment's prefix.
    pub root: String,
    /// For wheels, the site-packages that paths are shown relative to.
    pub site: Option<String>,
    /// The build step behind each layer.
    pub steps: Vec<Redacted>,
    pub command: Command,
    /// For the new side of a `diff`: the old one had a command.
    pub expects_command: bool,
    /// Whom an image's processes run as; `None` is root.
    pub user: Option<User>,
    /// The entries that a start-up script adds to LD_LIBRARY_PATH for every process. `env` has them already.
    pub scripted_folders: Vec<String>,
    /// That script may add others, which cannot be worked out.
    pub has_unknown_folders: bool,
    /// What the engine or registry calls the image.
    pub reference: Option<String>,
    pub baseline: Option<TagPromise>,
    pub catalog: Arc<Catalog>,
    /// Globs for libraries that the user says the machine provides.
    pub provided: Globs,
    /// The version of the GPU driver on the user's machines.
    pub driver: Option<Vec<u64>>,
    /// The GPUs that must work.
    pub gpus: Arc<[Gpu]>,
    pub binaries: Arc<Binaries>,
    pub packages: Arc<Packages>,
    pub pythons: Arc<IndexVec<PythonId, Python>>,
    /// The wheels that were installed, in order.
    pub wheels: Arc<[Wheel]>,
    pub conflicts: Vec<Conflict>,
    pub assumptions: Vec<Assumption>,
    pub gaps: Vec<Gap>,
    /// Stands in for `ld.so.cache` after a simulated `ldconfig`.
    fresh_cache: Option<Arc<LdCache>>,
    systems: system::Systems,
}

impl Target {
    /// A path as the user knows it.
    pub fn show(&self, path: &str) -> String {
        match &self.site {
            Some(site) if paths::below(path, &self.root).is_some() || path == self.root => {
                Some(paths::relative(site, path)).filter(|shown| !shown.is_empty()).unwrap_or_else(|| ".".to_owned())
            }
            _ => path.to_owned(),
        }
    }

    pub fn owner(&self, path: &str) -> Option<&Package> {
        self.packages.owner(path)
    }

    /// The owner of any file of a Python package: of a source, that of the package that it lies in.
    pub fn package_of(&self, path: &str) -> Option<&Package> {
        let folders =
            std::iter::successors(Some(paths::parent(path)), |own| (own.len() > 1).then(|| paths::parent(own)));
        let mut starts = folders.filter(|_| path.ends_with(".py")).map(|folder| format!("{folder}/__init__.py"));
        self.owner(path).or_else(|| starts.find_map(|start| self.owner(&start)))
    }

    /// Whether one package owns both files.
    pub fn same_owner(&self, a: &str, b: &str) -> bool {
        self.owner(a).zip(self.owner(b)).is_some_and(|(a, b)| std::ptr::eq(a, b))
    }

    /// Whether faults of this file alone are the user's business.
    pub fn is_reviewed(&self, path: &str) -> bool {
        paths::below(path, &self.root).is_some() && self.package_of(path).is_none_or(|package| package.reviewed)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        footprint::note(Fact::Variable(name));
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A number in GLIBC_TUNABLES, where the last setting counts.
    pub fn tunable(&self, name: &str) -> Option<u64> {
        let mut pairs = self.variable("GLIBC_TUNABLES")?.rsplit(':').filter_map(|pair| pair.split_once('='));
        let value = pairs.find(|(own, _)| *own == name)?.1;
        value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
    }

    /// A path as the process would open it.
    pub fn absolute(&self, path: &str) -> String {
        paths::join(&self.working_folder, path)
    }

    /// The layer that put `path` there, in words.
    pub fn layer_of(&self, path: &str) -> Option<String> {
        self.tree
            .entry(path)
            .map(|found| found.node.layer)
            .filter(|layer| *layer > 0)
            .map(|layer| self.layer_name(layer))
    }

    pub fn layer_name(&self, layer: u16) -> String {
        /// Enough to recognise a Dockerfile line, within one line of a report.
        const LONGEST: usize = 60;
        let step = self.steps.get(usize::from(layer).wrapping_sub(1)).map(Redacted::to_string).unwrap_or_default();
        let step = crate::text::shortened(&step, LONGEST);
        if step.is_empty() { format!("layer {layer}") } else { format!("layer {layer} ({step})") }
    }
}
