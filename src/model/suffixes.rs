//! The names that a Python accepts for the file of an extension module.

use super::{Python, Target};
use crate::elf::Libc;

impl Python {
    /// The C library that the interpreter runs on.
    pub fn libc(&self, target: &Target) -> Option<Libc> {
        let executable = self.executable.as_ref();
        if let Some(libc) = executable.and_then(|path| target.tree.file(path)?.elf()?.libc()) {
            return Some(libc);
        }
        if let Some(promise) = &target.machine.promise {
            return Some(promise.libc);
        }
        Some(target.loaders().usual_system(None)?.libc)
    }

    /// `importlib.machinery.EXTENSION_SUFFIXES`, in the import's order of preference.
    pub fn extension_suffixes(&self, target: &Target) -> Vec<String> {
        let standard = self.standard_library_suffix(target);
        let libc = self.libc(target).unwrap_or(Libc::Glibc);
        let mut suffixes = match standard {
            Some(suffix) => vec![suffix.to_owned()],
            None => self.version.own_suffixes(target.arch, libc),
        };
        suffixes.extend(self.version.shared_suffixes(target.arch, libc));
        suffixes
    }

    /// Distributions patch the suffix, so the standard library's extension modules are the best evidence of it.
    fn standard_library_suffix<'t>(&self, target: &'t Target) -> Option<&'t str> {
        target
            .tree
            .names(self.dynload.as_ref()?)
            .filter_map(|name| Some(&name[name.find(".cpython-")?..]))
            .find(|suffix| suffix.ends_with(".so"))
    }
}
