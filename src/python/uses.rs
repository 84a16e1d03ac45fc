//! Lists what a piece of code reads and changes, without running it.

use super::ir::{Arguments, Expr, Loop, Stmt, StmtKind, Symbol};

#[derive(Clone, Copy)]
pub enum Use<'a> {
    /// A variable or an attribute whose value is taken.
    Read(&'a Expr),
    /// A variable or an attribute that is assigned or deleted.
    Target(&'a Expr),
    /// A container of which an item is assigned or deleted, or that is updated in place.
    Item(&'a Expr),
    /// A receiver, and the method that is called on it.
    Method(&'a Expr, Symbol),
}

/// The targets of imports are left out: once bound, they get the same module again.
#[derive(Default)]
pub struct Uses<'a> {
    pub all: Vec<Use<'a>>,
}

impl<'a> Uses<'a> {
    pub fn of(statements: &'a [Stmt]) -> Self {
        let mut uses = Self::default();
        uses.block(statements);
        uses
    }

    pub fn of_loop(repeat: &'a Loop) -> Self {
        let mut uses = Self::default();
        uses.repeat(repeat);
        uses
    }

    fn block(&mut self, statements: &'a [Stmt]) {
        for statement in statements {
            super::with_stack(|| self.statement(&statement.kind));
        }
    }

    fn statement(&mut self, statement: &'a StmtKind) {
        match statement {
            StmtKind::Import { .. }
            | StmtKind::From { .. }
            | StmtKind::Break
            | StmtKind::Continue => {}
            StmtKind::Assign { targets, value } => {
                self.targets(targets.iter());
                self.expr(value);
            }
            StmtKind::Update(update) => {
                self.all.push(Use::Item(&update.target));
                self.targets([&update.target]);
                self.expr(&update.operand);
            }
            StmtKind::Delete(target) => self.targets([target]),
            StmtKind::Expr(value) | StmtKind::Return(value) => self.expr(value),
            StmtKind::Raise(error) => self.exprs(error),
            StmtKind::Yield { target, value } => {
                self.targets(target.as_deref());
                self.expr(value);
            }
            StmtKind::If(branch) => {
                self.expr(&branch.test);
                self.block(&branch.then);
                self.block(&branch.otherwise);
            }
            StmtKind::Loop(repeat) => self.repeat(repeat),
            StmtKind::Try(attempt) => {
                self.block(&attempt.body);
                for handler in &attempt.handlers {
                    self.block(&handler.body);
                }
                self.block(&attempt.otherwise);
                self.block(&attempt.finally);
            }
            StmtKind::With(with) => {
                self.expr(&with.manager);
                self.targets(&with.target);
                self.block(&with.body);
            }
        }
    }

    fn repeat(&mut self, repeat: &'a Loop) {
        self.targets(&repeat.target);
        self.expr(&repeat.head);
        self.block(&repeat.body);
        self.block(&repeat.otherwise);
    }

    fn targets(&mut self, targets: impl IntoIterator<Item = &'a Expr>) {
        for target in targets {
            self.target(target);
        }
    }

    fn target(&mut self, target: &'a Expr) {
        match target {
            Expr::Sequence(_, targets) => self.targets(targets.iter()),
            Expr::Spread(inner) => self.target(inner),
            Expr::Index(parts) => self.all.push(Use::Item(&parts[0])),
            Expr::Slice(parts) => self.all.push(Use::Item(&parts[0])),
            _ => self.all.push(Use::Target(target)),
        }
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        for expr in exprs {
            self.expr(expr);
        }
    }

    fn arguments(&mut self, arguments: &'a Arguments) {
        self.exprs(arguments.positional.iter());
        self.exprs(arguments.keywords.iter().map(|(_, value)| value));
    }

    fn expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(_) | Expr::Global(_) | Expr::Nonlocal(_) => self.all.push(Use::Read(expr)),
            Expr::Attribute(owner, _) => {
                self.all.push(Use::Read(expr));
                self.expr(owner);
            }
            Expr::Call(call) => {
                if let Expr::Attribute(receiver, method) = &call.callee {
                    self.all.push(Use::Method(receiver, *method));
                }
                self.expr(&call.callee);
                self.arguments(&call.arguments);
            }
            Expr::Bind(parts) => {
                self.target(&parts[0]);
                self.expr(&parts[1]);
            }
            Expr::Join(parts) | Expr::Sequence(_, parts) => self.exprs(parts.iter()),
            Expr::Index(parts)
            | Expr::Decorate(parts)
            | Expr::And(parts)
            | Expr::Or(parts)
            | Expr::Binary(_, parts) => self.exprs(parts.iter()),
            Expr::Choice(parts) => self.exprs(parts.iter()),
            Expr::Slice(parts) => self.exprs(parts.iter()),
            Expr::Spread(inner) | Expr::Not(inner) | Expr::Yield(inner) => self.expr(inner),
            Expr::Dict(pairs) => {
                for (key, value) in pairs {
                    self.exprs(key.iter().chain([value]));
                }
            }
            Expr::Class(class) => {
                self.arguments(&class.arguments);
                self.inner_scope(&class.body);
            }
            // A lambda or a comprehension is likely to run where it stands, unlike a `def`.
            Expr::Function(function) if function.name.starts_with('<') => {
                if let Ok(body) = function.body() {
                    self.inner_scope(&body.statements);
                }
            }
            _ => {}
        }
    }

    /// Its plain assignments are its own.
    fn inner_scope(&mut self, statements: &'a [Stmt]) {
        let inner = Self::of(statements).all.into_iter();
        self.all
            .extend(inner.filter(|usage| !matches!(usage, Use::Target(Expr::Name(_)))));
    }
}
