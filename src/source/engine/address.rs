//! Where the `docker` or `podman` command would look for its engine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::secret::Redacted;
use crate::source::digest::Digest;
use crate::source::variable::{docker_folder, path_variable, variable};

pub struct Address {
    /// Such as `unix:///run/docker.sock`, `tcp://docker:2376` or `ssh://me@builder`.
    pub host: Redacted,
    /// Where the host speaks TLS: the folder that may hold `ca.pem`, `cert.pem` and `key.pem`.
    pub certificates: Option<PathBuf>,
    /// Whether the user has named it.
    pub is_chosen: bool,
}

fn json(file: &Path) -> Option<serde_json::Value> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

/// That of Docker's current context, unless it is the default one.
fn of_context() -> Result<Option<Address>> {
    let Some(folder) = docker_folder() else {
        return Ok(None);
    };
    let current = || {
        Some(
            json(&folder.join("config.json"))?["currentContext"]
                .as_str()?
                .to_owned(),
        )
    };
    let name = variable("DOCKER_CONTEXT")
        .or_else(current)
        .filter(|name| !matches!(name.as_str(), "" | "default"));
    let Some(name) = name else { return Ok(None) };
    let id = Digest::of(name.as_bytes());
    let meta =
        json(&folder.join(format!("contexts/meta/{}/meta.json", id.hex()))).unwrap_or_default();
    let host = meta["Endpoints"]["docker"]["Host"].as_str();
    let host = host
        .with_context(|| format!("the Docker context `{name}` does not exist"))?
        .to_owned();
    let certificates =
        Some(folder.join(format!("contexts/tls/{}/docker", id.hex()))).filter(|own| own.is_dir());
    Ok(Some(Address {
        host: host.into(),
        certificates,
        is_chosen: true,
    }))
}

impl Address {
    /// The one that the user has chosen, or else the usual sockets.
    pub fn all() -> Result<Vec<Self>> {
        if let Some(host) = variable("DOCKER_HOST").or_else(|| variable("CONTAINER_HOST")) {
            let folder = || {
                path_variable("DOCKER_CERT_PATH")
                    .or_else(docker_folder)
                    .unwrap_or_default()
            };
            let certificates = variable("DOCKER_TLS_VERIFY")
                .or_else(|| variable("DOCKER_TLS"))
                .map(|_| folder());
            return Ok(vec![Self {
                host: host.into(),
                certificates,
                is_chosen: true,
            }]);
        }
        if let Some(address) = of_context()? {
            return Ok(vec![address]);
        }
        let own = variable("XDG_RUNTIME_DIR").into_iter().flat_map(|dir| {
            ["docker.sock", "podman/podman.sock"].map(|name| format!("{dir}/{name}"))
        });
        let usual = ["/var/run/docker.sock".to_owned()]
            .into_iter()
            .chain(own)
            .chain(["/run/podman/podman.sock".to_owned()]);
        let at = |socket| Self {
            host: format!("unix://{socket}").into(),
            certificates: None,
            is_chosen: false,
        };
        Ok(usual
            .filter(|socket| Path::new(socket).exists())
            .map(at)
            .collect())
    }
}
