//! Keeps deep syntax trees from overflowing the stack.

use std::cell::{Cell, RefCell};

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::transformer::{Transformer, walk_expr};
use ruff_python_ast::{Expr, ExprNoneLiteral, ModModule};

/// A tree of this depth can be dropped by recursion.
const MOST: usize = 20_000;
/// Lambdas as the defaults of lambdas, the one recursion for which the parser does not grow its stack.
const MOST_DEFAULTS: usize = 16;

/// The parser recurses for brackets and for operators that group to the right, with kilobytes of stack each time.
pub fn is_too_nested(source: &str) -> bool {
    let has_many_lambdas = || {
        memchr::memmem::find_iter(source.as_bytes(), "lambda")
            .nth(MOST_DEFAULTS)
            .is_some()
    };
    if source.len() > 100 << 10 || has_many_lambdas() {
        tokens_nest_deeply(source)
    } else {
        bytes_nest_deeply(source)
    }
}

fn tokens_nest_deeply(source: &str) -> bool {
    use TokenKind as T;
    let mut lexer = ruff_python_parser::lexer::lex(source, ruff_python_parser::Mode::Module);
    // The depth at each open bracket, and how many were open at each lambda whose parameters have not ended.
    let (mut open, mut lambdas, mut depth) = (Vec::new(), Vec::new(), 0);
    while depth < MOST / 4 && lambdas.len() <= MOST_DEFAULTS {
        let in_parameters = lambdas.last() == Some(&open.len());
        match lexer.next_token() {
            T::EndOfFile => return false,
            T::Lpar | T::Lsqb | T::Lbrace => {
                depth += 1;
                open.push(depth);
            }
            T::Rpar | T::Rsqb | T::Rbrace => depth = open.pop().map_or(depth, |inside| inside - 1),
            T::Comma | T::Newline if !in_parameters => depth = open.last().copied().unwrap_or(0),
            T::Lambda => {
                depth += 1;
                lambdas.push(open.len());
            }
            T::Colon if in_parameters => drop(lambdas.pop()),
            T::Minus
            | T::Plus
            | T::Tilde
            | T::Not
            | T::Await
            | T::Yield
            | T::Star
            | T::DoubleStar
            | T::Else => depth += 1,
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
    module
        .body
        .iter_mut()
        .for_each(|statement| cutter.visit_stmt(statement));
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
            self.pieces.borrow_mut().push(std::mem::replace(
                expr,
                Expr::NoneLiteral(ExprNoneLiteral::default()),
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_too_nested;

    #[test]
    fn lambdas_count_only_within_the_parameters_of_others() {
        assert!(is_too_nested(&"lambda a={1: 1}, b=".repeat(20)));
        assert!(!is_too_nested(&format!(
            "[{}]",
            "lambda a, b=lambda: 1: a, ".repeat(10_000)
        )));
    }
}
