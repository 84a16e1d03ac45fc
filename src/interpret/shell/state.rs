//! What one shell process holds: variables, functions, options and streams.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use brush_parser::ast::FunctionBody;

use super::UNKNOWN;
use super::modes::{Dialect, Setting};
use super::values::{ShellValue, Variable, is_name, join_words, unknown};
use crate::base::paths;
use crate::tree::User;

/// A longer value counts as unknown.
pub const LONGEST_VALUE: usize = 16 << 10;
pub const MOST_FIELDS: usize = 2000;
/// bash follows no longer chain of `declare -n`.
const MOST_REFERENCES: usize = 8;
pub const DEFAULT_IFS: &str = " \t\n";

/// An exit status, where it is known.
pub type ExitStatus = Option<u8>;

/// What a name held before `local`, or an assignment in front of a command, hid it.
#[derive(Clone)]
pub struct SavedVariable {
    pub name: String,
    variable: Option<Rc<Variable>>,
}

#[derive(Clone)]
pub struct ShellFunction {
    pub body: Rc<FunctionBody>,
    /// False where an undecided branch has left it undefined, or defined in another way.
    pub is_certain: bool,
    pub is_exported: bool,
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
    /// Whether each further option is on. One that is not listed is off.
    pub settings: BTreeMap<Setting, Option<bool>>,
    pub dialect: Dialect,
    /// The path by which the shell was started.
    pub shell: String,
    /// What `popd` goes back to.
    pub folder_stack: Vec<String>,
    pub aliases: BTreeSet<String>,
    /// The signals and events for which `trap` has been given commands.
    pub traps: BTreeSet<String>,
    /// How many loops `break` can leave.
    pub loops: usize,
    /// A loop reads the input line by line. The programs in its body are taken to leave it alone.
    pub feeds_loop: bool,
    pub is_sourced: bool,
    /// Unknown code has run, so a variable that is not listed may be set.
    pub has_lost_track: bool,
    /// An expansion has failed, and the shell ends before the command runs.
    pub must_end: bool,
    /// An outer shell tests this one's status, or only wants its output.
    pub is_caught: bool,
    /// The real shell may not get here.
    pub is_undecided: bool,
    /// The exit status is being tested, so a failure ends nothing.
    pub is_tested: bool,
    /// A failure of this shell does not end the one that started it.
    pub parent_survives: bool,
    /// `None` outside any script, as in `sh -c`.
    pub site: Option<ScriptLine>,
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
    pub fn is_bash(&self) -> bool {
        self.dialect == Dialect::Bash
    }

    pub fn setting(&self, setting: Setting) -> Option<bool> {
        self.settings.get(&setting).copied().unwrap_or(Some(false))
    }

    pub fn switch(&mut self, setting: Setting, is_on: Option<bool>) {
        self.settings.insert(setting, is_on);
    }

    /// Follows `declare -n`. `None` where the variable that is meant is not known.
    pub fn resolve<'s>(&'s self, mut name: &'s str) -> Option<&'s str> {
        for _ in 0..MOST_REFERENCES {
            match self.variables.get(name).map(|variable| &variable.value) {
                Some(ShellValue::Reference(target)) => name = target,
                _ => return Some(name).filter(|name| is_name(name)),
            }
        }
        None
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.value.first()
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.shadowed
            .iter()
            .flatten()
            .any(|saved| saved.name == name)
    }

    pub fn is_innermost_local(&self, name: &str) -> bool {
        let innermost = self.shadowed.last();
        innermost.is_some_and(|all| all.iter().any(|saved| saved.name == name))
    }

    /// Declares the variable if it is new.
    pub fn variable(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(self.variables.entry(name.to_owned()).or_default())
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.put(name, ShellValue::Text(value));
    }

    pub fn put(&mut self, name: &str, value: ShellValue) {
        let exports_all = self.setting(Setting::AllExport);
        let variable = self.variable(name);
        let is_unsure = exports_all.is_none() && !variable.is_exported;
        variable.value = if is_unsure {
            ShellValue::unknown()
        } else {
            value
        };
        variable.is_exported |= exports_all != Some(false);
    }

    pub fn export(&mut self, name: &str, value: String) {
        *self.variable(name) = Variable {
            value: ShellValue::Text(value),
            is_exported: true,
            ..Variable::default()
        };
    }

    /// The environment of a program that is started now.
    pub fn exported(&self) -> BTreeMap<String, String> {
        let exported = self
            .variables
            .iter()
            .filter(|(_, variable)| variable.is_exported);
        exported
            .filter_map(|(name, variable)| match &variable.value {
                ShellValue::Text(text) => Some((name.clone(), text.clone())),
                _ => None,
            })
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
        if let Some(output) = self.output.take() {
            self.output = Some(bounded(output + text));
        }
    }

    pub fn absolute(&self, path: &str) -> String {
        paths::join(&self.folder, path)
    }

    /// Merges the states after the two arms of an undecided branch. What differs between them becomes unknown.
    pub fn join(&mut self, other: Self) {
        self.join_variables(&other);
        self.join_functions(&other);
        self.join_streams(&other);
        self.arguments = join_words(&self.arguments, &other.arguments);
        if self.folder != other.folder {
            self.folder = format!("/{UNKNOWN}");
        }
        if self.folder_stack != other.folder_stack {
            self.folder_stack.clear();
        }
        let settings = self.settings.keys().chain(other.settings.keys());
        for setting in settings.copied().collect::<Vec<_>>() {
            if self.setting(setting) != other.setting(setting) {
                self.switch(setting, None);
            }
        }
        self.exits_on_error &= other.exits_on_error;
        self.has_lost_track |= other.has_lost_track;
        self.aliases.extend(other.aliases);
        self.traps.extend(other.traps);
    }

    /// All that is left of a process that has ended.
    pub fn join_streams(&mut self, other: &Self) {
        if self.output != other.output && self.output.is_some() {
            self.output = Some(unknown());
        }
        if self.input != other.input {
            self.input = None;
        }
        if self.status != other.status {
            self.status = None;
        }
    }

    fn join_variables(&mut self, other: &Self) {
        let names = self.variables.keys().chain(other.variables.keys());
        let differing: BTreeSet<String> = names
            .filter(|name| self.variables.get(*name) != other.variables.get(*name))
            .cloned()
            .collect();
        for name in differing {
            let joined = self.declared(&name).join(&other.declared(&name));
            *self.variable(&name) = joined;
        }
        // Where only one arm has made a variable local, the other has changed the outer one.
        for (ours, theirs) in self.shadowed.iter_mut().zip(&other.shadowed) {
            let pairs = ours.iter().zip(theirs);
            let shared = pairs
                .take_while(|(our, their)| our.name == their.name)
                .count();
            for mut saved in [ours.split_off(shared), theirs[shared..].to_vec()].concat() {
                saved.variable = Some(Rc::new(Variable {
                    value: ShellValue::unknown(),
                    ..*saved.variable.unwrap_or_default()
                }));
                if !ours.iter().any(|earlier| earlier.name == saved.name) {
                    ours.push(saved);
                }
            }
        }
    }

    fn declared(&self, name: &str) -> Rc<Variable> {
        match self.variables.get(name) {
            Some(variable) => variable.clone(),
            None if self.has_lost_track => Rc::new(Variable {
                value: ShellValue::unknown(),
                ..Variable::default()
            }),
            None => Rc::default(),
        }
    }

    fn join_functions(&mut self, other: &Self) {
        for (name, ours) in &mut self.functions {
            let theirs = other.functions.get(name);
            ours.is_certain &= theirs
                .is_some_and(|theirs| theirs.is_certain && Rc::ptr_eq(&theirs.body, &ours.body));
        }
        for (name, theirs) in &other.functions {
            self.functions
                .entry(name.clone())
                .or_insert_with(|| ShellFunction {
                    is_certain: false,
                    ..theirs.clone()
                });
        }
    }

    /// Whether the same commands would do the same in both states.
    pub fn is_like(&self, other: &Self) -> bool {
        self.variables == other.variables
            && self.arguments == other.arguments
            && self.folder == other.folder
            && self.settings == other.settings
            && self.input == other.input
            && self.output == other.output
    }
}
