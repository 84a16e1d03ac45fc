//! What is known of single Python packages.

use std::sync::OnceLock;

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;
use crate::python::ir::Module;

/// What a package's import does not show.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PythonPackage {
    /// Globs for the name that it is imported by.
    pub module: Globs,
    /// Globs for the files that its code loads and cannot work without, though it swallows their failure.
    #[serde(default)]
    pub needs: Globs,
    /// What users see instead of that failure.
    pub symptom: Option<String>,
    /// Globs for libraries that lie beside an extension, and that its code opens just before it imports that one.
    #[serde(default)]
    pub preloads: Globs,
    /// Functions that its users call after the import, without arguments, to have its libraries opened.
    #[serde(default)]
    pub calls: Vec<String>,
}

/// What the interpreter is told of packages. Only the built-in catalog has it.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PythonCatalog {
    /// Modules whose functions load a library for their caller, which is then the file that asks.
    #[serde(rename = "load-helpers")]
    pub load_helpers: Globs,
    /// Modules that hand functions to compiled code only for it to keep.
    #[serde(rename = "function-registrars")]
    pub function_registrars: Globs,
    #[serde(rename = "stand-in")]
    stand_ins: Vec<StandIn>,
}

/// Python code that runs in a module's place. All of them stand in for a module that is required and was not given.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandIn {
    module: Globs,
    pub when: StandsIn,
    source: String,
    #[serde(skip)]
    parsed: OnceLock<Option<Module>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StandsIn {
    Always,
    Absent,
    /// After the extension module of that name is loaded.
    Compiled,
}

impl PythonCatalog {
    pub(super) fn built_in() -> Result<Self> {
        built_in!("stand-ins.toml")
    }

    pub fn stand_in(&self, module: &str) -> Option<&StandIn> {
        self.stand_ins
            .iter()
            .find(|stand_in| stand_in.module.matches(module))
    }
}

impl StandIn {
    pub fn module(&self) -> Option<&Module> {
        self.parsed
            .get_or_init(|| crate::python::parse(&self.source).ok())
            .as_ref()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_stand_in_is_python() {
        for stand_in in super::PythonCatalog::built_in().unwrap().stand_ins {
            assert_eq!(
                ruff_python_parser::parse_module(&stand_in.source).err(),
                None,
                "{}",
                stand_in.module
            );
        }
    }
}
