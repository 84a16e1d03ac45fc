//! The ways in which the GPU driver gets into a container. `data/gpu-hosts.toml` explains each key.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GpuHost {
    pub name: String,
    pub title: String,
    pub folder: Option<String>,
    pub appends_folder: bool,
    pub reads_variables: bool,
    pub lacks: Globs,
    pub system_libraries: Globs,
    pub newest_glibc: u64,
}

#[derive(Debug, Default)]
pub struct GpuHosts(Vec<Arc<GpuHost>>);

impl GpuHosts {
    pub(super) fn built_in() -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "kebab-case")]
        struct File {
            gpu_host: Vec<GpuHost>,
        }
        let file: File = built_in!("gpu-hosts.toml")?;
        Ok(Self(file.gpu_host.into_iter().map(Arc::new).collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &GpuHost> {
        self.0.iter().map(|host| &**host)
    }

    /// The one that is taken unless the user names another.
    pub fn usual(&self) -> Arc<GpuHost> {
        self.0.first().cloned().unwrap_or_default()
    }

    pub fn named(&self, name: &str) -> Result<Arc<GpuHost>> {
        if let Some(host) = self.0.iter().find(|host| host.name == name) {
            return Ok(host.clone());
        }
        let names: Vec<&str> = self.iter().map(|host| host.name.as_str()).collect();
        bail!("expected one of {}", names.join(", "))
    }
}
