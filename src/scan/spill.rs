//! Holds the machine code of a large binary in a temp file, until its tables have come and tell what to look for.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Far more than any real file has; PyTorch's largest has under half a GiB.
const MOST_BYTES: u64 = 2 << 30;

pub struct CodeSpill {
    file: File,
    /// The executable segments. Old linkers put data there too.
    wanted: Vec<Range<u64>>,
    /// The parts that are written, in order. The file has them at their own offsets.
    kept: Vec<Range<u64>>,
    written: u64,
}

impl CodeSpill {
    pub fn new(wanted: Vec<Range<u64>>) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            wanted,
            kept: Vec::new(),
            written: 0,
        })
    }

    /// Pieces come in the file's order.
    pub fn keep(&mut self, offset: u64, piece: &[u8]) -> io::Result<()> {
        let end = offset + piece.len() as u64;
        let is_wanted = self
            .wanted
            .iter()
            .any(|range| range.start < end && offset < range.end);
        // Zeros are no code, and a small archive could fill the disk with them.
        if !is_wanted || self.written > MOST_BYTES || piece.iter().all(|byte| *byte == 0) {
            return Ok(());
        }
        self.file.write_all_at(piece, offset)?;
        self.written += piece.len() as u64;
        match self.kept.last_mut() {
            Some(last) if last.end == offset => last.end = end,
            _ => self.kept.push(offset..end),
        }
        Ok(())
    }

    /// `None` unless all of it was kept.
    pub fn read(&self, offset: u64, length: usize) -> io::Result<Option<Vec<u8>>> {
        let index = self.kept.partition_point(|range| range.end <= offset);
        let is_kept = self
            .kept
            .get(index)
            .is_some_and(|range| range.start <= offset && offset + length as u64 <= range.end);
        if !is_kept {
            return Ok(None);
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(Some(bytes))
    }
}
