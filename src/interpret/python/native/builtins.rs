//! The built-in functions that need the interpreter's state, or are called too often to be
//! written in Python.

use super::format::UNKNOWN_SPEC;
use crate::interpret::python::attributes::Unbound;
use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{Eval, Interpreter, MOST_ITEMS, is_model};
use crate::interpret::python::value::{HeapObject, Ref, Symbol, Value, name};
use crate::python::ir::Operator;

/// Those that start with an underscore serve the lowering and `builtins.py`. `_unmodelled` has no signature.
pub const FUNCTIONS: &str = "__import__ _inverted _list _members _negative _positive _range _unmodelled callable chr \
    delattr dir eval exec format getattr globals hasattr isinstance issubclass iter len locals next ord repr setattr \
    sorted super vars";

/// A longer `range` is unknown: such a loop fills a table, and tries no libraries.
const LONGEST_RANGE: usize = MOST_ITEMS / 100;

/// An item of `sorted`, with what it is compared by.
struct KeyedItem {
    key: Value,
    item: Value,
}

fn ord(text: Value) -> Option<Value> {
    let character: char = text.whole_text()?.parse().ok()?;
    if matches!(text, Value::Bytes(_)) && !character.is_ascii() {
        return None;
    }
    Some(Value::Int(u32::from(character).into()))
}

impl Interpreter<'_> {
    pub(super) fn built_in_function(&mut self, name: &str, arguments: Arguments) -> Eval {
        let first = arguments.at(0);
        let second = arguments.at(1);
        let count = arguments.positional.len();
        Ok(match name {
            "isinstance" => self.isinstance(first, second)?.into(),
            "issubclass" => self.is_subclass(first, second).into(),
            "getattr" => self.getattr(&arguments)?,
            "hasattr" => self.hasattr(first, second)?.into(),
            "setattr" => self.setattr(first, second, arguments.at(2))?,
            "delattr" => self.delattr(first, second)?,
            "len" => self.len(first)?,
            "iter" => self.iter(first)?,
            "next" => self.next(&arguments)?,
            "callable" => self.callable(first)?.into(),
            "repr" => {
                let text = self.represent(first)?;
                self.str(&text)
            }
            "format" => {
                let spec = if count == 1 {
                    Some("")
                } else {
                    second.whole_text()
                };
                let text = self.format_value(first, spec.unwrap_or(UNKNOWN_SPEC))?;
                self.str(&text)
            }
            "_members" => {
                let members = self.collect_unordered(first)?;
                self.tuple(members)
            }
            "_range" => self.range(&arguments).unwrap_or_default(),
            "sorted" => self.sorted(&arguments)?,
            "globals" => self.add(HeapObject::View(self.frame.home.globals)).into(),
            "locals" | "vars" if count == 0 => {
                let locals = self.visible_locals()?;
                self.add(HeapObject::View(locals)).into()
            }
            "vars" => self.attribute(first, name!("__dict__"))?,
            "dir" if count == 0 => self.dir(self.frame.locals),
            "dir" => first
                .object()
                .map_or(Value::Unknown, |owner| self.dir(owner)),
            "super" if count == 0 => {
                let class = self.local(name!("__class__")).unwrap_or_default();
                self.super_object(class, self.frame.receiver)
            }
            "super" => self.super_object(first, second),
            "exec" => self.exec(&arguments)?,
            "eval" => self.eval(&arguments)?,
            "__import__" => self.import_function(&arguments)?,
            "ord" => ord(first).unwrap_or_default(),
            "chr" => self.chr(first).unwrap_or_default(),
            "_negative" => self.unary(name!("__neg__"), first)?,
            "_positive" => self.unary(name!("__pos__"), first)?,
            "_inverted" => self.unary(name!("__invert__"), first)?,
            _ => self.construct(name, &arguments)?,
        })
    }

    fn isinstance(&mut self, value: Value, classes: Value) -> Eval<Option<bool>> {
        let answer = self.is_instance(value, classes);
        if answer.is_some() || !value.is_known() {
            return Ok(answer);
        }
        if let Some(answer) = self.call_if_defined(classes, name!("__instancecheck__"), &[value])? {
            return self.truth(answer);
        }
        self.may_fail();
        Ok(None)
    }

    fn unary(&mut self, method: Symbol, operand: Value) -> Eval {
        if let Some(result) = self.call_if_defined(operand, method, &[])? {
            return Ok(result);
        }
        let operand = self.plain(operand);
        Ok(match (method.as_str(), operand, operand.int()) {
            ("__neg__", Value::Float(number), _) => Value::Float(-number),
            ("__pos__", Value::Float(_), _) => operand,
            ("__neg__", _, Some(number)) => number.checked_neg().map_or(Value::Unknown, Value::Int),
            ("__pos__", _, Some(number)) => Value::Int(number),
            ("__invert__", _, Some(number)) => Value::Int(!number),
            _ => Value::Unknown,
        })
    }

    /// What `locals()` and `exec` work on. In a function that is a copy, so writing to it changes no variable.
    pub(super) fn visible_locals(&mut self) -> Eval<Ref> {
        let locals = self.frame.locals;
        if self.frame.code.is_none() {
            return Ok(locals);
        }
        let earlier = self.peek(locals, name!(".locals")).and_then(Value::object);
        let copy = earlier.unwrap_or_else(|| self.instance(self.types.object, None));
        let variables = self.add(HeapObject::View(locals));
        self.update_table(copy, variables.into())?;
        self.set_variable(locals, name!(".locals"), copy.into());
        self.frame.is_captured = true;
        Ok(copy)
    }

    fn iter(&mut self, iterable: Value) -> Eval {
        if iterable.is_known() {
            self.iterator(iterable)
        } else {
            Ok(Value::Unknown)
        }
    }

    fn next(&mut self, arguments: &Arguments) -> Eval {
        let iterator = arguments.at(0);
        let default = arguments.positional.get(1).copied();
        if self.is_instance_object(iterator) && default.is_none() {
            let item = self.call_special(iterator, name!("__next__"), &[])?;
            return Ok(item.unwrap_or_default());
        }
        let Some(place) = iterator.object() else {
            return Ok(Value::Unknown);
        };
        let item = self.next_item(iterator)?;
        if self.is_guess {
            self.may_lack(name!("StopIteration"));
        }
        // The step is not taken back with the undecided branch that made it.
        if self.predates_region(place) && !is_model(self.frame.home.file) {
            self.forget(iterator);
        }
        match item.or(default) {
            Some(item) => Ok(item),
            None => self.stumble(name!("StopIteration"), "", None),
        }
    }

    fn attribute_name(&self, name: Value) -> Option<Symbol> {
        self.plain(name).whole_text().map(Symbol::from)
    }

    /// Like `find_attribute`, but also `None` where a property raises `AttributeError`.
    fn optional_attribute(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        let found = self.catching(name!("AttributeError"), |machine| {
            machine.find_attribute(owner, name)
        })?;
        Ok(found.flatten())
    }

    fn getattr(&mut self, arguments: &Arguments) -> Eval {
        let owner = arguments.at(0);
        let Some(name) = self.attribute_name(arguments.at(1)) else {
            return Ok(self.may_fail());
        };
        let Some(&default) = arguments.positional.get(2) else {
            return self.attribute(owner, name);
        };
        Ok(match self.optional_attribute(owner, name)? {
            Some(found) => self.bound(found),
            None => default,
        })
    }

    fn hasattr(&mut self, owner: Value, name: Value) -> Eval<Option<bool>> {
        let Some(name) = self.attribute_name(name) else {
            self.may_fail();
            return Ok(None);
        };
        let Some((value, _)) = self.optional_attribute(owner, name)? else {
            return Ok(Some(false));
        };
        // An unknown value may stand for a missing attribute, unless the owner itself lists it.
        let exists = value.is_known()
            || owner
                .object()
                .is_some_and(|place| self.peek(place, name).is_some());
        Ok(exists.then_some(true))
    }

    fn setattr(&mut self, owner: Value, name: Value, value: Value) -> Eval {
        match self.attribute_name(name) {
            Some(name) => self.set_attribute(owner, name, value)?,
            None => {
                self.may_fail();
                self.store_unknown_attribute(owner);
            }
        }
        Ok(Value::None)
    }

    fn delattr(&mut self, owner: Value, name: Value) -> Eval {
        let Some(name) = self.attribute_name(name) else {
            return Ok(Value::Unknown);
        };
        self.delete_attribute(owner, name)?;
        Ok(Value::None)
    }

    fn len(&mut self, value: Value) -> Eval {
        if value == Value::None {
            return self.stumble(
                name!("TypeError"),
                "object of type 'NoneType' has no len()",
                None,
            );
        }
        if let Value::Int(_) | Value::Float(_) = value {
            return self.fail(name!("TypeError"), Value::Unknown);
        }
        let length = self.call_special(value, name!("__len__"), &[])?;
        Ok(length
            .and_then(Value::int)
            .filter(|length| *length >= 0)
            .map_or(Value::Unknown, Value::Int))
    }

    fn callable(&mut self, value: Value) -> Eval<Option<bool>> {
        if let Value::Native(..) = value {
            return Ok(Some(true));
        }
        if let Some(HeapObject::Function(_) | HeapObject::Method { .. } | HeapObject::Class(_)) =
            self.object(value)
        {
            return Ok(Some(true));
        }
        Ok(match self.special(value, name!("__call__"))? {
            Some((method, _)) => method.is_known().then_some(true),
            None => Some(false),
        })
    }

    fn super_object(&mut self, class: Value, receiver: Value) -> Value {
        if self.is_instance(receiver, class) != Some(true)
            && self.is_subclass(receiver, class) != Some(true)
        {
            self.may_fail();
        }
        match self.as_class(class) {
            Some(class) => self.add(HeapObject::Super { class, receiver }).into(),
            None => Value::Unknown,
        }
    }

    fn chr(&mut self, code_point: Value) -> Option<Value> {
        let character = char::from_u32(code_point.int()?.try_into().ok()?)?;
        Some(self.str(character.encode_utf8(&mut [0; 4])))
    }

    /// The numbers of a range, as a tuple.
    fn range(&mut self, arguments: &Arguments) -> Option<Value> {
        let given = arguments
            .positional
            .iter()
            .map(|number| self.plain(*number).int());
        let (start, end, step) = match given.collect::<Option<Vec<i64>>>()?[..] {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [start, end, step] if step != 0 => (start, end, step),
            _ => return None,
        };
        let count = end.checked_sub(start)?.checked_div(step)?.max(0) as usize;
        if count > LONGEST_RANGE {
            return None;
        }
        let numbers = std::iter::successors(Some(start), |number| number.checked_add(step))
            .take_while(|&number| if step > 0 { number < end } else { number > end });
        Some(self.tuple(numbers.map(Value::Int).collect()))
    }

    /// An insertion sort, since a comparison may run Python code, raise, or have no answer.
    fn sorted(&mut self, arguments: &Arguments) -> Eval {
        let key_function = arguments.keyword("key").unwrap_or(Value::None);
        let reverse = arguments.keyword("reverse").unwrap_or(Value::Bool(false));
        let is_reversed = reverse.int().is_some_and(|number| number != 0);
        self.is_guess |= reverse.int().is_none();
        // With a key, items that differ can tie, and then their first order shows.
        let items = match key_function {
            Value::None => self.collect_unordered(arguments.at(0))?,
            _ => self.collect(arguments.at(0))?,
        };
        let mut sorted = Vec::new();
        for item in items {
            let key = match key_function {
                Value::None => item,
                function => self.call(function, Arguments::of(&[item]))?,
            };
            let place = self.insertion_point(&sorted, key, is_reversed)?;
            self.charge((sorted.len() - place) / 16);
            sorted.insert(place, KeyedItem { key, item });
        }
        Ok(self.list(sorted.into_iter().map(|keyed| keyed.item).collect()))
    }

    /// Items that cannot be compared stay as they come, and the order is then a guess.
    fn insertion_point(
        &mut self,
        sorted: &[KeyedItem],
        key: Value,
        is_reversed: bool,
    ) -> Eval<usize> {
        let mut low = 0;
        let mut high = sorted.len();
        while low < high {
            self.step()?;
            let middle = low.midpoint(high);
            let comes_first = if is_reversed {
                self.comparison_truth(Operator::Less, sorted[middle].key, key)?
            } else {
                self.comparison_truth(Operator::Less, key, sorted[middle].key)?
            };
            if comes_first.is_none() {
                self.is_guess = true;
                self.may_fail();
            }
            if comes_first == Some(true) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(low)
    }

    fn dir(&mut self, owner: Ref) -> Value {
        let class = match self.as_class(owner.into()) {
            Some(class) => Some(class),
            // A module lists its globals, and not the methods of modules.
            None => self
                .class_of(owner.into())
                .filter(|class| *class != self.types.module),
        };
        let mut tables = class.map(|class| self.order_of(class)).unwrap_or_default();
        tables.push(owner);
        let mut items = Vec::new();
        let mut sure = true;
        for table in tables {
            let (names, is_sure) = self.entries(table, |entry| entry.key);
            items.extend(names);
            sure &= is_sure;
        }
        items.sort_by_key(|name| name.text());
        items.dedup();
        self.charge(size_of_val(&items[..]));
        let names = self.add(HeapObject::List { items, sure }).into();
        // The built-in classes are modelled only in part, and a class may define `__dir__`.
        if class.is_some() {
            self.forget(names);
        }
        names
    }
}
