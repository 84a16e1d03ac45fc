//! The Python that runs an import, and where it finds modules.

use super::SharedImports;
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
    /// Of the installation that a virtual environment stands on.
    pub base_prefix: String,
    /// `sys.path` without the standard library, and those of its folders that are site-packages.
    pub path: &'a [String],
    pub sites: Vec<String>,
    /// The folder of the standard library's extension modules.
    pub dynload: Option<&'a str>,
    /// Of extension modules, in the order of preference.
    pub suffixes: Vec<String>,
    pub working_folder: &'a str,
    /// Where only a tag stands for the system, nothing of it but its libraries is known.
    pub knows_system: bool,
    /// Whether a module that is absent may yet come with a requirement.
    pub lacks_requirements: bool,
    pub catalog: &'a PythonCatalog,
    pub shared: &'a SharedImports,
}

/// Where a module lies. A package has folders, and a namespace package nothing else.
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

    /// Without running any of its packages.
    pub fn locate_dotted(&self, tree: &Tree, name: &str) -> Option<Location> {
        let top = Location {
            file: None,
            folders: self.path.to_vec(),
        };
        name.split('.')
            .try_fold(top, |parent, part| self.locate(tree, &parent.folders, part))
    }

    pub fn locate(&self, tree: &Tree, folders: &[impl AsRef<str>], name: &str) -> Option<Location> {
        let mut namespace = Location::default();
        for folder in folders
            .iter()
            .filter(|_| !name.is_empty() && !name.contains('/'))
        {
            let folder = paths::join(self.working_folder, folder.as_ref());
            let package = paths::join(&folder, name);
            let is_folder = tree.is_folder(&package);
            if let Some(file) = is_folder
                .then(|| self.module_file(tree, &package, "__init__"))
                .flatten()
            {
                return Some(Location {
                    file: Some(file),
                    folders: vec![package],
                });
            } else if let Some(file) = self.module_file(tree, &folder, name) {
                return Some(Location {
                    file: Some(file),
                    folders: Vec::new(),
                });
            }
            namespace.folders.extend(is_folder.then_some(package));
        }
        (!namespace.folders.is_empty()).then_some(namespace)
    }
}
