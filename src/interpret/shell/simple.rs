//! A simple command: its words, the assignments in front of it, its redirections, and what its name calls.

use brush_parser::ast::{
    Assignment, CommandPrefixOrSuffixItem as Item, FunctionBody, IoRedirect, SimpleCommand,
};

use super::builtins::is_special;
use super::exec::ExecCaller;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use super::modes::Setting;
use super::redirections::Redirected;
use super::state::{SavedVariable, ScriptLine, ShellFunction};
use super::values::unknown;
use crate::gap::GapKind;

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
        if let Some(name) = &command.word_or_name
            && self.state.aliases.contains(&name.value)
        {
            self.not_modelled("alias");
            return Ok(());
        }
        self.substituted = Some(0);
        let expanded = self.expand_command(command);
        self.check_expansions()?;
        let saved = self.assign_prefix(command, &expanded.words)?;
        let redirected = self.as_redirected(&expanded.words, tail);
        let flow = self.redirected(redirects(command), redirected, |shell| {
            shell.dispatch(&expanded, tail)
        });
        self.end_prefix(saved, &expanded.words);
        // `$(<file)` prints the file, and a bare `exec` redirects all that follows.
        if redirects(command).next().is_some() && expanded.words.iter().all(|word| word == "exec") {
            self.state.input = None;
            self.state.print(&unknown());
        }
        flow
    }

    /// In a POSIX shell, the assignments in front of a special built-in last, without being exported.
    fn end_prefix(&mut self, saved: Vec<SavedVariable>, words: &[String]) {
        let is_posix = !self.state.is_bash() || self.state.setting(Setting::Posix) != Some(false);
        let mut lasting = Vec::new();
        if is_posix && words.first().is_some_and(|name| is_special(name)) {
            lasting.extend(
                saved
                    .iter()
                    .map(|old| (old.name.clone(), self.value_of(&old.name))),
            );
        }
        self.state.restore(saved);
        for (name, value) in lasting {
            self.state.put(&name, value);
        }
    }

    /// Where output is captured the line stays, since `$(...)` is parsed apart and counts its lines from 1.
    fn note_line(&mut self, command: &SimpleCommand) {
        let span = match (&command.word_or_name, prefix(command)) {
            (Some(name), _) => name.loc.as_ref(),
            (None, [Item::AssignmentWord(assignment, _), ..]) => Some(&assignment.loc),
            _ => None,
        };
        if self.state.output.is_none()
            && let Some(site) = &mut self.state.site
            && let Some(span) = span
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
            .is_some_and(|name| self.is_declaration(name));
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
    fn assign_prefix(
        &mut self,
        command: &SimpleCommand,
        words: &[String],
    ) -> Result<Vec<SavedVariable>, Jump> {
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
            self.assign(assignment)?;
            if is_temporary {
                self.state.variable(&name).is_exported = true;
            }
        }
        Ok(saved)
    }

    fn as_redirected(&self, words: &[String], tail: Tail) -> Redirected {
        let name = words.first().map_or("true", String::as_str);
        let is_special = !self.state.is_bash() && matches!(name, ":" | "exec" | "." | "eval");
        Redirected {
            // A POSIX shell ends where a special built-in's redirection fails.
            tail: if is_special { Tail::Yes } else { tail },
            only_prints: ONLY_PRINT.contains(&name) && !self.state.functions.contains_key(name),
        }
    }

    fn dispatch(&mut self, command: &ExpandedCommand, tail: Tail) -> ShellFlow {
        let Some((name, arguments)) = command.words.split_first() else {
            self.state.status = self.substituted;
            return Ok(());
        };
        if command.is_declaration {
            return self.declare(name, arguments, &command.assignments);
        }
        if let Some(flow) = self.conda(name, arguments, tail) {
            return flow;
        }
        match self.state.functions.get(name).cloned() {
            Some(function) if function.is_certain => self.call(function, arguments, tail),
            Some(function) => {
                self.state.status = None;
                self.branch(
                    |shell| shell.call(function, arguments, tail),
                    |shell| {
                        shell.lose_track(GapKind::UnknownProgram, Some(name));
                        Ok(())
                    },
                )
            }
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
        let outer_loops = std::mem::take(&mut self.state.loops);
        let mark = self.departures.len();
        let FunctionBody(body, redirects) = &*function.body;
        let redirects = redirects.iter().flat_map(|list| &list.0);
        let flow = self.redirected(redirects, Redirected::compound(tail), |shell| {
            let flow = shell.compound(body, tail);
            shell.arrive(mark, Jump::Return, flow)
        });
        self.state.loops = outer_loops;
        let shadowed = self.state.shadowed.pop().unwrap_or_default();
        self.state.restore(shadowed);
        self.state.arguments = outer_arguments;
        self.state.site = outer_site;
        flow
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
