//! A range of an open file that any number of threads can read at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Slice {
    file: Arc<File>,
    start: u64,
    length: u64,
    position: u64,
}

impl Slice {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Asked first, because opening a named pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Self::whole(File::open(path)?)
    }

    pub fn whole(file: File) -> io::Result<Self> {
        Ok(Self {
            length: file.metadata()?.len(),
            file: Arc::new(file),
            start: 0,
            position: 0,
        })
    }

    pub fn part(&self, start: u64, length: u64) -> Self {
        let start = start.min(self.length);
        Self {
            file: self.file.clone(),
            start: self.start + start,
            length: length.min(self.length - start),
            position: 0,
        }
    }

    pub fn size(&self) -> u64 {
        self.length
    }

    /// The first bytes, or as many as there are.
    pub fn head(&self, length: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.part(0, length).read_to_end(&mut head)?;
        Ok(head)
    }

    /// Changes whenever these bytes may have. `None` for a file written so recently that its clock may not have moved.
    pub fn stamp(&self) -> Option<String> {
        let meta = self.file.metadata().ok()?;
        let changed =
            std::time::UNIX_EPOCH + std::time::Duration::new(meta.ctime().try_into().ok()?, 0);
        let times = [
            meta.mtime(),
            meta.mtime_nsec(),
            meta.ctime(),
            meta.ctime_nsec(),
        ];
        if !changed.elapsed().is_ok_and(|age| age.as_secs() >= 2) {
            return None;
        }
        let identity = [meta.dev(), meta.ino(), meta.len(), self.start, self.length];
        Some(format!("{identity:?}{times:?}"))
    }
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self
            .length
            .saturating_sub(self.position)
            .min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self
            .file
            .read_at(&mut buffer[..wanted], self.start + self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Slice {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
