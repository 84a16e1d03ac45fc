//! Questions about how a target's processes start: the command, the user, the folder and the search path.

use super::{LIBRARY_PATH, Target};
use crate::base::secret::Redacted;

impl Target {
    /// The command's program, for a report. Its other words are never shown, since they may hold secrets.
    pub fn command_name(&self) -> Option<String> {
        let first = self.startup.command.words.first()?;
        if self.programs().find(first).is_some() {
            return Some(first.clone());
        }
        Some(Redacted::program(first).to_string())
    }

    /// Applies the image's USER, as its configuration writes it.
    pub fn run_as(&mut self, account: &str) {
        match self.tree.account(account) {
            Ok(user) => self.startup.user = user,
            Err(undefined) => self.startup.command.unknown_user = undefined,
        }
        // The runtime fills in a HOME that is unset or empty, for root too.
        let home = self.variables.all().get("HOME");
        if home.is_none_or(String::is_empty) {
            self.variables
                .set("HOME".to_owned(), self.tree.home_of(account));
        }
    }

    /// The file that stands where the working folder, or a folder above it, should be. The runtime makes a working
    /// folder that is merely absent.
    pub fn file_in_place_of_working_folder(&self) -> Option<&str> {
        let folder = self.startup.working_folder.as_str();
        let ancestors = folder
            .match_indices('/')
            .skip(1)
            .map(|(end, _)| &folder[..end]);
        ancestors
            .chain([folder])
            .find(|path| self.tree.file(path).is_some())
    }

    /// The entries of LD_LIBRARY_PATH that no start-up script has added.
    pub fn stated_library_path(&self) -> Vec<&str> {
        let Some(list) = self.variables.get(LIBRARY_PATH) else {
            return Vec::new();
        };
        let scripted = &self.startup.scripted_folders;
        list.split([':', ';'])
            .filter(|entry| !scripted.iter().any(|folder| folder == entry))
            .collect()
    }
}
