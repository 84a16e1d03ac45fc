//! Takes the digests by which `size` tells copies of one file.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::digest::{Context, SHA256};

use crate::tree::Content;

/// Copies of smaller files are many, and save little.
pub const SMALLEST_COPY: u64 = 64 << 10;

pub struct Hashing<'a> {
    inner: &'a mut dyn Read,
    hash: Context,
}

impl Read for Hashing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hash.update(&buffer[..count]);
        Ok(count)
    }
}

impl<'a> Hashing<'a> {
    pub fn new(inner: &'a mut dyn Read) -> Self {
        Self {
            inner,
            hash: Context::new(&SHA256),
        }
    }

    /// Reads the rest of the file, and puts the digest into what was learnt of it.
    pub fn finish(mut self, content: Content) -> Result<Content> {
        io::copy(&mut self, &mut io::sink())?;
        let hash = self.hash.finish();
        let digest = u128::from_le_bytes(hash.as_ref().first_chunk().copied().unwrap_or_default());
        Ok(match content {
            Content::Opaque => Content::Digest(digest),
            Content::Elf(mut elf) => {
                Arc::make_mut(&mut elf).digest = Some(digest);
                Content::Elf(elf)
            }
            other => other,
        })
    }
}
