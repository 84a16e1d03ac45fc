//! Hands text to the parser, within bounds, and runs it.

use std::sync::LazyLock;

use brush_parser::ast::{Command, CompoundList, CompoundListItem, Program};
use brush_parser::{Parser, ParserOptions};
use regex_lite::Regex;

use super::Refused;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use super::modes::Dialect;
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

/// bash's syntax that is an error to dash, and what a finding calls it.
const BASH_SYNTAX: [(&str, &str); 6] = [
    (r"\w\+?=\(", "arrays"),
    (r"<<<", "<<<"),
    (r"[<>]\(", "process substitution"),
    (r"for\s*\(\(", "for ((...))"),
    (r"\[\[ [^\n]*[^$]\([^\n]* \]\]", "[["),
    (r";&", ";&"),
];

fn bash_syntax_in(text: &str) -> Option<&'static str> {
    let mut forms = BASH_SYNTAX.into_iter();
    let (_, name) =
        forms.find(|(form, _)| Regex::new(form).is_ok_and(|form| form.is_match(text)))?;
    Some(name)
}

/// The line of a definition that starts with `function`, which the parser takes in any dialect.
fn function_keyword(list: &CompoundList, text: &str) -> Option<usize> {
    let CompoundList(items) = list;
    let CompoundListItem(commands, _) = items.first()?;
    let Command::Function(definition) = commands.first.seq.first()? else {
        return None;
    };
    let line = definition.fname.loc.as_ref()?.start.line;
    let source = text.lines().nth(line.checked_sub(1)?)?;
    if source.trim_start().starts_with("function ") {
        Some(line)
    } else {
        None
    }
}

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

fn parse_program(text: &str, dialect: Dialect) -> Option<Program> {
    let openers = text.split_whitespace().filter(|word| opens_compound(word));
    let compounds = openers.count() + text.matches('(').count();
    if compounds > MOST_COMPOUNDS || !is_within_bounds(text) {
        return None;
    }
    let options = ParserOptions {
        sh_mode: dialect == Dialect::Dash,
        enable_extended_globbing: dialect != Dialect::Dash,
        ..ParserOptions::default()
    };
    let program = stacker::maybe_grow(compounds * STACK_PER_COMPOUND, STACK, || {
        Parser::new(text.as_bytes(), &options).parse_program().ok()
    })?;
    // The parser takes two subshells, `( (a) )`, for arithmetic.
    if text.contains("( (")
        && program.to_string().matches("((").count() > text.matches("((").count()
    {
        return None;
    }
    Some(program)
}

impl Shell<'_> {
    pub fn run_text(&mut self, text: &str, tail: Tail) -> ShellFlow {
        match parse_program(text, self.state.dialect) {
            Some(program) => self.run_program(&program, text, tail),
            None => self.run_command_by_command(text, tail),
        }
    }

    /// For a text that does not parse as a whole. A real shell reads one command at a time, so it may never get to an
    /// appended payload or to a part in another language.
    fn run_command_by_command(&mut self, text: &str, tail: Tail) -> ShellFlow {
        let mut pending = String::new();
        let mut pending_lines = 0;
        let mut rest = text;
        for (index, line) in text.split_inclusive('\n').enumerate() {
            pending += line;
            pending_lines += 1;
            rest = &rest[line.len()..];
            if pending_lines >= LONGEST_COMMAND {
                break;
            }
            if line.ends_with("\\\n") || parse_program(&pending, Dialect::Bash).is_none() {
                continue;
            }
            let tail = if rest.trim().is_empty() {
                tail
            } else {
                Tail::No
            };
            self.run_lines(&pending, index + 2 - pending_lines, tail)?;
            pending.clear();
            pending_lines = 0;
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
        self.lose_track(GapKind::ScriptUnparsable, None);
        self.state.is_undecided = true;
        Ok(())
    }

    /// Runs one command that bash can parse, and that starts in this line.
    fn run_lines(&mut self, command: &str, line: usize, tail: Tail) -> ShellFlow {
        if command
            .lines()
            .all(|line| line.trim().is_empty() || line.starts_with('#'))
        {
            return Ok(());
        }
        // Blank lines in front give it its line numbers.
        let text = "\n".repeat(line - 1) + command;
        if let Some(program) = parse_program(&text, self.state.dialect) {
            return self.run_program(&program, &text, tail);
        }
        self.move_to_line(line);
        if let Some(feature) = bash_syntax_in(command) {
            return self.stop_at_bashism(feature);
        }
        self.lose_track(GapKind::ScriptUnparsable, None);
        self.state.is_undecided = true;
        Ok(())
    }

    fn move_to_line(&mut self, line: usize) {
        if let Some(site) = &mut self.state.site {
            site.line = line;
        }
    }

    fn run_program(&mut self, program: &Program, text: &str, tail: Tail) -> ShellFlow {
        let lists = &program.complete_commands;
        for (index, list) in lists.iter().enumerate() {
            if self.state.dialect == Dialect::Dash
                && let Some(line) = function_keyword(list, text)
            {
                self.move_to_line(line);
                return self.stop_at_bashism("the keyword function");
            }
            self.list(list, tail.of_part(index, lists.len()))?;
        }
        Ok(())
    }
}
