//! Libraries that load their modules from a folder beside them. `data/module-folders.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModuleFolder {
    pub name: String,
    pub library: String,
    pub modules: String,
    pub variable: String,
    pub then: String,
}

impl ModuleFolder {
    pub(super) fn built_in() -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            folder: Vec<ModuleFolder>,
        }
        let file: File = built_in!("module-folders.toml")?;
        Ok(file.folder)
    }
}
