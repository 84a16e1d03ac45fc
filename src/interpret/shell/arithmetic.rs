//! `$((...))`, as far as scripts count with it.

use brush_parser::ast::{
    ArithmeticExpr as Expr, ArithmeticTarget as Target, BinaryOperator as Operator, UnaryOperator,
};

use super::UNKNOWN;
use super::state::Shell;

/// The parser recurses for each operator.
const LONGEST: usize = 200;

impl Shell<'_> {
    pub fn arithmetic(&mut self, source: &str) -> Option<i64> {
        let text = Some(self.text(source))
            .filter(|text| text.len() <= LONGEST && super::parse::is_within_bounds(text))?;
        self.compute(&brush_parser::arithmetic::parse(text.trim()).ok()?)
    }

    fn compute(&mut self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Literal(value) => Some(*value),
            Expr::Reference(Target::Variable(name)) => self
                .state
                .get(name)
                .filter(|own| !own.is_empty())
                .map_or(Some(0), |own| own.parse().ok()),
            Expr::UnaryOp(UnaryOperator::UnaryMinus, inner) => self.compute(inner)?.checked_neg(),
            Expr::BinaryOp(operator, left, right) => {
                let (left, right) = (self.compute(left)?, self.compute(right)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Subtract => left.checked_sub(right),
                    Operator::Multiply => left.checked_mul(right),
                    Operator::Divide => left.checked_div(right),
                    Operator::Modulo => left.checked_rem(right),
                    Operator::LessThan => Some((left < right).into()),
                    Operator::GreaterThan => Some((left > right).into()),
                    Operator::Equals => Some((left == right).into()),
                    _ => None,
                }
            }
            Expr::Assignment(Target::Variable(name), _)
            | Expr::BinaryAssignment(_, Target::Variable(name), _)
            | Expr::UnaryAssignment(_, Target::Variable(name)) => {
                self.state.set(name, UNKNOWN.to_string());
                None
            }
            _ => None,
        }
    }
}
