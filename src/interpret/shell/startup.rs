//! How a new shell starts: its options, its profiles, and the script or `-c` text that it runs.

use super::Refused;
use super::disk::Doubt;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::modes::{Dialect, Setting};
use super::state::{DEFAULT_IFS, ScriptLine};
use crate::base::secret::Redacted;
use crate::base::{paths, text};
use crate::gap::GapKind;
use crate::tree::{Content, File, READ};

/// As much of a file's text as the scan has kept.
pub fn script_text(file: &File) -> Option<String> {
    match file.content() {
        Content::Data(bytes) => Some(text::decode(bytes)),
        Content::Python(script) => script.source().ok(),
        _ => None,
    }
}

/// `None` where the scan has kept only the file's start.
fn whole_script_text(file: &File) -> Option<String> {
    script_text(file).filter(|text| file.script().is_some() || text.len() as u64 >= file.size / 2)
}

impl Shell<'_> {
    /// This process becomes a new shell with these arguments.
    pub fn become_shell(&mut self, path: &str, mut arguments: &[String], tail: Tail) -> ShellFlow {
        self.reset(path);
        let options = self.take_shell_options(&mut arguments)?;
        let startup_files = self.startup_files(&options);
        if options.contains('i') {
            self.state.set("PS1", "$ ".to_owned());
        }
        for file in startup_files {
            self.source(&[file])?;
        }
        match arguments {
            [] => Ok(()),
            [text, rest @ ..] if options.contains('c') => self.run_command_string(text, rest, tail),
            [script, rest @ ..] => self.run_script(script, rest, tail),
        }
    }

    /// Drops all that does not outlast an `exec`.
    fn reset(&mut self, path: &str) {
        let dialect = self.dialect_of(path);
        let name = paths::file_name(path);
        let state = &mut self.state;
        let environment = state.exported();
        state.variables.clear();
        for (name, value) in environment {
            state.export(&name, value);
        }
        state
            .functions
            .retain(|_, function| function.is_exported && dialect == Dialect::Bash);
        state.shadowed.clear();
        state.settings.clear();
        state.aliases.clear();
        state.traps.clear();
        state.folder_stack.clear();
        state.dialect = dialect;
        state.shell = path.to_owned();
        state.status = Some(0);
        state.loops = 0;
        state.exits_on_error = false;
        state.is_sourced = false;
        state.is_tested = false;
        state.switch(Setting::Posix, Some(name == "sh"));
        state.set("PWD", state.folder.clone());
        state.set("IFS", DEFAULT_IFS.to_owned());
        state.set("OPTIND", "1".to_owned());
        if dialect == Dialect::Other && self.context.programs.bash_like.matches(name) {
            self.may_not_get_past(&format!("the language of {name}"));
        }
    }

    /// The files that a shell with these option letters sources first, in order.
    fn startup_files(&self, options: &str) -> Vec<String> {
        let home = self.state.home();
        let mut files = Vec::new();
        if options.contains('l') {
            files.push("/etc/profile".to_owned());
            let bash_profile = paths::join(home, ".bash_profile");
            if self.state.is_bash() && self.files().file(&bash_profile).is_some() {
                files.push(bash_profile);
            } else {
                files.push(paths::join(home, ".profile"));
            }
        }
        if self.state.is_bash() && self.state.setting(Setting::Posix) == Some(false) {
            if options.contains('i') {
                files.push(paths::join(home, ".bashrc"));
            } else if let Some(path) = self.state.get("BASH_ENV") {
                files.push(path.to_owned());
            }
        }
        files.retain(|path| self.files().file(path).is_some());
        files
    }

    /// `sh -c TEXT`, whose further words are `$0` and the arguments.
    fn run_command_string(&mut self, text: &str, words: &[String], tail: Tail) -> ShellFlow {
        self.state.name = words.first().map_or(&self.state.shell, |name| name).clone();
        self.state.arguments = words.get(1..).unwrap_or_default().to_vec();
        let site = self.state.site.take();
        let flow = self.run_text(text, tail);
        self.state.site = site;
        flow
    }

    /// `sh SCRIPT`, which is looked for in the working folder and then on PATH.
    fn run_script(&mut self, name: &str, arguments: &[String], tail: Tail) -> ShellFlow {
        let mut path = self.path_of(name);
        if self.files().file(&path).is_none()
            && let Ok(Some(found)) = self.find_program(name)
        {
            path = found;
        }
        self.state.name = name.to_owned();
        self.state.arguments = arguments.to_vec();
        let file = self.files().file(&path).cloned();
        if let Some(denial) = self.denial(&path, READ) {
            return self.refuse(name, denial, tail);
        }
        if file.is_none() && !self.disk.doubts(Doubt::Added, &path) {
            return self.refuse(name, Refused::Absent, tail);
        }
        let Some(text) = file.and_then(|file| whole_script_text(&file)) else {
            let shown = Redacted::program(name).to_string();
            self.gap(GapKind::ScriptUnread, Some(&shown));
            self.note_free_hand(arguments);
            self.ran_unknown();
            return Ok(());
        };
        if self.doubts_script(&path) && text.is_empty() {
            self.note_free_hand(arguments);
            self.ran_unknown();
            return Ok(());
        }
        self.state.site = Some(ScriptLine::start_of(path));
        self.run_text(&text, tail)
    }
}
