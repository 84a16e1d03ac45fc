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

#[derive(Clone, Default)]
pub struct Footprint(Arc<[u64]>);

/// The facts that edits have changed.
#[derive(Clone, Default)]
pub struct ChangedFacts(FxHashSet<u64>);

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
    (value, Footprint(facts.into()))
}

impl Footprint {
    /// Reports these looks again, for whoever uses the result without working it out.
    pub fn note(&self) {
        OBSERVER.with_borrow_mut(|seen| seen.as_mut().map(|seen| seen.extend(self.0.iter())));
    }

    pub fn meets(&self, changes: &ChangedFacts) -> bool {
        if changes.0.len() * 4 < self.0.len() {
            changes
                .0
                .iter()
                .any(|fact| self.0.binary_search(fact).is_ok())
        } else {
            self.0.iter().any(|fact| changes.0.contains(fact))
        }
    }
}

impl ChangedFacts {
    pub fn add(&mut self, fact: Fact) {
        self.0.insert(fact.hashed());
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.0.contains(&fact.hashed())
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }
}

type Table<K, V> = RwLock<FxHashMap<K, (V, Footprint)>>;

/// Results that all processes of a target share. An edited target keeps those that its edits do not touch.
pub struct Memo<K, V> {
    own: Arc<Table<K, V>>,
    /// The results for the unedited target, and all that has changed since.
    original: Option<(Arc<Table<K, V>>, ChangedFacts)>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self {
            own: Arc::default(),
            original: None,
        }
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Memo<K, V> {
    pub fn after(&self, changes: &ChangedFacts) -> Self {
        let (table, mut all) = self
            .original
            .clone()
            .unwrap_or_else(|| (self.own.clone(), ChangedFacts::default()));
        all.extend(changes);
        Self {
            own: Arc::default(),
            original: Some((table, all)),
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let find = |table: &Table<K, V>, changes: Option<&ChangedFacts>| {
            let table = table.read().ok()?;
            let (value, footprint) = table
                .get(key)
                .filter(|(_, own)| !changes.is_some_and(|all| own.meets(all)))?;
            footprint.note();
            Some(value.clone())
        };
        let inherited = self
            .original
            .as_ref()
            .and_then(|(table, changes)| find(table, Some(changes)));
        inherited.or_else(|| find(&self.own, None))
    }

    pub fn get_or(&self, key: &K, work: impl FnOnce() -> V) -> V {
        self.get(key).unwrap_or_else(|| {
            let (value, footprint) = observe(work);
            footprint.note();
            if let Ok(mut table) = self.own.write() {
                table.insert(key.clone(), (value.clone(), footprint));
            }
            value
        })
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
