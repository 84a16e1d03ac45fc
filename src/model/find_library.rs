//! `ctypes.util.find_library`, which asks `ldconfig` and the linker, not the loader.

use super::system::Loaders;
use super::{LIBRARY_PATH, System};
use crate::base::footprint::{self, Fact};
use crate::base::glob::Glob;
use crate::base::paths;
use crate::elf::Libc;

/// The majors that are tried against the user's globs; no library on PyPI asks for a higher one by a bare name.
const MAJORS: u32 = 100;

impl Loaders<'_> {
    /// The SONAME that Python finds for `name`, as in `-lNAME`.
    pub fn find_library(&self, system: &System, name: &str) -> Option<String> {
        let (start, plain) = (format!("lib{name}."), format!("lib{name}.so"));
        footprint::note(Fact::Name(&plain));
        let soname = |path: &str| {
            let elf = self
                .target
                .tree
                .file(path)?
                .elf()
                .filter(|elf| elf.arch == self.target.arch)?;
            Some(
                elf.soname
                    .as_deref()
                    .unwrap_or(paths::file_name(path))
                    .to_owned(),
            )
        };
        // The cache lists the highest release first.
        let cached = || {
            system
                .cache
                .names()
                .filter(|own| own.starts_with(&start))
                .max_by_key(|own| crate::base::text::numbers(own))
                .map(str::to_owned)
        };
        let folders = || {
            self.target
                .variables
                .get(LIBRARY_PATH)
                .unwrap_or_default()
                .split(':')
                .map(str::to_owned)
                .chain(system.default_folders.clone())
        };
        let in_folders =
            || match system.libc {
                // Alpine's Python looks through the loader's folders itself.
                Libc::Musl => folders().find_map(|folder| {
                    self.target
                        .tree
                        .glob(&format!("{folder}/{plain}*"))
                        .iter()
                        .find_map(|own| soname(own))
                }),
                Libc::Glibc => self.target.programs().find("ld").and_then(|_| {
                    folders().find_map(|folder| soname(&paths::join(&folder, &plain)))
                }),
            };
        let promised = || {
            let mut names = self
                .target
                .machine
                .promise
                .iter()
                .flat_map(|baseline| &baseline.libraries)
                .flat_map(|library| &library.names);
            let majors = (1..MAJORS)
                .chain([0])
                .map(|major| format!("{plain}.{major}"))
                .chain([plain.clone()]);
            let mut from_host = majors.filter(|own| {
                self.target.machine.provided.matches(own)
                    || self.target.catalog.driver_of(own).is_some()
            });
            names
                .find(|own| own.starts_with(&start))
                .cloned()
                .or_else(|| from_host.next())
        };
        cached().or_else(in_folders).or_else(promised)
    }

    /// What a search for `name` that has failed was most likely meant to find.
    pub fn likeliest_soname(&self, name: &str) -> String {
        let plain = format!("lib{name}.so");
        let installed = self
            .target
            .binaries
            .starting(&plain)
            .map(|(own, _)| own)
            .min_by_key(|own| (*own == plain, own.len()));
        let known = self
            .target
            .catalog
            .providers
            .iter()
            .flat_map(|provider| provider.libraries.iter())
            .map(Glob::as_str);
        let mut known = known.filter(|own| own.starts_with(&plain) && !own.contains('*'));
        installed
            .or_else(|| known.next())
            .unwrap_or(&plain)
            .to_owned()
    }
}
