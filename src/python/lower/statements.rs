//! Statements. Those that are rare or mere shorthand are rewritten as others, so one statement of
//! the source may emit none or several.

use ruff_python_ast as ast;
use ruff_text_size::Ranged;

use super::expressions::operator;
use super::{Lowering, assign, branch, builtin, for_loop, single};
use crate::python::ir::{
    Block, DELEGATED_ITEM, Expr, Handler, Loop, SequenceKind, Stmt, StmtKind, Try, Update, With,
};

/// Exception groups are not taken apart, so any of the `except*` clauses may run.
fn group_handler(clauses: Vec<Handler>, line: u32) -> Handler {
    let mut classes = vec![Expr::Builtin("BaseExceptionGroup".into())];
    let mut body = Vec::new();
    for clause in clauses {
        classes.extend(clause.classes);
        if let Some(target) = clause.target {
            body.push(Stmt {
                line,
                kind: assign(target, Expr::Unknown),
            });
        }
        body.push(Stmt {
            line,
            kind: branch(Expr::Unknown, clause.body, Block::default()),
        });
    }
    Handler {
        classes: Some(Expr::Sequence(SequenceKind::Tuple, classes.into())),
        target: None,
        body: body.into(),
    }
}

impl Lowering<'_> {
    pub(super) fn block(&mut self, statements: &[ast::Stmt]) -> Block {
        let mut out = Vec::with_capacity(statements.len());
        self.deeper(|lowering| {
            for statement in statements {
                let line = lowering.lines.at(statement.start());
                lowering.statement(statement, line, &mut |kind| out.push(Stmt { line, kind }));
            }
        });
        out.into()
    }

    fn statement(&mut self, statement: &ast::Stmt, line: u32, emit: &mut dyn FnMut(StmtKind)) {
        use ast::Stmt as S;
        match statement {
            S::Import(import) => self.import(import, emit),
            S::ImportFrom(from) => self.import_from(from, emit),
            S::Assign(assignment) => emit(self.assignment(assignment)),
            S::AnnAssign(assignment) => self.annotated_assignment(assignment, emit),
            S::AugAssign(assignment) => emit(self.augmented_assignment(assignment)),
            S::TypeAlias(alias) => emit(assign(self.expr(&alias.name), Expr::Unknown)),
            S::Delete(delete) => {
                for target in &delete.targets {
                    emit(StmtKind::Delete(self.expr(target)));
                }
            }
            S::Expr(expression) => match &*expression.value {
                ast::Expr::StringLiteral(_) | ast::Expr::EllipsisLiteral(_) => {}
                ast::Expr::Yield(inner) => emit(self.yield_statement(None, inner)),
                ast::Expr::YieldFrom(inner) => emit(self.yield_from(inner, line)),
                value => emit(StmtKind::Expr(self.expr(value))),
            },
            S::If(statement) => emit(self.if_statement(statement)),
            S::For(statement) => emit(self.for_statement(statement)),
            S::While(statement) => emit(self.while_statement(statement)),
            S::Match(statement) => self.match_statement(statement, emit),
            S::With(with) => {
                for outermost in self.with_items(&with.items, &with.body, line) {
                    emit(outermost.kind);
                }
            }
            S::Try(statement) => emit(self.try_statement(statement, line)),
            S::FunctionDef(definition) => emit(self.function_definition(definition)),
            S::ClassDef(definition) => emit(self.class_definition(definition)),
            S::Global(declaration) => {
                for name in &declaration.names {
                    self.scope.globals.push(self.symbol(name));
                }
            }
            S::Nonlocal(declaration) => {
                for name in &declaration.names {
                    self.scope.nonlocals.push(self.symbol(name));
                }
            }
            S::Return(statement) => emit(StmtKind::Return(self.optional(&statement.value))),
            S::Raise(raise) => emit(StmtKind::Raise(self.raised(raise))),
            S::Assert(assertion) => emit(self.assertion(assertion, line)),
            S::Break(_) => emit(StmtKind::Break),
            S::Continue(_) => emit(StmtKind::Continue),
            S::Pass(_) | S::IpyEscapeCommand(_) => {}
        }
    }

    /// A `lazy` import loads nothing where it stands, so it only binds its name, to an unknown value.
    fn import(&self, import: &ast::StmtImport, emit: &mut dyn FnMut(StmtKind)) {
        for ast::Alias { name, asname, .. } in &import.names {
            let package = name.split('.').next().unwrap_or_default();
            let target = self.name(asname.as_deref().unwrap_or(package));
            if import.is_lazy {
                emit(assign(target, Expr::Unknown));
            } else {
                emit(StmtKind::Import {
                    module: name.as_str().into(),
                    target,
                    binds_package: asname.is_none(),
                });
            }
        }
    }

    fn import_from(&self, from: &ast::StmtImportFrom, emit: &mut dyn FnMut(StmtKind)) {
        let mut names = Vec::with_capacity(from.names.len());
        for alias in from.names.iter().filter(|alias| &alias.name != "*") {
            let target = self.name(alias.asname.as_ref().unwrap_or(&alias.name));
            names.push((alias.name.as_str().into(), target));
        }
        if from.is_lazy {
            for (_, target) in names {
                emit(assign(target, Expr::Unknown));
            }
            return;
        }
        emit(StmtKind::From {
            level: from.level,
            module: from.module.as_deref().unwrap_or_default().into(),
            names: names.into(),
        });
    }

    fn assignment(&mut self, assignment: &ast::StmtAssign) -> StmtKind {
        if let [target] = &assignment.targets[..]
            && let ast::Expr::Yield(inner) = &*assignment.value
        {
            return self.yield_statement(Some(target), inner);
        }
        StmtKind::Assign {
            targets: self.all(&assignment.targets),
            value: self.expr(&assignment.value),
        }
    }

    fn annotated_assignment(
        &mut self,
        assignment: &ast::StmtAnnAssign,
        emit: &mut dyn FnMut(StmtKind),
    ) {
        // Data classes and named tuples take their fields from `__annotations__`.
        if self.scope.is_class
            && let ast::Expr::Name(name) = &*assignment.target
        {
            let annotations = Expr::Name("__annotations__".into());
            let key = Expr::Str(self.symbol(&name.id));
            let annotation = Expr::Str(self.text[assignment.annotation.range()].into());
            emit(assign(
                Expr::Index(Box::new([annotations, key])),
                annotation,
            ));
        }
        if let Some(value) = &assignment.value {
            emit(assign(self.expr(&assignment.target), self.expr(value)));
        } else if let ast::Expr::Name(name) = &*assignment.target {
            // The annotation alone makes the variable a local one.
            self.target(&name.id);
        }
    }

    fn augmented_assignment(&mut self, assignment: &ast::StmtAugAssign) -> StmtKind {
        let target = self.expr(&assignment.target);
        let operator = operator(assignment.op);
        StmtKind::Update(Box::new(Update {
            target,
            operator,
            operand: self.expr(&assignment.value),
        }))
    }

    fn yield_statement(&mut self, target: Option<&ast::Expr>, inner: &ast::ExprYield) -> StmtKind {
        self.scope.is_generator = true;
        StmtKind::Yield {
            target: target.map(|target| Box::new(self.expr(target))),
            value: self.optional(&inner.value),
        }
    }

    /// `yield from items` becomes `for .item in items: yield .item`.
    fn yield_from(&mut self, inner: &ast::ExprYieldFrom, line: u32) -> StmtKind {
        self.scope.is_generator = true;
        let body = StmtKind::Yield {
            target: None,
            value: Expr::Name(DELEGATED_ITEM.into()),
        };
        let items = self.expr(&inner.value);
        for_loop(Expr::Name(DELEGATED_ITEM.into()), items, single(line, body))
    }

    fn raised(&mut self, raise: &ast::StmtRaise) -> Option<Expr> {
        let error = self.expr(raise.exc.as_deref()?);
        Some(match &raise.cause {
            Some(cause) => builtin("_caused", [error, self.expr(cause)]),
            None => error,
        })
    }

    fn assertion(&mut self, assertion: &ast::StmtAssert, line: u32) -> StmtKind {
        let error = match &assertion.msg {
            Some(message) => builtin("AssertionError", [self.expr(message)]),
            None => builtin("AssertionError", []),
        };
        let on_failure = single(line, StmtKind::Raise(Some(error)));
        branch(self.expr(&assertion.test), Block::default(), on_failure)
    }

    fn for_statement(&mut self, statement: &ast::StmtFor) -> StmtKind {
        StmtKind::Loop(Box::new(Loop {
            target: Some(self.expr(&statement.target)),
            head: self.expr(&statement.iter),
            body: self.block(&statement.body),
            otherwise: self.block(&statement.orelse),
        }))
    }

    fn while_statement(&mut self, statement: &ast::StmtWhile) -> StmtKind {
        StmtKind::Loop(Box::new(Loop {
            target: None,
            head: self.expr(&statement.test),
            body: self.block(&statement.body),
            otherwise: self.block(&statement.orelse),
        }))
    }

    fn if_statement(&mut self, statement: &ast::StmtIf) -> StmtKind {
        let test = self.expr(&statement.test);
        let then = self.block(&statement.body);
        branch(test, then, self.else_clauses(&statement.elif_else_clauses))
    }

    /// Each `elif` becomes an `if` within an `else`.
    fn else_clauses(&mut self, clauses: &[ast::ElifElseClause]) -> Block {
        let Some((clause, rest)) = clauses.split_first() else {
            return Block::default();
        };
        let Some(test) = &clause.test else {
            return self.block(&clause.body);
        };
        let test = self.expr(test);
        let then = self.block(&clause.body);
        let otherwise = self.deeper(|lowering| lowering.else_clauses(rest));
        let kind = branch(test, then, otherwise.unwrap_or_default());
        single(self.lines.at(clause.start()), kind)
    }

    /// `with a, b:` becomes a `with b:` within a `with a:`.
    fn with_items(&mut self, items: &[ast::WithItem], body: &[ast::Stmt], line: u32) -> Block {
        let Some((item, rest)) = items.split_first() else {
            return self.block(body);
        };
        let manager = self.expr(&item.context_expr);
        let target = item
            .optional_vars
            .as_deref()
            .map(|target| self.expr(target));
        let body = self.deeper(|lowering| lowering.with_items(rest, body, line));
        let with = With {
            manager,
            target,
            body: body.unwrap_or_default(),
        };
        single(line, StmtKind::With(Box::new(with)))
    }

    fn try_statement(&mut self, statement: &ast::StmtTry, line: u32) -> StmtKind {
        let body = self.block(&statement.body);
        let handlers = statement.handlers.iter().map(|clause| self.handler(clause));
        let mut handlers: Vec<Handler> = handlers.collect();
        if statement.is_star {
            handlers = vec![group_handler(handlers, line)];
        }
        StmtKind::Try(Box::new(Try {
            body,
            handlers: handlers.into(),
            otherwise: self.block(&statement.orelse),
            finally: self.block(&statement.finalbody),
        }))
    }

    fn handler(&mut self, clause: &ast::ExceptHandler) -> Handler {
        let ast::ExceptHandler::ExceptHandler(handler) = clause;
        Handler {
            classes: handler.type_.as_deref().map(|classes| self.expr(classes)),
            target: handler.name.as_ref().map(|name| self.name(name)),
            body: self.block(&handler.body),
        }
    }
}
