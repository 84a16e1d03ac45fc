//! From a source to its module, and from a function to its body.

use std::sync::{Arc, MutexGuard};

use ruff_python_ast as ast;
use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};

use super::ir::{Body, BodyText, Function, Module};
use super::lower::{LineNumbers, Lowering};
use super::memory::{self, Reservation, Turnstile};
use super::nesting;
use super::skeleton::{self, CutBody};
use crate::base::text::without_bom;

/// Ruff's tree takes up to 200 bytes for a token. No more than this is parsed at once: a module without the bodies of
/// its functions, or one body.
const MOST_TOKENS: usize = 1_000_000;
/// What is kept of a token once the tree is lowered.
const BYTES_PER_TOKEN: usize = 24;

/// Whether there is memory left for what would be kept of a source with this length.
pub fn check_room(length: usize) -> Result<(), String> {
    if memory::has_room_for(2 * length + length.min(MOST_TOKENS) * BYTES_PER_TOKEN) {
        return Ok(());
    }
    Err(memory::no_room())
}

fn has_too_many_tokens(text: &str) -> bool {
    if text.len() <= MOST_TOKENS {
        return false;
    }
    let mut lexer = lexer::lex(text, Mode::Module);
    let tokens = std::iter::repeat_with(|| lexer.next_token())
        .take_while(|token| *token != TokenKind::EndOfFile);
    tokens.take(MOST_TOKENS + 1).count() > MOST_TOKENS
}

/// Waits until there is memory for the text's tree, which must be gone before the result is dropped.
pub(super) fn admit(text: &str) -> Result<Option<MutexGuard<'static, ()>>, String> {
    static TREES: Turnstile = Turnstile::new();
    let turn = TREES.enter(text.len());
    if has_too_many_tokens(text) {
        return Err(
            "it is over the limit of 1,000,000 tokens outside functions, or in one".to_owned(),
        );
    }
    if nesting::is_too_nested(text) {
        return Err(nesting::TOO_NESTED.to_owned());
    }
    Ok(turn)
}

/// Parses `text`, whose first line has the number `first_line`, and hands the tree to `lower`. What that keeps is
/// added to `memory`.
fn with_tree<T>(
    text: &str,
    first_line: u32,
    memory: &Reservation,
    lower: impl FnOnce(&[ast::Stmt], Lowering) -> Result<T, String>,
) -> Result<T, String> {
    let _turn = admit(text)?;
    let lines = LineNumbers::new(text, first_line);
    let parsed = ruff_python_parser::parse_unchecked_source(text, ast::PySourceType::Python);
    let result = match parsed.errors().first() {
        Some(error) => {
            let line = lines.at(error.location.start());
            Err(format!("line {line} is not Python 3: {}", error.error))
        }
        None => lower(&parsed.syntax().body, Lowering::new(text, lines)),
    };
    if result.is_ok() {
        memory.grow_to(memory.bytes() + parsed.tokens().len() * BYTES_PER_TOKEN);
    }
    nesting::discard(parsed.into_syntax(), text.len());
    result
}

/// Parses a module, leaving the bodies of its functions for later where that can be done.
pub fn module(source: &str) -> Result<Module, String> {
    let source = without_bom(source);
    if let Some(skeleton) = skeleton::of(source)
        && let Ok(module) = module_from(&skeleton.text, &skeleton.cut_text, &skeleton.bodies)
    {
        return Ok(module);
    }
    module_from(source, "", &[])
}

/// `text` lacks the `bodies`, which lie in `cut_text`.
fn module_from(text: &str, cut_text: &str, bodies: &[CutBody]) -> Result<Module, String> {
    let memory = Reservation::of(text.len() + cut_text.len());
    let cut_text: Arc<str> = cut_text.into();
    let body = with_tree(text, 1, &memory, |statements, lowering| {
        lowering.with_cut_bodies(&cut_text, bodies).body(statements)
    })?;
    Ok(Module {
        body: body.statements,
        _memory: memory,
    })
}

impl Function {
    /// Parses the body the first time. `Err` says why it cannot be followed.
    pub fn body(&self) -> Result<&Body, &str> {
        let body = self
            .body
            .get_or_init(|| parse_body(self.text.as_ref().ok_or_else(String::new)?));
        body.as_ref().map_err(String::as_str)
    }
}

fn parse_body(body: &BodyText) -> Result<Body, String> {
    check_room(body.range.len())?;
    // The body is indented, so it needs a statement to stand under, in the place of its `def`.
    let text = ["if 1:\n", &body.source[body.range.clone()]].concat();
    let header_line = body.first_line - 1;
    with_tree(
        &text,
        header_line,
        &body.memory,
        |statements, lowering| match statements {
            [ast::Stmt::If(wrapper)] => lowering.in_class(body.class).body(&wrapper.body),
            _ => Err(format!(
                "the function at line {header_line} is not indented evenly"
            )),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::super::ir::{Expr, StmtKind};
    use super::module;

    #[test]
    fn a_body_is_parsed_when_it_is_asked_for_and_keeps_its_line_numbers() {
        let parsed = module(
            "'''Doc.\n'''\ndef good():\n    '''Doc.'''\n    yield 1\ndef bad():\n    print 'x'\n",
        )
        .unwrap();
        let bodies: Vec<_> = (parsed.body.iter())
            .map(|statement| match &statement.kind {
                StmtKind::Assign {
                    value: Expr::Function(function),
                    ..
                } => function.body(),
                other => panic!("{other:?}"),
            })
            .collect();
        assert_eq!(
            bodies[0].map(|body| (body.is_generator, body.statements[0].line)),
            Ok((true, 5))
        );
        assert!(bodies[1].unwrap_err().starts_with("line 7 is not Python 3"));
    }

    #[test]
    fn tokens_are_limited_and_not_bytes() {
        let table = format!("x = [{}]", "1,".repeat(500_001));
        assert!(module(&table).unwrap_err().contains("1,000,000 tokens"));
        assert!(module(&format!("x = '{table}'")).is_ok());
        assert!(module(&format!("def f():\n    {table}\n")).is_ok());
    }

    #[test]
    fn broken_and_bottomless_sources_are_refused() {
        assert!(
            module("x = 1\nprint 'two'\n")
                .unwrap_err()
                .starts_with("line 2 ")
        );
        assert_eq!(
            module(&format!("x = {}1", "-".repeat(500_000))).unwrap_err(),
            "it is nested too deeply"
        );
        let clauses = " for a in b".repeat(150);
        assert!(module(&format!("x = [[0{clauses}]{clauses}]")).is_ok());
        assert!(module(&format!("x = [[[0{clauses}]{clauses}]{clauses}]")).is_err());
    }
}
