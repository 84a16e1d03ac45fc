//! The programs that are told which Python application to run. `data/launchers.toml` explains each key.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launchers {
    #[serde(rename = "launcher")]
    pub all: Vec<Launcher>,
    #[serde(rename = "runner")]
    pub runners: Vec<Runner>,
    #[serde(rename = "framework")]
    pub frameworks: Vec<Framework>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Launcher {
    pub names: Vec<String>,
    pub subcommands: Vec<String>,
    pub flags: Globs,
    pub app_options: Vec<String>,
    pub has_no_operand: bool,
    pub app_variable: Option<String>,
    pub default_files: Vec<String>,
    pub default_overrides: Vec<String>,
    pub default_attribute: Option<String>,
    pub files: FileImport,
    pub package_module: Option<String>,
    pub runs_script: bool,
    pub module_flags: Vec<String>,
    pub program_flags: Vec<String>,
    pub folder_options: Vec<String>,
    pub chdir_options: Vec<String>,
    pub base_options: Vec<String>,
    pub keeps_folder: bool,
    pub class_options: Vec<String>,
    pub class_modules: BTreeMap<String, String>,
    pub config_options: Vec<String>,
    pub config_file: Option<String>,
    pub options_variable: Option<String>,
}

/// How a launcher imports an application that is named by its file.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum FileImport {
    #[default]
    Never,
    InPackage,
    Alone,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Runner {
    pub name: String,
    pub subcommand: String,
    pub flags: Globs,
    pub module_flags: Vec<String>,
    pub unfollowed_options: Globs,
    pub unfollowed_variables: Vec<String>,
    pub inline_mark: String,
    pub project_file: String,
    pub environment: String,
    pub environment_variable: String,
    pub no_install_flag: String,
    pub no_install_variable: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framework {
    pub module: String,
    pub source: String,
}

impl Launchers {
    pub(super) fn built_in() -> Result<Self> {
        built_in!("launchers.toml")
    }

    /// By the name of its script, or of its module.
    pub fn named(&self, name: &str) -> Option<&Launcher> {
        self.all
            .iter()
            .find(|launcher| launcher.names.iter().any(|known| known == name))
    }
}
