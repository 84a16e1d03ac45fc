//! Keeps deep syntax trees from overflowing the stack.

use std::cell::{Cell, RefCell};

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::transformer::{Transformer, walk_expr};
use ruff_python_ast::{Expr, ExprNoneLiteral, ModModule};

/// A tree of this depth can be dropped by recursion.
const MOST: usize = 20_000;

/// The parser recurses for brackets and for operators that group to the right, with kilobytes of stack each time.
pub fn is_too_nested(source: &str) -> bool {
    if source.len() > 100 << 10 { tokens_nest_deeply(source) } else { bytes_nest_deeply(source) }
}

fn tokens_nest_deeply(source: &str) -> bool {
    use TokenKind as T;
    let mut lexer = ruff_python_parser::lexer::lex(source, ruff_python_parser::Mode::Module);
    // The depth at each open bracket. A comma returns to the last, unless it stands among a lambda's parameters.
    let (mut open, mut depth, mut in_parameters) = (Vec::new(), 0, false);
    while depth < MOST / 4 {
        match lexer.next_token() {
            T::EndOfFile => return false,
            T::Lpar | T::Lsqb | T::Lbrace => {
                depth += 1;
                open.push(depth);
            }
            T::Rpar | T::Rsqb | T::Rbrace => depth = open.pop().map_or(depth, |inside| inside - 1),
            T::Comma | T::Newline if !in_parameters => depth = open.last().copied().unwrap_or(0),
            T::Lambda => (depth, in_parameters) = (depth + 1, true),
            T::Colon => in_parameters = false,
            T::Minus | T::Plus | T::Tilde | T::Not | T::Await | T::Yield | T::Star | T::DoubleStar | T::Else => {
                depth += 1
            }
            _ => {}
        }
    }
    true
}

/// Quicker, and misled by strings, which does no harm in a source too short to nest much deeper.
fn bytes_nest_deeply(source: &str) -> bool {
    let (mut brackets, mut tokens) = (0usize, 0usize);
    source.len() > MOST
        && source.bytes().any(|byte| {
            match byte {
                b',' => tokens = 0,
                b'\n' if brackets == 0 => tokens = 0,
                b'(' | b'[' | b'{' => brackets += 1,
                b')' | b']' | b'}' => (brackets, tokens) = (brackets.saturating_sub(1), tokens + 1),
                _ => tokens += usize::from(!byte.is_ascii_alphanumeric()),
            }
            brackets > MOST / 10 || tokens > MOST
        })
}

/// Drops a tree piece by piece: a chain such as `a.f(b, c).f(b, c)` is as deep as it is long.
pub fn discard(mut module: ModModule, source_length: usize) {
    if source_length <= MOST {
        return;
    }
    let cutter = Cutter::default();
    module.body.iter_mut().for_each(|statement| cutter.visit_stmt(statement));
    let next = || cutter.pieces.borrow_mut().pop();
    while let Some(mut piece) = next() {
        cutter.visit_expr(&mut piece);
    }
}

#[derive(Default)]
struct Cutter {
    depth: Cell<u32>,
    pieces: RefCell<Vec<Expr>>,
}

impl Transformer for Cutter {
    fn visit_expr(&self, expr: &mut Expr) {
        let depth = self.depth.get();
        if depth < 100 {
            self.depth.set(depth + 1);
            walk_expr(self, expr);
            self.depth.set(depth);
        } else {
            self.pieces.borrow_mut().push(std::mem::replace(expr, Expr::NoneLiteral(ExprNoneLiteral::default())));
        }
    }
}
