//! Checks that newly loaded objects find their symbol versions and their symbols.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{Backing, Failure, Object, ObjectId, Outcome, Process};
use crate::base::text::Name;
use crate::catalog::{PythonApi, libc_defines};
use crate::elf::{Import, Libc};

impl Object {
    fn defines(&self, import: &Import, libc: Libc) -> bool {
        match (
            &self.backing,
            import.version.filter(|_| libc == Libc::Glibc),
        ) {
            (Backing::File(_), _) if libc == Libc::Musl => {
                self.elf.symbols.defines_by_default(import)
            }
            (Backing::File(_), _) => self.elf.symbols.defines(import),
            (Backing::Promised(promised), Some(version)) => {
                version.file == self.elf.soname || promised.versions.matches(&version.name)
            }
            (Backing::Promised(promised), None) => {
                let lacks = || {
                    promised
                        .python
                        .is_some_and(|python| PythonApi::get().lacks(python, import.name))
                };
                (promised.libc && libc_defines(import.name))
                    || (promised.symbols.matches(import.name) && !lacks())
            }
        }
    }
}

impl Process<'_> {
    /// Whether `dlsym` may find the name from a handle, or with `None` in the whole process.
    pub fn dlsym(&self, handle: Option<ObjectId>, name: &str) -> bool {
        let mut scope: IndexSet<ObjectId> =
            handle.map_or_else(|| self.global.iter().copied().collect(), |own| [own].into());
        let mut objects = (0..).map_while(|at| {
            let object = &self.objects[*scope.get_index(at)?];
            scope.extend(&object.dependencies);
            Some(object)
        });
        // All of a promised library's functions are not listed.
        handle.is_some_and(|own| self.objects[own].file().is_none())
            || objects.any(|object| match &object.backing {
                Backing::File(_) => object.elf.symbols.exports(name),
                Backing::Promised(promised) => {
                    (promised.libc && libc_defines(name)) || promised.symbols.matches(name)
                }
            })
    }

    /// Binds the objects of `list` from `first_new` on. Their scope is the global objects, then `list`.
    pub(super) fn bind(
        &self,
        list: &[ObjectId],
        first_new: ObjectId,
        lazy: bool,
        outcome: &mut Outcome,
    ) {
        for &id in list.iter().filter(|id| **id >= first_new) {
            let object = &self.objects[id];
            let lacking = if self.system.libc == Libc::Glibc {
                self.check_versions(id, list, outcome)
            } else {
                Vec::new()
            };
            let is_incomplete = object.incomplete || self.objects[ObjectId::PROGRAM].incomplete;
            let (mut now, mut later) = (Vec::new(), Vec::new());
            for &index in self.unbound_by_dependencies(id).iter() {
                let Some(import) = object.elf.symbols.import(index as usize) else {
                    continue;
                };
                // With a library missing, its symbols are too: one cause, already recorded.
                let explained = import
                    .version
                    .is_some_and(|version| lacking.contains(&version.name))
                    || (is_incomplete && self.may_be_in_missing_library(&import, list));
                if !explained && self.definer(id, &import, list).is_none() {
                    // musl's RTLD_LAZY puts off data as well.
                    let deferred = lazy
                        && !object.elf.bind_now
                        && (import.lazy || self.system.libc == Libc::Musl);
                    if deferred { &mut later } else { &mut now }.push(index);
                }
            }
            outcome.failed |= !now.is_empty();
            for (imports, deferred) in [(now, false), (later, true)]
                .into_iter()
                .filter(|(list, _)| !list.is_empty())
            {
                outcome.failures.push(Failure::Symbols {
                    object: id,
                    imports,
                    deferred,
                });
            }
        }
    }

    /// Only a symbol that names its home is known to be in no other library: by its version, or by being of the C API.
    fn may_be_in_missing_library(&self, import: &Import, list: &[ObjectId]) -> bool {
        if let Some(file) = import.version.and_then(|version| version.file.as_ref()) {
            // A symbol may have moved into one of its library's dependencies.
            let home = self.loaded(file).map(|id| &self.objects[id]);
            return home.is_none_or(|home| {
                home.elf
                    .needed
                    .iter()
                    .any(|name| self.loaded(name).is_none())
            });
        }
        let needed = list.iter().flat_map(|id| &self.objects[*id].elf.needed);
        let lacks_python = needed
            .filter(|name| name.starts_with("libpython"))
            .any(|name| self.loaded(name).is_none());
        lacks_python || !self.is_python() || PythonApi::get().exporters(import.name).is_none()
    }

    fn is_python(&self) -> bool {
        let program = &self.objects[ObjectId::PROGRAM];
        !program.incomplete && self.dlsym(None, "Py_Initialize")
    }

    /// An object never satisfies its own import, which matters for a program's copy relocations.
    pub(super) fn definer(
        &self,
        importer: ObjectId,
        import: &Import,
        list: &[ObjectId],
    ) -> Option<ObjectId> {
        let mut scope = self.global.iter().chain(list).copied();
        scope.find(|id| *id != importer && self.objects[*id].defines(import, self.system.libc))
    }

    fn unbound_by_dependencies(&self, id: ObjectId) -> Arc<[u32]> {
        let (object, libc) = (&self.objects[id], self.system.libc);
        let dependencies = object
            .dependencies
            .iter()
            .filter(|other| **other != id)
            .map(|other| &self.objects[*other]);
        let files: Vec<&Object> = dependencies
            .filter(|other| other.file().is_some())
            .collect();
        let tables = || {
            std::iter::once(object)
                .chain(files.iter().copied())
                .map(|each| &each.elf.symbols)
        };
        let key: Vec<usize> = tables()
            .map(|symbols| Arc::as_ptr(symbols) as usize)
            .chain([libc as usize])
            .collect();
        if let Some(known) = self
            .shared
            .bindings
            .0
            .read()
            .ok()
            .and_then(|memo| Some(memo.get(&key)?.0.clone()))
        {
            return known;
        }
        let imports = (0..).zip(object.elf.symbols.imports());
        let unbound = imports.filter(|(_, import)| {
            !import.weak && !files.iter().any(|other| other.defines(import, libc))
        });
        let unbound: Arc<[u32]> = unbound.map(|(index, _)| index).collect();
        if let (Some(_), Ok(mut memo)) = (object.file(), self.shared.bindings.0.write()) {
            memo.insert(key, (unbound.clone(), tables().cloned().collect()));
        }
        unbound
    }

    /// Each needed version must be defined, by that very name, in the file that is named for it.
    fn check_versions(&self, id: ObjectId, list: &[ObjectId], outcome: &mut Outcome) -> Vec<Name> {
        let symbols = &self.objects[id].elf.symbols;
        let mut lacking: Vec<(ObjectId, Name)> = Vec::new();
        for (file, version) in symbols.needed_versions() {
            let Some(provider) = self
                .loaded(file)
                .filter(|provider| self.objects[*provider].file().is_some())
            else {
                continue;
            };
            let offered = &self.objects[provider].elf.symbols;
            let is_lacking = if offered.defined_versions().next().is_some() {
                !version.weak && !offered.defined_versions().any(|name| *name == version.name)
            } else {
                // A provider without versions passes, but before 2.41 one without even a table trips an assertion.
                let binds_there = |import: Import| {
                    import.version.is_some_and(|own| std::ptr::eq(own, version))
                        && self.definer(id, &import, list) == Some(provider)
                };
                let asserts = !offered.has_version_table
                    && self.system.release.is_none_or(|release| release < 41);
                let aborts = asserts && symbols.imports().any(binds_there);
                outcome.aborts |= aborts;
                aborts
            };
            lacking.extend(is_lacking.then(|| (provider, version.name.clone())));
        }
        for group in lacking.chunk_by(|a, b| a.0 == b.0) {
            let versions = group.iter().map(|(_, version)| version.clone()).collect();
            outcome.failures.push(Failure::Versions {
                object: id,
                provider: group[0].0,
                versions,
            });
            outcome.failed = true;
        }
        lacking.into_iter().map(|(_, version)| version).collect()
    }
}
