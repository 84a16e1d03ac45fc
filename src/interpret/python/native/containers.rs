//! The methods of objects, lists, sets and dictionaries that the others are written with.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::items::position;
use crate::interpret::python::machine::{Eval, Interpreter};
use crate::interpret::python::value::{Object, Symbol, Table, Value, name};
use crate::python::ir::Operator;

pub const OBJECT_METHODS: &str = "__init__ __init_subclass__ __setattr__ __getattribute__ __delattr__ __eq__ __ne__ \
    __hash__ __str__ __repr__ __format__ __reduce__ __reduce_ex__ __dir__";
pub const CONTAINER_METHODS: &str =
    "__len__ __iter__ __contains__ __getitem__ __lt__ __le__ __gt__ __ge__";
pub const SEQUENCE_METHODS: &str = "append extend insert pop __setitem__ __delitem__";
pub const SET_METHODS: &str = "add discard";
pub const TABLE_METHODS: &str = "get keys values items update __setitem__ __delitem__";

impl Interpreter<'_> {
    pub(super) fn object_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let (own, first) = (arguments.at(0), arguments.at(1));
        let mut compare =
            |operator| self.plain_binary(operator, self.plain(own), self.plain(first));
        Ok(match name {
            "__eq__" => compare(Operator::Equal)?,
            "__lt__" => compare(Operator::Less)?,
            "__le__" => compare(Operator::LessOrEqual)?,
            "__gt__" => compare(Operator::Greater)?,
            "__ge__" => compare(Operator::GreaterOrEqual)?,
            "__init__" | "__init_subclass__" => Value::None,
            "__len__" => self
                .length(own)
                .map_or(Value::Unknown, |length| Value::Int(length as i64)),
            "__iter__" => self.plain_iterator(own)?,
            "__contains__" => self.plain_contains(self.plain(own), first)?.into(),
            "__getitem__" => self.plain_item(own, first)?,
            "__str__" if self.plain(own).text().is_some() => self.plain(own),
            "__getattribute__" => first
                .whole_text()
                .map_or(Ok(Value::Unknown), |name| self.attribute(own, name.into()))?,
            "__setattr__" => {
                match first.whole_text() {
                    Some(name) => self.store_attribute(own, name.into(), arguments.at(2))?,
                    None => own.object().into_iter().for_each(|owner| self.open(owner)),
                }
                Value::None
            }
            _ => Value::Unknown,
        })
    }

    pub(super) fn list_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let (list, first) = (arguments.at(0), arguments.at(1));
        let new = match name {
            "append" => vec![first],
            "insert" => vec![arguments.at(2)],
            "extend" => self.collect(first)?,
            "__setitem__" => {
                return Ok((
                    self.store_plain_item(list, first, arguments.at(2)),
                    Value::None,
                )
                    .1);
            }
            _ => return self.take_item(list, arguments.get(1, "").unwrap_or(Value::Int(-1))),
        };
        self.charge(size_of_val(&new[..]));
        if let Some(items) = self.list_mut(list) {
            let place = first.int().filter(|_| name == "insert").map(|at| {
                if at < 0 {
                    position(at, items.len()).unwrap_or(0)
                } else {
                    at as usize
                }
            });
            let place = place.unwrap_or(usize::MAX).min(items.len());
            items.splice(place..place, new);
        }
        Ok(Value::None)
    }

    fn take_item(&mut self, list: Value, index: Value) -> Eval {
        let item = self.plain_item(list, index)?;
        self.is_guess |= index.int().is_none();
        if let Some(items) = self.list_mut(list) {
            index
                .int()
                .and_then(|at| position(at, items.len()))
                .into_iter()
                .for_each(|place| _ = items.remove(place));
        }
        Ok(item)
    }

    pub(super) fn table_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let (Some(table), key) = (self.container(arguments.at(0)), arguments.at(1)) else {
            return Ok(Value::Unknown);
        };
        match name {
            "get" => {
                return Ok(self
                    .look_up(table, key)
                    .or(arguments.get(2, "default"))
                    .unwrap_or(Value::None));
            }
            "keys" => {
                let own = self.heap.get(table).table().cloned().unwrap_or_default();
                let entries = own.entries.into_iter().filter(|(_, entry)| {
                    !entry.key.text().is_some_and(|key| key.starts_with(".can_"))
                });
                let keys = Table {
                    entries: entries.collect(),
                    open: own.open,
                };
                self.charge(keys.entries.len() * size_of::<Value>());
                return Ok(self.add(Object::Set(keys)).into());
            }
            "values" | "items" => {
                let ((keys, sure), (mut items, _)) = (
                    self.entries(table, |entry| entry.key),
                    self.entries(table, |entry| entry.value),
                );
                if name == "items" {
                    items = keys
                        .into_iter()
                        .zip(items)
                        .map(|(key, value)| self.tuple(vec![key, value]))
                        .collect();
                }
                self.charge(size_of_val(&items[..]));
                return Ok(self.add(Object::List { items, sure }).into());
            }
            "add" => self.set_item(table, key, key),
            "__setitem__" => self.set_item(table, key, arguments.at(2)),
            "update" => {
                arguments
                    .positional
                    .iter()
                    .skip(1)
                    .try_for_each(|more| self.update_table(table, *more))?;
                arguments
                    .keywords
                    .iter()
                    .for_each(|(name, value): &(Symbol, Value)| self.set(table, *name, *value));
                arguments.open.then(|| self.open(table));
            }
            _ => match self.key(key) {
                Some(hashed) if name == "discard" || self.read(table, hashed).is_some() => {
                    self.remove(table, hashed)
                }
                Some(_) => return self.fail(name!("KeyError"), key),
                None => {}
            },
        }
        Ok(Value::None)
    }
}
