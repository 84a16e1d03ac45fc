//! The pulling half of a registry, with one repository.

use std::collections::BTreeMap;

use serde_json::Value;

use super::files::{Files, Node};
use super::http::{Reply, Request, Server};
use super::image::Image;
use super::oci::{Packed, Store, gzip, sha256};

pub const REPOSITORY: &str = "works/press";

/// With its top layer gzipped.
pub fn packed(image: &Image) -> Packed {
    Packed::new(image).compress_top("+gzip", gzip)
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}

pub fn top_digest(image: &Image) -> String {
    digest(&packed(image).layers.last().unwrap().blob)
}

#[derive(Clone, Default)]
pub struct Repository {
    /// Manifests too, by digest.
    pub blobs: BTreeMap<String, Vec<u8>>,
    pub tags: BTreeMap<String, String>,
}

impl Repository {
    /// The image has the tag `1`.
    pub fn holding(image: &Image) -> Self {
        Self::default().with("1", |store| store.image(&packed(image)))
    }

    /// `fill` returns the descriptor of what `tag` stands for.
    pub fn with(mut self, tag: &str, fill: impl FnOnce(&mut Store) -> Value) -> Self {
        let mut store = Store::default();
        self.tags.insert(
            tag.to_owned(),
            fill(&mut store)["digest"].as_str().unwrap().to_owned(),
        );
        let Files(files) = store.finish(&[]);
        for (path, node) in files {
            if let (true, Node::File(bytes)) = (path.starts_with("blobs/"), node) {
                self.blobs.insert(digest(&bytes), bytes.to_vec());
            }
        }
        self
    }

    /// What the last part of the request's path names.
    pub fn content(&self, request: &Request) -> Option<&[u8]> {
        let name = request.path.rsplit('/').next()?.split('?').next()?;
        self.blobs
            .get(self.tags.get(name).map_or(name, String::as_str))
            .map(Vec::as_slice)
    }

    pub fn answer(&self, request: &Request) -> Reply {
        let Some(bytes) = self.content(request) else {
            return Reply::status(404);
        };
        let range = request
            .header("range")
            .and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-'));
        match range.map(|start| start.parse::<usize>().unwrap()) {
            Some(start) => Reply::new(206, &bytes[start..]).header(
                "Content-Range",
                &format!("bytes {start}-{}/{}", bytes.len() - 1, bytes.len()),
            ),
            None => Reply::new(200, bytes),
        }
    }

    pub fn serve(self) -> Server {
        self.serve_with(Self::answer)
    }

    pub fn serve_with(
        self,
        handler: impl Fn(&Self, &Request) -> Reply + Send + Sync + 'static,
    ) -> Server {
        Server::start(move |request| handler(&self, request))
    }
}

impl Server {
    /// The name of the image with the tag `1`.
    pub fn image(&self) -> String {
        self.name(":1")
    }

    pub fn name(&self, version: &str) -> String {
        format!("{}/{REPOSITORY}{version}", self.address)
    }
}
