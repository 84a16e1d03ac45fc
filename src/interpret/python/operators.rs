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
            Operator::MatrixMultiply => (name!("__matmul__"), name!("__rmatmul__")),
            Operator::NotEqual => (name!("__ne__"), name!("__ne__")),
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
        // A float holds no larger integer exactly.
        _ => value
            .int()
            .filter(|number| number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS)
            .map(|number| number as f64),
    }
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    matches!(
        operator,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual
    )
}

/// Whether one is a string and the other bytes.
pub(super) fn mixes_texts(left: Value, right: Value) -> bool {
    matches!(
        (left, right),
        (Value::Str(_), Value::Bytes(_)) | (Value::Bytes(_), Value::Str(_))
    )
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
        (Value::Str(a), Value::Str(b)) if a.contains(HOLE) || b.contains(HOLE) => None,
        // Equal numbers need not be one object, except for the small ones that CPython keeps.
        (Value::Int(a), Value::Int(b)) if a == b && !(-5..=256).contains(&a) => None,
        (Value::Float(_), Value::Float(_)) if left == right => None,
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
                if answer.int().is_none_or(|number| number < 0)
                    || matches!(answer, Value::Int(_)) != (hook == name!("__len__"))
                {
                    self.may_fail();
                }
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
            let text = plain.whole_text()?;
            return Some(if let Value::Bytes(_) = plain {
                text.len()
            } else {
                text.chars().count()
            });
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
        if (self.may_define_operators(left) || self.may_define_operators(right))
            && let Some(result) = self.try_both_operands(operator, left, right)?
        {
            return Ok(result);
        }
        if operator == Operator::Modulo && self.plain(left).text().is_some() {
            return self.percent_format(self.plain(left), right);
        }
        self.plain_binary(operator, self.plain(left), self.plain(right))
    }

    fn may_define_operators(&self, value: Value) -> bool {
        match self.object(value) {
            Some(HeapObject::Instance { .. }) => true,
            Some(HeapObject::Class(class)) => class.metaclass != self.types.class,
            _ => false,
        }
    }

    fn try_both_operands(
        &mut self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Eval<Option<Value>> {
        let methods = OperatorMethods::of(operator);
        let mut tries = [
            (left, methods.direct, right),
            (right, methods.reflected, left),
        ];
        let mut count = tries.len();
        if let (Some(base), Some(derived)) = (self.class_of(left), self.class_of(right)) {
            if base == derived {
                count -= usize::from(!is_comparison(operator));
            } else if self.is_subclass(derived.into(), base.into()) == Some(true)
                && (is_comparison(operator)
                    || self.inherited(derived, methods.reflected, None)
                        != self.inherited(base, methods.reflected, None))
            {
                // A derived class has the first say.
                tries.reverse();
            }
        }
        for &(receiver, method, other) in &tries[..count] {
            if self.may_define_operators(receiver)
                && let Some(result) = self.try_operator_method(receiver, method, other)?
            {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    /// `left += right`, and the same with other operators. Those of lists, sets and dictionaries are written in Python.
    pub(super) fn in_place(&mut self, operator: Operator, left: Value, right: Value) -> Eval {
        if operator == Operator::Add && matches!(self.object(left), Some(HeapObject::List { .. })) {
            self.call_special(left, name!("extend"), &[right])?;
            return Ok(left);
        }
        if left.object().is_some() {
            let direct = OperatorMethods::of(operator).direct;
            let method = Symbol::from(&direct.replacen("__", "__i", 1));
            if let Some(result) = self.try_operator_method(left, method, right)? {
                return Ok(result);
            }
        }
        let result = self.binary(operator, left, right)?;
        Ok(self.checked(result))
    }

    /// `None` where the receiver's class leaves the operator to the other operand or the built-in.
    pub(super) fn try_operator_method(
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
            Some((Value::Native(..), _)) if method == name!("__ne__") => {
                let Some(answer) = self.try_operator_method(receiver, name!("__eq__"), other)?
                else {
                    return Ok(None);
                };
                Ok(Some(self.truth(answer)?.map(|are_equal| !are_equal).into()))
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
            Operator::NotEqual => {
                return Ok(self
                    .plain_equals(left, right)?
                    .map(|are_equal| !are_equal)
                    .into());
            }
            Operator::Less => Ordering::is_lt,
            Operator::LessOrEqual => Ordering::is_le,
            Operator::Greater => Ordering::is_gt,
            Operator::GreaterOrEqual => Ordering::is_ge,
            _ => return self.arithmetic(operator, left, right),
        };
        if let (Some(HeapObject::Set(_)), Some(HeapObject::Set(_))) =
            (self.object(left), self.object(right))
        {
            return Ok(self
                .order_of_sets(left, right)?
                .map(|order| order.is_some_and(holds))
                .into());
        }
        if (left.text().is_some() && as_float(right).is_some())
            || (as_float(left).is_some() && right.text().is_some())
        {
            return self.fail(name!("TypeError"), Value::Unknown);
        }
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
        self.charge_text(left);
        self.charge_text(right);
        if let (Some(a), Some(b)) = (left.int(), right.int()) {
            return Ok(Some(a == b));
        }
        if let (Some(a), Some(b)) = (as_float(left), as_float(right)) {
            return Ok(Some(a == b));
        }
        if matches!(
            (left, right),
            (Value::Int(_), Value::Float(_)) | (Value::Float(_), Value::Int(_))
        ) {
            return Ok(None);
        }
        if left.text().is_some() && right.text().is_some() {
            let are_whole = left.whole_text().is_some() && right.whole_text().is_some();
            return Ok(are_whole.then_some(left == right));
        }
        if left == right || self.class_of(left) != self.class_of(right) {
            return Ok(is_identical(left, right));
        }
        if self.container(left).is_some() && self.container(right).is_some() {
            return self.tables_equal(left, right);
        }
        if let Some(&HeapObject::Method { receiver, function }) = self.object(left)
            && let Some(&HeapObject::Method {
                receiver: other_receiver,
                function: other_function,
            }) = self.object(right)
        {
            return Ok(Some(
                receiver == other_receiver && function == other_function,
            ));
        }
        if self.sequence(left).is_some() {
            return self.sequences_equal(left, right);
        }
        Ok(is_identical(left, right))
    }

    fn tables_equal(&mut self, left: Value, right: Value) -> Eval<Option<bool>> {
        let (Some(length), Some(other_length)) = (self.length(left), self.length(right)) else {
            return Ok(None);
        };
        if length != other_length {
            return Ok(Some(false));
        }
        let (Some(ours), Some(theirs)) = (self.container(left), self.container(right)) else {
            return Ok(None);
        };
        let is_set = matches!(self.heap.get(ours), HeapObject::Set(_));
        let mut differences = Vec::new();
        for key in self.collect_unordered(left)? {
            self.step()?;
            differences.push(match (self.look_up(ours, key), self.look_up(theirs, key)) {
                (Some(a), Some(b)) if !is_set => self.equals(a, b)?.map(|same| !same),
                (_, found) => Some(found.is_none()),
            });
        }
        Ok(any(differences).map(|differ| !differ))
    }

    /// `Some(None)` where neither set holds the other.
    fn order_of_sets(&mut self, left: Value, right: Value) -> Eval<Option<Option<Ordering>>> {
        let (Some(length), Some(other_length)) = (self.length(left), self.length(right)) else {
            return Ok(None);
        };
        let mut shared = 0;
        for item in self.collect_unordered(left)? {
            shared += usize::from(self.plain_contains(right, item)? == Some(true));
        }
        if shared < length.min(other_length) {
            return Ok(Some(None));
        }
        Ok(Some(Some(length.cmp(&other_length))))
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
            let are_equal = self.equals(a, b)?;
            if are_equal == Some(false) {
                return Ok(are_equal);
            }
            differences.push(are_equal.map(|same| !same));
        }
        Ok(any(differences).map(|differ| !differ))
    }

    /// Compares numbers, strings, lists or tuples.
    pub fn order(&mut self, left: Value, right: Value) -> Eval<Option<Ordering>> {
        self.charge_text(left);
        self.charge_text(right);
        if let (Some(a), Some(b)) = (left.int(), right.int()) {
            return Ok(Some(a.cmp(&b)));
        }
        if let (Some(a), Some(b)) = (as_float(left), as_float(right)) {
            return Ok(a.partial_cmp(&b));
        }
        if self.class_of(left) != self.class_of(right) {
            return Ok(None);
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
            if mixes_texts(self.plain(container), self.plain(item)) {
                return Ok(None);
            }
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
