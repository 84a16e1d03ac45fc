//! What running `ldconfig` in the target would do: make SONAME links and write a fresh cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{LdCache, System, Target};
use crate::elf::{self, Libc};
use crate::tree::{Kind, Tree};
use crate::{limits, paths, text};

fn read_conf(tree: &Tree, file: &str, depth: usize, seen: &mut Vec<String>, folders: &mut Vec<String>) {
    if depth > limits::NESTING || seen.iter().any(|earlier| earlier == file) {
        return;
    }
    seen.push(file.to_owned());
    for line in tree.text(file).unwrap_or_default().lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        match line.split_once([' ', '\t']) {
            Some(("include", patterns)) => {
                for included in
                    patterns.split_whitespace().flat_map(|p| tree.glob(&paths::join(paths::parent(file), p)))
                {
                    read_conf(tree, &included, depth + 1, seen, folders);
                }
            }
            _ if line.starts_with('/') => {
                folders.extend(line.split('=').next().map(|f| f.trim_end_matches('/').to_owned()))
            }
            _ => {}
        }
    }
}

fn is_considered(name: &str) -> bool {
    let is_library = (name.starts_with("lib") || name.starts_with("ld-")) && name.contains(".so");
    is_library || name.starts_with("ld.so.") || name.starts_with("ld64.so.")
}

impl Target {
    /// The folders that `ldconfig` reads, in order.
    pub fn configured_folders(&self, system: &System) -> Vec<String> {
        let mut folders = Vec::new();
        read_conf(
            &self.tree,
            &paths::join(paths::parent(&system.cache_path), "ld.so.conf"),
            0,
            &mut Vec::new(),
            &mut folders,
        );
        folders.extend(system.default_folders.iter().cloned());
        let mut seen = Vec::new();
        folders.retain(|folder| {
            let real = self.tree.real_path(folder).filter(|real| !seen.contains(real));
            real.map(|real| seen.push(real)).is_some()
        });
        folders
    }

    /// The target after `ldconfig`; `None` where it has no glibc of its own.
    pub fn after_ldconfig(&self) -> Option<Self> {
        let system = self.usual_system(Some(Libc::Glibc)).filter(|_| self.baseline.is_none())?;
        let (mut after, mut cache) = (self.clone(), LdCache::default());
        for folder in self.configured_folders(&system) {
            for (key, file) in self.libraries_in(&folder) {
                let path = paths::join(&folder, &key);
                let is_link_or_absent =
                    self.tree.entry(&path).is_none_or(|found| matches!(found.node.kind, Kind::Link(_)));
                if key != file && is_link_or_absent {
                    after.tree.insert(&paths::join(&self.tree.real_path(&folder)?, &key), Kind::Link(file.into()), 0);
                }
                cache.offer(&key, path);
            }
        }
        after.fresh_cache = Some(Arc::new(cache));
        Some(after)
    }

    /// For each SONAME in a folder, the file with the highest number. A real file beats a link.
    fn libraries_in(&self, folder: &str) -> BTreeMap<String, &str> {
        let mut best = BTreeMap::<String, (bool, Vec<u64>, &str)>::new();
        for name in self.tree.names(folder).filter(|name| is_considered(name)) {
            let path = paths::join(folder, name);
            let usable =
                |elf: &&Arc<elf::Elf>| elf.arch == self.arch && elf.kind == elf::Kind::Shared && elf.defect.is_none();
            let Some(elf) = self.tree.file(&path).and_then(|file| file.elf()).filter(usable) else { continue };
            let soname = elf.soname.as_deref().filter(|soname| !soname.contains('/')).unwrap_or(name);
            let is_link = self.tree.entry(&path).is_some_and(|found| matches!(found.node.kind, Kind::Link(_)));
            let keeps_its_name = is_link && (name == soname || (name.ends_with(".so") && soname.starts_with(name)));
            let rank = (!keeps_its_name, text::numbers(name), name);
            let slot =
                best.entry(if keeps_its_name { name } else { soname }.to_owned()).or_insert_with(|| rank.clone());
            *slot = rank.max(slot.clone());
        }
        best.into_iter().map(|(key, (.., name))| (key, name)).collect()
    }
}
