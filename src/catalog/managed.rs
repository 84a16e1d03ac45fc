//! How the Java and .NET runtimes start. `data/managed.toml` explains the keys.

use anyhow::Result;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Managed {
    pub java: Java,
    pub dotnet: Dotnet,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Java {
    pub language: String,
    pub machines: Vec<String>,
    pub release_mark: String,
    pub options_variable: String,
    pub class_path_variable: String,
    pub class_path_options: Vec<String>,
    pub platform_words: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Dotnet {
    pub language: String,
    pub config_option: String,
    pub config_suffix: String,
    pub libraries: Vec<String>,
    pub shared_folder: String,
    pub icu: Icu,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Icu {
    pub libraries: Vec<String>,
    pub callers: Vec<String>,
    pub invariant: Switch,
    pub app_local: Switch,
    pub variable_wins_from: u64,
    pub advice: String,
}

/// A setting that an application's configuration or a variable can make.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub property: String,
    pub variable: String,
}

impl Managed {
    pub(super) fn built_in() -> Result<Self> {
        built_in!("managed.toml")
    }
}

impl Icu {
    /// What to do about an absent library, if it is a part of ICU that one of the callers asks for.
    pub fn advice_for(&self, asker: &str, name: &str) -> Option<String> {
        let is_caller = self.callers.iter().any(|caller| caller == asker);
        let is_icu = self
            .libraries
            .iter()
            .any(|library| name.starts_with(library));
        if is_caller && is_icu {
            return Some(self.advice.clone());
        }
        None
    }
}
