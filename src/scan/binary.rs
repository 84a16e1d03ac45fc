//! Reads an ELF file that streams past once, for all that look at its bytes.

use std::io::{self, Read};

use anyhow::Result;

use super::Scanner;
use super::buffers::PIECE;
use super::capture::{CapturedFile, Keep};
use crate::elf::{self, Elf, Finder, KeepPlan, ReadError, Streamed};
use crate::gpu::{FoundContainers, Source};

/// The search for device code pulls the stream along; the others are handed each piece as it is read.
struct ElfStream<'a, 's> {
    content: &'a mut dyn Read,
    size: u64,
    /// Its first `filled` bytes are the last that were read, up to the offset `done`.
    buffer: Vec<u8>,
    filled: usize,
    done: u64,
    capture: CapturedFile<'s>,
    finder: Option<Finder<'s>>,
}

/// What is kept of a binary that has streamed past.
pub(super) struct UnparsedElf<'s> {
    pub capture: CapturedFile<'s>,
    pub streamed: Option<Streamed>,
}

fn read(content: &mut dyn Read, buffer: &mut [u8]) -> io::Result<()> {
    content
        .read_exact(buffer)
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("it is cut off"),
            _ => error,
        })
}

impl ElfStream<'_, '_> {
    /// Hands on the `length` bytes after those that are filled. What lies before `skipped_to` is device code.
    fn observe(&mut self, length: usize, skipped_to: u64) -> Result<()> {
        let piece = &self.buffer[self.filled..][..length];
        let is_device_code = self.done + length as u64 <= skipped_to;
        if !is_device_code {
            self.capture.keep_code(self.done, piece)?;
        }
        self.capture.keep(self.done, piece)?;
        match &mut self.finder {
            Some(finder) if is_device_code => finder.skip(length),
            Some(finder) => finder.feed(piece),
            None => {}
        }
        self.filled += length;
        self.done += length as u64;
        Ok(())
    }

    /// How many of the buffer's bytes lie at or after `offset` in the file.
    fn held_from(&self, offset: u64) -> usize {
        self.filled.min(self.done.saturating_sub(offset) as usize)
    }
}

impl Source for ElfStream<'_, '_> {
    type Error = anyhow::Error;

    fn ahead(&mut self, offset: u64, wanted: usize) -> Result<&[u8]> {
        while self.done < self.size.min(offset + wanted as u64) {
            let kept = self.held_from(offset);
            let length = PIECE.min((self.size - self.done) as usize);
            self.buffer.copy_within(self.filled - kept..self.filled, 0);
            self.buffer.resize(self.buffer.len().max(kept + length), 0);
            self.filled = kept;
            read(self.content, &mut self.buffer[kept..][..length])?;
            self.observe(length, offset)?;
        }
        Ok(&self.buffer[self.filled - self.held_from(offset)..self.filled])
    }
}

impl Scanner {
    /// Reads a whole ELF file from `content`. `None` means that a table lay outside the windows.
    pub(super) fn stream_elf(
        &self,
        content: &mut dyn Read,
        size: u64,
        keep: Keep,
    ) -> Result<Option<Elf>> {
        let binary = self.capture_elf(content, size, keep)?;
        self.parse_elf(&binary.capture, binary.streamed)
    }

    /// The part of that which needs the stream.
    pub(super) fn capture_elf(
        &self,
        content: &mut dyn Read,
        size: u64,
        keep: Keep,
    ) -> Result<UnparsedElf<'_>> {
        let mut buffer = vec![0; size.min(PIECE as u64) as usize];
        read(content, &mut buffer)?;
        let plan = if size > elf::SMALL && keep == Keep::Windows {
            elf::plan(&buffer, size)
        } else {
            KeepPlan::Everything
        };
        let (capture, finder) = match plan {
            KeepPlan::Parts { windows, code } => (
                CapturedFile::new(&self.buffers, size, windows)?
                    .with_code(&self.spare_files, code)?,
                Some(Finder::new(&self.wanted, 0)),
            ),
            KeepPlan::Everything => {
                let whole = std::iter::once(0..size).collect();
                (CapturedFile::new(&self.buffers, size, whole)?, None)
            }
        };
        let first = buffer.len();
        let mut stream = ElfStream {
            content,
            size,
            buffer,
            filled: 0,
            done: 0,
            capture,
            finder,
        };
        stream.observe(first, 0)?;
        let mut device_code = FoundContainers::default();
        if stream.finder.is_some() {
            device_code.search(&mut stream, 0..size)?;
        }
        while stream.done < size {
            stream.ahead(stream.done, 1)?;
        }
        Ok(UnparsedElf {
            capture: stream.capture,
            streamed: stream.finder.map(|finder| Streamed {
                strings: finder.finish(),
                device_code,
            }),
        })
    }

    pub(super) fn parse_elf(
        &self,
        capture: &CapturedFile,
        streamed: Option<Streamed>,
    ) -> Result<Option<Elf>> {
        match elf::parse(capture, &self.wanted, streamed) {
            Ok(elf) => Ok(Some(elf)),
            Err(ReadError::Io(error)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }
}
