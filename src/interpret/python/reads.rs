//! Notes what a shared import reads of the objects that earlier imports have made.
//!
//! The types do the noting, so no operation can forget it: `Entries` for a table, and `Heap::get` for a list.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::ids::{Key, Ref};

/// What has been read of one object.
#[derive(Clone, Copy, Hash)]
pub enum Part {
    Whole,
    Entry(Key),
    /// That it lacks some entry.
    Absence,
}

/// The parts that one import has read or written, as sorted hashes.
#[derive(Default)]
pub struct Reads(Box<[u64]>);

thread_local! {
    /// `None` unless this thread is working out a shared import.
    static NOTED: RefCell<Option<FxHashSet<u64>>> = const { RefCell::new(None) };
}

fn hash(place: Ref, part: Part) -> u64 {
    Key::of((place, part)).0
}

impl Reads {
    pub fn during(work: impl FnOnce()) -> Self {
        let outer = NOTED.replace(Some(FxHashSet::default()));
        work();
        let mut noted = Vec::from_iter(NOTED.replace(outer).unwrap_or_default());
        noted.sort_unstable();
        Self(noted.into())
    }

    pub fn includes(&self, place: Ref, part: Part) -> bool {
        let parts = [Part::Whole, part];
        parts
            .iter()
            .any(|part| self.0.binary_search(&hash(place, *part)).is_ok())
    }
}

pub fn note(place: Ref, part: Part) {
    NOTED.with_borrow_mut(|noted| {
        if let Some(noted) = noted {
            noted.insert(hash(place, part));
        }
    });
}

/// For what the interpreter reads on its own account, and checks in another way.
pub fn unnoted<T>(work: impl FnOnce() -> T) -> T {
    let outer = NOTED.take();
    let result = work();
    NOTED.set(outer);
    result
}
