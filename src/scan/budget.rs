//! Memory that all threads share, so that its total does not grow with the number of cores.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Budget {
    left: AtomicU64,
}

/// Goes back to its budget when it is dropped.
pub struct Loan<'a>(&'a Budget, u64);

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { left: bytes.into() }
    }

    pub fn lend(&self, bytes: u64) -> Option<Loan<'_>> {
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).ok().map(|_| Loan(self, bytes))
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.left.fetch_add(self.1, Relaxed);
    }
}
