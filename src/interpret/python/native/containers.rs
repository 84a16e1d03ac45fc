//! The basic methods of objects, lists, sets and dictionaries. The others are written in Python,
//! on top of these.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::items::{clamped_position, is_module_mark, position};
use crate::interpret::python::machine::{Eval, Interpreter};
use crate::interpret::python::value::{HeapObject, Ref, Table, Value, name};
use crate::python::ir::Operator;

pub const OBJECT_METHODS: &str = "__init__ __init_subclass__ __setattr__ __getattribute__ __delattr__ __eq__ __ne__ \
    __hash__ __str__ __repr__ __format__ __reduce__ __reduce_ex__ __dir__";
pub const CONTAINER_METHODS: &str =
    "__len__ __iter__ __contains__ __getitem__ __lt__ __le__ __gt__ __ge__";
pub const SEQUENCE_METHODS: &str = "append extend insert pop __setitem__ __delitem__";
pub const SET_METHODS: &str = "add discard";
pub const TABLE_METHODS: &str = "get keys values items update __setitem__ __delitem__";

fn comparison_of(method: &str) -> Option<Operator> {
    match method {
        "__eq__" => Some(Operator::Equal),
        "__lt__" => Some(Operator::Less),
        "__le__" => Some(Operator::LessOrEqual),
        "__gt__" => Some(Operator::Greater),
        "__ge__" => Some(Operator::GreaterOrEqual),
        _ => None,
    }
}

impl Interpreter<'_> {
    pub(super) fn object_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let receiver = arguments.at(0);
        let argument = arguments.at(1);
        Ok(match name {
            _ if let Some(operator) = comparison_of(name) => {
                self.plain_binary(operator, self.plain(receiver), self.plain(argument))?
            }
            "__init__" | "__init_subclass__" => Value::None,
            "__len__" => match self.length(receiver) {
                Some(length) => Value::Int(length as i64),
                None => Value::Unknown,
            },
            "__iter__" => self.plain_iterator(receiver)?,
            "__contains__" => self.plain_contains(self.plain(receiver), argument)?.into(),
            "__getitem__" => self.plain_item(receiver, argument)?,
            "__str__" if self.plain(receiver).text().is_some() => self.plain(receiver),
            "__getattribute__" => match argument.whole_text() {
                Some(name) => self.attribute(receiver, name.into())?,
                None => Value::Unknown,
            },
            "__setattr__" => {
                match argument.whole_text() {
                    Some(name) => self.store_attribute(receiver, name.into(), arguments.at(2))?,
                    None => self.store_unknown_attribute(receiver),
                }
                Value::None
            }
            _ => Value::Unknown,
        })
    }

    pub(super) fn list_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let list = arguments.at(0);
        let first = arguments.at(1);
        match name {
            "append" => self.insert_items(list, None, &[first]),
            "insert" => self.insert_items(list, first.int(), &[arguments.at(2)]),
            "extend" => {
                let items = self.collect(first)?;
                self.insert_items(list, None, &items);
            }
            "__setitem__" => self.store_plain_item(list, first, arguments.at(2)),
            // `pop` and `__delitem__`.
            _ => {
                let index = arguments.positional.get(1).copied();
                return self.take_item(list, index.unwrap_or(Value::Int(-1)));
            }
        }
        Ok(Value::None)
    }

    /// Without an index, the items go to the end.
    fn insert_items(&mut self, list: Value, index: Option<i64>, new_items: &[Value]) {
        self.charge(size_of_val(new_items));
        if let Some(items) = self.list_mut(list) {
            let place = index.map_or(items.len(), |index| clamped_position(index, items.len()));
            items.splice(place..place, new_items.iter().copied());
        }
    }

    fn take_item(&mut self, list: Value, index: Value) -> Eval {
        let item = self.plain_item(list, index)?;
        self.is_guess |= index.int().is_none();
        if let Some(items) = self.list_mut(list)
            && let Some(place) = index.int().and_then(|at| position(at, items.len()))
        {
            items.remove(place);
        }
        Ok(item)
    }

    /// The methods of dictionaries and sets.
    pub(super) fn table_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let Some(table) = self.container(arguments.at(0)) else {
            return Ok(Value::Unknown);
        };
        let key = arguments.at(1);
        match name {
            "get" => {
                let default = arguments.get(2, "default").unwrap_or(Value::None);
                return Ok(self.look_up(table, key).unwrap_or(default));
            }
            "keys" => return Ok(self.dict_keys(table)),
            "values" => return Ok(self.dict_values(table)),
            "items" => return Ok(self.dict_items(table)),
            "add" => self.set_item(table, key, key),
            "__setitem__" => self.set_item(table, key, arguments.at(2)),
            "update" => self.dict_update(table, arguments)?,
            "discard" => {
                if let Some(hashed) = self.key(key) {
                    self.remove(table, hashed);
                }
            }
            // `__delitem__`.
            _ => return self.delete_key(table, key),
        }
        Ok(Value::None)
    }

    /// A copy of the keys, as a set.
    fn dict_keys(&mut self, table: Ref) -> Value {
        let mut keys = Table::default();
        if let Some(source) = self.heap.get(table).table() {
            keys.clone_from(source);
            keys.entries.retain(|_, entry| !is_module_mark(entry));
        }
        self.charge(keys.entries.len() * size_of::<Value>());
        self.add(HeapObject::Set(keys)).into()
    }

    fn dict_values(&mut self, table: Ref) -> Value {
        let (items, sure) = self.entries(table, |entry| entry.value);
        self.charge(size_of_val(&items[..]));
        self.add(HeapObject::List { items, sure }).into()
    }

    fn dict_items(&mut self, table: Ref) -> Value {
        let (keys, sure) = self.entries(table, |entry| entry.key);
        let (values, _) = self.entries(table, |entry| entry.value);
        let pairs = keys.into_iter().zip(values);
        let items: Vec<Value> = pairs
            .map(|(key, value)| self.tuple(vec![key, value]))
            .collect();
        self.charge(size_of_val(&items[..]));
        self.add(HeapObject::List { items, sure }).into()
    }

    fn dict_update(&mut self, table: Ref, arguments: &Arguments) -> Eval<()> {
        for &source in arguments.positional.iter().skip(1) {
            self.update_table(table, source)?;
        }
        for &(name, value) in &arguments.keywords {
            self.set(table, name, value);
        }
        if arguments.open {
            self.open(table);
        }
        Ok(())
    }

    fn delete_key(&mut self, table: Ref, key: Value) -> Eval {
        let Some(hashed) = self.key(key) else {
            return Ok(Value::None);
        };
        if self.read(table, hashed).is_none() {
            return self.fail(name!("KeyError"), key);
        }
        self.remove(table, hashed);
        Ok(Value::None)
    }
}
