//! What a script sees when it looks at files. `None` is an answer that is not known.

use brush_parser::ast::UnaryPredicate as Unary;

use super::UNKNOWN;
use super::disk::{Doubt, TEMP_FOLDER};
use super::interpreter::Shell;
use crate::base::{paths, text};
use crate::tree::{EXECUTE, Node, NodeKind, READ, WRITE};

pub const NULL_DEVICE: &str = "/dev/null";

/// Why something is not surely done to a file.
pub enum Hindrance {
    /// It may or may not work.
    Unknown,
    /// It fails whoever tries, as for a file that is absent.
    Fails,
    /// The user may not pass or write to this real path.
    Closed(String),
    /// Only the owner of this real path may.
    NotOwner(String),
}

pub type Attempt<T = ()> = Result<T, Hindrance>;

fn succeeds<T>(attempt: Attempt<T>) -> Option<bool> {
    match attempt {
        Ok(_) => Some(true),
        Err(Hindrance::Unknown) => None,
        Err(_) => Some(false),
    }
}

impl Shell<'_> {
    /// What is surely at an absolute path, with links followed.
    pub fn look(&self, path: &str) -> Attempt<&Node> {
        match self.files().node(path) {
            _ if self.disk.doubts(Doubt::Removed, path) => Err(Hindrance::Unknown),
            Some(node) => Ok(node),
            None if self.disk.may_have_appeared(path) => Err(Hindrance::Unknown),
            None => Err(Hindrance::Fails),
        }
    }

    /// The same, but a link at the end is itself the answer.
    pub fn look_at_entry(&self, path: &str) -> Attempt<&Node> {
        match self.files().entry(path) {
            Some(found) if !self.disk.doubts(Doubt::Removed, path) => Ok(found.node),
            _ => self.look(path),
        }
    }

    /// Whether the user may use `path`, which exists, in the `wanted` way.
    pub fn permission(&self, path: &str, wanted: u16) -> Attempt {
        if wanted & WRITE != 0 && self.disk.is_mounted(path) {
            return Err(Hindrance::Unknown);
        }
        let Some(user) = self.user() else {
            return Ok(());
        };
        if let Some(obstacle) = self.files().obstacle(&user, path, wanted) {
            let is_unsure = obstacle == TEMP_FOLDER
                || self.disk.doubts(Doubt::Rights, &obstacle)
                || self.disk.is_in_free_hands(&obstacle);
            return Err(if is_unsure {
                Hindrance::Unknown
            } else {
                Hindrance::Closed(obstacle)
            });
        }
        let real = self.disk.real(path);
        if wanted != 0 && paths::is_within(&real, &user.opened) {
            return Err(Hindrance::Unknown);
        }
        Ok(())
    }

    /// Whether `path` exists and passes `check`.
    pub fn exists(&self, path: &str, check: impl Fn(&Node) -> bool) -> Option<bool> {
        if path.is_empty() {
            return Some(false);
        }
        let absolute = self.state.absolute(path);
        match self.look(&absolute) {
            Ok(node) if check(node) => succeeds(self.permission(&absolute, 0)),
            Ok(_) => Some(false),
            Err(Hindrance::Unknown) => None,
            Err(_) => Some(false),
        }
    }

    /// `test -e` and its kin. Any test that is not modelled is known only where the file is absent.
    pub fn file_test(&self, predicate: &Unary, operand: &str) -> Option<bool> {
        let path = self.state.absolute(operand);
        if path == NULL_DEVICE {
            return Some(matches!(
                predicate,
                Unary::FileExists
                    | Unary::FileExistsAndIsReadable
                    | Unary::FileExistsAndIsWritable
                    | Unary::FileExistsAndIsCharSpecialFile
            ));
        }
        if matches!(predicate, Unary::FileExistsAndIsSymlink) && !operand.is_empty() {
            return match self.look_at_entry(&path) {
                Ok(node) => Some(matches!(node.kind, NodeKind::Link(_))),
                Err(hindrance) => succeeds::<()>(Err(hindrance)),
            };
        }
        if !self.exists(operand, |_| true)? {
            return Some(false);
        }
        let node = self.files().node(&path)?;
        match (predicate, node.file()) {
            (Unary::FileExists, _) => Some(true),
            (Unary::FileExistsAndIsDir, _) => Some(node.is_folder()),
            (Unary::FileExistsAndIsRegularFile, file) => Some(file.is_some()),
            (Unary::FileExistsAndIsReadable, _) => succeeds(self.permission(&path, READ)),
            (Unary::FileExistsAndIsWritable, _) => succeeds(self.permission(&path, WRITE)),
            (Unary::FileExistsAndIsExecutable, Some(_))
                if self.disk.doubts(Doubt::Rights, &path) =>
            {
                None
            }
            (Unary::FileExistsAndIsExecutable, Some(file)) if !file.is_executable() => {
                if self.disk.is_in_free_hands(&path) {
                    return None;
                }
                Some(false)
            }
            (Unary::FileExistsAndIsExecutable, _) => succeeds(self.permission(&path, EXECUTE)),
            (Unary::FileExistsAndIsNotZeroLength, Some(file))
                if !self.disk.doubts(Doubt::Rewritten, &path) =>
            {
                Some(file.size > 0)
            }
            _ => None,
        }
    }

    /// Opens a file for reading. Gives its text where all of that is known.
    pub fn read_file(&self, path: &str) -> Attempt<Option<String>> {
        if path == NULL_DEVICE {
            return Ok(Some(String::new()));
        }
        let file = self.look(path)?.file().ok_or(Hindrance::Unknown)?;
        self.permission(path, READ)?;
        if self.disk.doubts(Doubt::Rewritten, path) {
            return Ok(None);
        }
        // Of some files the scan keeps only the start.
        let data = file.data().unwrap_or_default();
        if data.len() as u64 != file.size || data.contains(&0) {
            return Ok(None);
        }
        Ok(Some(text::decode(data)))
    }

    /// The text of a script to source, unless it may have been changed.
    pub fn sourced_text(&self, path: &str) -> Option<String> {
        if let Ok(Some(text)) = self.read_file(path) {
            return Some(text);
        }
        if self.disk.doubts(Doubt::Rewritten, path) {
            return None;
        }
        self.files().text(path)
    }

    /// The paths that an absolute pattern matches. A last one that is unknown stands for any number of others.
    pub fn matching_paths(&self, pattern: &str) -> Vec<String> {
        let wildcard = pattern.find(['*', '?', '[']).unwrap_or(pattern.len());
        let folder = paths::parent(&pattern[..wildcard]);
        let depth = paths::components(&pattern[folder.len()..]).count();
        let others = paths::join(folder, &UNKNOWN.to_string());
        let is_closed = matches!(self.permission(folder, READ), Err(Hindrance::Closed(_)));
        if is_closed || self.disk.doubts_within(Doubt::Removed, folder, depth) {
            return vec![others];
        }
        let mut found = self.files().glob(pattern);
        if self.disk.doubts_within(Doubt::Added, folder, depth)
            || self.disk.is_in_free_hands(folder)
        {
            found.push(others);
        }
        found
    }

    /// An operand as an absolute path. One that starts with an unknown part may lie anywhere.
    pub fn path_of(&self, operand: &str) -> String {
        if operand.starts_with(UNKNOWN) {
            return format!("/{operand}");
        }
        self.state.absolute(operand)
    }
}
