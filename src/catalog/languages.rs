//! The runtimes whose code is not followed. `data/languages.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Language {
    pub name: String,
    pub programs: Globs,
    pub valued: Vec<String>,
    pub flags: Globs,
    pub stops: Vec<String>,
    pub unfollowed: Globs,
    pub verbs: Vec<String>,
    pub files: Globs,
    pub file_flags: Vec<String>,
    pub endings: Vec<String>,
    pub hooks: Vec<String>,
    pub options_variable: Option<String>,
    pub launcher: Option<OwnLauncher>,
}

/// The suffixes of the files that lie beside an application's own launcher, such as a .NET apphost.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnLauncher {
    pub mark: String,
    pub main: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Languages {
    language: Vec<Language>,
}

pub fn built_in() -> Result<Vec<Language>> {
    let file: Languages = built_in!("languages.toml")?;
    Ok(file.language)
}
