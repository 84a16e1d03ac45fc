//! Inflates one stream on all cores, in one pass and bounded memory.
//!
//! Most of inflating is Huffman decoding, which needs no earlier bytes. So workers each take a chunk, guess where a
//! block starts in it, and decode from there into tokens. The reader decodes up to that place itself: if a block does
//! start there it takes over the tokens, and if not it decodes on. It alone copies matches and checks the CRC, so a
//! wrong guess costs time and changes nothing.
//!
//! No kept crate does this for a stream. `rapidgzip-core` 0.3 is parallel only on a file that it can seek in, and on two
//! cores admits one worker. zlib-rs and ISA-L use one core, and ISA-L and zlib-ng need nasm or cmake to build.

mod chunk;
mod codes;
mod decoder;
mod reused;
mod table;
#[cfg(test)]
mod tests;
mod tokens;
mod window;
mod workers;

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::thread::Scope;

use flate2::Crc;

use chunk::Chunks;
use decoder::Decoder;
pub use reused::ReusedDecoder;
use tokens::{Cursor, TokenBuffer};
use window::Window;
use workers::{InflateJob, Workers};

/// Blocks are about 20 KiB, so the search for the first and the way up to it are a few hundredths of the work.
const CHUNK: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Any number of members, and then any number of zeros.
    Gzip,
    /// A bare stream, as in a zip archive.
    Deflate,
}

#[derive(Clone, Copy)]
enum Damage {
    CutOff,
    Invalid(&'static str),
}

impl From<Damage> for io::Error {
    fn from(damage: Damage) -> Self {
        match damage {
            Damage::CutOff => Self::other("it is cut off"),
            Damage::Invalid(why) => {
                Self::new(io::ErrorKind::InvalidData, format!("it is corrupt: {why}"))
            }
        }
    }
}

pub struct Inflate {
    workers: Workers,
    job: Option<InflateJob>,
    decoder: Decoder,
    tokens: TokenBuffer,
    replayed: Cursor,
    window: Window,
    unread: Range<usize>,
    /// Of the current gzip member.
    crc: Option<Crc>,
    /// Kept, since nothing can be decoded past it.
    damage: Option<Damage>,
}

impl Inflate {
    pub fn spawn<'s>(
        scope: &'s Scope<'s, '_>,
        source: impl Read + Send + 's,
        format: Framing,
    ) -> io::Result<Self> {
        Self::in_chunks(scope, source, format, CHUNK)
    }

    /// Tests take small chunks, to meet many seams.
    pub fn in_chunks<'s>(
        scope: &'s Scope<'s, '_>,
        source: impl Read + Send + 's,
        format: Framing,
        size: usize,
    ) -> io::Result<Self> {
        Ok(Self {
            workers: Workers::spawn(scope, Chunks::new(source, size), format)?,
            job: None,
            decoder: Decoder::new(format),
            tokens: TokenBuffer::new(),
            replayed: Cursor::default(),
            window: Window::new(),
            unread: 0..0,
            crc: match format {
                Framing::Gzip => Some(Crc::new()),
                Framing::Deflate => None,
            },
            damage: None,
        })
    }

    /// Turns some of the waiting tokens into bytes, and checks a gzip member's trailer when it comes to one.
    fn replay(&mut self) -> Result<(), Damage> {
        let end = self
            .tokens
            .trailers
            .front()
            .map_or(self.tokens.end, |trailer| trailer.at);
        self.unread = self.window.replay(&self.tokens, &mut self.replayed, end)?;
        let Some(crc) = &mut self.crc else {
            return Ok(());
        };
        crc.update(&self.window.bytes[self.unread.clone()]);
        if let Some(trailer) = self
            .tokens
            .trailers
            .pop_front_if(|trailer| trailer.at == self.replayed)
        {
            if trailer.crc != crc.sum() || trailer.size != crc.amount() {
                return Err(Damage::Invalid("its checksum is wrong"));
            }
            crc.reset();
            self.window.forget();
        }
        Ok(())
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        if let Some(job) = self.job.take() {
            self.decoder.position -= job.chunk.length * 8;
            self.workers.reuse(job);
        }
        self.job = Some(self.workers.next()?);
        Ok(())
    }

    /// Does the next piece of work. Returns whether there was any.
    fn advance(&mut self) -> io::Result<bool> {
        if let Some(damage) = self.damage {
            return Err(damage.into());
        }
        let has_waiting_tokens =
            self.replayed != self.tokens.end || !self.tokens.trailers.is_empty();
        let result = match &mut self.job {
            _ if has_waiting_tokens => self.replay(),
            Some(job) if !self.decoder.is_past(&job.chunk) => {
                self.replayed = Cursor::default();
                if self.decoder.is_at_block(&job.chunk, job.start) {
                    // The worker guessed right, so its tokens and its decoder are taken over.
                    std::mem::swap(&mut self.tokens, &mut job.tokens);
                    std::mem::swap(&mut self.decoder, &mut job.decoder);
                    job.start = None;
                    Ok(())
                } else {
                    self.decoder.run(&job.chunk, job.start, &mut self.tokens)
                }
            }
            Some(job) if job.chunk.is_last && !self.decoder.may_end() => Err(Damage::CutOff),
            Some(job) if job.chunk.is_last || self.decoder.is_done() => return Ok(false),
            _ => {
                self.next_chunk()?;
                Ok(())
            }
        };
        self.damage = result.err();
        Ok(result.map(|()| true)?)
    }
}

impl BufRead for Inflate {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() && self.advance()? {}
        Ok(&self.window.bytes[self.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.unread.start = self.unread.end.min(self.unread.start + count);
    }
}

impl Read for Inflate {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
