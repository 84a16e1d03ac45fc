//! One Python installation or virtual environment, with its interpreter and its module search path.

use crate::base::paths;
use crate::python::{Version, module_of_extension};
use crate::tree::Tree;

index_vec::define_index_type! {
    pub struct PythonId = u32;
}

#[derive(Clone, Debug)]
pub struct Python {
    /// As it is run; `None` where the target has packages but no interpreter for them.
    pub executable: Option<String>,
    pub version: Version,
    pub prefix: String,
    /// `sys.path`, without the standard library.
    pub sites: Vec<String>,
    /// The folders whose packages are imported with this interpreter and no other.
    pub own_sites: Vec<String>,
    /// The folder of the standard library's extension modules.
    pub dynload: Option<String>,
    /// The folder of its sources. `None` also where they lie in an archive.
    pub standard: Option<String>,
    /// It is a venv that sees the packages of its base.
    pub inherits_sites: bool,
}

impl Python {
    /// The folder of `sys.path` that holds `path`.
    pub fn site_of(&self, path: &str) -> Option<&str> {
        self.sites
            .iter()
            .map(String::as_str)
            .find(|site| paths::below(path, site).is_some())
    }

    /// The package or module that a user imports to reach `path`: the first on the way that is not a namespace.
    pub fn import_root(&self, tree: &Tree, site: &str, path: &str) -> Option<String> {
        let mut parts: Vec<&str> = paths::below(path, site)?.split('/').collect();
        let file = parts.pop()?;
        let importable_depth = parts.iter().take_while(|part| is_identifier(part)).count();
        for depth in 1..=importable_depth {
            let folder = format!("{site}/{}", parts[..depth].join("/"));
            let init_files = tree.names_of(&folder, "__init__");
            if init_files.iter().any(|name| *name != "__init__.pyi") {
                return Some(parts[..depth].join("."));
            }
        }
        let module = file
            .strip_suffix(".py")
            .or_else(|| module_of_extension(file, self.version))?;
        parts.push(module);
        if !parts.iter().all(|part| is_identifier(part)) {
            return None;
        }
        Some(parts.join("."))
    }

    /// The interpreter's file, with its links followed.
    pub fn real_executable(&self, tree: &Tree) -> Option<String> {
        tree.real_path(self.executable.as_deref()?)
    }
}

fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
