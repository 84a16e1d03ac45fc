//! What running `ldconfig` in the target would do: make SONAME links and write a fresh cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::system::Loaders;
use super::{Edited, HWCAPS, LdCache, System};
use crate::base::footprint::Fact;
use crate::base::{limits, paths, text};
use crate::elf::{self, Libc};
use crate::tree::{NodeKind, Tree};

fn read_conf(
    tree: &Tree,
    file: &str,
    depth: usize,
    seen: &mut Vec<String>,
    folders: &mut Vec<String>,
) {
    if depth > limits::NESTING || seen.iter().any(|earlier| earlier == file) {
        return;
    }
    seen.push(file.to_owned());
    for line in tree.text(file).unwrap_or_default().lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        match line.split_once([' ', '\t']) {
            Some(("include", patterns)) => {
                for included in patterns
                    .split_whitespace()
                    .flat_map(|p| tree.glob(&paths::join(paths::parent(file), p)))
                {
                    read_conf(tree, &included, depth + 1, seen, folders);
                }
            }
            _ if line.starts_with('/') => folders.extend(
                line.split('=')
                    .next()
                    .map(|f| f.trim_end_matches('/').to_owned()),
            ),
            _ => {}
        }
    }
}

fn is_considered(name: &str) -> bool {
    let is_library = (name.starts_with("lib") || name.starts_with("ld-")) && name.contains(".so");
    is_library || name.starts_with("ld.so.") || name.starts_with("ld64.so.")
}

impl Loaders<'_> {
    /// The folders that `ldconfig` reads, in order.
    pub fn configured_folders(&self, system: &System) -> Vec<String> {
        let mut folders = Vec::new();
        read_conf(
            &self.target.tree,
            &paths::join(paths::parent(&system.cache_path), "ld.so.conf"),
            0,
            &mut Vec::new(),
            &mut folders,
        );
        folders.extend(system.default_folders.iter().cloned());
        let mut seen = Vec::new();
        folders.retain(|folder| {
            let real = self
                .target
                .tree
                .real_path(folder)
                .filter(|real| !seen.contains(real));
            real.map(|real| seen.push(real)).is_some()
        });
        folders
    }

    /// For each SONAME in a folder, the file with the highest number. A real file beats a link.
    fn libraries_in(&self, folder: &str) -> BTreeMap<String, &str> {
        let mut best = BTreeMap::<String, (bool, Vec<u64>, &str)>::new();
        for name in self
            .target
            .tree
            .names(folder)
            .filter(|name| is_considered(name))
        {
            let path = paths::join(folder, name);
            let usable = |elf: &&Arc<elf::Elf>| {
                elf.arch == self.target.arch
                    && elf.kind == elf::ElfKind::Shared
                    && elf.defect.is_none()
            };
            let Some(elf) = self
                .target
                .tree
                .file(&path)
                .and_then(|file| file.elf())
                .filter(usable)
            else {
                continue;
            };
            let soname = elf
                .soname
                .as_deref()
                .filter(|soname| !soname.contains('/'))
                .unwrap_or(name);
            let is_link = self
                .target
                .tree
                .entry(&path)
                .is_some_and(|found| matches!(found.node.kind, NodeKind::Link(_)));
            let keeps_its_name =
                is_link && (name == soname || (name.ends_with(".so") && soname.starts_with(name)));
            let rank = (!keeps_its_name, text::numbers(name), name);
            let slot = best
                .entry(if keeps_its_name { name } else { soname }.to_owned())
                .or_insert_with(|| rank.clone());
            *slot = rank.max(slot.clone());
        }
        best.into_iter()
            .map(|(key, (.., name))| (key, name))
            .collect()
    }
}

impl Edited {
    /// `None` where the target has no glibc of its own.
    pub fn run_ldconfig(&mut self) -> Option<()> {
        let before = self.target.clone();
        let system = before
            .loaders()
            .usual_system(Some(Libc::Glibc))
            .filter(|_| before.machine.promise.is_none())?;
        let mut cache = LdCache::default();
        let mut folders = before.loaders().configured_folders(&system);
        let subfolders = folders
            .iter()
            .flat_map(|folder| HWCAPS.map(|level| paths::join(folder, level)));
        folders.extend(
            subfolders
                .filter(|folder| before.tree.is_folder(folder))
                .collect::<Vec<_>>(),
        );
        for folder in folders {
            for (key, file) in before.loaders().libraries_in(&folder) {
                let path = paths::join(&folder, &key);
                let is_due = before
                    .tree
                    .entry(&path)
                    .is_none_or(|found| match &found.node.kind {
                        NodeKind::Link(now) => **now != *file,
                        _ => false,
                    });
                if key != file && is_due {
                    self.put(
                        &paths::join(&before.tree.real_path(&folder)?, &key),
                        Some(NodeKind::Link(file.into())),
                    )?;
                }
                cache.offer(&key, path);
            }
        }
        // A name that the cache now gives from the default folder in which it was found anyway loads as before.
        // Any other change of its entry counts: even one that leads nowhere is the cause that a finding gives.
        let answer = |cache: &LdCache, name: &str| {
            let mut by_default = system
                .default_folders
                .iter()
                .map(|folder| paths::join(folder, name));
            cache
                .get(name)
                .map(str::to_owned)
                .or_else(|| by_default.find(|path| before.tree.entry(path).is_some()))
        };
        for name in cache.names().chain(system.cache.names()) {
            if answer(&cache, name) != answer(&system.cache, name) {
                self.changes.add(Fact::Name(name));
            }
        }
        self.target.loader_state.fresh_cache = Some(Arc::new(cache));
        self.target.loader_state.systems.forget();
        Some(())
    }
}
