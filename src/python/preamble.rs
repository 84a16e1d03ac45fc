//! Where a line can be put at the top of a module.

use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::{PySourceType, Stmt};
use ruff_text_size::Ranged;

use super::{nesting, parse};
use crate::base::text::without_bom;

/// How many lines must stay at the top: opening comments, the docstring, the `__future__` imports,
/// and all that shares a logical line with them. `None` where the source does not parse, or the
/// place is not after a line feed.
pub fn lines(source: &str) -> Option<u32> {
    let source = without_bom(source);
    let _turn = parse::admit(source).ok()?;
    let parsed = ruff_python_parser::parse_unchecked_source(source, PySourceType::Python);
    let end = if parsed.errors().is_empty() {
        end(&parsed.syntax().body, parsed.tokens())
    } else {
        None
    };
    nesting::discard(parsed.into_syntax(), source.len());
    let head = source.get(..end?.min(source.len()))?;
    // Python also ends a line at a lone carriage return. The tools that insert the line do not.
    if head.ends_with('\r') {
        return None;
    }
    head.lines().count().try_into().ok()
}

/// The offset of the first line after the preamble, or `usize::MAX` if there is nothing else.
fn end(statements: &[Stmt], tokens: &[Token]) -> Option<usize> {
    if statements.is_empty() {
        return Some(usize::MAX);
    }
    let preamble = statements
        .iter()
        .enumerate()
        .take_while(|(index, statement)| must_lead(*index, statement));
    if let Some((_, last)) = preamble.last() {
        let newline = tokens
            .iter()
            .find(|token| token.kind() == TokenKind::Newline && token.start() >= last.end())?;
        return Some(newline.end().to_usize());
    }
    let opening = tokens.iter().take_while(|token| token.kind().is_trivia());
    let last_break = opening
        .filter(|token| token.kind() == TokenKind::NonLogicalNewline)
        .last();
    Some(last_break.map_or(0, |token| token.end().to_usize()))
}

fn must_lead(index: usize, statement: &Stmt) -> bool {
    match statement {
        Stmt::Expr(expression) => index == 0 && expression.value.is_string_literal_expr(),
        Stmt::ImportFrom(from) => from
            .module
            .as_ref()
            .is_some_and(|module| module == "__future__"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::lines;

    #[test]
    fn the_preamble_ends_with_a_logical_line() {
        let cases = [
            ("", Some(0)),
            ("x = 1\n", Some(0)),
            ("'doc'", Some(1)),
            ("# only a comment", Some(1)),
            ("'''Doc.\n'''\nx = 1\n", Some(2)),
            ("\n# coding: latin-1\n@wrap\ndef f(): pass\n", Some(2)),
            (
                "from __future__ import annotations; x = (1,\n2)\ny = 3\n",
                Some(2),
            ),
            ("'doc'; x = '''\n\n'''  # note\r\ny = 3\r\n", Some(3)),
            ("'doc' \\\n; x = 1\ny = 2\n", Some(2)),
            (
                "'doc'\n\nfrom __future__ import (\n    annotations,\n)\nx = 1\n",
                Some(5),
            ),
            ("# note\rx = (1,\n2)\n", None),
            ("print 'x'\n", None),
        ];
        for (source, expected) in cases {
            assert_eq!(lines(source), expected, "{source:?}");
        }
    }
}
