//! Makes a target of an image, a root file system or an environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::target::{Provenance, Scope, Startup, UserMachine};
use super::{Binaries, Deployment, Packages, Target, TargetKind, find_pythons};
use crate::base::glob::Globs;
use crate::catalog::{Catalog, Cpu, Gpu, GpuHost};
use crate::elf::Arch;
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::python::Version;
use crate::tree::Tree;

/// What the user says of the target.
#[derive(Clone, Debug)]
pub struct Settings {
    pub catalog: Arc<Catalog>,
    /// An empty value unsets the variable.
    pub env: Vec<(String, String)>,
    pub provided: Globs,
    pub driver: Option<Vec<u64>>,
    pub gpu_host: Arc<GpuHost>,
    pub cpus: Vec<Arc<Cpu>>,
    pub max_size: Option<u64>,
    pub gpus: Arc<[Gpu]>,
    pub arch: Option<Arch>,
    pub expects_command: bool,
    pub deployment: Deployment,
    /// For wheels that suit several Pythons.
    pub python: Option<Version>,
    /// The Python and the glibc of this machine, where the wheels are to run on it.
    pub own_python: Option<Version>,
    pub own_glibc: Option<u64>,
}

impl Target {
    /// A target that has not yet been looked into: see [`Self::survey`].
    pub fn new(kind: TargetKind, label: String, tree: Tree, settings: &Settings) -> Self {
        // The configuration may describe an image and wheels at once.
        let gpu_host = match kind {
            TargetKind::Image | TargetKind::RootFs => settings.gpu_host.clone(),
            TargetKind::Wheels | TargetKind::Environment => settings.catalog.gpu_hosts.usual(),
        };
        Self {
            kind,
            arch: Arch::default(),
            catalog: settings.catalog.clone(),
            tree,
            binaries: Arc::default(),
            packages: Arc::default(),
            pythons: Arc::default(),
            variables: Default::default(),
            scope: Scope {
                root: "/".to_owned(),
                site: None,
                projects: Vec::new(),
                max_size: settings.max_size,
            },
            provenance: Provenance {
                label,
                ..Provenance::default()
            },
            startup: Startup {
                expects_command: settings.expects_command,
                working_folder: "/".to_owned(),
                ..Startup::default()
            },
            machine: UserMachine {
                promise: None,
                provided: settings.provided.clone(),
                driver: settings.driver.clone(),
                gpu_host,
                cpus: settings.cpus.clone(),
                gpus: settings.gpus.clone(),
                has_any_python: false,
            },
            loader_state: Default::default(),
        }
    }

    /// Finds the binaries, Pythons and packages below the root.
    pub fn survey(mut self, settings: &Settings) -> Result<Self> {
        self.apply_variables(settings);
        let binaries = self.find_binaries()?;
        if self.arch == Arch::default() {
            self.arch = settings
                .arch
                .or_else(|| binaries.commonest_arch())
                .unwrap_or_else(Arch::host);
        }
        let pythons = find_pythons::find(&self, &binaries);
        self.packages = Arc::new(Packages::find(
            &self.tree,
            &self.scope.root,
            &binaries,
            &pythons,
        ));
        self.binaries = Arc::new(binaries);
        for python in &pythons {
            let places = python.editables(&self).places;
            self.scope.projects.extend(places);
        }
        self.pythons = Arc::new(pythons.into());
        self.check_arch()
    }

    /// Sets the variables that the user has given.
    pub(super) fn apply_variables(&mut self, settings: &Settings) {
        self.variables.extend(settings.env.iter().cloned());
        self.append_driver_folder();
        self.startup.command.variables = self.variables.all().clone();
    }

    /// Lists the binaries in the scope, and notes the gaps and assumptions that come of them.
    pub(super) fn find_binaries(&mut self) -> Result<Binaries> {
        let binaries = Binaries::find(&self.tree, &self.scope.root)?;
        for path in &binaries.unreadable {
            let gap = Gap::new(GapKind::Unreadable, Subject::file(path));
            self.provenance.gaps.push(gap);
        }
        let uses_hwcaps = binaries
            .all
            .iter()
            .any(|binary| binary.path.contains("/glibc-hwcaps/"));
        if uses_hwcaps && self.machine.cpu(self.arch).is_none() {
            let assumption = Assumption::new(AssumptionKind::Hwcaps, Subject::default());
            self.provenance.assumptions.push(assumption);
        }
        Ok(binaries)
    }

    pub(super) fn check_arch(self) -> Result<Self> {
        if !self.arch.is_simulated() {
            bail!(
                "it is built for {}, and only the loaders of x86_64 and aarch64 are simulated",
                self.arch
            );
        }
        Ok(self)
    }

    /// The variables that `conda activate` would set.
    pub fn conda_variables(&self) -> BTreeMap<String, String> {
        let mut files = self
            .tree
            .glob(&format!("{}/etc/conda/env_vars.d/*.json", self.scope.root));
        files.push(format!("{}/conda-meta/state", self.scope.root));
        let mut variables = BTreeMap::new();
        for json in files.iter().filter_map(|file| self.tree.text(file)) {
            let json: serde_json::Value = serde_json::from_str(&json).unwrap_or_default();
            let Some(table) = json.get("env_vars").unwrap_or(&json).as_object() else {
                continue;
            };
            for (name, value) in table {
                if let Some(value) = value.as_str() {
                    variables.insert(name.clone(), value.to_owned());
                }
            }
        }
        variables
    }
}
