//! Truth, comparisons, and the choice between a built-in operator and a class's method for it.
//!
//! A truth is an `Option<bool>` throughout, which is `None` where it cannot be told.

use std::cmp::Ordering;

use super::classes::any;
use super::machine::{Eval, Interpreter};
use super::value::{HOLE, HeapObject, Symbol, Value, name};
use crate::python::ir::Operator;

/// The special methods that implement an operator.
pub struct OperatorMethods {
    /// Of the left operand.
    pub direct: Symbol,
    /// Of the right operand, tried second.
    reflected: Symbol,
}

impl OperatorMethods {
    pub fn of(operator: Operator) -> Self {
        let (direct, reflected) = match operator {
            Operator::Add => (name!("__add__"), name!("__radd__")),
            Operator::Subtract => (name!("__sub__"), name!("__rsub__")),
            Operator::Multiply => (name!("__mul__"), name!("__rmul__")),
            Operator::Divide => (name!("__truediv__"), name!("__rtruediv__")),
            Operator::FloorDivide => (name!("__floordiv__"), name!("__rfloordiv__")),
            Operator::Modulo => (name!("__mod__"), name!("__rmod__")),
            Operator::Power => (name!("__pow__"), name!("__rpow__")),
            Operator::ShiftLeft => (name!("__lshift__"), name!("__rlshift__")),
            Operator::ShiftRight => (name!("__rshift__"), name!("__rrshift__")),
            Operator::BitOr => (name!("__or__"), name!("__ror__")),
            Operator::BitAnd => (name!("__and__"), name!("__rand__")),
            Operator::BitXor => (name!("__xor__"), name!("__rxor__")),
            Operator::Less => (name!("__lt__"), name!("__gt__")),
            Operator::LessOrEqual => (name!("__le__"), name!("__ge__")),
            Operator::Greater => (name!("__gt__"), name!("__lt__")),
            Operator::GreaterOrEqual => (name!("__ge__"), name!("__le__")),
            Operator::Equal | Operator::Is | Operator::In => (name!("__eq__"), name!("__eq__")),
        };
        Self { direct, reflected }
    }
}

pub fn as_float(value: Value) -> Option<f64> {
    match value {
        Value::Float(number) => Some(number),
        _ => value.int().map(|number| number as f64),
    }
}

/// A text of nothing but holes may be empty.
fn text_truth(text: &str) -> Option<bool> {
    if text.is_empty() {
        return Some(false);
    }
    text.contains(|c| c != HOLE).then_some(true)
}

/// `left is right`.
fn is_identical(left: Value, right: Value) -> Option<bool> {
    match (left, right) {
        (Value::Inert, Value::None) | (Value::None, Value::Inert) => Some(false),
        _ if !left.is_known() || !right.is_known() => None,
        _ => Some(left == right),
    }
}

/// `part in text`. What the known parts lack may be in a hole.
fn text_contains(text: &str, part: Value) -> Option<bool> {
    if text.contains(part.whole_text()?) {
        return Some(true);
    }
    if text.contains(HOLE) {
        None
    } else {
        Some(false)
    }
}

impl Interpreter<'_> {
    /// `bool(value)`.
    pub fn truth(&mut self, value: Value) -> Eval<Option<bool>> {
        Ok(match value {
            Value::Bool(truth) => Some(truth),
            Value::Unknown | Value::Inert => None,
            Value::None => Some(false),
            Value::Int(number) => Some(number != 0),
            Value::Float(number) => Some(number != 0.0),
            Value::Str(text) | Value::Bytes(text) => text_truth(&text),
            Value::Native(..) => Some(true),
            Value::Object(place) => match self.heap.get(place) {
                HeapObject::Instance { .. } => {
                    self.deeper(|machine| machine.instance_truth(value))?
                }
                HeapObject::List { .. }
                | HeapObject::Tuple(_)
                | HeapObject::Dict(_)
                | HeapObject::Set(_)
                | HeapObject::View(_) => self.length(value).map(|length| length > 0),
                _ => Some(true),
            },
        })
    }

    fn instance_truth(&mut self, instance: Value) -> Eval<Option<bool>> {
        for hook in [name!("__bool__"), name!("__len__")] {
            if let Some(answer) = self.call_if_defined(instance, hook, &[])? {
                return self.truth(answer);
            }
        }
        let inner = self.plain(instance);
        if inner != instance {
            return self.truth(inner);
        }
        // A base that is not known may define one of the hooks.
        let is_open = self
            .class_of(instance)
            .is_some_and(|class| self.is_open(class));
        Ok(if is_open { None } else { Some(true) })
    }

    /// The length of a built-in container or a string, if it is sure.
    pub fn length(&mut self, value: Value) -> Option<usize> {
        if let Some((items, is_sure)) = self.sequence(value) {
            return is_sure.then_some(items.len());
        }
        let plain = self.plain(value);
        if plain.text().is_some() {
            return Some(plain.whole_text()?.chars().count());
        }
        let table = self.heap.get(self.container(value)?).table()?;
        let length = table.entries.len();
        let is_sure = !table.open && table.entries.values().all(|entry| entry.sure);
        self.charge(length / 8);
        is_sure.then_some(length)
    }

    pub fn binary(&mut self, operator: Operator, left: Value, right: Value) -> Eval {
        match operator {
            Operator::Is => return Ok(is_identical(left, right).into()),
            Operator::In => return self.contains(right, left).map(Value::from),
            _ => {}
        }
        if self.is_instance_object(left) || self.is_instance_object(right) {
            let methods = OperatorMethods::of(operator);
            if let Some(result) = self.try_operator_method(left, methods.direct, right)? {
                return Ok(result);
            }
            if let Some(result) = self.try_operator_method(right, methods.reflected, left)? {
                return Ok(result);
            }
        }
        self.plain_binary(operator, self.plain(left), self.plain(right))
    }

    /// `None` where the receiver's class leaves the operator to the other operand or the built-in.
    fn try_operator_method(
        &mut self,
        receiver: Value,
        method: Symbol,
        other: Value,
    ) -> Eval<Option<Value>> {
        match self.special(receiver, method)? {
            Some((Value::Object(_), _)) => {
                let result = self.call_special(receiver, method, &[other])?;
                Ok(result.filter(|result| *result != self.builtin(name!("NotImplemented"))))
            }
            // A base that is not known may define the method.
            Some((Value::Unknown, _))
                if receiver.is_known() && self.plain(receiver) == receiver && receiver != other =>
            {
                Ok(Some(Value::Unknown))
            }
            _ => Ok(None),
        }
    }

    /// The truth of `left operator right`.
    pub(super) fn comparison_truth(
        &mut self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Eval<Option<bool>> {
        let answer = self.binary(operator, left, right)?;
        self.truth(answer)
    }

    /// An operator on built-in values, whatever a derived class defines.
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

    /// Equality as containers test it for their items: an object is equal to itself.
    pub fn equals(&mut self, left: Value, right: Value) -> Eval<Option<bool>> {
        match (left, right) {
            (Value::Object(a), Value::Object(b)) if a == b => Ok(Some(true)),
            (Value::Object(_), _) | (_, Value::Object(_)) => {
                self.deeper(|machine| machine.comparison_truth(Operator::Equal, left, right))
            }
            _ => self.plain_equals(left, right),
        }
    }

    fn plain_equals(&mut self, left: Value, right: Value) -> Eval<Option<bool>> {
        if let (Some(a), Some(b)) = (left.int(), right.int()) {
            return Ok(Some(a == b));
        }
        if let (Some(a), Some(b)) = (as_float(left), as_float(right)) {
            return Ok(Some(a == b));
        }
        if left.text().is_some() && right.text().is_some() {
            let are_whole = left.whole_text().is_some() && right.whole_text().is_some();
            return Ok(are_whole.then_some(left == right));
        }
        if left == right || self.class_of(left) != self.class_of(right) {
            return Ok(is_identical(left, right));
        }
        if self.container(left).is_some() && self.container(right).is_some() {
            return Ok(self.tables_equal(left, right));
        }
        if self.sequence(left).is_some() {
            return self.sequences_equal(left, right);
        }
        Ok(is_identical(left, right))
    }

    /// Dictionaries and sets are compared by their lengths alone.
    fn tables_equal(&mut self, left: Value, right: Value) -> Option<bool> {
        match (self.length(left), self.length(right)) {
            (Some(0), Some(0)) => Some(true),
            (Some(a), Some(b)) if a != b => Some(false),
            _ => None,
        }
    }

    fn sequences_equal(&mut self, left: Value, right: Value) -> Eval<Option<bool>> {
        let left = self.collect(left)?;
        let right = self.collect(right)?;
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

    /// Compares numbers, strings, lists or tuples.
    pub fn order(&mut self, left: Value, right: Value) -> Eval<Option<Ordering>> {
        if let (Some(a), Some(b)) = (left.int(), right.int()) {
            return Ok(Some(a.cmp(&b)));
        }
        if let (Some(a), Some(b)) = (as_float(left), as_float(right)) {
            return Ok(a.partial_cmp(&b));
        }
        if let (Some(a), Some(b)) = (left.whole_text(), right.whole_text()) {
            return Ok(Some(a.cmp(b)));
        }
        if self.sequence(left).is_some() && self.sequence(right).is_some() {
            return self.order_of_sequences(left, right);
        }
        Ok(None)
    }

    /// The first items that differ decide, and otherwise the lengths.
    fn order_of_sequences(&mut self, left: Value, right: Value) -> Eval<Option<Ordering>> {
        let left = self.collect(left)?;
        let right = self.collect(right)?;
        for (&a, &b) in left.iter().zip(&right) {
            self.step()?;
            let Some(are_equal) = self.equals(a, b)? else {
                return Ok(None);
            };
            if are_equal {
                continue;
            }
            let is_less = self.deeper(|machine| machine.comparison_truth(Operator::Less, a, b))?;
            return Ok(match is_less {
                Some(true) => Some(Ordering::Less),
                Some(false) => Some(Ordering::Greater),
                None => None,
            });
        }
        Ok(Some(left.len().cmp(&right.len())))
    }

    /// `item in container`.
    pub fn contains(&mut self, container: Value, item: Value) -> Eval<Option<bool>> {
        if self.is_instance_or_class(container)
            && let Some(answer) = self.call_if_defined(container, name!("__contains__"), &[item])?
        {
            return self.truth(answer);
        }
        self.plain_contains(container, item)
    }

    pub fn plain_contains(&mut self, container: Value, item: Value) -> Eval<Option<bool>> {
        if let Some(text) = self.plain(container).text() {
            return Ok(text_contains(text, self.plain(item)));
        }
        if let Some(table) = self.container(container) {
            let is_listed = self
                .key(item)
                .is_some_and(|key| self.peek(table, key).is_some());
            let may_be_there = self.look_up(table, item).is_some();
            return Ok(if may_be_there && !is_listed {
                None
            } else {
                Some(is_listed)
            });
        }
        if !container.is_known() {
            return Ok(None);
        }
        self.is_among_items(container, item)
    }

    fn is_among_items(&mut self, iterable: Value, wanted: Value) -> Eval<Option<bool>> {
        let was_guess = self.is_guess;
        let mut result = Some(false);
        for item in self.collect(iterable)? {
            self.step()?;
            match self.equals(item, wanted)? {
                Some(true) => return Ok(Some(true)),
                Some(false) => {}
                None => result = None,
            }
        }
        // An unknown answer claims nothing, so it is no guess.
        self.is_guess = was_guess || (self.is_guess && result.is_some());
        Ok(result)
    }
}
