//! The programs that users run by name.

use super::{Target, USUAL_PATH};
use crate::base::paths;

/// A target's programs, as PATH leads to them.
#[derive(Clone, Copy)]
pub struct Programs<'t> {
    pub(super) target: &'t Target,
}

impl Target {
    pub fn programs(&self) -> Programs<'_> {
        Programs { target: self }
    }
}

impl Programs<'_> {
    /// The real path of what a shell would run for `name`.
    pub fn find(&self, name: &str) -> Option<String> {
        let folders = if name.contains('/') {
            ""
        } else {
            self.target.variables.get("PATH").unwrap_or(USUAL_PATH)
        };
        let mut candidates = folders
            .split(':')
            .map(|folder| self.target.absolute(&paths::join(folder, name)));
        candidates
            .find(|path| self.target.tree.file(path).is_some())
            .and_then(|path| self.target.tree.real_path(&path))
    }

    /// Whether users run the program by name, or the image starts it.
    pub fn is_command(&self, path: &str) -> bool {
        self.is_started(path)
            || self
                .find(paths::file_name(path))
                .is_some_and(|found| found == path)
    }

    pub fn is_started(&self, path: &str) -> bool {
        self.target
            .startup
            .command
            .words
            .first()
            .and_then(|name| self.find(name))
            .is_some_and(|found| found == path)
    }
}
