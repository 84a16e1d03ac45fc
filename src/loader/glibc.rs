//! glibc's search order.

use std::ops::ControlFlow::{self, Break, Continue};

use super::search::{OpenResult, Search, SearchHit};
use super::tokens::{PathTokens, search_entries};
use super::{AttemptResult, ObjectId, Stage};
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::Cpu;
use crate::elf::Arch;
use crate::model::{HWCAPS, LIBRARY_PATH};
use crate::tree::PathError;

/// `Break` ends the search, with or without a file.
type SearchFlow = ControlFlow<Option<SearchHit>>;

impl Search<'_, '_> {
    pub fn glibc(&mut self) -> Option<SearchHit> {
        if self.name.contains('$') {
            if self.process.secure {
                return None;
            }
            self.name = self.tokens(self.from).expand(&self.name)?.into();
        }
        if let Some(id) = self.process.loaded(&self.name) {
            return Some(SearchHit::Loaded(id));
        }
        if self.name.contains('/') {
            let name = self.name.clone();
            return if let OpenResult::Hit(hit) = self.open(Stage::Path, &name, &name) {
                Some(hit)
            } else {
                None
            };
        }
        let target = self.process.target;
        if let Some(cpu) = target.machine.cpu(target.arch) {
            self.preferred = self.subfolders_for(cpu);
            return self.stages().break_value().flatten();
        }
        if let Break(end) = self.stages() {
            return end;
        }
        // The copy for any CPU is judged where there is one. Without one, the CPU is taken to be new enough.
        for level in self.hwcaps_levels() {
            self.hwcaps = Some(level);
            if let Break(end) = self.stages() {
                return end;
            }
        }
        None
    }

    /// The `glibc-hwcaps` subfolders in which the target has the name, for the oldest CPU first.
    fn hwcaps_levels(&self) -> Vec<&'static str> {
        const FIRST_WITH_HWCAPS: u64 = 33;
        let target = self.process.target;
        if target.arch != Arch::X86_64
            || self
                .process
                .system
                .release
                .is_some_and(|minor| minor < FIRST_WITH_HWCAPS)
        {
            return Vec::new();
        }
        let copies = target.binaries.named(&self.name);
        HWCAPS
            .into_iter()
            .filter(|level| {
                copies
                    .iter()
                    .any(|path| paths::parent(path).ends_with(level))
            })
            .collect()
    }

    /// Those of them that glibc searches on `cpu`, in its order. Each is named for a level.
    fn subfolders_for(&self, cpu: &Cpu) -> Vec<&'static str> {
        let cpus = &self.process.target.catalog.cpus;
        let mut subfolders = self.hwcaps_levels();
        subfolders.retain(|subfolder| {
            cpus.levels(cpu.arch).any(|level| {
                level.name == paths::file_name(subfolder) && level.features.is_subset(&cpu.features)
            })
        });
        subfolders.reverse();
        subfolders
    }

    /// A subfolder that lacks the name leaves no record, since nobody has to provide one.
    fn preferred_subfolders(&mut self, stage: Stage, entry: &str, folder: &str) -> SearchFlow {
        let target = self.process.target;
        for subfolder in self.preferred.clone() {
            let path = paths::join(&paths::join(folder, subfolder), &self.name);
            if target.tree.file(&target.absolute(&path)).is_none() {
                continue;
            }
            match self.open(stage, entry, &path) {
                OpenResult::Hit(hit) => return Break(Some(hit)),
                OpenResult::Fatal => return Break(None),
                OpenResult::Next | OpenResult::Error(_) => {}
            }
        }
        Continue(())
    }

    fn stages(&mut self) -> SearchFlow {
        let process = self.process;
        let requester = &process.objects[self.from].elf;
        if requester.runpath.is_none() {
            let mut owners: Vec<ObjectId> =
                std::iter::successors(Some(self.from), |id| process.objects[*id].parent).collect();
            if owners.last() != Some(&ObjectId::PROGRAM) {
                owners.push(ObjectId::PROGRAM);
            }
            for owner in owners {
                let elf = &process.objects[owner].elf;
                if let (Some(rpath), None) = (&elf.rpath, &elf.runpath) {
                    self.search_path(Stage::Rpath(owner), owner, rpath)?;
                }
            }
        }
        if let Some(value) = process.target.variables.get(LIBRARY_PATH)
            && !process.secure
        {
            self.list(
                Stage::LibraryPath,
                ObjectId::PROGRAM,
                value.split([':', ';']),
            )?;
        }
        if let Some(runpath) = &requester.runpath {
            self.search_path(Stage::Runpath(self.from), self.from, runpath)?;
        }
        if process.target.machine.promise.is_some() {
            return Continue(());
        }
        self.cache(requester.no_default_folders)?;
        if requester.no_default_folders {
            return Continue(());
        }
        self.list(
            Stage::Default,
            ObjectId::PROGRAM,
            process.system.default_folders.iter().map(String::as_str),
        )
    }

    fn search_path(&mut self, stage: Stage, owner: ObjectId, list: &Name) -> SearchFlow {
        if self.thorough || self.hwcaps.is_some() || !self.preferred.is_empty() {
            return self.list(stage, owner, search_entries(list));
        }
        let process = self.process;
        let shared = &process.shared.folders;
        let folders = process
            .folders
            .borrow_mut()
            .entry(owner)
            .or_insert_with(|| shared.of(process.target, list, &self.tokens(owner)))
            .clone();
        self.list(stage, owner, folders.entries_worth_trying(&self.name))
    }

    fn is_in_default_folder(&self, path: &str) -> bool {
        let folders = &self.process.system.default_folders;
        folders
            .iter()
            .any(|folder| paths::below(path, folder).is_some())
    }

    /// The cache gives at most one path.
    fn cache(&mut self, no_default_folders: bool) -> SearchFlow {
        let system = &self.process.system;
        let listed = match self.hwcaps {
            Some(level) => system.cache.get_for(level, &self.name),
            None => self
                .preferred
                .iter()
                .find_map(|level| system.cache.get_for(level, &self.name))
                .or_else(|| system.cache.get(&self.name)),
        };
        match listed.filter(|path| !(no_default_folders && self.is_in_default_folder(path))) {
            Some(path) => match self.open(Stage::Cache, &system.cache_path, path) {
                OpenResult::Hit(hit) => return Break(Some(hit)),
                OpenResult::Fatal => return Break(None),
                OpenResult::Next | OpenResult::Error(_) => {}
            },
            None => self.record(
                Stage::Cache,
                &system.cache_path,
                String::new(),
                AttemptResult::Absent,
            ),
        }
        Continue(())
    }

    fn list<'e>(
        &mut self,
        stage: Stage,
        owner: ObjectId,
        entries: impl Iterator<Item = &'e str>,
    ) -> SearchFlow {
        let process = self.process;
        for entry in entries {
            let Some(folder) = self.tokens(owner).expand(entry) else {
                continue;
            };
            self.preferred_subfolders(stage, entry, &folder)?;
            let folder = match self.hwcaps {
                Some(level) => paths::join(&folder, level),
                None => folder,
            };
            let is_root = !folder.is_empty() && folder.bytes().all(|byte| byte == b'/');
            if is_root && self.root_exists == Some(false) {
                continue;
            }
            let opened = self.open(stage, entry, &paths::join(&folder, &self.name));
            if is_root {
                self.root_exists
                    .get_or_insert(matches!(opened, OpenResult::Hit(_)));
            }
            match opened {
                OpenResult::Hit(hit) => return Break(Some(hit)),
                OpenResult::Fatal => return Break(None),
                OpenResult::Next => {}
                OpenResult::Error(PathError::NotAFolder)
                    if process.system.release.is_none_or(|release| release >= 39) => {}
                // Only an error within a folder that exists ends the list, and a relative one is never checked.
                OpenResult::Error(_) if is_root && self.root_exists == Some(false) => {}
                OpenResult::Error(_)
                    if folder.starts_with('/') && !process.target.tree.is_folder(&folder) => {}
                OpenResult::Error(_) => break,
            }
        }
        Continue(())
    }

    fn tokens(&self, owner: ObjectId) -> PathTokens<'_> {
        let process = self.process;
        PathTokens {
            origin: &process.objects[owner].origin,
            lib: &process.system.lib,
            arch: process.target.arch,
            secure: process.secure,
            trusted: (owner == ObjectId::PROGRAM).then_some(&process.system.default_folders),
        }
    }
}
