//! Keeps deep syntax trees from overflowing the stack, both as they are parsed and as they are
//! dropped.

use std::cell::{Cell, RefCell};

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::transformer::{Transformer, walk_expr};
use ruff_python_ast::{Expr, ExprNoneLiteral, ModModule};
use ruff_python_parser::{Mode, lexer};

/// The tree of a source of up to this many bytes can be parsed and dropped by recursion.
const HARMLESS_LENGTH: usize = 20_000;
/// The parser recurses for brackets and for operators that group to the right, with kilobytes of
/// stack each time.
const DEEPEST_PARSE: usize = 5_000;
/// Lambdas as the defaults of lambdas, the one recursion for which the parser does not grow its stack.
const DEEPEST_LAMBDAS: usize = 16;
/// The depth of the pieces in which a tree is dropped.
const PIECE_DEPTH: u32 = 100;

/// The reason that is given for a source which nests beyond a limit.
pub const TOO_NESTED: &str = "it is nested too deeply";

pub fn is_too_nested(source: &str) -> bool {
    has_enough_to_nest(source) && tokens_nest_deeply(source)
}

/// Whether the source holds enough of what can nest to reach a limit at all. Few do, and counting
/// spares the others from being lexed twice. It must count all that `tokens_nest_deeply` does.
fn has_enough_to_nest(source: &str) -> bool {
    if occurrences(source, "lambda") > DEEPEST_LAMBDAS {
        return true;
    }
    if source.len() <= HARMLESS_LENGTH {
        return false;
    }
    let signs = source
        .bytes()
        .filter(|byte| matches!(byte, b'(' | b'[' | b'{' | b'-' | b'+' | b'~' | b'*'));
    let keywords =
        ["lambda", "not", "await", "yield", "else"].map(|word| occurrences(source, word));
    signs.count() + keywords.iter().sum::<usize>() >= DEEPEST_PARSE
}

fn occurrences(source: &str, word: &str) -> usize {
    memchr::memmem::find_iter(source.as_bytes(), word).count()
}

fn tokens_nest_deeply(source: &str) -> bool {
    use TokenKind as T;
    let mut lexer = lexer::lex(source, Mode::Module);
    let mut depth = 0;
    // The depth just inside each open bracket.
    let mut brackets = Vec::new();
    // For each lambda whose parameters have not ended, how many brackets were open at its start.
    let mut lambdas = Vec::new();
    while depth < DEEPEST_PARSE && lambdas.len() <= DEEPEST_LAMBDAS {
        let in_parameters = lambdas.last() == Some(&brackets.len());
        match lexer.next_token() {
            T::EndOfFile => return false,
            T::Lpar | T::Lsqb | T::Lbrace => {
                depth += 1;
                brackets.push(depth);
            }
            T::Rpar | T::Rsqb | T::Rbrace => {
                depth = brackets.pop().map_or(depth, |inside| inside - 1)
            }
            T::Comma | T::Newline if !in_parameters => {
                depth = brackets.last().copied().unwrap_or(0)
            }
            T::Lambda => {
                depth += 1;
                lambdas.push(brackets.len());
            }
            T::Colon if in_parameters => {
                lambdas.pop();
            }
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

/// Drops a tree piece by piece: a chain such as `a.f(b, c).f(b, c)` is as deep as it is long.
pub fn discard(mut module: ModModule, source_length: usize) {
    if source_length <= HARMLESS_LENGTH {
        return;
    }
    let cutter = Cutter::default();
    for statement in &mut module.body {
        cutter.visit_stmt(statement);
    }
    while let Some(mut piece) = cutter.take_piece() {
        cutter.visit_expr(&mut piece);
    }
}

/// Cuts off the subtrees that lie deeper than `PIECE_DEPTH`.
#[derive(Default)]
struct Cutter {
    depth: Cell<u32>,
    pieces: RefCell<Vec<Expr>>,
}

impl Cutter {
    fn take_piece(&self) -> Option<Expr> {
        self.pieces.borrow_mut().pop()
    }
}

impl Transformer for Cutter {
    fn visit_expr(&self, expr: &mut Expr) {
        let depth = self.depth.get();
        if depth < PIECE_DEPTH {
            self.depth.set(depth + 1);
            walk_expr(self, expr);
            self.depth.set(depth);
        } else {
            let piece = std::mem::replace(expr, Expr::NoneLiteral(ExprNoneLiteral::default()));
            self.pieces.borrow_mut().push(piece);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_too_nested;

    #[test]
    fn each_kind_of_nesting_is_found_unless_it_is_in_a_string() {
        for opening in [
            "(",
            "[",
            "{",
            "-",
            "+",
            "~",
            "a**",
            "not ",
            "await ",
            "yield ",
            "a if b else ",
        ] {
            let nested = opening.repeat(30_000 / opening.len().min(5));
            assert!(is_too_nested(&nested), "{opening}");
            assert!(!is_too_nested(&format!("x = '{nested}'")), "{opening}");
        }
    }

    #[test]
    fn lambdas_count_only_within_the_parameters_of_others() {
        assert!(is_too_nested(&"lambda a={1: 1}, b=".repeat(20)));
        assert!(!is_too_nested(&format!(
            "[{}]",
            "lambda a, b=lambda: 1: a, ".repeat(10_000)
        )));
    }
}
