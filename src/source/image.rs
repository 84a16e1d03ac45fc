//! From an index or a manifest to one platform's configuration and layers, whatever holds the blobs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Blob, Digest};
use crate::{limits, text};

/// Turns a layer's stream into whatever the caller needs of it.
pub trait Consumer: Sync {
    type Output: Clone + Send + Sync;

    /// Says how many more stored bytes are about to be read.
    fn expect(&self, _bytes: u64) {}

    fn consume(&self, layer: Blob) -> Result<Self::Output>;

    /// What an earlier run made of the layer with this digest.
    fn known(&self, _layer: &Digest) -> Option<Self::Output> {
        None
    }

    /// Tells the digest of a layer that was consumed before its digest was known.
    fn keep(&self, _layer: &Digest, _output: &Self::Output) {}

    fn known_config(&self, _image: &Digest) -> Option<Vec<u8>> {
        None
    }

    fn keep_config(&self, _image: &Digest, _config: &[u8]) {}
}

pub struct Request<'a> {
    pub tag: Option<&'a str>,
    /// `os/architecture[/variant]`.
    pub platform: Option<&'a str>,
    /// The architecture taken from a multi-platform image where none is asked for.
    pub preferred: &'a str,
}

pub struct Image<T> {
    /// Of the manifest, or of the configuration where there is no manifest.
    pub digest: String,
    pub config: Config,
    pub layers: Vec<T>,
}

/// Engines write `null` for an empty list, so everything is optional.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Config {
    #[serde(alias = "Architecture")]
    pub architecture: String,
    #[serde(alias = "Os")]
    pub os: String,
    #[serde(alias = "Config")]
    pub config: Option<Settings>,
    #[serde(alias = "RootFS")]
    rootfs: Option<RootFs>,
    history: Option<Vec<History>>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Settings {
    pub env: Option<Vec<String>>,
    pub working_dir: Option<String>,
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
struct RootFs {
    #[serde(alias = "Layers")]
    diff_ids: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
struct History {
    created_by: Option<String>,
    empty_layer: Option<bool>,
}

impl Config {
    /// The digest of each layer's plain tar stream.
    pub fn diff_ids(&self) -> &[String] {
        self.rootfs.as_ref().and_then(|rootfs| rootfs.diff_ids.as_deref()).unwrap_or_default()
    }

    /// The build step behind each layer, where the image tells.
    pub fn steps(&self) -> Vec<String> {
        let steps = self.history.iter().flatten().filter(|step| step.empty_layer != Some(true));
        steps.map(|step| step.created_by.clone().unwrap_or_default()).collect()
    }

    pub fn check_platform(&self, request: &Request) -> Result<()> {
        ensure!(
            matches!(self.os.as_str(), "linux" | ""),
            "it is an image for {}, and only Linux is supported",
            self.os
        );
        let own = Platform { os: "linux".to_owned(), architecture: self.architecture.clone(), variant: None };
        match request.platform {
            Some(wanted) if !own.is(wanted) => bail!("it has no {wanted} image, only {own}"),
            _ => Ok(()),
        }
    }
}

/// An index has `manifests`; a manifest has `config` and `layers`.
#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Clone, Deserialize)]
struct Descriptor {
    digest: String,
    #[serde(default)]
    size: u64,
    platform: Option<Platform>,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Deserialize)]
struct Platform {
    #[serde(default)]
    os: String,
    #[serde(default)]
    architecture: String,
    variant: Option<String>,
}

impl Platform {
    fn is(&self, wanted: &str) -> bool {
        let mut parts = wanted.strip_prefix("linux/").unwrap_or(wanted).split('/');
        let architecture = match parts.next() {
            Some("x86_64") => "amd64",
            Some("aarch64") => "arm64",
            other => other.unwrap_or_default(),
        };
        let variant_fits = parts.next().zip(self.variant.as_deref()).is_none_or(|(wanted, own)| wanted == own);
        self.os == "linux" && self.architecture == architecture && variant_fits
    }
}

impl std::fmt::Display for Platform {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}

impl Descriptor {
    fn names(&self) -> impl Iterator<Item = &String> {
        let keys = ["org.opencontainers.image.ref.name", "io.containerd.image.name"];
        keys.into_iter().filter_map(|key| self.annotations.as_ref()?.get(key))
    }
}

/// Whether a full name such as `docker.io/library/app:1` answers to `1`, `app:1` or itself.
pub fn answers_to(name: &str, tag: &str) -> bool {
    name.strip_suffix(tag).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']))
}

/// Holds blobs by digest.
pub trait Store<T>: Sync {
    fn manifest(&self, digest: &Digest) -> Result<Vec<u8>>;

    fn config(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.manifest(digest)
    }

    fn layer(&self, digest: &Digest, size: u64) -> Result<T>;
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    serde_json::from_slice(bytes).context("it is not the JSON that an image holds there")
}

/// Follows `root`, an index or a manifest, down to one image and consumes its layers.
pub fn read<C: Consumer>(
    store: &dyn Store<C::Output>,
    root: &[u8],
    request: &Request,
    consumer: &C,
) -> Result<Image<C::Output>> {
    let (mut document, mut digest): (Document, _) = (parse_json(root)?, Digest::of(root));
    for depth in 0.. {
        let Some(listed) = document.manifests.take() else { break };
        ensure!(depth < limits::NESTING, "its indexes nest deeper than the limit of {}", limits::NESTING);
        let listed = if depth == 0 { choose_tag(listed, request.tag)? } else { listed };
        digest = Digest::parse(&choose_platform(listed, request)?.digest)?;
        document =
            store.manifest(&digest).and_then(|b| parse_json(&b)).with_context(|| format!("manifest {digest}"))?;
    }
    let (Some(config), layers) = (document.config, document.layers.unwrap_or_default()) else {
        bail!("manifest {digest} names no configuration; it is not an OCI or Docker schema 2 image");
    };
    let config_digest = Digest::parse(&config.digest)?;
    let config = store.config(&config_digest).and_then(|bytes| parse_json::<Config>(&bytes));
    let config = config.with_context(|| format!("configuration {config_digest}"))?;
    config.check_platform(request)?;
    let layers: Vec<_> = layers.iter().map(|l| Ok((Digest::parse(&l.digest)?, l.size))).collect::<Result<_>>()?;
    let layers = consume_all(&layers, consumer, |digest, size| store.layer(digest, size))?;
    Ok(Image { digest: digest.to_string(), config, layers })
}

/// Reads each distinct layer once, in parallel and largest first.
pub fn consume_all<K: Clone + PartialEq + Sync + std::fmt::Display, C: Consumer>(
    layers: &[(K, u64)],
    consumer: &C,
    read: impl Fn(&K, u64) -> Result<C::Output> + Sync,
) -> Result<Vec<C::Output>> {
    /// Each holds two pipes, so this bounds memory on machines with many cores.
    const AT_ONCE: usize = 6;
    ensure!(layers.len() <= limits::LAYERS, "it has more than the limit of {} layers", limits::LAYERS);
    let first_like = |index: usize| layers.iter().position(|layer| layer.0 == layers[index].0).unwrap_or(index);
    let mut distinct: Vec<usize> = (0..layers.len()).filter(|index| first_like(*index) == *index).collect();
    distinct.sort_by_key(|index| std::cmp::Reverse(layers[*index].1));
    distinct.iter().for_each(|index| consumer.expect(layers[*index].1));
    let queue = std::sync::Mutex::new(distinct.into_iter());
    let next = || queue.lock().ok()?.next();
    let one = |index: usize| {
        let (name, size) = &layers[index];
        let output = read(name, *size).with_context(|| format!("layer {} ({name})", index + 1));
        if let (Err(_), Ok(mut queue)) = (&output, queue.lock()) {
            queue.by_ref().for_each(drop);
        }
        Ok((index, output?))
    };
    let workers = (0..AT_ONCE).into_par_iter().with_max_len(1);
    let done: BTreeMap<usize, C::Output> =
        workers.flat_map_iter(|_| std::iter::from_fn(next).map(one)).collect::<Result<_>>()?;
    Ok((0..layers.len()).filter_map(|index| done.get(&first_like(index)).cloned()).collect())
}

fn choose_tag(listed: Vec<Descriptor>, tag: Option<&str>) -> Result<Vec<Descriptor>> {
    let mut tags: Vec<String> = listed.iter().filter_map(|entry| entry.names().next().cloned()).collect();
    tags.sort();
    tags.dedup();
    let one_image = listed.iter().all(|entry| entry.digest == listed[0].digest);
    let wanted = match tag {
        Some(tag) => tag,
        None if tags.len() <= 1 || one_image => return Ok(listed),
        None if tags.iter().any(|name| name == "latest") => "latest",
        None => bail!("it holds several images; add one of these tags after a colon: {}", text::list(&tags, 10)),
    };
    let fits = |entry: &Descriptor| entry.digest == wanted || entry.names().any(|name| answers_to(name, wanted));
    let chosen: Vec<_> = listed.into_iter().filter(fits).collect();
    match (chosen.is_empty(), tags.is_empty()) {
        (true, true) => bail!("it has no tag `{wanted}`, nor any other"),
        (true, false) => bail!("it has no tag `{wanted}`, only {}", text::list(&tags, 10)),
        _ => Ok(chosen),
    }
}

fn choose_platform(mut listed: Vec<Descriptor>, request: &Request) -> Result<Descriptor> {
    // Attestations are listed as unknown/unknown.
    listed.retain(|entry| entry.platform.as_ref().is_none_or(|platform| platform.os != "unknown"));
    let wanted = request.platform.unwrap_or(request.preferred);
    let exact = listed.iter().find(|entry| entry.platform.as_ref().is_some_and(|platform| platform.is(wanted)));
    let unlabelled = || listed.iter().find(|entry| entry.platform.is_none());
    let only = || listed.first().filter(|_| listed.len() == 1 && request.platform.is_none());
    let offered: Vec<String> = listed.iter().filter_map(|entry| Some(entry.platform.as_ref()?.to_string())).collect();
    match exact.or_else(unlabelled).or_else(only) {
        Some(entry) => Ok(entry.clone()),
        None if offered.is_empty() => bail!("its index lists no image"),
        None => bail!("it has no {wanted} image; choose one with --platform: {}", text::list(&offered, 12)),
    }
}
