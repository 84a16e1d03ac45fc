//! Unpacks a stream by its magic, since media types and suffixes are often absent or wrong.

use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, bail};

use super::pipe::Pipe;
use crate::limits;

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

/// Calls `each` with the size of every read.
pub struct Counted<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(count as u64).map(|()| count)
    }
}

/// Says in plain words that a decoder's input ended early.
struct Whole<R>(R);

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::new(error.kind(), format!("it is cut off: {error}")),
            _ => error,
        })
    }
}

/// Hands the unpacked stream to `work`, then drains it, so that checksums at its end are seen.
///
/// Fetching and hashing, inflating, and `work` each have a thread: one huge gzip layer is the usual case.
pub fn unpacked<T>(
    stream: impl Read + Send,
    progress: &(dyn Fn(u64) + Sync),
    work: impl FnOnce(&mut (dyn BufRead + Send)) -> Result<T>,
) -> Result<T> {
    let (packed, mut produced) = (AtomicU64::new(0), 0);
    let count_input = |count| {
        packed.fetch_add(count, Relaxed);
        progress(count);
        Ok(())
    };
    let check_output = |count| {
        produced += count;
        match limits::expands_too_much(packed.load(Relaxed), produced) {
            true => {
                Err(io::Error::other(format!("it unpacks to over {} times its size, the limit", limits::EXPANSION)))
            }
            false => Ok(()),
        }
    };
    std::thread::scope(|scope| {
        let mut raw = Pipe::spawn(scope, Counted(stream, count_input))?;
        let mut plain = match Compression::sniff(raw.fill_buf()?) {
            Compression::None => raw,
            Compression::Gzip => {
                Pipe::spawn(scope, Counted(Whole(flate2::bufread::MultiGzDecoder::new(raw)), check_output))?
            }
            Compression::Zstd => Pipe::spawn(scope, Counted(Whole(zstd::Decoder::with_buffer(raw)?), check_output))?,
            Compression::Unsupported(kind) => bail!("it is compressed with {kind}; only gzip and zstd are read"),
        };
        let result = work(&mut plain)?;
        io::copy(&mut plain, &mut io::sink())?;
        Ok(result)
    })
}
