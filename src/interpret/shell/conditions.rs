//! `test`, `[`, `[[` and patterns. `None` is a result that is not known.

use std::cmp::Ordering;

use brush_parser::ast::{
    BinaryPredicate as Binary, ExtendedTestExpr, TestExpr, UnaryPredicate as Unary,
};

use super::interpreter::Shell;
use super::modes::Setting;
use super::values::{is_known, is_name, is_wholly_unknown};

/// The parser backtracks at each parenthesis and negation.
const MOST_WORDS: usize = 32;
const MOST_PARENTHESES: usize = 4;

fn both(first: Option<bool>, second: Option<bool>) -> Option<bool> {
    if first == Some(false) || second == Some(false) {
        Some(false)
    } else {
        first.and(second)
    }
}

pub fn either(first: Option<bool>, second: Option<bool>) -> Option<bool> {
    not(both(not(first), not(second)))
}

fn not(holds: Option<bool>) -> Option<bool> {
    holds.map(|holds| !holds)
}

/// One known character decides it.
pub fn is_empty(text: &str) -> Option<bool> {
    if text.is_empty() {
        Some(true)
    } else if is_wholly_unknown(text) {
        None
    } else {
        Some(false)
    }
}

fn are_equal(left: &str, right: &str) -> Option<bool> {
    (is_known(left) && is_known(right)).then_some(left == right)
}

fn compare_numbers(left: &str, right: &str) -> Option<Ordering> {
    let left: i64 = left.trim().parse().ok()?;
    let right: i64 = right.trim().parse().ok()?;
    Some(left.cmp(&right))
}

fn is_octal(text: &str) -> bool {
    text.len() > 1 && text.trim_start_matches(['-', '+', ' ']).starts_with('0')
}

fn binary(predicate: &Binary, left: &str, right: &str) -> Option<bool> {
    let order = compare_numbers(left, right);
    match predicate {
        Binary::StringExactlyMatchesString | Binary::StringExactlyMatchesPattern => {
            are_equal(left, right)
        }
        Binary::StringDoesNotExactlyMatchString | Binary::StringDoesNotExactlyMatchPattern => {
            not(are_equal(left, right))
        }
        Binary::ArithmeticEqualTo => order.map(Ordering::is_eq),
        Binary::ArithmeticNotEqualTo => order.map(Ordering::is_ne),
        Binary::ArithmeticLessThan => order.map(Ordering::is_lt),
        Binary::ArithmeticLessThanOrEqualTo => order.map(Ordering::is_le),
        Binary::ArithmeticGreaterThan => order.map(Ordering::is_gt),
        Binary::ArithmeticGreaterThanOrEqualTo => order.map(Ordering::is_ge),
        _ => None,
    }
}

impl Shell<'_> {
    fn unary(&self, predicate: &Unary, operand: &str) -> Option<bool> {
        match predicate {
            Unary::StringHasZeroLength => is_empty(operand),
            Unary::StringHasNonZeroLength => not(is_empty(operand)),
            Unary::ShellVariableIsSetAndAssigned => match self.value_of(operand).first() {
                Some(text) if is_wholly_unknown(text) => None,
                _ if !is_name(operand) => None,
                text => Some(text.is_some()),
            },
            Unary::FdIsOpenTerminal
            | Unary::ShellOptionEnabled
            | Unary::ShellVariableIsSetAndNameRef => None,
            _ => self.file_test(predicate, operand),
        }
    }

    /// `test` and `[`.
    pub fn test(&self, words: &[String]) -> Option<bool> {
        let parentheses = words.iter().filter(|word| *word == "(").count();
        if words.len() > MOST_WORDS || parentheses > MOST_PARENTHESES {
            return None;
        }
        self.evaluate(&brush_parser::test_command::parse(words).ok()?)
    }

    fn evaluate(&self, test: &TestExpr) -> Option<bool> {
        match test {
            TestExpr::False => Some(false),
            TestExpr::Literal(text) => not(is_empty(text)),
            TestExpr::And(first, second) => both(self.evaluate(first), self.evaluate(second)),
            TestExpr::Or(first, second) => either(self.evaluate(first), self.evaluate(second)),
            TestExpr::Not(inner) => not(self.evaluate(inner)),
            TestExpr::Parenthesized(inner) => self.evaluate(inner),
            TestExpr::UnaryTest(predicate, operand) => self.unary(predicate, operand),
            TestExpr::BinaryTest(predicate, left, right) => binary(predicate, left, right),
        }
    }

    /// `[[ ... ]]`.
    pub fn extended_test(&mut self, test: &ExtendedTestExpr) -> Option<bool> {
        match test {
            ExtendedTestExpr::And(first, second) => match self.extended_test(first) {
                Some(false) => Some(false),
                Some(true) => self.extended_test(second),
                None => both(None, self.perhaps(|shell| shell.extended_test(second))),
            },
            ExtendedTestExpr::Or(first, second) => match self.extended_test(first) {
                Some(true) => Some(true),
                Some(false) => self.extended_test(second),
                None => either(None, self.perhaps(|shell| shell.extended_test(second))),
            },
            ExtendedTestExpr::Not(inner) => not(self.extended_test(inner)),
            ExtendedTestExpr::Parenthesized(inner) => self.extended_test(inner),
            ExtendedTestExpr::UnaryTest(predicate, operand) => {
                let operand = self.expand_text(&operand.value);
                self.unary(predicate, &operand)
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                let left = match self.interactive_flag(&left.value) {
                    Some(flag) if right.value == "*i*" => flag,
                    _ => self.expand_text(&left.value),
                };
                match predicate {
                    Binary::StringExactlyMatchesPattern => self.matches(&left, &right.value),
                    Binary::StringDoesNotExactlyMatchPattern => {
                        not(self.matches(&left, &right.value))
                    }
                    Binary::StringExactlyMatchesString
                    | Binary::StringDoesNotExactlyMatchString
                        if self.state.setting(Setting::OddMatching) != Some(false) =>
                    {
                        None
                    }
                    _ => {
                        let right = self.expand_text(&right.value);
                        // Here the operands of `-eq` are expressions, in which `010` is octal.
                        if is_octal(&left) || is_octal(&right) {
                            None
                        } else {
                            binary(predicate, &left, &right)
                        }
                    }
                }
            }
        }
    }

    /// `pattern` is a word that is not yet expanded.
    pub fn matches(&mut self, text: &str, pattern: &str) -> Option<bool> {
        if pattern == "*" {
            return Some(true);
        }
        let glob = self.expand_pattern(pattern)?;
        // What one character is depends on the locale.
        let is_exact = text.is_ascii() || !glob.as_str().contains(['?', '[']);
        if is_known(text) && is_exact {
            Some(glob.matches(text))
        } else {
            None
        }
    }
}
