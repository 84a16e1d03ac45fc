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

/// The address of Docker's current context, unless it is the default one.
fn of_context() -> Result<Option<Address>> {
    let Some(folder) = docker_folder() else {
        return Ok(None);
    };
    let name = variable("DOCKER_CONTEXT")
        .or_else(|| configured_context(&folder))
        .unwrap_or_default();
    if matches!(name.as_str(), "" | "default") {
        return Ok(None);
    }
    let id = Digest::of(name.as_bytes());
    let meta =
        json(&folder.join(format!("contexts/meta/{}/meta.json", id.hex()))).unwrap_or_default();
    let host = meta["Endpoints"]["docker"]["Host"]
        .as_str()
        .with_context(|| format!("the Docker context `{name}` does not exist"))?;
    let tls_folder = folder.join(format!("contexts/tls/{}/docker", id.hex()));
    Ok(Some(Address {
        host: host.to_owned().into(),
        certificates: tls_folder.is_dir().then_some(tls_folder),
        is_chosen: true,
    }))
}

fn configured_context(docker_folder: &Path) -> Option<String> {
    let config = json(&docker_folder.join("config.json"))?;
    config["currentContext"].as_str().map(str::to_owned)
}

/// The folder of certificates, where variables turn TLS on.
fn certificates_from_variables() -> Option<PathBuf> {
    if variable("DOCKER_TLS_VERIFY").is_none() && variable("DOCKER_TLS").is_none() {
        return None;
    }
    Some(
        path_variable("DOCKER_CERT_PATH")
            .or_else(docker_folder)
            .unwrap_or_default(),
    )
}

fn usual_sockets() -> Vec<String> {
    let mut sockets = vec!["/var/run/docker.sock".to_owned()];
    if let Some(runtime) = variable("XDG_RUNTIME_DIR") {
        sockets.push(format!("{runtime}/docker.sock"));
        sockets.push(format!("{runtime}/podman/podman.sock"));
    }
    sockets.push("/run/podman/podman.sock".to_owned());
    sockets
}

impl Address {
    /// The one that the user has chosen, or else the usual sockets.
    pub fn all() -> Result<Vec<Self>> {
        if let Some(host) = variable("DOCKER_HOST").or_else(|| variable("CONTAINER_HOST")) {
            return Ok(vec![Self {
                host: host.into(),
                certificates: certificates_from_variables(),
                is_chosen: true,
            }]);
        }
        if let Some(address) = of_context()? {
            return Ok(vec![address]);
        }
        let present = usual_sockets()
            .into_iter()
            .filter(|socket| Path::new(socket).exists());
        Ok(present
            .map(|socket| Self {
                host: format!("unix://{socket}").into(),
                certificates: None,
                is_chosen: false,
            })
            .collect())
    }
}
