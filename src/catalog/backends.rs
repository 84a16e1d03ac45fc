//! The tools that build wheels.

use anyhow::Result;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Backend {
    generators: Vec<String>,
    entry: Option<String>,
    separator: String,
    search_path: Vec<String>,
}

impl Backend {
    pub(super) fn built_in() -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            backend: Vec<Backend>,
        }
        let file: File = built_in!("backends.toml")?;
        Ok(file.backend)
    }

    pub fn made(&self, generator: &str) -> bool {
        self.generators
            .iter()
            .any(|start| generator.starts_with(start))
    }

    /// The ways to give a library this search path.
    pub fn search_path(&self, entries: &[&str]) -> Vec<String> {
        let written = entries
            .iter()
            .map(|entry| self.entry.as_deref().unwrap_or("{}").replace("{}", entry));
        let value = written.collect::<Vec<_>>().join(&self.separator);
        self.search_path
            .iter()
            .map(|line| line.replace("{}", &value))
            .collect()
    }
}
