//! Where objects live. A finished import is frozen into a segment that every later process can link.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::value::{Generator, HeapObject, Ref, Value};

/// The objects of one interpreter: those that it makes, and those of the imports that it has taken over.
#[derive(Clone)]
pub struct Heap {
    /// The number in the `Ref` of every object that is made here.
    pub segment: u32,
    objects: Vec<HeapObject>,
    /// For each object, the clock at which it was made.
    births: Vec<u32>,
    /// The indexes of released objects.
    free: Vec<u32>,
    /// Advances whenever an undecided region begins.
    pub clock: u32,
    linked: FrozenHeap,
}

#[derive(Clone, Default)]
pub struct FrozenHeap {
    segments: Segments,
    /// Copies of the objects of those segments that have been changed since they were frozen.
    changed: FxHashMap<Ref, Arc<HeapObject>>,
}

type Segments = FxHashMap<u32, Arc<FrozenSegment>>;

/// The objects of one finished import that are still reachable.
struct FrozenSegment {
    /// For each `Ref::index`, the position in `objects`, or `DROPPED`.
    positions: Vec<u32>,
    objects: Vec<HeapObject>,
}

const DROPPED: u32 = u32::MAX;

static NOTHING: HeapObject = HeapObject::Free;

impl Default for Heap {
    fn default() -> Self {
        static NEXT_SEGMENT: AtomicU32 = AtomicU32::new(1);
        Self {
            segment: NEXT_SEGMENT.fetch_add(1, Relaxed),
            objects: Vec::new(),
            births: Vec::new(),
            free: Vec::new(),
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
            index
        } else {
            self.objects.push(object);
            self.births.push(self.clock);
            self.objects.len() as u32 - 1
        };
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

    #[inline]
    pub fn get(&self, place: Ref) -> &HeapObject {
        if place.segment == self.segment {
            &self.objects[place.index as usize]
        } else {
            self.linked.get(place)
        }
    }

    pub fn get_mut(&mut self, place: Ref) -> &mut HeapObject {
        if place.segment == self.segment {
            return &mut self.objects[place.index as usize];
        }
        // A frozen object is shared, so it is copied on the first write.
        let FrozenHeap { segments, changed } = &mut self.linked;
        let copy = changed
            .entry(place)
            .or_insert_with(|| Arc::new(as_frozen(segments, place).clone()));
        Arc::make_mut(copy)
    }

    pub fn is_older_than(&self, place: Ref, clock: u32) -> bool {
        place.segment != self.segment || self.births[place.index as usize] < clock
    }

    pub fn has_linked(&self, segment: u32) -> bool {
        self.linked.segments.contains_key(&segment)
    }

    /// Keeps only what `roots` and the changed objects lead to: most objects were temporaries.
    pub fn freeze(mut self, roots: impl IntoIterator<Item = Value>) -> FrozenHeap {
        let is_live = self.mark_live(roots);
        let mut positions = vec![DROPPED; is_live.len()];
        let mut kept = 0;
        for (index, position) in positions.iter_mut().enumerate() {
            if is_live[index] {
                self.objects.swap(kept, index);
                *position = kept as u32;
                kept += 1;
            }
        }
        self.objects.truncate(kept);
        self.objects.shrink_to_fit();
        let segment = FrozenSegment {
            positions,
            objects: self.objects,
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
        for (place, theirs) in &other.changed {
            let ours = self
                .linked
                .changed
                .entry(*place)
                .or_insert_with(|| theirs.clone());
            if !Arc::ptr_eq(ours, theirs) {
                merge(
                    Arc::make_mut(ours),
                    as_frozen(&other.segments, *place),
                    theirs,
                );
            }
        }
    }
}

/// A three-way merge: what only they have changed is taken over, and where both have, ours stays.
fn merge(ours: &mut HeapObject, original: &HeapObject, theirs: &HeapObject) {
    if let HeapObject::List { items, .. } = ours
        && let HeapObject::List {
            items: original, ..
        } = original
        && let HeapObject::List { items: theirs, .. } = theirs
    {
        *items = merge_lists(items, original, theirs);
    } else if let Some(ours) = ours.table_mut()
        && let Some(original) = original.table()
        && let Some(theirs) = theirs.table()
    {
        ours.open |= theirs.open;
        for (key, entry) in &theirs.entries {
            if ours.entries.get(key) == original.entries.get(key) {
                ours.entries.insert(*key, *entry);
            }
        }
    }
}

/// What they put before the original items goes in front of ours, and the rest behind: `sys.path` depends on that.
fn merge_lists(ours: &[Value], original: &[Value], theirs: &[Value]) -> Vec<Value> {
    let first_original = theirs.iter().position(|item| original.contains(item));
    let (front, back) = theirs.split_at(first_original.unwrap_or(0));
    let mut merged = Vec::with_capacity(ours.len());
    merged.extend(front.iter().filter(|item| !ours.contains(item)));
    merged.extend(ours);
    merged.extend(back.iter().filter(|item| !ours.contains(item)));
    merged
}

fn push_references(object: &HeapObject, out: &mut Vec<Value>) {
    if let Some(table) = object.table() {
        let values = table
            .entries
            .values()
            .flat_map(|entry| [entry.key, entry.value]);
        out.extend(values.filter(|value| value.object().is_some()));
    }
    match object {
        HeapObject::Free | HeapObject::Set(_) | HeapObject::Dict(_) => {}
        HeapObject::List { items, .. } | HeapObject::Tuple(items) => out.extend(items),
        HeapObject::View(place) | HeapObject::Iterator { items: place, .. } => {
            out.push(Value::Object(*place))
        }
        HeapObject::Instance { class, inner, .. } => {
            out.push(Value::Object(*class));
            out.extend(inner);
        }
        HeapObject::Class(class) => {
            out.extend(class.ancestors.iter().copied().map(Value::Object));
            out.push(Value::Object(class.metaclass));
        }
        HeapObject::Function(function) => {
            out.extend(function.home.enclosing.map(Value::Object));
            out.push(Value::Object(function.home.globals));
            out.extend(function.defaults.iter().flatten());
        }
        HeapObject::Scope { outer, .. } => out.extend(outer.map(Value::Object)),
        HeapObject::Method { receiver, function } => out.extend([receiver, function]),
        HeapObject::Super { class, receiver } => out.extend([Value::Object(*class), *receiver]),
        HeapObject::Generator(generator) => push_generator_references(generator, out),
    }
}

fn push_generator_references(generator: &Generator, out: &mut Vec<Value>) {
    if let Some(frame) = &generator.frame {
        out.push(Value::Object(frame.locals));
        out.extend(frame.home.enclosing.map(Value::Object));
        out.push(Value::Object(frame.home.globals));
        out.push(frame.receiver);
        out.extend(frame.returned);
        out.extend(frame.pauses.iter().filter_map(|pause| pause.value()));
    }
    out.extend(generator.ready.iter().map(|(value, _)| value));
}
