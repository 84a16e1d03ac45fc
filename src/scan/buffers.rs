//! Lends the memory in which binaries are held while they are read.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::budget::{Budget, Loan};
use crate::elf;

/// How much of a stream is read at once.
pub const PIECE: usize = 256 << 10;
/// A whole small file, or the windows of a large one.
const LARGEST: u64 = elf::SMALL * 5 / 4;
/// Each new page costs more than the bytes that fill it, so two buffers serve again and again.
const REUSED: usize = 2;
/// For all others together.
const OTHER_BYTES: u64 = 48 << 20;

pub struct Buffers {
    /// Those of the reused ones that are free.
    spares: Mutex<Vec<Vec<u8>>>,
    others: Budget,
}

/// Dereferences to an empty vector with room for what was asked.
pub struct Buffer<'a> {
    bytes: Vec<u8>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Spare(&'a Buffers),
    New { _loan: Loan<'a> },
}

impl Default for Buffers {
    fn default() -> Self {
        Self {
            spares: Mutex::new(vec![Vec::new(); REUSED]),
            others: Budget::new(OTHER_BYTES),
        }
    }
}

impl Buffers {
    fn spares(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` where so many bytes must go to a temp file.
    pub fn lend(&self, size: u64) -> Option<Buffer<'_>> {
        if size > LARGEST {
            return None;
        }
        // A small file is free, being no larger than the piece that it came in.
        let is_small = size <= PIECE as u64;
        if !is_small && let Some(mut bytes) = self.spares().pop() {
            bytes.reserve_exact(size as usize);
            let origin = Origin::Spare(self);
            return Some(Buffer { bytes, origin });
        }
        let loan = self.others.lend(if is_small { 0 } else { size })?;
        Some(Buffer {
            bytes: Vec::with_capacity(size as usize),
            origin: Origin::New { _loan: loan },
        })
    }

    /// Gives the free buffers' memory back to the system, for the stages after the scan.
    pub fn release(&self) {
        self.spares().fill(Vec::new());
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        if let Origin::Spare(buffers) = self.origin {
            self.bytes.clear();
            buffers.spares().push(std::mem::take(&mut self.bytes));
        }
    }
}

impl Deref for Buffer<'_> {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.bytes
    }
}

impl DerefMut for Buffer<'_> {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::{Buffers, LARGEST};

    #[test]
    fn memory_is_bounded_and_comes_back() {
        let buffers = Buffers::default();
        assert!(buffers.lend(LARGEST + 1).is_none());
        let mut lent: Vec<_> = std::iter::from_fn(|| buffers.lend(LARGEST)).collect();
        assert_eq!(lent.len(), 3);
        assert!(buffers.lend(100).is_some());
        lent[0].push(1);
        lent.truncate(0);
        assert_eq!(buffers.lend(1 << 20).unwrap().capacity() as u64, LARGEST);
        assert!(buffers.spares().iter().all(Vec::is_empty));
        buffers.release();
        assert_eq!(buffers.lend(1 << 20).unwrap().capacity(), 1 << 20);
    }
}
