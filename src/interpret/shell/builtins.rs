//! The commands that a shell carries out itself.

use super::arithmetic::plain_number;
use super::exec::ExecCaller;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use super::modes::{Dialect, Setting};
use super::options::{has_option, operands};
use super::state::{ExitStatus, ScriptLine, status_of};
use super::values::{ANY_WORDS, is_known, is_one_word, unknown};
use super::{Refused, UNKNOWN};
use crate::base::paths;
use crate::gap::GapKind;
use crate::tree::{Node, READ};

/// An error in one of these ends a POSIX shell.
const SPECIAL: [&str; 15] = [
    ":", ".", "break", "continue", "eval", "exec", "exit", "export", "readonly", "return", "set",
    "shift", "times", "trap", "unset",
];
const REGULAR: [&str; 22] = [
    "[", "alias", "bg", "cd", "command", "echo", "false", "fg", "getopts", "hash", "jobs", "kill",
    "local", "printf", "pwd", "read", "test", "true", "type", "ulimit", "umask", "unalias",
];
const KEYWORDS: [&str; 16] = [
    "!", "{", "}", "case", "do", "done", "elif", "else", "esac", "fi", "for", "if", "in", "then",
    "until", "while",
];
/// bash and BusyBox have these.
const NOT_IN_DASH: [&str; 5] = ["[[", "source", "let", "history", "help"];
const ONLY_IN_BASH: [&str; 19] = [
    "bind",
    "builtin",
    "caller",
    "compgen",
    "complete",
    "compopt",
    "declare",
    "dirs",
    "disown",
    "enable",
    "fc",
    "logout",
    "mapfile",
    "popd",
    "pushd",
    "readarray",
    "shopt",
    "suspend",
    "typeset",
];

pub fn is_special(name: &str) -> bool {
    SPECIAL.contains(&name)
}

fn is_builtin(name: &str, dialect: Dialect) -> bool {
    is_special(name)
        || REGULAR.contains(&name)
        || name == "wait"
        || (NOT_IN_DASH.contains(&name) && dialect != Dialect::Dash)
        || (ONLY_IN_BASH.contains(&name) && matches!(dialect, Dialect::Bash | Dialect::Other))
}

/// The operand of `break`, `continue` and `shift`.
fn count(arguments: &[String]) -> Option<usize> {
    match arguments {
        [] => Some(1),
        [word] => plain_number(word)?.try_into().ok(),
        _ => None,
    }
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
        if !is_builtin(name, self.state.dialect) {
            if is_builtin(name, Dialect::Bash) && self.find_program(name).is_err() {
                return Some(self.miss_bash_command(name, tail));
            }
            return None;
        }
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
            "return"
                if self.state.is_bash()
                    && self.state.shadowed.is_empty()
                    && !self.state.is_sourced =>
            {
                self.state.status = Some(2);
                Ok(())
            }
            "return" => {
                self.state.status = given_status(arguments, last_status);
                Err(Jump::Return)
            }
            "break" => self.leave(Jump::Break, arguments),
            "continue" => self.leave(Jump::Continue, arguments),
            "shift" => self.shift(arguments),
            "set" => self.set(arguments),
            "exec" => self.exec_builtin(arguments),
            "eval" if arguments.first().is_some_and(|word| word.starts_with('-')) => {
                self.not_modelled("eval with an option");
                Ok(())
            }
            "eval" => {
                if arguments.iter().any(|word| !word.trim().is_empty()) {
                    self.state.status = last_status;
                }
                self.eval(&arguments.join(" "), tail)
            }
            "." | "source" => self.source(arguments),
            _ if self.is_declaration(name) => self.declare(name, arguments, &[]),
            "command" if has_option(arguments, 'v') || has_option(arguments, 'V') => {
                match arguments {
                    [option, name] if option == "-v" => self.print_location(name),
                    _ => self.prints_unknown(),
                }
                Ok(())
            }
            "command" | "builtin" => {
                let words = match arguments {
                    [option, rest @ ..] if option == "-p" || option == "--" => rest,
                    all => all,
                };
                self.step(|shell| shell.builtin_or_program(words, tail))
            }
            _ => {
                if self.plain_builtin(name, arguments).is_none() {
                    self.not_modelled(name);
                }
                Ok(())
            }
        };
        Some(flow)
    }

    /// The built-ins after which the next command always runs. `None` for one that is not modelled.
    fn plain_builtin(&mut self, name: &str, arguments: &[String]) -> Option<()> {
        match name {
            ":" | "true" | "complete" | "disown" => {}
            "wait" if arguments.is_empty() => {}
            "umask" if operands(arguments).next().is_some() => self.has_set_umask = true,
            "hash" if arguments == ["-r"] => {}
            "kill"
                if arguments.iter().any(|word| !is_known(word))
                    && self
                        .state
                        .traps
                        .iter()
                        .any(|trap| trap != "EXIT" && trap != "ERR") =>
            {
                return None;
            }
            "wait" | "kill" | "fg" | "bg" | "hash" | "unalias" => self.state.status = None,
            "umask" | "ulimit" | "compgen" | "jobs" | "times" | "dirs" | "caller" => {
                self.prints_unknown()
            }
            "trap" => self.trap(arguments)?,
            "alias" => self.alias(arguments),
            "let" => {
                for expression in arguments {
                    self.state.status =
                        status_of(self.calculate(expression).map(|value| value != 0));
                }
            }
            "false" => self.state.status = Some(1),
            "shopt" => self.shopt(arguments),
            "unset" => self.unset(arguments),
            "read" => self.read(arguments),
            "getopts" => self.getopts(arguments),
            "mapfile" | "readarray" => self.mapfile(arguments),
            "cd" | "pushd" | "popd" => self.move_to_folder(name, arguments)?,
            "type" if operands(arguments).count() != 1 => self.prints_unknown(),
            "type" if has_option(arguments, 'p') || has_option(arguments, 'P') => {
                self.print_location(operands(arguments).next()?)
            }
            "type" => {
                if self.locate(operands(arguments).next()?).is_some() {
                    self.state.print(&unknown());
                }
            }
            "test" => self.test_builtin(arguments),
            "[" => match arguments.split_last() {
                Some((last, inner)) if last == "]" => self.test_builtin(inner),
                _ => self.state.status = None,
            },
            "echo" => self.echo(arguments),
            "printf" => self.printf(arguments),
            "pwd" => self.pwd(arguments),
            _ => return None,
        }
        Some(())
    }

    fn test_builtin(&mut self, words: &[String]) {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        if self.state.dialect == Dialect::Dash && (has("==") || has("-v")) {
            match words {
                [_, operator, _] if operator == "==" => self.miss_double_equals(),
                _ => self.state.status = None,
            }
        // The parser gives `-a` and `-o` the same precedence.
        } else if (has("-a") && has("-o")) || !words.iter().all(|word| is_one_word(word)) {
            self.state.status = None;
        } else {
            self.state.status = status_of(self.test(words));
        }
    }

    /// `break` and `continue`.
    fn leave(&mut self, jump: fn(usize) -> Jump, arguments: &[String]) -> ShellFlow {
        match count(arguments) {
            _ if self.state.loops == 0 => {}
            None | Some(0) => self.not_modelled("break"),
            Some(levels) => return Err(jump(levels.min(self.state.loops))),
        }
        Ok(())
    }

    fn shift(&mut self, operands: &[String]) -> ShellFlow {
        let arguments = &mut self.state.arguments;
        match count(operands) {
            Some(count) if arguments.iter().take(count).all(|word| is_one_word(word)) => {
                if count <= arguments.len() {
                    arguments.drain(..count);
                } else if self.state.dialect == Dialect::Dash {
                    self.state.status = Some(2);
                    return self.fail();
                } else {
                    self.state.status = Some(1);
                }
            }
            _ => {
                if !arguments.is_empty() {
                    *arguments = vec![ANY_WORDS.to_owned()];
                }
                self.state.status = None;
            }
        }
        Ok(())
    }

    /// Only notes what is trapped. `None` for the traps that run between commands.
    fn trap(&mut self, arguments: &[String]) -> Option<()> {
        let [action, events @ ..] = arguments else {
            self.prints_unknown();
            return Some(());
        };
        for event in events {
            match event.to_uppercase().as_str() {
                _ if action.is_empty() || action == "-" => {}
                "DEBUG" | "RETURN" => return None,
                "ERR" if self.state.dialect == Dialect::Dash => self.state.status = Some(1),
                "0" => drop(self.state.traps.insert("EXIT".to_owned())),
                event => drop(self.state.traps.insert(event.to_owned())),
            }
        }
        Some(())
    }

    /// Only notes the names, so that their use is a gap. A profile's aliases are for the terminal.
    fn alias(&mut self, arguments: &[String]) {
        for word in operands(arguments) {
            match word.split_once('=') {
                Some((name, text)) if text.starts_with(&format!("{name} --color")) => {}
                Some((name, _)) => drop(self.state.aliases.insert(name.to_owned())),
                None => self.prints_unknown(),
            }
        }
    }

    /// `cd`, `pushd` and `popd`. `None` for the forms that turn the stack, and for a search of CDPATH.
    fn move_to_folder(&mut self, command: &str, arguments: &[String]) -> Option<()> {
        let is_back = arguments == ["-"];
        let operand = if is_back {
            Some("-")
        } else {
            operands(arguments).next()
        };
        let is_searched = operand.is_some_and(|folder| !folder.starts_with(['/', '.', UNKNOWN]))
            && self
                .state
                .get("CDPATH")
                .is_some_and(|list| !list.is_empty());
        let old = self.state.folder.clone();
        match (command, arguments) {
            _ if is_searched => return None,
            ("cd", _) if has_option(arguments, 'P') => self.change_folder_physically(operand),
            ("cd", _) => self.change_folder(operand),
            ("pushd", [folder]) if !folder.starts_with(['+', '-']) => {
                self.change_folder(operand);
                if !self.state.has_failed() {
                    self.state.folder_stack.push(old);
                }
            }
            ("popd", []) => {
                let folder = self.state.folder_stack.pop()?;
                self.change_folder(Some(&folder));
            }
            _ => return None,
        }
        if is_back || command != "cd" {
            self.state.print(&unknown());
        }
        Some(())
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
        let found = if let Some(function) = self.state.functions.get(name) {
            Ok(if function.is_certain {
                Some(name.to_owned())
            } else {
                None
            })
        } else if is_builtin(name, self.state.dialect) || KEYWORDS.contains(&name) {
            Ok(Some(name.to_owned()))
        } else {
            self.find_program(name)
        };
        // A program is printed by the path that led to it, and `find_program` makes that absolute.
        let entry = self.path_entry_with(name);
        let is_relative = !entry.as_deref().unwrap_or(name).starts_with('/')
            && (entry.is_some() || name.contains('/'));
        match found {
            Ok(Some(_)) if is_relative => {
                self.state.status = Some(0);
                Some(unknown())
            }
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
                    Some(if self.state.is_bash() { 1 } else { 127 })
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
        let tail = if self.state.is_bash() && self.state.setting(Setting::Posix) == Some(false) {
            Tail::No
        } else {
            Tail::Yes
        };
        if let Some(denial) = self.denial(&path, READ) {
            return self.refuse_to_source(name, denial, tail);
        }
        if self.exists(&path, |_| true) == Some(false) {
            return self.refuse_to_source(name, Refused::Absent, tail);
        }
        let Some(text) = self.sourced_text(&path) else {
            self.lose_track(GapKind::UnknownSource, Some(name));
            return Ok(());
        };
        let mut outer_arguments = None;
        // dash ignores them.
        if !arguments.is_empty() && self.state.dialect != Dialect::Dash {
            outer_arguments = Some(std::mem::replace(
                &mut self.state.arguments,
                arguments.to_vec(),
            ));
        }
        let outer_site = self.state.site.replace(ScriptLine::start_of(path));
        let was_sourced = std::mem::replace(&mut self.state.is_sourced, true);
        let outer_loops = self.state.loops;
        let mark = self.departures.len();
        let flow = self.step(|shell| shell.run_text(&text, Tail::No));
        let flow = self.arrive(mark, Jump::Return, flow);
        self.state.loops = outer_loops;
        self.state.is_sourced = was_sourced;
        self.state.site = outer_site;
        if let Some(arguments) = outer_arguments {
            self.state.arguments = arguments;
        }
        flow
    }

    fn refuse_to_source(&mut self, name: &str, why: Refused, tail: Tail) -> ShellFlow {
        let flow = self.refuse(name, why, tail);
        if self.state.status.is_none() {
            return flow;
        }
        self.state.status = Some(if self.state.is_bash() { 1 } else { 2 });
        if tail == Tail::Yes {
            return Err(Jump::Exit);
        }
        flow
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
