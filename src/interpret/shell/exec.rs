//! Finds a program as `execvp` and the kernel do, and follows those that only start another.

use std::rc::Rc;

use super::state::{Flow, Shell, State, is_known, operands, split_option};
use super::{ANY_COMMAND, Launch, Refused, UNKNOWN};
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::catalog::Starter;
use crate::gap::GapKind;
use crate::tree::{Content, EXECUTE, File, READ, User};

const NOBODY: u32 = 65534;

/// What dash and the container engines search where PATH is unset. glibc's `execvp` searches only some of these.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// A file in no known format is refused.
    Kernel,
    /// It is read as a shell script.
    Shell,
}

/// The interpreter that a `#!` line names, and its one argument. A carriage return is part of them.
fn interpreter_line(file: &File) -> Option<(String, Option<String>)> {
    let text = text_of(file)?;
    let line = text
        .strip_prefix("#!")?
        .split('\n')
        .next()?
        .trim_matches([' ', '\t']);
    let (name, argument) = line
        .split_once([' ', '\t'])
        .map_or((line, None), |(name, rest)| (name, Some(rest)));
    (!name.is_empty()).then(|| {
        (
            name.to_owned(),
            argument.map(|own| own.trim_start_matches([' ', '\t']).to_owned()),
        )
    })
}

fn text_of(file: &File) -> Option<String> {
    match file.content() {
        Content::Data(bytes) => Some(crate::base::text::decode(bytes)),
        Content::Python(script) => script.source().ok(),
        _ => None,
    }
}

impl Shell<'_> {
    fn check_program(&self, path: String) -> Result<String, Refused> {
        let files = self.system.surroundings.files();
        let found = files.resolve(&path).map_err(|_| Refused::Absent)?;
        let file = found.node.file().ok_or(Refused::IsFolder)?;
        let wanted = if file.elf().is_some() {
            EXECUTE
        } else {
            EXECUTE | READ
        };
        match self.denial(&path, wanted) {
            _ if !file.is_executable() && !paths::is_within(&found.path, &self.opened) => {
                Err(Refused::NotExecutable(found.path))
            }
            Some(denial) => Err(denial),
            None => Ok(path),
        }
    }

    /// `None` where it cannot be known.
    pub fn find(&self, name: &str) -> Result<Option<String>, Refused> {
        if name.contains('/') || !is_known(name) {
            let path = self.state.absolute(name);
            let is_mounted = super::conditions::is_made_at_run_time(&path)
                || self
                    .system
                    .programs
                    .from_driver
                    .matches(paths::file_name(name));
            return if is_known(&path) && !is_mounted {
                self.check_program(path).map(Some)
            } else {
                Ok(None)
            };
        }
        let list = self.state.get("PATH").unwrap_or(DEFAULT_PATH);
        let mut refusal = Refused::NotOnPath(list.to_owned());
        for folder in list.split(':') {
            match self.check_program(self.state.absolute(&paths::join(folder, name))) {
                Ok(path) => return Ok(Some(path)),
                Err(Refused::Absent | Refused::IsFolder) => {}
                Err(other) => refusal = other,
            }
        }
        if is_known(list) && !self.system.programs.from_driver.matches(name) {
            Err(refusal)
        } else {
            Ok(None)
        }
    }

    /// runc looks the command up with Go's `exec.LookPath`, which refuses a hit that depends on the working folder.
    pub fn start_as_runtime(&mut self, words: &[String]) -> Flow {
        if let Some(name) = words.first()
            && let Some(entry) = self.path_entry_with(name)
            && !entry.starts_with('/')
        {
            return self.refuse(name, Refused::OnRelativePath(entry), true);
        }
        self.exec(words, Manner::Kernel, true)
    }

    /// The first entry of PATH that has the program.
    fn path_entry_with(&self, name: &str) -> Option<String> {
        if name.contains('/') {
            return None;
        }
        let has_it = |entry: &&str| {
            self.check_program(self.state.absolute(&paths::join(entry, name)))
                .is_ok()
        };
        self.state
            .get("PATH")?
            .split(':')
            .find(has_it)
            .map(str::to_owned)
    }

    /// This process becomes `words`. With `is_last`, the command ends with it.
    pub fn exec(&mut self, words: &[String], manner: Manner, is_last: bool) -> Flow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        match if name == ANY_COMMAND {
            Ok(Some(name.clone()))
        } else {
            self.find(name)
        } {
            Ok(Some(path)) => {
                self.step(|shell| shell.become_file(&path, arguments, manner, is_last))
            }
            Ok(None) => {
                if is_last {
                    self.gap(
                        GapKind::UnknownProgram,
                        Some(&Redacted::program(name).to_string()),
                    );
                }
                self.may_have_installed |= !self.system.programs.from_driver.matches(name);
                self.ran_unknown();
                Ok(())
            }
            Err(why) => self.refuse(name, why, is_last),
        }
    }

    pub fn ran_unknown(&mut self) {
        self.state.print(&UNKNOWN.to_string());
        self.state.status = None;
    }

    fn become_file(
        &mut self,
        path: &str,
        arguments: &[String],
        manner: Manner,
        is_last: bool,
    ) -> Flow {
        let file = self
            .system
            .surroundings
            .files()
            .file(path)
            .filter(|file| file.elf().is_none());
        let Some(file) = file else {
            return self.become_binary(path, arguments, is_last);
        };
        let words: Vec<String> = [path.to_owned()]
            .into_iter()
            .chain(arguments.iter().cloned())
            .collect();
        let Some((interpreter, argument)) = interpreter_line(file) else {
            return match manner {
                Manner::Kernel => self.refuse(path, Refused::NoFormat, is_last),
                Manner::Shell => self.become_shell(self.state.is_bash, &words, is_last),
            };
        };
        // `env` only looks the real interpreter up.
        let through_env = argument
            .as_ref()
            .filter(|own| paths::file_name(&interpreter) == "env" && !own.starts_with('-'));
        let lacking = self
            .check_program(self.state.absolute(&interpreter))
            .err()
            .map(|why| (&interpreter, why));
        let lacking = lacking.or_else(|| Some((through_env?, self.find(through_env?).err()?)));
        match lacking {
            Some((name, Refused::Absent | Refused::NotOnPath(_))) => {
                self.refuse(name, Refused::NoInterpreter(path.to_owned()), is_last)
            }
            _ => {
                let line: Vec<String> = [self.state.absolute(&interpreter)]
                    .into_iter()
                    .chain(argument)
                    .chain(words)
                    .collect();
                self.exec(&line, Manner::Kernel, is_last)
            }
        }
    }

    fn become_binary(&mut self, path: &str, arguments: &[String], is_last: bool) -> Flow {
        let (programs, name) = (self.system.programs, paths::file_name(path));
        let (variables, folder, guard) = (
            self.state.exported(),
            self.state.folder.clone(),
            self.guard(is_last),
        );
        let is_final = is_last && !self.state.is_survived;
        let launches = self.run.launches.len();
        self.run.launches.push(Launch {
            program: path.to_owned(),
            arguments: arguments.to_vec(),
            variables,
            folder,
            user: self.user(),
            guard,
            is_final,
        });
        let flow = if programs.shells.matches(name) {
            let real = self
                .system
                .surroundings
                .files()
                .real_path(path)
                .unwrap_or_default();
            // BusyBox's shell has `source` too.
            self.become_shell(
                !real.ends_with("dash") && (name != "sh" || real != path)
                    || programs.bash_like.matches(name),
                arguments,
                is_last,
            )
        } else if name == "env" {
            self.env(arguments, is_last)
        } else if let Some(starter) = programs
            .starters
            .iter()
            .find(|starter| starter.names.matches(name))
        {
            self.pass_on(starter, arguments, is_last)
        } else if name == "find" {
            self.find_files(arguments)
        } else if let Some(flow) = self.conda(name, arguments, is_last) {
            flow
        } else {
            if !self.utility(name, arguments) {
                self.note_changes(name, arguments);
                self.ran_unknown();
            }
            Ok(())
        };
        if self.run.launches[launches + 1..]
            .iter()
            .any(|later| later.is_final)
        {
            self.run.launches[launches].is_final = false;
        }
        flow
    }

    /// What a program that is not followed may have done to the files.
    fn note_changes(&mut self, name: &str, arguments: &[String]) {
        let (programs, files) = (self.system.programs, self.system.surroundings.files());
        if programs.permitting.matches(name) {
            operands(arguments).for_each(|path| self.open(path));
        } else if !programs.read_only.matches(name) {
            let is_program = |path| {
                files
                    .file(&self.state.absolute(path))
                    .is_some_and(|file| file.is_executable())
            };
            self.may_have_installed |=
                !programs.harmless.matches(name) || operands(arguments).any(is_program);
            self.may_have_written = true;
        }
    }

    fn open(&mut self, path: &str) {
        let real = self
            .system
            .surroundings
            .files()
            .real_path(&self.state.absolute(path));
        let real = real.or_else(|| (!is_known(path)).then(|| "/".to_owned()));
        self.opened
            .extend(real.filter(|real| !paths::is_within(real, &self.opened)));
    }

    fn pass_on(&mut self, starter: &Starter, mut rest: &[String], is_last: bool) -> Flow {
        let mut user = None;
        let is_among = |options: &[String], option: &str| options.iter().any(|own| own == option);
        let is_valued = |option: &str| {
            is_among(&starter.user_options, option) || is_among(&starter.valued, option)
        };
        while let Some((option, value, next)) = split_option(rest, is_valued) {
            (user, rest) = (
                if is_among(&starter.user_options, option) {
                    value
                } else {
                    user
                },
                next,
            );
        }
        if let Some(name) = user.or(rest
            .first()
            .filter(|_| starter.user_operand)
            .map(String::as_str))
        {
            let account = self.system.surroundings.files().account(name).ok();
            // The script may have made the account, and then its rights are not known.
            let stranger = || {
                self.open("/");
                let (name, home) = (name.to_owned(), UNKNOWN.to_string());
                Some(User {
                    name,
                    id: NOBODY,
                    groups: Vec::new(),
                    home,
                    opened: Vec::new(),
                })
            };
            self.state.user = account.unwrap_or_else(stranger).map(Rc::new);
        }
        if starter.sets_home {
            self.state.export(
                "HOME",
                self.state
                    .user
                    .as_ref()
                    .map_or("/root", |user| &user.home)
                    .to_owned(),
            );
        }
        self.exec(
            rest.get(starter.operands..).unwrap_or_default(),
            Manner::Shell,
            is_last,
        )
    }

    fn env(&mut self, mut arguments: &[String], is_last: bool) -> Flow {
        let is_valued = |option: &str| {
            matches!(
                option,
                "-S" | "--split-string" | "-u" | "--unset" | "-C" | "--chdir"
            )
        };
        while let Some((option, value, rest)) = split_option(arguments, is_valued) {
            match (option, value) {
                ("-S" | "--split-string", Some(line)) => {
                    let words: Vec<String> = line
                        .split_whitespace()
                        .map(str::to_owned)
                        .chain(rest.to_vec())
                        .collect();
                    return self.step(|shell| shell.env(&words, is_last));
                }
                ("-i" | "-" | "--ignore-environment", _) => self.state.variables.clear(),
                ("-u" | "--unset", Some(name)) => drop(self.state.variables.remove(name)),
                ("-C" | "--chdir", Some(_)) => self.change_folder(value, true),
                _ => {}
            }
            arguments = rest;
        }
        while let Some((word, rest)) = arguments.split_first() {
            let Some((name, value)) = word.split_once('=') else {
                return self.exec(arguments, Manner::Shell, is_last);
            };
            self.state.export(name, value.to_owned());
            arguments = rest;
        }
        self.ran_unknown();
        Ok(())
    }

    /// A new shell in this process, with a command line.
    fn become_shell(&mut self, is_bash: bool, arguments: &[String], is_last: bool) -> Flow {
        let old = std::mem::take(&mut self.state);
        let variables = old
            .variables
            .iter()
            .filter(|(_, own)| own.is_exported)
            .map(|(name, own)| (name.clone(), Rc::clone(own)));
        self.state = State {
            variables: variables.collect(),
            is_bash,
            status: Some(0),
            functions: Default::default(),
            hidden: Vec::new(),
            exits_on_error: false,
            exports_all: false,
            drops_unmatched: false,
            ..old
        };
        self.state.set("PWD", self.state.folder.clone());
        self.state.set("IFS", " \t\n".to_owned());
        let (options, rest) = self.take_options(arguments);
        let files = self.system.surroundings.files();
        let home = |name: &str| paths::join(self.state.get("HOME").unwrap_or("/root"), name);
        let own = [home(".bash_profile"), home(".profile")]
            .into_iter()
            .skip(usize::from(!is_bash))
            .find(|own| files.file(own).is_some());
        let profiles = ["/etc/profile".to_owned()]
            .into_iter()
            .chain(own)
            .filter(|_| options.contains('l'));
        let settings = if options.contains('i') {
            Some(home(".bashrc"))
        } else {
            self.state.get("BASH_ENV").map(str::to_owned)
        };
        let startup: Vec<String> = profiles
            .chain(settings.filter(|_| is_bash))
            .filter(|own| files.file(own).is_some())
            .collect();
        if options.contains('i') {
            self.state.set("PS1", "$ ".to_owned());
        }
        startup
            .into_iter()
            .try_for_each(|file| self.source(&[file]))?;
        let Some((first, rest)) = rest.split_first() else {
            return Ok(());
        };
        if options.contains('c') {
            (self.state.name, self.state.arguments) = (
                rest.first().cloned().unwrap_or("sh".to_owned()),
                rest.get(1..).unwrap_or_default().to_vec(),
            );
            let site = self.state.site.take();
            let flow = self.run_text(first, is_last);
            self.state.site = site;
            return flow;
        }
        let path = self.state.absolute(first);
        let path = if files.file(&path).is_some() {
            path
        } else {
            self.find(first).ok().flatten().unwrap_or(path)
        };
        (self.state.name, self.state.arguments) = (first.clone(), rest.to_vec());
        match (files.file(&path), self.denial(&path, READ)) {
            (_, Some(denial)) => self.refuse(first, denial, is_last),
            (None, _) if is_known(&path) => self.refuse(first, Refused::Absent, is_last),
            (Some(file), _)
                if let Some(text) = text_of(file).filter(|text| {
                    file.script().is_some() || text.len() as u64 >= file.size / 2
                }) =>
            {
                self.state.site = Some((path, 0));
                self.run_text(&text, is_last)
            }
            _ => {
                self.gap(
                    GapKind::ScriptUnread,
                    Some(&Redacted::program(first).to_string()),
                );
                self.ran_unknown();
                Ok(())
            }
        }
    }
}
