//! What a heap keeps track of for a collection of garbage: the age of its objects, and what each refers to.

use rustc_hash::FxHashSet;

use super::value::{Generator, HeapObject, Ref, Value};

#[derive(Clone, Copy, PartialEq)]
enum Age {
    Young,
    Old,
    OldAndWritten,
}

/// What a heap has made and changed since the last collection.
#[derive(Clone, Default)]
pub struct Nursery {
    /// By `Ref::index`.
    ages: Vec<Age>,
    young: Vec<u32>,
    written: Vec<u32>,
    written_frozen: FxHashSet<Ref>,
}

impl Nursery {
    pub fn young_count(&self) -> usize {
        self.young.len()
    }

    pub fn note_new(&mut self, index: u32) {
        match self.ages.get_mut(index as usize) {
            // The place of an object that was released while young.
            Some(Age::Young) => return,
            Some(age) => *age = Age::Young,
            None => self.ages.push(Age::Young),
        }
        self.young.push(index);
    }

    #[inline]
    pub fn note_write(&mut self, index: u32) {
        if let Some(age @ Age::Old) = self.ages.get_mut(index as usize) {
            *age = Age::OldAndWritten;
            self.written.push(index);
        }
    }

    pub fn note_write_to_frozen(&mut self, place: Ref) {
        self.written_frozen.insert(place);
    }

    /// The older objects that may refer to young ones. `segment` is the heap's own.
    pub fn written(&self, segment: u32) -> impl Iterator<Item = Ref> {
        let own = self
            .written
            .iter()
            .map(move |&index| Ref { segment, index });
        own.chain(self.written_frozen.iter().copied())
    }

    /// Makes an object old, and returns whether it was young.
    pub fn promote(&mut self, index: u32) -> bool {
        let Some(age @ Age::Young) = self.ages.get_mut(index as usize) else {
            return false;
        };
        *age = Age::Old;
        true
    }

    /// Makes all objects old, and returns those that were still young.
    pub fn promote_all(&mut self) -> Vec<u32> {
        let mut young = std::mem::take(&mut self.young);
        young.retain(|index| self.promote(*index));
        for index in self.written.drain(..) {
            self.ages[index as usize] = Age::Old;
        }
        self.written_frozen.clear();
        young
    }
}

pub fn push_references(object: &HeapObject, out: &mut Vec<Value>) {
    if let Some(table) = object.table() {
        let values = table
            .entries
            .unnoted()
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
