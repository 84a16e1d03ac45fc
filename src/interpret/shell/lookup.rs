//! Finds a program by its name, as `execvp` does.

use super::Refused;
use super::disk::Doubt;
use super::interpreter::Shell;
use super::values::is_known;
use crate::base::paths;
use crate::tree::{EXECUTE, READ};

/// What dash and the container engines search where PATH is unset. glibc's `execvp` searches only some of these.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

impl Shell<'_> {
    /// Returns `path` if this shell's user can start it.
    pub fn check_program(&self, path: String) -> Result<String, Refused> {
        let found = self.files().resolve(&path).map_err(|_| Refused::Absent)?;
        let file = found.node.file().ok_or(Refused::IsFolder)?;
        // A script's interpreter has to read it.
        let wanted = if file.elf().is_some() {
            EXECUTE
        } else {
            EXECUTE | READ
        };
        let denial = self.denial(&path, wanted);
        if !file.is_executable() && !self.disk.doubts(Doubt::Rights, &path) {
            return Err(Refused::NotExecutable(found.path));
        }
        match denial {
            Some(denial) => Err(denial),
            None => Ok(path),
        }
    }

    fn check_program_in(&self, folder: &str, name: &str) -> Result<String, Refused> {
        self.check_program(self.state.absolute(&paths::join(folder, name)))
    }

    /// `Ok(None)` where only the running container can tell, as for a program that the GPU driver mounts.
    pub fn find_program(&self, name: &str) -> Result<Option<String>, Refused> {
        let from_driver = &self.context.programs.from_driver;
        if name.contains('/') || !is_known(name) {
            let path = self.path_of(name);
            if !is_known(&path) || from_driver.matches(paths::file_name(name)) {
                return Ok(None);
            }
            return match self.check_program(path.clone()) {
                Err(_) if self.disk.may_hold_program(&path) => Ok(None),
                checked => checked.map(Some),
            };
        }
        let list = self.state.get("PATH").unwrap_or(DEFAULT_PATH);
        let mut refusal = Refused::NotOnPath(list.to_owned());
        for folder in list.split(':') {
            match self.check_program_in(folder, name) {
                Ok(path) => return Ok(Some(path)),
                Err(Refused::Absent | Refused::IsFolder) => {}
                Err(other) => refusal = other,
            }
        }
        let mut places = list
            .split(':')
            .map(|folder| self.path_of(&paths::join(folder, name)));
        if places.any(|path| self.disk.may_hold_program(&path)) || from_driver.matches(name) {
            return Ok(None);
        }
        Err(refusal)
    }

    /// The first entry of PATH that has the program.
    pub fn path_entry_with(&self, name: &str) -> Option<String> {
        if name.contains('/') {
            return None;
        }
        let mut entries = self.state.get("PATH")?.split(':');
        let entry = entries.find(|entry| self.check_program_in(entry, name).is_ok())?;
        Some(entry.to_owned())
    }
}
