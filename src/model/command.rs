//! What an image starts, and as whom.

use std::collections::BTreeMap;

use super::{LIBRARY_PATH, Target};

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
    /// Takes the image's USER.
    pub fn run_as(&mut self, spelt: &str) {
        match self.tree.account(spelt) {
            Ok(None) => {}
            Ok(Some(user)) => {
                self.env.entry("HOME".to_owned()).or_insert_with(|| user.home.clone());
                self.user = Some(user);
            }
            Err(undefined) => self.command.unknown_user = undefined,
        }
    }

    /// The entries of LD_LIBRARY_PATH that no start-up script has added.
    pub fn stated_library_path(&self) -> Vec<&str> {
        let entries = self.variable(LIBRARY_PATH).into_iter().flat_map(|list| list.split([':', ';']));
        entries.filter(|entry| !self.scripted_folders.iter().any(|own| own == entry)).collect()
    }
}
