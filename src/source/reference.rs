//! An image's name, as Docker reads it.

use std::fmt;

use anyhow::{Context, Result, ensure};
use oci_spec::distribution as oci;

use super::digest::Digest;

const DOCKER_HUB: &str = "docker.io";
const DOCKER_HUB_API: &str = "registry-1.docker.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    tagged: oci::Reference,
    pub digest: Option<Digest>,
}

/// Unlike Docker, the crate takes any letter in a tag, and capitals in an account on Docker Hub.
fn parse_tagged(name: &str) -> Option<oci::Reference> {
    let parsed: oci::Reference = name.parse().ok()?;
    if !name.is_ascii() || parsed.repository().contains(char::is_uppercase) {
        return None;
    }
    Some(parsed)
}

/// The crate says only that a name is invalid, so each part is tried alone.
fn what_is_wrong(name: &str) -> String {
    let name = name
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .map_or(name, |(name, _)| name);
    let (host, path) = name
        .split_once('/')
        .filter(|(host, _)| host.contains(['.', ':']))
        .unwrap_or(("localhost", name));
    if parse_tagged(&format!("{host}/any")).is_none() {
        format!("`{host}` is not a registry's host name")
    } else if parse_tagged(&format!("{host}/{path}:any")).is_none() {
        format!(
            "`{path}` is not a repository's name, which has lower-case letters and digits with `._-/` between them"
        )
    } else {
        "its tag is not valid".to_owned()
    }
}

fn parse_or_explain(name: &str) -> Result<oci::Reference> {
    parse_tagged(name).with_context(|| what_is_wrong(name))
}

fn is_ipv6(host: &str) -> bool {
    host.starts_with('[')
        && host
            .chars()
            .all(|c| c.is_ascii_hexdigit() || ".:[]".contains(c))
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digest) = text
            .split_once('@')
            .map_or((text, None), |(name, digest)| (name, Some(digest)));
        // Not shown in the message: it may be a password.
        ensure!(
            digest.is_none_or(|digest| digest.starts_with("sha") && !digest.contains(['@', '/'])),
            "only a digest may follow the `@` in an image's name"
        );
        let tagged = match name.split_once('/') {
            Some((DOCKER_HUB_API, rest)) => parse_or_explain(&format!("{DOCKER_HUB}/{rest}"))?,
            // The crate's grammar lacks IPv6 addresses.
            Some((host, rest)) if is_ipv6(host) => {
                let local = parse_or_explain(&format!("localhost/{rest}"))?;
                oci::Reference::with_tag(
                    host.into(),
                    local.repository().into(),
                    local.tag().unwrap_or_default().into(),
                )
            }
            _ => parse_or_explain(name)?,
        };
        Ok(Self {
            tagged,
            digest: digest.map(Digest::parse).transpose()?,
        })
    }

    pub fn registry(&self) -> &str {
        self.tagged.registry()
    }

    pub fn repository(&self) -> &str {
        self.tagged.repository()
    }

    /// The host that serves the registry's API.
    pub fn host(&self) -> &str {
        if self.registry() == DOCKER_HUB {
            DOCKER_HUB_API
        } else {
            self.registry()
        }
    }

    /// The keys that a login may be stored under.
    pub fn logins(&self) -> Vec<String> {
        let mut keys = Vec::new();
        if self.registry() == DOCKER_HUB {
            keys.push("https://index.docker.io/v1/".to_owned());
        }
        keys.push(self.registry().to_owned());
        keys
    }

    /// The further keys that Podman stores logins under: the repository and its parents, longest first.
    pub fn namespaces(&self) -> Vec<String> {
        let ends = self
            .repository()
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([self.repository().len()]);
        ends.rev()
            .map(|end| format!("{}/{}", self.registry(), &self.repository()[..end]))
            .collect()
    }

    /// What the registry is asked for.
    pub fn version(&self) -> String {
        self.digest.as_ref().map_or_else(
            || self.tagged.tag().unwrap_or_default().to_owned(),
            Digest::to_string,
        )
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}/{}{}{}",
            self.registry(),
            self.repository(),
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
        assert_eq!(
            full("pytorch:2.6-cu118"),
            "docker.io/library/pytorch:2.6-cu118"
        );
        assert_eq!(full("pytorch/pytorch"), "docker.io/pytorch/pytorch:latest");
        assert_eq!(full("localhost:5000/a/b"), "localhost:5000/a/b:latest");
        assert_eq!(
            Reference::parse("index.docker.io/debian").unwrap().host(),
            "registry-1.docker.io"
        );
    }

    #[test]
    fn hosts_that_oci_spec_does_not_know_are_read() {
        assert!("[::1]:5000/a:1".parse::<oci::Reference>().is_err());
        assert_eq!(
            Reference::parse("[::1]:5000/a:1").unwrap().to_string(),
            "[::1]:5000/a:1"
        );
        assert_eq!(
            Reference::parse("registry-1.docker.io/debian").unwrap(),
            Reference::parse("debian").unwrap()
        );
    }

    #[test]
    fn the_part_that_is_wrong_is_named() {
        for (name, part) in [
            ("a..b/c:1", "`a..b` is not a registry"),
            ("h.io/A:1", "`A` is not a repo"),
            ("A/b", "`A/b`"),
            ("a:é", "its tag"),
        ] {
            assert!(
                Reference::parse(name)
                    .unwrap_err()
                    .to_string()
                    .contains(part),
                "{name}"
            );
        }
    }

    #[test]
    fn what_could_escape_a_url_is_refused() {
        for name in [
            "a/../b",
            "a?b",
            "Upper",
            "a:b c",
            "a@sha256:zz",
            "user:secret@host.example/a",
            "a//b",
            "user:a@sha-secret@host.example/a",
        ] {
            assert!(
                !Reference::parse(name)
                    .unwrap_err()
                    .to_string()
                    .contains("secret"),
                "{name}"
            );
        }
    }
}
