//! Keeps the parts of a binary that streams past, in memory that does not grow with its size or the number of cores.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use anyhow::{Context, Result};

use super::Scanner;
use super::budget::{Budget, Loan};
use crate::elf::{self, Bytes, Elf, Finder, Plan, ReadError};

const PIECE: usize = 256 << 10;
static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; PIECE]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// The start and the end of a large file; the stream can be read again if that is not enough.
    Windows,
    Everything,
}

enum Store<'a> {
    Memory(Vec<Vec<u8>>, #[expect(dead_code, reason = "held for its drop")] Loan<'a>),
    Disk(File),
}

pub struct Capture<'a> {
    size: u64,
    ranges: Vec<Range<u64>>,
    store: Store<'a>,
}

fn temp_folder() -> String {
    format!("cannot write to the temp folder {}", std::env::temp_dir().display())
}

impl<'a> Capture<'a> {
    /// A file that is on disk already.
    pub fn on_disk(file: File, size: u64) -> Self {
        Self { size, ranges: std::iter::once(0..size).collect(), store: Store::Disk(file) }
    }

    fn new(budget: &'a Budget, size: u64, ranges: Vec<Range<u64>>) -> Result<Self> {
        let total: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        // A small file is no larger than the buffer that it came in.
        let loan = (total <= elf::SMALL * 5 / 4).then(|| budget.lend(if total <= PIECE as u64 { 0 } else { total }));
        let store = if let Some(loan) = loan.flatten() {
            let parts = ranges.iter().map(|range| Vec::with_capacity((range.end - range.start) as usize));
            Store::Memory(parts.collect(), loan)
        } else {
            let file = tempfile::tempfile().and_then(|file| file.set_len(size).map(|()| file));
            Store::Disk(file.with_context(temp_folder)?)
        };
        Ok(Self { size, ranges, store })
    }

    fn keep(&mut self, offset: u64, piece: &[u8]) -> Result<()> {
        for (index, range) in self.ranges.iter().enumerate() {
            let (start, end) = (range.start.max(offset), range.end.min(offset + piece.len() as u64));
            if start < end {
                let part = &piece[(start - offset) as usize..(end - offset) as usize];
                match &mut self.store {
                    Store::Memory(parts, _) => parts[index].extend_from_slice(part),
                    // Zeros stay a hole, so that a small archive cannot fill the disk with them.
                    Store::Disk(_) if ZEROS.starts_with(part) => {}
                    Store::Disk(file) => file.write_all_at(part, start).with_context(temp_folder)?,
                }
            }
        }
        Ok(())
    }
}

impl Bytes for Capture<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn range(&self, offset: u64, length: usize) -> Result<Cow<'_, [u8]>, ReadError> {
        let holds = |range: &Range<u64>| range.start <= offset && offset + length as u64 <= range.end;
        let index = self.ranges.iter().position(holds).ok_or(ReadError::NotKept)?;
        match &self.store {
            Store::Memory(parts, _) => {
                let start = (offset - self.ranges[index].start) as usize;
                parts[index].get(start..start + length).map(Cow::Borrowed).ok_or(ReadError::NotKept)
            }
            Store::Disk(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).map_err(ReadError::Io)?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}

impl Scanner {
    /// Reads a whole ELF file from `content`. `None` means that a table lay outside the windows.
    pub(super) fn stream_elf(&self, content: &mut dyn Read, size: u64, keep: Keep) -> Result<Option<Elf>> {
        let mut buffer = vec![0; size.min(PIECE as u64) as usize];
        let mut read = |buffer: &mut [u8]| {
            content.read_exact(buffer).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("it is cut off"),
                _ => error,
            })
        };
        read(&mut buffer)?;
        let plan = if size > elf::SMALL && keep == Keep::Windows { elf::plan(&buffer, size) } else { Plan::Everything };
        let (ranges, mut finder) = match plan {
            Plan::Ranges(ranges) => (ranges, Some(Finder::new(&self.wanted, 0))),
            Plan::Everything => (std::iter::once(0..size).collect(), None),
        };
        let mut capture = Capture::new(&self.binaries, size, ranges)?;
        let mut offset = 0;
        while !buffer.is_empty() {
            capture.keep(offset, &buffer)?;
            finder.iter_mut().for_each(|finder| finder.feed(&buffer));
            offset += buffer.len() as u64;
            buffer.truncate((size - offset).min(PIECE as u64) as usize);
            read(&mut buffer)?;
        }
        self.parse_elf(&capture, finder.map(Finder::finish))
    }

    pub(super) fn parse_elf(&self, capture: &Capture, streamed: Option<Vec<elf::Hit>>) -> Result<Option<Elf>> {
        match elf::parse(capture, &self.wanted, streamed) {
            Ok(elf) => Ok(Some(elf)),
            Err(ReadError::Io(error)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }
}
