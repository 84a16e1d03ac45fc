//! Images as they are stored: blobs, manifests, indexes and docker archives.

use std::io::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Scratch;
use super::files::Files;
use super::image::Image;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn blob_path(bytes: &[u8]) -> String {
    format!("blobs/sha256/{}", sha256(bytes))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// An image whose layers have become bytes.
pub struct Packed {
    pub config: Value,
    pub layers: Vec<Layer>,
}

pub struct Layer {
    pub media_type: String,
    pub blob: Vec<u8>,
}

impl Packed {
    pub fn new(image: &Image) -> Self {
        Self::from_tars(image, image.layers.iter().map(Files::tar).collect())
    }

    /// The settings of `image` over other layers.
    pub fn from_tars(image: &Image, tars: Vec<Vec<u8>>) -> Self {
        let env: Vec<_> = image
            .env
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        let diff_ids: Vec<_> = tars
            .iter()
            .map(|tar| format!("sha256:{}", sha256(tar)))
            .collect();
        let config = json!({
            "os": "linux",
            "architecture": "amd64",
            "rootfs": { "type": "layers", "diff_ids": diff_ids },
            "config": { "Entrypoint": image.entrypoint, "Env": env },
        });
        Self {
            config,
            layers: tars
                .into_iter()
                .map(|blob| Layer {
                    media_type: LAYER.to_owned(),
                    blob,
                })
                .collect(),
        }
    }

    /// Compresses the top layer and appends `suffix` to its media type.
    pub fn compress_top(mut self, suffix: &str, compress: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        let top = self.layers.last_mut().unwrap();
        top.blob = compress(&top.blob);
        top.media_type += suffix;
        self
    }

    pub fn layout(&self, scratch: &Scratch) -> String {
        scratch.folder("oci", &Store::holding(self))
    }

    /// `docker save` before Docker 25: a folder per layer, whose `layer.tar` may link to another's.
    pub fn old_docker_archive(&self) -> Files {
        let config = self.config.to_string();
        let config_name = format!("{}.json", sha256(config.as_bytes()));
        let mut files = Files::new().file(&config_name, config);
        let mut listed = Vec::new();
        for layer in &self.layers {
            let real = sha256(&layer.blob);
            let alias = sha256(real.as_bytes());
            listed.push(format!("{alias}/layer.tar"));
            files = files
                .symlink(
                    &format!("{alias}/layer.tar"),
                    &format!("../{real}/layer.tar"),
                )
                .file(&format!("{real}/VERSION"), "1.0")
                .file(&format!("{real}/layer.tar"), &layer.blob);
        }
        files
            .file("manifest.json", docker_manifest(&config_name, &listed))
            .with_parents()
    }

    /// `docker save` since Docker 25: an OCI layout with a `manifest.json` beside its index.
    pub fn new_docker_archive(&self) -> Files {
        let layers: Vec<_> = self
            .layers
            .iter()
            .map(|layer| blob_path(&layer.blob))
            .collect();
        let manifest = docker_manifest(&blob_path(self.config.to_string().as_bytes()), &layers);
        Store::holding(self).file("manifest.json", manifest)
    }
}

fn docker_manifest(config: &str, layers: &[String]) -> String {
    json!([{ "Config": config, "RepoTags": ["sample:latest"], "Layers": layers }]).to_string()
}

/// An OCI layout in the making. Each method that adds something returns its descriptor.
#[derive(Default)]
pub struct Store(Files);

impl Store {
    pub fn holding(image: &Packed) -> Files {
        let mut store = Self::default();
        let manifest = tagged(store.image(image), "latest");
        store.finish(&[manifest])
    }

    pub fn blob(&mut self, media_type: &str, bytes: &[u8]) -> Value {
        let digest = sha256(bytes);
        let path = format!("blobs/sha256/{digest}");
        if self.0.0.iter().all(|(stored, _)| *stored != path) {
            self.0 = std::mem::take(&mut self.0).file(&path, bytes);
        }
        json!({ "mediaType": media_type, "size": bytes.len(), "digest": format!("sha256:{digest}") })
    }

    pub fn image(&mut self, image: &Packed) -> Value {
        let config = self.blob(CONFIG, image.config.to_string().as_bytes());
        let layers: Vec<_> = image
            .layers
            .iter()
            .map(|layer| self.blob(&layer.media_type, &layer.blob))
            .collect();
        let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers });
        self.blob(MANIFEST, manifest.to_string().as_bytes())
    }

    pub fn index(&mut self, manifests: &[Value]) -> Value {
        self.blob(INDEX, index_text(manifests).as_bytes())
    }

    /// The index goes after the blobs, as in real archives.
    pub fn finish(self, manifests: &[Value]) -> Files {
        let marker = json!({ "imageLayoutVersion": "1.0.0" }).to_string();
        self.0
            .file("index.json", index_text(manifests))
            .file("oci-layout", marker)
            .with_parents()
    }
}

fn index_text(manifests: &[Value]) -> String {
    json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": manifests }).to_string()
}

pub fn tagged(mut descriptor: Value, tag: &str) -> Value {
    descriptor["annotations"]["org.opencontainers.image.ref.name"] = tag.into();
    descriptor
}

pub fn for_platform(mut descriptor: Value, os: &str, architecture: &str) -> Value {
    descriptor["platform"] = json!({ "os": os, "architecture": architecture });
    descriptor
}
