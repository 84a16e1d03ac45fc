//! An image's name, as Docker reads it.

use std::fmt;

use anyhow::{Result, ensure};

use super::Digest;

const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        // Not shown in the message: it may be a password.
        ensure!(
            digest.is_none_or(|digest| digest.starts_with("sha")),
            "only a digest may follow the `@` in an image's name"
        );
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io" | "registry-1.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        let made_of = |text: &str, extra: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let is_part =
            |part: &str| made_of(part, "._-") && part.starts_with(char::is_alphanumeric) && part == part.to_lowercase();
        ensure!(made_of(registry, ".-:[]") && !registry.starts_with('.'), "`{registry}` is not a registry's host name");
        ensure!(
            path.split('/').all(is_part),
            "`{path}` is not a repository's name, which has lower-case letters, digits and `._-/`"
        );
        ensure!(
            tag.is_none_or(|tag| made_of(tag, "._-") && !tag.starts_with(['.', '-']) && tag.len() <= 128),
            "its tag is not valid"
        );
        let repository =
            if registry == DOCKER_HUB && !path.contains('/') { format!("library/{path}") } else { path.to_owned() };
        let digest = digest.map(Digest::parse).transpose()?;
        Ok(Self { registry: registry.to_owned(), repository, tag: tag.map(str::to_owned), digest })
    }

    /// The host that serves the registry's API.
    pub fn host(&self) -> &str {
        if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.registry }
    }

    /// The keys that a login may be stored under.
    pub fn logins(&self) -> Vec<String> {
        let hub = (self.registry == DOCKER_HUB).then(|| "https://index.docker.io/v1/".to_owned());
        hub.into_iter().chain([self.registry.clone()]).collect()
    }

    /// The further keys that Podman stores logins under: the repository and its parents, longest first.
    pub fn namespaces(&self) -> Vec<String> {
        let ends = self.repository.match_indices('/').map(|(at, _)| at).chain([self.repository.len()]);
        ends.rev().map(|end| format!("{}/{}", self.registry, &self.repository[..end])).collect()
    }

    /// What the registry is asked for.
    pub fn version(&self) -> String {
        self.digest.as_ref().map(Digest::to_string).or(self.tag.clone()).unwrap_or_else(|| "latest".to_owned())
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}/{}{}{}",
            self.registry,
            self.repository,
            if self.digest.is_some() { '@' } else { ':' },
            self.version()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_mean_docker_hub() {
        let full = |name| Reference::parse(name).unwrap().to_string();
        assert_eq!(full("pytorch:2.6-cu118"), "docker.io/library/pytorch:2.6-cu118");
        assert_eq!(full("pytorch/pytorch"), "docker.io/pytorch/pytorch:latest");
        assert_eq!(full("localhost:5000/a/b"), "localhost:5000/a/b:latest");
        assert_eq!(Reference::parse("index.docker.io/debian").unwrap().host(), "registry-1.docker.io");
    }

    #[test]
    fn what_could_escape_a_url_is_refused() {
        for name in ["a/../b", "a?b", "Upper", "a:b c", "a@sha256:zz", "user:secret@host.example/a", "a//b"] {
            assert!(!Reference::parse(name).unwrap_err().to_string().contains("secret"), "{name}");
        }
    }
}
