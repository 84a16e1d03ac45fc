//! The commands that a shell carries out itself.

use super::exec::ExecCaller;
use super::interpreter::{Jump, Shell, ShellFlow, Tail, catch_return};
use super::options::{has_option, operands};
use super::state::{ExitStatus, ScriptLine, is_known, status_of, unknown};
use super::{Refused, UNKNOWN};
use crate::base::paths;
use crate::gap::GapKind;
use crate::tree::{Node, READ};

/// They change nothing that a program could see.
const WITHOUT_EFFECT: [&str; 19] = [
    ":", "true", "trap", "umask", "ulimit", "hash", "alias", "unalias", "wait", "complete",
    "compgen", "disown", "kill", "fg", "bg", "jobs", "times", "dirs", "enable",
];

/// The operand of `break`, `continue` and `shift`.
fn count(arguments: &[String]) -> usize {
    arguments
        .first()
        .and_then(|word| word.parse().ok())
        .unwrap_or(1)
}

/// The status that `exit` or `return` leaves.
fn given_status(arguments: &[String], last_status: ExitStatus) -> ExitStatus {
    arguments
        .first()
        .map_or(last_status, |word| word.parse().ok())
}

impl Shell<'_> {
    /// `None` for a name that is no built-in.
    pub fn builtin(&mut self, name: &str, arguments: &[String], tail: Tail) -> Option<ShellFlow> {
        let last_status = self.state.status.replace(0);
        let flow = match name {
            "exit" => {
                self.state.status = given_status(arguments, last_status);
                if self.state.has_failed() {
                    self.fail()
                } else {
                    Err(Jump::Exit)
                }
            }
            "return" => {
                self.state.status = given_status(arguments, last_status);
                Err(Jump::Return)
            }
            "break" => Err(Jump::Break(count(arguments))),
            "continue" => Err(Jump::Continue(count(arguments))),
            "set" => self.set(arguments),
            "exec" => self.exec_builtin(arguments),
            "eval" => self.eval(&arguments.join(" "), tail),
            "." => self.source(arguments),
            "source" if self.state.is_bash => self.source(arguments),
            "command" if has_option(arguments, 'v') => {
                self.print_location(operands(arguments).next()?);
                Ok(())
            }
            "command" | "builtin" => {
                let words = match arguments {
                    [option, rest @ ..] if option == "-p" => rest,
                    all => all,
                };
                self.step(|shell| shell.builtin_or_program(words, tail))
            }
            _ => {
                self.plain_builtin(name, arguments)?;
                Ok(())
            }
        };
        Some(flow)
    }

    /// The built-ins after which the next command always runs. `None` for any other name.
    fn plain_builtin(&mut self, name: &str, arguments: &[String]) -> Option<()> {
        match name {
            "umask" if !arguments.is_empty() => self.has_set_umask = true,
            _ if WITHOUT_EFFECT.contains(&name) => {}
            "false" => self.state.status = Some(1),
            "shift" => self.shift(count(arguments)),
            "shopt" => self.shopt(arguments),
            "unset" => self.unset(arguments),
            "read" => self.read(arguments),
            "getopts" => self.getopts(arguments),
            "mapfile" | "readarray" | "let" => self.set_unknown(arguments),
            "cd" | "pushd" if has_option(arguments, 'P') => {
                self.change_folder_physically(operands(arguments).next())
            }
            "cd" | "pushd" => self.change_folder(operands(arguments).next()),
            "popd" => self.change_folder(Some("-")),
            "type" if has_option(arguments, 'p') || has_option(arguments, 'P') => {
                self.print_location(operands(arguments).next()?)
            }
            "type" => {
                if self.locate(operands(arguments).next()?).is_some() {
                    self.state.print(&unknown());
                }
            }
            "test" => self.state.status = status_of(self.test(arguments)),
            "[" => {
                let holds = arguments
                    .split_last()
                    .and_then(|(_, inner)| self.test(inner));
                self.state.status = status_of(holds);
            }
            "echo" | "printf" | "pwd" => self.printing_builtin(name, arguments),
            _ => return None,
        }
        Some(())
    }

    /// An unknown argument may stand for any number of words, so it is never shifted away.
    fn shift(&mut self, count: usize) {
        let arguments = &mut self.state.arguments;
        let count = count.min(arguments.len());
        if arguments[..count].iter().all(|word| is_known(word)) {
            arguments.drain(..count);
        }
    }

    fn shopt(&mut self, arguments: &[String]) {
        let enables = arguments.first().is_some_and(|word| word == "-s");
        self.state.drops_unmatched |= enables && operands(arguments).any(|name| name == "nullglob");
    }

    fn set(&mut self, arguments: &[String]) -> ShellFlow {
        let last = arguments.last().map_or("", String::as_str);
        // A carriage return is an illegal option, which only bash survives.
        if last.ends_with('\r')
            && let Some(site) = self.state.site.clone()
        {
            if self.state.is_bash {
                return Ok(());
            }
            return self.refuse(&site.script, Refused::LineEndings, Tail::Yes);
        }
        let mut rest = arguments;
        self.take_shell_options(&mut rest);
        if !rest.is_empty() || last == "--" {
            self.state.arguments = rest.to_vec();
        }
        Ok(())
    }

    fn exec_builtin(&mut self, arguments: &[String]) -> ShellFlow {
        let options = match arguments.first().map(String::as_str) {
            Some("-a") => 2,
            Some("--" | "-l") => 1,
            _ => 0,
        };
        let words = arguments.get(options..).unwrap_or_default();
        if words.is_empty() {
            return Ok(());
        }
        self.exec(words, ExecCaller::Shell, Tail::Yes)?;
        Err(Jump::Exec)
    }

    fn eval(&mut self, text: &str, tail: Tail) -> ShellFlow {
        if text.trim_start().starts_with(UNKNOWN) {
            self.lose_track(GapKind::UnknownEval, None);
            return Ok(());
        }
        let site = self.state.site.clone();
        // Blank lines in front give its commands the line number of the `eval`.
        let lines_above = site.as_ref().map_or(0, |site| site.line.saturating_sub(1));
        let flow = self.run_text(&("\n".repeat(lines_above) + text), tail);
        self.state.site = site;
        flow
    }

    /// `cd`, which folds `..` as text.
    fn change_folder(&mut self, operand: Option<&str>) {
        let path = self.destination(operand);
        self.enter(paths::normalize(&path));
    }

    /// `cd -P` and `chdir`, which follow links.
    pub fn change_folder_physically(&mut self, operand: Option<&str>) {
        let path = self.destination(operand);
        let real = self.files().real_path(&path);
        self.enter(real.unwrap_or_else(|| paths::normalize(&path)));
    }

    fn destination(&self, operand: Option<&str>) -> String {
        let folder = match operand {
            Some("-") => self.state.get("OLDPWD"),
            Some(folder) => Some(folder),
            None => self.state.get("HOME"),
        };
        match folder.unwrap_or("/") {
            folder if folder.starts_with(UNKNOWN) => format!("/{folder}"),
            folder => self.state.absolute(folder),
        }
    }

    fn enter(&mut self, folder: String) {
        self.state.status = status_of(self.exists(&folder, Node::is_folder));
        if !self.state.has_failed() {
            let old = std::mem::replace(&mut self.state.folder, folder.clone());
            self.state.set("OLDPWD", old);
            self.state.set("PWD", folder);
        }
    }

    /// `command -v` and `which`.
    pub fn print_location(&mut self, name: &str) {
        if let Some(line) = self.locate(name) {
            self.state.print(&line);
        }
    }

    /// Sets the status to whether the command exists, and returns what `command -v` prints.
    fn locate(&mut self, name: &str) -> Option<String> {
        let found = if self.state.functions.contains_key(name) {
            Ok(Some(name.to_owned()))
        } else {
            self.find_program(name)
        };
        match found {
            Ok(Some(path)) => {
                self.state.status = Some(0);
                Some(format!("{path}\n"))
            }
            Ok(None) => {
                self.state.status = None;
                Some(unknown())
            }
            Err(why) => {
                self.state.status = if self.may_be_mended(name, &why) {
                    None
                } else {
                    Some(1)
                };
                None
            }
        }
    }

    /// `.` and `source`.
    pub fn source(&mut self, words: &[String]) -> ShellFlow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        let path = self.find_sourced(name);
        // A POSIX shell ends if it cannot read the file. bash goes on.
        let tail = if self.state.is_bash {
            Tail::No
        } else {
            Tail::Yes
        };
        if let Some(denial) = self.denial(&path, READ) {
            return self.refuse(name, denial, tail);
        }
        if self.exists(&path, |_| true) == Some(false) {
            return self.refuse(name, Refused::Absent, tail);
        }
        let Some(text) = self.sourced_text(&path) else {
            self.lose_track(GapKind::UnknownSource, Some(name));
            return Ok(());
        };
        let mut outer_arguments = None;
        if !arguments.is_empty() {
            outer_arguments = Some(std::mem::replace(
                &mut self.state.arguments,
                arguments.to_vec(),
            ));
        }
        let outer_site = self.state.site.replace(ScriptLine::start_of(path));
        let flow = self.step(|shell| shell.run_text(&text, Tail::No));
        self.state.site = outer_site;
        if let Some(arguments) = outer_arguments {
            self.state.arguments = arguments;
        }
        catch_return(flow)
    }

    /// A name without a slash is looked for on PATH, and then in the working folder.
    fn find_sourced(&self, name: &str) -> String {
        if !name.contains('/')
            && let Some(list) = self.state.get("PATH")
        {
            for folder in list.split(':').filter(|folder| !folder.is_empty()) {
                let path = paths::join(folder, name);
                if self.files().file(&path).is_some() {
                    return path;
                }
            }
        }
        self.state.absolute(name)
    }
}
