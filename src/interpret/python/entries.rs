//! The entries of a table, which note each read for the shared imports.

use std::ops::{Deref, DerefMut};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::ids::{Key, Ref};
use super::reads::{Part, note};

type EntryMap<Entry> = IndexMap<Key, Entry, FxBuildHasher>;

/// The entries of a table. Any use of the map within counts as reading them all.
#[derive(Clone)]
pub struct Entries<Entry> {
    map: EntryMap<Entry>,
    /// Where the table was frozen. No segment has the number 0, which therefore says that it was not.
    frozen_at: Ref,
}

impl<Entry> Default for Entries<Entry> {
    fn default() -> Self {
        Self {
            map: EntryMap::default(),
            frozen_at: Ref::default(),
        }
    }
}

impl<Entry> Entries<Entry> {
    pub fn freeze(&mut self, place: Ref) {
        self.frozen_at = place;
        self.map.shrink_to_fit();
    }

    #[inline]
    fn note(&self, part: Part) {
        if self.frozen_at.segment != 0 {
            note(self.frozen_at, part);
        }
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        let entry = self.map.get(key);
        self.note(Part::Entry(*key));
        if entry.is_none() {
            self.note(Part::Absence);
        }
        entry
    }

    /// Returns what was there. The order of two writes matters, so one counts as a read.
    #[inline]
    pub fn insert(&mut self, key: Key, entry: Entry) -> Option<Entry> {
        self.note(Part::Entry(key));
        self.map.insert(key, entry)
    }

    /// Returns the position that the entry had, and the entry.
    pub fn take(&mut self, key: Key) -> Option<(usize, Entry)> {
        self.note(Part::Entry(key));
        let (position, _, entry) = self.map.shift_remove_full(&key)?;
        Some((position, entry))
    }

    /// For limits and bookkeeping, on which no value depends.
    pub fn unnoted(&self) -> &EntryMap<Entry> {
        &self.map
    }
}

impl<Entry> Deref for Entries<Entry> {
    type Target = EntryMap<Entry>;

    fn deref(&self) -> &EntryMap<Entry> {
        self.note(Part::Whole);
        &self.map
    }
}

impl<Entry> DerefMut for Entries<Entry> {
    fn deref_mut(&mut self) -> &mut EntryMap<Entry> {
        self.note(Part::Whole);
        &mut self.map
    }
}
