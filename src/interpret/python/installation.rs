//! The Python that runs an import, and where it finds modules.

use std::sync::Arc;

use super::SharedImports;
use super::distributions::MetadataIndex;
use crate::base::paths;
use crate::catalog::PythonCatalog;
use crate::elf::{Arch, Libc};
use crate::python::Version;
use crate::tree::Tree;

pub struct PythonInstallation<'a> {
    pub version: Version,
    pub arch: Arch,
    pub libc: Libc,
    pub prefix: &'a str,
    /// For a virtual environment, the prefix of the Python that made it.
    pub base_prefix: String,
    /// `sys.path` without the standard library.
    pub path: &'a [String],
    /// The folders of `path` that are site-packages.
    pub sites: Vec<String>,
    /// The folder of the standard library's extension modules.
    pub dynload: Option<&'a str>,
    /// The endings of extension modules, in the order of preference.
    pub suffixes: Vec<String>,
    pub working_folder: &'a str,
    /// False if a platform tag stands for the system: then only its libraries are known, and none of its other files.
    pub knows_system: bool,
    /// Whether a module that is absent may yet come with a requirement.
    pub lacks_requirements: bool,
    /// The folder of the standard library's sources, if the target has it.
    pub standard: Option<&'a str>,
    /// The paths at and below which the files are not known.
    pub volumes: &'a [String],
    pub treatments: &'a dyn Treatments,
    pub catalog: &'a PythonCatalog,
    pub shared: &'a SharedImports,
}

/// What the interpreter does with a module's file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// It is the user's own, so all its syntax is checked, and not only that of the code which runs.
    Reviewed,
    Followed,
    /// Another release of it would be installed, of which nothing is known.
    Opaque,
    /// It would not be installed.
    Absent,
}

pub trait Treatments: Sync {
    fn of(&self, file: &str) -> Treatment;
}

impl Treatments for Treatment {
    fn of(&self, _file: &str) -> Treatment {
        *self
    }
}

/// Where a module lies. A package has folders; a namespace package has folders and no file.
#[derive(Default)]
pub struct Location {
    pub file: Option<String>,
    pub folders: Vec<String>,
}

impl PythonInstallation<'_> {
    /// An extension beats a source file of the same name.
    fn module_file(&self, tree: &Tree, folder: &str, name: &str) -> Option<String> {
        let files = tree.names_of(folder, name);
        let mut suffixes = self
            .suffixes
            .iter()
            .map(String::as_str)
            .chain([".py", ".pyc"]);
        suffixes
            .find_map(|suffix| files.iter().find(|file| file[name.len()..] == *suffix))
            .map(|file| paths::join(folder, file))
    }

    /// Finds a module by its dotted name, without running any of its packages.
    pub fn locate_dotted(&self, tree: &Tree, name: &str) -> Option<Location> {
        let top = Location {
            file: None,
            folders: self.path.to_vec(),
        };
        name.split('.')
            .try_fold(top, |parent, part| self.locate(tree, &parent.folders, part))
    }

    /// Searches `folders` for a module with an undotted name, as Python's path finder does.
    pub fn locate(&self, tree: &Tree, folders: &[impl AsRef<str>], name: &str) -> Option<Location> {
        if name.is_empty() || name.contains('/') {
            return None;
        }
        let mut namespace = Location::default();
        for folder in folders {
            let folder = paths::join(self.working_folder, folder.as_ref());
            let package = paths::join(&folder, name);
            let is_folder = tree.is_folder(&package);
            if is_folder && let Some(file) = self.module_file(tree, &package, "__init__") {
                return Some(Location {
                    file: Some(file),
                    folders: vec![package],
                });
            }
            if let Some(file) = self.module_file(tree, &folder, name) {
                return Some(Location {
                    file: Some(file),
                    folders: Vec::new(),
                });
            }
            if is_folder {
                namespace.folders.push(package);
            }
        }
        if namespace.folders.is_empty() {
            return None;
        }
        Some(namespace)
    }

    /// The path of a distribution's `.dist-info` or `.egg-info`, in the first folder of `path` that has one.
    pub(super) fn locate_metadata(&self, tree: &Tree, distribution: &str) -> Option<String> {
        for folder in self.path {
            let index = self.shared.metadata.get_or(folder, || {
                Arc::new(MetadataIndex::of(
                    tree,
                    &paths::join(self.working_folder, folder),
                ))
            });
            if let Some(entry) = index.entry(distribution) {
                return Some(format!("{folder}/{entry}"));
            }
        }
        None
    }
}
