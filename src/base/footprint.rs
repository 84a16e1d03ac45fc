//! What a computation looked at, so that after an edit only what the edit can affect is worked out again.
//!
//! The target's accessors report each look with [`note`]. Reporting goes to the thread, so that no caller can forget
//! it; an observed computation must therefore stay on one thread.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// Something about a target that an edit can change.
#[derive(Clone, Copy, Hash)]
pub enum Fact<'a> {
    /// The bytes of one inode, by its address.
    Content(usize),
    /// Whether anything bears this name, and where it leads. Only the part before the first dot counts, so one fact
    /// covers `libz.so` and `libz.so.1`, or `core.py` and `core.abi3.so`.
    Name(&'a str),
    /// The names in the folder with this real path.
    Listing(&'a str),
    Variable(&'a str),
    /// What the package of this name requires.
    Requirements(&'a str),
    /// Which packages require the one of this name.
    Dependents(&'a str),
    /// Which ELF files there are.
    Binaries,
    /// Which programs load a library of this name.
    Users(&'a str),
}

impl Fact<'_> {
    /// A collision only causes needless work.
    fn hashed(self) -> u64 {
        match self {
            Self::Name(name) => {
                FxBuildHasher.hash_one(Fact::Name(name.split('.').next().unwrap_or(name)))
            }
            fact => FxBuildHasher.hash_one(fact),
        }
    }
}

/// The facts that a computation looked at.
#[derive(Clone, Default)]
pub struct Footprint {
    /// The hashes of the facts, sorted.
    facts: Arc<[u64]>,
}

/// The facts that edits have changed.
#[derive(Clone, Default)]
pub struct ChangedFacts {
    facts: FxHashSet<u64>,
}

thread_local! {
    static OBSERVER: RefCell<Option<FxHashSet<u64>>> = const { RefCell::new(None) };
}

pub fn note(fact: Fact) {
    OBSERVER.with_borrow_mut(|seen| seen.as_mut().map(|seen| seen.insert(fact.hashed())));
}

/// Runs `work` and returns what it looked at. An enclosing observer does not see those looks.
pub fn observe<T>(work: impl FnOnce() -> T) -> (T, Footprint) {
    let outer = OBSERVER.replace(Some(FxHashSet::default()));
    let value = work();
    let mut facts: Vec<u64> = OBSERVER.replace(outer).into_iter().flatten().collect();
    facts.sort_unstable();
    (
        value,
        Footprint {
            facts: facts.into(),
        },
    )
}

impl Footprint {
    /// Reports these looks again, for whoever uses the result without working it out.
    pub fn note(&self) {
        OBSERVER.with_borrow_mut(|seen| seen.as_mut().map(|seen| seen.extend(self.facts.iter())));
    }

    pub fn meets(&self, changes: &ChangedFacts) -> bool {
        if changes.facts.len() * 4 < self.facts.len() {
            changes
                .facts
                .iter()
                .any(|fact| self.facts.binary_search(fact).is_ok())
        } else {
            self.facts.iter().any(|fact| changes.facts.contains(fact))
        }
    }
}

impl ChangedFacts {
    pub fn add(&mut self, fact: Fact) {
        self.facts.insert(fact.hashed());
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.facts.contains(&fact.hashed())
    }

    pub fn extend(&mut self, other: &Self) {
        self.facts.extend(&other.facts);
    }
}

struct Memoized<V> {
    value: V,
    footprint: Footprint,
}

type Table<K, V> = RwLock<FxHashMap<K, Memoized<V>>>;

/// The results for the unedited target, and all that has changed since.
struct Inherited<K, V> {
    table: Arc<Table<K, V>>,
    changes: ChangedFacts,
}

/// Results that all processes of a target share. An edited target keeps those that its edits do not touch.
pub struct Memo<K, V> {
    table: Arc<Table<K, V>>,
    inherited: Option<Inherited<K, V>>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self {
            table: Arc::default(),
            inherited: None,
        }
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Memo<K, V> {
    /// The memo for this target once it is edited.
    pub fn after(&self, changes: &ChangedFacts) -> Self {
        let mut inherited = match &self.inherited {
            Some(earlier) => Inherited {
                table: earlier.table.clone(),
                changes: earlier.changes.clone(),
            },
            None => Inherited {
                table: self.table.clone(),
                changes: ChangedFacts::default(),
            },
        };
        inherited.changes.extend(changes);
        Self {
            table: Arc::default(),
            inherited: Some(inherited),
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        if let Some(inherited) = &self.inherited
            && let Some(value) = Self::reuse(&inherited.table, key, Some(&inherited.changes))
        {
            return Some(value);
        }
        Self::reuse(&self.table, key, None)
    }

    /// The stored result, unless `changes` have outdated it. What it looked at is noted for the caller.
    fn reuse(table: &Table<K, V>, key: &K, changes: Option<&ChangedFacts>) -> Option<V> {
        let table = table.read().ok()?;
        let stored = table.get(key)?;
        if changes.is_some_and(|changes| stored.footprint.meets(changes)) {
            return None;
        }
        stored.footprint.note();
        Some(stored.value.clone())
    }

    pub fn get_or(&self, key: &K, work: impl FnOnce() -> V) -> V {
        if let Some(value) = self.get(key) {
            return value;
        }
        let (value, footprint) = observe(work);
        footprint.note();
        if let Ok(mut table) = self.table.write() {
            table.insert(
                key.clone(),
                Memoized {
                    value: value.clone(),
                    footprint,
                },
            );
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(fact: Fact) -> ChangedFacts {
        let mut changes = ChangedFacts::default();
        changes.add(fact);
        changes
    }

    #[test]
    fn a_name_stands_for_all_its_versions_and_for_nothing_else() {
        let ((), footprint) = observe(|| note(Fact::Name("libz.so.1")));
        assert!(footprint.meets(&changed(Fact::Name("libz.so"))));
        assert!(!footprint.meets(&changed(Fact::Name("libzstd.so.1"))));
        assert!(!footprint.meets(&changed(Fact::Variable("libz"))));
    }

    #[test]
    fn a_shared_result_counts_for_each_user_and_survives_only_other_edits() {
        let memo = Memo::<u8, u8>::default();
        memo.get_or(&0, || {
            note(Fact::Name("a"));
            1
        });
        let (value, footprint) = observe(|| memo.get_or(&0, || 2));
        assert!(value == 1 && footprint.meets(&changed(Fact::Name("a"))));
        let other = memo.after(&changed(Fact::Name("b")));
        assert_eq!(other.get(&0), Some(1));
        assert_eq!(
            other
                .after(&changed(Fact::Name("a")))
                .after(&changed(Fact::Name("b")))
                .get(&0),
            None
        );
    }
}
