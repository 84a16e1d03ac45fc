//! Iterators and generators.

use super::branches::Flow;
use super::machine::{Eval, Exit, Interpreter, MOST_ITEMS};
use super::value::{DictEntry, Frame, HeapObject, Pause, Ref, Value, name};
use crate::python::ir::{self, Expr};

impl Interpreter<'_> {
    /// `iter(value)`. An unknown value is taken to give one unknown item, which may not be there.
    pub fn iterator(&mut self, value: Value) -> Eval {
        if self.is_instance_or_class(value)
            && let Some(iterator) = self.call_if_defined(value, name!("__iter__"), &[])?
        {
            if self.is_instance_object(iterator) {
                return Ok(iterator);
            }
            return self.plain_iterator(iterator);
        }
        self.plain_iterator(value)
    }

    /// The iterator of a built-in value, whatever a derived class defines.
    pub fn plain_iterator(&mut self, value: Value) -> Eval {
        let value = self.plain(value);
        if value == Value::None {
            self.stumble(
                name!("TypeError"),
                "'NoneType' object is not iterable",
                None,
            )?;
        }
        if let Value::Int(_) | Value::Float(_) = value {
            self.fail(name!("TypeError"), Value::Unknown)?;
        }
        let (items, is_sure) = match self.object(value) {
            Some(HeapObject::Iterator { .. } | HeapObject::Generator(_)) => {
                if !self.is_guess {
                    return Ok(value);
                }
                // An iterator that is a guess is copied, so that each of its items is one too.
                let items = self.drain(value)?;
                (self.tuple(items), false)
            }
            Some(HeapObject::List { .. } | HeapObject::Tuple(_)) => (value, true),
            _ => self.characters_or_keys(value),
        };
        let iterator = match items.object() {
            Some(items) => HeapObject::Iterator {
                items,
                next: 0,
                sure: is_sure && !self.is_guess,
            },
            None => HeapObject::Iterator {
                items: self.add(HeapObject::Tuple(vec![Value::Unknown])),
                next: 0,
                sure: false,
            },
        };
        Ok(self.add(iterator).into())
    }

    /// The items of a string, a dictionary or a set as a sequence, and whether they are sure.
    fn characters_or_keys(&mut self, value: Value) -> (Value, bool) {
        if let Value::Str(_) = value
            && let Some(text) = value.whole_text()
        {
            return (self.strs(text.chars().map(String::from)), true);
        }
        if let Some(bytes) = value.whole_text() {
            let numbers = bytes.bytes().map(|byte| Value::Int(byte.into()));
            return (self.tuple(numbers.collect()), true);
        }
        let Some(table) = self.container(value) else {
            return (self.may_fail(), false);
        };
        let (keys, is_sure) = self.entries(table, |entry| entry.key);
        let is_order_sure = !self.has_unknown_order(table);
        (self.tuple(keys), is_sure && is_order_sure)
    }

    /// The order of a set of strings or objects differs from run to run, so any will do. That of numbers is fixed.
    fn has_unknown_order(&self, table: Ref) -> bool {
        let HeapObject::Set(set) = self.heap.get(table) else {
            return false;
        };
        let is_hashed_at_random = |key: Value| {
            key.text().is_some() || (key.object().is_some() && self.sequence(key).is_none())
        };
        set.entries.len() > 1
            && !set
                .entries
                .values()
                .any(|entry| is_hashed_at_random(entry.key))
    }

    /// Like `collect`, where the order does not matter.
    pub fn collect_unordered(&mut self, value: Value) -> Eval<Vec<Value>> {
        let Some(place) = self.container(value) else {
            return self.collect(value);
        };
        if self.defines_special(value, name!("__iter__"))? {
            return self.collect(value);
        }
        let (keys, is_sure) = self.entries(place, |entry| entry.key);
        self.is_guess |= !is_sure;
        self.charge(keys.len());
        Ok(keys)
    }

    /// One value for each entry that the code can see, and whether there are surely just those.
    pub fn entries(&self, place: Ref, part: impl Fn(&DictEntry) -> Value) -> (Vec<Value>, bool) {
        let object = self.heap.get(place);
        let Some(table) = object.table() else {
            return (Vec::new(), false);
        };
        let is_namespace = !matches!(object, HeapObject::Dict(_) | HeapObject::Set(_));
        let mut values = Vec::new();
        let mut is_sure = !table.open;
        for entry in table.entries.values() {
            is_sure &= entry.sure;
            // Names that start with a dot are the interpreter's, and no source can write them.
            let is_hidden =
                is_namespace && entry.key.text().is_some_and(|key| key.starts_with('.'));
            if !is_hidden {
                values.push(part(entry));
            }
        }
        if table.open {
            values.push(Value::Unknown);
        }
        (values, is_sure)
    }

    /// `next(iterator)`, or `None` at its end. An item that may not be there is a guess.
    pub fn next_item(&mut self, iterator: Value) -> Eval<Option<Value>> {
        let Some(place) = iterator.object() else {
            return Ok(None);
        };
        match *self.heap.get(place) {
            HeapObject::Iterator { items, next, sure } => {
                let (sequence, is_sequence_sure) =
                    self.sequence(items.into()).unwrap_or((&[], true));
                let item = sequence.get(next).copied();
                *self.heap.get_mut(place) = HeapObject::Iterator {
                    items,
                    next: if item.is_some() { next + 1 } else { usize::MAX },
                    sure,
                };
                self.is_guess |= !(sure && is_sequence_sure);
                Ok(item)
            }
            HeapObject::Generator(_) => self.resume(place, Ok(Value::None)),
            _ => self.call_next_method(place),
        }
    }

    fn call_next_method(&mut self, iterator: Ref) -> Eval<Option<Value>> {
        let answer = self.catching(name!("StopIteration"), |machine| {
            machine.call_special(iterator.into(), name!("__next__"), &[])
        })?;
        if answer == Some(None) {
            self.may_fail();
        }
        let item = answer.flatten();
        if item != Some(Value::Unknown) {
            return Ok(item);
        }
        // An iterator whose items are not known would never end, so it gives only one of them.
        let gave_unknown = self.peek(iterator, name!(".gave_unknown")).is_some();
        self.set(iterator, name!(".gave_unknown"), Value::None);
        self.is_guess = true;
        Ok(if gave_unknown { None } else { item })
    }

    fn drain(&mut self, iterator: Value) -> Eval<Vec<Value>> {
        let mut items = Vec::new();
        while let Some(item) = self.next_item(iterator)? {
            self.step()?;
            items.push(item);
            if items.len() >= MOST_ITEMS {
                return Err(Exit::Abandon);
            }
        }
        Ok(items)
    }

    /// All the items. Where they are not sure, the result is a guess.
    pub fn collect(&mut self, value: Value) -> Eval<Vec<Value>> {
        let (items, is_sure) = match self.object(value) {
            Some(HeapObject::List { items, sure }) => (items.clone(), *sure),
            Some(HeapObject::Tuple(items)) => (items.clone(), true),
            Some(HeapObject::Generator(_)) => return self.drain(value),
            _ => {
                let iterator = self.iterator(value)?;
                return self.drain(iterator);
            }
        };
        self.is_guess |= !is_sure;
        self.charge(items.len());
        Ok(items)
    }

    /// Runs a generator to its next item. `sent` is the value of its `yield`, or the exception
    /// that is raised there.
    pub fn resume(&mut self, place: Ref, sent: Result<Value, Ref>) -> Eval<Option<Value>> {
        let HeapObject::Generator(generator) = self.heap.get_mut(place) else {
            return Ok(None);
        };
        let must_run = generator.ready.is_empty() || sent.is_err();
        if must_run && let Some(frame) = generator.frame.take() {
            let code = generator.code.clone();
            self.run_generator(place, &code, frame, sent)?;
        } else if let Err(exception) = sent {
            return Err(Exit::Raise(exception));
        }
        let HeapObject::Generator(generator) = self.heap.get_mut(place) else {
            return Ok(None);
        };
        let Some((item, is_sure)) = generator.ready.pop_front() else {
            return Ok(None);
        };
        self.is_guess |= !is_sure;
        Ok(Some(item))
    }

    /// Runs a generator until it pauses or ends, and queues what it yields on the way.
    fn run_generator(
        &mut self,
        place: Ref,
        code: &ir::Function,
        mut frame: Frame,
        sent: Result<Value, Ref>,
    ) -> Eval<()> {
        if frame.pauses.is_empty() {
            // It has not started, so there is no `yield` to receive anything.
            if sent.map_err(Exit::Raise)? != Value::None {
                self.may_fail();
            }
        }
        frame.sent = Some(sent);
        let statements = code.body().map_or(&[][..], |body| &body.statements);
        let was_guess = self.is_guess;
        let (flow, mut frame) = self.in_frame(frame, |machine| machine.block(statements));
        self.is_guess = was_guess;
        let has_yielded = !frame.yielded.is_empty();
        if let HeapObject::Generator(generator) = self.heap.get_mut(place) {
            generator.ready.extend(frame.yielded.drain(..));
            generator.frame = matches!(flow, Ok(Flow::Pause)).then_some(frame);
        }
        match flow {
            // The consumer may stop at an item that comes before the exception.
            Err(Exit::Raise(exception)) if has_yielded && sent.is_ok() => {
                self.may_raise(exception);
                Ok(())
            }
            // Within a generator, `StopIteration` becomes another error.
            Err(Exit::Raise(exception))
                if self.class_of_exception(exception) == self.builtin(name!("StopIteration")) =>
            {
                let error = self.exception(name!("RuntimeError"), Value::Unknown);
                Err(self.raise(error))
            }
            flow => flow.map(drop),
        }
    }

    /// Whether a value that is yielded now is sure: it is no guess, and no branch of the
    /// generator that leads here is undecided.
    pub(super) fn is_yield_sure(&self) -> bool {
        !self.is_guess && self.regions.len() <= self.frame.regions
    }

    /// A generator cannot pause within an undecided branch. What it yields there is queued as a
    /// guess, and it runs on.
    pub fn yield_statement(&mut self, target: Option<&Expr>, value: &Expr) -> Eval<Flow> {
        let is_resumed = self.frame.pauses.pop().is_some();
        let sent = if is_resumed {
            let sent = self.frame.sent.take().unwrap_or(Ok(Value::None));
            let is_delegating = matches!(value, Expr::Name(name) if *name == ir::DELEGATED_ITEM);
            if is_delegating && sent != Ok(Value::None) {
                // `yield from` would hand this to the inner generator, which may answer with anything.
                self.frame.yielded.push((Value::Unknown, false));
                self.may_have_left(self.frame.level);
                self.may_fail();
                return Ok(Flow::Next);
            }
            sent.map_err(Exit::Raise)?
        } else {
            let value = self.evaluate(value)?;
            let is_sure = self.is_yield_sure();
            self.frame.yielded.push((value, is_sure));
            self.charge(size_of::<Value>());
            if self.regions.len() == self.frame.regions {
                self.frame.pauses.push(Pause::Yield);
                return Ok(Flow::Pause);
            }
            let is_in_finally = self.frame.regions == usize::MAX;
            if is_in_finally {
                self.may_have_left(self.frame.level);
            }
            Value::Unknown
        };
        if let Some(target) = target {
            self.assign(target, sent)?;
        }
        Ok(Flow::Next)
    }
}
