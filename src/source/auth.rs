//! Answers a registry's challenge with the user's Docker or Podman login.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use base64::Engine;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use url::Url;

use super::blob::read_small;
use super::http::{Client, Get, Response};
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
    let session = match path_variable("XDG_RUNTIME_DIR") {
        Some(runtime) => runtime.join("containers"),
        None => format!("/run/containers/{}", rustix::process::getuid().as_raw()).into(),
    };
    let lasting = folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("containers"));
    [session]
        .into_iter()
        .chain(lasting)
        .map(|folder| folder.join("auth.json"))
        .collect()
}

/// A file of logins, and the keys in it under which the one for an image may be stored.
struct LoginFile {
    path: PathBuf,
    keys: Vec<String>,
}

/// Docker's file, and then Podman's.
fn login_files(reference: &Reference) -> Vec<LoginFile> {
    let mut files = Vec::new();
    if let Some(folder) = docker_folder() {
        files.push(LoginFile {
            path: folder.join("config.json"),
            keys: reference.logins(),
        });
    }
    for path in podman_files() {
        files.push(LoginFile {
            path,
            keys: [reference.namespaces(), reference.logins()].concat(),
        });
    }
    files
}

/// What to tell the user of a failed look-up. `None` where there simply is no login.
fn describe_obstacle(error: CredentialRetrievalError) -> Option<String> {
    match error {
        CredentialRetrievalError::NoCredentialConfigured
        | CredentialRetrievalError::ConfigReadError => None,
        CredentialRetrievalError::HelperFailure { helper, .. } => {
            Some(format!("the credential helper {helper} gave no login"))
        }
        _ => Some("the stored login or its credential helper could not be read".to_owned()),
    }
}

impl Login {
    pub fn find(reference: &Reference) -> Self {
        let mut obstacle = None;
        for file in login_files(reference) {
            let Ok(logins) = std::fs::read(file.path) else {
                continue;
            };
            for key in file.keys {
                match docker_credential::get_credential_from_reader(&logins[..], &key) {
                    Ok(credential) => {
                        return Self {
                            credential: Some(credential),
                            obstacle: None,
                        };
                    }
                    Err(error) => obstacle = describe_obstacle(error).or(obstacle),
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
        let url = realm.context("its challenge names no token service")?;
        let scope = format!("repository:{repository}:pull");
        let mut fields = vec![("scope", scope.as_str())];
        if let Some(service) = parameters.get("service") {
            fields.push(("service", service));
        }
        let response = self.request_token(client, url, fields)?;
        match response.status().as_u16() {
            200 => Ok(Some(format!("Bearer {}", read_token(response)?))),
            401 | 403 => Ok(None),
            status => bail!("its token service answers with status {status}"),
        }
    }

    /// An identity token is posted as OAuth2 has it. Any other login, or none, goes with a GET.
    fn request_token<'a>(
        &'a self,
        client: &Client,
        mut url: Url,
        mut fields: Vec<(&str, &'a str)>,
    ) -> Result<Response> {
        if let Some(DockerCredential::IdentityToken(token)) = &self.credential {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "layoutlint"),
                ("refresh_token", token),
            ]);
            let request = Get {
                form: Some(&fields),
                ..Get::default()
            };
            return Ok(client.get(&url, &request)?.response);
        }
        url.query_pairs_mut().extend_pairs(fields);
        let basic = self.basic();
        let request = Get {
            authorization: basic.as_deref(),
            ..Get::default()
        };
        Ok(client.get(&url, &request)?.response)
    }
}

fn read_token(response: Response) -> Result<String> {
    let body = read_small(response.into_body().into_reader())?;
    let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = ["token", "access_token"]
        .iter()
        .find_map(|key| body[key].as_str().filter(|token| !token.is_empty()));
    Ok(token.context("its token service sent no token")?.to_owned())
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
