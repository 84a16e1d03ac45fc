//! From a source to its module, and from a function to its body.

use std::ops::Range;
use std::sync::Arc;

use ruff_python_ast as ast;

use super::ir::{Body, Function, Module, Symbol};
use super::lower::Lowering;
use super::{nesting, skeleton};

/// Parses `text`, whose first line has the number `first_line`, and hands the tree to `lower`.
fn with_tree<T>(
    text: &str,
    first_line: u32,
    lower: impl FnOnce(&[ast::Stmt], Vec<usize>) -> Result<T, String>,
) -> Result<T, String> {
    if nesting::is_too_nested(text) {
        return Err("it is nested too deeply".to_owned());
    }
    let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let parsed = ruff_python_parser::parse_unchecked_source(text, ast::PySourceType::Python);
    let result = match parsed.errors().first() {
        Some(error) => {
            let line = first_line
                + breaks.partition_point(|at| *at < error.location.start().to_usize()) as u32;
            Err(format!("line {line} is not Python 3: {}", error.error))
        }
        None => lower(&parsed.syntax().body, breaks),
    };
    nesting::discard(parsed.into_syntax(), text.len());
    result
}

pub fn module(source: &str) -> Result<Module, String> {
    let source: Arc<str> = crate::base::text::without_bom(source).into();
    let lower = |text: &str, bodies: &[(u32, Range<usize>)]| {
        with_tree(text, 1, |statements, breaks| {
            let mut lowering = Lowering::new(text, breaks, 1, None).with_bodies(&source, bodies);
            Ok(Module {
                body: lowering.body(statements)?.statements,
            })
        })
    };
    let quick =
        skeleton::of(&source).and_then(|skeleton| lower(&skeleton.text, &skeleton.bodies).ok());
    quick.map_or_else(|| lower(&source, &[]), Ok)
}

impl Function {
    /// `Err` says why it cannot be followed.
    pub fn body(&self) -> Result<&Body, &str> {
        let parse = || {
            let own = self.text.as_ref().ok_or_else(String::new)?;
            // The body is indented, so it needs a statement to stand under.
            let text = ["if 1:\n", &own.source[own.range.clone()]].concat();
            body_of(&text, own.first_line - 1, own.class)
        };
        self.body
            .get_or_init(parse)
            .as_ref()
            .map_err(String::as_str)
    }
}

fn body_of(text: &str, first_line: u32, class: Option<Symbol>) -> Result<Body, String> {
    with_tree(text, first_line, |statements, breaks| match statements {
        [ast::Stmt::If(wrapper)] => {
            Lowering::new(text, breaks, first_line, class).body(&wrapper.body)
        }
        _ => Err(format!(
            "the function at line {first_line} is not indented evenly"
        )),
    })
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
