//! Subscripts and slices.

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{DictEntry, HeapObject, Ref, Value, name};

/// `[start:end:step]`, with Python's `None` for a part that is left out.
#[derive(Clone, Copy)]
pub struct SliceBounds {
    pub start: Value,
    pub end: Value,
    pub step: Value,
}

/// Where an index leads, if it is within range. A negative one counts from the end.
pub fn position(index: i64, length: usize) -> Option<usize> {
    let place = if index < 0 {
        length.checked_sub(index.unsigned_abs() as usize)?
    } else {
        index as usize
    };
    (place < length).then_some(place)
}

/// An index of a slice or of `insert`, which is moved into `0..=length` if it lies outside.
pub fn clamped_position(index: i64, length: usize) -> usize {
    if index < 0 {
        length.saturating_sub(index.unsigned_abs() as usize)
    } else {
        length.min(index as usize)
    }
}

/// Whether the entry is a mark such as `.can_load`, which the interpreter keeps among a module's
/// globals. A mark holds for that module alone, so it is never copied or listed.
pub fn is_module_mark(entry: &DictEntry) -> bool {
    entry.key.text().is_some_and(|key| key.starts_with(".can_"))
}

fn slice_bound(bound: Value, default: usize, length: usize) -> Option<usize> {
    if bound == Value::None {
        return Some(default);
    }
    Some(clamped_position(bound.int()?, length))
}

/// `None` for unknown bounds, and for any backward slice but `[::-1]`.
fn sliced<T: Copy>(items: &[T], SliceBounds { start, end, step }: SliceBounds) -> Option<Vec<T>> {
    let step = if step == Value::None { 1 } else { step.int()? };
    if step == -1 && start == Value::None && end == Value::None {
        return Some(items.iter().rev().copied().collect());
    }
    if step <= 0 {
        return None;
    }
    let start = slice_bound(start, 0, items.len())?;
    let end = slice_bound(end, items.len(), items.len())?.max(start);
    Some(
        items[start..end]
            .iter()
            .step_by(step as usize)
            .copied()
            .collect(),
    )
}

impl Interpreter<'_> {
    /// A dictionary's value; `Unknown` where it may have one, and `None` where it surely has none.
    pub fn look_up(&mut self, table: Ref, key: Value) -> Option<Value> {
        let Some(hashed) = self.key(key) else {
            let contents = self.heap.get(table).table();
            let is_empty = contents.is_some_and(|table| table.entries.is_empty() && !table.open);
            return if is_empty { None } else { Some(Value::Unknown) };
        };
        let found = self.read(table, hashed);
        if found.is_none() {
            self.note_missing_key(table, key);
        }
        found
    }

    fn note_missing_key(&mut self, table: Ref, key: Value) {
        if table == self.types.modules
            && let Value::Str(module) = key
        {
            self.modules_missed.insert(module);
        }
        // Instances are compared by identity, so the miss is a guess if the class defines equality.
        if let Some(&HeapObject::Instance {
            class, inner: None, ..
        }) = self.object(key)
        {
            let contents = self.heap.get(table).table();
            let has_keys = contents.is_some_and(|table| !table.entries.is_empty());
            let equality = self.inherited(class, name!("__eq__"), None);
            self.is_guess |= has_keys && !matches!(equality, Some(Value::Native(..)));
        }
    }

    /// `container[index]`.
    pub fn item(&mut self, container: Value, index: Value) -> Eval {
        if !self.is_instance_or_class(container) {
            return self.plain_item(container, index);
        }
        if let Some(result) = self.call_special(container, name!("__getitem__"), &[index])? {
            return Ok(result);
        }
        let Some(class) = self.as_class(container) else {
            return self.plain_item(container, index);
        };
        let Some(Value::Object(hook)) = self.inherited(class, name!("__class_getitem__"), None)
        else {
            // A generic class stands for each of its specialisations.
            return Ok(container);
        };
        self.call(
            self.without_classmethod(hook),
            Arguments::of(&[container, index]),
        )
    }

    /// The subscript of a built-in value, whatever `__getitem__` a derived class defines.
    pub fn plain_item(&mut self, container: Value, index: Value) -> Eval {
        if let Some(table) = self.container(container) {
            if let Some(value) = self.look_up(table, index) {
                return Ok(value);
            }
            return match self.call_special(container, name!("__missing__"), &[index])? {
                Some(value) => Ok(value),
                None => self.fail(name!("KeyError"), index),
            };
        }
        match self.plain(container) {
            Value::None => self.stumble(
                name!("TypeError"),
                "'NoneType' object is not subscriptable",
                None,
            ),
            Value::Inert => Ok(Value::Inert),
            text @ Value::Str(_) => self.character_at(text, index),
            sequence => self.sequence_item(sequence, index),
        }
    }

    fn character_at(&mut self, text: Value, index: Value) -> Eval {
        let (Some(text), Some(at)) = (text.whole_text(), self.plain(index).int()) else {
            return Ok(Value::Unknown);
        };
        match position(at, text.chars().count()).and_then(|place| text.chars().nth(place)) {
            Some(character) => Ok(self.str(character.encode_utf8(&mut [0; 4]))),
            None => self.fail(name!("IndexError"), index),
        }
    }

    fn sequence_item(&mut self, sequence: Value, index: Value) -> Eval {
        let (Some((items, is_sure)), Some(at)) = (self.sequence(sequence), self.plain(index).int())
        else {
            return Ok(Value::Unknown);
        };
        let item = position(at, items.len()).map(|place| items[place]);
        let is_empty = items.is_empty();
        self.is_guess |= !is_sure;
        match item {
            Some(item) => Ok(item),
            None if is_empty => self.stumble(name!("IndexError"), "list index out of range", None),
            None => self.fail(name!("IndexError"), index),
        }
    }

    /// `container[index] = value`.
    pub fn store_item(&mut self, container: Value, index: Value, value: Value) -> Eval<()> {
        if self.is_instance_object(container) {
            self.call_special(container, name!("__setitem__"), &[index, value])?;
        } else {
            self.store_plain_item(container, index, value);
        }
        Ok(())
    }

    pub fn store_plain_item(&mut self, container: Value, index: Value, value: Value) {
        if let Some(table) = self.container(container) {
            return self.set_item(table, index, value);
        }
        self.is_guess |= index.int().is_none();
        if let Some(items) = self.list_mut(container)
            && let Some(place) = index.int().and_then(|at| position(at, items.len()))
        {
            items[place] = value;
        }
    }

    pub fn slice(&mut self, whole: Value, bounds: SliceBounds) -> Eval {
        let whole = self.plain(whole);
        if let Some(text) = whole.whole_text() {
            let characters: Vec<char> = text.chars().collect();
            self.charge(text.len());
            return Ok(match sliced(&characters, bounds) {
                Some(part) => self.text_like(whole, &String::from_iter(part)),
                None => Value::Unknown,
            });
        }
        let Some((items, is_sure)) = self.sequence(whole) else {
            return Ok(Value::Unknown);
        };
        let Some(part) = sliced(items, bounds) else {
            return Ok(Value::Unknown);
        };
        self.is_guess |= !is_sure;
        Ok(match self.object(whole) {
            Some(HeapObject::Tuple(_)) => self.tuple(part),
            _ => self.list(part),
        })
    }

    /// `list[start:end] = value`. With an unknown start the items go to the end, as a guess.
    pub fn store_slice(&mut self, list: Value, start: Value, end: Value, value: Value) -> Eval<()> {
        let new_items = self.collect(value)?;
        self.charge(size_of_val(&new_items[..]));
        self.is_guess |= !start.is_known() || !end.is_known();
        if let Some(items) = self.list_mut(list) {
            let length = items.len();
            let start = slice_bound(start, 0, length).unwrap_or(length);
            let end = slice_bound(end, length, length).unwrap_or(start);
            items.splice(start..end.max(start), new_items);
        }
        Ok(())
    }

    /// `dict.update`: adds a mapping's entries, or an iterable's pairs, to a table.
    pub fn update_table(&mut self, table: Ref, source: Value) -> Eval<()> {
        let was_guess = self.is_guess;
        let source_place = self.container(source);
        if let Some(contents) = source_place.and_then(|place| self.heap.get(place).table()) {
            let entries: Vec<DictEntry> = contents.entries.values().copied().collect();
            let is_open = contents.open;
            for entry in entries.iter().filter(|entry| !is_module_mark(entry)) {
                self.is_guess = was_guess || !entry.sure;
                self.set_item(table, entry.key, entry.value);
            }
            if is_open {
                self.open(table);
            }
        } else if let Some(pairs) = self.call_special(source, name!("items"), &[])?
            && self.is_instance_object(source)
        {
            self.deeper(|machine| machine.update_table(table, pairs))?;
        } else {
            self.update_from_pairs(table, source, was_guess)?;
        }
        self.is_guess = was_guess;
        Ok(())
    }

    fn update_from_pairs(&mut self, table: Ref, pairs: Value, is_guess: bool) -> Eval<()> {
        let pairs = self.iterator(pairs)?;
        loop {
            self.is_guess = false;
            let Some(pair) = self.next_item(pairs)? else {
                return Ok(());
            };
            self.step()?;
            self.is_guess |= is_guess;
            match self.sequence(pair) {
                Some((&[key, value], _)) => self.set_item(table, key, value),
                _ => self.open(table),
            }
        }
    }
}
