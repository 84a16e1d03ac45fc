//! The installed packages, from the records of pip, conda, dpkg and apk, and the native files that each owns.

use std::fmt;
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::{Binaries, Python};
use crate::base::paths;
use crate::python::{ConsoleScript, Metadata, WheelName, console_scripts, record_paths};
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Pip,
    Conda,
    System,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub manager: Manager,
    /// `Requires-Dist` lines.
    pub requires: Vec<String>,
    /// The tags of a wheel that is itself being linted.
    pub tags: Option<WheelName>,
    pub reviewed: bool,
    /// Its site-packages.
    pub site: String,
    /// The path of its METADATA.
    pub metadata: String,
    /// Its ELF files.
    pub binaries: Vec<String>,
}

impl Package {
    pub(super) fn new(name: String, version: String, manager: Manager) -> Self {
        let (requires, binaries) = (Vec::new(), Vec::new());
        Self {
            name,
            version,
            manager,
            requires,
            tags: None,
            reviewed: true,
            site: String::new(),
            metadata: String::new(),
            binaries,
        }
    }

    pub(super) fn python(metadata: Metadata, site: &str, info_folder: &str) -> Self {
        Self {
            requires: metadata.requires,
            site: site.to_owned(),
            metadata: format!("{site}/{info_folder}/METADATA"),
            ..Self::new(metadata.name, metadata.version, Manager::Pip)
        }
    }

    pub fn console_scripts(&self, tree: &Tree) -> Vec<ConsoleScript> {
        let listing = (self.manager == Manager::Pip)
            .then(|| paths::join(paths::parent(&self.metadata), "entry_points.txt"));
        listing
            .and_then(|path| tree.text(&path))
            .map(|text| console_scripts(&text))
            .unwrap_or_default()
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())
    }
}

index_vec::define_index_type! {
    pub struct PackageId = u32;
}

#[derive(Clone, Default)]
pub struct Packages {
    pub all: IndexVec<PackageId, Arc<Package>>,
    owners: Arc<FxHashMap<String, PackageId>>,
}

impl Packages {
    /// Known for ELF files, files named like libraries, and the Python files that start a package.
    pub fn owner(&self, path: &str) -> Option<&Package> {
        Some(&self.all[*self.owners.get(path)?])
    }

    /// Whether any package's record has a library of this name, be the file there or not.
    pub fn lists(&self, name: &str) -> bool {
        self.owners
            .keys()
            .any(|path| paths::file_name(path) == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Package> {
        self.all.iter().map(|package| &**package)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Package> {
        self.iter()
            .filter(move |package| package.manager == Manager::Pip && package.name == name)
    }

    /// Makes `copy` belong to the package of `original`.
    pub(super) fn share_owner(&mut self, original: &str, copy: &str) {
        let owner = self.owners.get(original).copied();
        Arc::make_mut(&mut self.owners).extend(owner.map(|owner| (copy.to_owned(), owner)));
    }

    /// Records a package. Of two that claim a path, the later has it.
    pub(super) fn add(
        &mut self,
        mut package: Package,
        files: impl Iterator<Item = String>,
        binaries: &Binaries,
    ) {
        for path in files {
            let (is_binary, name) = (binaries.paths.contains(&path), paths::file_name(&path));
            let starts_package = name == "__init__.py" || paths::parent(&path) == package.site;
            if is_binary {
                package.binaries.push(path.clone());
            }
            if is_binary || starts_package || paths::split_library(name).is_some() {
                Arc::make_mut(&mut self.owners).insert(path, self.all.next_idx());
            }
        }
        self.all.push(Arc::new(package));
    }

    pub(super) fn find(tree: &Tree, root: &str, binaries: &Binaries, pythons: &[Python]) -> Self {
        let mut packages = Self::default();
        if root == "/" {
            packages.read_dpkg(tree, binaries);
            packages.read_apk(tree, binaries);
        }
        binaries
            .conda_prefixes
            .iter()
            .for_each(|prefix| packages.read_conda(tree, prefix, binaries));
        for site in pythons.iter().flat_map(|python| &python.own_sites) {
            for info in tree.names(site).filter(|name| name.ends_with(".dist-info")) {
                let read = |file| {
                    tree.text(&format!("{site}/{info}/{file}"))
                        .unwrap_or_default()
                };
                let (metadata, record) = (Metadata::parse(&read("METADATA")), read("RECORD"));
                if !metadata.name.is_empty() {
                    let files = record_paths(&record)
                        .map(|path| paths::normalize(&paths::join(site, &path)));
                    packages.add(Package::python(metadata, site, info), files, binaries);
                }
            }
        }
        packages
    }

    fn read_dpkg(&mut self, tree: &Tree, binaries: &Binaries) {
        let status = tree.text("/var/lib/dpkg/status").unwrap_or_default();
        let versions: FxHashMap<&str, &str> = status
            .split("Package: ")
            .filter_map(|record| record.split_once("\nVersion: "))
            .map(|(name, version)| (name, version.trim()))
            .collect();
        let mut folders = FxHashMap::default();
        for list in tree.glob("/var/lib/dpkg/info/*.list") {
            let name = paths::file_name(&list)
                .trim_end_matches(".list")
                .split(':')
                .next()
                .unwrap_or_default();
            let version = versions.get(name).copied().unwrap_or_default();
            let text = tree.text(&list).unwrap_or_default();
            // The lists still say /lib where /usr is merged.
            let files = text
                .lines()
                .filter(|path| !path.starts_with("/usr/share/"))
                .map(|path| {
                    let folder = paths::parent(path);
                    let real = folders
                        .entry(folder.to_owned())
                        .or_insert_with(|| tree.as_real_as_possible(folder));
                    paths::join(real, paths::file_name(path))
                });
            self.add(
                Package::new(name.to_owned(), version.to_owned(), Manager::System),
                files,
                binaries,
            );
        }
    }

    fn read_apk(&mut self, tree: &Tree, binaries: &Binaries) {
        for record in tree
            .text("/lib/apk/db/installed")
            .unwrap_or_default()
            .split("\n\n")
        {
            let field = |key| {
                record
                    .lines()
                    .find_map(|line| line.strip_prefix(key))
                    .unwrap_or_default()
                    .to_owned()
            };
            let mut folder = String::new();
            let files = record.lines().filter_map(|line| {
                if let Some(next) = line.strip_prefix("F:") {
                    folder = tree.as_real_as_possible(&paths::join("/", next));
                }
                line.strip_prefix("R:")
                    .map(|name| paths::join(&folder, name))
            });
            self.add(
                Package::new(field("P:"), field("V:"), Manager::System),
                files,
                binaries,
            );
        }
    }

    fn read_conda(&mut self, tree: &Tree, prefix: &str, binaries: &Binaries) {
        let folder = paths::join(prefix, "conda-meta");
        for text in tree
            .names(&folder)
            .filter_map(|name| tree.text(&paths::join(&folder, name)))
        {
            let record: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
            if let (Some(name), Some(version)) =
                (record["name"].as_str(), record["version"].as_str())
            {
                let files = record["files"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|file| file.as_str());
                let package = Package::new(name.to_owned(), version.to_owned(), Manager::Conda);
                self.add(
                    package,
                    files.map(|file| paths::join(prefix, file)),
                    binaries,
                );
            }
        }
    }
}
