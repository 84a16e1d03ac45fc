//! Hands text to the parser, within bounds, and runs it.

use std::sync::LazyLock;

use brush_parser::ast::Program;
use brush_parser::{Parser, ParserOptions};
use regex_lite::Regex;

use super::Refused;
use super::state::{Flow, Jump, Shell};
use crate::gap::GapKind;

/// The parser backtracks at each level of brackets.
const MOST_BRACKETS: usize = 8;
/// It recurses for each compound command, with some kilobytes of stack.
const MOST_COMPOUNDS: usize = 4000;
const STACK: usize = 128 << 20;
/// The lines of one command, where a script is read command by command.
const LONGEST_COMMAND: usize = 200;

/// The parser panics on a file descriptor, a `~N` or a bound of `{A..B}` that overflows.
static HUGE_NUMBER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\d{10}[<>]|(~|\{|\.\.)[-+]?\d{19}").ok());

/// Whether the parser can be given `text`.
pub fn is_within_bounds(text: &str) -> bool {
    !is_too_nested(text)
        && HUGE_NUMBER
            .as_ref()
            .is_some_and(|huge| !huge.is_match(text))
}

/// Quotes are not looked at, so brackets count only within a paragraph.
fn is_too_nested(text: &str) -> bool {
    let mut depth = [0usize; 2];
    text.as_bytes().windows(2).any(|pair| {
        match pair {
            [b'\n', b'\n'] => depth = [0; 2],
            [b'\\', _] => {}
            [_, b'('] => depth[0] += 1,
            [b'$', b'{'] => depth[1] += 1,
            [_, b')'] => depth[0] = depth[0].saturating_sub(1),
            [_, b'}'] => depth[1] = depth[1].saturating_sub(1),
            _ => {}
        }
        depth[0] + depth[1] > MOST_BRACKETS
    })
}

fn program(text: &str) -> Option<Program> {
    let opens = |word: &&str| {
        matches!(
            *word,
            "{" | "if" | "for" | "while" | "until" | "case" | "!" | "&&" | "||" | "("
        )
    };
    let compounds = text.split_whitespace().filter(opens).count() + text.matches('(').count();
    let parse = || {
        Parser::new(text.as_bytes(), &ParserOptions::default())
            .parse_program()
            .ok()
    };
    (compounds <= MOST_COMPOUNDS && is_within_bounds(text))
        .then(|| stacker::maybe_grow(compounds * (32 << 10), STACK, parse))?
}

impl Shell<'_> {
    /// With `is_last`, the shell ends with the text's last command.
    pub fn run_text(&mut self, text: &str, is_last: bool) -> Flow {
        if let Some(whole) = program(text) {
            return self.run_program(&whole, is_last);
        }
        // A shell reads one command at a time, and may never get to a payload or to another language.
        let (mut pending, mut lines) = (String::new(), 0);
        for line in text.split_inclusive('\n') {
            (pending, lines) = (pending + line, lines + 1);
            match program(&pending).filter(|_| !line.ends_with("\\\n")) {
                Some(command) => self
                    .run_program(&command, false)
                    .map(|()| (pending, lines) = (String::new(), 0))?,
                None if lines < LONGEST_COMMAND => {}
                None => break,
            }
        }
        match &self.state.site {
            _ if pending.is_empty() => return Ok(()),
            Some((file, _)) if pending.contains("\r\n") => {
                return self
                    .refuse(&file.clone(), Refused::LineEndings, true)
                    .and(Err(Jump::Exit));
            }
            _ => self.gap(GapKind::ScriptUnparsable, None),
        }
        (self.state.is_undecided, self.state.status) = (true, None);
        Ok(())
    }

    fn run_program(&mut self, program: &Program, is_last: bool) -> Flow {
        let count = program.complete_commands.len();
        program
            .complete_commands
            .iter()
            .zip(1..)
            .try_for_each(|(list, at)| self.list(list, is_last && at == count))
    }
}
