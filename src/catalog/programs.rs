//! The programs that start-up scripts are made of. `data/programs.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct KnownPrograms {
    pub shells: Globs,
    pub bash_like: Globs,
    pub dash_mark: String,
    pub pipefail_mark: String,
    pub conda: Globs,
    pub file_variables: Vec<String>,
    pub from_driver: Globs,
    pub read_only: Globs,
    pub harmless: Globs,
    pub accounting: Globs,
    pub permitting: Globs,
    pub creating: Globs,
    pub removing: Globs,
    pub elevating: Vec<String>,
    #[serde(rename = "writer")]
    pub writers: Vec<Writer>,
    #[serde(rename = "by-product")]
    pub by_products: Vec<ByProduct>,
    #[serde(rename = "starter")]
    pub starters: Vec<Starter>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ByProduct {
    pub package: String,
    pub names: Globs,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Starter {
    pub names: Globs,
    #[serde(default)]
    pub operands: usize,
    #[serde(default)]
    pub valued: Vec<String>,
    #[serde(default)]
    pub user_operand: bool,
    #[serde(default)]
    pub sets_home: bool,
    #[serde(default)]
    pub user_options: Vec<String>,
    #[serde(default)]
    pub group_options: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Writer {
    pub names: Globs,
    #[serde(default)]
    pub only_with: Globs,
    #[serde(default)]
    pub writes_here: bool,
    #[serde(default)]
    pub writes_last: bool,
}

impl KnownPrograms {
    pub fn built_in() -> Result<Self> {
        built_in!("programs.toml")
    }
}
