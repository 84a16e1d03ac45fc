//! From Ruff's syntax tree to the interpreter's.
//!
//! The lowering's helper variables have names that start with a dot, which no source can write.

mod definitions;
mod expressions;
mod patterns;
mod statements;

use std::sync::Arc;

use ruff_python_ast as ast;
use ruff_text_size::TextSize;

use super::ir::{Arguments, Block, Body, Call, Expr, If, Loop, Stmt, StmtKind, Symbol};
use super::nesting::TOO_NESTED;
use super::skeleton::CutBody;

/// Blocks and expressions within each other. Python's own compiler gives up near 200 brackets and 100 blocks, and each
/// `elif`, `+` or `.` counts as a level here.
const DEEPEST: u32 = 400;
/// A function's own variables are searched one by one, so only so many are listed.
const MOST_ASSIGNED: usize = 64;

/// Gives the line of an offset in a text.
pub struct LineNumbers {
    /// The offset of each line break.
    breaks: Vec<usize>,
    first_line: u32,
}

impl LineNumbers {
    pub fn new(text: &str, first_line: u32) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self { breaks, first_line }
    }

    pub fn at(&self, offset: TextSize) -> u32 {
        self.first_line + self.breaks.partition_point(|at| *at < offset.to_usize()) as u32
    }
}

pub struct Lowering<'a> {
    text: &'a str,
    lines: LineNumbers,
    /// The whole source, if `text` is its skeleton.
    source: Option<&'a Arc<str>>,
    cut_bodies: &'a [CutBody],
    /// The innermost class, which gives private names their prefix.
    class: Option<Symbol>,
    scope: LexicalScope,
    depth: u32,
    is_too_deep: bool,
}

/// What is known of the function or class body that is being lowered.
#[derive(Default)]
struct LexicalScope {
    globals: Vec<Symbol>,
    nonlocals: Vec<Symbol>,
    assigned: Vec<Symbol>,
    is_generator: bool,
    is_class: bool,
    is_comprehension: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a str, lines: LineNumbers) -> Self {
        Self {
            text,
            lines,
            source: None,
            cut_bodies: &[],
            class: None,
            scope: LexicalScope::default(),
            depth: 0,
            is_too_deep: false,
        }
    }

    pub fn with_cut_bodies(self, source: &'a Arc<str>, cut_bodies: &'a [CutBody]) -> Self {
        Self {
            source: Some(source),
            cut_bodies,
            ..self
        }
    }

    pub fn in_class(self, class: Option<Symbol>) -> Self {
        Self { class, ..self }
    }

    /// Lowers the body of a module or a function.
    pub fn body(&mut self, statements: &[ast::Stmt]) -> Result<Body, String> {
        let body = self.within(LexicalScope::default(), |lowering| {
            let statements = lowering.block(statements);
            Body {
                statements,
                is_generator: lowering.scope.is_generator,
                assigned: std::mem::take(&mut lowering.scope.assigned).into(),
            }
        });
        if self.is_too_deep {
            return Err(TOO_NESTED.to_owned());
        }
        Ok(body)
    }

    fn within<T>(&mut self, scope: LexicalScope, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.deeper_by(1, work)
    }

    /// Runs `work` for what becomes `levels` nodes within each other. Once anything has gone past
    /// [`DEEPEST`], it gives `None`, and the whole body is refused.
    fn deeper_by<T>(&mut self, levels: usize, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let outer = self.depth;
        let inner = outer.saturating_add(levels.try_into().unwrap_or(u32::MAX));
        self.is_too_deep |= inner > DEEPEST;
        if self.is_too_deep {
            return None;
        }
        self.depth = inner;
        let result = super::with_stack(|| work(self));
        self.depth = outer;
        Some(result)
    }

    /// Within a class, `__name` stands for `_Class__name`.
    fn symbol(&self, name: &str) -> Symbol {
        let is_private = name.starts_with("__") && !name.ends_with("__");
        match self.class {
            Some(class) if is_private => format!("_{}{name}", class.trim_start_matches('_')).into(),
            _ => name.into(),
        }
    }

    /// A name that is assigned to or deleted.
    fn target(&mut self, name: &str) -> Expr {
        let target = self.name(name);
        if let Expr::Name(name) = target
            && self.scope.assigned.len() < MOST_ASSIGNED
            && !self.scope.assigned.contains(&name)
        {
            self.scope.assigned.push(name);
        }
        target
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

/// A call of a built-in, whatever the module binds to its name.
fn builtin<const N: usize>(name: &str, arguments: [Expr; N]) -> Expr {
    call(Expr::Builtin(name.into()), arguments)
}

fn assign(target: Expr, value: Expr) -> StmtKind {
    StmtKind::Assign {
        targets: [target].into(),
        value,
    }
}

fn branch(test: Expr, then: Block, otherwise: Block) -> StmtKind {
    StmtKind::If(Box::new(If {
        test,
        then,
        otherwise,
    }))
}

fn for_loop(target: Expr, head: Expr, body: Block) -> StmtKind {
    StmtKind::Loop(Box::new(Loop {
        target: Some(target),
        head,
        body,
        otherwise: Block::default(),
    }))
}

/// A block of one statement.
fn single(line: u32, kind: StmtKind) -> Block {
    Block::from([Stmt { line, kind }])
}
