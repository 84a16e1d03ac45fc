//! The single changes that scripts make to files, each with the checks that the kernel makes. Paths are absolute.

use super::disk::{Doubt, EVERY_DOUBT, ancestors};
use super::files::{Attempt, Hindrance};
use super::interpreter::{Shell, ShellFlow, Tail};
use super::state::LONGEST_VALUE;
use super::values::is_known;
use super::{Obstacle, Refused};
use crate::base::paths;
use crate::tree::{Access, Content, EXECUTE, File, Node, NodeKind, User, WRITE};

/// Under the usual umask.
const NEW_FILE_MODE: u16 = 0o644;
const NEW_FOLDER_MODE: u16 = 0o755;
const STICKY: u16 = 0o1000;
/// A deeper path is not followed, since trees are walked by recursion.
const MOST_LEVELS: usize = 64;

impl Shell<'_> {
    /// Whether the user may add or remove the name `path`.
    fn may_change_name(&self, path: &str) -> Attempt {
        let place = self.disk.place(path);
        if !is_known(path)
            || paths::components(&place).count() > MOST_LEVELS
            || self.disk.is_mounted(&place)
        {
            return Err(Hindrance::Unknown);
        }
        let folder = paths::parent(path.trim_end_matches('/'));
        if !self.look(folder)?.is_folder() {
            return Err(Hindrance::Fails);
        }
        self.permission(folder, WRITE | EXECUTE)
    }

    /// Whether the user may change the mode of `path`.
    pub fn ownership(&self, path: &str) -> Attempt {
        let node = self.look(path)?;
        if self.disk.is_mounted(path) {
            return Err(Hindrance::Unknown);
        }
        self.permission(path, 0)?;
        let Some(user) = self.user() else {
            return Ok(());
        };
        let real = self.disk.real(path);
        if paths::is_within(&real, &user.opened) {
            Err(Hindrance::Unknown)
        } else if node.access.owner == user.id {
            Ok(())
        } else if self.disk.is_in_free_hands(path) {
            Err(Hindrance::Unknown)
        } else {
            Err(Hindrance::NotOwner(real))
        }
    }

    fn new_access(&self, mode: u16) -> Access {
        let user = self.state.user.as_deref();
        Access {
            mode,
            owner: user.map_or(0, |user| user.id),
            group: user
                .and_then(|user| user.groups.first().copied())
                .unwrap_or(0),
        }
    }

    fn mind_umask(&mut self, new_path: &str) {
        if self.has_set_umask {
            self.disk.doubt(&[Doubt::Rights], new_path);
        }
    }

    /// Whether a change is surely made, and made before the next command.
    fn changes_for_sure(&self) -> bool {
        !self.state.is_undecided && !self.is_in_background
    }

    /// Passes `attempt` on. Where it may succeed without its change being sure, `doubts` fall on `path` instead.
    /// Returns whether to make the change.
    fn settles(&mut self, attempt: Attempt, doubts: &[Doubt], path: &str) -> Attempt<bool> {
        match attempt {
            Ok(()) if self.changes_for_sure() => return Ok(true),
            Ok(()) | Err(Hindrance::Unknown) => self.disk.doubt(doubts, path),
            Err(_) => {}
        }
        attempt.map(|()| false)
    }

    fn may_write(&self, path: &str) -> Attempt {
        match self.files().node(path) {
            _ if path.ends_with('/') || self.disk.doubts(Doubt::Removed, path) => {
                Err(Hindrance::Unknown)
            }
            Some(node) if node.is_folder() => Err(Hindrance::Fails),
            Some(_) => self.permission(path, WRITE),
            None => self.may_create(path),
        }
    }

    /// For a path at which the tree has nothing. If something may be there by now, a failure is not sure.
    fn may_create(&self, path: &str) -> Attempt {
        let end = self.files().link_end(path);
        match self.may_change_name(end.as_deref().unwrap_or(path)) {
            Err(_) if self.disk.may_have_appeared(path) => Err(Hindrance::Unknown),
            attempt => attempt,
        }
    }

    /// Makes `text` the whole of the file at `path`. `None` is a text that is not known.
    pub fn write_file(&mut self, path: &str, text: Option<&str>) -> Attempt {
        let attempt = self.may_write(path);
        if !self.settles(attempt, &[Doubt::Added, Doubt::Rewritten], path)? {
            return Ok(());
        }
        let real = self.disk.real(path);
        let old = self.files().node(&real).cloned();
        let text = text.filter(|text| is_known(text) && text.len() < LONGEST_VALUE);
        if text.is_some() || old.is_none() {
            let access = old.map_or(self.new_access(NEW_FILE_MODE), |node| node.rights());
            let bytes = text.unwrap_or_default().as_bytes();
            let file = File::new(
                bytes.len() as u64,
                access.mode.into(),
                Content::Data(bytes.into()),
            );
            self.disk.put(&real, NodeKind::File(file), access);
            self.mind_umask(&real);
        }
        self.disk.settle(&real);
        if text.is_none() {
            self.disk.doubt(&[Doubt::Rewritten], &real);
        }
        Ok(())
    }

    /// What the file holds to which something is about to be appended, if that is known.
    pub fn text_to_append_to(&self, path: &str) -> Option<String> {
        match self.read_file(path) {
            Ok(text) => text,
            Err(Hindrance::Fails) => Some(String::new()),
            Err(_) => None,
        }
    }

    pub fn touch(&mut self, path: &str) -> Attempt {
        match self.look(path) {
            Ok(_) => self
                .ownership(path)
                .or_else(|_| self.permission(path, WRITE)),
            Err(Hindrance::Fails) => self.write_file(path, Some("")),
            Err(_) if self.files().node(path).is_none() => self.write_file(path, None),
            Err(hindrance) => Err(hindrance),
        }
    }

    pub fn make_folder(&mut self, path: &str) -> Attempt {
        let attempt = match self.look_at_entry(path) {
            Ok(_) => Err(Hindrance::Fails),
            Err(Hindrance::Fails) => self.may_change_name(path),
            Err(hindrance) => Err(hindrance),
        };
        self.put_folder(attempt, path)
    }

    fn put_folder(&mut self, attempt: Attempt, path: &str) -> Attempt {
        if self.settles(attempt, &[Doubt::Added], path)? {
            let access = self.new_access(NEW_FOLDER_MODE);
            let place = self.disk.place(path);
            self.disk.put(&place, NodeKind::empty_folder(), access);
            self.mind_umask(&place);
        }
        Ok(())
    }

    /// `mkdir -p`.
    pub fn make_folders(&mut self, path: &str) -> Attempt {
        let levels: Vec<&str> = ancestors(path).take(MOST_LEVELS).collect();
        for level in levels.into_iter().rev() {
            if self.files().is_folder(level) {
                continue;
            }
            let attempt = match self.files().entry(level) {
                Some(_) => self.look(level).and(Err(Hindrance::Fails)),
                None => self.may_create(level),
            };
            self.put_folder(attempt, level)?;
        }
        self.look(path).map(drop)
    }

    /// `rm`, for something that is there. Only root is sure to get rid of all that a folder holds.
    pub fn remove(&mut self, path: &str) -> Attempt {
        let place = self.disk.place(path);
        let mut attempt = self.may_change_name(path);
        let is_shared = self
            .files()
            .node(paths::parent(&place))
            .is_some_and(|folder| folder.access.mode & STICKY != 0);
        let is_folder = self.look_at_entry(path).is_ok_and(Node::is_folder);
        if self.state.user.is_some() && (is_folder || (is_shared && self.ownership(path).is_err()))
        {
            attempt = Err(Hindrance::Unknown);
        }
        if self.settles(attempt, &[Doubt::Removed], path)? {
            self.disk.remove(&place);
        }
        Ok(())
    }

    /// Makes `path` a new name for `kind`, in place of any file or link that has it.
    pub fn put_name(&mut self, path: &str, kind: NodeKind, mode: u16) -> Attempt {
        let attempt = self.may_change_name(path);
        let place = self.disk.place(path);
        if self.settles(attempt, &EVERY_DOUBT, path)? {
            let access = self.new_access(mode);
            self.disk.remove(&place);
            self.disk.put(&place, kind, access);
        }
        Ok(())
    }

    /// `chmod`, for something that is there.
    pub fn set_mode(&mut self, path: &str, mode: u16) -> Attempt {
        let attempt = self.ownership(path);
        if !self.settles(attempt, &[Doubt::Rights], path)? {
            return Ok(());
        }
        let node = self.look(path)?;
        let access = Access {
            mode,
            ..node.access
        };
        let kind = match node.file() {
            Some(file) => NodeKind::File(File::new(file.size, mode.into(), file.content().clone())),
            None => node.kind.clone(),
        };
        let real = self.disk.real(path);
        self.disk.put(&real, kind, access);
        Ok(())
    }

    /// Sets the status after an attempt to change `name`, and records a failure that the user's rights cause.
    pub fn conclude(&mut self, attempt: Attempt, name: &str, tail: Tail) -> ShellFlow {
        let why = match (attempt, self.user()) {
            (Err(Hindrance::Closed(path)), Some(user)) => {
                Refused::Unwritable(Box::new(self.obstacle(path, user)))
            }
            (Err(Hindrance::NotOwner(path)), Some(user)) => {
                Refused::NotOwned(Box::new(self.obstacle(path, user)))
            }
            (attempt, _) => {
                self.state.status = match attempt {
                    Ok(()) => Some(0),
                    Err(Hindrance::Unknown) => None,
                    Err(_) => Some(1),
                };
                return Ok(());
            }
        };
        let flow = self.refuse(name, why, tail);
        self.state.status = Some(1);
        flow
    }

    fn obstacle(&self, path: String, user: User) -> Obstacle {
        let access = self.files().node(&path).map(Node::rights);
        Obstacle {
            path,
            access: access.unwrap_or_default(),
            user: user.name,
        }
    }
}
