//! One image, installation of wheels, environment or root file system, as every later stage sees it.
//!
//! What it holds is in its fields. Questions that take more than one of them go through a view, such as
//! [`Target::loaders`] or [`Target::requirements`], each in a file of its own.

use std::sync::Arc;

use index_vec::IndexVec;

use super::binaries::Binaries;
use super::packages::{Package, Packages};
use super::pythons::{Python, PythonId};
use super::variables::Variables;
use super::{Command, Conflict, LdCache, Wheel, system};
use crate::base::glob::Globs;
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::catalog::{Catalog, Cpu, Gpu, GpuHost, Promised};
use crate::elf::{Arch, Libc};
use crate::gap::{Assumption, Gap};
use crate::python::Version;
use crate::tree::{Tree, User};

/// Cheap to clone: a what-if is an edited copy.
#[derive(Clone)]
pub struct Target {
    pub kind: TargetKind,
    pub arch: Arch,
    pub catalog: Arc<Catalog>,
    pub tree: Tree,
    pub binaries: Arc<Binaries>,
    pub packages: Arc<Packages>,
    pub pythons: Arc<IndexVec<PythonId, Python>>,
    pub variables: Variables,
    pub scope: Scope,
    pub provenance: Provenance,
    pub startup: Startup,
    pub machine: UserMachine,
    pub(super) loader_state: LoaderState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Image,
    Wheels,
    Environment,
    RootFs,
}

/// The part of the tree that is under review.
#[derive(Clone)]
pub struct Scope {
    /// `/`, or an environment's prefix.
    pub root: String,
    /// For wheels, the site-packages that paths are shown relative to.
    pub site: Option<String>,
    /// The folders and files of editable installs, which may lie outside the root.
    pub projects: Vec<String>,
    /// The budget for each wheel's file, or for an image's compressed layers.
    pub max_size: Option<u64>,
}

/// Where the target came from, and what was learnt while it was put together.
#[derive(Clone, Default)]
pub struct Provenance {
    /// What was read, in words.
    pub label: String,
    /// Tells this installation from the others that the same wheels make.
    pub build: Option<String>,
    /// What the engine or registry calls the image.
    pub reference: Option<String>,
    /// The build step behind each layer.
    pub steps: Vec<Redacted>,
    /// The unpacked size of each layer.
    pub layer_bytes: Vec<u64>,
    /// The size of all layers, where they came compressed.
    pub compressed_bytes: Option<u64>,
    /// The wheels that were installed, in order.
    pub wheels: Arc<[Wheel]>,
    pub conflicts: Vec<Conflict>,
    pub assumptions: Vec<Assumption>,
    pub gaps: Vec<Gap>,
    pub uninstallable: Vec<Uninstallable>,
}

/// A requirement that has no release for some of the Pythons that its wheel admits.
#[derive(Clone)]
pub struct Uninstallable {
    pub wheel: String,
    pub name: String,
    /// With its range of versions.
    pub requirement: String,
    pub pythons: Vec<Version>,
    /// It has no wheel for them, and may still be built from source.
    pub may_have_source: bool,
}

/// How the target's processes are started.
#[derive(Clone, Default)]
pub struct Startup {
    pub command: Command,
    /// For the new side of a `diff`: the old one had a command.
    pub expects_command: bool,
    /// Whom an image's processes run as; `None` is root.
    pub user: Option<User>,
    pub working_folder: String,
    /// The paths on which an image asks for a volume, or at which the user says that something is mounted.
    pub volumes: Vec<String>,
    /// Those of them that the user has named.
    pub mounts: Vec<String>,
    /// The words of HEALTHCHECK.
    pub health_check: Vec<String>,
    /// The entries that a start-up script adds to LD_LIBRARY_PATH for every process. The variable has them already.
    pub scripted_folders: Vec<String>,
    /// That script may add others, which cannot be worked out.
    pub has_unknown_folders: bool,
}

/// What is known of the machines that the target will run on.
#[derive(Clone)]
pub struct UserMachine {
    /// For wheels without a base image.
    pub promise: Option<TagPromise>,
    /// Globs for libraries that the user says the machine provides.
    pub provided: Globs,
    /// The version of the GPU driver.
    pub driver: Option<Vec<u64>>,
    /// How that driver gets into a container.
    pub gpu_host: Arc<GpuHost>,
    /// The oldest CPUs that must work, at most one for each architecture.
    pub cpus: Vec<Arc<Cpu>>,
    /// The GPUs that must work.
    pub gpus: Arc<[Gpu]>,
    /// Wheels must work on every Python that they admit: the user has named none.
    pub has_any_python: bool,
}

impl UserMachine {
    /// The one that the user has named for this architecture.
    pub fn cpu(&self, arch: Arch) -> Option<&Cpu> {
        self.cpus
            .iter()
            .map(|cpu| &**cpu)
            .find(|cpu| cpu.arch == arch)
    }
}

/// The libraries that a wheel's tag promises, which stand in for a system.
#[derive(Clone)]
pub struct TagPromise {
    pub name: String,
    pub libc: Libc,
    pub libraries: Vec<Arc<Promised>>,
}

#[derive(Clone, Default)]
pub(super) struct LoaderState {
    /// Stands in for `ld.so.cache` after a simulated `ldconfig`.
    pub fresh_cache: Option<Arc<LdCache>>,
    pub systems: system::Systems,
}

impl Target {
    /// A path as the user knows it.
    pub fn show(&self, path: &str) -> String {
        let Some(site) = &self.scope.site else {
            return path.to_owned();
        };
        if paths::below(path, &self.scope.root).is_none() && path != self.scope.root {
            return path.to_owned();
        }
        let relative = paths::relative(site, path);
        if relative.is_empty() {
            ".".to_owned()
        } else {
            relative
        }
    }

    pub fn owner(&self, path: &str) -> Option<&Package> {
        self.packages.owner(path)
    }

    /// Like [`Self::owner`], but a Python source also belongs to the owner of the nearest `__init__.py` above it.
    pub fn package_of(&self, path: &str) -> Option<&Package> {
        let owner = self.owner(path);
        if owner.is_some() || !path.ends_with(".py") {
            return owner;
        }
        let mut folder = paths::parent(path);
        loop {
            let owner = self.owner(&format!("{folder}/__init__.py"));
            if owner.is_some() || folder.len() <= 1 {
                return owner;
            }
            folder = paths::parent(folder);
        }
    }

    /// Whether one package owns both files.
    pub fn same_owner(&self, a: &str, b: &str) -> bool {
        self.owner(a)
            .zip(self.owner(b))
            .is_some_and(|(a, b)| std::ptr::eq(a, b))
    }

    /// Whether the file lies in the scope, and belongs to no package that was only installed as a dependency.
    pub fn is_reviewed(&self, path: &str) -> bool {
        (paths::below(path, &self.scope.root).is_some()
            || paths::is_within(path, &self.scope.projects))
            && self.package_of(path).is_none_or(|package| package.reviewed)
    }

    /// A path as the process would open it.
    pub fn absolute(&self, path: &str) -> String {
        paths::join(&self.startup.working_folder, path)
    }
}
