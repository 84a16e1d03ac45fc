//! Whether a release of Python can compile a source.

use ruff_python_ast::{Mod, PythonVersion};
use ruff_python_parser::{Mode, ParseOptions};
use ruff_text_size::Ranged;

use super::lower::LineNumbers;
use super::{Version, nesting, parse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: u32,
    pub message: String,
    /// Another release of Python 3 would compile it.
    pub is_of_release: bool,
}

/// `None` also where that cannot be told.
pub fn first_error(source: &str, python: Version) -> Option<SyntaxError> {
    let release = PythonVersion::from((3, u8::try_from(python.minor).ok()?));
    let _turn = parse::admit(source).ok()?;
    let options = ParseOptions::from(Mode::Module).with_target_version(release);
    let parsed = ruff_python_parser::parse_unchecked(source, options);
    // The parser knows neither a later release's syntax, nor a source's encoding.
    let may_be_misread =
        release > PythonVersion::latest_preview() || source.contains(char::REPLACEMENT_CHARACTER);
    let error = match (
        parsed.errors().first(),
        parsed.unsupported_syntax_errors().first(),
    ) {
        (Some(_), _) if may_be_misread => None,
        (Some(error), _) => Some(SyntaxError {
            line: LineNumbers::new(source, 1).at(error.location.start()),
            message: error.error.to_string(),
            is_of_release: false,
        }),
        (None, Some(error)) => Some(SyntaxError {
            line: LineNumbers::new(source, 1).at(error.start()),
            // The message names the release that was asked about, which differs from one call to the next.
            message: error
                .to_string()
                .replace(&format!(" on Python {release}"), ""),
            is_of_release: true,
        }),
        (None, None) => None,
    };
    if let Mod::Module(module) = parsed.into_syntax() {
        nesting::discard(module, source.len());
    }
    error
}
