//! Arithmetic on built-in values: numbers, strings and sequences.

use std::borrow::Cow;

use super::machine::{Eval, Interpreter, LONGEST_TEXT, MOST_ITEMS};
use super::operators::{OperatorMethods, as_float, mixes_texts};
use super::value::{HOLE, HeapObject, Value, name};
use crate::python::ir::{Operator, SequenceKind};

/// `None` where the result does not fit in 64 bits, or Python would raise.
fn of_integers(operator: Operator, a: i64, b: i64) -> Option<i64> {
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide => Some(a.checked_div(b)? - i64::from(is_rounded_up(a, b)?)),
        Operator::Modulo => Some(a.checked_rem(b)? + if is_rounded_up(a, b)? { b } else { 0 }),
        Operator::Power => a.checked_pow(b.try_into().ok()?),
        Operator::ShiftLeft => a.checked_mul(2_i64.checked_pow(b.try_into().ok()?)?),
        Operator::ShiftRight => a.checked_shr(b.min(63).try_into().ok()?),
        Operator::BitOr => Some(a | b),
        Operator::BitAnd => Some(a & b),
        Operator::BitXor => Some(a ^ b),
        _ => None,
    }
}

/// Whether Rust's `a / b` is one more than Python's `a // b`: Rust rounds towards zero, Python down.
fn is_rounded_up(a: i64, b: i64) -> Option<bool> {
    Some(a.checked_rem(b)? != 0 && (a < 0) != (b < 0))
}

fn of_numbers(operator: Operator, left: Value, right: Value) -> Option<Value> {
    if let (Value::Bool(_), Value::Bool(_)) = (left, right)
        && matches!(
            operator,
            Operator::BitOr | Operator::BitAnd | Operator::BitXor
        )
    {
        return Some(Value::Bool(
            of_integers(operator, left.int()?, right.int()?)? != 0,
        ));
    }
    if operator != Operator::Divide
        && let (Some(a), Some(b)) = (left.int(), right.int())
    {
        return of_integers(operator, a, b).map(Value::Int);
    }
    let a = as_float(left)?;
    let b = as_float(right)?;
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => return None,
    };
    result.is_finite().then_some(Value::Float(result))
}

/// Whether an operand is `None` where Python refuses that. It allows `int | None` and `"%s" % None`.
fn misuses_none(operator: Operator, left: Value, right: Value) -> bool {
    match operator {
        Operator::BitOr => false,
        Operator::Modulo => left == Value::None,
        _ => left == Value::None || right == Value::None,
    }
}

/// An operand of `+` as text, with a hole for an unknown one.
fn text_or_hole(value: Value) -> Option<Cow<'static, str>> {
    if !value.is_known() {
        return Some(HOLE.to_string().into());
    }
    value.text().map(Cow::from)
}

/// How often `*` repeats something of this length, unless the result would be longer than `limit`.
fn repetitions(count: Value, length: usize, limit: usize) -> Option<usize> {
    let count = count.int()?.max(0) as usize;
    (count.saturating_mul(length.max(1)) <= limit).then_some(count)
}

impl Interpreter<'_> {
    pub(super) fn arithmetic(&mut self, operator: Operator, left: Value, right: Value) -> Eval {
        if let Some(result) = of_numbers(operator, left, right) {
            return Ok(result);
        }
        let divides = matches!(
            operator,
            Operator::Divide | Operator::FloorDivide | Operator::Modulo
        );
        if divides && as_float(left).is_some() && as_float(right) == Some(0.0) {
            return self.fail(name!("ZeroDivisionError"), Value::Unknown);
        }
        if operator == Operator::Multiply && left.int().is_some() && right.int().is_none() {
            return self.arithmetic(operator, right, left);
        }
        if operator == Operator::Add && self.cannot_be_joined(left, right) {
            return self.fail(name!("TypeError"), Value::Unknown);
        }
        if misuses_none(operator, left, right) {
            return self.stumble(
                name!("TypeError"),
                "unsupported operand type: 'NoneType'",
                None,
            );
        }
        let left_kind = match self.object(left) {
            Some(HeapObject::List { .. }) => Some(SequenceKind::List),
            Some(HeapObject::Tuple(_)) => Some(SequenceKind::Tuple),
            _ => None,
        };
        match operator {
            Operator::Add if left.text().is_some() || right.text().is_some() => {
                Ok(self.concatenate_texts(left, right))
            }
            Operator::Add if let Some(kind) = left_kind => self.concatenate(kind, left, right),
            Operator::Add if !left.is_known() && self.sequence(right).is_some() => {
                self.concatenate(SequenceKind::List, left, right)
            }
            Operator::Modulo if left.text().is_some() => self.percent_format(left, right),
            Operator::Multiply if let Some(text) = left.text() => {
                let count = repetitions(right, text.len(), LONGEST_TEXT);
                Ok(count.map_or(Value::Unknown, |count| {
                    self.text_like(left, &text.repeat(count))
                }))
            }
            Operator::Multiply if let Some(kind) = left_kind => {
                self.repeat_items(kind, left, right)
            }
            // The operators of sets and dictionaries are methods of their models.
            _ if self.container(left).is_some() => {
                let method = OperatorMethods::of(operator).direct;
                Ok(self
                    .try_operator_method(left, method, right)?
                    .unwrap_or_default())
            }
            Operator::BitOr
                if self.as_class(left).is_some() && self.plain(right).int().is_none() =>
            {
                Ok(self.union_of_types(left, right))
            }
            _ if left == Value::Inert || right == Value::Inert => Ok(Value::Inert),
            _ => Ok(Value::Unknown),
        }
    }

    /// Whether `+` is given a text or a sequence, and a built-in value of another class.
    fn cannot_be_joined(&self, left: Value, right: Value) -> bool {
        let is_joinable = |value: Value| value.text().is_some() || self.sequence(value).is_some();
        let is_built_in = |value: Value| {
            is_joinable(value) || as_float(value).is_some() || self.container(value).is_some()
        };
        mixes_texts(left, right)
            || ((is_joinable(left) || is_joinable(right))
                && is_built_in(left)
                && is_built_in(right)
                && self.class_of(left) != self.class_of(right))
    }

    fn concatenate_texts(&mut self, left: Value, right: Value) -> Value {
        match (text_or_hole(left), text_or_hole(right)) {
            (Some(start), Some(end)) => {
                if !left.is_known() || !right.is_known() {
                    self.may_fail();
                }
                let like = if left.is_known() { left } else { right };
                self.text_like(like, &[start, end].concat())
            }
            _ => Value::Unknown,
        }
    }

    fn concatenate(&mut self, kind: SequenceKind, left: Value, right: Value) -> Eval {
        if right.is_known() && self.sequence(right).is_none() {
            return Ok(Value::Unknown);
        }
        let items = [self.collect(left)?, self.collect(right)?].concat();
        Ok(self.container_of(kind, items))
    }

    fn repeat_items(&mut self, kind: SequenceKind, sequence: Value, count: Value) -> Eval {
        let items = self.collect(sequence)?;
        Ok(match repetitions(count, items.len(), MOST_ITEMS) {
            Some(count) => self.container_of(kind, items.repeat(count)),
            None => Value::Unknown,
        })
    }

    /// `A | B` becomes the tuple `(A, B)`, which `isinstance` takes in the same way.
    fn union_of_types(&mut self, left: Value, right: Value) -> Value {
        let right = if right == Value::None {
            self.types.none.into()
        } else {
            right
        };
        self.tuple(vec![left, right])
    }

    /// A string, or bytes if `like` is.
    pub fn text_like(&mut self, like: Value, text: &str) -> Value {
        match (like, self.str(text)) {
            (Value::Bytes(_), Value::Str(text)) => Value::Bytes(text),
            (_, text) => text,
        }
    }
}
