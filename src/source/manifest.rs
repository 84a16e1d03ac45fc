//! Indexes and manifests, and the choice of one image among those that an index lists.

use std::cmp::Reverse;

use anyhow::{Result, bail, ensure};
use oci_spec::image::{
    ANNOTATION_REF_NAME, Arch, Descriptor, Digest, ImageIndex, ImageManifest, Os, Platform,
    SCHEMA_VERSION,
};
use serde_json::{Value, json};

use super::config::ImageConfig;
use super::json;
use crate::base::text;

pub struct ImageRequest<'a> {
    pub tag: Option<&'a str>,
    /// `os/architecture[/variant]`.
    pub platform: Option<&'a str>,
    /// The architecture taken from a multi-platform image where none is asked for.
    pub preferred: &'a str,
}

/// Told apart by their fields, since the media type is optional.
pub enum ImageDocument {
    Index(Box<ImageIndex>),
    Manifest(Box<ImageManifest>),
    /// Such as a manifest of Docker's schema 1.
    Other,
}

impl ImageDocument {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut document = Value::Object(json::parse(bytes)?);
        json::fill(&mut document, "schemaVersion", SCHEMA_VERSION);
        json::fill(&mut document, "layers", json!([]));
        for field in ["manifests", "layers", "config", "subject"] {
            match document.get_mut(field) {
                Some(Value::Array(descriptors)) => {
                    for descriptor in descriptors {
                        repair_descriptor(descriptor)?;
                    }
                }
                Some(descriptor) => repair_descriptor(descriptor)?,
                None => {}
            }
        }
        Ok(match (&document["manifests"], &document["config"]) {
            (Value::Null, Value::Null) => Self::Other,
            (Value::Null, _) => Self::Manifest(json::convert(document)?),
            _ => Self::Index(json::convert(document)?),
        })
    }
}

/// Only the digest is needed: a blob's own bytes tell its type and size.
fn repair_descriptor(descriptor: &mut Value) -> Result<()> {
    json::fill(descriptor, "mediaType", "");
    json::fill(descriptor, "size", 0);
    if let Some(platform) = descriptor.get_mut("platform") {
        json::fill(platform, "os", "");
        json::fill(platform, "architecture", "");
    }
    // The crate's own complaint would not quote it.
    if let Some(digest) = descriptor["digest"].as_str() {
        ensure!(
            digest.parse::<Digest>().is_ok(),
            "`{digest}` is not a SHA-256 or SHA-512 digest"
        );
    }
    Ok(())
}

fn names(descriptor: &Descriptor) -> impl Iterator<Item = &String> {
    let keys = [ANNOTATION_REF_NAME, "io.containerd.image.name"];
    keys.into_iter()
        .filter_map(|key| descriptor.annotations().as_ref()?.get(key))
}

/// Whether a full name such as `docker.io/library/app:1` answers to `1`, `app:1` or itself.
pub fn answers_to(name: &str, tag: &str) -> bool {
    name.strip_suffix(tag)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']))
}

/// The numbers in a platform's variant, such as `v8.2`, by which variants are ordered.
fn level(platform: &Platform) -> Vec<u64> {
    match platform.variant() {
        Some(variant) if !variant.is_empty() => text::numbers(variant),
        _ if *platform.architecture() == Arch::ARM64 => vec![8],
        _ => vec![1],
    }
}

/// As in containerd, a machine of one variant also runs the images for those below it.
fn runs_on(image: &Platform, machine: &Platform) -> bool {
    let is_low_enough = machine.variant().is_none() || level(image) <= level(machine);
    *image.os() == Os::Linux && image.architecture() == machine.architecture() && is_low_enough
}

fn platform_name(platform: &Platform) -> String {
    let variant = platform
        .variant()
        .as_ref()
        .map(|variant| format!("/{variant}"))
        .unwrap_or_default();
    format!("{}/{}{variant}", platform.os(), platform.architecture())
}

impl ImageRequest<'_> {
    /// The platform that is asked for, or else the preferred one.
    pub fn wanted(&self) -> Platform {
        let text = self.platform.unwrap_or(self.preferred);
        let mut parts = text.strip_prefix("linux/").unwrap_or(text).split('/');
        let architecture = match parts.next() {
            Some("x86_64") => "amd64",
            Some("aarch64") => "arm64",
            other => other.unwrap_or_default(),
        };
        let mut wanted = Platform::default();
        wanted
            .set_os(Os::Linux)
            .set_architecture(architecture.into())
            .set_variant(parts.next().map(Into::into));
        wanted
    }

    pub fn is_met_by(&self, config: &ImageConfig) -> bool {
        runs_on(&config.platform(), &self.wanted())
    }

    pub fn check_platform(&self, config: &ImageConfig) -> Result<()> {
        ensure!(
            *config.os() == Os::Linux,
            "it is an image for {}, and only Linux is supported",
            config.os()
        );
        match self.platform {
            Some(wanted) if !self.is_met_by(config) => {
                bail!(
                    "it has no {wanted} image, only {}",
                    platform_name(&config.platform())
                )
            }
            _ => Ok(()),
        }
    }
}

pub fn choose_tag(listed: Vec<Descriptor>, tag: Option<&str>) -> Result<Vec<Descriptor>> {
    let mut tags: Vec<String> = listed
        .iter()
        .filter_map(|entry| names(entry).next().cloned())
        .collect();
    tags.sort();
    tags.dedup();
    let one_image = listed
        .iter()
        .all(|entry| entry.digest() == listed[0].digest());
    let wanted = match tag {
        Some(tag) => tag,
        None if tags.len() <= 1 || one_image => return Ok(listed),
        None if tags.iter().any(|name| name == "latest") => "latest",
        None => bail!(
            "it holds several images; add one of these tags after a colon: {}",
            text::list(&tags, 10)
        ),
    };
    let chosen: Vec<_> = listed
        .into_iter()
        .filter(|entry| has_tag(entry, wanted))
        .collect();
    if !chosen.is_empty() {
        return Ok(chosen);
    }
    if tags.is_empty() {
        bail!("it has no tag `{wanted}`, nor any other");
    }
    bail!("it has no tag `{wanted}`, only {}", text::list(&tags, 10))
}

/// A digest serves as a tag too.
fn has_tag(entry: &Descriptor, tag: &str) -> bool {
    entry.digest().as_ref() == tag || names(entry).any(|name| answers_to(name, tag))
}

pub fn choose_platform(mut listed: Vec<Descriptor>, request: &ImageRequest) -> Result<Descriptor> {
    // Attestations are listed as unknown/unknown.
    listed.retain(|entry| {
        entry
            .platform()
            .as_ref()
            .is_none_or(|platform| *platform.os() != Os::from("unknown"))
    });
    let best = best_fit(&listed, &request.wanted())
        .or_else(|| listed.iter().find(|entry| entry.platform().is_none()));
    if let Some(entry) = best {
        return Ok(entry.clone());
    }
    if let [only] = &listed[..]
        && request.platform.is_none()
    {
        return Ok(only.clone());
    }
    let offered: Vec<String> = listed
        .iter()
        .filter_map(|entry| entry.platform().as_ref().map(platform_name))
        .collect();
    ensure!(!offered.is_empty(), "its index lists no image");
    let wanted = request.platform.unwrap_or(request.preferred);
    bail!(
        "it has no {wanted} image; choose one with --platform: {}",
        text::list(&offered, 12)
    )
}

/// Of the images that run on `machine`, the nearest to the variant that it names, or else the most basic.
fn best_fit<'d>(listed: &'d [Descriptor], machine: &Platform) -> Option<&'d Descriptor> {
    let runnable = listed.iter().filter(|entry| {
        entry
            .platform()
            .as_ref()
            .is_some_and(|platform| runs_on(platform, machine))
    });
    if machine.variant().is_some() {
        // Not `max_by_key`, which would take the last of equals.
        runnable.min_by_key(|entry| Reverse(entry.platform().as_ref().map(level)))
    } else {
        runnable.min_by_key(|entry| entry.platform().as_ref().map(level))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIGEST: &str = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

    fn parse(document: &Value) -> Result<ImageDocument> {
        ImageDocument::parse(document.to_string().as_bytes())
    }

    #[test]
    fn what_oci_spec_refuses_is_repaired() {
        let whole = json!({ "mediaType": "any", "size": 1, "digest": DIGEST });
        for manifest in [
            json!({ "schemaVersion": 2, "config": whole, "layers": null }),
            json!({ "config": whole, "layers": [] }),
            json!({ "schemaVersion": 2, "config": { "size": 1, "digest": DIGEST }, "layers": [] }),
            json!({ "schemaVersion": 2, "config": whole, "layers": [{ "mediaType": "any", "digest": DIGEST }] }),
        ] {
            assert!(
                serde_json::from_value::<ImageManifest>(manifest.clone()).is_err(),
                "{manifest}"
            );
            assert!(
                matches!(parse(&manifest), Ok(ImageDocument::Manifest(read)) if read.config().digest().as_ref() == DIGEST)
            );
        }
        let mut entry = whole;
        entry["platform"] = json!({});
        let index = json!({ "schemaVersion": 2, "manifests": [entry] });
        assert!(serde_json::from_value::<ImageIndex>(index.clone()).is_err());
        assert!(
            matches!(parse(&index), Ok(ImageDocument::Index(read)) if read.manifests().len() == 1)
        );
    }

    #[test]
    fn a_digest_that_is_none_is_quoted() {
        let error = parse(&json!({ "manifests": [{ "digest": "sha256:../../x" }] }))
            .err()
            .unwrap();
        assert_eq!(
            error.to_string(),
            "`sha256:../../x` is not a SHA-256 or SHA-512 digest"
        );
    }
}
