//! An OCI layout: a folder with `index.json` and blobs named by digest.

use std::path::Path;

use anyhow::{Context, Result};

use super::blob::Blob;
use super::digest::Digest;
use super::image::{self, Consumer, Image, Store};
use super::json;
use super::manifest::ImageRequest;
use super::slice::Slice;

pub fn is_layout(folder: &Path) -> bool {
    folder.join("oci-layout").is_file()
        || (folder.join("index.json").is_file() && folder.join("blobs").is_dir())
}

struct OciLayout<'a, C> {
    folder: &'a Path,
    consumer: &'a C,
}

impl<C> OciLayout<'_, C> {
    fn blob(&self, digest: &Digest) -> Result<Blob<'static>> {
        let file =
            Slice::open(&self.folder.join(digest.blob_path())).context("cannot open its blob")?;
        Ok(Blob::local(file, Some(digest.clone())))
    }
}

impl<C: Consumer> Store<C::Output> for OciLayout<'_, C> {
    fn manifest(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.blob(digest)?.read_small()
    }

    fn layer(&self, digest: &Digest, _size: u64) -> Result<C::Output> {
        self.consumer.consume(self.blob(digest)?)
    }
}

pub fn read_layout<C: Consumer>(
    folder: &Path,
    request: &ImageRequest,
    consumer: &C,
) -> Result<Image<C::Output>> {
    let index = read_index(folder).context("index.json")?;
    let layout = OciLayout { folder, consumer };
    image::choose(&layout, &index, request)?.consume(&layout, consumer)
}

fn read_index(folder: &Path) -> Result<Vec<u8>> {
    let index = Blob::local(Slice::open(&folder.join("index.json"))?, None).read_small()?;
    // Parsed here too, so that an error names the file.
    json::parse::<serde::de::IgnoredAny>(&index)?;
    Ok(index)
}
