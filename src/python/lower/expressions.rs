//! Expressions. A comprehension becomes a generator function, as it does in CPython.

use std::sync::{Arc, OnceLock};

use ruff_python_ast as ast;
use ruff_text_size::Ranged;

use super::{Lowering, Scope, builtin, call};
use crate::python::ir::{
    Arguments, Block, Body, Call, Expr, Function, If, Loop, Operator, SequenceKind, Stmt, StmtKind,
};

/// Longer literals are embedded data, which names no file.
const LONGEST_LITERAL: usize = 16 << 10;
/// The parameter that holds a comprehension's first iterable, which is evaluated outside it.
const ITERABLE: &str = ".iterable";

pub fn operator(operator: ast::Operator) -> Option<Operator> {
    use ast::Operator as O;
    Some(match operator {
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
        O::MatMult => return None,
    })
}

/// Joins operands in a balanced tree, which `and` and `or` allow, so that a long chain is not a deep one.
fn chain(mut operands: Vec<Expr>, join: fn(Box<[Expr; 2]>) -> Expr) -> Expr {
    if operands.len() < 2 {
        return operands.pop().unwrap_or(Expr::Unknown);
    }
    let right = operands.split_off(operands.len() / 2);
    join(Box::new([chain(operands, join), chain(right, join)]))
}

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Expr {
        match expr {
            ast::Expr::Name(name) => self.name(&name.id),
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

    fn node(&mut self, expr: &ast::Expr) -> Option<Expr> {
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
            E::BytesLiteral(literal) if literal.value.len() <= LONGEST_LITERAL => Expr::Bytes(
                String::from_utf8(literal.value.bytes().collect())
                    .ok()?
                    .into(),
            ),
            E::EllipsisLiteral(_) => Expr::Builtin("Ellipsis".into()),
            E::FString(text) => Expr::Join(self.f_string(text).into()),
            E::Attribute(of) => {
                Expr::Attribute(Box::new(self.expr(&of.value)), self.symbol(&of.attr))
            }
            E::Subscript(of) => match &*of.slice {
                E::Slice(ast::ExprSlice {
                    lower, upper, step, ..
                }) => {
                    let value = self.expr(&of.value);
                    Expr::Slice(Box::new([
                        value,
                        self.optional(lower),
                        self.optional(upper),
                        self.optional(step),
                    ]))
                }
                index => Expr::Index(Box::new([self.expr(&of.value), self.expr(index)])),
            },
            E::List(list) => Expr::Sequence(SequenceKind::List, self.all(&list.elts)),
            E::Tuple(tuple) => Expr::Sequence(SequenceKind::Tuple, self.all(&tuple.elts)),
            E::Set(set) => Expr::Sequence(SequenceKind::Set, self.all(&set.elts)),
            E::Starred(starred) => Expr::Spread(Box::new(self.expr(&starred.value))),
            E::Dict(dict) => {
                let pair = |item: &ast::DictItem| {
                    (
                        item.key.as_ref().map(|key| self.expr(key)),
                        self.expr(&item.value),
                    )
                };
                Expr::Dict(dict.items.iter().map(pair).collect())
            }
            E::Call(own) => Expr::Call(Box::new(Call {
                callee: self.expr(&own.func),
                arguments: self.arguments(&own.arguments),
            })),
            E::UnaryOp(unary) => match (unary.op, self.expr(&unary.operand)) {
                (ast::UnaryOp::Not, operand) => Expr::Not(Box::new(operand)),
                (ast::UnaryOp::UAdd, operand) => operand,
                (ast::UnaryOp::USub, Expr::Int(number)) => Expr::Int(number.checked_neg()?),
                (ast::UnaryOp::USub, operand) => builtin("_negate", [operand, Expr::Int(0)]),
                (ast::UnaryOp::Invert, operand) => builtin("_negate", [operand, Expr::Int(-1)]),
            },
            E::BinOp(pair) => Expr::Binary(
                operator(pair.op)?,
                Box::new([self.expr(&pair.left), self.expr(&pair.right)]),
            ),
            E::BoolOp(own) => chain(
                self.all(&own.values).into(),
                if own.op.is_and() { Expr::And } else { Expr::Or },
            ),
            E::Compare(comparison) => self.comparison(comparison),
            E::If(choice) => Expr::Choice(Box::new(
                [&choice.test, &choice.body, &choice.orelse].map(|own| self.expr(own)),
            )),
            E::Named(named) => {
                let target = match self.expr(&named.target) {
                    Expr::Name(name) if self.scope.is_comprehension => Expr::Nonlocal(name),
                    target => target,
                };
                Expr::Bind(Box::new([target, self.expr(&named.value)]))
            }
            E::Yield(inner) => {
                self.scope.is_generator = true;
                Expr::Yield(Box::new(self.optional(&inner.value)))
            }
            E::YieldFrom(inner) => {
                self.scope.is_generator = true;
                Expr::Yield(Box::new(Expr::Spread(Box::new(self.expr(&inner.value)))))
            }
            E::Lambda(lambda) => {
                let (mut function, line) = (
                    self.signature("<lambda>", lambda.parameters.as_deref()),
                    self.line_at(lambda.start()),
                );
                let kind = StmtKind::Return(
                    self.within(Scope::default(), |lowering| lowering.expr(&lambda.body))
                        .0,
                );
                function.body = Ok(Body {
                    statements: [Stmt { line, kind }].into(),
                    is_generator: false,
                })
                .into();
                Expr::Function(Arc::new(function))
            }
            E::Generator(own) => self.generator(&[&own.elt], &own.generators)?,
            E::ListComp(own) => builtin("_list", [self.generator(&[&own.elt], &own.generators)?]),
            E::SetComp(own) => builtin("set", [self.generator(&[&own.elt], &own.generators)?]),
            E::DictComp(own) => builtin(
                "dict",
                [self.generator(&[own.key.as_deref()?, &own.value], &own.generators)?],
            ),
            _ => return None,
        })
    }

    pub(super) fn arguments(&mut self, arguments: &ast::Arguments) -> Arguments {
        let positional = self.all(&arguments.args);
        let keyword =
            |own: &ast::Keyword| (own.arg.as_deref().map(Into::into), self.expr(&own.value));
        Arguments {
            positional,
            keywords: arguments.keywords.iter().map(keyword).collect(),
        }
    }

    /// A function that has no body yet.
    pub(super) fn signature(
        &mut self,
        name: &str,
        parameters: Option<&ast::Parameters>,
    ) -> Function {
        let named = parameters
            .iter()
            .flat_map(|all| all.iter_non_variadic_params());
        Function {
            name: name.into(),
            parameters: named
                .map(|own| {
                    (
                        self.symbol(own.name()),
                        own.default().map(|value| self.expr(value)),
                    )
                })
                .collect(),
            positional: parameters.map_or(0, |all| all.posonlyargs.len() + all.args.len()),
            rest: parameters.and_then(|all| Some(self.symbol(&all.vararg.as_ref()?.name))),
            named_rest: parameters.and_then(|all| Some(self.symbol(&all.kwarg.as_ref()?.name))),
            is_async: false,
            text: None,
            body: OnceLock::new(),
        }
    }

    /// Several `elements` are yielded as a tuple.
    fn generator(
        &mut self,
        elements: &[&ast::Expr],
        clauses: &[ast::Comprehension],
    ) -> Option<Expr> {
        let first = clauses.first()?;
        let (iterable, line) = (self.expr(&first.iter), self.line_at(first.start()));
        let one = |kind| Block::from([Stmt { line, kind }]);
        let lower = |lowering: &mut Self| {
            let value = match elements {
                [only] => lowering.expr(only),
                _ => Expr::Sequence(
                    SequenceKind::Tuple,
                    elements.iter().map(|own| lowering.expr(own)).collect(),
                ),
            };
            let mut body = one(StmtKind::Yield {
                target: None,
                value,
            });
            for (at, clause) in clauses.iter().enumerate().rev() {
                if !clause.ifs.is_empty() {
                    let test = chain(lowering.all(&clause.ifs).into(), Expr::And);
                    body = one(StmtKind::If(Box::new(If {
                        test,
                        then: body,
                        otherwise: Block::default(),
                    })));
                }
                let head = if at == 0 {
                    Expr::Name(ITERABLE.into())
                } else {
                    lowering.expr(&clause.iter)
                };
                let target = Some(lowering.expr(&clause.target));
                body = one(StmtKind::Loop(Box::new(Loop {
                    target,
                    head,
                    body,
                    otherwise: Block::default(),
                })));
            }
            body
        };
        let scope = Scope {
            is_comprehension: true,
            ..Scope::default()
        };
        let statements =
            self.deeper_by(clauses.len(), |lowering| lowering.within(scope, lower).0)?;
        let function = Function {
            parameters: [(ITERABLE.into(), None)].into(),
            positional: 1,
            body: Ok(Body {
                statements,
                is_generator: true,
            })
            .into(),
            ..self.signature("<genexpr>", None)
        };
        Some(call(Expr::Function(Arc::new(function)), [iterable]))
    }

    /// The middle operands of a chain are kept in a variable, so that each is evaluated once.
    fn comparison(&mut self, comparison: &ast::ExprCompare) -> Expr {
        use ast::CmpOp as C;
        let middle = || Expr::Name(".middle".into());
        let (mut left, mut tests) = (self.expr(&comparison.left), Vec::new());
        for (at, (op, right)) in comparison
            .ops
            .iter()
            .zip(&comparison.comparators)
            .enumerate()
        {
            let operator = match op {
                C::Eq | C::NotEq => Operator::Equal,
                C::Is | C::IsNot => Operator::Is,
                C::In | C::NotIn => Operator::In,
                C::Lt => Operator::Less,
                C::LtE => Operator::LessOrEqual,
                C::Gt => Operator::Greater,
                C::GtE => Operator::GreaterOrEqual,
            };
            let right = match self.expr(right) {
                right if at + 1 < comparison.ops.len() => Expr::Bind(Box::new([middle(), right])),
                right => right,
            };
            let test = Expr::Binary(
                operator,
                Box::new([std::mem::replace(&mut left, Expr::Unknown), right]),
            );
            left = if at + 1 < comparison.ops.len() {
                middle()
            } else {
                left
            };
            tests.push(if matches!(op, C::NotEq | C::IsNot | C::NotIn) {
                Expr::Not(Box::new(test))
            } else {
                test
            });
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
                    parts.extend(inner.elements.iter().map(|own| self.field(own)))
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
        let value = match (self.expr(&field.expression), field.conversion) {
            (value, ast::ConversionFlag::Repr | ast::ConversionFlag::Ascii) => {
                builtin("repr", [value])
            }
            (value, _) => value,
        };
        match &field.format_spec {
            Some(spec) => builtin(
                "format",
                [
                    value,
                    Expr::Join(spec.elements.iter().map(|own| self.field(own)).collect()),
                ],
            ),
            None => value,
        }
    }
}
