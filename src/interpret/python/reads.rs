//! Notes what a shared import reads of the objects that earlier imports have made.
//!
//! The types do the noting, so no operation can forget it: `Entries` for a table, and `Heap::get` for a list.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::value::{DictEntry, Key, Ref};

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

type EntryMap = IndexMap<Key, DictEntry, FxBuildHasher>;

/// The entries of a table. Any use of the map within counts as reading them all.
#[derive(Clone, Default)]
pub struct Entries {
    map: EntryMap,
    /// Where the table was frozen. No segment has the number 0, which therefore says that it was not.
    frozen_at: Ref,
}

impl Entries {
    pub fn freeze(&mut self, place: Ref) {
        self.frozen_at = place;
    }

    #[inline]
    fn note(&self, part: Part) {
        if self.frozen_at.segment != 0 {
            note(self.frozen_at, part);
        }
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&DictEntry> {
        let entry = self.map.get(key);
        self.note(Part::Entry(*key));
        if entry.is_none() {
            self.note(Part::Absence);
        }
        entry
    }

    /// Returns what was there. The order of two writes matters, so one counts as a read.
    #[inline]
    pub fn insert(&mut self, key: Key, entry: DictEntry) -> Option<DictEntry> {
        self.note(Part::Entry(key));
        self.map.insert(key, entry)
    }

    /// Returns the position that the entry had, and the entry.
    pub fn take(&mut self, key: Key) -> Option<(usize, DictEntry)> {
        self.note(Part::Entry(key));
        let (position, _, entry) = self.map.shift_remove_full(&key)?;
        Some((position, entry))
    }

    /// For limits and bookkeeping, on which no value depends.
    pub fn unnoted(&self) -> &EntryMap {
        &self.map
    }
}

impl Deref for Entries {
    type Target = EntryMap;

    fn deref(&self) -> &EntryMap {
        self.note(Part::Whole);
        &self.map
    }
}

impl DerefMut for Entries {
    fn deref_mut(&mut self) -> &mut EntryMap {
        self.note(Part::Whole);
        &mut self.map
    }
}
