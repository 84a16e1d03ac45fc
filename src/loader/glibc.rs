//! glibc's search order.

use std::ops::ControlFlow::{self, Break, Continue};

use super::search::{Hit, Opened, Search};
use super::tokens::{Tokens, search_entries};
use super::{Id, Stage, Verdict};
use crate::model::LIBRARY_PATH;
use crate::paths;
use crate::tree::Miss;

/// `Break` ends the search, with or without a file.
type Step = ControlFlow<Option<Hit>>;

impl Search<'_, '_> {
    pub fn glibc(&mut self) -> Option<Hit> {
        if self.name.contains('$') {
            self.name = self.tokens(self.from).expand(&self.name).filter(|_| !self.process.secure)?.into();
        }
        if let Some(id) = self.process.loaded(&self.name) {
            return Some(Hit::Loaded(id));
        }
        if self.name.contains('/') {
            let name = self.name.clone();
            return if let Opened::Hit(hit) = self.open(Stage::Path, &name, &name) { Some(hit) } else { None };
        }
        self.stages().break_value().flatten()
    }

    fn stages(&mut self) -> Step {
        let process = self.process;
        let requester = &process.objects[self.from].elf;
        if requester.runpath.is_none() {
            let mut owners: Vec<Id> =
                std::iter::successors(Some(self.from), |id| process.objects[*id].parent).collect();
            if owners.last() != Some(&0) {
                owners.push(0);
            }
            for owner in owners {
                if let Some(("RPATH", rpath)) = process.objects[owner].elf.search_path() {
                    self.list(Stage::Rpath(owner), owner, search_entries(rpath))?;
                }
            }
        }
        if let Some(value) = process.target.variable(LIBRARY_PATH).filter(|_| !process.secure) {
            self.list(Stage::LibraryPath, 0, value.split([':', ';']))?;
        }
        if let Some(runpath) = &requester.runpath {
            self.list(Stage::Runpath(self.from), self.from, search_entries(runpath))?;
        }
        if process.target.baseline.is_some() {
            return Continue(());
        }
        self.cache(requester.no_default_folders)?;
        if requester.no_default_folders {
            return Continue(());
        }
        self.list(Stage::Default, 0, process.system.default_folders.iter().map(String::as_str))
    }

    /// The cache gives at most one path.
    fn cache(&mut self, no_default_folders: bool) -> Step {
        let system = &self.process.system;
        let is_default = |path: &str| system.default_folders.iter().any(|folder| paths::below(path, folder).is_some());
        match system.cache.get(&self.name).filter(|path| !(no_default_folders && is_default(path))) {
            Some(path) => match self.open(Stage::Cache, &system.cache_path, path) {
                Opened::Hit(hit) => return Break(Some(hit)),
                Opened::Fatal => return Break(None),
                Opened::Next | Opened::Error(_) => {}
            },
            None => self.record(Stage::Cache, &system.cache_path, String::new(), Verdict::Absent),
        }
        Continue(())
    }

    fn list<'e>(&mut self, stage: Stage, owner: Id, entries: impl Iterator<Item = &'e str>) -> Step {
        let process = self.process;
        for entry in entries {
            let Some(folder) = self.tokens(owner).expand(entry) else { continue };
            let is_root = !folder.is_empty() && folder.bytes().all(|byte| byte == b'/');
            if is_root && self.root_exists == Some(false) {
                continue;
            }
            let opened = self.open(stage, entry, &paths::join(&folder, &self.name));
            if is_root {
                self.root_exists.get_or_insert(matches!(opened, Opened::Hit(_)));
            }
            match opened {
                Opened::Hit(hit) => return Break(Some(hit)),
                Opened::Fatal => return Break(None),
                Opened::Next => {}
                Opened::Error(Miss::NotAFolder) if process.system.release.is_none_or(|release| release >= 39) => {}
                // Only an error within a folder that exists ends the list, and a relative one is never checked.
                Opened::Error(_) if is_root && self.root_exists == Some(false) => {}
                Opened::Error(_) if folder.starts_with('/') && !process.target.tree.is_folder(&folder) => {}
                Opened::Error(_) => break,
            }
        }
        Continue(())
    }

    fn tokens(&self, owner: Id) -> Tokens<'_> {
        let process = self.process;
        Tokens {
            origin: &process.objects[owner].origin,
            lib: &process.system.lib,
            arch: process.target.arch,
            secure: process.secure,
            trusted: (owner == 0).then_some(&process.system.default_folders),
        }
    }
}
