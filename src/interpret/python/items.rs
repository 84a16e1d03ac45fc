//! Subscripts and slices.

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{Object, Ref, Value, name};

pub fn position(index: i64, length: usize) -> Option<usize> {
    let place = if index < 0 {
        length.checked_sub(index.unsigned_abs() as usize)?
    } else {
        index as usize
    };
    (place < length).then_some(place)
}

/// A slice's bound within `0..=length`.
fn bound(value: Value, default: usize, length: usize) -> Option<usize> {
    match value {
        Value::None => Some(default),
        _ => value.int().map(|at| {
            if at < 0 {
                length.saturating_sub(at.unsigned_abs() as usize)
            } else {
                length.min(at as usize)
            }
        }),
    }
}

fn sliced<T: Copy>(items: &[T], [start, end, step]: [Value; 3]) -> Option<Vec<T>> {
    let step = if step == Value::None { 1 } else { step.int()? };
    if step == -1 && (start, end) == (Value::None, Value::None) {
        return Some(items.iter().rev().copied().collect());
    }
    let (start, end) = (
        bound(start, 0, items.len())?,
        bound(end, items.len(), items.len())?,
    );
    (step > 0).then(|| {
        items[start..end.max(start)]
            .iter()
            .step_by(step as usize)
            .copied()
            .collect()
    })
}

impl Interpreter<'_> {
    /// A dictionary's value; `Unknown` where it may have one, and `None` where it surely has none.
    pub fn look_up(&mut self, table: Ref, key: Value) -> Option<Value> {
        let is_empty = || {
            self.heap
                .get(table)
                .table()
                .is_some_and(|own| own.entries.is_empty() && !own.open)
        };
        let Some(hashed) = self.key(key) else {
            return (!is_empty()).then_some(Value::Unknown);
        };
        let found = self.read(table, hashed);
        if let (None, Value::Str(module), true) = (found, key, table == self.types.modules) {
            self.modules_missed.insert(module);
        }
        // Keys are compared by identity, which is not the whole story for a class that defines equality.
        if found.is_none() && matches!(self.object(key), Some(Object::Instance { inner: None, .. }))
        {
            let has_keys = self
                .heap
                .get(table)
                .table()
                .is_some_and(|own| !own.entries.is_empty());
            let equality = self
                .class_of(key)
                .and_then(|class| self.inherited(class, name!("__eq__"), None));
            self.is_guess |= has_keys && !matches!(equality, Some(Value::Native(..)));
        }
        found
    }

    pub fn item(&mut self, container: Value, index: Value) -> Eval {
        if let Some(Object::Instance { .. } | Object::Class(_)) = self.object(container) {
            if let Some(result) = self.call_special(container, name!("__getitem__"), &[index])? {
                return Ok(result);
            } else if let Some(class) = self.as_class(container) {
                // A generic class stands for each of its specialisations.
                let Some(hook @ Value::Object(_)) =
                    self.inherited(class, name!("__class_getitem__"), None)
                else {
                    return Ok(container);
                };
                let function = hook
                    .object()
                    .and_then(|own| self.peek(own, name!("__func__")))
                    .unwrap_or(hook);
                return self.call(function, Arguments::of(&[container, index]));
            }
        }
        self.plain_item(container, index)
    }

    pub fn plain_item(&mut self, container: Value, index: Value) -> Eval {
        if let Some(table) = self.container(container) {
            return match self.look_up(table, index) {
                Some(value) => Ok(value),
                None => match self.call_special(container, name!("__missing__"), &[index])? {
                    Some(value) => Ok(value),
                    None => self.fail(name!("KeyError"), index),
                },
            };
        }
        let (plain, at) = (self.plain(container), self.plain(index).int());
        match (self.sequence(plain), plain, at) {
            (Some((items, is_sure)), _, Some(at)) => {
                let (item, is_empty) = (
                    position(at, items.len()).map(|place| items[place]),
                    items.is_empty(),
                );
                self.is_guess |= !is_sure;
                match item {
                    Some(item) => Ok(item),
                    None if is_empty => {
                        self.stumble(name!("IndexError"), "list index out of range", None)
                    }
                    None => self.fail(name!("IndexError"), index),
                }
            }
            (_, Value::Str(_), Some(at)) if let Some(text) = plain.whole_text() => {
                match position(at, text.chars().count()).and_then(|place| text.chars().nth(place)) {
                    Some(c) => Ok(self.str(c.encode_utf8(&mut [0; 4]))),
                    None => self.fail(name!("IndexError"), index),
                }
            }
            (_, Value::None, _) => self.stumble(
                name!("TypeError"),
                "'NoneType' object is not subscriptable",
                None,
            ),
            (_, Value::Inert, _) => Ok(Value::Inert),
            _ => Ok(Value::Unknown),
        }
    }

    pub fn store_item(&mut self, container: Value, index: Value, value: Value) -> Eval<()> {
        match self.object(container) {
            Some(Object::Instance { .. }) => self
                .call_special(container, name!("__setitem__"), &[index, value])
                .map(drop),
            _ => {
                self.store_plain_item(container, index, value);
                Ok(())
            }
        }
    }

    pub fn store_plain_item(&mut self, container: Value, index: Value, value: Value) {
        if let Some(table) = self.container(container) {
            return self.set_item(table, index, value);
        }
        self.is_guess |= index.int().is_none();
        if let Some(items) = self.list_mut(container) {
            index
                .int()
                .and_then(|at| position(at, items.len()))
                .into_iter()
                .for_each(|place| items[place] = value);
        }
    }

    pub fn slice(&mut self, whole: Value, bounds: [Value; 3]) -> Eval {
        let whole = self.plain(whole);
        if let Some(text) = whole.whole_text() {
            let part = sliced(&text.chars().collect::<Vec<_>>(), bounds);
            self.charge(text.len());
            return Ok(part.map_or(Value::Unknown, |part| {
                self.text_like(whole, &String::from_iter(part))
            }));
        }
        let Some((items, is_sure)) = self.sequence(whole) else {
            return Ok(Value::Unknown);
        };
        let Some(part) = sliced(items, bounds) else {
            return Ok(Value::Unknown);
        };
        self.is_guess |= !is_sure;
        Ok(if matches!(self.object(whole), Some(Object::Tuple(_))) {
            self.tuple(part)
        } else {
            self.list(part)
        })
    }

    pub fn store_slice(&mut self, list: Value, [start, end]: [Value; 2], value: Value) -> Eval<()> {
        let new = self.collect(value)?;
        self.charge(size_of_val(&new[..]));
        self.is_guess |= !start.is_known() || !end.is_known();
        if let Some(items) = self.list_mut(list) {
            let start = bound(start, 0, items.len()).unwrap_or(items.len());
            items.splice(
                start
                    ..bound(end, items.len(), items.len())
                        .unwrap_or(start)
                        .max(start),
                new,
            );
        }
        Ok(())
    }

    /// Adds a dictionary's entries, or pairs, to a table.
    pub fn update_table(&mut self, table: Ref, more: Value) -> Eval<()> {
        let is_guess = self.is_guess;
        if let Some(source) = self
            .container(more)
            .and_then(|own| self.heap.get(own).table())
        {
            let (entries, is_open): (Vec<_>, _) =
                (source.entries.values().copied().collect(), source.open);
            for entry in entries
                .into_iter()
                .filter(|entry| !entry.key.text().is_some_and(|key| key.starts_with(".can_")))
            {
                self.is_guess = is_guess || !entry.sure;
                self.set_item(table, entry.key, entry.value);
            }
            is_open.then(|| self.open(table));
        } else if let (Some(Object::Instance { .. }), Some(pairs)) = (
            self.object(more).cloned(),
            self.call_special(more, name!("items"), &[])?,
        ) {
            self.deeper(|machine| machine.update_table(table, pairs))?;
        } else {
            let pairs = self.iterator(more)?;
            while let (Some(pair), is_sure) = {
                self.is_guess = false;
                self.surely(|machine| machine.next_item(pairs))?
            } {
                self.step()?;
                self.is_guess = is_guess || !is_sure;
                match self.sequence(pair) {
                    Some((&[key, value], _)) => self.set_item(table, key, value),
                    _ => self.open(table),
                }
            }
        }
        self.is_guess = is_guess;
        Ok(())
    }
}
