//! From Ruff's syntax tree to the interpreter's.

mod expressions;
mod statements;

use std::ops::Range;
use std::sync::Arc;

use ruff_python_ast as ast;
use ruff_text_size::TextSize;

use super::ir::{Arguments, Body, Call, Expr, Symbol};

/// Blocks and expressions within each other. Python's own compiler gives up near 200 brackets and 100 blocks, and each
/// `elif`, `+` or `.` counts as a level here.
const DEEPEST: u32 = 400;

/// A body's first line, and its place in the source.
type Cut = (u32, Range<usize>);

pub struct Lowering<'a> {
    text: &'a str,
    breaks: Vec<usize>,
    first_line: u32,
    /// The whole source, and the bodies that were cut out of `text`.
    bodies: Option<(&'a Arc<str>, &'a [Cut])>,
    class: Option<Symbol>,
    scope: Scope,
    depth: u32,
    is_too_deep: bool,
}

/// What is known of the function or class body that is being lowered.
#[derive(Default)]
struct Scope {
    globals: Vec<Symbol>,
    nonlocals: Vec<Symbol>,
    is_generator: bool,
    is_class: bool,
    is_comprehension: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a str, breaks: Vec<usize>, first_line: u32, class: Option<Symbol>) -> Self {
        Self {
            text,
            breaks,
            first_line,
            bodies: None,
            class,
            scope: Scope::default(),
            depth: 0,
            is_too_deep: false,
        }
    }

    pub fn with_bodies(self, source: &'a Arc<str>, bodies: &'a [Cut]) -> Self {
        Self {
            bodies: Some((source, bodies)),
            ..self
        }
    }

    pub fn line_at(&self, offset: TextSize) -> u32 {
        self.first_line + self.breaks.partition_point(|at| *at < offset.to_usize()) as u32
    }

    pub fn body(&mut self, statements: &[ast::Stmt]) -> Result<Body, String> {
        let (statements, scope) =
            self.within(Scope::default(), |lowering| lowering.block(statements));
        let body = Body {
            statements,
            is_generator: scope.is_generator,
        };
        if self.is_too_deep {
            Err("it is nested too deeply".to_owned())
        } else {
            Ok(body)
        }
    }

    fn within<T>(&mut self, scope: Scope, work: impl FnOnce(&mut Self) -> T) -> (T, Scope) {
        let outer = std::mem::replace(&mut self.scope, scope);
        (work(self), std::mem::replace(&mut self.scope, outer))
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.deeper_by(1, work)
    }

    /// For what becomes `levels` nodes within each other.
    fn deeper_by<T>(&mut self, levels: usize, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let outer = self.depth;
        self.depth = outer.saturating_add(levels.try_into().unwrap_or(u32::MAX));
        self.is_too_deep |= self.depth > DEEPEST;
        let result = (!self.is_too_deep).then(|| super::with_stack(|| work(self)));
        self.depth = outer;
        result
    }

    /// Within a class, `__name` stands for `_Class__name`.
    fn symbol(&self, name: &str) -> Symbol {
        match self
            .class
            .filter(|_| name.starts_with("__") && !name.ends_with("__"))
        {
            Some(class) => format!("_{}{name}", class.trim_start_matches('_')).into(),
            None => name.into(),
        }
    }

    fn name(&self, name: &str) -> Expr {
        match self.symbol(name) {
            name if self.scope.globals.contains(&name) => Expr::Global(name),
            name if self.scope.nonlocals.contains(&name) => Expr::Nonlocal(name),
            name => Expr::Name(name),
        }
    }
}

fn call<const N: usize>(callee: Expr, arguments: [Expr; N]) -> Expr {
    Expr::Call(Box::new(Call {
        callee,
        arguments: Arguments {
            positional: arguments.into(),
            ..Arguments::default()
        },
    }))
}

fn builtin<const N: usize>(name: &str, arguments: [Expr; N]) -> Expr {
    call(Expr::Builtin(name.into()), arguments)
}
