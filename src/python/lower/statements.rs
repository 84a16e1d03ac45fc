//! Statements. Those that are rare or mere shorthand become others.

use std::sync::Arc;

use ruff_python_ast as ast;
use ruff_text_size::Ranged;

use super::expressions::operator;
use super::{Lowering, Scope, builtin};
use crate::python::ir::{
    Block, BodyText, Class, Expr, Handler, If, Loop, Operator, Stmt, StmtKind, Try, With,
};

/// Variables that no source can name.
const SUBJECT: &str = ".subject";
const ITEM: &str = ".item";

fn assign(target: Expr, value: Expr) -> StmtKind {
    StmtKind::Assign {
        targets: [target].into(),
        value,
    }
}

pub fn branch(test: Expr, then: Block, otherwise: Block) -> StmtKind {
    StmtKind::If(Box::new(If {
        test,
        then,
        otherwise,
    }))
}

pub fn each(target: Expr, head: Expr, body: Block) -> StmtKind {
    StmtKind::Loop(Box::new(Loop {
        target: Some(target),
        head,
        body,
        otherwise: Block::default(),
    }))
}

impl Lowering<'_> {
    pub(super) fn block(&mut self, statements: &[ast::Stmt]) -> Block {
        let mut out = Vec::with_capacity(statements.len());
        self.deeper(|lowering| {
            for statement in statements {
                let line = lowering.line_at(statement.start());
                lowering.statement(statement, line, &mut |kind| out.push(Stmt { line, kind }));
            }
        });
        out.into()
    }

    fn statement(&mut self, statement: &ast::Stmt, line: u32, emit: &mut dyn FnMut(StmtKind)) {
        use ast::Stmt as S;
        let one = |kind| Block::from([Stmt { line, kind }]);
        match statement {
            S::Import(import) => {
                for ast::Alias { name, asname, .. } in &import.names {
                    let bound = asname
                        .as_deref()
                        .unwrap_or(name.split('.').next().unwrap_or_default());
                    let (module, target) = (name.as_str().into(), self.name(bound));
                    emit(match import.is_lazy {
                        true => assign(target, Expr::Unknown),
                        false => StmtKind::Import {
                            module,
                            target,
                            binds_package: asname.is_none(),
                        },
                    });
                }
            }
            S::ImportFrom(from) => {
                let names = from.names.iter().filter(|alias| &alias.name != "*");
                let names = names.map(|own| {
                    (
                        own.name.as_str().into(),
                        self.name(own.asname.as_ref().unwrap_or(&own.name)),
                    )
                });
                match from.is_lazy {
                    true => names.for_each(|(_, target)| emit(assign(target, Expr::Unknown))),
                    false => {
                        let module = from.module.as_deref().unwrap_or_default().into();
                        emit(StmtKind::From {
                            level: from.level,
                            module,
                            names: names.collect(),
                        })
                    }
                }
            }
            S::Assign(own) => emit(match (&own.targets[..], &*own.value) {
                ([target], ast::Expr::Yield(inner)) => self.pause(Some(target), inner),
                (targets, value) => StmtKind::Assign {
                    targets: self.all(targets),
                    value: self.expr(value),
                },
            }),
            S::AnnAssign(own) => {
                // Data classes and named tuples take their fields from here.
                if let (ast::Expr::Name(name), true) = (&*own.target, self.scope.is_class) {
                    let place = [
                        Expr::Name("__annotations__".into()),
                        Expr::Str(self.symbol(&name.id)),
                    ];
                    emit(assign(
                        Expr::Index(Box::new(place)),
                        Expr::Str(self.text[own.annotation.range()].into()),
                    ));
                }
                own.value
                    .iter()
                    .for_each(|value| emit(assign(self.expr(&own.target), self.expr(value))));
            }
            S::AugAssign(own) => emit(match operator(own.op) {
                Some(operator) => StmtKind::Update(Box::new((
                    self.expr(&own.target),
                    operator,
                    self.expr(&own.value),
                ))),
                None => assign(self.expr(&own.target), Expr::Unknown),
            }),
            S::TypeAlias(alias) => emit(assign(self.expr(&alias.name), Expr::Unknown)),
            S::Delete(delete) => delete
                .targets
                .iter()
                .for_each(|target| emit(StmtKind::Delete(self.expr(target)))),
            S::Expr(own) => match &*own.value {
                ast::Expr::StringLiteral(_) | ast::Expr::EllipsisLiteral(_) => {}
                ast::Expr::Yield(inner) => emit(self.pause(None, inner)),
                ast::Expr::YieldFrom(inner) => {
                    self.scope.is_generator = true;
                    let body = one(StmtKind::Yield {
                        target: None,
                        value: Expr::Name(ITEM.into()),
                    });
                    emit(each(Expr::Name(ITEM.into()), self.expr(&inner.value), body));
                }
                value => emit(StmtKind::Expr(self.expr(value))),
            },
            S::If(own) => emit(branch(
                self.expr(&own.test),
                self.block(&own.body),
                self.clauses(&own.elif_else_clauses),
            )),
            S::For(ast::StmtFor {
                target,
                iter,
                body,
                orelse,
                ..
            }) => emit(self.repeat(Some(target), iter, body, orelse)),
            S::While(ast::StmtWhile {
                test, body, orelse, ..
            }) => emit(self.repeat(None, test, body, orelse)),
            S::Match(own) => {
                emit(assign(Expr::Name(SUBJECT.into()), self.expr(&own.subject)));
                self.cases(&own.cases)
                    .into_iter()
                    .for_each(|statement| emit(statement.kind));
            }
            S::With(with) => self
                .with(&with.items, &with.body, line)
                .into_iter()
                .for_each(|inner| emit(inner.kind)),
            S::Try(own) => emit(StmtKind::Try(Box::new(Try {
                body: self.block(&own.body),
                handlers: own
                    .handlers
                    .iter()
                    .map(|handler| self.handler(handler))
                    .collect(),
                otherwise: self.block(&own.orelse),
                finally: self.block(&own.finalbody),
            }))),
            S::FunctionDef(own) => {
                emit(assign(
                    self.name(&own.name),
                    self.decorated(&own.decorator_list, |inner| inner.definition(own)),
                ));
            }
            S::ClassDef(own) => {
                emit(assign(
                    self.name(&own.name),
                    self.decorated(&own.decorator_list, |inner| inner.class(own)),
                ));
            }
            S::Global(own) => {
                let names: Vec<_> = own.names.iter().map(|name| self.symbol(name)).collect();
                self.scope.globals.extend(names);
            }
            S::Nonlocal(own) => {
                let names: Vec<_> = own.names.iter().map(|name| self.symbol(name)).collect();
                self.scope.nonlocals.extend(names);
            }
            S::Return(own) => emit(StmtKind::Return(self.optional(&own.value))),
            S::Raise(own) => emit(StmtKind::Raise(
                own.exc.as_deref().map(|error| self.expr(error)),
            )),
            S::Assert(own) => {
                let error = one(StmtKind::Raise(Some(builtin(
                    "AssertionError",
                    [self.optional(&own.msg)],
                ))));
                emit(branch(self.expr(&own.test), Block::default(), error));
            }
            S::Break(_) => emit(StmtKind::Break),
            S::Continue(_) => emit(StmtKind::Continue),
            S::Pass(_) | S::IpyEscapeCommand(_) => {}
        }
    }

    fn pause(&mut self, target: Option<&ast::Expr>, inner: &ast::ExprYield) -> StmtKind {
        self.scope.is_generator = true;
        StmtKind::Yield {
            target: target.map(|target| Box::new(self.expr(target))),
            value: self.optional(&inner.value),
        }
    }

    fn repeat(
        &mut self,
        target: Option<&ast::Expr>,
        head: &ast::Expr,
        body: &[ast::Stmt],
        rest: &[ast::Stmt],
    ) -> StmtKind {
        let (target, head) = (target.map(|target| self.expr(target)), self.expr(head));
        StmtKind::Loop(Box::new(Loop {
            target,
            head,
            body: self.block(body),
            otherwise: self.block(rest),
        }))
    }

    fn clauses(&mut self, clauses: &[ast::ElifElseClause]) -> Block {
        let Some((clause, rest)) = clauses.split_first() else {
            return Block::default();
        };
        let Some(test) = &clause.test else {
            return self.block(&clause.body);
        };
        let (test, then) = (self.expr(test), self.block(&clause.body));
        let otherwise = self
            .deeper(|lowering| lowering.clauses(rest))
            .unwrap_or_default();
        [Stmt {
            line: self.line_at(clause.start()),
            kind: branch(test, then, otherwise),
        }]
        .into()
    }

    fn cases(&mut self, cases: &[ast::MatchCase]) -> Block {
        let Some((case, rest)) = cases.split_first() else {
            return Block::default();
        };
        let mut test = self.pattern(&case.pattern);
        if let Some(guard) = &case.guard {
            test = Expr::And(Box::new([test, self.expr(guard)]));
        }
        let (then, otherwise) = (
            self.block(&case.body),
            self.deeper(|lowering| lowering.cases(rest))
                .unwrap_or_default(),
        );
        [Stmt {
            line: self.line_at(case.start()),
            kind: branch(test, then, otherwise),
        }]
        .into()
    }

    /// The test for a pattern. One that takes its subject apart is not decided.
    fn pattern(&mut self, pattern: &ast::Pattern) -> Expr {
        let subject = || Expr::Name(SUBJECT.into());
        let compare = |operator, value| Expr::Binary(operator, Box::new([subject(), value]));
        let test = |lowering: &mut Self| match pattern {
            ast::Pattern::MatchValue(own) => compare(Operator::Equal, lowering.expr(&own.value)),
            ast::Pattern::MatchSingleton(own) if own.value == ast::Singleton::None => {
                compare(Operator::Is, Expr::None)
            }
            ast::Pattern::MatchSingleton(own) => {
                compare(Operator::Is, Expr::Bool(own.value == ast::Singleton::True))
            }
            ast::Pattern::MatchOr(own) => {
                let tests: Vec<Expr> = own
                    .patterns
                    .iter()
                    .map(|inner| lowering.pattern(inner))
                    .collect();
                builtin(
                    "any",
                    [Expr::Sequence(
                        crate::python::ir::SequenceKind::Tuple,
                        tests.into(),
                    )],
                )
            }
            ast::Pattern::MatchAs(own) => {
                let inner = own
                    .pattern
                    .as_ref()
                    .map_or(Expr::Bool(true), |inner| lowering.pattern(inner));
                let bind =
                    |name: &ast::Identifier| Expr::Bind(Box::new([lowering.name(name), subject()]));
                let bound = own.name.as_ref().map_or(Expr::None, bind);
                Expr::And(Box::new([
                    Expr::Sequence(crate::python::ir::SequenceKind::Tuple, [bound].into()),
                    inner,
                ]))
            }
            ast::Pattern::MatchClass(own)
                if own.arguments.patterns.is_empty() && own.arguments.keywords.is_empty() =>
            {
                builtin("isinstance", [subject(), lowering.expr(&own.cls)])
            }
            _ => Expr::Unknown,
        };
        self.deeper(test).unwrap_or(Expr::Unknown)
    }

    fn with(&mut self, items: &[ast::WithItem], body: &[ast::Stmt], line: u32) -> Block {
        let Some((item, rest)) = items.split_first() else {
            return self.block(body);
        };
        let (manager, target) = (
            self.expr(&item.context_expr),
            item.optional_vars.as_deref().map(|own| self.expr(own)),
        );
        let body = self
            .deeper(|lowering| lowering.with(rest, body, line))
            .unwrap_or_default();
        [Stmt {
            line,
            kind: StmtKind::With(Box::new(With {
                manager,
                target,
                body,
            })),
        }]
        .into()
    }

    fn handler(
        &mut self,
        ast::ExceptHandler::ExceptHandler(handler): &ast::ExceptHandler,
    ) -> Handler {
        let classes = handler.type_.as_deref().map(|classes| self.expr(classes));
        Handler {
            classes,
            target: handler.name.as_ref().map(|name| self.name(name)),
            body: self.block(&handler.body),
        }
    }

    fn decorated(
        &mut self,
        decorators: &[ast::Decorator],
        inner: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let lower = |lowering: &mut Self| {
            decorators
                .iter()
                .rev()
                .fold(inner(lowering), |inner, decorator| {
                    Expr::Decorate(Box::new([lowering.expr(&decorator.expression), inner]))
                })
        };
        self.deeper_by(decorators.len(), lower)
            .unwrap_or(Expr::Unknown)
    }

    fn class(&mut self, class: &ast::StmtClassDef) -> Expr {
        let arguments = class
            .arguments
            .as_deref()
            .map(|all| self.arguments(all))
            .unwrap_or_default();
        let (name, scope) = (
            class.name.as_str().into(),
            Scope {
                is_class: true,
                ..Scope::default()
            },
        );
        let outer = self.class.replace(name);
        let body = self.within(scope, |lowering| lowering.block(&class.body)).0;
        self.class = outer;
        Expr::Class(Box::new(Class {
            name,
            arguments,
            body,
        }))
    }

    fn definition(&mut self, definition: &ast::StmtFunctionDef) -> Expr {
        let mut function = self.signature(definition.name.as_str(), Some(&definition.parameters));
        function.is_async = definition.is_async;
        let first_line = definition
            .body
            .first()
            .map_or(0, |first| self.line_at(first.start()));
        function.text = self.bodies.and_then(|(source, bodies)| {
            let range = bodies[bodies
                .binary_search_by_key(&first_line, |(line, _)| *line)
                .ok()?]
            .1
            .clone();
            Some(BodyText {
                source: source.clone(),
                range,
                first_line,
                class: self.class,
            })
        });
        if function.text.is_none() {
            function.body = self.body(&definition.body).into();
        }
        Expr::Function(Arc::new(function))
    }
}
