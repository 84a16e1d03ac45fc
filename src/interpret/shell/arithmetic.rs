//! `$((...))`. `None` is a result that is not known.

use brush_parser::ast::{
    ArithmeticExpr as Expr, ArithmeticTarget as Place, BinaryOperator as Binary,
    UnaryAssignmentOperator as Step, UnaryOperator as Unary,
};

use super::UNKNOWN;
use super::interpreter::Shell;
use super::modes::Dialect;
use super::parse;
use super::values::{is_known, unknown};

/// The parser recurses for each operator.
const LONGEST_EXPRESSION: usize = 200;
/// Takes the place of an unknown part, so that the expression parses.
const UNKNOWN_NAME: &str = "__unknown__";

fn apply(operator: &Binary, left: i64, right: i64) -> Option<i64> {
    Some(match operator {
        Binary::Add => left.wrapping_add(right),
        Binary::Subtract => left.wrapping_sub(right),
        Binary::Multiply => left.wrapping_mul(right),
        Binary::Divide => left.checked_div(right)?,
        Binary::Modulo => left.checked_rem(right)?,
        Binary::Power => left.checked_pow(right.try_into().ok()?)?,
        Binary::ShiftLeft => left.checked_shl(right.try_into().ok()?)?,
        Binary::ShiftRight => left.checked_shr(right.try_into().ok()?)?,
        Binary::BitwiseAnd => left & right,
        Binary::BitwiseOr => left | right,
        Binary::BitwiseXor => left ^ right,
        Binary::LessThan => (left < right).into(),
        Binary::LessThanOrEqualTo => (left <= right).into(),
        Binary::GreaterThan => (left > right).into(),
        Binary::GreaterThanOrEqualTo => (left >= right).into(),
        Binary::Equals => (left == right).into(),
        Binary::NotEquals => (left != right).into(),
        Binary::LogicalAnd => (left != 0 && right != 0).into(),
        Binary::LogicalOr => (left != 0 || right != 0).into(),
        Binary::Comma => right,
    })
}

/// Only a decimal number as a shell prints it: `010` is octal.
pub fn plain_number(text: &str) -> Option<i64> {
    text.parse()
        .ok()
        .filter(|number: &i64| number.to_string() == text)
}

pub fn number_text(number: Option<i64>) -> String {
    number.map_or_else(unknown, |number| number.to_string())
}

impl Shell<'_> {
    pub fn arithmetic(&mut self, source: &str) -> Option<i64> {
        let text = self.expand_document(source).replace('"', "");
        self.calculate(&text)
    }

    /// For a text that is already expanded.
    pub fn calculate(&mut self, text: &str) -> Option<i64> {
        if text.trim().is_empty() && self.state.dialect != Dialect::Dash {
            return Some(0);
        }
        let is_bashism = ["++", "--", "**", ",", "#", "["]
            .iter()
            .any(|part| text.contains(part));
        let named = text.replace(UNKNOWN, UNKNOWN_NAME);
        if text.len() <= LONGEST_EXPRESSION
            && !(is_bashism && self.state.dialect == Dialect::Dash)
            && parse::is_within_bounds(text)
            && let Ok(expression) = brush_parser::arithmetic::parse(named.trim())
        {
            // An unknown part may hold operators, which would bind differently.
            let value = self.compute(&expression);
            return if is_known(text) { value } else { None };
        }
        if is_known(text) {
            self.not_modelled("$((...))");
        } else if is_bashism || text.contains('=') {
            self.forget_named(text);
        }
        None
    }

    fn compute(&mut self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Literal(value) => Some(*value),
            Expr::Reference(place) => self.number_in(place),
            Expr::UnaryOp(operator, inner) => {
                let value = self.compute(inner)?;
                Some(match operator {
                    Unary::UnaryPlus => value,
                    Unary::UnaryMinus => value.wrapping_neg(),
                    Unary::BitwiseNot => !value,
                    Unary::LogicalNot => (value == 0).into(),
                })
            }
            Expr::BinaryOp(operator, left, right) => self.compute_binary(operator, left, right),
            Expr::Conditional(test, yes, no) => match self.compute(test) {
                Some(0) => self.compute(no),
                Some(_) => self.compute(yes),
                None => {
                    self.perhaps(|shell| shell.compute(yes));
                    self.perhaps(|shell| shell.compute(no));
                    None
                }
            },
            Expr::Assignment(place, value) => {
                let value = self.compute(value);
                self.put_number(place, value)
            }
            Expr::BinaryAssignment(operator, place, right) => {
                let left = self.number_in(place);
                let operands = left.zip(self.compute(right));
                let value = operands.and_then(|(left, right)| apply(operator, left, right));
                self.put_number(place, value)
            }
            Expr::UnaryAssignment(step, place) => {
                let old = self.number_in(place);
                let change = match step {
                    Step::PrefixIncrement | Step::PostfixIncrement => 1,
                    Step::PrefixDecrement | Step::PostfixDecrement => -1,
                };
                let new = self.put_number(place, old.map(|old| old.wrapping_add(change)));
                match step {
                    Step::PrefixIncrement | Step::PrefixDecrement => new,
                    Step::PostfixIncrement | Step::PostfixDecrement => old,
                }
            }
        }
    }

    fn compute_binary(&mut self, operator: &Binary, left: &Expr, right: &Expr) -> Option<i64> {
        let left = self.compute(left);
        let right = match (operator, left) {
            (Binary::LogicalAnd, Some(0)) => return Some(0),
            (Binary::LogicalOr, Some(value)) if value != 0 => return Some(1),
            (Binary::LogicalAnd | Binary::LogicalOr, None) => {
                self.perhaps(|shell| shell.compute(right))
            }
            _ => self.compute(right),
        };
        if right == Some(0) && matches!(operator, Binary::Divide | Binary::Modulo) {
            self.not_modelled("a division by zero");
        }
        apply(operator, left?, right?)
    }

    fn number_in(&mut self, place: &Place) -> Option<i64> {
        let text = match place {
            Place::Variable(name) => self.value_of(name).first().map(str::to_owned),
            Place::ArrayElement(name, index) => match **index {
                Expr::Literal(index) => self.element(name, &index.to_string()),
                _ => return None,
            },
        };
        match text.as_deref() {
            None | Some("") => Some(0),
            Some(text) => plain_number(text),
        }
    }

    fn put_number(&mut self, place: &Place, value: Option<i64>) -> Option<i64> {
        match place {
            Place::Variable(name) => self.store(name, number_text(value)),
            Place::ArrayElement(name, _) => self.forget(name),
        }
        value
    }
}
