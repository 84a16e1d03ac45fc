//! Follows a command through `#!` lines and shell scripts, far enough to know which programs start, and with what.
//!
//! Scripts are run over the target's files, without side effects. A value that cannot be known holds [`UNKNOWN`], and
//! where a condition is not known both arms run and their states are merged. Each file adds its part to the one
//! `Shell` of `interpreter.rs`: text goes through `parse`, `commands` and `simple` to `builtins` or `exec`.

mod and_or;
mod arithmetic;
mod braces;
mod branches;
mod builtins;
mod commands;
mod conda;
mod conditions;
mod declarations;
mod dialect;
mod disk;
mod edits;
mod effects;
mod exec;
mod fields;
#[cfg(test)]
mod file_tests;
mod file_utilities;
mod files;
mod find;
mod interpreter;
mod invocation;
mod lookup;
mod loops;
mod modes;
mod options;
#[cfg(test)]
mod oracle;
mod parameters;
mod parse;
mod printing;
mod reading;
mod redirections;
mod settings;
mod simple;
mod sort;
mod startup;
mod state;
#[cfg(test)]
mod tests;
mod utilities;
mod values;
mod variables;
mod words;
mod wrappers;
mod writes;

use std::collections::BTreeMap;

use interpreter::Shell;

use super::{Guard, Surroundings};
use crate::catalog::KnownPrograms;
use crate::gap::Gap;
use crate::tree::{Access, User};

/// Stands in a text for a part that is not known.
pub const UNKNOWN: char = '\u{fffc}';
/// As a command's name, stands for whichever the user gives. It is launched without being looked for.
pub const ANY_COMMAND: &str = "\u{fffd}command";

/// What a command is started in.
#[derive(Clone, Copy)]
pub struct ShellContext<'a> {
    pub surroundings: &'a dyn Surroundings,
    pub programs: &'a KnownPrograms,
    pub user: Option<&'a User>,
    /// As `uname -m` prints it.
    pub machine: &'a str,
    pub folder: &'a str,
    pub conda_prefixes: &'a [String],
    /// The image's VOLUMEs, whose contents and rights are not known.
    pub volumes: &'a [String],
}

/// All that a command does.
#[derive(Default)]
pub struct Run {
    pub launches: Vec<Launch>,
    pub refusals: Vec<Refusal>,
    /// What could not be followed.
    pub gaps: Vec<Gap>,
}

impl Run {
    /// The launches whose failure ends the command.
    pub fn vital_launches(&self) -> impl Iterator<Item = &Launch> {
        let launches = self.launches.iter();
        launches.filter(|launch| launch.is_final || launch.guard == Guard::None)
    }
}

/// The start of a binary.
#[derive(Clone, Debug)]
pub struct Launch {
    /// As it was found, with its links not followed.
    pub program: String,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub folder: String,
    pub user: Option<User>,
    /// What stands between its failure and the end of the command.
    pub guard: Guard,
    /// The command ends with it.
    pub is_final: bool,
    /// For a final or unguarded one: the real paths at and below which there may be files that the target lacks.
    pub added_paths: Vec<String>,
    /// A program has run before it that may have installed anything.
    pub may_follow_installer: bool,
}

/// A file or folder whose rights keep a script from changing something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub path: String,
    /// As the script has left them.
    pub access: Access,
    pub user: String,
}

/// Something that cannot be started, read or changed.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// As it was named.
    pub name: String,
    pub why: Refused,
    /// The script and its line; `None` for the command itself.
    pub site: Option<(String, usize)>,
    pub guard: Guard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refused {
    Absent,
    /// With the PATH that was searched.
    NotOnPath(String),
    /// The container runtime finds it through this entry of PATH, which is not absolute.
    OnRelativePath(String),
    /// With the real path.
    NotExecutable(String),
    IsFolder,
    /// With the file or folder that is in the user's way.
    Denied(String, Box<User>),
    /// The script writes, makes or removes it, and its user may not.
    Unwritable(Box<Obstacle>),
    /// The script changes its mode or owner, and its user does not own it.
    NotOwned(Box<Obstacle>),
    /// It is neither ELF nor starts with `#!`, and no shell is there to read it instead.
    NoFormat,
    /// The name is that of the interpreter, and this is the script.
    NoInterpreter(String),
    /// The script has CRLF line endings, which a shell cannot read.
    LineEndings,
    /// The name is that of something in bash, which the shell at this path lacks.
    NotInShell {
        shell: String,
        dialect: &'static str,
    },
    /// The name is that of a variable, which `set -u` forbids to read.
    Unset,
    /// There is no such conda environment.
    NoEnvironment,
    /// For `python -m`.
    NoModule,
    /// The name is that of a Python.
    NoStandardLibrary,
}

/// Starts `words` as a container runtime does: without a shell.
pub fn start(context: ShellContext, words: &[String]) -> Run {
    let mut shell = Shell::new(context);
    let _ = shell.start_as_runtime(words);
    shell.run
}

/// The variables that an environment's `activate.d` leaves exported, and what could not be followed.
pub fn activate(context: ShellContext, prefix: &str) -> (BTreeMap<String, String>, Vec<Gap>) {
    let mut shell = Shell::new(context);
    shell.state.dialect = modes::Dialect::Bash;
    let _ = shell.run_activation(prefix);
    (shell.state.exported(), shell.run.gaps)
}
