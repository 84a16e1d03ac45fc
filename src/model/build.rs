//! Makes a target of an image, a root file system or an environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Binaries, TargetKind, Packages, Target, USUAL_PATH, pythons};
use crate::catalog::{Catalog, Gpu};
use crate::elf::Arch;
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::paths;
use crate::tree::Tree;

/// What the user says of the target.
#[derive(Clone, Debug)]
pub struct Settings {
    pub catalog: Arc<Catalog>,
    /// An empty value unsets the variable.
    pub env: Vec<(String, String)>,
    pub provided: crate::glob::Globs,
    pub driver: Option<Vec<u64>>,
    pub gpus: Arc<[Gpu]>,
    pub arch: Option<Arch>,
    pub expects_command: bool,
    /// For wheels that suit several Pythons.
    pub python: Option<crate::python::Version>,
    /// The Python and the glibc of this machine, where the wheels are to run on it.
    pub own_python: Option<crate::python::Version>,
    pub own_glibc: Option<u64>,
}

impl Target {
    /// A target that has not yet been looked into: see [`Self::survey`].
    pub fn new(kind: TargetKind, label: String, tree: Tree, settings: &Settings) -> Self {
        Self {
            kind,
            label,
            build: None,
            tree,
            arch: Arch::default(),
            env: BTreeMap::new(),
            working_folder: "/".to_owned(),
            root: "/".to_owned(),
            site: None,
            steps: Vec::new(),
            command: Default::default(),
            expects_command: settings.expects_command,
            user: None,
            scripted_folders: Vec::new(),
            has_unknown_folders: false,
            reference: None,
            baseline: None,
            catalog: settings.catalog.clone(),
            provided: settings.provided.clone(),
            driver: settings.driver.clone(),
            gpus: settings.gpus.clone(),
            binaries: Arc::default(),
            packages: Arc::default(),
            pythons: Arc::default(),
            wheels: Arc::default(),
            conflicts: Vec::new(),
            assumptions: Vec::new(),
            gaps: Vec::new(),
            fresh_cache: None,
            systems: Default::default(),
        }
    }

    /// Finds the binaries, Pythons and packages below the root.
    pub fn survey(mut self, settings: &Settings) -> Result<Self> {
        self.apply(settings);
        let binaries = self.find_binaries()?;
        if self.arch == Arch::default() {
            self.arch = settings.arch.or_else(|| binaries.commonest_arch()).unwrap_or_else(Arch::host);
        }
        let pythons = pythons::find(&self, &binaries);
        self.packages = Arc::new(Packages::find(&self.tree, &self.root, &binaries, &pythons));
        (self.binaries, self.pythons) = (Arc::new(binaries), Arc::new(pythons.into()));
        self.check_arch()
    }

    pub(super) fn apply(&mut self, settings: &Settings) {
        self.env.extend(settings.env.iter().cloned());
        self.command.variables = self.env.clone();
    }

    pub(super) fn find_binaries(&mut self) -> Result<Binaries> {
        let binaries = Binaries::find(&self.tree, &self.root)?;
        self.gaps.extend(binaries.unreadable.iter().map(|path| Gap::new(GapKind::Unreadable, Subject::file(path))));
        if binaries.all.iter().any(|binary| binary.path.contains("/glibc-hwcaps/")) {
            self.assumptions.push(Assumption::new(AssumptionKind::Hwcaps, Subject::default()));
        }
        Ok(binaries)
    }

    pub(super) fn check_arch(self) -> Result<Self> {
        if !self.arch.is_simulated() {
            bail!("it is built for {}, and only the loaders of x86_64 and aarch64 are simulated", self.arch);
        }
        Ok(self)
    }

    /// The real path of what a shell would run for `name`.
    pub fn find_program(&self, name: &str) -> Option<String> {
        let folders = if name.contains('/') { "" } else { self.variable("PATH").unwrap_or(USUAL_PATH) };
        let mut candidates = folders.split(':').map(|folder| self.absolute(&paths::join(folder, name)));
        candidates.find(|path| self.tree.file(path).is_some()).and_then(|path| self.tree.real_path(&path))
    }

    /// Whether users run the program by name, or the image starts it.
    pub fn is_command(&self, path: &str) -> bool {
        self.is_started(path) || self.find_program(paths::file_name(path)).is_some_and(|found| found == path)
    }

    pub fn is_started(&self, path: &str) -> bool {
        self.command.words.first().and_then(|name| self.find_program(name)).is_some_and(|found| found == path)
    }

    /// The variables that `conda activate` would set.
    pub fn conda_variables(&self) -> BTreeMap<String, String> {
        let mut files = self.tree.glob(&format!("{}/etc/conda/env_vars.d/*.json", self.root));
        files.push(format!("{}/conda-meta/state", self.root));
        let mut variables = BTreeMap::new();
        for json in files.iter().filter_map(|file| self.tree.text(file)) {
            let json: serde_json::Value = serde_json::from_str(&json).unwrap_or_default();
            let pairs = json.get("env_vars").unwrap_or(&json).as_object().into_iter().flatten();
            variables.extend(pairs.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))));
        }
        variables
    }
}
