//! A simple command: its words, the assignments in front of it, its redirections, and what its name calls.

use brush_parser::ast::{Assignment, CommandPrefixOrSuffixItem as Item, IoRedirect, SimpleCommand};

use super::exec::ExecCaller;
use super::interpreter::{Shell, ShellFlow, Tail, catch_return};
use super::redirections::Redirected;
use super::state::{SavedVariable, ScriptLine, ShellFunction, unknown};
use super::variables::is_declaration;

const ONLY_PRINT: [&str; 6] = [":", "true", "echo", "printf", "cat", "/bin/cat"];

#[derive(Default)]
struct ExpandedCommand<'c> {
    words: Vec<String>,
    /// Whether it is `export` or one of its kin.
    is_declaration: bool,
    /// A declaration's assignments, which are expanded only as it runs.
    assignments: Vec<&'c Assignment>,
}

/// The items before the command's name.
fn prefix(command: &SimpleCommand) -> &[Item] {
    command.prefix.as_ref().map_or(&[], |prefix| &prefix.0)
}

/// The items after the command's name.
fn suffix(command: &SimpleCommand) -> &[Item] {
    command.suffix.as_ref().map_or(&[], |suffix| &suffix.0)
}

fn redirects(command: &SimpleCommand) -> impl Iterator<Item = &IoRedirect> {
    let items = prefix(command).iter().chain(suffix(command));
    items.filter_map(|item| match item {
        Item::IoRedirect(redirect) => Some(redirect),
        _ => None,
    })
}

impl Shell<'_> {
    pub fn simple_command(&mut self, command: &SimpleCommand, tail: Tail) -> ShellFlow {
        self.note_line(command);
        let expanded = self.expand_command(command);
        let saved = self.assign_prefix(command, &expanded.words);
        let earlier_refusals = self.run.refusals.len();
        let redirected = self.as_redirected(&expanded.words, tail);
        let flow = self.redirected(redirects(command), redirected, |shell| {
            shell.dispatch(&expanded, tail)
        });
        self.state.restore(saved);
        flow?;

        let has_failed = self.state.has_failed() && !expanded.words.is_empty();
        // A refusal has already accounted for `set -e`.
        let was_refused = earlier_refusals < self.run.refusals.len();
        if has_failed && self.state.exits_on_error && !self.state.is_tested && !was_refused {
            return self.fail();
        }
        Ok(())
    }

    /// Where output is captured the line stays, since `$(...)` is parsed apart and counts its lines from 1.
    fn note_line(&mut self, command: &SimpleCommand) {
        if self.state.output.is_none()
            && let Some(site) = &mut self.state.site
            && let Some(name) = &command.word_or_name
            && let Some(span) = &name.loc
        {
            site.line = span.start.line;
        }
    }

    fn expand_command<'c>(&mut self, command: &'c SimpleCommand) -> ExpandedCommand<'c> {
        let mut expanded = ExpandedCommand::default();
        if let Some(name) = &command.word_or_name {
            expanded.words = self.expand_fields(&name.value);
        }
        expanded.is_declaration = expanded
            .words
            .first()
            .is_some_and(|name| is_declaration(name));
        for item in suffix(command) {
            match item {
                Item::AssignmentWord(assignment, _) if expanded.is_declaration => {
                    expanded.assignments.push(assignment)
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    expanded.words.extend(self.expand_fields(&word.value))
                }
                Item::ProcessSubstitution(..) => expanded.words.push(unknown()),
                Item::IoRedirect(_) => {}
            }
        }
        expanded
    }

    /// Assignments that stand alone last. Before a command they are exported to it alone: returns what to restore then.
    fn assign_prefix(&mut self, command: &SimpleCommand, words: &[String]) -> Vec<SavedVariable> {
        let is_temporary = !words.is_empty();
        let mut saved = Vec::new();
        for item in prefix(command) {
            let Item::AssignmentWord(assignment, _) = item else {
                continue;
            };
            let name = assignment.name.to_string();
            if is_temporary {
                saved.push(self.state.save(&name));
            }
            // An assignment succeeds, but one that reads `$?` still needs the last status.
            if !assignment.value.to_string().contains("$?") {
                self.state.status = Some(0);
            }
            self.assign(assignment);
            self.state.variable(&name).is_exported |= is_temporary;
        }
        saved
    }

    fn as_redirected(&self, words: &[String], tail: Tail) -> Redirected {
        let name = words.first().map_or("true", String::as_str);
        let is_special = !self.state.is_bash && matches!(name, ":" | "exec" | "." | "eval");
        Redirected {
            // A POSIX shell ends where a special built-in's redirection fails.
            tail: if is_special { Tail::Yes } else { tail },
            only_prints: ONLY_PRINT.contains(&name) && !self.state.functions.contains_key(name),
        }
    }

    fn dispatch(&mut self, command: &ExpandedCommand, tail: Tail) -> ShellFlow {
        let Some((name, arguments)) = command.words.split_first() else {
            return Ok(());
        };
        if command.is_declaration {
            self.declare(name, arguments, &command.assignments);
            return Ok(());
        }
        if let Some(flow) = self.conda(name, arguments, tail) {
            return flow;
        }
        match self.state.functions.get(name).cloned() {
            Some(function) => self.call(function, arguments, tail),
            None => self.builtin_or_program(&command.words, tail),
        }
    }

    fn call(&mut self, function: ShellFunction, arguments: &[String], tail: Tail) -> ShellFlow {
        let outer_arguments = std::mem::replace(&mut self.state.arguments, arguments.to_vec());
        let outer_site = self
            .state
            .site
            .replace(ScriptLine::start_of(function.script));
        self.state.shadowed.push(Vec::new());
        let flow = self.compound(&function.body, tail);
        let shadowed = self.state.shadowed.pop().unwrap_or_default();
        self.state.restore(shadowed);
        self.state.arguments = outer_arguments;
        self.state.site = outer_site;
        catch_return(flow)
    }

    pub fn builtin_or_program(&mut self, words: &[String], tail: Tail) -> ShellFlow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        match self.builtin(name, arguments, tail) {
            Some(flow) => flow,
            None => self.subshell(tail, |shell| shell.exec(words, ExecCaller::Shell, tail)),
        }
    }
}
