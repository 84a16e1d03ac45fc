//! What running `ldconfig` in the target would do: make SONAME links and write a fresh cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::loaders::Loaders;
use super::{Edited, HWCAPS, LdCache, System};
use crate::base::footprint::Fact;
use crate::base::{limits, paths, text};
use crate::elf::{ElfKind, Libc};
use crate::tree::{NodeKind, Tree};

/// Collects the folders of `ld.so.conf` and of the files that it includes.
struct ConfReader<'t> {
    tree: &'t Tree,
    files_read: Vec<String>,
    folders: Vec<String>,
}

impl ConfReader<'_> {
    fn read(&mut self, file: &str, depth: usize) {
        if depth > limits::NESTING || self.files_read.iter().any(|earlier| earlier == file) {
            return;
        }
        self.files_read.push(file.to_owned());
        for line in self.tree.text(file).unwrap_or_default().lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(("include", patterns)) = line.split_once([' ', '\t']) {
                for pattern in patterns.split_whitespace() {
                    for included in self.tree.glob(&paths::join(paths::parent(file), pattern)) {
                        self.read(&included, depth + 1);
                    }
                }
            } else if line.starts_with('/') {
                // An old form gives the type of the libraries too, as in `/usr/lib=libc6`.
                let folder = line.split('=').next().unwrap_or_default();
                self.folders.push(folder.trim_end_matches('/').to_owned());
            }
        }
    }
}

/// A file that a name in the cache could stand for. The greatest wins, so the fields are in order of weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SonameProvider<'a> {
    /// False for a link that only `ldconfig` or the linker needs, such as `libz.so.1` or `libz.so`.
    is_library: bool,
    version: Vec<u64>,
    file_name: &'a str,
}

/// Whether `ldconfig` looks at a file of this name.
fn is_considered(name: &str) -> bool {
    let is_library = (name.starts_with("lib") || name.starts_with("ld-")) && name.contains(".so");
    is_library || name.starts_with("ld.so.") || name.starts_with("ld64.so.")
}

impl<'t> Loaders<'t> {
    /// The folders that `ld.so.conf` lists, whether or not they exist.
    pub fn listed_folders(&self, system: &System) -> Vec<String> {
        let mut reader = ConfReader {
            tree: &self.target.tree,
            files_read: Vec::new(),
            folders: Vec::new(),
        };
        reader.read(
            &paths::join(paths::parent(&system.cache_path), "ld.so.conf"),
            0,
        );
        reader.folders
    }

    /// The folders that `ldconfig` reads, in order. One that has several paths is read once.
    pub fn configured_folders(&self, system: &System) -> Vec<String> {
        let tree = &self.target.tree;
        let mut real_paths = Vec::new();
        let mut folders = Vec::new();
        for folder in self
            .listed_folders(system)
            .iter()
            .chain(&system.default_folders)
        {
            if let Some(real) = tree.real_path(folder)
                && !real_paths.contains(&real)
            {
                real_paths.push(real);
                folders.push(folder.clone());
            }
        }
        folders
    }

    /// The configured folders, and after them their subfolders for newer CPUs.
    fn scanned_folders(&self, system: &System) -> Vec<String> {
        let mut folders = self.configured_folders(system);
        let subfolders: Vec<String> = folders
            .iter()
            .flat_map(|folder| HWCAPS.map(|level| paths::join(folder, level)))
            .filter(|subfolder| self.target.tree.is_folder(subfolder))
            .collect();
        folders.extend(subfolders);
        folders
    }

    /// For each SONAME in a folder, the file with the highest number. A real file beats a link.
    fn libraries_in(&self, folder: &str) -> BTreeMap<&'t str, SonameProvider<'t>> {
        let tree = &self.target.tree;
        let mut best = BTreeMap::new();
        for name in tree.names(folder).filter(|name| is_considered(name)) {
            let path = paths::join(folder, name);
            let Some(elf) = tree.file(&path).and_then(|file| file.elf()) else {
                continue;
            };
            if elf.arch != self.target.arch || elf.kind != ElfKind::Shared || elf.defect.is_some() {
                continue;
            }
            let soname = elf
                .soname
                .as_deref()
                .filter(|soname| !soname.contains('/'))
                .unwrap_or(name);
            let is_link = tree
                .entry(&path)
                .is_some_and(|found| matches!(found.node.kind, NodeKind::Link(_)));
            let keeps_its_name =
                is_link && (name == soname || (name.ends_with(".so") && soname.starts_with(name)));
            let cached_as = if keeps_its_name { name } else { soname };
            let provider = SonameProvider {
                is_library: !keeps_its_name,
                version: text::numbers(name),
                file_name: name,
            };
            if best
                .get(cached_as)
                .is_none_or(|earlier| provider > *earlier)
            {
                best.insert(cached_as, provider);
            }
        }
        best
    }
}

impl Edited {
    /// `None` where the target has no glibc of its own.
    pub fn run_ldconfig(&mut self) -> Option<()> {
        let before = self.target.clone();
        let loaders = before.loaders();
        let system = loaders.usual_system(Some(Libc::Glibc))?;
        if before.machine.promise.is_some() {
            return None;
        }
        let mut cache = LdCache::default();
        for folder in loaders.scanned_folders(&system) {
            for (soname, provider) in loaders.libraries_in(&folder) {
                let path = paths::join(&folder, soname);
                if is_link_absent_or_stale(&before.tree, &path, provider.file_name)
                    && soname != provider.file_name
                {
                    let link = paths::join(&before.tree.real_path(&folder)?, soname);
                    self.put(&link, Some(NodeKind::Link(provider.file_name.into())))?;
                }
                cache.offer(soname, path);
            }
        }
        // A name that the cache now gives from the default folder in which it was found anyway loads as before.
        // Any other change of its entry counts: even one that leads nowhere is the cause that a finding gives.
        for name in cache.names().chain(system.cache.names()) {
            let new_path = cached_or_default(&before.tree, &system, &cache, name);
            let old_path = cached_or_default(&before.tree, &system, &system.cache, name);
            if new_path != old_path {
                self.changes.add(Fact::Name(name));
            }
        }
        self.target.loader_state.fresh_cache = Some(Arc::new(cache));
        self.target.loader_state.systems.forget();
        Some(())
    }
}

/// `ldconfig` never replaces anything but a link.
fn is_link_absent_or_stale(tree: &Tree, path: &str, destination: &str) -> bool {
    let Some(found) = tree.entry(path) else {
        return true;
    };
    matches!(&found.node.kind, NodeKind::Link(current) if **current != *destination)
}

/// Where the loader would find `name` with this cache, if no search path leads to it.
fn cached_or_default(tree: &Tree, system: &System, cache: &LdCache, name: &str) -> Option<String> {
    if let Some(path) = cache.get(name) {
        return Some(path.to_owned());
    }
    let mut candidates = system
        .default_folders
        .iter()
        .map(|folder| paths::join(folder, name));
    candidates.find(|path| tree.entry(path).is_some())
}
