//! Owners and modes, and what they allow a user.

use serde::{Deserialize, Serialize};

use super::Tree;
use crate::base::footprint::{self, Fact};
use crate::base::paths;

pub const READ: u16 = 4;
pub const WRITE: u16 = 2;
pub const EXECUTE: u16 = 1;

/// Known for images. All else is open to everyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub mode: u16,
    pub owner: u32,
    pub group: u32,
}

/// Anyone but root.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct User {
    /// As the image spells it.
    pub name: String,
    pub id: u32,
    /// The primary one first.
    pub groups: Vec<u32>,
    pub home: String,
    /// Real paths whose owners or modes a script has changed. They and all below them are taken to be open.
    pub opened: Vec<String>,
}

impl Default for Access {
    fn default() -> Self {
        Self {
            mode: 0o755,
            owner: 0,
            group: 0,
        }
    }
}

impl Access {
    /// The three bits that count for `user`.
    pub fn granted(self, user: &User) -> u16 {
        let shift = if self.owner == user.id {
            6
        } else if user.groups.contains(&self.group) {
            3
        } else {
            0
        };
        self.mode >> shift & 7
    }
}

/// From the outermost on, without the root.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').skip(1).map(|(at, _)| &path[..at])
}

impl Tree {
    /// The real path of the folder or file that keeps `user` from using `path` in the `wanted` way.
    pub fn obstacle(&self, user: &User, path: &str, wanted: u16) -> Option<String> {
        let real = self.real_path(path)?;
        let mut folders = folders_above(path).chain(folders_above(&real));
        let denied = match folders.find(|folder| self.denies(user, folder, EXECUTE)) {
            Some(folder) => folder,
            None if self.denies(user, &real, wanted) => &real,
            None => return None,
        };
        let obstacle = self.real_path(denied)?;
        footprint::note(Fact::Name(paths::file_name(&obstacle)));
        Some(obstacle)
    }

    fn denies(&self, user: &User, path: &str, wanted: u16) -> bool {
        self.resolve(path).is_ok_and(|found| {
            found.node.access.granted(user) & wanted != wanted
                && !paths::is_within(&found.path, &user.opened)
        })
    }

    /// Why `obstacle` is one, in words.
    pub fn denial(&self, user: &User, obstacle: &str) -> String {
        let Access { mode, owner, group } = self
            .node(obstacle)
            .map(|node| node.access)
            .unwrap_or_default();
        let verb = if self.is_folder(obstacle) {
            "enter"
        } else {
            "use"
        };
        format!(
            "the user {} may not {verb} {obstacle} (mode {mode:o}, owner {owner}:{group})",
            user.name
        )
    }

    /// `path` has no links in it.
    pub fn set_access(&mut self, path: &str, access: Access) -> Option<()> {
        self.make_folder(paths::parent(path), 0)?
            .get_mut(paths::file_name(path))?
            .access = access;
        Some(())
    }
}
