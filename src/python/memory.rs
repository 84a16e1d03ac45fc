//! Keeps count of the memory that parsed modules and followed imports take, over all threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// It leaves room within 1 GiB for the target's files, and for the tree of one large source.
const MOST_BYTES: usize = 448 << 20;
/// Real sources are seldom longer, so threads seldom wait for each other.
const LONG_SOURCE: usize = 256 << 10;

static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// Bytes that count as taken for as long as this lives.
#[derive(Debug, Default)]
pub struct Reservation(AtomicUsize);

impl Reservation {
    pub fn of(bytes: usize) -> Self {
        let reservation = Self::default();
        reservation.grow_to(bytes);
        reservation
    }

    pub fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn grow_to(&self, bytes: usize) {
        let before = self.0.fetch_max(bytes, Relaxed);
        RESERVED.fetch_add(bytes.saturating_sub(before), Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.bytes(), Relaxed);
    }
}

/// Interned strings are never freed, and count too.
pub fn has_room_for(bytes: usize) -> bool {
    RESERVED.load(Relaxed) + ustr::total_allocated() + bytes <= MOST_BYTES
}

/// The reason that is given for code for which there is no room.
pub fn no_room() -> String {
    format!(
        "the Python code of this run is over the limit of {} MiB of memory",
        MOST_BYTES >> 20
    )
}

/// Lets one thread at a time work on a long source.
pub struct Turnstile(Mutex<()>);

impl Turnstile {
    pub const fn new() -> Self {
        Self(Mutex::new(()))
    }

    pub fn enter(&self, source_length: usize) -> Option<MutexGuard<'_, ()>> {
        if source_length <= LONG_SOURCE {
            return None;
        }
        Some(self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
