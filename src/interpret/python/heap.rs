//! Where objects live. A finished import is frozen into a segment that every later process can link.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

use super::nursery::{Nursery, push_references};
use super::reads::{self, Part, Reads};
use super::value::{DictEntry, HeapObject, Key, Ref, Value};
use crate::python::memory::Reservation;
use crate::python::top_of;

/// The top-level package whose import has made an object, as a hash of its name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Author(u32);

impl Author {
    pub fn of(module: &str) -> Self {
        Self(Key::of(top_of(module)).0 as u32)
    }
}

/// The objects of one interpreter: those that it makes, and those of the imports that it has taken over.
#[derive(Clone)]
pub struct Heap {
    /// The number in the `Ref` of every object that is made here.
    pub segment: u32,
    objects: Vec<HeapObject>,
    /// For each object, the clock at which it was made.
    births: Vec<u32>,
    authors: Vec<Author>,
    /// Of the objects that are made now.
    pub author: Author,
    /// The indexes of released objects.
    free: Vec<u32>,
    pub nursery: Nursery,
    /// Advances whenever an undecided region begins.
    pub clock: u32,
    linked: FrozenHeap,
}

#[derive(Clone, Default)]
pub struct FrozenHeap {
    segments: Segments,
    /// Copies of the objects of those segments that have been changed since they were frozen.
    changed: FxHashMap<Ref, Arc<HeapObject>>,
    /// The packages that are no longer as their own import leaves them.
    altered: FxHashSet<Author>,
}

/// An object that an importer has changed, in its three states.
pub struct ChangedObject<'a> {
    pub place: Ref,
    pub original: &'a HeapObject,
    pub ours: &'a HeapObject,
    /// As the shared import leaves it.
    pub theirs: &'a HeapObject,
}

type Segments = FxHashMap<u32, Arc<FrozenSegment>>;

/// The objects of one finished import that are still reachable.
struct FrozenSegment {
    /// For each `Ref::index`, the position in `objects`, or `DROPPED`.
    positions: Vec<u32>,
    objects: Vec<HeapObject>,
    /// For each of `objects`.
    authors: Vec<Author>,
    /// What the import has read of other segments.
    reads: Reads,
    _memory: Reservation,
}

/// With its key, its hash and its place in the index.
pub const BYTES_PER_ENTRY: usize = size_of::<DictEntry>() + 24;

const DROPPED: u32 = u32::MAX;

static NOTHING: HeapObject = HeapObject::Free;

impl Default for Heap {
    fn default() -> Self {
        static NEXT_SEGMENT: AtomicU32 = AtomicU32::new(1);
        Self {
            segment: NEXT_SEGMENT.fetch_add(1, Relaxed),
            objects: Vec::new(),
            births: Vec::new(),
            authors: Vec::new(),
            author: Author::default(),
            free: Vec::new(),
            nursery: Nursery::default(),
            clock: 0,
            linked: FrozenHeap::default(),
        }
    }
}

impl FrozenSegment {
    fn get(&self, index: u32) -> Option<&HeapObject> {
        let position = *self.positions.get(index as usize)?;
        self.objects.get(position as usize)
    }
}

/// An object as it was when its segment was frozen.
fn as_frozen(segments: &Segments, place: Ref) -> &HeapObject {
    segments
        .get(&place.segment)
        .and_then(|segment| segment.get(place.index))
        .unwrap_or(&NOTHING)
}

impl FrozenHeap {
    pub fn author_of(&self, place: Ref) -> Option<Author> {
        let segment = self.segments.get(&place.segment)?;
        let position = *segment.positions.get(place.index as usize)?;
        segment.authors.get(position as usize).copied()
    }

    pub fn get(&self, place: Ref) -> &HeapObject {
        match self.changed.get(&place) {
            Some(changed) => changed,
            None => as_frozen(&self.segments, place),
        }
    }
}

impl Heap {
    pub fn add(&mut self, object: HeapObject) -> Ref {
        let index = if let Some(index) = self.free.pop() {
            self.objects[index as usize] = object;
            self.births[index as usize] = self.clock;
            self.authors[index as usize] = self.author;
            index
        } else {
            self.objects.push(object);
            self.births.push(self.clock);
            self.authors.push(self.author);
            self.objects.len() as u32 - 1
        };
        self.nursery.note_new(index);
        Ref {
            segment: self.segment,
            index,
        }
    }

    /// Frees an object to which nothing refers any more.
    pub fn release(&mut self, place: Ref) {
        if place.segment == self.segment {
            self.objects[place.index as usize] = HeapObject::Free;
            self.free.push(place.index);
        }
    }

    /// Frees the young objects that neither `roots` nor an older object leads to.
    pub fn free_young_except(&mut self, roots: Vec<Value>) {
        let segment = self.segment;
        let mut pending = roots;
        for place in self.nursery.written(segment) {
            let object = if place.segment == segment {
                &self.objects[place.index as usize]
            } else {
                self.linked.get(place)
            };
            push_references(object, &mut pending);
        }
        while let Some(value) = pending.pop() {
            if let Value::Object(place) = value
                && place.segment == segment
                && self.nursery.promote(place.index)
            {
                push_references(&self.objects[place.index as usize], &mut pending);
            }
        }
        for index in self.nursery.promote_all() {
            if !matches!(self.objects[index as usize], HeapObject::Free) {
                self.release(Ref { segment, index });
            }
        }
    }

    #[inline]
    pub fn get(&self, place: Ref) -> &HeapObject {
        if place.segment == self.segment {
            &self.objects[place.index as usize]
        } else {
            self.get_linked(place)
        }
    }

    fn get_linked(&self, place: Ref) -> &HeapObject {
        let object = self.linked.get(place);
        if changes_as_a_whole(object) {
            reads::note(place, Part::Whole);
        }
        object
    }

    pub fn author_of(&self, place: Ref) -> Option<Author> {
        if place.segment == self.segment {
            return self.authors.get(place.index as usize).copied();
        }
        self.linked.author_of(place)
    }

    pub fn mark_altered(&mut self, package: Author) {
        self.linked.altered.insert(package);
    }

    pub fn is_altered(&self, package: Author) -> bool {
        self.linked.altered.contains(&package)
    }

    pub fn get_mut(&mut self, place: Ref) -> &mut HeapObject {
        if let Some(author) = self.author_of(place)
            && author != self.author
        {
            self.mark_altered(author);
        }
        if place.segment == self.segment {
            self.nursery.note_write(place.index);
            return &mut self.objects[place.index as usize];
        }
        self.nursery.note_write_to_frozen(place);
        // A frozen object is shared, so it is copied on the first write.
        let FrozenHeap {
            segments, changed, ..
        } = &mut self.linked;
        let copy = changed
            .entry(place)
            .or_insert_with(|| Arc::new(as_frozen(segments, place).clone()));
        if changes_as_a_whole(copy) {
            reads::note(place, Part::Whole);
        }
        Arc::make_mut(copy)
    }

    pub fn is_older_than(&self, place: Ref, clock: u32) -> bool {
        place.segment != self.segment || self.births[place.index as usize] < clock
    }

    pub fn has_linked(&self, segment: u32) -> bool {
        self.linked.segments.contains_key(&segment)
    }

    /// The objects that have been changed here, and that `other` has in another state.
    pub fn changes_against<'a>(
        &'a self,
        other: &'a FrozenHeap,
    ) -> impl Iterator<Item = ChangedObject<'a>> {
        let changes = self
            .linked
            .changed
            .iter()
            .map(|(&place, ours)| ChangedObject {
                place,
                original: as_frozen(&other.segments, place),
                ours,
                theirs: other.get(place),
            });
        changes.filter(|change| !std::ptr::eq(change.ours, change.theirs))
    }

    /// What each import has read that `other` holds and this heap does not.
    pub fn unlinked_reads<'a>(&self, other: &'a FrozenHeap) -> Vec<&'a Reads> {
        let unlinked = other
            .segments
            .iter()
            .filter(|(number, _)| !self.has_linked(**number));
        unlinked.map(|(_, segment)| &segment.reads).collect()
    }

    /// Keeps only what `roots` and the changed objects lead to: most objects were temporaries.
    pub fn freeze(mut self, roots: impl IntoIterator<Item = Value>, reads: Reads) -> FrozenHeap {
        let is_live = self.mark_live(roots);
        let mut positions = vec![DROPPED; is_live.len()];
        let mut kept = 0;
        for (index, position) in positions.iter_mut().enumerate() {
            if is_live[index] {
                if let Some(table) = self.objects[index].table_mut() {
                    table.entries.freeze(Ref {
                        segment: self.segment,
                        index: index as u32,
                    });
                }
                self.objects.swap(kept, index);
                self.authors.swap(kept, index);
                *position = kept as u32;
                kept += 1;
            }
        }
        self.objects.truncate(kept);
        self.objects.shrink_to_fit();
        self.authors.truncate(kept);
        self.authors.shrink_to_fit();
        let bytes = size_of_val(&positions[..]) + self.objects.iter().map(weight).sum::<usize>();
        let segment = FrozenSegment {
            positions,
            objects: self.objects,
            authors: self.authors,
            reads,
            _memory: Reservation::of(bytes),
        };
        self.linked.segments.insert(self.segment, Arc::new(segment));
        self.linked
    }

    /// For each object made here, whether it can be reached.
    fn mark_live(&self, roots: impl IntoIterator<Item = Value>) -> Vec<bool> {
        let mut is_live = vec![false; self.objects.len()];
        let mut pending = Vec::from_iter(roots);
        for object in self.linked.changed.values() {
            push_references(object, &mut pending);
        }
        while let Some(value) = pending.pop() {
            if let Value::Object(place) = value
                && place.segment == self.segment
                && !is_live[place.index as usize]
            {
                is_live[place.index as usize] = true;
                push_references(&self.objects[place.index as usize], &mut pending);
            }
        }
        is_live
    }

    /// Takes on another import's objects, and the changes that it made to objects that both have.
    pub fn link(&mut self, other: &FrozenHeap) {
        for (number, segment) in &other.segments {
            self.linked.segments.insert(*number, segment.clone());
        }
        self.linked.altered.extend(&other.altered);
        for (place, theirs) in &other.changed {
            let ours = self
                .linked
                .changed
                .entry(*place)
                .or_insert_with(|| theirs.clone());
            if !Arc::ptr_eq(ours, theirs) {
                let original = as_frozen(&other.segments, *place);
                reads::unnoted(|| merge(Arc::make_mut(ours), original, theirs));
            }
        }
    }
}

/// Whether the object can change other than in the entries of a table.
pub fn changes_as_a_whole(object: &HeapObject) -> bool {
    matches!(
        object,
        HeapObject::List { .. } | HeapObject::Iterator { .. } | HeapObject::Generator(_)
    )
}

/// About how many bytes the object takes.
fn weight(object: &HeapObject) -> usize {
    let contents = match object {
        HeapObject::List { items, .. } | HeapObject::Tuple(items) => {
            items.capacity() * size_of::<Value>()
        }
        _ => object.table().map_or(0, |table| {
            table.entries.unnoted().capacity() * BYTES_PER_ENTRY
        }),
    };
    size_of::<HeapObject>() + contents
}

/// A three-way merge: what only they have changed is taken over, and where both have, ours stays.
fn merge(ours: &mut HeapObject, original: &HeapObject, theirs: &HeapObject) {
    if let HeapObject::List { items, sure } = ours
        && let HeapObject::List {
            items: original, ..
        } = original
        && let HeapObject::List {
            items: theirs,
            sure: is_theirs_sure,
        } = theirs
    {
        *items = merge_lists(items, original, theirs);
        *sure &= is_theirs_sure;
    } else if let Some(ours) = ours.table_mut()
        && let Some(original) = original.table()
        && let Some(theirs) = theirs.table()
    {
        ours.open |= theirs.open;
        for (key, entry) in theirs.entries.iter() {
            if ours.entries.get(key) == original.entries.get(key) {
                ours.entries.insert(*key, *entry);
            }
        }
        ours.entries.retain(|key, entry| {
            theirs.entries.contains_key(key) || original.entries.get(key) != Some(entry)
        });
    }
}

/// What they put before the original items goes in front of ours, and the rest behind: `sys.path` depends on that.
fn merge_lists(ours: &[Value], original: &[Value], theirs: &[Value]) -> Vec<Value> {
    if theirs.starts_with(ours) && ours.starts_with(original) {
        return theirs.to_vec();
    }
    let first_original = theirs.iter().position(|item| original.contains(item));
    let (front, back) = theirs.split_at(first_original.unwrap_or(0));
    let mut merged = Vec::with_capacity(ours.len());
    merged.extend(front.iter().filter(|item| !ours.contains(item)));
    merged.extend(ours);
    merged.extend(back.iter().filter(|item| !ours.contains(item)));
    merged
}
