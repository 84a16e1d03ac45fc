//! A sorted map whose copies share all that has not been changed since.
//!
//! Each what-if edits a copy of the target. With a `BTreeMap`, changing one package would copy the whole listing of
//! `site-packages`; here it copies one chunk, and a pointer for each of the others.

use std::borrow::Borrow;
use std::sync::Arc;

use rayon::iter::IntoParallelIterator;

/// A chunk that outgrows this is split in two.
const LARGEST_CHUNK: usize = 64;

#[derive(Clone)]
pub struct ChunkedMap<K, V> {
    /// None is empty, and the keys ascend within and across them.
    chunks: Vec<Arc<Vec<(K, V)>>>,
}

/// Where a key is, or would be inserted.
struct Slot {
    chunk: usize,
    index: usize,
    is_occupied: bool,
}

impl<K, V> Default for ChunkedMap<K, V> {
    fn default() -> Self {
        Self { chunks: Vec::new() }
    }
}

impl<K: Ord + Clone, V: Clone> ChunkedMap<K, V> {
    fn slot<Q: Ord + ?Sized>(&self, key: &Q) -> Slot
    where
        K: Borrow<Q>,
    {
        let later_chunks = self.chunks.get(1..).unwrap_or_default();
        let chunk = later_chunks.partition_point(|chunk| chunk[0].0.borrow() <= key);
        let entries = self.chunks.get(chunk).map_or(&[][..], |entries| entries);
        let found = entries.binary_search_by(|(other, _)| other.borrow().cmp(key));
        Slot {
            chunk,
            index: found.unwrap_or_else(|index| index),
            is_occupied: found.is_ok(),
        }
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let slot = self.slot(key);
        if !slot.is_occupied {
            return None;
        }
        let (_, value) = &self.chunks[slot.chunk][slot.index];
        Some(value)
    }

    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let slot = self.slot(key);
        if !slot.is_occupied {
            return None;
        }
        let (_, value) = &mut Arc::make_mut(&mut self.chunks[slot.chunk])[slot.index];
        Some(value)
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.slot(key).is_occupied
    }

    /// Returns the value that the key had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let slot = self.slot(&key);
        let Some(chunk) = self.chunks.get_mut(slot.chunk) else {
            self.chunks = vec![Arc::new(vec![(key, value)])];
            return None;
        };
        let entries = Arc::make_mut(chunk);
        if slot.is_occupied {
            let (_, old) = &mut entries[slot.index];
            return Some(std::mem::replace(old, value));
        }
        if entries.len() < LARGEST_CHUNK {
            entries.insert(slot.index, (key, value));
            return None;
        }
        let upper_half = entries.split_off(LARGEST_CHUNK / 2);
        entries.shrink_to_fit();
        self.chunks.insert(slot.chunk + 1, Arc::new(upper_half));
        self.insert(key, value)
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let slot = self.slot(key);
        if !slot.is_occupied {
            return None;
        }
        let entries = Arc::make_mut(&mut self.chunks[slot.chunk]);
        let (_, value) = entries.remove(slot.index);
        if entries.is_empty() {
            self.chunks.remove(slot.chunk);
        }
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        let entries = self.chunks.iter().flat_map(|chunk| chunk.iter());
        entries.map(|(key, value)| (key, value))
    }

    /// The entries whose keys are `first` or greater.
    pub fn iter_from<'a, Q: Ord + ?Sized>(
        &'a self,
        first: &Q,
    ) -> impl Iterator<Item = (&'a K, &'a V)> + use<'a, K, V, Q>
    where
        K: Borrow<Q>,
    {
        let slot = self.slot(first);
        let entries = self.chunks[slot.chunk..]
            .iter()
            .flat_map(|chunk| chunk.iter());
        entries.skip(slot.index).map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }
}

impl<'a, K: Ord + Clone + Sync, V: Clone + Sync> IntoParallelIterator for &'a ChunkedMap<K, V> {
    type Item = (&'a K, &'a V);
    type Iter = rayon::vec::IntoIter<Self::Item>;

    fn into_par_iter(self) -> Self::Iter {
        Vec::from_iter(self.iter()).into_par_iter()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_behaves_as_a_btree_map_and_leaves_its_copies_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut map = ChunkedMap::default();
        let mut model = BTreeMap::new();
        // The map grows to many chunks, and then shrinks until they run empty.
        for percent_inserted in [90, 50, 0, 0, 60] {
            let copy = map.clone();
            let model_of_copy = model.clone();
            for step in 0..2000 {
                let key = rng.u32(..600);
                if rng.u8(..100) < percent_inserted {
                    assert_eq!(map.insert(key, step), model.insert(key, step));
                } else {
                    assert_eq!(map.remove(&key), model.remove(&key));
                }
                let key = rng.u32(..600);
                assert_eq!(map.get(&key), model.get(&key));
                assert_eq!(map.get_mut(&key), model.get_mut(&key));
                assert!(map.iter_from(&key).take(3).eq(model.range(key..).take(3)));
            }
            assert!(map.iter().eq(&model));
            assert!(copy.iter().eq(&model_of_copy));
        }
    }
}
