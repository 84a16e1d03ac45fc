//! The digests that can be verified, and a reader that verifies one.
//!
//! The hashes are those of the TLS library. On a CPU without SHA instructions they are much faster than the `sha2` crate.

use std::fmt;
use std::io::{self, Read};

use anyhow::{Context, Result};
use aws_lc_rs::digest::{self, SHA256, SHA512};
use oci_spec::image::{self as oci, DigestAlgorithm};

/// `sha256:` or `sha512:` and lower-case hex digits, so it is safe in a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(oci::Digest);

impl Digest {
    pub fn parse(text: &str) -> Result<Self> {
        text.parse()
            .ok()
            .filter(is_verifiable)
            .map(Self)
            .with_context(|| format!("`{text}` is not a SHA-256 or SHA-512 digest"))
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self::from_hash(&digest::digest(&SHA256, bytes))
    }

    #[expect(
        clippy::expect_used,
        reason = "oci-spec makes digests from text only, and no input shapes this text"
    )]
    fn from_hash(hash: &digest::Digest) -> Self {
        let text = format!("sha{}:{}", hash.as_ref().len() * 8, hex::encode(hash));
        Self(text.try_into().expect("a hash in hex is a digest"))
    }

    pub fn hex(&self) -> &str {
        self.0.digest()
    }

    pub fn is_sha256(&self) -> bool {
        *self.0.algorithm() == DigestAlgorithm::Sha256
    }

    /// Where an OCI layout keeps it.
    pub fn blob_path(&self) -> String {
        format!("blobs/{}/{}", self.0.algorithm(), self.hex())
    }

    pub fn from_blob_path(path: &str) -> Option<Self> {
        Self::parse(&path.strip_prefix("blobs/")?.replace('/', ":")).ok()
    }
}

fn is_verifiable(digest: &oci::Digest) -> bool {
    matches!(
        digest.algorithm(),
        DigestAlgorithm::Sha256 | DigestAlgorithm::Sha512
    )
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Hashes what passes through, and turns the end of the stream into an error if the digest is wrong.
pub struct Verified<R> {
    inner: R,
    hasher: digest::Context,
    expected: Option<Digest>,
}

impl<R: Read> Verified<R> {
    pub fn new(inner: R, expected: Option<Digest>) -> Self {
        let is_sha512 = expected.as_ref().is_some_and(|digest| !digest.is_sha256());
        Self {
            inner,
            hasher: digest::Context::new(if is_sha512 { &SHA512 } else { &SHA256 }),
            expected,
        }
    }

    /// The digest of what has been read.
    pub fn digest(&self) -> Digest {
        Digest::from_hash(&self.hasher.clone().finish())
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
        self.hasher.update(&buffer[..count]);
        if count == 0
            && !buffer.is_empty()
            && self
                .expected
                .as_ref()
                .is_some_and(|expected| *expected != self.digest())
        {
            return Err(io::Error::other(format!(
                "wrong digest: its content is {}",
                self.digest()
            )));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_held_to_a_digest_of_either_length() {
        for text in [
            "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            "sha512:ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
             2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
        ] {
            let read = |bytes: &[u8]| Verified::new(bytes, Digest::parse(text).ok()).finish();
            assert_eq!(read(b"abc").unwrap().to_string(), text);
            assert!(read(b"abd").is_err());
        }
    }
}
