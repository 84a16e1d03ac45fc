//! The words that all findings on undefined symbols share.

use crate::base::{paths, text};
use crate::diagnose::Problem;
use crate::model::Target;
use crate::rules::{FindingBuilder, cxx};

const MOST_SHOWN: usize = 3;

/// `clause` ends the message: "X needs Y, which ...".
pub fn finding(
    target: &Target,
    problem: &Problem,
    symbols: &[String],
    clause: &str,
) -> FindingBuilder {
    FindingBuilder::of_problem(target, problem, message(&problem.path, symbols, clause))
        .detail("lacks", sample(symbols))
}

pub fn message(path: &str, symbols: &[String], clause: &str) -> String {
    let wanted = match symbols {
        [only] => cxx::readable(only),
        _ => text::count(symbols.len(), "symbol"),
    };
    format!("{} needs {wanted}, which {clause}", paths::file_name(path))
}

/// The first few symbols, where the message gives only their number.
pub fn sample(symbols: &[String]) -> Option<String> {
    if symbols.len() < 2 {
        return None;
    }
    let mut names: Vec<String> = symbols
        .iter()
        .take(MOST_SHOWN)
        .map(|symbol| cxx::readable(symbol))
        .collect();
    // The rest are only counted, so they are not demangled.
    names.resize(symbols.len(), String::new());
    Some(text::list(&names, MOST_SHOWN))
}
