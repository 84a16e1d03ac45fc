//! The target's files as a script has left them: what it has surely changed, and what is in doubt.
//!
//! A change that may not happen is recorded as a doubt, so one record holds for both arms of an undecided branch.

use std::collections::BTreeSet;

use super::UNKNOWN;
use crate::base::paths;
use crate::tree::{Access, NodeKind, Tree, User, WRITE};

/// What a container runtime fills or mounts.
const FROM_RUNTIME: [&str; 8] = [
    "/proc",
    "/sys",
    "/dev",
    "/run",
    "/.dockerenv",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
];
/// Often a mount, whatever the image has there.
pub const TEMP_FOLDER: &str = "/tmp";

/// What is not known of a path and of all below it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// What is absent may be there.
    Added,
    /// The same, and it may be a program. A file that is merely written cannot be started.
    Installed,
    /// What is there may be gone.
    Removed,
    /// A file may hold something else, and a link may lead elsewhere.
    Rewritten,
    /// Owners and modes may differ.
    Rights,
}

pub const EVERY_DOUBT: [Doubt; 5] = [
    Doubt::Added,
    Doubt::Installed,
    Doubt::Removed,
    Doubt::Rewritten,
    Doubt::Rights,
];

pub struct Disk {
    tree: Tree,
    /// By real path.
    doubts: BTreeSet<(Doubt, String)>,
    volumes: Vec<String>,
    /// The real paths at which `tree` has something else than the target.
    edited: BTreeSet<String>,
    /// Those who have run a program that may have done whatever they are allowed to. `None` is root.
    free_hands: Vec<Option<User>>,
}

fn is_at_or_below(path: &str, folder: &str) -> bool {
    path == folder || paths::below(path, folder).is_some()
}

/// The path itself, and then each folder above it.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| match *path {
        "/" | "" => None,
        _ => Some(paths::parent(path)),
    })
}

impl Disk {
    pub fn new(tree: &Tree, volumes: &[String], working_folder: &str) -> Self {
        let mut disk = Self {
            tree: tree.clone(),
            doubts: BTreeSet::new(),
            volumes: Vec::new(),
            edited: BTreeSet::new(),
            free_hands: Vec::new(),
        };
        // The runtime makes these, and engines differ on who owns them.
        for folder in volumes.iter().map(String::as_str).chain([working_folder]) {
            if !ancestors(folder).any(|above| tree.file(above).is_some()) && !tree.is_folder(folder)
            {
                let open = Access {
                    mode: 0o777,
                    ..Access::default()
                };
                let real = disk.real(folder);
                disk.tree.insert(&real, NodeKind::empty_folder(), 0);
                disk.tree.set_access(&real, open);
            }
        }
        for volume in volumes {
            let real = disk.real(volume);
            disk.doubts
                .extend(EVERY_DOUBT.map(|doubt| (doubt, real.clone())));
            disk.volumes.push(real);
        }
        disk
    }

    /// What is there unless it is in doubt.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Where `path` leads, though nothing may be there.
    pub fn real(&self, path: &str) -> String {
        self.tree
            .link_end(path)
            .unwrap_or_else(|| self.tree.as_real_as_possible(path))
    }

    /// The same, but a link at the end is not followed.
    pub fn place(&self, path: &str) -> String {
        let path = path.trim_end_matches('/');
        let folder = self.real(paths::parent(path));
        paths::normalize(&paths::join(&folder, paths::file_name(path)))
    }

    fn is_from_runtime(&self, path: &str) -> bool {
        [paths::normalize(path), self.real(path)]
            .iter()
            .any(|path| FROM_RUNTIME.iter().any(|top| is_at_or_below(path, top)))
    }

    /// Whether `path` lies on something that is mounted at run time, and may be read-only even for root.
    pub fn is_mounted(&self, path: &str) -> bool {
        self.is_from_runtime(path) || paths::is_within(&self.real(path), &self.volumes)
    }

    /// Whether `doubt` holds for an absolute path.
    pub fn doubts(&self, doubt: Doubt, path: &str) -> bool {
        if path.contains(UNKNOWN) || (doubt != Doubt::Removed && self.is_from_runtime(path)) {
            return true;
        }
        if doubt == Doubt::Added
            && is_at_or_below(path, TEMP_FOLDER)
            && !self.tree.is_folder(TEMP_FOLDER)
        {
            return true;
        }
        if self.doubts.is_empty() {
            return false;
        }
        [self.place(path), self.real(path)].iter().any(|real| {
            ancestors(real).any(|above| self.doubts.contains(&(doubt, above.to_owned())))
        })
    }

    /// Whether `doubt` holds for `folder` or anything down to `depth` levels below it.
    pub fn doubts_within(&self, doubt: Doubt, folder: &str, depth: usize) -> bool {
        let real = self.real(folder);
        self.doubts(doubt, folder)
            || self.paths_in(doubt).any(|path| {
                paths::below(path, &real)
                    .is_some_and(|rest| paths::components(rest).count() <= depth)
            })
    }

    fn paths_in(&self, wanted: Doubt) -> impl Iterator<Item = &String> {
        let listed = self
            .doubts
            .iter()
            .filter(move |(doubt, _)| *doubt == wanted);
        listed.map(|(_, path)| path)
    }

    /// Of a path that is known only in part, the last known folder is doubted. The target's own files are not taken to
    /// be rewritten by a path of which nothing is known, since nothing could then be followed.
    pub fn doubt(&mut self, doubts: &[Doubt], path: &str) {
        let real = match path.split_once(UNKNOWN) {
            Some((start, _)) => self.real(paths::parent(start)),
            None => self.real(path),
        };
        for doubt in doubts {
            if real != "/" || *doubt != Doubt::Rewritten {
                self.doubts.insert((*doubt, real.clone()));
            }
        }
        if doubts.contains(&Doubt::Removed) && !path.contains(UNKNOWN) {
            self.doubts.insert((Doubt::Removed, self.place(path)));
        }
    }

    /// Puts something at a path without links in it.
    pub fn put(&mut self, real: &str, kind: NodeKind, access: Access) {
        self.tree.insert(real, kind, 0);
        self.tree.set_access(real, access);
        self.edited.insert(real.to_owned());
    }

    /// The file at this path, which has no links in it, is there and holds what the tree says.
    pub fn settle(&mut self, real: &str) {
        for doubt in [Doubt::Removed, Doubt::Rewritten] {
            self.doubts.remove(&(doubt, real.to_owned()));
        }
    }

    pub fn remove(&mut self, real: &str) {
        self.tree.remove(real);
        self.doubts.retain(|(_, path)| !is_at_or_below(path, real));
    }

    pub fn give_free_hand(&mut self, user: Option<User>) {
        if !self.free_hands.contains(&user) {
            self.free_hands.push(user);
        }
    }

    pub fn has_free_hands(&self) -> bool {
        !self.free_hands.is_empty()
    }

    /// Whether a program of which nothing is known may have made `path`, or changed its rights.
    pub fn is_in_free_hands(&self, path: &str) -> bool {
        self.free_hands.iter().any(|user| match user {
            Some(user) => self.is_at_disposal_of(user, path),
            None => true,
        })
    }

    fn is_at_disposal_of(&self, user: &User, path: &str) -> bool {
        let real = self.real(path);
        if self.doubts(Doubt::Rights, path) || paths::is_within(&real, &user.opened) {
            return true;
        }
        ancestors(&real)
            .filter_map(|above| self.tree.node(above))
            .any(|node| node.access.owner == user.id || node.access.granted(user) & WRITE != 0)
    }

    /// Whether something may be at `path` although the tree has nothing there.
    pub fn may_have_appeared(&self, path: &str) -> bool {
        self.doubts(Doubt::Added, path) || self.is_in_free_hands(path)
    }

    /// The real paths below which owners and modes are not known.
    pub fn with_unknown_rights(&self) -> Vec<String> {
        self.paths_in(Doubt::Rights).cloned().collect()
    }

    /// The real paths at and below which there may be files that the target lacks, as far as they can be named.
    pub fn added_paths(&self) -> Vec<String> {
        let made = self.edited.iter().filter(|path| {
            self.tree
                .entry(path)
                .is_some_and(|found| !found.node.is_folder())
        });
        let mut added: Vec<String> = self.paths_in(Doubt::Added).chain(made).cloned().collect();
        added.retain(|path| path != "/");
        added.extend(FROM_RUNTIME.map(str::to_owned));
        added
    }

    /// Whether a program may be at `path`, where the tree has none.
    pub fn may_hold_program(&self, path: &str) -> bool {
        self.doubts(Doubt::Installed, path)
    }

    /// The real paths at which the script has put something, or changed a mode.
    pub fn edited(&self) -> impl Iterator<Item = &String> {
        self.edited.iter()
    }
}
