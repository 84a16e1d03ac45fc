//! Python's syntax, reduced to the forms that the interpreter tells apart.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use ustr::Ustr as Symbol;

use super::memory::Reservation;

pub type Block = Box<[Stmt]>;

/// The variable of the loop that `yield from` becomes.
pub const DELEGATED_ITEM: &str = ".item";

#[derive(Debug, Default)]
pub struct Module {
    pub body: Block,
    pub(super) _memory: Reservation,
}

#[derive(Debug)]
pub struct Stmt {
    pub line: u32,
    pub kind: StmtKind,
}

#[derive(Debug)]
pub enum StmtKind {
    /// `import a.b` binds the package `a`, and `import a.b as c` the module itself.
    Import {
        module: Symbol,
        target: Expr,
        binds_package: bool,
    },
    /// Without names it is `from module import *`.
    From {
        level: u32,
        module: Symbol,
        names: Box<[(Symbol, Expr)]>,
    },
    Assign {
        targets: Box<[Expr]>,
        value: Expr,
    },
    Update(Box<Update>),
    Delete(Expr),
    Expr(Expr),
    /// A `yield` that is a whole statement or the whole right side of one. Only here can a
    /// generator pause.
    Yield {
        target: Option<Box<Expr>>,
        value: Expr,
    },
    If(Box<If>),
    Loop(Box<Loop>),
    Try(Box<Try>),
    With(Box<With>),
    Return(Expr),
    Raise(Option<Expr>),
    Break,
    Continue,
}

/// `target += operand`, and the same with other operators.
#[derive(Debug)]
pub struct Update {
    pub target: Expr,
    pub operator: Operator,
    pub operand: Expr,
}

#[derive(Debug)]
pub struct If {
    pub test: Expr,
    pub then: Block,
    pub otherwise: Block,
}

/// A `for` has a target, and its head gives the items; the head of a `while` is its condition.
#[derive(Debug)]
pub struct Loop {
    pub target: Option<Expr>,
    pub head: Expr,
    pub body: Block,
    pub otherwise: Block,
}

#[derive(Debug)]
pub struct Try {
    pub body: Block,
    pub handlers: Box<[Handler]>,
    pub otherwise: Block,
    pub finally: Block,
}

#[derive(Debug)]
pub struct Handler {
    /// `None` for a bare `except`.
    pub classes: Option<Expr>,
    pub target: Option<Expr>,
    pub body: Block,
}

#[derive(Debug)]
pub struct With {
    pub manager: Expr,
    pub target: Option<Expr>,
    pub body: Block,
}

#[derive(Debug)]
pub enum Expr {
    /// What the interpreter does not model, such as a complex number.
    Unknown,
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Symbol),
    Bytes(Symbol),
    /// An f-string.
    Join(Box<[Expr]>),
    Name(Symbol),
    /// A name that its function declares `global` or `nonlocal`.
    Global(Symbol),
    Nonlocal(Symbol),
    /// A built-in that the lowering itself calls, whatever the module binds to its name.
    Builtin(Symbol),
    Attribute(Box<Expr>, Symbol),
    /// The container, and the index.
    Index(Box<[Expr; 2]>),
    /// The value, and the start, end and step of the slice.
    Slice(Box<[Expr; 4]>),
    Sequence(SequenceKind, Box<[Expr]>),
    /// `*items`.
    Spread(Box<Expr>),
    /// A pair without a key is `**value`.
    Dict(Box<[(Option<Expr>, Expr)]>),
    Call(Box<Call>),
    /// The decorator, and what it is applied to.
    Decorate(Box<[Expr; 2]>),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Binary(Operator, Box<[Expr; 2]>),
    /// The test, then the value if it holds, and if it does not.
    Choice(Box<[Expr; 3]>),
    /// `target := value`.
    Bind(Box<[Expr; 2]>),
    /// A `yield` inside a larger expression.
    Yield(Box<Expr>),
    Function(Arc<Function>),
    Class(Box<Class>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceKind {
    List,
    Tuple,
    Set,
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub positional: Box<[Expr]>,
    /// One without a name is `**value`.
    pub keywords: Box<[(Option<Symbol>, Expr)]>,
}

#[derive(Debug)]
pub struct Call {
    pub callee: Expr,
    pub arguments: Arguments,
}

#[derive(Debug)]
pub struct Class {
    pub name: Symbol,
    pub arguments: Arguments,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    MatrixMultiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    ShiftLeft,
    ShiftRight,
    BitOr,
    BitAnd,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Is,
    In,
}

#[derive(Debug)]
pub struct Function {
    pub name: Symbol,
    /// With their defaults; those from `positional` on are keyword-only.
    pub parameters: Box<[(Symbol, Option<Expr>)]>,
    pub positional: usize,
    /// How many of the first parameters no keyword can name.
    pub positional_only: usize,
    /// `*args` and `**kwargs`.
    pub rest: Option<Symbol>,
    pub named_rest: Option<Symbol>,
    pub is_async: bool,
    /// Most functions are never called, so the body stays text until one is.
    pub(super) text: Option<BodyText>,
    pub(super) body: OnceLock<Result<Body, String>>,
}

#[derive(Debug)]
pub(super) struct BodyText {
    pub source: Arc<str>,
    pub range: Range<usize>,
    pub first_line: u32,
    /// The class whose private names it uses.
    pub class: Option<Symbol>,
    /// What the body takes once it is parsed.
    pub memory: Reservation,
}

#[derive(Debug)]
pub struct Body {
    pub statements: Block,
    pub is_generator: bool,
    /// The variables that it assigns, which hide those of the same name outside it.
    pub assigned: Box<[Symbol]>,
}

impl Module {
    /// The pairs of strings in the dictionary that is assigned to `variable`.
    pub fn table(&self, variable: &str) -> Vec<(&'static str, &'static str)> {
        let mut strings = Vec::new();
        for statement in &self.body {
            if let StmtKind::Assign {
                targets,
                value: Expr::Dict(pairs),
            } = &statement.kind
                && matches!(targets[..], [Expr::Name(name)] if name == variable)
            {
                for pair in pairs {
                    if let (Some(Expr::Str(key)), Expr::Str(value)) = pair {
                        strings.push((key.as_str(), value.as_str()));
                    }
                }
            }
        }
        strings
    }

    /// The string that follows the string `key` in a top-level table.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let mut strings = Vec::new();
        for statement in &self.body {
            if let StmtKind::Assign { value, .. } = &statement.kind {
                collect_strings(value, &mut strings);
            }
        }
        let place = strings.iter().position(|text| *text == key)?;
        strings.get(place + 1).copied()
    }
}

/// Adds the string literals of nested containers and calls, in the order of the source.
fn collect_strings(expr: &Expr, out: &mut Vec<&'static str>) {
    match expr {
        Expr::Str(text) => out.push(text.as_str()),
        Expr::Sequence(_, items) => {
            for item in items {
                collect_strings(item, out);
            }
        }
        Expr::Call(call) => {
            for argument in &call.arguments.positional {
                collect_strings(argument, out);
            }
        }
        Expr::Dict(pairs) => {
            for (key, value) in pairs {
                if let Some(key) = key {
                    collect_strings(key, out);
                }
                collect_strings(value, out);
            }
        }
        _ => {}
    }
}
