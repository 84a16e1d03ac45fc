//! The basic methods of objects, lists, sets and dictionaries. The others are written in Python,
//! on top of these.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::items::{clamped_position, position};
use crate::interpret::python::machine::{Eval, Interpreter};
use crate::interpret::python::value::{HeapObject, Ref, Symbol, Value, name};
use crate::python::ir::Operator;

pub const OBJECT_METHODS: &str = "__init__ __init_subclass__ __setattr__ __getattribute__ __delattr__ __eq__ __ne__ \
    __hash__ __str__ __repr__ __format__ __reduce__ __reduce_ex__ __dir__";
pub const CONTAINER_METHODS: &str =
    "__len__ __iter__ __contains__ __getitem__ __lt__ __le__ __gt__ __ge__";
pub const SEQUENCE_METHODS: &str = "append extend insert pop __setitem__ __delitem__";
pub const SET_METHODS: &str = "add discard";
pub const TABLE_METHODS: &str =
    "_items _values get keys values items update __setitem__ __delitem__";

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
                let receiver = self.plain(receiver);
                let argument = self.plain(argument);
                if self.is_instance_object(receiver) && argument.is_known() && receiver != argument
                {
                    self.builtin(name!("NotImplemented"))
                } else {
                    self.plain_binary(operator, receiver, argument)?
                }
            }
            "__init__" | "__init_subclass__" => Value::None,
            "__len__" => match self.length(receiver) {
                Some(length) => Value::Int(length as i64),
                None => Value::Unknown,
            },
            "__iter__" => self.plain_iterator(receiver)?,
            "__contains__" => self.plain_contains(self.plain(receiver), argument)?.into(),
            "__getitem__" => self.plain_item(receiver, argument)?,
            "__str__" if matches!(self.plain(receiver), Value::Str(_)) => self.plain(receiver),
            "__getattribute__" => match argument.whole_text() {
                Some(name) => self.plain_attribute(receiver, name.into())?,
                None => Value::Unknown,
            },
            "__delattr__" if let Some(name) = argument.whole_text() => {
                self.remove_attribute(receiver, name.into())?;
                Value::None
            }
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

    /// `object.__getattribute__`.
    fn plain_attribute(&mut self, owner: Value, name: Symbol) -> Eval {
        let (Some(instance), Some(HeapObject::Instance { .. })) =
            (owner.object(), self.object(owner))
        else {
            return self.attribute(owner, name);
        };
        match self.instance_attribute(instance, name)? {
            Some(found) => Ok(self.bound(found)),
            None => self.fail(name!("AttributeError"), Value::Unknown),
        }
    }

    pub(super) fn list_method(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let list = arguments.at(0);
        let first = arguments.at(1);
        match name {
            "append" => self.insert_items(list, None, &[first]),
            "insert" => {
                self.is_guess |= first.int().is_none();
                self.insert_items(list, first.int(), &[arguments.at(2)]);
            }
            "extend" => {
                let items = self.collect(first)?;
                self.insert_items(list, None, &items);
            }
            "__setitem__" => self.store_plain_item(list, first, arguments.at(2)),
            "pop" | "__delitem__" => {
                let index = arguments.positional.get(1).copied();
                return self.take_item(list, index.unwrap_or(Value::Int(-1)));
            }
            _ => return Ok(self.unmodelled(arguments)),
        }
        Ok(Value::None)
    }

    /// Without an index, the items go to the end.
    fn insert_items(&mut self, list: Value, index: Option<i64>, new_items: &[Value]) {
        self.charge(size_of_val(new_items));
        if let Some(items) = self.list_mut(list) {
            let place = index.map_or(items.len(), |index| clamped_position(index, items.len()));
            let moved = size_of_val(&items[place..]);
            items.splice(place..place, new_items.iter().copied());
            self.charge_scan(moved);
        }
    }

    fn take_item(&mut self, list: Value, index: Value) -> Eval {
        if index.int().is_none() {
            return Ok(self.unmodelled(&Arguments::of(&[list])));
        }
        let item = self.plain_item(list, index)?;
        if let Some(items) = self.list_mut(list)
            && let Some(place) = index.int().and_then(|at| position(at, items.len()))
        {
            items.remove(place);
            let moved = size_of_val(&items[place..]);
            self.charge_scan(moved);
            self.note_removal(list);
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
                let default = arguments.positional.get(2).copied().unwrap_or(Value::None);
                return Ok(self.look_up(table, key).unwrap_or(default));
            }
            "keys" => return Ok(self.dict_view(name!("_Keys"), table)),
            "values" => return Ok(self.dict_view(name!("_Values"), table)),
            "items" => return Ok(self.dict_view(name!("_Items"), table)),
            "_values" => return Ok(self.dict_values(table)),
            "_items" => return Ok(self.dict_items(table)),
            "add" => self.set_item(table, key, key),
            "__setitem__" => self.set_item(table, key, arguments.at(2)),
            "update" => self.dict_update(table, arguments)?,
            "discard" => self.discard(table, key),
            "__delitem__" => return self.delete_key(table, key),
            _ => return Ok(self.unmodelled(arguments)),
        }
        Ok(Value::None)
    }

    /// An instance of one of the classes that `builtins.py` has for views.
    fn dict_view(&mut self, class: Symbol, table: Ref) -> Value {
        let Some(class) = self.builtin(class).object() else {
            return Value::Unknown;
        };
        let mapping = match self.heap.get(table) {
            HeapObject::Dict(_) => table,
            _ => self.add(HeapObject::View(table)),
        };
        let view = self.instance(class, None);
        self.set(view, name!("_mapping"), mapping.into());
        view.into()
    }

    fn discard(&mut self, table: Ref, key: Value) {
        match self.key(key) {
            Some(hashed) if !self.is_guess => self.remove(table, hashed),
            // Taking a guessed module out of `sys.modules` only has it followed again.
            Some(hashed) if table == self.types.modules => self.remove(table, hashed),
            _ => {
                self.unmodelled(&Arguments::of(&[table.into()]));
            }
        }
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
        let is_key_guessed = self.is_guess;
        let (found, is_sure) = self.surely(|machine| Ok(machine.look_up(table, key)))?;
        if found.is_none() {
            return self.fail(name!("KeyError"), key);
        }
        if !is_sure || self.is_open(table) {
            self.may_lack(name!("KeyError"));
        }
        self.is_guess = is_key_guessed;
        self.discard(table, key);
        Ok(Value::None)
    }
}
