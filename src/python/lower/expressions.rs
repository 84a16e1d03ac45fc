//! Expressions.

use ruff_python_ast as ast;

use super::{Lowering, builtin};
use crate::python::ir::{Arguments, Call, Expr, Operator, SequenceKind};

/// Longer literals are embedded data, which names no file.
const LONGEST_LITERAL: usize = 16 << 10;
/// The variable that holds the middle operand of `a < b < c`, so that it is evaluated once.
const MIDDLE: &str = ".middle";

pub fn operator(operator: ast::Operator) -> Operator {
    use ast::Operator as O;
    match operator {
        O::Add => Operator::Add,
        O::Sub => Operator::Subtract,
        O::Mult => Operator::Multiply,
        O::Div => Operator::Divide,
        O::FloorDiv => Operator::FloorDivide,
        O::Mod => Operator::Modulo,
        O::Pow => Operator::Power,
        O::LShift => Operator::ShiftLeft,
        O::RShift => Operator::ShiftRight,
        O::BitOr => Operator::BitOr,
        O::BitAnd => Operator::BitAnd,
        O::BitXor => Operator::BitXor,
        O::MatMult => Operator::MatrixMultiply,
    }
}

fn compare(operator: ast::CmpOp, left: Expr, right: Expr) -> Expr {
    use ast::CmpOp as C;
    let positive = match operator {
        C::Eq => Operator::Equal,
        C::NotEq => Operator::NotEqual,
        C::Is | C::IsNot => Operator::Is,
        C::In | C::NotIn => Operator::In,
        C::Lt => Operator::Less,
        C::LtE => Operator::LessOrEqual,
        C::Gt => Operator::Greater,
        C::GtE => Operator::GreaterOrEqual,
    };
    let test = Expr::Binary(positive, Box::new([left, right]));
    if matches!(operator, C::IsNot | C::NotIn) {
        Expr::Not(Box::new(test))
    } else {
        test
    }
}

/// `None` for a constant that the interpreter has no value for, and for any other expression.
fn constant(expr: &ast::Expr) -> Option<Expr> {
    use ast::Expr as E;
    Some(match expr {
        E::NoneLiteral(_) => Expr::None,
        E::BooleanLiteral(literal) => Expr::Bool(literal.value),
        E::NumberLiteral(literal) => match &literal.value {
            ast::Number::Int(number) => Expr::Int(number.as_i64()?),
            ast::Number::Float(number) => Expr::Float(*number),
            ast::Number::Complex { .. } => return None,
        },
        E::StringLiteral(literal) if literal.value.len() <= LONGEST_LITERAL => {
            Expr::Str(literal.value.to_str().into())
        }
        E::BytesLiteral(literal) if literal.value.len() <= LONGEST_LITERAL => {
            let text = String::from_utf8(literal.value.bytes().collect()).ok()?;
            Expr::Bytes(text.into())
        }
        E::EllipsisLiteral(_) => Expr::Builtin("Ellipsis".into()),
        _ => return None,
    })
}

/// Joins the operands of `and` or `or` in a balanced tree, so that a long chain is not a deep one.
pub fn chain(mut operands: Vec<Expr>, join: fn(Box<[Expr; 2]>) -> Expr) -> Expr {
    if operands.len() < 2 {
        return operands.pop().unwrap_or(Expr::Unknown);
    }
    let right = operands.split_off(operands.len() / 2);
    join(Box::new([chain(operands, join), chain(right, join)]))
}

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Expr {
        match expr {
            ast::Expr::Name(name) if name.ctx.is_load() => self.name(&name.id),
            ast::Expr::Name(name) => self.target(&name.id),
            _ => self
                .deeper(|lowering| lowering.node(expr))
                .flatten()
                .unwrap_or(Expr::Unknown),
        }
    }

    pub(super) fn all(&mut self, exprs: &[ast::Expr]) -> Box<[Expr]> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn optional(&mut self, expr: &Option<Box<ast::Expr>>) -> Expr {
        expr.as_ref().map_or(Expr::None, |expr| self.expr(expr))
    }

    /// `None` for what the interpreter does not model.
    fn node(&mut self, expr: &ast::Expr) -> Option<Expr> {
        use ast::Expr as E;
        Some(match expr {
            E::FString(text) => Expr::Join(self.f_string(text).into()),
            E::Attribute(attribute) => {
                let owner = self.expr(&attribute.value);
                Expr::Attribute(Box::new(owner), self.symbol(&attribute.attr))
            }
            E::Subscript(subscript) => self.subscript(subscript),
            E::List(list) => Expr::Sequence(SequenceKind::List, self.all(&list.elts)),
            E::Tuple(tuple) => Expr::Sequence(SequenceKind::Tuple, self.all(&tuple.elts)),
            E::Set(set) => Expr::Sequence(SequenceKind::Set, self.all(&set.elts)),
            E::Starred(starred) => Expr::Spread(Box::new(self.expr(&starred.value))),
            // Coroutines are followed only in trials, where each runs as soon as it is called.
            E::Await(awaited) => self.expr(&awaited.value),
            E::Dict(dict) => self.dictionary(dict),
            E::Call(call) => Expr::Call(Box::new(Call {
                callee: self.expr(&call.func),
                arguments: self.arguments(&call.arguments),
            })),
            E::UnaryOp(unary) => self.unary(unary)?,
            E::BinOp(binary) => {
                let operator = operator(binary.op);
                let operands = [self.expr(&binary.left), self.expr(&binary.right)];
                Expr::Binary(operator, Box::new(operands))
            }
            E::BoolOp(logic) => {
                let join = if logic.op.is_and() {
                    Expr::And
                } else {
                    Expr::Or
                };
                chain(self.all(&logic.values).into(), join)
            }
            E::Compare(comparison) => self.comparison(comparison),
            E::If(choice) => {
                let parts = [&choice.test, &choice.body, &choice.orelse];
                Expr::Choice(Box::new(parts.map(|part| self.expr(part))))
            }
            E::Named(named) => self.named_expression(named),
            E::Yield(inner) => {
                self.scope.is_generator = true;
                Expr::Yield(Box::new(self.optional(&inner.value)))
            }
            E::YieldFrom(inner) => {
                self.scope.is_generator = true;
                Expr::Yield(Box::new(Expr::Spread(Box::new(self.expr(&inner.value)))))
            }
            E::Lambda(lambda) => self.lambda(lambda),
            E::Generator(source) => self.generator(&[&source.elt], &source.generators)?,
            E::ListComp(list) => {
                builtin("_list", [self.generator(&[&list.elt], &list.generators)?])
            }
            E::SetComp(set) => builtin("set", [self.generator(&[&set.elt], &set.generators)?]),
            E::DictComp(dict) => {
                let pair = [dict.key.as_deref()?, &dict.value];
                builtin("dict", [self.generator(&pair, &dict.generators)?])
            }
            _ => constant(expr)?,
        })
    }

    fn subscript(&mut self, subscript: &ast::ExprSubscript) -> Expr {
        let value = self.expr(&subscript.value);
        let ast::Expr::Slice(slice) = &*subscript.slice else {
            return Expr::Index(Box::new([value, self.expr(&subscript.slice)]));
        };
        let start = self.optional(&slice.lower);
        let end = self.optional(&slice.upper);
        let step = self.optional(&slice.step);
        Expr::Slice(Box::new([value, start, end, step]))
    }

    fn dictionary(&mut self, dict: &ast::ExprDict) -> Expr {
        let mut pairs = Vec::with_capacity(dict.items.len());
        for item in &dict.items {
            let key = item.key.as_ref().map(|key| self.expr(key));
            pairs.push((key, self.expr(&item.value)));
        }
        Expr::Dict(pairs.into())
    }

    fn unary(&mut self, unary: &ast::ExprUnaryOp) -> Option<Expr> {
        Some(match (unary.op, self.expr(&unary.operand)) {
            (ast::UnaryOp::Not, operand) => Expr::Not(Box::new(operand)),
            (ast::UnaryOp::USub, Expr::Int(number)) => Expr::Int(number.checked_neg()?),
            (ast::UnaryOp::USub, operand) => builtin("_negative", [operand]),
            (ast::UnaryOp::UAdd, operand) => builtin("_positive", [operand]),
            (ast::UnaryOp::Invert, operand) => builtin("_inverted", [operand]),
        })
    }

    /// Within a comprehension, `:=` binds a variable of the enclosing scope.
    fn named_expression(&mut self, named: &ast::ExprNamed) -> Expr {
        let target = match self.expr(&named.target) {
            Expr::Name(name) if self.scope.is_comprehension => Expr::Nonlocal(name),
            target => target,
        };
        Expr::Bind(Box::new([target, self.expr(&named.value)]))
    }

    pub(super) fn arguments(&mut self, arguments: &ast::Arguments) -> Arguments {
        let positional = self.all(&arguments.args);
        let mut keywords = Vec::with_capacity(arguments.keywords.len());
        for keyword in &arguments.keywords {
            let name = keyword.arg.as_deref().map(Into::into);
            keywords.push((name, self.expr(&keyword.value)));
        }
        Arguments {
            positional,
            keywords: keywords.into(),
        }
    }

    /// `a < b < c` becomes `a < (.middle := b) and .middle < c`.
    fn comparison(&mut self, comparison: &ast::ExprCompare) -> Expr {
        let mut left = self.expr(&comparison.left);
        let mut tests = Vec::new();
        for (&operator, right) in comparison.ops.iter().zip(&comparison.comparators) {
            let right = self.expr(right);
            let is_last = tests.len() + 1 == comparison.ops.len();
            if is_last {
                tests.push(compare(operator, left, right));
                break;
            }
            let saved = Expr::Bind(Box::new([Expr::Name(MIDDLE.into()), right]));
            tests.push(compare(operator, left, saved));
            left = Expr::Name(MIDDLE.into());
        }
        chain(tests, Expr::And)
    }

    fn f_string(&mut self, text: &ast::ExprFString) -> Vec<Expr> {
        let mut parts = Vec::new();
        for part in text.value.iter() {
            match part {
                ast::FStringPart::Literal(literal) => {
                    parts.push(Expr::Str(literal.as_str().into()))
                }
                ast::FStringPart::FString(inner) => {
                    parts.extend(inner.elements.iter().map(|element| self.field(element)))
                }
            }
        }
        parts
    }

    fn field(&mut self, element: &ast::InterpolatedStringElement) -> Expr {
        let field = match element {
            ast::InterpolatedStringElement::Literal(literal) => {
                return Expr::Str((*literal.value).into());
            }
            ast::InterpolatedStringElement::Interpolation(field) => field,
        };
        let value = self.expr(&field.expression);
        let shows_source = field.debug_text.is_some();
        let mut value = match field.conversion {
            ast::ConversionFlag::Repr => builtin("repr", [value]),
            ast::ConversionFlag::Ascii => builtin("ascii", [value]),
            ast::ConversionFlag::Str => builtin("str", [value]),
            ast::ConversionFlag::None if shows_source && field.format_spec.is_none() => {
                builtin("repr", [value])
            }
            ast::ConversionFlag::None => value,
        };
        if let Some(spec) = &field.format_spec {
            let spec = spec.elements.iter().map(|element| self.field(element));
            value = builtin("format", [value, Expr::Join(spec.collect())]);
        }
        if let Some(source) = &field.debug_text {
            return Expr::Join([Expr::Str(source.as_str().into()), value].into());
        }
        value
    }
}
