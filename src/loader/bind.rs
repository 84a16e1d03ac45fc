//! Checks that newly loaded objects find their symbol versions and their symbols.

use std::sync::Arc;

use indexmap::IndexSet;

use super::state::UnboundImports;
use super::{Backing, Failure, Object, ObjectId, Outcome, Process};
use crate::base::text::Name;
use crate::catalog::{Promised, PythonApi, libc_defines};
use crate::elf::{Import, Libc, Symbols};

fn promises_symbol(promised: &Promised, name: &str) -> bool {
    if promised.libc && libc_defines(name) {
        return true;
    }
    promised.symbols.matches(name)
        && !promised
            .python
            .is_some_and(|python| PythonApi::get().lacks(python, name))
}

/// Names the symbol tables by their addresses, which stay taken while the memo holds the tables.
fn binding_key<'a>(tables: impl Iterator<Item = &'a Arc<Symbols>>, libc: Libc) -> Vec<usize> {
    let addresses = tables.map(|symbols| Arc::as_ptr(symbols) as usize);
    addresses.chain([libc as usize]).collect()
}

impl Object {
    fn defines(&self, import: &Import, libc: Libc) -> bool {
        match &self.backing {
            Backing::File(_) if libc == Libc::Musl => self.elf.symbols.defines_by_default(import),
            Backing::File(_) => self.elf.symbols.defines(import),
            Backing::Promised(promised) => match import.version {
                Some(version) if libc == Libc::Glibc => {
                    version.file == self.elf.soname || promised.versions.matches(&version.name)
                }
                _ => promises_symbol(promised, import.name),
            },
        }
    }
}

impl Process<'_> {
    /// Whether `dlsym` may find the name from a handle, or with `None` in the whole process.
    pub fn dlsym(&self, handle: Option<ObjectId>, name: &str) -> bool {
        let mut scope: IndexSet<ObjectId> = match handle {
            // Not all of a promised library's functions are listed.
            Some(id) if self.objects[id].file().is_none() => return true,
            Some(id) => [id].into(),
            None => self.global.iter().copied().collect(),
        };
        let mut next = 0;
        while let Some(&id) = scope.get_index(next) {
            next += 1;
            let object = &self.objects[id];
            let has_it = match &object.backing {
                Backing::File(_) => object.elf.symbols.exports(name),
                Backing::Promised(promised) => {
                    (promised.libc && libc_defines(name)) || promised.symbols.matches(name)
                }
            };
            if has_it {
                return true;
            }
            scope.extend(&object.dependencies);
        }
        false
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
            let mut now = Vec::new();
            let mut later = Vec::new();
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
                    if deferred {
                        later.push(index);
                    } else {
                        now.push(index);
                    }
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

    /// The indexes of the imports that the object's direct dependencies do not define. All processes share the answer.
    fn unbound_by_dependencies(&self, id: ObjectId) -> Arc<[u32]> {
        let object = &self.objects[id];
        let libc = self.system.libc;
        let dependencies = object
            .dependencies
            .iter()
            .filter(|other| **other != id)
            .map(|other| &self.objects[*other]);
        let files: Vec<&Object> = dependencies
            .filter(|other| other.file().is_some())
            .collect();
        let tables = std::iter::once(object)
            .chain(files.iter().copied())
            .map(|each| &each.elf.symbols);
        let key = binding_key(tables.clone(), libc);
        if let Ok(memo) = self.shared.bindings.0.read()
            && let Some(known) = memo.get(&key)
        {
            return known.indexes.clone();
        }
        let imports = (0..).zip(object.elf.symbols.imports());
        let unbound = imports.filter(|(_, import)| {
            !import.weak && !files.iter().any(|other| other.defines(import, libc))
        });
        let unbound: Arc<[u32]> = unbound.map(|(index, _)| index).collect();
        if object.file().is_some()
            && let Ok(mut memo) = self.shared.bindings.0.write()
        {
            memo.insert(
                key,
                UnboundImports {
                    indexes: unbound.clone(),
                    _tables: tables.cloned().collect(),
                },
            );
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
                let asserts = !offered.has_version_table
                    && self.system.release.is_none_or(|release| release < 41);
                let aborts = asserts
                    && symbols.imports().any(|import| {
                        import
                            .version
                            .is_some_and(|wanted| std::ptr::eq(wanted, version))
                            && self.definer(id, &import, list) == Some(provider)
                    });
                outcome.aborts |= aborts;
                aborts
            };
            if is_lacking {
                lacking.push((provider, version.name.clone()));
            }
        }
        for group in lacking.chunk_by(|(a, _), (b, _)| a == b) {
            let (provider, _) = group[0];
            let versions = group.iter().map(|(_, version)| version.clone()).collect();
            outcome.failures.push(Failure::Versions {
                object: id,
                provider,
                versions,
            });
            outcome.failed = true;
        }
        lacking.into_iter().map(|(_, version)| version).collect()
    }
}
