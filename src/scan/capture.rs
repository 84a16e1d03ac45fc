//! Keeps the parts of a binary that streams past, in memory that does not grow with its size or the number of cores.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use anyhow::{Context, Result};

use crate::base::budget::{Budget, Loan};
use crate::elf::{self, Bytes, ReadError};

pub const PIECE: usize = 256 << 10;
static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; PIECE]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// The start and the end of a large file; the stream can be read again if that is not enough.
    Windows,
    Everything,
}

enum Store<'a> {
    Memory(
        Vec<Vec<u8>>,
        #[expect(dead_code, reason = "held for its drop")] Loan<'a>,
    ),
    Disk(File),
}

pub struct Capture<'a> {
    size: u64,
    ranges: Vec<Range<u64>>,
    store: Store<'a>,
}

fn temp_folder() -> String {
    format!(
        "cannot write to the temp folder {}",
        std::env::temp_dir().display()
    )
}

impl<'a> Capture<'a> {
    /// A file that is on disk already.
    pub fn on_disk(file: File, size: u64) -> Self {
        Self {
            size,
            ranges: std::iter::once(0..size).collect(),
            store: Store::Disk(file),
        }
    }

    pub fn new(budget: &'a Budget, size: u64, ranges: Vec<Range<u64>>) -> Result<Self> {
        let total: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        // A small file is no larger than the buffer that it came in.
        let loan = (total <= elf::SMALL * 5 / 4)
            .then(|| budget.lend(if total <= PIECE as u64 { 0 } else { total }));
        let store = if let Some(loan) = loan.flatten() {
            let parts = ranges
                .iter()
                .map(|range| Vec::with_capacity((range.end - range.start) as usize));
            Store::Memory(parts.collect(), loan)
        } else {
            let file = tempfile::tempfile().and_then(|file| file.set_len(size).map(|()| file));
            Store::Disk(file.with_context(temp_folder)?)
        };
        Ok(Self {
            size,
            ranges,
            store,
        })
    }

    pub fn keep(&mut self, offset: u64, piece: &[u8]) -> Result<()> {
        for (index, range) in self.ranges.iter().enumerate() {
            let (start, end) = (
                range.start.max(offset),
                range.end.min(offset + piece.len() as u64),
            );
            if start < end {
                let part = &piece[(start - offset) as usize..(end - offset) as usize];
                match &mut self.store {
                    Store::Memory(parts, _) => parts[index].extend_from_slice(part),
                    // Zeros stay a hole, so that a small archive cannot fill the disk with them.
                    Store::Disk(_) if ZEROS.starts_with(part) => {}
                    Store::Disk(file) => {
                        file.write_all_at(part, start).with_context(temp_folder)?
                    }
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
        let holds =
            |range: &Range<u64>| range.start <= offset && offset + length as u64 <= range.end;
        let index = self
            .ranges
            .iter()
            .position(holds)
            .ok_or(ReadError::NotKept)?;
        match &self.store {
            Store::Memory(parts, _) => {
                let start = (offset - self.ranges[index].start) as usize;
                parts[index]
                    .get(start..start + length)
                    .map(Cow::Borrowed)
                    .ok_or(ReadError::NotKept)
            }
            Store::Disk(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset)
                    .map_err(ReadError::Io)?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}
