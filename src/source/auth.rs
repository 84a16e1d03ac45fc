//! Answers a registry's challenge with the user's Docker or Podman login.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use url::Url;

use super::blob::read_small;
use super::http::{Client, Get};
use super::reference::Reference;
use super::variable::{docker_folder, folder, path_variable};

/// The login for a registry, or what stood in the way of reading one.
pub struct Login {
    credential: Option<DockerCredential>,
    /// A helper's own output is never shown: it may hold the secret.
    obstacle: Option<String>,
}

/// In the order of containers-auth.json(5).
fn podman_files() -> Vec<PathBuf> {
    if let Some(file) = path_variable("REGISTRY_AUTH_FILE") {
        return vec![file];
    }
    let own = format!("/run/containers/{}", rustix::process::getuid().as_raw());
    let session =
        path_variable("XDG_RUNTIME_DIR").map_or(own.into(), |folder| folder.join("containers"));
    let lasting = folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("containers"));
    [session]
        .into_iter()
        .chain(lasting)
        .map(|folder| folder.join("auth.json"))
        .collect()
}

impl Login {
    pub fn find(reference: &Reference) -> Self {
        let mut obstacle = None;
        let podman = [reference.namespaces(), reference.logins()].concat();
        let docker = docker_folder().map(|folder| (folder.join("config.json"), reference.logins()));
        for (file, servers) in docker.into_iter().chain(
            podman_files()
                .into_iter()
                .map(|file| (file, podman.clone())),
        ) {
            let Ok(logins) = std::fs::read(file) else {
                continue;
            };
            for server in servers {
                match docker_credential::get_credential_from_reader(&logins[..], &server) {
                    Ok(credential) => {
                        return Self {
                            credential: Some(credential),
                            obstacle: None,
                        };
                    }
                    Err(
                        CredentialRetrievalError::NoCredentialConfigured
                        | CredentialRetrievalError::ConfigReadError,
                    ) => {}
                    Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
                        obstacle = Some(format!("the credential helper {helper} gave no login"));
                    }
                    Err(_) => {
                        obstacle = Some(
                            "the stored login or its credential helper could not be read"
                                .to_owned(),
                        )
                    }
                }
            }
        }
        Self {
            credential: None,
            obstacle,
        }
    }

    /// What to tell a user whom the registry has turned away.
    pub fn advice(&self, registry: &str) -> String {
        match (&self.credential, &self.obstacle) {
            (Some(_), _) => {
                format!("the stored login for {registry} was refused or does not cover it")
            }
            (None, Some(obstacle)) => format!("{obstacle}; try `docker login {registry}`"),
            (None, None) => format!("if it is private, `docker login {registry}` first"),
        }
    }

    fn basic(&self) -> Option<String> {
        let Some(DockerCredential::UsernamePassword(user, password)) = &self.credential else {
            return None;
        };
        Some(format!(
            "Basic {}",
            base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"))
        ))
    }

    /// The `Authorization` header for a `WWW-Authenticate` challenge; `None` where there is nothing to offer.
    pub fn answer(
        &self,
        client: &Client,
        challenge: &str,
        repository: &str,
    ) -> Result<Option<String>> {
        let (scheme, rest) = challenge.trim().split_once(' ').unwrap_or((challenge, ""));
        if !scheme.eq_ignore_ascii_case("bearer") {
            return Ok(self.basic());
        }
        let parameters = parameters(rest);
        let realm = parameters
            .get("realm")
            .and_then(|realm| Url::parse(realm).ok());
        let mut url = realm.context("its challenge names no token service")?;
        let scope = format!("repository:{repository}:pull");
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(
            parameters
                .get("service")
                .map(|service| ("service", service.as_str())),
        );
        let (response, _) = if let Some(DockerCredential::IdentityToken(token)) = &self.credential {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "layoutlint"),
                ("refresh_token", token),
            ]);
            client.get(
                &url,
                &Get {
                    form: Some(&fields),
                    ..Get::default()
                },
            )?
        } else {
            url.query_pairs_mut().extend_pairs(fields);
            client.get(
                &url,
                &Get {
                    authorization: self.basic().as_deref(),
                    ..Get::default()
                },
            )?
        };
        match response.status().as_u16() {
            200 => {}
            401 | 403 => return Ok(None),
            status => bail!("its token service answers with status {status}"),
        }
        let body: serde_json::Value =
            serde_json::from_slice(&read_small(response.into_body().into_reader())?)
                .unwrap_or_default();
        let token = ["token", "access_token"]
            .iter()
            .find_map(|key| body[key].as_str().filter(|token| !token.is_empty()));
        ensure!(token.is_some(), "its token service sent no token");
        Ok(token.map(|token| format!("Bearer {token}")))
    }
}

/// `a="x,y", b=z`: commas may stand inside quotes.
fn parameters(mut text: &str) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    while let Some((name, rest)) = text.split_once('=') {
        let (value, after) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        found
            .entry(name.trim_matches([' ', ',']).to_lowercase())
            .or_insert_with(|| value.trim().to_owned());
        text = after;
    }
    found
}
