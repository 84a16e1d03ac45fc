//! The stored bytes of a layer or manifest, wherever they come from, checked against their digest as they are read.

use std::fmt;
use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use sha2::{Digest as _, Sha256, Sha512};

use super::Slice;
use crate::limits;

/// `sha256:` or `sha512:` and lower-case hex digits, so it is safe in a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    pub fn parse(text: &str) -> Result<Self> {
        let is_hex = |hex: &str| hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        match text.split_once(':') {
            Some(("sha256", hex)) if hex.len() == 64 && is_hex(hex) => Ok(Self(text.to_owned())),
            Some(("sha512", hex)) if hex.len() == 128 && is_hex(hex) => Ok(Self(text.to_owned())),
            _ => bail!("`{text}` is not a SHA-256 or SHA-512 digest"),
        }
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(Sha256::digest(bytes))))
    }

    pub fn hex(&self) -> &str {
        &self.0["sha256:".len()..]
    }

    /// Where an OCI layout keeps it.
    pub fn blob_path(&self) -> String {
        format!("blobs/{}", self.0.replace(':', "/"))
    }

    pub fn from_blob_path(path: &str) -> Option<Self> {
        Self::parse(&path.strip_prefix("blobs/")?.replace('/', ":")).ok()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

enum Hasher {
    Sha256(Sha256),
    Sha512(Sha512),
}

/// Hashes what passes through, and turns the end of the stream into an error if the digest is wrong.
pub struct Verified<R> {
    inner: R,
    hasher: Hasher,
    expected: Option<Digest>,
}

impl<R: Read> Verified<R> {
    pub fn new(inner: R, expected: Option<Digest>) -> Self {
        let long = expected.as_ref().is_some_and(|digest| digest.0.starts_with("sha512"));
        Self {
            inner,
            hasher: if long { Hasher::Sha512(Sha512::new()) } else { Hasher::Sha256(Sha256::new()) },
            expected,
        }
    }

    /// The digest of what has been read.
    pub fn digest(&self) -> Digest {
        Digest(match &self.hasher {
            Hasher::Sha256(hasher) => format!("sha256:{}", hex::encode(hasher.clone().finalize())),
            Hasher::Sha512(hasher) => format!("sha512:{}", hex::encode(hasher.clone().finalize())),
        })
    }

    /// Reads the rest.
    pub fn finish(mut self) -> io::Result<Digest> {
        let mut buffer = vec![0; 256 << 10];
        while self.read(&mut buffer)? > 0 {}
        Ok(self.digest())
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        match &mut self.hasher {
            Hasher::Sha256(hasher) => hasher.update(&buffer[..count]),
            Hasher::Sha512(hasher) => hasher.update(&buffer[..count]),
        }
        if count == 0 && !buffer.is_empty() && self.expected.as_ref().is_some_and(|expected| *expected != self.digest())
        {
            return Err(io::Error::other(format!("wrong digest: its content is {}", self.digest())));
        }
        Ok(count)
    }
}

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

pub struct Blob<'a> {
    pub digest: Option<Digest>,
    pub size: u64,
    pub origin: Origin<'a>,
}

pub enum Origin<'a> {
    /// Can be read again.
    File(Slice),
    /// Opened only if its content is not known already, and at most once.
    Once(Option<Box<dyn FnOnce() -> Result<Stream<'a>> + Send + 'a>>),
}

impl<'a> Blob<'a> {
    pub fn local(file: Slice, digest: Option<Digest>) -> Self {
        Self { digest, size: file.size(), origin: Origin::File(file) }
    }

    pub fn once(size: u64, digest: Option<Digest>, open: impl FnOnce() -> Result<Stream<'a>> + Send + 'a) -> Self {
        Self { digest, size, origin: Origin::Once(Some(Box::new(open))) }
    }

    pub fn file(&self) -> Option<&Slice> {
        if let Origin::File(file) = &self.origin { Some(file) } else { None }
    }

    pub fn open(&mut self) -> Result<Stream<'a>> {
        let stream: Stream = match &mut self.origin {
            Origin::File(file) => Box::new(file.clone()),
            Origin::Once(open) => open.take().context("it can be read only once")?()?,
        };
        Ok(match &self.digest {
            Some(digest) => Box::new(Verified::new(stream, Some(digest.clone()))),
            None => stream,
        })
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
        bail!("it is over the limit of {} MiB for metadata", limits::MANIFEST >> 20);
    }
    Ok(bytes)
}
