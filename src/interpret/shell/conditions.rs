//! `test`, `[`, `[[` and patterns. `None` is a result that is not known.

use brush_parser::ast::{
    BinaryPredicate as Binary, ExtendedTestExpr, TestExpr, UnaryPredicate as Unary,
};

use super::UNKNOWN;
use super::state::{Shell, is_known};
use crate::base::paths;
use crate::tree::{EXECUTE, Node, NodeKind, READ};

/// The parser backtracks at each parenthesis and negation.
const MOST_WORDS: usize = 32;

/// What a container runtime fills or mounts.
pub fn is_made_at_run_time(path: &str) -> bool {
    matches!(
        paths::components(path).next(),
        Some("proc" | "sys" | "dev" | "run" | ".dockerenv")
    )
}

fn both(first: Option<bool>, second: Option<bool>) -> Option<bool> {
    if first == Some(false) || second == Some(false) {
        Some(false)
    } else {
        first.and(second)
    }
}

fn either(first: Option<bool>, second: Option<bool>) -> Option<bool> {
    both(first.map(|own| !own), second.map(|own| !own)).map(|neither| !neither)
}

fn is_empty(text: &str) -> Option<bool> {
    if text.chars().any(|c| c != UNKNOWN) {
        Some(false)
    } else {
        text.is_empty().then_some(true)
    }
}

impl Shell<'_> {
    pub fn exists(&self, path: &str, is_so: impl Fn(&Node) -> bool) -> Option<bool> {
        let absolute = self.state.absolute(path);
        match self.system.surroundings.files().node(&absolute) {
            _ if path.is_empty() => Some(false),
            Some(node) => Some(is_so(node)),
            None => {
                (is_known(&absolute) && !is_made_at_run_time(&absolute) && !self.may_have_written)
                    .then_some(false)
            }
        }
    }

    fn unary(&self, predicate: &Unary, operand: &str) -> Option<bool> {
        let (files, path) = (
            self.system.surroundings.files(),
            self.state.absolute(operand),
        );
        let may = |wanted| self.denial(&path, wanted).is_none();
        match predicate {
            Unary::StringHasZeroLength => is_empty(operand),
            Unary::StringHasNonZeroLength => is_empty(operand).map(|is_empty| !is_empty),
            Unary::ShellVariableIsSetAndAssigned => Some(self.state.get(operand).is_some()),
            Unary::FileExists => self.exists(operand, |_| true),
            Unary::FileExistsAndIsDir => self.exists(operand, Node::is_folder),
            Unary::FileExistsAndIsRegularFile => self.exists(operand, |node| node.file().is_some()),
            Unary::FileExistsAndIsReadable => self.exists(operand, |_| may(READ)),
            Unary::FileExistsAndIsNotZeroLength => {
                self.exists(operand, |node| node.file().is_none_or(|file| file.size > 0))
            }
            Unary::FileExistsAndIsExecutable => self.exists(operand, |node| {
                node.file().is_none_or(|file| file.is_executable()) && may(EXECUTE)
            }),
            Unary::FileExistsAndIsSymlink => is_known(&path).then(|| {
                files
                    .entry(&path)
                    .is_some_and(|own| matches!(own.node.kind, NodeKind::Link(_)))
            }),
            Unary::FdIsOpenTerminal
            | Unary::ShellOptionEnabled
            | Unary::ShellVariableIsSetAndNameRef => None,
            _ => self.exists(operand, |_| true).filter(|exists| !exists),
        }
    }

    fn binary(predicate: &Binary, left: &str, right: &str) -> Option<bool> {
        let order = || {
            Some(
                left.trim()
                    .parse::<i64>()
                    .ok()?
                    .cmp(&right.trim().parse().ok()?),
            )
        };
        let is_equal = (is_known(left) && is_known(right)).then_some(left == right);
        match predicate {
            Binary::StringExactlyMatchesString | Binary::StringExactlyMatchesPattern => is_equal,
            Binary::StringDoesNotExactlyMatchString | Binary::StringDoesNotExactlyMatchPattern => {
                is_equal.map(|own| !own)
            }
            Binary::ArithmeticEqualTo => order().map(|own| own.is_eq()),
            Binary::ArithmeticNotEqualTo => order().map(|own| own.is_ne()),
            Binary::ArithmeticLessThan => order().map(|own| own.is_lt()),
            Binary::ArithmeticLessThanOrEqualTo => order().map(|own| own.is_le()),
            Binary::ArithmeticGreaterThan => order().map(|own| own.is_gt()),
            Binary::ArithmeticGreaterThanOrEqualTo => order().map(|own| own.is_ge()),
            _ => None,
        }
    }

    pub fn test(&self, words: &[String]) -> Option<bool> {
        let is_small =
            words.len() <= MOST_WORDS && words.iter().filter(|word| *word == "(").count() <= 4;
        self.evaluate(&is_small.then(|| brush_parser::test_command::parse(words).ok())??)
    }

    fn evaluate(&self, test: &TestExpr) -> Option<bool> {
        match test {
            TestExpr::False => Some(false),
            TestExpr::Literal(text) => is_empty(text).map(|is_empty| !is_empty),
            TestExpr::And(first, second) => both(self.evaluate(first), self.evaluate(second)),
            TestExpr::Or(first, second) => either(self.evaluate(first), self.evaluate(second)),
            TestExpr::Not(inner) => self.evaluate(inner).map(|holds| !holds),
            TestExpr::Parenthesized(inner) => self.evaluate(inner),
            TestExpr::UnaryTest(predicate, operand) => self.unary(predicate, operand),
            TestExpr::BinaryTest(predicate, left, right) => Self::binary(predicate, left, right),
        }
    }

    pub fn extended_test(&mut self, test: &ExtendedTestExpr) -> Option<bool> {
        match test {
            ExtendedTestExpr::And(first, second) => {
                both(self.extended_test(first), self.extended_test(second))
            }
            ExtendedTestExpr::Or(first, second) => {
                either(self.extended_test(first), self.extended_test(second))
            }
            ExtendedTestExpr::Not(inner) => self.extended_test(inner).map(|holds| !holds),
            ExtendedTestExpr::Parenthesized(inner) => self.extended_test(inner),
            ExtendedTestExpr::UnaryTest(predicate, operand) => {
                let operand = self.text(&operand.value);
                self.unary(predicate, &operand)
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                let left = self.text(&left.value);
                match predicate {
                    Binary::StringExactlyMatchesPattern => self.matches(&left, &right.value),
                    Binary::StringDoesNotExactlyMatchPattern => {
                        self.matches(&left, &right.value).map(|holds| !holds)
                    }
                    _ => Self::binary(predicate, &left, &self.text(&right.value)),
                }
            }
        }
    }

    /// `pattern` is a word that is not yet expanded.
    pub fn matches(&mut self, text: &str, pattern: &str) -> Option<bool> {
        let holds = self.pattern(pattern)?.matches(text);
        (is_known(text) || pattern == "*").then_some(holds)
    }
}
