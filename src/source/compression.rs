//! Unpacks a stream by its magic, since media types and suffixes are often absent or wrong.

use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::Scope;

use anyhow::{Result, bail, ensure};

use crate::base::limits;
use crate::base::pipe::Pipe;
use crate::inflate::{Framing, Inflate};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Unsupported(&'static str),
}

impl Compression {
    pub fn sniff(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Unsupported("xz"),
            [b'B', b'Z', b'h', _, 0x31, 0x41, ..] => Self::Unsupported("bzip2"),
            _ => Self::None,
        }
    }
}

/// Calls `on_read` with the size of every read. An error from it ends the stream.
struct Counted<R, F> {
    inner: R,
    on_read: F,
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        (self.on_read)(count as u64)?;
        Ok(count)
    }
}

impl<R: BufRead, F: FnMut(u64) -> io::Result<()>> BufRead for Counted<R, F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        (self.on_read)(0)?;
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        // This cannot return an error, so the next `fill_buf` asks again.
        let _ = (self.on_read)(count as u64);
        self.inner.consume(count);
    }
}

/// Says in plain words that a decoder's input ended early.
struct ExplainCutOff<R>(R);

impl<R: Read> Read for ExplainCutOff<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                io::Error::new(error.kind(), format!("it is cut off: {error}"))
            }
            _ => error,
        })
    }
}

/// Hands the unpacked stream to `work`, then drains it, so that checksums at its end are seen.
///
/// Other threads fetch, hash and decode it: one huge layer is the usual case.
pub fn unpacked<T>(
    mut stream: impl Read + Send,
    progress: &(dyn Fn(u64) + Sync),
    work: impl FnOnce(&mut (dyn BufRead + Send)) -> Result<T>,
) -> Result<T> {
    let mut head = Vec::new();
    stream.by_ref().take(8).read_to_end(&mut head)?;
    ensure!(!head.is_empty(), "it is empty");
    let packed_bytes = AtomicU64::new(0);
    let mut plain_bytes = 0;
    let packed = Counted {
        inner: head.as_slice().chain(stream),
        on_read: |count| {
            packed_bytes.fetch_add(count, Relaxed);
            progress(count);
            Ok(())
        },
    };
    std::thread::scope(|scope| {
        let mut plain = Counted {
            inner: spawn_decoder(scope, packed, Compression::sniff(&head))?,
            on_read: |count| {
                plain_bytes += count;
                check_expansion(packed_bytes.load(Relaxed), plain_bytes)
            },
        };
        let result = work(&mut plain)?;
        io::copy(&mut plain, &mut io::sink())?;
        Ok(result)
    })
}

fn spawn_decoder<'s>(
    scope: &'s Scope<'s, '_>,
    packed: impl Read + Send + 's,
    compression: Compression,
) -> Result<Box<dyn BufRead + Send>> {
    Ok(match compression {
        Compression::None => Box::new(Pipe::spawn(scope, packed)?),
        Compression::Gzip => Box::new(Inflate::spawn(scope, packed, Framing::Gzip)?),
        Compression::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(Pipe::spawn(scope, packed)?)?;
            // As `zstd --long=31` writes. The default stops at 128 MiB.
            decoder.window_log_max(31)?;
            Box::new(Pipe::spawn(scope, ExplainCutOff(decoder))?)
        }
        Compression::Unsupported(kind) => {
            bail!("it is compressed with {kind}; only gzip and zstd are read")
        }
    })
}

/// Stops an archive that is made to fill the memory or to take for ever.
pub(super) fn check_expansion(packed: u64, plain: u64) -> io::Result<()> {
    if limits::expands_too_much(packed, plain) {
        return Err(io::Error::other(format!(
            "it unpacks to over {} times its size, the limit",
            limits::EXPANSION
        )));
    }
    Ok(())
}
