//! Holds the machine code of a large binary in a temp file, until its tables have come and tell what to look for.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

/// Far more than any real file has; PyTorch's largest has under half a GiB.
const MOST_BYTES: u64 = 2 << 30;

/// Temp files that have served before. Writing over their pages costs a fraction of getting new ones.
#[derive(Default)]
pub struct SpareFiles(Mutex<Vec<File>>);

/// Consecutive bytes of the binary.
struct KeptPart {
    offsets: Range<u64>,
    /// Where they start in the temp file.
    position: u64,
}

pub struct CodeSpill<'a> {
    /// `None` only once it has been given back.
    file: Option<File>,
    spares: &'a SpareFiles,
    /// The executable segments. Old linkers put data there too.
    wanted: Vec<Range<u64>>,
    /// In order.
    kept: Vec<KeptPart>,
    written: u64,
}

impl SpareFiles {
    fn with<T>(&self, change: impl FnOnce(&mut Vec<File>) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for CodeSpill<'_> {
    fn drop(&mut self) {
        let file = self.file.take();
        self.spares.with(|files| files.extend(file));
    }
}

impl<'a> CodeSpill<'a> {
    pub fn new(spares: &'a SpareFiles, wanted: Vec<Range<u64>>) -> io::Result<Self> {
        let file = spares.with(Vec::pop).map_or_else(tempfile::tempfile, Ok)?;
        Ok(Self {
            file: Some(file),
            spares,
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
        let Some(file) = &self.file else {
            return Ok(());
        };
        file.write_all_at(piece, self.written)?;
        match self.kept.last_mut() {
            Some(last) if last.offsets.end == offset => last.offsets.end = end,
            _ => self.kept.push(KeptPart {
                offsets: offset..end,
                position: self.written,
            }),
        }
        self.written += piece.len() as u64;
        Ok(())
    }

    /// `None` unless all of it was kept.
    pub fn read(&self, offset: u64, length: usize) -> io::Result<Option<Vec<u8>>> {
        let index = self.kept.partition_point(|part| part.offsets.end <= offset);
        let (Some(part), Some(file)) = (self.kept.get(index), &self.file) else {
            return Ok(None);
        };
        if offset < part.offsets.start || part.offsets.end < offset + length as u64 {
            return Ok(None);
        }
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, part.position + (offset - part.offsets.start))?;
        Ok(Some(bytes))
    }
}
