//! From an index or a manifest to one platform's configuration and layers, whatever holds the blobs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use oci_spec::image::Descriptor;
use rayon::prelude::*;

use super::blob::Blob;
use super::config::Config;
use super::digest::Digest;
use super::manifest::{Document, Request, choose_platform, choose_tag};
use crate::base::limits;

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

pub struct Image<T> {
    /// Of the manifest, or of the configuration where there is no manifest.
    pub digest: String,
    pub config: Config,
    pub layers: Vec<T>,
}

/// Holds blobs by digest.
pub trait Store<T>: Sync {
    fn manifest(&self, digest: &Digest) -> Result<Vec<u8>>;

    fn config(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.manifest(digest)
    }

    fn layer(&self, digest: &Digest, size: u64) -> Result<T>;
}

/// Follows `root`, an index or a manifest, down to one image, whose layers are given by digest and size.
pub fn choose<T>(
    store: &dyn Store<T>,
    root: &[u8],
    request: &Request,
) -> Result<Image<(Digest, u64)>> {
    let digest_of = |descriptor: &Descriptor| Digest::parse(descriptor.digest().as_ref());
    let (mut document, mut digest) = (Document::parse(root)?, Digest::of(root));
    for depth in 0.. {
        let Document::Index(index) = &document else {
            break;
        };
        ensure!(
            depth < limits::NESTING,
            "its indexes nest deeper than the limit of {}",
            limits::NESTING
        );
        let listed = index.manifests().clone();
        let listed = if depth == 0 {
            choose_tag(listed, request.tag)?
        } else {
            listed
        };
        digest = digest_of(&choose_platform(listed, request)?)?;
        let next = store
            .manifest(&digest)
            .and_then(|bytes| Document::parse(&bytes));
        document = next.with_context(|| format!("manifest {digest}"))?;
    }
    let Document::Manifest(manifest) = document else {
        bail!(
            "manifest {digest} names no configuration; it is not an OCI or Docker schema 2 image"
        );
    };
    let config_digest = digest_of(manifest.config())?;
    let config = store
        .config(&config_digest)
        .and_then(|bytes| Config::parse(&bytes));
    let config = config.with_context(|| format!("configuration {config_digest}"))?;
    request.check_platform(&config)?;
    let layers: Vec<_> = manifest
        .layers()
        .iter()
        .map(|layer| Ok((digest_of(layer)?, layer.size())))
        .collect::<Result<_>>()?;
    Ok(Image {
        digest: digest.to_string(),
        config,
        layers,
    })
}

impl Image<(Digest, u64)> {
    pub fn consume<C: Consumer>(
        self,
        store: &dyn Store<C::Output>,
        consumer: &C,
    ) -> Result<Image<C::Output>> {
        let layers = consume_all(&self.layers, consumer, |digest, size| {
            store.layer(digest, size)
        })?;
        Ok(Image {
            digest: self.digest,
            config: self.config,
            layers,
        })
    }
}

/// Reads each distinct layer once, in parallel and largest first.
pub fn consume_all<K: Clone + PartialEq + Sync + std::fmt::Display, C: Consumer>(
    layers: &[(K, u64)],
    consumer: &C,
    read: impl Fn(&K, u64) -> Result<C::Output> + Sync,
) -> Result<Vec<C::Output>> {
    /// Each holds buffers and threads, so this bounds memory on machines with many cores.
    const AT_ONCE: usize = 6;
    ensure!(
        layers.len() <= limits::LAYERS,
        "it has more than the limit of {} layers",
        limits::LAYERS
    );
    let first_like = |index: usize| {
        layers
            .iter()
            .position(|layer| layer.0 == layers[index].0)
            .unwrap_or(index)
    };
    let mut distinct: Vec<usize> = (0..layers.len())
        .filter(|index| first_like(*index) == *index)
        .collect();
    distinct.sort_by_key(|index| std::cmp::Reverse(layers[*index].1));
    distinct
        .iter()
        .for_each(|index| consumer.expect(layers[*index].1));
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
    let done: BTreeMap<usize, C::Output> = workers
        .flat_map_iter(|_| std::iter::from_fn(next).map(one))
        .collect::<Result<_>>()?;
    Ok((0..layers.len())
        .filter_map(|index| done.get(&first_like(index)).cloned())
        .collect())
}
