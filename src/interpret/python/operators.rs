//! Truth, comparisons and arithmetic.

use std::cmp::Ordering;

use super::classes::any;
use super::machine::{Eval, Interpreter, LONGEST_TEXT, MOST_ITEMS};
use super::value::{HOLE, Object, Symbol, Value, name};
use crate::python::ir::{Operator, SequenceKind};

/// The method for an operator, and the one that the right operand may have.
fn methods(operator: Operator) -> [Symbol; 2] {
    match operator {
        Operator::Add => [name!("__add__"), name!("__radd__")],
        Operator::Subtract => [name!("__sub__"), name!("__rsub__")],
        Operator::Multiply => [name!("__mul__"), name!("__rmul__")],
        Operator::Divide => [name!("__truediv__"), name!("__rtruediv__")],
        Operator::FloorDivide => [name!("__floordiv__"), name!("__rfloordiv__")],
        Operator::Modulo => [name!("__mod__"), name!("__rmod__")],
        Operator::Power => [name!("__pow__"), name!("__rpow__")],
        Operator::ShiftLeft => [name!("__lshift__"), name!("__rlshift__")],
        Operator::ShiftRight => [name!("__rshift__"), name!("__rrshift__")],
        Operator::BitOr => [name!("__or__"), name!("__ror__")],
        Operator::BitAnd => [name!("__and__"), name!("__rand__")],
        Operator::BitXor => [name!("__xor__"), name!("__rxor__")],
        Operator::Less => [name!("__lt__"), name!("__gt__")],
        Operator::LessOrEqual => [name!("__le__"), name!("__ge__")],
        Operator::Greater => [name!("__gt__"), name!("__lt__")],
        Operator::GreaterOrEqual => [name!("__ge__"), name!("__le__")],
        Operator::Equal | Operator::Is | Operator::In => [name!("__eq__"); 2],
    }
}

fn float(value: Value) -> Option<f64> {
    if let Value::Float(number) = value {
        Some(number)
    } else {
        value.int().map(|number| number as f64)
    }
}

fn integers(operator: Operator, a: i64, b: i64) -> Option<i64> {
    // Python rounds a quotient down, and Rust towards zero.
    let rounded_up = || Some(a.checked_rem(b)? != 0 && (a < 0) != (b < 0));
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide => Some(a.checked_div(b)? - i64::from(rounded_up()?)),
        Operator::Modulo => Some(a.checked_rem(b)? + if rounded_up()? { b } else { 0 }),
        Operator::Power => a.checked_pow(b.try_into().ok()?),
        Operator::ShiftLeft => a.checked_mul(2_i64.checked_pow(b.try_into().ok()?)?),
        Operator::ShiftRight => a.checked_shr(b.try_into().ok()?),
        Operator::BitOr => Some(a | b),
        Operator::BitAnd => Some(a & b),
        Operator::BitXor => Some(a ^ b),
        _ => None,
    }
}

fn numbers(operator: Operator, left: Value, right: Value) -> Option<Value> {
    if let (Some(a), Some(b), false) = (left.int(), right.int(), operator == Operator::Divide) {
        return integers(operator, a, b).map(Value::Int);
    }
    let (a, b) = (float(left)?, float(right)?);
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => return None,
    };
    result.is_finite().then_some(Value::Float(result))
}

impl Interpreter<'_> {
    pub fn truth(&mut self, value: Value) -> Eval<Option<bool>> {
        Ok(Some(match value {
            Value::Bool(truth) => truth,
            Value::Unknown | Value::Inert => return Ok(None),
            Value::None => false,
            Value::Int(number) => number != 0,
            Value::Float(number) => number != 0.0,
            Value::Str(text) | Value::Bytes(text)
                if !text.is_empty() && text.chars().all(|c| c == HOLE) =>
            {
                return Ok(None);
            }
            Value::Str(text) | Value::Bytes(text) => !text.is_empty(),
            Value::Native(..) => true,
            Value::Object(place) => match self.heap.get(place) {
                Object::Instance { .. } => {
                    return self.deeper(|machine| machine.instance_truth(value));
                }
                Object::List { .. }
                | Object::Tuple(_)
                | Object::Dict(_)
                | Object::Set(_)
                | Object::View(_) => {
                    return Ok(self.length(value).map(|length| length > 0));
                }
                _ => true,
            },
        }))
    }

    fn instance_truth(&mut self, instance: Value) -> Eval<Option<bool>> {
        for hook in [name!("__bool__"), name!("__len__")] {
            if let Some((Value::Object(_), _)) = self.special(instance, hook)? {
                let answer = self.call_special(instance, hook, &[])?.unwrap_or_default();
                return self.truth(answer);
            }
        }
        let is_open = self
            .class_of(instance)
            .is_some_and(|class| self.is_open(class));
        if self.plain(instance) == instance {
            Ok((!is_open).then_some(true))
        } else {
            self.truth(self.plain(instance))
        }
    }

    /// Of a built-in container or a string.
    pub fn length(&mut self, value: Value) -> Option<usize> {
        if let Some((items, is_sure)) = self.sequence(value) {
            return is_sure.then_some(items.len());
        } else if let Some(text) = self.plain(value).text() {
            return (!text.contains(HOLE)).then(|| text.chars().count());
        }
        let table = self.heap.get(self.container(value)?).table()?;
        let (length, is_sure) = (
            table.entries.len(),
            !table.open && table.entries.values().all(|entry| entry.sure),
        );
        self.charge(length / 8);
        is_sure.then_some(length)
    }

    pub fn binary(&mut self, operator: Operator, left: Value, right: Value) -> Eval {
        match operator {
            Operator::Is => return Ok(self.is_same(left, right).into()),
            Operator::In => return self.contains(right, left).map(Value::from),
            _ => {}
        }
        let has_methods = |value| matches!(self.object(value), Some(Object::Instance { .. }));
        if has_methods(left) || has_methods(right) {
            for ((own, other), method) in [(left, right), (right, left)]
                .into_iter()
                .zip(methods(operator))
            {
                match self.special(own, method)? {
                    Some((Value::Object(_), _)) => {
                        match self.call_special(own, method, &[other])? {
                            Some(result) if result != self.builtin(name!("NotImplemented")) => {
                                return Ok(result);
                            }
                            _ => {}
                        }
                    }
                    Some((Value::Unknown, _))
                        if own.is_known() && self.plain(own) == own && left != right =>
                    {
                        return Ok(Value::Unknown);
                    }
                    _ => {}
                }
            }
        }
        self.plain_binary(operator, self.plain(left), self.plain(right))
    }

    pub fn plain_binary(&mut self, operator: Operator, left: Value, right: Value) -> Eval {
        let holds: fn(Ordering) -> bool = match operator {
            Operator::Equal => return self.plain_equals(left, right).map(Value::from),
            Operator::Less => Ordering::is_lt,
            Operator::LessOrEqual => Ordering::is_le,
            Operator::Greater => Ordering::is_gt,
            Operator::GreaterOrEqual => Ordering::is_ge,
            _ => return self.arithmetic(operator, left, right),
        };
        Ok(self.order(left, right)?.map(holds).into())
    }

    fn is_same(&self, left: Value, right: Value) -> Option<bool> {
        match (left, right) {
            (Value::Inert, Value::None) | (Value::None, Value::Inert) => Some(false),
            _ if !left.is_known() || !right.is_known() => None,
            _ => Some(left == right),
        }
    }

    pub fn equals(&mut self, left: Value, right: Value) -> Eval<Option<bool>> {
        match (left, right) {
            (Value::Object(a), Value::Object(b)) if a == b => Ok(Some(true)),
            (Value::Object(_), _) | (_, Value::Object(_)) => self.deeper(|machine| {
                machine
                    .binary(Operator::Equal, left, right)
                    .and_then(|answer| machine.truth(answer))
            }),
            _ => self.plain_equals(left, right),
        }
    }

    fn plain_equals(&mut self, left: Value, right: Value) -> Eval<Option<bool>> {
        if let (Some(a), Some(b)) = (float(left), float(right)) {
            return Ok(Some(
                left.int().zip(right.int()).map_or(a == b, |(a, b)| a == b),
            ));
        } else if left.text().is_some() && right.text().is_some() {
            return Ok(left
                .whole_text()
                .and(right.whole_text())
                .map(|_| left == right));
        } else if left == right || self.class_of(left) != self.class_of(right) {
            return Ok(self.is_same(left, right));
        } else if let (Some(_), Some(_)) = (self.container(left), self.container(right)) {
            let lengths = self.length(left).zip(self.length(right));
            return Ok(lengths.and_then(|(a, b)| (a != b || a == 0).then_some(a == b)));
        } else if self.sequence(left).is_none() {
            return Ok(self.is_same(left, right));
        }
        let (left, right) = (self.collect(left)?, self.collect(right)?);
        if left.len() != right.len() {
            return Ok(Some(false));
        }
        let mut differences = Vec::new();
        for (a, b) in left.into_iter().zip(right) {
            self.step()?;
            differences.push(self.equals(a, b)?.map(|same| !same));
        }
        Ok(any(differences).map(|differ| !differ))
    }

    pub fn order(&mut self, left: Value, right: Value) -> Eval<Option<Ordering>> {
        if let (Some(a), Some(b)) = (left.int(), right.int()) {
            return Ok(Some(a.cmp(&b)));
        } else if let (Some(a), Some(b)) = (float(left), float(right)) {
            return Ok(a.partial_cmp(&b));
        } else if let (Some(a), Some(b)) = (left.whole_text(), right.whole_text()) {
            return Ok(Some(a.cmp(b)));
        } else if self.sequence(left).is_none() || self.sequence(right).is_none() {
            return Ok(None);
        }
        let (left, right) = (self.collect(left)?, self.collect(right)?);
        for (a, b) in left.iter().zip(&right) {
            self.step()?;
            match self.equals(*a, *b)? {
                Some(true) => {}
                Some(false) => {
                    let is_less = self.deeper(|machine| {
                        machine
                            .binary(Operator::Less, *a, *b)
                            .and_then(|own| machine.truth(own))
                    })?;
                    return Ok(is_less.map(|is_less| {
                        if is_less {
                            Ordering::Less
                        } else {
                            Ordering::Greater
                        }
                    }));
                }
                None => return Ok(None),
            }
        }
        Ok(Some(left.len().cmp(&right.len())))
    }

    fn arithmetic(&mut self, operator: Operator, left: Value, right: Value) -> Eval {
        if let Some(result) = numbers(operator, left, right) {
            return Ok(result);
        } else if [left, right].contains(&Value::None)
            && operator != Operator::BitOr
            && !(operator == Operator::Modulo && left != Value::None)
        {
            return self.stumble(
                name!("TypeError"),
                "unsupported operand type: 'NoneType'",
                None,
            );
        }
        let piece = |value: Value| {
            value
                .text()
                .map(String::from)
                .or((!value.is_known()).then(|| HOLE.into()))
        };
        let times = |count: Value, length: usize, most| {
            count
                .int()
                .map(|own| own.max(0) as usize)
                .filter(|own| own.saturating_mul(length) <= most)
        };
        let kind = match self.object(left) {
            Some(Object::List { .. }) => Some(SequenceKind::List),
            Some(Object::Tuple(_)) => Some(SequenceKind::Tuple),
            _ => None,
        };
        Ok(match (operator, left.text(), kind) {
            (Operator::Add, ..) if left.text().or(right.text()).is_some() => {
                match piece(left).zip(piece(right)) {
                    Some((a, b)) => self.text_like(left, &(a + &b)),
                    None => Value::Unknown,
                }
            }
            (Operator::Modulo, Some(template), _) => self.percent_format(template, right)?,
            (Operator::Multiply, Some(text), _) => times(right, text.len(), LONGEST_TEXT)
                .map_or(Value::Unknown, |count| {
                    self.text_like(left, &text.repeat(count))
                }),
            (Operator::Add, _, Some(kind)) => {
                let items = [self.collect(left)?, self.collect(right)?].concat();
                self.container_of(kind, items)
            }
            (Operator::Add, ..) if !left.is_known() && self.sequence(right).is_some() => {
                let items = [self.collect(left)?, self.collect(right)?].concat();
                self.list(items)
            }
            (Operator::Multiply, _, Some(kind)) => {
                let items = self.collect(left)?;
                times(right, items.len(), MOST_ITEMS).map_or(Value::Unknown, |count| {
                    self.container_of(kind, items.repeat(count))
                })
            }
            // Sets and dictionaries have their operators among their methods.
            _ if self.container(left).is_some() => self
                .call_special(left, methods(operator)[0], &[right])?
                .unwrap_or_default(),
            (Operator::BitOr, ..) if self.as_class(left).is_some() => {
                let other = if right == Value::None {
                    self.types.none.into()
                } else {
                    right
                };
                self.tuple(vec![left, other])
            }
            _ if left == Value::Inert || right == Value::Inert => Value::Inert,
            _ => Value::Unknown,
        })
    }

    /// A string, or bytes if `like` is.
    pub fn text_like(&mut self, like: Value, text: &str) -> Value {
        match (like, self.str(text)) {
            (Value::Bytes(_), Value::Str(text)) => Value::Bytes(text),
            (_, text) => text,
        }
    }

    pub fn contains(&mut self, container: Value, item: Value) -> Eval<Option<bool>> {
        if let Some(Object::Instance { .. } | Object::Class(_)) = self.object(container)
            && let Some((Value::Object(_), _)) = self.special(container, name!("__contains__"))?
        {
            let answer = self
                .call_special(container, name!("__contains__"), &[item])?
                .unwrap_or_default();
            return self.truth(answer);
        }
        self.plain_contains(container, item)
    }

    pub fn plain_contains(&mut self, container: Value, item: Value) -> Eval<Option<bool>> {
        if let Some(text) = self.plain(container).text() {
            let is_there = self
                .plain(item)
                .whole_text()
                .map(|part| text.contains(part));
            return Ok(is_there.filter(|is_there| *is_there || !text.contains(HOLE)));
        } else if let Some(table) = self.container(container) {
            let is_listed = self
                .key(item)
                .is_some_and(|key| self.peek(table, key).is_some());
            let found = self.look_up(table, item);
            return Ok(if found.is_some() && !is_listed {
                None
            } else {
                Some(is_listed)
            });
        } else if !container.is_known() {
            return Ok(None);
        }
        let (mut result, is_guess) = (Some(false), self.is_guess);
        let items = self.collect(container)?;
        for own in items {
            self.step()?;
            match self.equals(own, item)? {
                Some(true) => return Ok(Some(true)),
                Some(false) => {}
                None => result = None,
            }
        }
        self.is_guess = is_guess || (self.is_guess && result.is_some());
        Ok(result)
    }
}
