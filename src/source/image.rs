//! From an index or a manifest to one platform's configuration and layers, whatever holds the blobs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use oci_spec::image::Descriptor;
use rayon::prelude::*;

use super::blob::Blob;
use super::config::ImageConfig;
use super::digest::Digest;
use super::manifest::{ImageDocument, ImageRequest, choose_platform, choose_tag};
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
    pub config: ImageConfig,
    pub layers: Vec<T>,
    /// The size of the layers together, where they are compressed as a registry holds them.
    pub compressed_bytes: Option<u64>,
}

/// Holds blobs by digest.
pub trait Store<T>: Sync {
    fn manifest(&self, digest: &Digest) -> Result<Vec<u8>>;

    fn config(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.manifest(digest)
    }

    fn layer(&self, digest: &Digest, size: u64) -> Result<T>;
}

/// A layer that has not been read yet.
pub struct LayerRef<K> {
    /// What its store knows it by: a digest, or a file's name.
    pub key: K,
    pub size: u64,
}

fn digest_of(descriptor: &Descriptor) -> Result<Digest> {
    Digest::parse(descriptor.digest().as_ref())
}

/// Follows `root`, an index or a manifest, down to one image.
pub fn choose<T>(
    store: &dyn Store<T>,
    root: &[u8],
    request: &ImageRequest,
) -> Result<Image<LayerRef<Digest>>> {
    let mut document = ImageDocument::parse(root)?;
    let mut digest = Digest::of(root);
    for depth in 0.. {
        let ImageDocument::Index(index) = &document else {
            break;
        };
        ensure!(
            depth < limits::NESTING,
            "its indexes nest deeper than the limit of {}",
            limits::NESTING
        );
        let mut listed = index.manifests().clone();
        if depth == 0 {
            listed = choose_tag(listed, request.tag)?;
        }
        digest = digest_of(&choose_platform(listed, request)?)?;
        let next = store
            .manifest(&digest)
            .and_then(|bytes| ImageDocument::parse(&bytes));
        document = next.with_context(|| format!("manifest {digest}"))?;
    }
    let ImageDocument::Manifest(manifest) = document else {
        bail!(
            "manifest {digest} names no configuration; it is not an OCI or Docker schema 2 image"
        );
    };
    let config_digest = digest_of(manifest.config())?;
    let config = store
        .config(&config_digest)
        .and_then(|bytes| ImageConfig::parse(&bytes));
    let config = config.with_context(|| format!("configuration {config_digest}"))?;
    request.check_platform(&config)?;
    let layers: Vec<_> = manifest
        .layers()
        .iter()
        .map(|layer| {
            Ok(LayerRef {
                key: digest_of(layer)?,
                size: layer.size(),
            })
        })
        .collect::<Result<_>>()?;
    let mut descriptors = manifest.layers().iter();
    let is_compressed = !descriptors.any(|layer| layer.media_type().to_string().ends_with(".tar"));
    let stored = layers
        .iter()
        .map(|layer| layer.size)
        .fold(0, u64::saturating_add);
    Ok(Image {
        compressed_bytes: is_compressed.then_some(stored),
        digest: digest.to_string(),
        config,
        layers,
    })
}

impl Image<LayerRef<Digest>> {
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
            compressed_bytes: self.compressed_bytes,
            layers,
        })
    }
}

/// Reads each distinct layer once, in parallel and largest first.
pub fn consume_all<K: Clone + PartialEq + Sync + std::fmt::Display, C: Consumer>(
    layers: &[LayerRef<K>],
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
    let mut distinct: Vec<usize> = (0..layers.len())
        .filter(|index| first_with_same_key(layers, *index) == *index)
        .collect();
    distinct.sort_by_key(|index| std::cmp::Reverse(layers[*index].size));
    for index in &distinct {
        consumer.expect(layers[*index].size);
    }
    let queue = LayerQueue(Mutex::new(distinct.into()));
    let done: BTreeMap<usize, C::Output> = (0..AT_ONCE)
        .into_par_iter()
        .with_max_len(1)
        .flat_map_iter(|_| std::iter::from_fn(|| queue.pop()))
        .map(|index| {
            let LayerRef { key, size } = &layers[index];
            let output = read(key, *size)
                .inspect_err(|_| queue.clear())
                .with_context(|| format!("layer {} ({key})", index + 1))?;
            Ok((index, output))
        })
        .collect::<Result<_>>()?;
    Ok((0..layers.len())
        .filter_map(|index| done.get(&first_with_same_key(layers, index)).cloned())
        .collect())
}

fn first_with_same_key<K: PartialEq>(layers: &[LayerRef<K>], index: usize) -> usize {
    layers
        .iter()
        .position(|layer| layer.key == layers[index].key)
        .unwrap_or(index)
}

/// The indexes of the layers that no worker has started on.
struct LayerQueue(Mutex<VecDeque<usize>>);

impl LayerQueue {
    fn pop(&self) -> Option<usize> {
        self.0.lock().ok()?.pop_front()
    }

    /// Once a layer has failed, no other is worth starting.
    fn clear(&self) {
        if let Ok(mut waiting) = self.0.lock() {
            waiting.clear();
        }
    }
}
