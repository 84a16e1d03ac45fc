//! Starts a program as the kernel does, records the launch, and hands it to whatever can follow it further.

use super::interpreter::{Shell, ShellFlow, Tail};
use super::options::operands;
use super::startup::{Dialect, script_text};
use super::state::is_known;
use super::{ANY_COMMAND, Launch, Refused};
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::gap::GapKind;
use crate::tree::File;

const BLANKS: [char; 2] = [' ', '\t'];

/// Who starts a program. It decides what becomes of a file that is neither ELF nor starts with `#!`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExecCaller {
    /// Refuses it.
    Kernel,
    /// Reads it as a shell script, as `execvp` does too.
    Shell,
}

/// A `#!` line. A carriage return at its end is part of the last word.
struct Shebang {
    interpreter: String,
    /// All the rest of the line is one argument.
    argument: Option<String>,
}

impl Shebang {
    fn of(file: &File) -> Option<Self> {
        let text = script_text(file)?;
        let line = text.strip_prefix("#!")?.split('\n').next()?;
        let mut words = line.trim_matches(BLANKS).splitn(2, BLANKS);
        let interpreter = words.next().filter(|name| !name.is_empty())?;
        let argument = words.next().map(|rest| rest.trim_start_matches(BLANKS));
        Some(Self {
            interpreter: interpreter.to_owned(),
            argument: argument.map(str::to_owned),
        })
    }

    /// The real interpreter in `#!/usr/bin/env NAME`.
    fn name_for_env(&self) -> Option<&str> {
        if paths::file_name(&self.interpreter) != "env" {
            return None;
        }
        self.argument
            .as_deref()
            .filter(|word| !word.starts_with('-'))
    }
}

impl Shell<'_> {
    /// runc looks the command up with Go's `exec.LookPath`, which refuses a hit that depends on the working folder.
    pub fn start_as_runtime(&mut self, words: &[String]) -> ShellFlow {
        if let Some(name) = words.first()
            && let Some(entry) = self.path_entry_with(name)
            && !entry.starts_with('/')
        {
            return self.refuse(name, Refused::OnRelativePath(entry), Tail::Yes);
        }
        self.exec(words, ExecCaller::Kernel, Tail::Yes)
    }

    /// This process becomes `words`.
    pub fn exec(&mut self, words: &[String], caller: ExecCaller, tail: Tail) -> ShellFlow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        let found = if name == ANY_COMMAND {
            Ok(Some(name.clone()))
        } else {
            self.find_program(name)
        };
        match found {
            Ok(Some(path)) => self.step(|shell| shell.exec_file(&path, arguments, caller, tail)),
            Ok(None) => {
                if tail == Tail::Yes {
                    let shown = Redacted::program(name).to_string();
                    self.gap(GapKind::UnknownProgram, Some(&shown));
                }
                self.may_have_installed |= !self.context.programs.from_driver.matches(name);
                self.ran_unknown();
                Ok(())
            }
            Err(why) => self.refuse(name, why, tail),
        }
    }

    fn exec_file(
        &mut self,
        path: &str,
        arguments: &[String],
        caller: ExecCaller,
        tail: Tail,
    ) -> ShellFlow {
        let Some(script) = self.files().file(path).filter(|file| file.elf().is_none()) else {
            return self.exec_binary(path, arguments, tail);
        };
        let mut words = vec![path.to_owned()];
        words.extend_from_slice(arguments);
        let Some(shebang) = Shebang::of(script) else {
            let dialect = if self.state.is_bash {
                Dialect::Bash
            } else {
                Dialect::Posix
            };
            return match caller {
                ExecCaller::Kernel => self.refuse(path, Refused::NoFormat, tail),
                ExecCaller::Shell => self.become_shell(dialect, &words, tail),
            };
        };
        if let Some(name) = self.absent_interpreter(&shebang) {
            return self.refuse(name, Refused::NoInterpreter(path.to_owned()), tail);
        }
        let mut line = vec![self.state.absolute(&shebang.interpreter)];
        line.extend(shebang.argument);
        line.extend(words);
        self.exec(&line, ExecCaller::Kernel, tail)
    }

    /// One that is there but cannot be started is refused later, as any program is.
    fn absent_interpreter<'s>(&self, shebang: &'s Shebang) -> Option<&'s str> {
        match self.check_program(self.state.absolute(&shebang.interpreter)) {
            Ok(_) => {}
            Err(Refused::Absent) => return Some(&shebang.interpreter),
            Err(_) => return None,
        }
        let name = shebang.name_for_env()?;
        match self.find_program(name) {
            Err(Refused::Absent | Refused::NotOnPath(_)) => Some(name),
            _ => None,
        }
    }

    fn exec_binary(&mut self, path: &str, arguments: &[String], tail: Tail) -> ShellFlow {
        let launch = Launch {
            program: path.to_owned(),
            arguments: arguments.to_vec(),
            variables: self.state.exported(),
            folder: self.state.folder.clone(),
            user: self.user(),
            guard: self.guard(tail),
            is_final: tail == Tail::Yes && !self.state.parent_survives,
        };
        let index = self.run.launches.len();
        self.run.launches.push(launch);
        let flow = self.follow_binary(path, arguments, tail);
        // A shell or a wrapper is not the final program if it has started that one.
        let launches = &mut self.run.launches;
        if launches[index + 1..].iter().any(|later| later.is_final) {
            launches[index].is_final = false;
        }
        flow
    }

    fn follow_binary(&mut self, path: &str, arguments: &[String], tail: Tail) -> ShellFlow {
        let programs = self.context.programs;
        let name = paths::file_name(path);
        if programs.shells.matches(name) {
            return self.become_shell(self.dialect_of(path), arguments, tail);
        }
        if name == "env" {
            return self.env(arguments, tail);
        }
        let mut starters = programs.starters.iter();
        if let Some(starter) = starters.find(|starter| starter.names.matches(name)) {
            return self.run_starter(starter, arguments, tail);
        }
        if name == "find" {
            return self.find(arguments);
        }
        if let Some(flow) = self.conda(name, arguments, tail) {
            return flow;
        }
        if self.utility(name, arguments).is_none() {
            self.note_changes(name, arguments);
            self.ran_unknown();
        }
        Ok(())
    }

    /// Notes what a program that is not followed may have done to the files.
    fn note_changes(&mut self, name: &str, arguments: &[String]) {
        let programs = self.context.programs;
        if programs.permitting.matches(name) {
            for path in operands(arguments) {
                self.assume_open(path);
            }
        } else if !programs.read_only.matches(name) {
            // Even a harmless tool can install a program, by copying or editing one.
            self.may_have_installed |= !programs.harmless.matches(name)
                || operands(arguments).any(|path| self.is_executable(path));
            self.may_have_written = true;
        }
    }

    fn is_executable(&self, path: &str) -> bool {
        let file = self.files().file(&self.state.absolute(path));
        file.is_some_and(|file| file.is_executable())
    }

    /// From now on, modes and owners keep nobody from `path` and what is below it. An unknown path may be any.
    pub fn assume_open(&mut self, path: &str) {
        let real = match self.files().real_path(&self.state.absolute(path)) {
            Some(real) => real,
            None if is_known(path) => return,
            None => "/".to_owned(),
        };
        if !paths::is_within(&real, &self.opened) {
            self.opened.push(real);
        }
    }
}
