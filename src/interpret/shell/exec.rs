//! Starts a program as the kernel does, records the launch, and hands it to whatever can follow it further.

use super::disk::Doubt;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::startup::script_text;
use super::{ANY_COMMAND, Launch, Refused};
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::gap::GapKind;
use crate::interpret::Guard;
use crate::tree::{File, User};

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
                if !self
                    .context
                    .programs
                    .from_driver
                    .matches(paths::file_name(name))
                {
                    self.note_free_hand(arguments);
                }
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
        let Some(script) = self
            .files()
            .file(path)
            .filter(|file| file.elf().is_none())
            .cloned()
        else {
            return self.exec_binary(path, arguments, tail);
        };
        let shebang = Shebang::of(&script);
        if self.doubts_script(path) && shebang.is_none() {
            self.note_free_hand(arguments);
            self.ran_unknown();
            return Ok(());
        }
        let mut words = vec![path.to_owned()];
        words.extend_from_slice(arguments);
        let Some(shebang) = shebang else {
            let shell = if self.state.is_bash() {
                self.state.shell.clone()
            } else {
                "/bin/sh".to_owned()
            };
            return match caller {
                ExecCaller::Kernel => self.refuse(path, Refused::NoFormat, tail),
                ExecCaller::Shell => self.become_shell(&shell, &words, tail),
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

    /// A script that may have been changed is followed as it was, but nothing that it does is then sure.
    pub fn doubts_script(&mut self, path: &str) -> bool {
        let is_doubted = self.disk.doubts(Doubt::Rewritten, path);
        if is_doubted {
            self.gap(
                GapKind::ScriptChanged,
                Some(&Redacted::program(path).to_string()),
            );
            self.state.is_undecided = true;
        }
        is_doubted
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
        let is_final = tail == Tail::Yes && !self.state.parent_survives;
        let guard = self.guard(tail);
        let launch = Launch {
            program: self.as_in_target(path),
            arguments: arguments.to_vec(),
            variables: self.state.exported(),
            folder: self.state.folder.clone(),
            user: self.user_in_target(),
            guard,
            is_final,
            added_paths: if is_final || guard == Guard::None {
                self.disk.added_paths()
            } else {
                Vec::new()
            },
            may_follow_installer: self.disk.has_free_hands() || self.disk.may_hold_program("/"),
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

    /// A link that the script has made means nothing to those who know only the target.
    fn as_in_target(&self, path: &str) -> String {
        match self.files().real_path(path) {
            Some(real)
                if self.context.surroundings.files().real_path(path).as_ref() != Some(&real) =>
            {
                real
            }
            _ => path.to_owned(),
        }
    }

    /// Nor do they know the modes that it has changed.
    fn user_in_target(&self) -> Option<User> {
        let mut user = self.user()?;
        user.opened.extend(self.disk.edited().cloned());
        Some(user)
    }

    fn follow_binary(&mut self, path: &str, arguments: &[String], tail: Tail) -> ShellFlow {
        let programs = self.context.programs;
        let name = paths::file_name(path);
        if programs.shells.matches(name) {
            return self.become_shell(path, arguments, tail);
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
        if let Some(flow) = self.file_utility(name, arguments, tail) {
            return flow;
        }
        if self.utility(name, arguments).is_none() {
            self.note_changes(name, arguments);
            self.ran_unknown();
        }
        Ok(())
    }
}
