//! One simulated process: what it has loaded, and how start-up and `dlopen` add to that.

use std::cell::RefCell;
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::search::{Search, SearchHit, SearchResult};
use super::state::{Process, Shared};
use super::{
    Attempt, AttemptResult, Backing, Failure, Load, LoadId, LoadKind, Mode, Object, ObjectId,
    Outcome, Stage,
};
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::Promised;
use crate::elf::{Elf, Libc};
use crate::model::{System, Target};
use crate::tree::{File, User};

const SETUID_OR_SETGID: u32 = 0o6000;

const PROGRAM: ObjectId = ObjectId::PROGRAM;

/// The executable that a process starts with.
pub struct MainProgram {
    /// With every link followed.
    pub path: String,
    pub elf: Arc<Elf>,
    pub backing: Backing,
}

impl<'t> Process<'t> {
    /// The outcome's first failures are those of preloads, which only warn.
    pub fn start(
        target: &'t Target,
        shared: &'t Shared,
        system: Arc<System>,
        user: Option<Arc<User>>,
        program: MainProgram,
    ) -> (Self, Outcome) {
        let MainProgram { path, elf, backing } = program;
        let secure = matches!(&backing, Backing::File(file) if file.mode & SETUID_OR_SETGID != 0);
        let mut process = Self {
            target,
            system,
            objects: IndexVec::new(),
            loads: IndexVec::new(),
            user,
            shared,
            folders: RefCell::default(),
            global: Vec::new(),
            names: FxHashMap::default(),
            journal: Vec::new(),
            inodes: FxHashMap::default(),
            ldso: PROGRAM,
            tls: Default::default(),
            secure,
            root_exists: None,
        };
        process.add(&path, paths::parent(&path), elf, backing, None);
        process.add_ldso();
        // The kernel maps these two, so glibc never learns their inodes, and musl does not compare them.
        process.inodes.clear();

        let mut outcome = Outcome::new(Some(PROGRAM), process.loads.next_idx());
        let mut list = vec![PROGRAM];
        for name in process.preloads() {
            match process.request(PROGRAM, name.into(), LoadKind::Preload, false) {
                Some(id) if !list.contains(&id) => list.push(id),
                Some(_) => {}
                None => outcome
                    .failures
                    .push(Failure::Load(process.loads.last_idx())),
            }
        }
        process.load_dependencies(&mut list, PROGRAM, &mut outcome);
        if !list.contains(&process.ldso) && process.system.libc == Libc::Musl {
            list.push(process.ldso);
        }
        process.global.clone_from(&list);
        process.lay_out_tls();
        let lazy =
            process.system.libc == Libc::Glibc && target.variables.get("LD_BIND_NOW").is_none();
        process.bind(&list, PROGRAM, lazy, &mut outcome);
        outcome.loads.end = process.loads.next_idx();
        (process, outcome)
    }

    fn add_ldso(&mut self) {
        let interpreter = self.system.interpreter.clone();
        let on_disk = self
            .target
            .tree
            .resolve(&self.target.absolute(&interpreter))
            .ok();
        let on_disk = on_disk.and_then(|found| {
            Some((
                found.node.file()?.elf()?.clone(),
                found.node.file()?.clone(),
                found.path,
            ))
        });
        self.ldso = match on_disk {
            Some((elf, file, path)) => self.add(
                &path,
                paths::parent(&interpreter),
                elf,
                Backing::File(file),
                None,
            ),
            None => {
                let libc = Promised {
                    libc: true,
                    versions: ["GLIBC_*"].into_iter().collect(),
                    ..Promised::default()
                };
                self.add_promised(
                    Stage::Baseline,
                    paths::file_name(&interpreter),
                    Arc::new(libc),
                    None,
                )
            }
        };
        self.name(interpreter.into(), self.ldso);
    }

    fn preloads(&self) -> Vec<String> {
        let variable = self
            .target
            .variables
            .get("LD_PRELOAD")
            .unwrap_or_default()
            .split([' ', ':']);
        // A setuid program takes only setuid libraries from the built-in folders, which no real system has.
        let variable = variable
            .filter(|name| !name.is_empty() && !self.secure)
            .map(str::to_owned);
        variable
            .chain(self.system.preloads.iter().cloned())
            .collect()
    }

    /// Opens `name` from code in `caller`. What a failed call loaded stays until [`Self::unload`].
    pub fn dlopen(&mut self, caller: ObjectId, name: &str, mode: Mode) -> Outcome {
        let first_new = self.objects.next_idx();
        let first_load = self.loads.next_idx();
        let object = self.request(caller, name.into(), LoadKind::Dlopen, mode.only_if_loaded);
        let mut outcome = Outcome::new(object, first_load);
        if let Some(root) = object {
            let mut list = vec![root];
            self.load_dependencies(&mut list, first_new, &mut outcome);
            let lazy = mode.lazy && self.target.variables.get("LD_BIND_NOW").is_none();
            self.bind(&list, first_new, lazy, &mut outcome);
            self.check_stack(first_new, &mut outcome);
            if !mode.is_linked {
                self.spend_tls(&list, first_new, &mut outcome);
            }
            if mode.global {
                list.retain(|id| !self.global.contains(id));
                self.global.append(&mut list);
            }
        } else if mode.only_if_loaded {
            self.loads.pop();
        } else {
            outcome.failures.push(Failure::Load(first_load));
        }
        if let Some(load) = self.loads.get_mut(first_load) {
            load.failed = outcome.failed;
        }
        outcome.loads.end = self.loads.next_idx();
        outcome
    }

    /// Records a search that code has made in vain by itself: for a path, or for a name in the cache.
    pub fn record_miss(&mut self, from: ObjectId, name: &str) -> Outcome {
        let (stage, path) = if name.contains('/') {
            (Stage::Path, name)
        } else {
            (Stage::Cache, "")
        };
        let verdict = if name.contains('/') && self.target.tree.entry(path).is_some() {
            AttemptResult::Dangling
        } else {
            AttemptResult::Absent
        };
        let attempts = [Attempt {
            stage,
            entry: self.system.cache_path.as_str().into(),
            path: path.to_owned(),
            verdict,
        }]
        .into();
        let load = self.loads.push(Load {
            from,
            name: name.into(),
            kind: LoadKind::Dlopen,
            found: None,
            failed: true,
            attempts,
        });
        Outcome {
            failures: vec![Failure::Load(load)],
            loads: load..load + 1,
            ..Outcome::new(None, load)
        }
    }

    /// From glibc 2.41 the stack is not made executable after start-up. A wheel's tag promises those releases too.
    fn check_stack(&self, first_new: ObjectId, outcome: &mut Outcome) {
        let is_executable = self
            .global
            .iter()
            .take_while(|id| **id < first_new)
            .any(|&id| {
                let object = &self.objects[id];
                object.elf.executable_stack
                    && object.load.is_none_or(|load| self.started_with(load))
            });
        const ALWAYS: u64 = 2;
        if self.system.libc == Libc::Glibc
            && !is_executable
            && self.target.variables.tunable("glibc.rtld.execstack") != Some(ALWAYS)
        {
            for (id, _) in self
                .objects_from(first_new)
                .filter(|(_, object)| object.elf.executable_stack)
            {
                outcome.failed |= self.system.release.is_some_and(|release| release >= 41);
                outcome.failures.push(Failure::ExecutableStack(id));
            }
        }
    }

    fn started_with(&self, load: LoadId) -> bool {
        self.loads[..=load]
            .iter()
            .all(|earlier| earlier.kind != LoadKind::Dlopen)
    }

    /// Extends `list` breadth-first. Objects from `first_new` on have not had their dependencies loaded yet.
    fn load_dependencies(
        &mut self,
        list: &mut Vec<ObjectId>,
        first_new: ObjectId,
        outcome: &mut Outcome,
    ) {
        let mut listed: IndexVec<ObjectId, bool> = vec![false; self.objects.len()].into();
        for id in list.iter() {
            listed[*id] = true;
        }
        let mut next = 0;
        let mut incomplete = false;
        while let Some(&id) = list.get(next) {
            next += 1;
            if id >= first_new {
                let elf = self.objects[id].elf.clone();
                let filters = if self.system.libc == Libc::Glibc {
                    &elf.filters[..]
                } else {
                    &[]
                };
                for (name, required) in elf.needed.iter().map(|name| (name, true)).chain(
                    filters
                        .iter()
                        .map(|filter| (&filter.name, filter.is_required)),
                ) {
                    match self.request(id, name.clone(), LoadKind::Needed, false) {
                        Some(dependency) => self.objects[id].dependencies.push(dependency),
                        None if required => {
                            outcome.failures.push(Failure::Load(self.loads.last_idx()));
                            outcome.failed = true;
                            incomplete = true;
                        }
                        None => drop(self.loads.pop()),
                    }
                }
            }
            incomplete |= self.objects[id].incomplete;
            listed.resize(self.objects.len(), false);
            let dependencies = self.objects[id].dependencies.iter();
            list.extend(
                dependencies
                    .filter(|dependency| !std::mem::replace(&mut listed[**dependency], true)),
            );
        }
        for object in &mut self.objects[first_new..] {
            object.incomplete = incomplete;
        }
    }

    /// Finds `name` for `from`, maps it if it is new, and records the load.
    fn request(
        &mut self,
        from: ObjectId,
        name: Name,
        kind: LoadKind,
        only_if_loaded: bool,
    ) -> Option<ObjectId> {
        footprint::note(Fact::Name(paths::file_name(&name)));
        let is_traced = self
            .shared
            .traced
            .as_deref()
            .is_some_and(|traced| paths::file_name(&name).starts_with(traced));
        let search = self.search(from, &name, kind, is_traced || only_if_loaded);
        self.root_exists = search.root_exists;
        let found = match search.hit {
            None => None,
            Some(SearchHit::Loaded(id)) => Some((id, Stage::Loaded)),
            Some(SearchHit::File { file, .. })
                if only_if_loaded && self.mapped(&file).is_none() =>
            {
                None
            }
            Some(SearchHit::File { stage, file, .. }) if let Some(id) = self.mapped(&file) => {
                self.remember(id, search.name, None, stage);
                Some((id, stage))
            }
            Some(SearchHit::File {
                stage,
                path,
                real,
                file,
                elf,
            }) => {
                let parent = self.parent_for(from, kind);
                let origin = paths::parent(&path);
                let id = self.add(&real, origin, elf, Backing::File(file), parent);
                self.objects[id].load = Some(self.loads.next_idx());
                self.remember(id, search.name, Some(&path), stage);
                Some((id, stage))
            }
            Some(SearchHit::Promised(..)) if only_if_loaded => None,
            Some(SearchHit::Promised(stage, promised)) => {
                let load = Some(self.loads.next_idx());
                let id = self.add_promised(stage, &search.name, promised, load);
                Some((id, stage))
            }
        };
        let attempts = if found.is_none() || is_traced {
            search.attempts.into()
        } else {
            Box::default()
        };
        self.loads.push(Load {
            from,
            name,
            kind,
            found,
            failed: found.is_none(),
            attempts,
        });
        found.map(|(id, _)| id)
    }

    /// A quick search skips folders that plainly lack the name. If it fails, a thorough one records every look.
    fn search(
        &self,
        from: ObjectId,
        name: &Name,
        kind: LoadKind,
        is_thorough: bool,
    ) -> SearchResult {
        let result = Search::new(self, from, name, kind, is_thorough).run();
        if is_thorough || result.hit.is_some() {
            return result;
        }
        Search::new(self, from, name, kind, true).run()
    }

    /// glibc gives a dlopened object no parent; musl hangs it on the program, and a preload on nothing.
    fn parent_for(&self, from: ObjectId, kind: LoadKind) -> Option<ObjectId> {
        match (self.system.libc, kind) {
            (Libc::Glibc, LoadKind::Dlopen) | (Libc::Musl, LoadKind::Preload) => None,
            (Libc::Musl, LoadKind::Dlopen) => Some(PROGRAM),
            _ => Some(from),
        }
    }

    /// Records the names that the object answers to from now on.
    fn remember(&mut self, id: ObjectId, asked: Name, new_path: Option<&str>, stage: Stage) {
        if self.system.libc == Libc::Glibc {
            self.name(asked, id);
            if let Some(path) = new_path {
                self.name(path.into(), id);
            }
        } else if stage != Stage::Path && !std::mem::replace(&mut self.objects[id].named, true) {
            // An object that was loaded by path is named after that path, not after this request.
            let first = self.objects[id].load.and_then(|load| self.loads.get(load));
            self.name(
                first.map_or(asked, |load| paths::file_name(&load.name).into()),
                id,
            );
        }
    }

    fn add(
        &mut self,
        path: &str,
        origin: &str,
        elf: Arc<Elf>,
        backing: Backing,
        parent: Option<ObjectId>,
    ) -> ObjectId {
        let id = self.objects.next_idx();
        if let Backing::File(file) = &backing {
            self.inodes.insert(Arc::as_ptr(file) as usize, id);
        }
        if self.system.libc == Libc::Glibc
            && let Some(soname) = elf.soname.clone()
        {
            self.name(soname, id);
        }
        self.objects.push(Object {
            path: path.into(),
            origin: origin.into(),
            elf,
            backing,
            load: None,
            parent,
            dependencies: Vec::new(),
            unloaded_before: None,
            incomplete: false,
            named: false,
        });
        id
    }

    fn add_promised(
        &mut self,
        stage: Stage,
        name: &str,
        promised: Arc<Promised>,
        load: Option<LoadId>,
    ) -> ObjectId {
        let place = match stage {
            Stage::Driver | Stage::DriverFolder => "(driver)",
            Stage::Provided => "(host)",
            _ => "(system)",
        };
        let needed = promised
            .needs
            .iter()
            .map(|name| name.as_str().into())
            .collect();
        let elf = Elf {
            arch: self.target.arch,
            soname: Some(name.into()),
            needed,
            ..Elf::default()
        };
        let id = self.add(
            &format!("{place}/{name}"),
            place,
            Arc::new(elf),
            Backing::Promised(promised),
            None,
        );
        self.objects[id].load = load;
        self.name(name.into(), id);
        id
    }

    /// Makes the object answer to `name`, unless another already does.
    pub(super) fn name(&mut self, name: Name, id: ObjectId) {
        if !self.names.contains_key(&name) {
            self.names.insert(name.clone(), id);
            self.journal.push(name);
        }
    }

    /// The loaded object that answers to `name`.
    pub fn loaded(&self, name: &str) -> Option<ObjectId> {
        self.names.get(name).copied()
    }

    /// The loaded object that is this very file, under whatever name.
    pub(super) fn mapped(&self, file: &File) -> Option<ObjectId> {
        self.inodes
            .get(&(std::ptr::from_ref(file) as usize))
            .copied()
    }

    /// The objects that were mapped from `first` on, unloaded ones too.
    pub fn objects_from(&self, first: ObjectId) -> impl Iterator<Item = (ObjectId, &Object)> {
        self.objects[first..]
            .iter()
            .enumerate()
            .map(move |(at, object)| (first + at, object))
    }
}
