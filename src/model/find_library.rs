//! `ctypes.util.find_library`, which asks `ldconfig` and the linker, not the loader.

use super::loaders::Loaders;
use super::{LIBRARY_PATH, System};
use crate::base::footprint::{self, Fact};
use crate::base::glob::Glob;
use crate::base::{paths, text};
use crate::elf::Libc;

/// The majors that are tried against the user's globs; no library on PyPI asks for a higher one by a bare name.
const MAJORS: u32 = 100;

impl Loaders<'_> {
    /// The SONAME that Python finds for `name`, as in `-lNAME`.
    pub fn find_library(&self, system: &System, name: &str) -> Option<String> {
        let prefix = format!("lib{name}.");
        let unversioned = format!("lib{name}.so");
        footprint::note(Fact::Name(&unversioned));
        find_in_cache(system, &prefix)
            .or_else(|| self.find_in_folders(system, &unversioned))
            .or_else(|| self.find_promised(&prefix))
            .or_else(|| self.find_on_host(&unversioned))
    }

    /// What a search for `name` that has failed was most likely meant to find.
    pub fn likeliest_soname(&self, name: &str) -> String {
        let unversioned = format!("lib{name}.so");
        let installed = self
            .target
            .binaries
            .starting(&unversioned)
            .map(|(name, _)| name);
        // The shortest name with a version is most often the SONAME.
        if let Some(name) = installed.min_by_key(|name| (*name == unversioned, name.len())) {
            return name.to_owned();
        }
        let providers = self.target.catalog.providers.iter();
        let mut known = providers
            .flat_map(|provider| provider.libraries.iter())
            .map(Glob::as_str);
        let exact = known.find(|name| name.starts_with(&unversioned) && !name.contains('*'));
        exact.unwrap_or(&unversioned).to_owned()
    }

    fn find_in_folders(&self, system: &System, unversioned: &str) -> Option<String> {
        // On glibc Python asks the linker. Alpine's Python looks through the loader's folders itself.
        if system.libc == Libc::Glibc && self.target.programs().find("ld").is_none() {
            return None;
        }
        let listed = self.target.variables.get(LIBRARY_PATH).unwrap_or_default();
        let defaults = system.default_folders.iter().map(String::as_str);
        listed
            .split(':')
            .chain(defaults)
            .find_map(|folder| match system.libc {
                Libc::Glibc => self.soname_of(&paths::join(folder, unversioned)),
                Libc::Musl => {
                    let files = self.target.tree.glob(&format!("{folder}/{unversioned}*"));
                    files.iter().find_map(|path| self.soname_of(path))
                }
            })
    }

    fn soname_of(&self, path: &str) -> Option<String> {
        let elf = self.target.tree.file(path)?.elf()?;
        if elf.arch != self.target.arch {
            return None;
        }
        let soname = elf.soname.as_deref().unwrap_or(paths::file_name(path));
        Some(soname.to_owned())
    }

    fn find_promised(&self, prefix: &str) -> Option<String> {
        let promise = self.target.machine.promise.as_ref()?;
        let mut names = promise.libraries.iter().flat_map(|library| &library.names);
        names.find(|name| name.starts_with(prefix)).cloned()
    }

    /// A library of the GPU driver, or one that the user says the machine provides.
    fn find_on_host(&self, unversioned: &str) -> Option<String> {
        let target = self.target;
        let versioned = (1..MAJORS)
            .chain([0])
            .map(|major| format!("{unversioned}.{major}"));
        versioned
            .chain([unversioned.to_owned()])
            .find(|name| target.machine.provided.matches(name) || target.gets_from_driver(name))
    }
}

/// Python takes the first match, and the cache lists the highest release first.
fn find_in_cache(system: &System, prefix: &str) -> Option<String> {
    let matches = system.cache.names().filter(|name| name.starts_with(prefix));
    matches
        .max_by_key(|name| text::numbers(name))
        .map(str::to_owned)
}
