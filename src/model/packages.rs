//! The installed packages, from the records of pip, conda, dpkg and apk, and the native files that each owns.

use std::fmt;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Binaries, Python};
use crate::base::paths;
use crate::python::{ConsoleScript, Metadata, WheelName, console_scripts, record_paths};
use crate::tree::Tree;

/// conda-forge's package for the level of the machine that installs it.
const CPU_LEVEL: &str = "_x86_64-microarch-level";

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
    /// A conda package that requires a level of x86-64.
    pub states_cpu_level: bool,
}

impl Package {
    pub(super) fn new(name: String, version: String, manager: Manager) -> Self {
        Self {
            name,
            version,
            manager,
            requires: Vec::new(),
            tags: None,
            reviewed: true,
            site: String::new(),
            metadata: String::new(),
            binaries: Vec::new(),
            states_cpu_level: false,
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
        if self.manager != Manager::Pip {
            return Vec::new();
        }
        console_scripts(&tree.text(&self.entry_points_file()).unwrap_or_default())
    }

    /// Where a Python package declares its console scripts. The file need not exist.
    pub fn entry_points_file(&self) -> String {
        paths::join(paths::parent(&self.metadata), "entry_points.txt")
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
    /// The file names among `owners`.
    listed_names: OnceLock<Arc<FxHashSet<String>>>,
    /// The owners of all files are kept, and not only of those that a lint asks about.
    knows_all_files: bool,
}

impl Packages {
    /// Known for ELF files, files named like libraries, and the Python files that start a package.
    pub fn owner(&self, path: &str) -> Option<&Package> {
        Some(&self.all[*self.owners.get(path)?])
    }

    /// Whether any package's record has a library of this name, be the file there or not.
    pub fn lists(&self, name: &str) -> bool {
        let names = self.listed_names.get_or_init(|| {
            let names = self.owners.keys().map(|path| paths::file_name(path));
            Arc::new(names.map(str::to_owned).collect())
        });
        names.contains(name)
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
        if let Some(&owner) = self.owners.get(original) {
            self.set_owner(copy.to_owned(), owner);
        }
    }

    fn set_owner(&mut self, path: String, owner: PackageId) {
        Arc::make_mut(&mut self.owners).insert(path, owner);
        self.listed_names.take();
    }

    /// Records a package. Of two that claim a path, the later has it.
    pub(super) fn add(
        &mut self,
        mut package: Package,
        files: impl Iterator<Item = String>,
        binaries: &Binaries,
    ) {
        for path in files {
            let is_binary = binaries.paths.contains(&path);
            let name = paths::file_name(&path);
            let starts_package = name == "__init__.py" || paths::parent(&path) == package.site;
            if is_binary {
                package.binaries.push(path.clone());
            }
            if self.knows_all_files
                || is_binary
                || starts_package
                || paths::split_library(name).is_some()
            {
                self.set_owner(path, self.all.next_idx());
            }
        }
        self.all.push(Arc::new(package));
    }

    pub(super) fn find(tree: &Tree, root: &str, binaries: &Binaries, pythons: &[Python]) -> Self {
        Self::default().read(tree, root, binaries, pythons)
    }

    /// The same, with an owner for every file that a record lists.
    pub fn of_all_files(tree: &Tree, root: &str, binaries: &Binaries, pythons: &[Python]) -> Self {
        let packages = Self {
            knows_all_files: true,
            ..Self::default()
        };
        packages.read(tree, root, binaries, pythons)
    }

    fn read(self, tree: &Tree, root: &str, binaries: &Binaries, pythons: &[Python]) -> Self {
        let mut packages = self;
        if root == "/" {
            packages.read_dpkg(tree, binaries);
            packages.read_apk(tree, binaries);
        }
        for prefix in &binaries.conda_prefixes {
            packages.read_conda(tree, prefix, binaries);
        }
        for site in pythons.iter().flat_map(|python| &python.own_sites) {
            packages.read_site(tree, site, binaries);
        }
        packages
    }

    fn read_site(&mut self, tree: &Tree, site: &str, binaries: &Binaries) {
        for info in tree.names(site).filter(|name| name.ends_with(".dist-info")) {
            let metadata = tree.text(&format!("{site}/{info}/METADATA"));
            let metadata = Metadata::parse(&metadata.unwrap_or_default());
            if metadata.name.is_empty() {
                continue;
            }
            let record = tree.text(&format!("{site}/{info}/RECORD"));
            let record = record.unwrap_or_default();
            let files =
                record_paths(&record).map(|path| paths::normalize(&paths::join(site, &path)));
            self.add(Package::python(metadata, site, info), files, binaries);
        }
    }

    fn read_dpkg(&mut self, tree: &Tree, binaries: &Binaries) {
        // The scan has kept only each record's name and version.
        let status = tree.text("/var/lib/dpkg/status").unwrap_or_default();
        let versions: FxHashMap<&str, &str> = status
            .split("Package: ")
            .filter_map(|record| record.split_once("\nVersion: "))
            .map(|(name, version)| (name, version.trim()))
            .collect();
        let mut real_folders = FxHashMap::default();
        for list in tree.glob("/var/lib/dpkg/info/*.list") {
            let name_and_arch = paths::file_name(&list).trim_end_matches(".list");
            let name = name_and_arch.split(':').next().unwrap_or_default();
            let version = versions.get(name).copied().unwrap_or_default();
            let text = tree.text(&list).unwrap_or_default();
            let wants_all = self.knows_all_files;
            let listed = text
                .lines()
                .filter(|path| wants_all || !path.starts_with("/usr/share/"));
            // The lists still say /lib where /usr is merged.
            let files = listed.map(|path| {
                let folder = paths::parent(path);
                let real_folder = real_folders
                    .entry(folder.to_owned())
                    .or_insert_with(|| tree.as_real_as_possible(folder));
                paths::join(real_folder, paths::file_name(path))
            });
            let package = Package::new(name.to_owned(), version.to_owned(), Manager::System);
            self.add(package, files, binaries);
        }
    }

    fn read_apk(&mut self, tree: &Tree, binaries: &Binaries) {
        let database = tree.text("/lib/apk/db/installed").unwrap_or_default();
        for record in database.split("\n\n") {
            let name = apk_field(record, "P:");
            let version = apk_field(record, "V:");
            let package = Package::new(name, version, Manager::System);
            self.add(package, apk_files(tree, record).into_iter(), binaries);
        }
    }

    fn read_conda(&mut self, tree: &Tree, prefix: &str, binaries: &Binaries) {
        let folder = paths::join(prefix, "conda-meta");
        for file_name in tree.names(&folder) {
            let text = tree.text(&paths::join(&folder, file_name));
            let record: serde_json::Value =
                serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
            let (Some(name), Some(version)) = (record["name"].as_str(), record["version"].as_str())
            else {
                continue;
            };
            let listed = record["files"].as_array().into_iter().flatten();
            let files = listed.filter_map(|file| Some(paths::join(prefix, file.as_str()?)));
            let mut depends = record["depends"].as_array().into_iter().flatten();
            let package = Package {
                states_cpu_level: depends.any(|line| {
                    line.as_str()
                        .is_some_and(|line| line.starts_with(CPU_LEVEL))
                }),
                ..Package::new(name.to_owned(), version.to_owned(), Manager::Conda)
            };
            self.add(package, files, binaries);
        }
    }
}

fn apk_field(record: &str, key: &str) -> String {
    let value = record.lines().find_map(|line| line.strip_prefix(key));
    value.unwrap_or_default().to_owned()
}

/// An `F:` line names a folder, and the `R:` lines after it the files there.
fn apk_files(tree: &Tree, record: &str) -> Vec<String> {
    let mut files = Vec::new();
    let mut folder = String::new();
    for line in record.lines() {
        if let Some(relative) = line.strip_prefix("F:") {
            folder = tree.as_real_as_possible(&paths::join("/", relative));
        } else if let Some(name) = line.strip_prefix("R:") {
            files.push(paths::join(&folder, name));
        }
    }
    files
}
