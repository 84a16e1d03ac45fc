//! The stored bytes of a layer or manifest, wherever they come from, checked against their digest as they are read.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::digest::{Digest, Verified};
use super::slice::Slice;
use crate::base::limits;

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

pub struct Blob<'a> {
    pub digest: Option<Digest>,
    pub size: u64,
    pub origin: Origin<'a>,
}

pub enum Origin<'a> {
    /// Can be read again.
    File(Slice),
    /// Opened only if its content is not known already, and at most once. The stream checks the digest itself.
    Once(Option<Box<dyn FnOnce() -> Result<Stream<'a>> + Send + 'a>>),
}

impl<'a> Blob<'a> {
    pub fn local(file: Slice, digest: Option<Digest>) -> Self {
        Self {
            digest,
            size: file.size(),
            origin: Origin::File(file),
        }
    }

    pub fn once(
        size: u64,
        digest: Option<Digest>,
        open: impl FnOnce() -> Result<Stream<'a>> + Send + 'a,
    ) -> Self {
        Self {
            digest,
            size,
            origin: Origin::Once(Some(Box::new(open))),
        }
    }

    pub fn file(&self) -> Option<&Slice> {
        if let Origin::File(file) = &self.origin {
            Some(file)
        } else {
            None
        }
    }

    pub fn open(&mut self) -> Result<Stream<'a>> {
        match (&mut self.origin, &self.digest) {
            (Origin::File(file), None) => Ok(Box::new(file.clone())),
            (Origin::File(file), digest) => {
                Ok(Box::new(Verified::new(file.clone(), digest.clone())))
            }
            (Origin::Once(open), _) => open.take().context("it can be read only once")?(),
        }
    }

    pub fn read_small(mut self) -> Result<Vec<u8>> {
        read_small(self.open()?)
    }
}

/// Reads a manifest, an index or a configuration.
pub fn read_small(stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limits::MANIFEST + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limits::MANIFEST {
        bail!(
            "it is over the limit of {} MiB for metadata",
            limits::MANIFEST >> 20
        );
    }
    Ok(bytes)
}

/// A file that a person has written.
pub fn read_text(path: &Path) -> Result<String> {
    read_and_decode(path).with_context(|| crate::base::text::from_path(path))
}

fn read_and_decode(path: &Path) -> Result<String> {
    ensure!(!path.is_dir(), "it is a folder");
    decode_text(&read_small(std::fs::File::open(path)?)?)
}

/// UTF-8, or UTF-16 where a byte-order mark says so, as in what PowerShell writes.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    ensure!(
        !is_damaged && !text.contains('\0'),
        "it is not UTF-8; save it as UTF-8"
    );
    Ok(text.into_owned())
}
