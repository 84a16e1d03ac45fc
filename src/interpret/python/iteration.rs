//! Iterators and generators.

use super::branches::Flow;
use super::machine::{Eval, Exit, Interpreter, MOST_ITEMS};
use super::value::{Object, Pause, Ref, Value, name};
use crate::python::ir::Expr;

impl Interpreter<'_> {
    /// What is not known is taken to give one item, perhaps.
    pub fn iterator(&mut self, value: Value) -> Eval {
        if let Some(Object::Instance { .. } | Object::Class(_)) = self.object(value)
            && let Some((Value::Object(_), _)) = self.special(value, name!("__iter__"))?
        {
            let own = self
                .call_special(value, name!("__iter__"), &[])?
                .unwrap_or_default();
            return if matches!(self.object(own), Some(Object::Instance { .. })) {
                Ok(own)
            } else {
                self.plain_iterator(own)
            };
        }
        self.plain_iterator(value)
    }

    pub fn plain_iterator(&mut self, value: Value) -> Eval {
        let value = self.plain(value);
        if value == Value::None {
            self.stumble(
                name!("TypeError"),
                "'NoneType' object is not iterable",
                None,
            )?;
        }
        let (items, is_sure) = match (value, self.object(value)) {
            (_, Some(Object::Iterator { .. } | Object::Generator(_))) if !self.is_guess => {
                return Ok(value);
            }
            (_, Some(Object::Iterator { .. } | Object::Generator(_))) => {
                let items = self.drain(value)?;
                (self.tuple(items), false)
            }
            (_, Some(Object::List { .. } | Object::Tuple(_))) => (value, true),
            (Value::Str(text), _) if value.whole_text().is_some() => {
                (self.strs(text.chars().map(String::from)), true)
            }
            _ => match self.container(value) {
                Some(table) => {
                    let (keys, is_sure) = self.entries(table, |entry| entry.key);
                    (self.tuple(keys), is_sure)
                }
                None => (Value::Unknown, false),
            },
        };
        let (items, sure) = match items.object() {
            Some(items) => (items, is_sure && !self.is_guess),
            None => (self.add(Object::Tuple(vec![Value::Unknown])), false),
        };
        Ok(self
            .add(Object::Iterator {
                items,
                next: 0,
                sure,
            })
            .into())
    }

    /// One value for each entry that the code can see, and whether there are surely just those.
    pub fn entries(
        &self,
        table: Ref,
        part: impl Fn(&super::value::DictEntry) -> Value,
    ) -> (Vec<Value>, bool) {
        let Some(own) = self.heap.get(table).table() else {
            return (Vec::new(), false);
        };
        let is_namespace = !matches!(self.heap.get(table), Object::Dict(_) | Object::Set(_));
        let visible = own.entries.values().filter(|entry| {
            !(is_namespace && entry.key.text().is_some_and(|key| key.starts_with('.')))
        });
        let is_sure = !own.open && own.entries.values().all(|entry| entry.sure);
        (
            visible
                .map(part)
                .chain(own.open.then_some(Value::Unknown))
                .collect(),
            is_sure,
        )
    }

    /// An item that may not be there is a guess.
    pub fn next_item(&mut self, iterator: Value) -> Eval<Option<Value>> {
        let Some(place) = iterator.object() else {
            return Ok(None);
        };
        match self.heap.get(place) {
            &Object::Iterator { items, next, sure } => {
                let (item, is_sure) = self
                    .sequence(items.into())
                    .map_or((None, true), |(all, sure)| (all.get(next).copied(), sure));
                *self.heap.get_mut(place) = Object::Iterator {
                    items,
                    next: next + 1,
                    sure,
                };
                self.is_guess |= !(sure && is_sure);
                Ok(item)
            }
            Object::Generator(_) => self.resume(place, Ok(Value::None)),
            _ => {
                let next = self.catching(name!("StopIteration"), |machine| {
                    machine.call_special(iterator, name!("__next__"), &[])
                })?;
                // One whose items are not known would never end.
                let is_over = next.flatten() == Some(Value::Unknown)
                    && self.peek(place, name!(".gave_unknown")).is_some();
                if next.flatten() == Some(Value::Unknown) {
                    self.set(place, name!(".gave_unknown"), Value::None);
                    self.is_guess = true;
                }
                Ok(next.flatten().filter(|_| !is_over))
            }
        }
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
            Some(Object::List { items, sure }) => (items.clone(), *sure),
            Some(Object::Tuple(items)) => (items.clone(), true),
            Some(Object::Generator(_)) => return self.drain(value),
            _ => {
                return self
                    .iterator(value)
                    .and_then(|iterator| self.drain(iterator));
            }
        };
        self.is_guess |= !is_sure;
        self.charge(items.len());
        Ok(items)
    }

    /// Runs a generator to its next item. `sent` is the value of its `yield`, or the exception that is raised there.
    pub fn resume(&mut self, place: Ref, sent: Result<Value, Ref>) -> Eval<Option<Value>> {
        let Object::Generator(generator) = self.heap.get_mut(place) else {
            return Ok(None);
        };
        let code = generator.code.clone();
        let frame = generator
            .frame
            .take_if(|_| generator.ready.is_empty() || sent.is_err());
        if let Some(mut frame) = frame {
            frame.sent = Some(sent);
            let (statements, is_guess) = (
                code.body().map_or(&[][..], |body| &body.statements),
                self.is_guess,
            );
            let (flow, mut frame) = self.in_frame(frame, |machine| machine.block(statements));
            self.is_guess = is_guess;
            let (is_paused, has_yielded) =
                (matches!(flow, Ok(Flow::Pause)), !frame.yielded.is_empty());
            if let Object::Generator(generator) = self.heap.get_mut(place) {
                generator.ready.extend(frame.yielded.drain(..));
                generator.frame = is_paused.then_some(frame);
            }
            match flow {
                // The consumer may stop at an item that comes before it.
                Err(Exit::Raise(exception)) if has_yielded && sent.is_ok() => {
                    drop(self.may_raise(exception))
                }
                flow => drop(flow?),
            }
        } else if let Err(exception) = sent {
            return Err(Exit::Raise(exception));
        }
        let Object::Generator(generator) = self.heap.get_mut(place) else {
            return Ok(None);
        };
        let item = generator.ready.pop_front();
        self.is_guess |= item.is_some_and(|(_, is_sure)| !is_sure);
        Ok(item.map(|(value, _)| value))
    }

    /// An undecided stretch cannot pause, so what is yielded there waits to be taken, as a guess.
    pub fn yield_statement(&mut self, target: Option<&Expr>, value: &Expr) -> Eval<Flow> {
        let mut sent = Value::Unknown;
        if self.frame.pauses.pop().is_some() {
            sent = self
                .frame
                .sent
                .take()
                .unwrap_or(Ok(Value::None))
                .map_err(Exit::Raise)?;
        } else {
            let value = self.evaluate(value)?;
            self.frame.yielded.push((
                value,
                !self.is_guess && self.stretches.len() <= self.frame.stretches,
            ));
            self.charge(size_of::<Value>());
            if self.stretches.len() == self.frame.stretches {
                self.frame.pauses.push(Pause::Yield);
                return Ok(Flow::Pause);
            }
        }
        target
            .into_iter()
            .try_for_each(|target| self.assign(target, sent))
            .map(|()| Flow::Next)
    }
}
