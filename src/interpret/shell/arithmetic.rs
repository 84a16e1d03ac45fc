//! `$((...))`, as far as scripts count with it. `None` is a result that is not known.

use brush_parser::ast::{ArithmeticExpr as Expr, ArithmeticTarget, BinaryOperator, UnaryOperator};

use super::interpreter::Shell;
use super::parse;
use super::state::unknown;

/// The parser recurses for each operator.
const LONGEST_EXPRESSION: usize = 200;

fn apply(operator: &BinaryOperator, left: i64, right: i64) -> Option<i64> {
    match operator {
        BinaryOperator::Add => left.checked_add(right),
        BinaryOperator::Subtract => left.checked_sub(right),
        BinaryOperator::Multiply => left.checked_mul(right),
        BinaryOperator::Divide => left.checked_div(right),
        BinaryOperator::Modulo => left.checked_rem(right),
        BinaryOperator::LessThan => Some((left < right).into()),
        BinaryOperator::GreaterThan => Some((left > right).into()),
        BinaryOperator::Equals => Some((left == right).into()),
        _ => None,
    }
}

impl Shell<'_> {
    pub fn arithmetic(&mut self, source: &str) -> Option<i64> {
        let text = self.expand_text(source);
        if text.len() > LONGEST_EXPRESSION || !parse::is_within_bounds(&text) {
            return None;
        }
        let expression = brush_parser::arithmetic::parse(text.trim()).ok()?;
        self.compute(&expression)
    }

    fn compute(&mut self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Literal(value) => Some(*value),
            Expr::Reference(ArithmeticTarget::Variable(name)) => match self.state.get(name) {
                None | Some("") => Some(0),
                Some(value) => value.parse().ok(),
            },
            Expr::UnaryOp(UnaryOperator::UnaryMinus, inner) => self.compute(inner)?.checked_neg(),
            Expr::BinaryOp(operator, left, right) => {
                apply(operator, self.compute(left)?, self.compute(right)?)
            }
            Expr::Assignment(ArithmeticTarget::Variable(name), _)
            | Expr::BinaryAssignment(_, ArithmeticTarget::Variable(name), _)
            | Expr::UnaryAssignment(_, ArithmeticTarget::Variable(name)) => {
                self.state.set(name, unknown());
                None
            }
            _ => None,
        }
    }
}
