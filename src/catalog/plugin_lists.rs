//! Plugins that configuration names, or whose names are computed. `data/plugin-lists.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PluginList {
    pub library: Option<String>,
    #[serde(default)]
    pub imports: Vec<String>,
    pub unless_needs: Option<String>,
    pub format: ListFormat,
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(default)]
    pub variables: Vec<String>,
    pub default: Option<String>,
    #[serde(default)]
    pub choices: Globs,
    #[serde(default, rename = "checked")]
    _checked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListFormat {
    /// JSON with `ICD.library_path`.
    Manifest,
    /// The file holds just the name.
    Line,
    Nsswitch,
    Gconv,
    Openssl,
    /// No file: `default` is always opened.
    Fixed,
    /// The files are the places of one plugin, whose `{name}` a variable gives.
    Chosen,
    /// Each file is a plugin, and the library does without those that fail.
    Each,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists {
    list: Vec<PluginList>,
}

pub fn built_in() -> Result<Vec<PluginList>> {
    let lists: Lists = built_in!("plugin-lists.toml")?;
    Ok(lists.list)
}
