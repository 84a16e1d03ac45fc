//! The digests that can be verified, and a reader that verifies one.

use std::fmt;
use std::io::{self, Read};

use anyhow::{Context, Result};
use oci_spec::image::{self as oci, DigestAlgorithm};
use sha2::{Digest as _, Sha256, Sha512};

/// `sha256:` or `sha512:` and lower-case hex digits, so it is safe in a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(oci::Digest);

impl Digest {
    pub fn parse(text: &str) -> Result<Self> {
        let is_known =
            |digest: &oci::Digest| matches!(digest.algorithm(), DigestAlgorithm::Sha256 | DigestAlgorithm::Sha512);
        text.parse()
            .ok()
            .filter(is_known)
            .map(Self)
            .with_context(|| format!("`{text}` is not a SHA-256 or SHA-512 digest"))
    }

    pub fn of(bytes: &[u8]) -> Self {
        Hasher::Sha256(Sha256::new_with_prefix(bytes)).digest()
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

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

enum Hasher {
    Sha256(Sha256),
    Sha512(Sha512),
}

impl Hasher {
    #[expect(clippy::expect_used, reason = "oci-spec makes digests from text only, and no input shapes this text")]
    fn digest(&self) -> Digest {
        let text = match self {
            Self::Sha256(hasher) => format!("sha256:{}", hex::encode(hasher.clone().finalize())),
            Self::Sha512(hasher) => format!("sha512:{}", hex::encode(hasher.clone().finalize())),
        };
        Digest(text.try_into().expect("a hash in hex is a digest"))
    }
}

/// Hashes what passes through, and turns the end of the stream into an error if the digest is wrong.
pub struct Verified<R> {
    inner: R,
    hasher: Hasher,
    expected: Option<Digest>,
}

impl<R: Read> Verified<R> {
    pub fn new(inner: R, expected: Option<Digest>) -> Self {
        let long = expected.as_ref().is_some_and(|digest| !digest.is_sha256());
        Self {
            inner,
            hasher: if long { Hasher::Sha512(Sha512::new()) } else { Hasher::Sha256(Sha256::new()) },
            expected,
        }
    }

    /// The digest of what has been read.
    pub fn digest(&self) -> Digest {
        self.hasher.digest()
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
