//! Hands text to the parser, within bounds, and runs it.

use std::sync::LazyLock;

use brush_parser::ast::Program;
use brush_parser::{Parser, ParserOptions};
use regex_lite::Regex;

use super::Refused;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use crate::gap::GapKind;

/// The parser backtracks at each level of brackets.
const MOST_BRACKETS: usize = 8;
/// It recurses for each compound command, with some kilobytes of stack.
const MOST_COMPOUNDS: usize = 4000;
const STACK_PER_COMPOUND: usize = 32 << 10;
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

/// Brackets in quotes are counted too. So that stray ones do not add up, the count starts again at each blank line.
fn is_too_nested(text: &str) -> bool {
    let mut parentheses = 0usize;
    let mut braces = 0usize;
    for pair in text.as_bytes().windows(2) {
        match pair {
            [b'\n', b'\n'] => {
                parentheses = 0;
                braces = 0;
            }
            [b'\\', _] => {}
            [_, b'('] => parentheses += 1,
            [b'$', b'{'] => braces += 1,
            [_, b')'] => parentheses = parentheses.saturating_sub(1),
            [_, b'}'] => braces = braces.saturating_sub(1),
            _ => {}
        }
        if parentheses + braces > MOST_BRACKETS {
            return true;
        }
    }
    false
}

fn opens_compound(word: &str) -> bool {
    matches!(
        word,
        "{" | "if" | "for" | "while" | "until" | "case" | "!" | "&&" | "||" | "("
    )
}

fn parse_program(text: &str) -> Option<Program> {
    let openers = text.split_whitespace().filter(|word| opens_compound(word));
    let compounds = openers.count() + text.matches('(').count();
    if compounds > MOST_COMPOUNDS || !is_within_bounds(text) {
        return None;
    }
    stacker::maybe_grow(compounds * STACK_PER_COMPOUND, STACK, || {
        Parser::new(text.as_bytes(), &ParserOptions::default())
            .parse_program()
            .ok()
    })
}

impl Shell<'_> {
    pub fn run_text(&mut self, text: &str, tail: Tail) -> ShellFlow {
        match parse_program(text) {
            Some(program) => self.run_program(&program, tail),
            None => self.run_command_by_command(text),
        }
    }

    /// For a text that does not parse as a whole. A real shell reads one command at a time, so it may never get to an
    /// appended payload or to a part in another language.
    fn run_command_by_command(&mut self, text: &str) -> ShellFlow {
        let mut pending = String::new();
        let mut pending_lines = 0;
        for line in text.split_inclusive('\n') {
            pending += line;
            pending_lines += 1;
            if !line.ends_with("\\\n")
                && let Some(command) = parse_program(&pending)
            {
                self.run_program(&command, Tail::No)?;
                pending.clear();
                pending_lines = 0;
            } else if pending_lines >= LONGEST_COMMAND {
                break;
            }
        }
        if pending.is_empty() {
            return Ok(());
        }
        if pending.contains("\r\n")
            && let Some(site) = self.state.site.clone()
        {
            self.refuse(&site.script, Refused::LineEndings, Tail::Yes)?;
            return Err(Jump::Exit);
        }
        self.gap(GapKind::ScriptUnparsable, None);
        self.state.is_undecided = true;
        self.state.status = None;
        Ok(())
    }

    fn run_program(&mut self, program: &Program, tail: Tail) -> ShellFlow {
        let lists = &program.complete_commands;
        for (index, list) in lists.iter().enumerate() {
            self.list(list, tail.of_part(index, lists.len()))?;
        }
        Ok(())
    }
}
