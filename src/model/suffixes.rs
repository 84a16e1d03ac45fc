//! The names that a Python accepts for the file of an extension module.

use super::{Python, Target};
use crate::elf::Libc;

impl Python {
    pub fn libc(&self, target: &Target) -> Option<Libc> {
        let program = self
            .executable
            .as_ref()
            .and_then(|path| target.tree.file(path)?.elf()?.libc());
        let promised = target
            .machine
            .promise
            .as_ref()
            .map(|baseline| baseline.libc);
        program
            .or(promised)
            .or_else(|| Some(target.loaders().usual_system(None)?.libc))
    }

    /// `importlib.machinery.EXTENSION_SUFFIXES`, in the import's order of preference.
    pub fn extension_suffixes(&self, target: &Target) -> Vec<String> {
        // The standard library's own modules show the suffix of a build, whoever patched it.
        let standard = self
            .dynload
            .iter()
            .flat_map(|folder| target.tree.names(folder));
        let mut shown = standard.filter_map(|name| Some(&name[name.find(".cpython-")?..]));
        let own = shown
            .find(|suffix| suffix.ends_with(".so"))
            .map(str::to_owned);
        let libc = self.libc(target).unwrap_or(Libc::Glibc);
        let own = own.map_or_else(
            || self.version.own_suffixes(target.arch, libc),
            |own| vec![own],
        );
        own.into_iter()
            .chain(self.version.shared_suffixes(target.arch, libc))
            .collect()
    }
}
