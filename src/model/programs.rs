//! The programs that users run by name.

use super::{Target, USUAL_PATH};
use crate::base::paths;

/// A target's programs, as PATH leads to them.
#[derive(Clone, Copy)]
pub struct PathPrograms<'t> {
    target: &'t Target,
}

impl Target {
    pub fn programs(&self) -> PathPrograms<'_> {
        PathPrograms { target: self }
    }
}

impl PathPrograms<'_> {
    /// The real path of what a shell would run for `name`.
    pub fn find(&self, name: &str) -> Option<String> {
        self.target.tree.real_path(&self.find_as_named(name)?)
    }

    /// The same, with its links not followed.
    pub fn find_as_named(&self, name: &str) -> Option<String> {
        let folders = if name.contains('/') {
            ""
        } else {
            self.target.variables.get("PATH").unwrap_or(USUAL_PATH)
        };
        let mut candidates = folders
            .split(':')
            .map(|folder| self.target.absolute(&paths::join(folder, name)));
        candidates.find(|path| self.target.tree.file(path).is_some())
    }

    /// Whether users run the program by name, or the image starts it.
    pub fn is_command(&self, path: &str) -> bool {
        self.is_started(path) || self.leads_to(paths::file_name(path), path)
    }

    /// Whether the first word of the image's command names the program.
    pub fn is_started(&self, path: &str) -> bool {
        let first_word = self.target.startup.command.words.first();
        first_word.is_some_and(|name| self.leads_to(name, path))
    }

    fn leads_to(&self, name: &str, path: &str) -> bool {
        self.find(name).is_some_and(|found| found == path)
    }
}
