//! What a computation looked at, so that after an edit only what the edit can affect is worked out again.
//!
//! The target's accessors report each look with [`note`]. Reporting goes to the thread, so that no caller can forget
//! it; an observed computation must therefore stay on one thread.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, RwLock};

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

/// Many items with their footprints, which tells those that an edit touches.
///
/// It tries each footprint in turn until that has cost as much as a table by fact would, and then makes the table. So
/// a few edits need no memory for it, and many cost only what they touch.
pub struct FootprintIndex<T> {
    items: Vec<(T, Footprint)>,
    fact_count: usize,
    footprints_tried: AtomicUsize,
    /// Each fact with the place of an item that has it, sorted.
    by_fact: OnceLock<Vec<(u64, usize)>>,
}

impl<T> Default for FootprintIndex<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            fact_count: 0,
            footprints_tried: AtomicUsize::new(0),
            by_fact: OnceLock::new(),
        }
    }
}

impl<T: Clone> Clone for FootprintIndex<T> {
    fn clone(&self) -> Self {
        Self {
            items: self.items.clone(),
            fact_count: self.fact_count,
            ..Self::default()
        }
    }
}

impl<T> FootprintIndex<T> {
    pub fn push(&mut self, item: T, footprint: Footprint) {
        self.fact_count += footprint.facts.len();
        self.items.push((item, footprint));
        self.footprints_tried = AtomicUsize::new(0);
        self.by_fact.take();
    }

    pub fn extend(&mut self, more: Self) {
        for (item, footprint) in more.items {
            self.push(item, footprint);
        }
    }

    /// The items whose footprints meet `changes`, in the order in which they were added.
    pub fn touched<'a>(
        &'a self,
        changes: &ChangedFacts,
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let tried = self
            .footprints_tried
            .fetch_add(self.items.len(), Ordering::Relaxed);
        let places = if tried > self.fact_count {
            self.look_up(changes)
        } else {
            let all = 0..self.items.len();
            all.filter(|place| self.items[*place].1.meets(changes))
                .collect()
        };
        places.into_iter().map(|place| &self.items[place].0)
    }

    fn look_up(&self, changes: &ChangedFacts) -> Vec<usize> {
        let table = self.by_fact.get_or_init(|| self.make_table());
        let mut places = Vec::new();
        for changed in &changes.facts {
            let first = table.partition_point(|(fact, _)| fact < changed);
            let rows = table[first..]
                .iter()
                .take_while(|(fact, _)| fact == changed);
            places.extend(rows.map(|(_, place)| *place));
        }
        places.sort_unstable();
        places.dedup();
        places
    }

    fn make_table(&self) -> Vec<(u64, usize)> {
        let mut table = Vec::with_capacity(self.fact_count);
        for (place, (_, footprint)) in self.items.iter().enumerate() {
            table.extend(footprint.facts.iter().map(|fact| (*fact, place)));
        }
        table.sort_unstable();
        table
    }
}

type MemoTable<K, V> = RwLock<FxHashMap<K, Memoized<V>>>;

/// The results for the unedited target, and all that has changed since.
struct Inherited<K, V> {
    table: Arc<MemoTable<K, V>>,
    changes: ChangedFacts,
}

/// Results that all processes of a target share. An edited target keeps those that its edits do not touch.
pub struct Memo<K, V> {
    table: Arc<MemoTable<K, V>>,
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
    fn reuse(table: &MemoTable<K, V>, key: &K, changes: Option<&ChangedFacts>) -> Option<V> {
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
    fn an_index_gives_the_same_items_before_and_after_it_makes_its_table() {
        let mut index = FootprintIndex::default();
        for (item, names) in [(1, "ab"), (2, "c"), (3, "b")] {
            let look = || (0..names.len()).for_each(|at| note(Fact::Name(&names[at..=at])));
            index.push(item, observe(look).1);
        }
        let mut changes = changed(Fact::Name("a"));
        changes.add(Fact::Name("b"));
        for _ in 0..4 {
            assert!(index.touched(&changes).eq(&[1, 3]));
        }
        assert!(index.by_fact.get().is_some());
        index.push(4, observe(|| note(Fact::Name("a"))).1);
        assert!(index.touched(&changes).eq(&[1, 3, 4]));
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
