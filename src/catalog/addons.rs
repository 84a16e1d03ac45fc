//! The compiled parts that the code of another language loads. `data/addons.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddonKind {
    pub language: String,
    pub program: String,
    pub layout: AddonLayout,
    pub suffix: String,
    #[serde(default)]
    pub paths: Globs,
    pub init: Option<String>,
    pub abi: Option<AddonAbi>,
    #[serde(default)]
    pub systems: Vec<String>,
    #[serde(default)]
    pub built: Globs,
    #[serde(default)]
    pub optional: Globs,
    #[serde(default)]
    pub runners: Globs,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AddonLayout {
    Npm,
    Gems,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddonAbi {
    pub stamp: String,
    pub stable: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AddonKinds {
    addons: Vec<AddonKind>,
}

pub fn built_in() -> Result<Vec<AddonKind>> {
    let file: AddonKinds = built_in!("addons.toml")?;
    Ok(file.addons)
}
