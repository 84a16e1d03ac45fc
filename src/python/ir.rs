//! The outline of a module: its imports, its control flow, and the expressions that could name a library.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub body: Vec<Stmt>,
    /// How many lines must stay at the top: opening comments, the docstring and `__future__` imports.
    pub preamble_lines: u32,
    /// `None` for a function that can have nothing to do with loading.
    pub functions: Vec<Option<Function>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// With their defaults.
    pub parameters: Vec<(String, Option<Expr>)>,
    /// `*args`, and how many parameters come before it.
    pub rest: Option<(String, usize)>,
    pub body: Vec<Stmt>,
    /// Whether its own text speaks of loading a library.
    pub loads: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Stmt {
    Import {
        module: String,
        alias: Option<String>,
    },
    From {
        level: u32,
        module: String,
        names: Vec<(String, Option<String>)>,
    },
    Assign {
        target: Expr,
        value: Expr,
    },
    Expr(Expr),
    If {
        test: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    For {
        target: Expr,
        items: Expr,
        body: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    Try {
        body: Vec<Stmt>,
        handlers: Vec<Handler>,
        otherwise: Vec<Stmt>,
        finally: Vec<Stmt>,
    },
    /// An index into [`Module::functions`].
    Def(u32),
    Global(Vec<String>),
    Return(Expr),
    Raise(Option<Expr>),
    Break,
    Continue,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Handler {
    /// Empty for a bare `except`.
    pub classes: Vec<String>,
    pub name: Option<String>,
    pub body: Vec<Stmt>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Expr {
    Unknown,
    None,
    Bool(bool),
    Int(i64),
    Str(String),
    /// An f-string.
    Join(Vec<Expr>),
    Name(String),
    Attribute(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    /// The value, and the bounds of the slice.
    Slice(Box<[Expr; 3]>),
    /// A list, tuple or set.
    List(Vec<Expr>),
    Spread(Box<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Call(Box<Call>),
    Not(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// The test, then the value if it holds, and if it does not.
    Choice(Box<[Expr; 3]>),
    /// The element, the loop's target, its items and the condition.
    Comprehension(Box<[Expr; 4]>),
    /// `target := value`.
    Bind(Box<[Expr; 2]>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub callee: Expr,
    pub arguments: Vec<Expr>,
    pub keywords: Vec<(String, Expr)>,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    And,
    Or,
    Add,
    Divide,
    Modulo,
    BitOr,
    Equal,
    Less,
    Greater,
    In,
}

impl Module {
    /// The string that follows the string `key` in a top-level table.
    pub fn setting(&self, key: &str) -> Option<&str> {
        fn strings<'a>(expr: &'a Expr, out: &mut Vec<&'a str>) {
            match expr {
                Expr::Str(text) => out.push(text),
                Expr::List(items) => items.iter().for_each(|item| strings(item, out)),
                Expr::Call(call) => call.arguments.iter().for_each(|item| strings(item, out)),
                Expr::Dict(pairs) => {
                    pairs.iter().flat_map(|(key, value)| [key, value]).for_each(|item| strings(item, out))
                }
                _ => {}
            }
        }
        let mut all = Vec::new();
        for statement in &self.body {
            if let Stmt::Assign { value, .. } = statement {
                strings(value, &mut all);
            }
        }
        all.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1])
    }
}
