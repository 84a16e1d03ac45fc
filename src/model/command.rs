//! What an image starts, and as whom.

use std::collections::BTreeMap;

use super::{LIBRARY_PATH, Target};
use crate::base::secret::Redacted;

/// What a container runtime searches where the image sets no PATH.
pub const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Default)]
pub struct Command {
    /// ENTRYPOINT, and then CMD.
    pub words: Vec<String>,
    /// How many of them are ENTRYPOINT's.
    pub entry_point: usize,
    /// The image's own variables, before any script has changed them.
    pub variables: BTreeMap<String, String>,
    /// The part of USER that the image does not define.
    pub unknown_user: Option<String>,
}

impl Target {
    /// The command's program, for a report. Its other words are never shown.
    pub fn command_name(&self) -> Option<String> {
        let first = self.startup.command.words.first()?;
        if self.programs().find(first).is_some() {
            return Some(first.clone());
        }
        Some(Redacted::program(first).to_string())
    }

    /// Takes the image's USER.
    pub fn run_as(&mut self, spelt: &str) {
        match self.tree.account(spelt) {
            Ok(user) => self.startup.user = user,
            Err(undefined) => self.startup.command.unknown_user = undefined,
        }
        // The runtime fills in a HOME that is unset or empty, for root too.
        if self
            .variables
            .all()
            .get("HOME")
            .is_none_or(String::is_empty)
        {
            self.variables
                .set("HOME".to_owned(), self.tree.home_of(spelt));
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
        let entries = self
            .variables
            .get(LIBRARY_PATH)
            .into_iter()
            .flat_map(|list| list.split([':', ';']));
        entries
            .filter(|entry| !self.startup.scripted_folders.iter().any(|own| own == entry))
            .collect()
    }
}
