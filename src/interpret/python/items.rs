//! Subscripts and slices.

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::record::Event;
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
/// globals or a function's variables. A mark holds for that one alone, so it is never copied or listed.
pub fn is_module_mark(entry: &DictEntry) -> bool {
    entry
        .key
        .text()
        .is_some_and(|key| key.starts_with(".can_") || key == ".locals")
}

fn slice_bound(bound: Value, default: usize, length: usize) -> Option<usize> {
    if bound == Value::None {
        return Some(default);
    }
    Some(clamped_position(bound.int()?, length))
}

/// The positions that a slice selects. `None` for bounds that are not known.
fn selected(SliceBounds { start, end, step }: SliceBounds, length: usize) -> Option<Vec<usize>> {
    let step = if step == Value::None { 1 } else { step.int()? };
    let stride = step.unsigned_abs() as usize;
    match step.signum() {
        1 => Some(
            (slice_bound(start, 0, length)?..slice_bound(end, length, length)?)
                .step_by(stride)
                .collect(),
        ),
        -1 => Some(
            (position_after(end, 0, length)?..position_after(start, length, length)?)
                .rev()
                .step_by(stride)
                .collect(),
        ),
        _ => None,
    }
}

/// The place behind a bound of a backward slice.
fn position_after(bound: Value, default: usize, length: usize) -> Option<usize> {
    if bound == Value::None {
        return Some(default);
    }
    Some(match bound.int()? {
        -1 => length,
        index => clamped_position(index.saturating_add(1), length),
    })
}

fn sliced<T: Copy>(items: &[T], bounds: SliceBounds) -> Option<Vec<T>> {
    let positions = selected(bounds, items.len())?;
    Some(positions.into_iter().map(|place| items[place]).collect())
}

fn byte_at(bytes: Value, index: Value) -> Option<Value> {
    let bytes = bytes.whole_text()?.as_bytes();
    Some(Value::Int(
        bytes[position(index.int()?, bytes.len())?].into(),
    ))
}

impl Interpreter<'_> {
    /// A dictionary's value; `Unknown` where it may have one, and `None` where it surely has none.
    pub fn look_up(&mut self, table: Ref, key: Value) -> Option<Value> {
        let Some(hashed) = self.key(key) else {
            self.may_fail();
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
            if self.runs_the_language() {
                self.record(Event::Unset(self.site()));
            }
        }
        self.is_guess |= self.may_equal_another_key(table, key);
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
            self.may_fail();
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
        if let Some(bounds) = self.bounds_of(index) {
            return Ok(self.plain_slice(container, bounds));
        }
        if let Some(table) = self.container(container) {
            if let HeapObject::Set(_) = self.heap.get(table) {
                return Ok(Value::Unknown);
            }
            if let Some(value) = self.look_up(table, index) {
                if self.is_guess {
                    self.may_lack(name!("KeyError"));
                }
                return Ok(value);
            }
            return match self.call_special(container, name!("__missing__"), &[index])? {
                Some(value) => Ok(value),
                None => self.fail(name!("KeyError"), index),
            };
        }
        let index = self
            .call_if_defined(index, name!("__index__"), &[])?
            .unwrap_or(index);
        match self.plain(container) {
            Value::None => self.stumble(
                name!("TypeError"),
                "'NoneType' object is not subscriptable",
                None,
            ),
            Value::Inert => Ok(Value::Inert),
            text @ Value::Str(_) => self.character_at(text, index),
            bytes @ Value::Bytes(_) => Ok(byte_at(bytes, index).unwrap_or_default()),
            sequence => self.sequence_item(sequence, index),
        }
    }

    fn character_at(&mut self, text: Value, index: Value) -> Eval {
        let (Some(text), Some(at)) = (text.whole_text(), self.plain(index).int()) else {
            return Ok(Value::Unknown);
        };
        match position(at, text.chars().count()).and_then(|place| text.chars().nth(place)) {
            Some(character) => Ok(self.str(character.encode_utf8(&mut [0; 4]))),
            None => self.fail(name!("IndexError"), Value::Unknown),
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
            Some(item) => {
                if self.is_guess {
                    self.may_lack(name!("IndexError"));
                }
                Ok(item)
            }
            None if is_empty => self.stumble(name!("IndexError"), "list index out of range", None),
            None => self.fail(name!("IndexError"), Value::Unknown),
        }
    }

    /// `container[index] = value`.
    pub fn store_item(&mut self, container: Value, index: Value, value: Value) -> Eval<()> {
        if self.is_instance_object(container) {
            let result = self.call_special(container, name!("__setitem__"), &[index, value])?;
            self.checked(result.unwrap_or_default());
        } else if let Some(HeapObject::Tuple(_)) = self.object(container) {
            self.fail(name!("TypeError"), Value::Unknown)?;
        } else {
            self.store_plain_item(container, index, value);
        }
        Ok(())
    }

    pub fn store_plain_item(&mut self, container: Value, index: Value, value: Value) {
        if let Some(table) = self.container(container) {
            return self.set_item(table, index, value);
        }
        let index = self.plain(index).int();
        if let Some(items) = self.list_mut(container)
            && let Some(place) = index.and_then(|at| position(at, items.len()))
        {
            items[place] = value;
            return self.note_removal(container);
        }
        if index.is_none() {
            self.forget(container);
        }
        self.may_fail();
    }

    /// `del container[index]`.
    pub(super) fn delete_item(&mut self, container: Value, index: Value) -> Eval<()> {
        if self
            .call_special(container, name!("__delitem__"), &[index])?
            .is_none()
        {
            self.may_fail();
        }
        Ok(())
    }

    /// The object that a class's own `__getitem__` is given for a slice.
    fn slice_object(&mut self, bounds: SliceBounds) -> Eval {
        let arguments = Arguments::of(&[bounds.start, bounds.end, bounds.step]);
        self.call(self.builtin(name!("slice")), arguments)
    }

    fn bounds_of(&self, index: Value) -> Option<SliceBounds> {
        let place = index.object()?;
        if self.class_of(index) != self.builtin(name!("slice")).object() {
            return None;
        }
        Some(SliceBounds {
            start: self.peek(place, name!("start"))?,
            end: self.peek(place, name!("stop"))?,
            step: self.peek(place, name!("step"))?,
        })
    }

    pub fn slice(&mut self, whole: Value, bounds: SliceBounds) -> Eval {
        if self.defines_special(whole, name!("__getitem__"))? {
            let index = self.slice_object(bounds)?;
            return self.item(whole, index);
        }
        Ok(self.plain_slice(whole, bounds))
    }

    fn plain_slice(&mut self, whole: Value, bounds: SliceBounds) -> Value {
        let whole = self.plain(whole);
        if matches!(whole, Value::Bytes(bytes) if !bytes.is_ascii()) {
            return Value::Unknown;
        }
        if let Some(text) = whole.whole_text() {
            let characters: Vec<char> = text.chars().collect();
            self.charge(text.len());
            return match sliced(&characters, bounds) {
                Some(part) => self.text_like(whole, &String::from_iter(part)),
                None => Value::Unknown,
            };
        }
        let Some((items, is_sure)) = self.sequence(whole) else {
            return Value::Unknown;
        };
        let Some(part) = sliced(items, bounds) else {
            return Value::Unknown;
        };
        self.is_guess |= !is_sure;
        match self.object(whole) {
            Some(HeapObject::Tuple(_)) => self.tuple(part),
            _ => self.list(part),
        }
    }

    /// `list[start:end] = value`. With other bounds than known ones without a step, the items go to the end, as a guess.
    pub fn store_slice(&mut self, list: Value, bounds: SliceBounds, value: Value) -> Eval<()> {
        if self.defines_special(list, name!("__setitem__"))? {
            let index = self.slice_object(bounds)?;
            return self.store_item(list, index, value);
        }
        let new_items = self.collect(value)?;
        self.charge(size_of_val(&new_items[..]));
        let Some(items) = self.list_mut(list) else {
            self.may_fail();
            return Ok(());
        };
        let length = items.len();
        match (
            slice_bound(bounds.start, 0, length),
            slice_bound(bounds.end, length, length),
            bounds.step,
        ) {
            (Some(start), Some(end), Value::None | Value::Int(1)) => {
                items.splice(start..end.max(start), new_items);
                self.charge_scan((length - start) * size_of::<Value>());
                if end > start {
                    self.note_removal(list);
                }
            }
            _ => {
                items.extend(new_items);
                self.unmodelled(&Arguments::of(&[list]));
            }
        }
        Ok(())
    }

    /// `del list[start:end]`.
    pub(super) fn delete_slice(&mut self, list: Value, bounds: SliceBounds) -> Eval<()> {
        if self.is_instance_object(list) {
            let index = self.slice_object(bounds)?;
            return self.delete_item(list, index);
        }
        let nothing = self.list(Vec::new());
        self.store_slice(list, bounds, nothing)
    }

    /// `dict.update`: adds a mapping's entries, or an iterable's pairs, to a table.
    pub fn update_table(&mut self, table: Ref, source: Value) -> Eval<()> {
        let was_guess = self.is_guess;
        let source_place = self.container(source);
        if let Some(contents) = source_place.and_then(|place| self.heap.get(place).table())
            && !matches!(self.object(self.plain(source)), Some(HeapObject::Set(_)))
        {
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
                _ => self.set_item(table, Value::Unknown, Value::Unknown),
            }
        }
    }
}
