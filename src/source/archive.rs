//! OCI and docker archives. Their index comes after the blobs, so a stream's layers are consumed before it is known
//! whether they are wanted.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::blob::{Blob, read_small};
use super::compression::{Compression, unpacked};
use super::config::ImageConfig;
use super::digest::{Digest, Verified};
use super::image::{self, Consumer, Image, LayerRef, Store};
use super::json;
use super::manifest::{ImageRequest, answers_to};
use super::slice::Slice;
use super::tar::{self, MemberKind};
use crate::base::{limits, paths, text};

enum ArchiveItem<T> {
    Link(String),
    /// In a file that can be read at will.
    Stored(Slice),
    Small(Vec<u8>),
    /// Neither a layer nor small, as an attestation may be. It streamed past with this limit.
    Large(u64),
    /// A layer that has streamed past.
    Consumed {
        output: Mutex<Result<T>>,
        digest: Digest,
        compression: Compression,
    },
}

struct Archive<'a, C: Consumer> {
    items: HashMap<String, ArchiveItem<C::Output>>,
    consumer: &'a C,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

pub fn read_archive<C: Consumer>(
    file: Slice,
    request: &ImageRequest,
    consumer: &C,
) -> Result<Image<C::Output>> {
    let head = file.head(512)?;
    ensure!(!head.is_empty(), "it is empty");
    if Compression::sniff(&head) != Compression::None {
        return read_stream(file, request, consumer);
    }
    let mut archive = Archive {
        items: HashMap::new(),
        consumer,
    };
    let mut reader = tar::TarReader::new(file.clone());
    while let Some(member) = reader.next_member()? {
        if reader.is_sparse() {
            return read_stream(file, request, consumer);
        }
        let item = link(&member)
            .unwrap_or_else(|| ArchiveItem::Stored(file.part(member.offset, member.size)));
        archive.items.insert(member.path, item);
    }
    archive.read(request)
}

pub fn read_stream<C: Consumer>(
    stream: impl Read + Send,
    request: &ImageRequest,
    consumer: &C,
) -> Result<Image<C::Output>> {
    let mut archive = Archive {
        items: HashMap::new(),
        consumer,
    };
    unpacked(stream, &|_| {}, |plain| {
        let mut reader = tar::TarReader::new(plain);
        let mut kept = 0;
        while let Some(member) = reader.next_member()? {
            let item = match link(&member) {
                Some(link) => link,
                None if matches!(member.kind, MemberKind::File) => {
                    // Many large ones must not crowd out the manifests.
                    let limit = if kept < limits::METADATA / 2 {
                        limits::MANIFEST
                    } else {
                        1 << 20
                    };
                    take(&mut reader, &member, limit, consumer)
                        .with_context(|| member.path[1..].to_owned())?
                }
                None => continue,
            };
            if let ArchiveItem::Small(bytes) = &item {
                kept += bytes.len() as u64;
            }
            ensure!(
                kept <= limits::METADATA,
                "it holds too much besides layers to be an OCI or docker archive"
            );
            archive.items.insert(member.path, item);
        }
        Ok(())
    })?;
    ensure!(!archive.items.is_empty(), "it is empty");
    archive.read(request)
}

fn link<T>(member: &tar::Member) -> Option<ArchiveItem<T>> {
    match &member.kind {
        MemberKind::Symlink(target) => Some(ArchiveItem::Link(paths::normalize(&paths::join(
            paths::parent(&member.path),
            target,
        )))),
        MemberKind::HardLink(target) => Some(ArchiveItem::Link(target.clone())),
        _ => None,
    }
}

/// The digest in a name such as `<hex>.json` or `<hex>.tar.gz`.
fn stem_digest(path: &str) -> Option<Digest> {
    let hex = paths::file_name(path).split('.').next()?;
    Digest::parse(&format!("sha256:{hex}")).ok()
}

fn blob_digest(path: &str) -> Option<Digest> {
    Digest::from_blob_path(path.trim_start_matches('/'))
}

/// The digest that a layer's stored bytes must have, where the archive tells. `diff_id` is that of the plain tar.
fn expected_digest(
    path: &str,
    compression: Compression,
    diff_id: Option<&String>,
) -> Option<Digest> {
    blob_digest(path).or_else(|| match compression {
        Compression::None => Digest::parse(diff_id?).ok(),
        _ => stem_digest(path),
    })
}

/// Judged by its first bytes. A file that cannot be read counts as one, so that reading it reports the error.
pub fn may_be_archive(path: &std::path::Path) -> bool {
    let Ok(head) = Slice::open(path).and_then(|file| file.head(512)) else {
        return true;
    };
    Compression::sniff(&head) != Compression::None || tar::looks_like_tar(&head)
}

/// Takes a member as it streams past: a layer is consumed at once, and a small file is kept for later.
fn take<C: Consumer>(
    content: &mut (impl Read + Send),
    member: &tar::Member,
    limit: u64,
    consumer: &C,
) -> Result<ArchiveItem<C::Output>> {
    let mut head = Vec::new();
    content.take(512).read_to_end(&mut head)?;
    let compression = Compression::sniff(&head);
    let is_layer =
        compression != Compression::None || head.is_empty() || tar::looks_like_tar(&head);
    let whole = Cursor::new(head).chain(content);
    if !is_layer {
        return if member.size > limit {
            Ok(ArchiveItem::Large(limit))
        } else {
            read_small(whole).map(ArchiveItem::Small)
        };
    }
    consumer.expect(member.size);
    let named = Digest::from_blob_path(&member.path[1..]).filter(Digest::is_sha256);
    let mut hashed = Verified::new(whole, named.clone());
    let stream: &mut (dyn Read + Send) = &mut hashed;
    let output = consumer.consume(Blob::once(member.size, named, || Ok(Box::new(stream))));
    match hashed.finish() {
        Ok(digest) => Ok(ArchiveItem::Consumed {
            output: Mutex::new(output),
            digest,
            compression,
        }),
        // The archive or the digest has failed, and the consumer was the first to be told why.
        Err(later) => Err(output.err().unwrap_or_else(|| later.into())),
    }
}

impl<C: Consumer> Archive<'_, C> {
    /// Follows links, and returns the item with its real path.
    fn item(&self, name: &str) -> Result<(String, &ArchiveItem<C::Output>)> {
        let mut path = paths::normalize(name);
        for _ in 0..=limits::NESTING {
            match self
                .items
                .get(&path)
                .with_context(|| format!("the archive has no {name}"))?
            {
                ArchiveItem::Link(target) => path.clone_from(target),
                item => return Ok((path, item)),
            }
        }
        bail!("{name} is a link that leads nowhere")
    }

    fn small(&self, name: &str, digest: Option<Digest>) -> Result<Vec<u8>> {
        let (_, item) = self.item(name)?;
        match item {
            ArchiveItem::Stored(file) => Blob::local(file.clone(), digest).read_small(),
            ArchiveItem::Small(bytes) => read_small(Verified::new(&bytes[..], digest)),
            ArchiveItem::Large(limit) => bail!(
                "{name} is over the limit of {} MiB for metadata",
                limit >> 20
            ),
            _ => bail!("{name} is not JSON"),
        }
    }

    /// `diff_id` is the digest of the layer as a plain tar.
    fn consume(&self, name: &str, diff_id: Option<&String>) -> Result<C::Output> {
        let (path, item) = self.item(name)?;
        match item {
            ArchiveItem::Stored(file) => {
                let compression = Compression::sniff(&file.head(8)?);
                let expected = expected_digest(&path, compression, diff_id);
                self.consumer.consume(Blob::local(file.clone(), expected))
            }
            ArchiveItem::Consumed {
                output,
                digest,
                compression,
            } => {
                let expected = expected_digest(&path, *compression, diff_id);
                if expected.is_some_and(|expected| expected.is_sha256() && expected != *digest) {
                    bail!("wrong digest: its content is {digest}");
                }
                match output.lock().as_deref() {
                    Ok(Ok(output)) => Ok(output.clone()),
                    Ok(Err(error)) => Err(anyhow!("{error:#}")),
                    Err(_) => bail!("reading it failed"),
                }
            }
            _ => bail!("it is not a tar archive"),
        }
    }

    fn read(&self, request: &ImageRequest) -> Result<Image<C::Output>> {
        let has_index = self.items.contains_key("/index.json");
        if !self.items.contains_key("/manifest.json") {
            ensure!(
                has_index,
                "it is not an OCI or docker archive: it has neither index.json nor manifest.json"
            );
            return self.choose_oci(request)?.consume(self, self.consumer);
        }
        // `docker save` writes both. manifest.json has one platform; the index may list some whose blobs it left out.
        let image = self.choose_docker(request)?;
        if has_index && !request.is_met_by(&image.config) {
            match self.choose_oci(request) {
                Ok(other) if request.is_met_by(&other.config) => {
                    return other.consume(self, self.consumer);
                }
                Err(error) if request.platform.is_some() => return Err(error),
                _ => {}
            }
        }
        request.check_platform(&image.config)?;
        self.consume_docker(image)
    }

    fn choose_oci(&self, request: &ImageRequest) -> Result<Image<LayerRef<Digest>>> {
        image::choose(self, &self.small("index.json", None)?, request)
    }

    fn consume_docker(&self, image: Image<String>) -> Result<Image<C::Output>> {
        let names = &image.layers;
        let unread: Vec<_> = names
            .iter()
            .map(|name| LayerRef {
                key: name,
                size: self.unread_size(name),
            })
            .collect();
        let layers = image::consume_all(&unread, self.consumer, |name, _| {
            let index = names.iter().position(|other| other == *name);
            self.consume(
                name,
                index.and_then(|index| image.config.diff_ids().get(index)),
            )
        })?;
        Ok(Image {
            digest: image.digest,
            config: image.config,
            compressed_bytes: None,
            layers,
        })
    }

    /// Zero for a layer that has streamed past already.
    fn unread_size(&self, name: &str) -> u64 {
        match self.item(name) {
            Ok((_, ArchiveItem::Stored(file))) => file.size(),
            _ => 0,
        }
    }

    /// The image that manifest.json lists under the wanted tag, with its layers given by name.
    fn choose_docker(&self, request: &ImageRequest) -> Result<Image<String>> {
        let listed: Vec<DockerManifest> =
            json::parse(&self.small("manifest.json", None)?).context("manifest.json")?;
        let tags: Vec<&String> = listed
            .iter()
            .flat_map(|image| image.repo_tags.iter().flatten())
            .collect();
        let manifest = match (request.tag, &listed[..]) {
            (None, [only]) => only,
            (None, []) => bail!("manifest.json lists no image"),
            (None, _) => {
                bail!(
                    "it holds several images; add one of these tags after a colon: {}",
                    text::list(&tags, 10)
                )
            }
            (Some(tag), _) => listed
                .iter()
                .find(|image| {
                    image
                        .repo_tags
                        .iter()
                        .flatten()
                        .any(|name| answers_to(name, tag))
                })
                .with_context(|| {
                    format!("it has no tag `{tag}`; its tags: {}", text::list(&tags, 10))
                })?,
        };
        let name = &manifest.config;
        let bytes = self
            .small(name, blob_digest(name).or_else(|| stem_digest(name)))
            .with_context(|| format!("configuration {name}"))?;
        let config = ImageConfig::parse(&bytes).with_context(|| format!("configuration {name}"))?;
        Ok(Image {
            digest: Digest::of(&bytes).to_string(),
            config,
            compressed_bytes: None,
            layers: manifest.layers.clone().unwrap_or_default(),
        })
    }
}

impl<C: Consumer> Store<C::Output> for Archive<'_, C> {
    fn manifest(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.small(&digest.blob_path(), Some(digest.clone()))
    }

    fn layer(&self, digest: &Digest, _size: u64) -> Result<C::Output> {
        self.consume(&digest.blob_path(), None)
    }
}
