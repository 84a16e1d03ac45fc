//! What one shell process holds: variables, functions, options and streams.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use brush_parser::ast::CompoundCommand;

use super::UNKNOWN;
use crate::base::paths;
use crate::tree::User;

/// A longer value counts as unknown.
pub const LONGEST_VALUE: usize = 16 << 10;
pub const MOST_FIELDS: usize = 2000;
pub const DEFAULT_IFS: &str = " \t\n";

/// An exit status, where it is known.
pub type ExitStatus = Option<u8>;

#[derive(Clone, Default, PartialEq)]
pub struct Variable {
    /// Several for an array, and none while it is only declared.
    pub values: Vec<String>,
    pub is_exported: bool,
}

/// What a name held before `local`, or an assignment in front of a command, hid it.
#[derive(Clone)]
pub struct SavedVariable {
    name: String,
    variable: Option<Rc<Variable>>,
}

#[derive(Clone)]
pub struct ShellFunction {
    pub body: Rc<CompoundCommand>,
    /// The script that defines it.
    pub script: String,
}

#[derive(Clone)]
pub struct ScriptLine {
    pub script: String,
    /// 0 until the first command has run.
    pub line: usize,
}

impl ScriptLine {
    pub fn start_of(script: String) -> Self {
        Self { script, line: 0 }
    }
}

#[derive(Clone, Default)]
pub struct ShellState {
    pub variables: BTreeMap<String, Rc<Variable>>,
    pub functions: BTreeMap<String, ShellFunction>,
    /// For each function call under way, what its `local`s hide.
    pub shadowed: Vec<Vec<SavedVariable>>,
    /// `$0`.
    pub name: String,
    pub arguments: Vec<String>,
    pub folder: String,
    pub status: ExitStatus,
    /// What has been printed, within `$(...)` or into a pipe. `None` where nobody reads it.
    pub output: Option<String>,
    /// What is left to read from a pipe, where that is known.
    pub input: Option<String>,
    /// `None` is root.
    pub user: Option<Rc<User>>,
    /// `set -e`.
    pub exits_on_error: bool,
    /// `set -a`.
    pub exports_all: bool,
    /// `shopt -s nullglob`.
    pub drops_unmatched: bool,
    pub is_bash: bool,
    /// The real shell may not get here.
    pub is_undecided: bool,
    /// The exit status is being tested, so a failure ends nothing.
    pub is_tested: bool,
    /// A failure of this shell does not end the one that started it.
    pub parent_survives: bool,
    /// `None` outside any script, as in `sh -c`.
    pub site: Option<ScriptLine>,
}

pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// A value of which nothing is known.
pub fn unknown() -> String {
    UNKNOWN.to_string()
}

/// Gives up on a value that has grown too long.
pub fn bounded(text: String) -> String {
    if text.len() > LONGEST_VALUE {
        unknown()
    } else {
        text
    }
}

/// The exit status of a test.
pub fn status_of(holds: Option<bool>) -> ExitStatus {
    holds.map(|holds| u8::from(!holds))
}

impl ShellState {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.values.first().map(String::as_str)
    }

    /// Declares the variable if it is new.
    pub fn variable(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(self.variables.entry(name.to_owned()).or_default())
    }

    pub fn set(&mut self, name: &str, value: String) {
        let exports_all = self.exports_all;
        let variable = self.variable(name);
        variable.values = vec![value];
        variable.is_exported |= exports_all;
    }

    pub fn export(&mut self, name: &str, value: String) {
        *self.variable(name) = Variable {
            values: vec![value],
            is_exported: true,
        };
    }

    /// The environment of a program that is started now.
    pub fn exported(&self) -> BTreeMap<String, String> {
        let exported = self
            .variables
            .iter()
            .filter(|(_, variable)| variable.is_exported);
        exported
            .filter_map(|(name, variable)| Some((name.clone(), variable.values.first()?.clone())))
            .collect()
    }

    pub fn save(&self, name: &str) -> SavedVariable {
        SavedVariable {
            name: name.to_owned(),
            variable: self.variables.get(name).cloned(),
        }
    }

    pub fn restore(&mut self, saved: Vec<SavedVariable>) {
        for SavedVariable { name, variable } in saved.into_iter().rev() {
            match variable {
                Some(variable) => self.variables.insert(name, variable),
                None => self.variables.remove(&name),
            };
        }
    }

    pub fn home(&self) -> &str {
        self.get("HOME").unwrap_or("/root")
    }

    /// Whether the last command is known to have failed.
    pub fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status != 0)
    }

    pub fn print(&mut self, text: &str) {
        if let Some(output) = &mut self.output
            && output.len() < LONGEST_VALUE
        {
            output.push_str(text);
        }
    }

    pub fn absolute(&self, path: &str) -> String {
        paths::join(&self.folder, path)
    }

    /// Merges the states after the two arms of an undecided branch. What differs between them becomes unknown.
    pub fn join(&mut self, other: Self) {
        let names = self.variables.keys().chain(other.variables.keys());
        let differing: BTreeSet<String> = names
            .filter(|name| self.variables.get(*name) != other.variables.get(*name))
            .cloned()
            .collect();
        for name in differing {
            self.join_variable(&name, &other);
        }
        if self.arguments != other.arguments {
            self.arguments = vec![unknown()];
        }
        if self.folder != other.folder {
            self.folder = format!("/{UNKNOWN}");
        }
        if self.output != other.output {
            self.output = Some(unknown());
        }
        if self.input != other.input {
            self.input = None;
        }
        if self.status != other.status {
            self.status = None;
        }
        self.functions.extend(other.functions);
    }

    /// A search path keeps the longer of its two values, with an unknown end, so that the folders one arm added count.
    fn join_variable(&mut self, name: &str, other: &Self) {
        let values = self.get(name).into_iter().chain(other.get(name));
        let value = match values.max_by_key(|value| value.len()) {
            Some(list) if name.ends_with("PATH") && list.ends_with(UNKNOWN) => list.to_owned(),
            Some(list) if name.ends_with("PATH") => format!("{list}:{UNKNOWN}"),
            _ => unknown(),
        };
        self.set(name, value);
        if let Some(theirs) = other.variables.get(name) {
            self.variable(name).is_exported |= theirs.is_exported;
        }
    }
}
