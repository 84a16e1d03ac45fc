//! Files other than libraries that GPU stacks need. `data/runtime-files.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Stack {
    pub name: String,
    pub library: Globs,
    #[serde(default)]
    pub with: Vec<crate::base::glob::Glob>,
    #[serde(default)]
    pub comes_with: Globs,
    #[serde(default)]
    pub roots: Vec<String>,
    #[serde(default)]
    pub on_machine: bool,
    #[serde(rename = "file")]
    pub files: Vec<RuntimeFile>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuntimeFile {
    pub name: String,
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub programs: Vec<String>,
    #[serde(default)]
    pub aborts: bool,
    pub then: String,
    pub fix: String,
}

pub(super) fn built_in() -> Result<Vec<Stack>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        stack: Vec<Stack>,
    }
    built_in!("runtime-files.toml").map(|file: File| file.stack)
}
