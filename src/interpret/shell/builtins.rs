//! The commands that a shell carries out itself.

use brush_parser::ast::Assignment;

use super::exec::Manner;
use super::state::{Flow, Jump, Shell, is_known, operands, status};
use super::{Refused, UNKNOWN};
use crate::base::paths;
use crate::gap::GapKind;
use crate::tree::READ;

/// They change nothing that a program could see.
const IDLE: [&str; 19] = [
    ":", "true", "trap", "umask", "ulimit", "hash", "alias", "unalias", "wait", "complete",
    "compgen", "disown", "kill", "fg", "bg", "jobs", "times", "dirs", "enable",
];

fn has_option(arguments: &[String], letter: char) -> bool {
    arguments
        .iter()
        .take_while(|word| word.starts_with('-'))
        .any(|word| word.contains(letter))
}

impl Shell<'_> {
    /// `None` for a name that is no built-in.
    pub fn builtin(&mut self, name: &str, arguments: &[String], is_last: bool) -> Option<Flow> {
        let (first, last_status) = (
            arguments.first().map(String::as_str),
            self.state.status.replace(0),
        );
        let count = || first.and_then(|word| word.parse().ok()).unwrap_or(1);
        match name {
            _ if IDLE.contains(&name) => {}
            "false" => self.state.status = Some(1),
            "exit" | "return" => {
                self.state.status = first.map_or(last_status, |word| word.parse().ok());
                let has_failed = self.state.status.is_some_and(|status| status != 0);
                return Some(if name == "return" {
                    Err(Jump::Return)
                } else if has_failed {
                    self.fail()
                } else {
                    Err(Jump::Exit)
                });
            }
            "break" => return Some(Err(Jump::Break(count()))),
            "continue" => return Some(Err(Jump::Continue(count()))),
            "shift"
                if self
                    .state
                    .arguments
                    .iter()
                    .take(count())
                    .all(|own| is_known(own)) =>
            {
                self.state
                    .arguments
                    .drain(..count().min(self.state.arguments.len()));
            }
            "shift" => {}
            "set" => return Some(self.set_options(arguments)),
            "shopt" => {
                self.state.drops_unmatched |=
                    first == Some("-s") && operands(arguments).any(|own| own == "nullglob")
            }
            "unset" if has_option(arguments, 'f') => {
                operands(arguments).for_each(|name| drop(self.state.functions.remove(name)))
            }
            "unset" => operands(arguments).for_each(|name| drop(self.state.variables.remove(name))),
            "read" if self.read_line(arguments).is_some() => {}
            "read" | "getopts" | "mapfile" | "readarray" | "let" => {
                let names = operands(arguments)
                    .filter_map(|word| word.split(['=', '+']).next())
                    .chain((name == "getopts").then_some("OPTARG"));
                names.for_each(|name| self.state.set(name, UNKNOWN.to_string()));
                // Without an option among the arguments, there is none to read.
                let is_over = name == "getopts"
                    && self
                        .state
                        .arguments
                        .first()
                        .is_none_or(|own| is_known(own) && !own.starts_with('-'));
                self.state.status = is_over.then_some(1);
            }
            "cd" | "pushd" => {
                self.change_folder(operands(arguments).next(), has_option(arguments, 'P'))
            }
            "popd" => self.change_folder(Some("-"), false),
            "exec" => {
                let skipped = if first == Some("-a") {
                    2
                } else {
                    usize::from(matches!(first, Some("--" | "-l")))
                };
                let words = arguments.get(skipped..).filter(|words| !words.is_empty());
                return Some(words.map_or(Ok(()), |words| {
                    self.exec(words, Manner::Shell, true).and(Err(Jump::Exec))
                }));
            }
            "eval" => {
                let text = arguments.join(" ");
                if text.trim_start().starts_with(UNKNOWN) {
                    self.lose_track(GapKind::UnknownEval, None);
                } else {
                    let site = self.state.site.clone();
                    // So that its commands are told by the line of the `eval`.
                    let above =
                        "\n".repeat(site.as_ref().map_or(0, |(_, line)| line.saturating_sub(1)));
                    let flow = self.run_text(&(above + &text), is_last);
                    self.state.site = site;
                    return Some(flow);
                }
            }
            "." => return Some(self.source(arguments)),
            "source" if self.state.is_bash => return Some(self.source(arguments)),
            "type" => self.locate(
                operands(arguments).next()?,
                has_option(arguments, 'p') || has_option(arguments, 'P'),
            ),
            "command" if has_option(arguments, 'v') => {
                self.locate(operands(arguments).next()?, true)
            }
            "command" | "builtin" => {
                let words = &arguments[usize::from(first == Some("-p"))..];
                return Some(self.step(|shell| shell.without_functions(words, is_last)));
            }
            "test" => self.state.status = status(self.test(arguments)),
            "[" => {
                self.state.status = status(
                    arguments
                        .split_last()
                        .and_then(|(_, inner)| self.test(inner)),
                )
            }
            "echo" | "printf" | "pwd" => drop(self.utility(name, arguments)),
            _ => return None,
        }
        Some(Ok(()))
    }

    /// `read NAME`, from a pipe whose text is known.
    fn read_line(&mut self, arguments: &[String]) -> Option<()> {
        let input = self.state.input.take()?;
        let name = match arguments {
            [option, name] if option == "-r" => name,
            [name] if !name.starts_with('-') && !input.contains('\\') => name,
            _ => return None,
        };
        let (line, rest) = input
            .split_once('\n')
            .map_or((&*input, None), |(line, rest)| (line, Some(rest)));
        let separators = self.state.get("IFS").unwrap_or_default();
        let value = line
            .trim_matches(|c: char| c.is_ascii_whitespace() && separators.contains(c))
            .to_owned();
        self.state.set(name, value);
        (self.state.status, self.state.input) = (
            status(Some(rest.is_some())),
            Some(rest.unwrap_or_default().to_owned()),
        );
        Some(())
    }

    /// Code that could not be followed has run in this shell, and may have added to the search paths.
    fn lose_track(&mut self, kind: GapKind, name: Option<&str>) {
        self.gap(kind, name);
        for name in ["PATH", "LD_LIBRARY_PATH"] {
            let list = self
                .state
                .get(name)
                .map(|list| format!("{list}:"))
                .unwrap_or_default();
            self.state.export(name, format!("{list}{UNKNOWN}"));
        }
        self.state.status = None;
    }

    /// `export`, `local` and their kin.
    pub fn declare(&mut self, words: &[String], assignments: &[&Assignment]) -> Flow {
        let Some((command, arguments)) = words.split_first() else {
            return Ok(());
        };
        let is_local =
            matches!(&**command, "local" | "declare" | "typeset") && !has_option(arguments, 'g');
        let exports =
            (command == "export" && !has_option(arguments, 'n')) || has_option(arguments, 'x');
        let plain = operands(arguments).map(|word| {
            word.split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)))
        });
        let names = plain
            .clone()
            .map(|(name, _)| name.to_owned())
            .chain(assignments.iter().map(|own| own.name.to_string()));
        for name in names.filter(|_| !has_option(arguments, 'f')) {
            let old = self.state.variables.get(&name).cloned();
            self.state
                .hidden
                .last_mut()
                .filter(|_| is_local)
                .into_iter()
                .for_each(|hidden| hidden.push((name.clone(), old.clone())));
            if is_known(&name) {
                self.state.variable(&name).is_exported |= exports;
            } else {
                self.lose_track(GapKind::UnknownExport, None);
            }
        }
        plain.for_each(|(name, value)| {
            value
                .into_iter()
                .for_each(|value| self.state.set(name, value.to_owned()))
        });
        assignments
            .iter()
            .for_each(|assignment| self.assign(assignment));
        self.state.status = Some(0);
        Ok(())
    }

    fn set_options(&mut self, arguments: &[String]) -> Flow {
        if let (Some((file, _)), true) = (
            self.state.site.clone(),
            arguments.last().is_some_and(|word| word.ends_with('\r')),
        ) {
            return if self.state.is_bash {
                Ok(())
            } else {
                self.refuse(&file, Refused::LineEndings, true)
            };
        }
        let rest = self.take_options(arguments).1;
        if !rest.is_empty() || arguments.last().is_some_and(|word| word == "--") {
            self.state.arguments = rest.to_vec();
        }
        Ok(())
    }

    /// Applies the options of `set` or of a shell's command line. Returns the letters that are on, and the rest.
    pub fn take_options<'w>(&mut self, mut words: &'w [String]) -> (String, &'w [String]) {
        let mut all = String::new();
        while let Some((word, rest)) = words
            .split_first()
            .filter(|(word, _)| word.starts_with(['-', '+']))
        {
            words = rest;
            let mut letters = match &**word {
                "--" | "-" => break,
                "--login" => "l".to_owned(),
                long if long.starts_with("--") => String::new(),
                short => short[1..].to_owned(),
            };
            if let Some((name, rest)) = words
                .split_first()
                .filter(|_| letters.ends_with(['o', 'O']))
            {
                letters.extend(
                    [("errexit", 'e'), ("allexport", 'a')]
                        .iter()
                        .filter(|own| own.0 == name)
                        .map(|own| own.1),
                );
                words = rest;
            }
            for (letter, flag) in [
                ('e', &mut self.state.exits_on_error),
                ('a', &mut self.state.exports_all),
            ] {
                *flag = if letters.contains(letter) {
                    word.starts_with('-')
                } else {
                    *flag
                };
            }
            all += &letters;
        }
        (all, words)
    }

    pub fn change_folder(&mut self, to: Option<&str>, is_physical: bool) {
        let to = match to {
            Some("-") => self.state.get("OLDPWD"),
            to => to.or(self.state.get("HOME")),
        };
        let to = to.unwrap_or("/");
        let path = if to.starts_with(UNKNOWN) {
            format!("/{to}")
        } else {
            self.state.absolute(to)
        };
        let real = self
            .system
            .surroundings
            .files()
            .real_path(&path)
            .filter(|_| is_physical);
        let folder = real.unwrap_or_else(|| paths::normalize(&path));
        self.state.status = status(self.exists(&folder, |node| node.is_folder()));
        if self.state.status != Some(1) {
            let old = std::mem::replace(&mut self.state.folder, folder.clone());
            self.state.set("OLDPWD", old);
            self.state.set("PWD", folder);
        }
    }

    pub fn locate(&mut self, name: &str, prints: bool) {
        let found = if self.state.functions.contains_key(name) {
            Ok(Some(name.to_owned()))
        } else {
            self.find(name)
        };
        self.state.status = status(
            found
                .as_ref()
                .map_or(Some(false), |found| found.as_ref().map(|_| true))
                .filter(|is| *is || !self.may_have_installed),
        );
        match found {
            Ok(Some(path)) if prints => self.state.print(&format!("{path}\n")),
            Ok(_) => self.state.print(&UNKNOWN.to_string()),
            Err(_) => {}
        }
    }

    pub fn source(&mut self, words: &[String]) -> Flow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        let files = self.system.surroundings.files();
        let folders = self
            .state
            .get("PATH")
            .filter(|_| !name.contains('/'))
            .unwrap_or_default()
            .split(':');
        let mut on_path = folders
            .filter(|own| !own.is_empty())
            .map(|folder| paths::join(folder, name));
        let path = on_path
            .find(|path| files.file(path).is_some())
            .unwrap_or_else(|| self.state.absolute(name));
        let ends_shell = !self.state.is_bash;
        if let Some(denial) = self.denial(&path, READ) {
            return self.refuse(name, denial, ends_shell);
        } else if self.exists(&path, |_| true) == Some(false) {
            return self.refuse(name, Refused::Absent, ends_shell);
        }
        let Some(text) = files.text(&path) else {
            self.lose_track(GapKind::UnknownSource, Some(name));
            return Ok(());
        };
        let outer = (!arguments.is_empty())
            .then(|| std::mem::replace(&mut self.state.arguments, arguments.to_vec()));
        let site = self.state.site.replace((path, 0));
        let flow = self.step(|shell| shell.run_text(&text, false));
        self.state.site = site;
        outer
            .into_iter()
            .for_each(|arguments| self.state.arguments = arguments);
        flow.or_else(|jump| {
            if jump == Jump::Return {
                Ok(())
            } else {
                Err(jump)
            }
        })
    }
}
