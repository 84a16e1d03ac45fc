//! A `match` statement becomes an assignment of its subject and a chain of `if` statements.

use ruff_python_ast as ast;
use ruff_python_ast::visitor::{Visitor, walk_pattern};
use ruff_text_size::Ranged;

use super::{Lowering, assign, branch, builtin, single};
use crate::python::ir::{Block, Expr, Operator, SequenceKind, StmtKind};

/// The variable that holds what is matched.
fn subject() -> Expr {
    Expr::Name(".subject".into())
}

fn compare_subject(operator: Operator, value: Expr) -> Expr {
    Expr::Binary(operator, Box::new([subject(), value]))
}

/// Finds the names that a pattern binds.
#[derive(Default)]
struct Captures<'a> {
    names: Vec<&'a ast::Identifier>,
}

impl<'a> Visitor<'a> for Captures<'a> {
    fn visit_pattern(&mut self, pattern: &'a ast::Pattern) {
        match pattern {
            ast::Pattern::MatchAs(capture) => self.names.extend(&capture.name),
            ast::Pattern::MatchStar(star) => self.names.extend(&star.name),
            ast::Pattern::MatchMapping(mapping) => self.names.extend(&mapping.rest),
            _ => {}
        }
        crate::python::with_stack(|| walk_pattern(self, pattern));
    }
}

impl Lowering<'_> {
    pub(super) fn match_statement(
        &mut self,
        statement: &ast::StmtMatch,
        emit: &mut dyn FnMut(StmtKind),
    ) {
        emit(assign(subject(), self.expr(&statement.subject)));
        for first_case in self.cases(&statement.cases) {
            emit(first_case.kind);
        }
    }

    fn cases(&mut self, cases: &[ast::MatchCase]) -> Block {
        let Some((case, rest)) = cases.split_first() else {
            return Block::default();
        };
        let mut test = self.pattern(&case.pattern);
        if let Some(guard) = &case.guard {
            test = Expr::And(Box::new([test, self.expr(guard)]));
        }
        let then = self.block(&case.body);
        let otherwise = self.deeper(|lowering| lowering.cases(rest));
        let kind = branch(test, then, otherwise.unwrap_or_default());
        single(self.lines.at(case.start()), kind)
    }

    fn pattern(&mut self, pattern: &ast::Pattern) -> Expr {
        self.deeper(|lowering| lowering.test_for(pattern))
            .unwrap_or(Expr::Unknown)
    }

    /// The test for a pattern that takes its subject apart is unknown.
    fn test_for(&mut self, pattern: &ast::Pattern) -> Expr {
        use ast::Pattern as P;
        match pattern {
            P::MatchValue(literal) => compare_subject(Operator::Equal, self.expr(&literal.value)),
            P::MatchSingleton(singleton) => {
                let value = match singleton.value {
                    ast::Singleton::None => Expr::None,
                    ast::Singleton::True => Expr::Bool(true),
                    ast::Singleton::False => Expr::Bool(false),
                };
                compare_subject(Operator::Is, value)
            }
            P::MatchOr(alternatives) => {
                let tests = alternatives
                    .patterns
                    .iter()
                    .map(|inner| self.pattern(inner));
                builtin(
                    "any",
                    [Expr::Sequence(SequenceKind::Tuple, tests.collect())],
                )
            }
            P::MatchAs(capture) => self.capture(capture),
            P::MatchClass(class)
                if class.arguments.patterns.is_empty() && class.arguments.keywords.is_empty() =>
            {
                builtin("isinstance", [subject(), self.expr(&class.cls)])
            }
            _ => self.unknown_test(pattern),
        }
    }

    /// `(name := unknown, ...) and unknown`, with each name that the pattern captures.
    fn unknown_test(&mut self, pattern: &ast::Pattern) -> Expr {
        let mut captures = Captures::default();
        captures.visit_pattern(pattern);
        let mut bindings = vec![Expr::None];
        for name in captures.names {
            bindings.push(Expr::Bind(Box::new([self.name(name), Expr::Unknown])));
        }
        let always_true = Expr::Sequence(SequenceKind::Tuple, bindings.into());
        Expr::And(Box::new([always_true, Expr::Unknown]))
    }

    /// `pattern as name` becomes `(name := subject,) and test`. The tuple is true whatever it holds.
    fn capture(&mut self, capture: &ast::PatternMatchAs) -> Expr {
        let test = match &capture.pattern {
            Some(inner) => self.pattern(inner),
            None => Expr::Bool(true),
        };
        let binding = match &capture.name {
            Some(name) => Expr::Bind(Box::new([self.name(name), subject()])),
            None => Expr::None,
        };
        let always_true = Expr::Sequence(SequenceKind::Tuple, [binding].into());
        Expr::And(Box::new([always_true, test]))
    }
}
