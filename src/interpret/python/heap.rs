//! Where objects live. A finished import is frozen into a segment that every later process can link.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::value::{Object, Ref, Table, Value};

#[derive(Clone)]
pub struct Heap {
    pub segment: u32,
    own: Vec<Object>,
    /// The clock at which each own object was made.
    births: Vec<u32>,
    free: Vec<u32>,
    pub clock: u32,
    linked: FrozenHeap,
}

#[derive(Clone, Default)]
pub struct FrozenHeap {
    segments: FxHashMap<u32, Arc<Segment>>,
    /// The objects of those segments that have been changed since they were frozen.
    changed: FxHashMap<Ref, Arc<Object>>,
}

/// The objects of one import that are still reachable, and for each number its place among them.
struct Segment {
    places: Vec<u32>,
    objects: Vec<Object>,
}

static NOTHING: Object = Object::Free;

impl Default for Heap {
    fn default() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let (own, births, free, clock, linked) = Default::default();
        Self {
            segment: NEXT.fetch_add(1, Relaxed),
            own,
            births,
            free,
            clock,
            linked,
        }
    }
}

impl FrozenHeap {
    fn original<'a>(&'a self, place: Ref) -> &'a Object {
        let find = |segment: &'a Arc<Segment>| {
            segment
                .objects
                .get(*segment.places.get(place.index as usize)? as usize)
        };
        self.segments
            .get(&place.segment)
            .and_then(find)
            .unwrap_or(&NOTHING)
    }

    pub fn get(&self, place: Ref) -> &Object {
        self.changed
            .get(&place)
            .map_or_else(|| self.original(place), Arc::as_ref)
    }
}

impl Heap {
    pub fn add(&mut self, object: Object) -> Ref {
        let index = self.free.pop().unwrap_or_else(|| {
            self.own.push(Object::Free);
            self.births.push(0);
            self.own.len() as u32 - 1
        });
        (self.own[index as usize], self.births[index as usize]) = (object, self.clock);
        Ref {
            segment: self.segment,
            index,
        }
    }

    /// For an object to which nothing refers any more.
    pub fn release(&mut self, place: Ref) {
        if place.segment == self.segment {
            self.own[place.index as usize] = Object::Free;
            self.free.push(place.index);
        }
    }

    #[inline]
    pub fn get(&self, place: Ref) -> &Object {
        if place.segment == self.segment {
            &self.own[place.index as usize]
        } else {
            self.linked.get(place)
        }
    }

    pub fn get_mut(&mut self, place: Ref) -> &mut Object {
        if place.segment == self.segment {
            return &mut self.own[place.index as usize];
        }
        let copy = (!self.linked.changed.contains_key(&place))
            .then(|| self.linked.original(place).clone());
        Arc::make_mut(
            self.linked
                .changed
                .entry(place)
                .or_insert_with(|| Arc::new(copy.unwrap_or_default())),
        )
    }

    pub fn is_older_than(&self, place: Ref, clock: u32) -> bool {
        place.segment != self.segment || self.births[place.index as usize] < clock
    }

    pub fn has_linked(&self, segment: u32) -> bool {
        self.linked.segments.contains_key(&segment)
    }

    /// Keeps only what `roots` and the changed objects lead to: most objects were temporaries.
    pub fn freeze(mut self, roots: impl IntoIterator<Item = Value>) -> FrozenHeap {
        let (mut is_live, mut due) = (vec![false; self.own.len()], Vec::from_iter(roots));
        self.linked
            .changed
            .values()
            .for_each(|object| references(object, &mut due));
        while let Some(value) = due.pop() {
            if let Some(place) = value.object().filter(|place| place.segment == self.segment)
                && !std::mem::replace(&mut is_live[place.index as usize], true)
            {
                references(&self.own[place.index as usize], &mut due);
            }
        }
        let (mut count, mut next) = (0.., is_live.iter());
        let places = is_live
            .iter()
            .map(|is_live| is_live.then(|| count.next()).flatten().unwrap_or(u32::MAX))
            .collect();
        self.own.retain(|_| next.next() == Some(&true));
        self.own.shrink_to_fit();
        self.linked.segments.insert(
            self.segment,
            Arc::new(Segment {
                places,
                objects: self.own,
            }),
        );
        self.linked
    }

    /// Takes on another import's objects, and the changes that it made to objects that both have.
    pub fn link(&mut self, other: &FrozenHeap) {
        self.linked.segments.extend(
            other
                .segments
                .iter()
                .map(|(number, segment)| (*number, segment.clone())),
        );
        for (place, theirs) in &other.changed {
            let ours = self
                .linked
                .changed
                .entry(*place)
                .or_insert_with(|| theirs.clone());
            if !Arc::ptr_eq(ours, theirs) {
                merge(Arc::make_mut(ours), other.original(*place), theirs);
            }
        }
    }
}

/// What only they have changed is taken over; where both have, ours stays.
fn merge(ours: &mut Object, original: &Object, theirs: &Object) {
    if let (
        Object::List { items, .. },
        Object::List { items: old, .. },
        Object::List { items: new, .. },
    ) = (&mut *ours, original, theirs)
    {
        let front = new.iter().position(|item| old.contains(item)).unwrap_or(0);
        let added = |part: &[Value]| {
            part.iter()
                .copied()
                .filter(|item| !items.contains(item))
                .collect::<Vec<_>>()
        };
        *items = [added(&new[..front]), items.clone(), added(&new[front..])].concat();
    } else if let (Some(ours), Some(old), Some(new)) =
        (ours.table_mut(), original.table(), theirs.table())
    {
        ours.open |= new.open;
        for (key, entry) in &new.entries {
            if ours.entries.get(key) == old.entries.get(key) {
                ours.entries.insert(*key, *entry);
            }
        }
    }
}

fn references(object: &Object, out: &mut Vec<Value>) {
    let entries = object
        .table()
        .into_iter()
        .flat_map(|table: &Table| table.entries.values());
    out.extend(
        entries
            .flat_map(|entry| [entry.key, entry.value])
            .filter(|value| value.object().is_some()),
    );
    let mut places = |places: &[Option<Ref>]| {
        out.extend(places.iter().flatten().map(|place| Value::Object(*place)))
    };
    match object {
        Object::Free | Object::Set(_) | Object::Dict(_) => {}
        Object::List { items, .. } | Object::Tuple(items) => out.extend(items),
        Object::View(place) | Object::Iterator { items: place, .. } => places(&[Some(*place)]),
        Object::Instance { class, inner, .. } => {
            places(&[Some(*class), inner.and_then(Value::object)])
        }
        Object::Class(class) => out.extend(
            class
                .ancestors
                .iter()
                .chain([&class.metaclass])
                .map(|own| Value::Object(*own)),
        ),
        Object::Function(function) => {
            places(&[function.home.enclosing, Some(function.home.globals)]);
            out.extend(function.defaults.iter().flatten());
        }
        Object::Scope { outer, .. } => places(&[*outer]),
        Object::Method { receiver, function } => out.extend([receiver, function]),
        Object::Super { class, receiver } => out.extend([Value::Object(*class), *receiver]),
        Object::Generator(generator) => {
            if let Some(frame) = &generator.frame {
                places(&[
                    Some(frame.locals),
                    frame.home.enclosing,
                    Some(frame.home.globals),
                    frame.receiver.object(),
                ]);
                out.extend(
                    frame
                        .returned
                        .into_iter()
                        .chain(frame.pauses.iter().filter_map(|pause| pause.value())),
                );
            }
            out.extend(generator.ready.iter().map(|(value, _)| value));
        }
    }
}
