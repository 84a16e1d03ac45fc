//! Keeps the parts of a binary that streams past, in memory that does not grow with its size or the number of cores.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use anyhow::{Context, Result};

use super::buffers::{Buffer, Buffers, PIECE};
use super::spill::{CodeSpill, SpareFiles};
use crate::elf::{Bytes, ReadError};

static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; PIECE]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// The start and the end of a large file; the stream can be read again if that is not enough.
    Windows,
    Everything,
}

enum Storage<'a> {
    /// The ranges, one after the other.
    Memory(Buffer<'a>),
    Disk(File),
}

pub struct CapturedFile<'a> {
    size: u64,
    ranges: Vec<Range<u64>>,
    store: Storage<'a>,
    code: Option<CodeSpill<'a>>,
}

fn temp_folder_error() -> String {
    format!(
        "cannot write to the temp folder {}",
        std::env::temp_dir().display()
    )
}

fn total_length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

impl<'a> CapturedFile<'a> {
    /// A file that is on disk already.
    pub fn on_disk(file: File, size: u64) -> Self {
        Self {
            size,
            ranges: std::iter::once(0..size).collect(),
            store: Storage::Disk(file),
            code: None,
        }
    }

    /// `ranges` are in order, and do not overlap.
    pub fn new(buffers: &'a Buffers, size: u64, ranges: Vec<Range<u64>>) -> Result<Self> {
        let store = if let Some(buffer) = buffers.lend(total_length(&ranges)) {
            Storage::Memory(buffer)
        } else {
            let file = tempfile::tempfile().and_then(|file| file.set_len(size).map(|()| file));
            Storage::Disk(file.with_context(temp_folder_error)?)
        };
        Ok(Self {
            size,
            ranges,
            store,
            code: None,
        })
    }

    /// Has these ranges kept too, on disk, as far as they are given to [`Self::keep_code`].
    pub fn with_code(self, spares: &'a SpareFiles, ranges: Vec<Range<u64>>) -> Result<Self> {
        let code = Some(CodeSpill::new(spares, ranges).with_context(temp_folder_error)?);
        Ok(Self { code, ..self })
    }

    pub fn keep_code(&mut self, offset: u64, piece: &[u8]) -> Result<()> {
        match &mut self.code {
            Some(code) => code.keep(offset, piece).with_context(temp_folder_error),
            None => Ok(()),
        }
    }

    fn in_code(&self, offset: u64, length: usize) -> Result<Cow<'_, [u8]>, ReadError> {
        let code = self.code.as_ref().ok_or(ReadError::NotKept)?;
        let bytes = code.read(offset, length).map_err(ReadError::Io)?;
        bytes.map(Cow::Owned).ok_or(ReadError::NotKept)
    }

    pub fn keep(&mut self, offset: u64, piece: &[u8]) -> Result<()> {
        for range in &self.ranges {
            let start = range.start.max(offset);
            let end = range.end.min(offset + piece.len() as u64);
            if start < end {
                let part = &piece[(start - offset) as usize..(end - offset) as usize];
                match &mut self.store {
                    Storage::Memory(buffer) => buffer.extend_from_slice(part),
                    // Zeros stay a hole, so that a small archive cannot fill the disk with them.
                    Storage::Disk(_) if ZEROS.starts_with(part) => {}
                    Storage::Disk(file) => file
                        .write_all_at(part, start)
                        .with_context(temp_folder_error)?,
                }
            }
        }
        Ok(())
    }
}

impl Bytes for CapturedFile<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn range(&self, offset: u64, length: usize) -> Result<Cow<'_, [u8]>, ReadError> {
        let index = self
            .ranges
            .iter()
            .position(|range| range.start <= offset && offset + length as u64 <= range.end);
        let Some(index) = index else {
            return self.in_code(offset, length);
        };
        match &self.store {
            Storage::Memory(buffer) => {
                let before = total_length(&self.ranges[..index]);
                let start = (before + offset - self.ranges[index].start) as usize;
                buffer
                    .get(start..start + length)
                    .map(Cow::Borrowed)
                    .ok_or(ReadError::NotKept)
            }
            Storage::Disk(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset)
                    .map_err(ReadError::Io)?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}
