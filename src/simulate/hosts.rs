//! The programs and libraries that the catalog knows to load a plugin, and what they have loaded by then.

use indexmap::IndexSet;

use super::entry::Host;
use crate::base::glob::Glob;
use crate::base::paths;
use crate::catalog::PluginHost;
use crate::model::{Binary, Target};

/// The process in which a plugin is meant to be loaded.
pub struct Hosting {
    pub host: Host,
    /// The folders whose libraries the host opens by path, so that its plugins find them loaded.
    pub lent_folders: Vec<String>,
}

pub fn of(target: &Target, plugin: &Binary) -> Option<Hosting> {
    let hosts = target.catalog.hosts.iter();
    hosts
        .filter(|known| known.loads(&plugin.path, &plugin.elf))
        .find_map(|known| {
            known
                .host
                .iter()
                .find_map(|name| installed_host(target, known, name, &plugin.path))
        })
}

/// `name` is a library's bare name, a glob that starts with `*/`, or a path that may start with `$ORIGIN`.
fn installed_host(
    target: &Target,
    known: &PluginHost,
    name: &str,
    plugin: &str,
) -> Option<Hosting> {
    if !name.contains('/') {
        if target.binaries.named(name).is_empty() {
            return None;
        }
        return Some(Hosting {
            host: Host::Bare(Some(name.to_owned())),
            lent_folders: Vec::new(),
        });
    }
    let path = if name.starts_with("*/") {
        nearest_match(target, name, plugin)?.to_owned()
    } else {
        name.replace("$ORIGIN", paths::parent(plugin))
    };
    let path = target.tree.real_path(&path)?;
    let elf = target.tree.file(&path)?.elf()?;
    let folders = known
        .lends
        .iter()
        .map(|folder| paths::join(paths::parent(&path), folder));
    let lent_folders = folders
        .filter_map(|folder| target.tree.real_path(&folder))
        .collect();
    let host = if elf.is_program(paths::file_name(&path)) {
        Host::Program(path.into())
    } else {
        Host::Bare(Some(path))
    };
    Some(Hosting { host, lent_folders })
}

/// Of the binaries that match the glob, the one that the fewest `..` lead to from the plugin.
fn nearest_match<'t>(target: &'t Target, pattern: &str, plugin: &str) -> Option<&'t str> {
    let glob = Glob::from(pattern.to_owned());
    let namesakes = target.binaries.named(paths::file_name(pattern)).iter();
    namesakes
        .map(String::as_str)
        .filter(|path| glob.matches(path))
        .min_by_key(|path| {
            let [up, _down] = paths::after_shared(plugin, path);
            up.len()
        })
}

/// Whether it links with a host that is not installed, so that nothing here can be meant to load it.
pub fn is_orphan(target: &Target, plugin: &Binary) -> bool {
    plugin.elf.needed.iter().any(|name| {
        let is_host = target
            .catalog
            .hosts
            .iter()
            .any(|host| host.needs.matches(name));
        is_host && target.binaries.named(name).is_empty()
    })
}

impl Hosting {
    /// The lent libraries that the plugins need, directly or through the libraries beside them.
    pub fn preloads(&self, target: &Target, plugins: &[String]) -> Vec<String> {
        let mut preloads = Vec::new();
        if self.lent_folders.is_empty() {
            return preloads;
        }
        let mut queue: IndexSet<String> = plugins.iter().cloned().collect();
        let mut next = 0;
        while let Some(path) = queue.get_index(next).cloned() {
            next += 1;
            let Some(elf) = target.tree.file(&path).and_then(|file| file.elf()) else {
                continue;
            };
            // A name with a slash is not searched for.
            for name in elf.needed.iter().filter(|name| !name.contains('/')) {
                if let Some(sibling) = file_in(target, paths::parent(&path), name)
                    && (plugins.contains(&sibling) || !self.lends(&sibling))
                {
                    queue.insert(sibling);
                } else if let Some(library) = self.lent_library(target, name)
                    && !preloads.contains(&library)
                {
                    preloads.push(library);
                }
            }
        }
        preloads
    }

    fn lends(&self, path: &str) -> bool {
        self.lent_folders
            .iter()
            .any(|folder| folder == paths::parent(path))
    }

    fn lent_library(&self, target: &Target, name: &str) -> Option<String> {
        self.lent_folders
            .iter()
            .find_map(|folder| file_in(target, folder, name))
    }
}

fn file_in(target: &Target, folder: &str, name: &str) -> Option<String> {
    let path = paths::join(folder, name);
    target.tree.file(&path)?;
    Some(path)
}
