//! Memory that all threads share, so that its total does not grow with the number of cores.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Budget {
    left: AtomicU64,
}

/// Goes back to its budget when it is dropped.
pub struct Loan<'a> {
    budget: &'a Budget,
    amount: u64,
}

impl Budget {
    pub const fn new(amount: u64) -> Self {
        Self {
            left: AtomicU64::new(amount),
        }
    }

    pub fn lend(&self, amount: u64) -> Option<Loan<'_>> {
        self.left
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount))
            .ok()?;
        Some(Loan {
            budget: self,
            amount,
        })
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.budget.left.fetch_add(self.amount, Relaxed);
    }
}
