//! Calls of the built-in classes, such as `int("1")` and `list(items)`.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{Eval, Interpreter};
use crate::interpret::python::operators::as_float;
use crate::interpret::python::value::{HeapObject, Symbol, Table, Value, name};
use crate::python::ir::SequenceKind;

/// `int(text, base)`, or `None` where that raises. Base 0 means that a prefix such as `0x` tells.
fn parse_integer(text: &str, base: i64) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let (digits, radix) = match (unsigned.split_at_checked(2), base) {
        (Some(("0x", digits)), 0 | 16) => (digits, 16),
        (Some(("0o", digits)), 0 | 8) => (digits, 8),
        (Some(("0b", digits)), 0 | 2) => (digits, 2),
        (_, 0) if unsigned.starts_with('0') && unsigned.contains(|digit| digit != '0') => {
            return None;
        }
        (_, 0) => (unsigned, 10),
        (_, 2..=36) => (unsigned, base as u32),
        _ => return None,
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return None;
    }
    // Python's integers do not overflow, so one that does here is unknown, though nothing was raised.
    let number = i64::from_str_radix(&format!("{sign}{digits}"), radix);
    Some(number.map_or(Value::Inert, Value::Int))
}

/// The text of a number without the spaces and underscores that Python allows in it. Digits of other scripts, and
/// underscores that are not between digits, are not modelled.
fn numeral(value: Value) -> Option<String> {
    let text = value.whole_text()?.trim();
    let is_digits = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_hexdigit())
            && part.ends_with(|c: char| c.is_ascii_hexdigit())
    };
    let is_modelled = text.is_ascii() && (!text.contains('_') || text.split('_').all(is_digits));
    is_modelled.then(|| text.replace('_', ""))
}

impl Interpreter<'_> {
    pub(super) fn construct(&mut self, class: &str, arguments: &Arguments) -> Eval {
        let first = arguments.at(0);
        let plain = self.plain(first);
        let is_empty = arguments.positional.is_empty() && !arguments.open;
        Ok(match class {
            "type" if arguments.positional.len() == 3 => {
                let is_open = false;
                self.new_class(self.types.class, arguments, is_open)?
            }
            "type" if arguments.positional.len() == 2 => Value::Unknown,
            "type" => self.class_of(first).map_or(Value::Unknown, Value::from),
            "str" if is_empty => Value::Str(Symbol::default()),
            "str" if arguments.get(1, "encoding").is_some() => {
                self.text_method("decode", arguments)?
            }
            "str" => {
                let text = self.display(first)?;
                self.str(&text)
            }
            "bytes" if is_empty => Value::Bytes(Symbol::default()),
            "bytes" if arguments.get(1, "encoding").is_some() => {
                self.text_method("encode", arguments)?
            }
            "bytes" if matches!(plain, Value::Bytes(_)) => plain,
            "bytes" if self.is_instance_object(first) => self
                .call_if_defined(first, name!("__bytes__"), &[])?
                .unwrap_or_default(),
            "bool" if is_empty => Value::Bool(false),
            "bool" => self.truth(first)?.into(),
            "int" if is_empty => Value::Int(0),
            "float" if is_empty => Value::Float(0.0),
            "int" if let Some(number) = self.call_if_defined(first, name!("__int__"), &[])? => {
                number.int().map_or(Value::Unknown, Value::Int)
            }
            "float"
                if let Some(number) = self.call_if_defined(first, name!("__float__"), &[])? =>
            {
                as_float(number).map_or(Value::Unknown, Value::Float)
            }
            "int" => self.construct_int(plain, arguments.get(1, "base"))?,
            "float" => self.construct_float(plain)?,
            "list" | "_list" if is_empty => self.list(Vec::new()),
            "list" | "_list" => self.construct_list(first)?,
            "tuple" if is_empty => self.container_of(SequenceKind::Tuple, Vec::new()),
            "tuple" => self.collect_into(SequenceKind::Tuple, first)?,
            "set" if is_empty => self.container_of(SequenceKind::Set, Vec::new()),
            "set" => self.collect_into(SequenceKind::Set, first)?,
            "dict" => {
                let dictionary = Value::from(self.add(HeapObject::Dict(Table::default())));
                self.table_method("update", &arguments.clone().with_first(dictionary))?;
                dictionary
            }
            _ => Value::Unknown,
        })
    }

    fn construct_int(&mut self, value: Value, base: Option<Value>) -> Eval {
        if let Some(text) = numeral(value) {
            let Some(base) = base.map_or(Some(10), Value::int) else {
                return Ok(Value::Unknown);
            };
            return match parse_integer(&text, base) {
                Some(number) => Ok(number),
                None => self.fail(name!("ValueError"), Value::Unknown),
            };
        }
        match value {
            _ if base.is_some() => Ok(Value::Unknown),
            Value::Float(number) if number.abs() < i64::MAX as f64 => Ok(Value::Int(number as i64)),
            Value::None => self.fail(name!("TypeError"), Value::Unknown),
            _ => Ok(value.int().map_or(Value::Unknown, Value::Int)),
        }
    }

    fn construct_float(&mut self, value: Value) -> Eval {
        if let Some(text) = numeral(value) {
            return match text.parse::<f64>() {
                // It differs from itself, except within a container.
                Ok(number) if number.is_nan() => Ok(Value::Unknown),
                Ok(number) => Ok(Value::Float(number)),
                Err(_) => self.fail(name!("ValueError"), Value::Unknown),
            };
        }
        if value == Value::None {
            return self.fail(name!("TypeError"), Value::Unknown);
        }
        Ok(as_float(value).map_or(Value::Unknown, Value::Float))
    }

    /// The list itself says how sure its items are, so the result is no guess on their account.
    fn construct_list(&mut self, iterable: Value) -> Eval {
        let was_guess = self.is_guess;
        let (items, sure) = self.surely(|machine| machine.collect(iterable))?;
        self.is_guess = was_guess;
        self.charge(size_of_val(&items[..]));
        Ok(self.add(HeapObject::List { items, sure }).into())
    }

    fn collect_into(&mut self, kind: SequenceKind, iterable: Value) -> Eval {
        if !iterable.is_known() {
            return Ok(Value::Unknown);
        }
        let items = if kind == SequenceKind::Set {
            self.collect_unordered(iterable)?
        } else {
            self.collect(iterable)?
        };
        Ok(self.container_of(kind, items))
    }
}
