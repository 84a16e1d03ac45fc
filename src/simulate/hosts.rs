//! The programs and libraries that the catalog knows to load a plugin, and what they have loaded by then.

use super::entry::Host;
use crate::base::glob::Glob;
use crate::base::paths;
use crate::catalog;
use crate::model::{Binary, Target};

pub struct Hosting {
    pub host: Host,
    /// The folders whose libraries the host opens by path.
    pub lent: Vec<String>,
}

fn find(target: &Target, known: &catalog::PluginHost, name: &str, plugin: &str) -> Option<Hosting> {
    if !name.contains('/') {
        return (!target.binaries.named(name).is_empty()).then(|| Hosting {
            host: Host::Bare(Some(name.to_owned())),
            lent: Vec::new(),
        });
    }
    let path = if name.starts_with("*/") {
        let glob = Glob::from(name.to_owned());
        let all = target
            .binaries
            .named(paths::file_name(name))
            .iter()
            .filter(|path| glob.matches(path));
        all.min_by_key(|path| paths::after_shared(plugin, path)[0].len())?
            .clone()
    } else {
        name.replace("$ORIGIN", paths::parent(plugin))
    };
    let path = target.tree.real_path(&path)?;
    let is_program = target
        .tree
        .file(&path)?
        .elf()?
        .is_program(paths::file_name(&path));
    let lent = known
        .lends
        .iter()
        .filter_map(|folder| {
            target
                .tree
                .real_path(&paths::join(paths::parent(&path), folder))
        })
        .collect();
    Some(Hosting {
        host: if is_program {
            Host::Program(path.into())
        } else {
            Host::Bare(Some(path))
        },
        lent,
    })
}

pub fn of(target: &Target, plugin: &Binary) -> Option<Hosting> {
    let mut known = target
        .catalog
        .hosts
        .iter()
        .filter(|host| host.loads(&plugin.path, &plugin.elf));
    known.find_map(|known| {
        known
            .host
            .iter()
            .find_map(|name| find(target, known, name, &plugin.path))
    })
}

/// Whether it links with a host that is not installed, so that nothing here can be meant to load it.
pub fn is_orphan(target: &Target, plugin: &Binary) -> bool {
    let is_absent = |name: &str| {
        target
            .catalog
            .hosts
            .iter()
            .any(|host| host.needs.matches(name))
            && target.binaries.named(name).is_empty()
    };
    plugin.elf.needed.iter().any(|name| is_absent(name))
}

impl Hosting {
    /// The lent libraries that the plugins need, directly or through the libraries beside them.
    pub fn preloads(&self, target: &Target, plugins: &[String]) -> Vec<String> {
        let (mut queue, mut next, mut lent) = (
            indexmap::IndexSet::<String>::from_iter(plugins.iter().cloned()),
            0,
            Vec::new(),
        );
        while let Some(path) = queue
            .get_index(next)
            .filter(|_| !self.lent.is_empty())
            .cloned()
        {
            next += 1;
            let needed = target
                .tree
                .file(&path)
                .and_then(|file| file.elf())
                .into_iter()
                .flat_map(|elf| &elf.needed);
            // A path is not searched for.
            for name in needed.filter(|name| !name.contains('/')) {
                let within = |folder: &str| {
                    Some(paths::join(folder, name)).filter(|own| target.tree.file(own).is_some())
                };
                match within(paths::parent(&path)).filter(|own| {
                    plugins.contains(own)
                        || !self.lent.iter().any(|lent| lent == paths::parent(own))
                }) {
                    Some(sibling) => drop(queue.insert(sibling)),
                    None => lent.extend(
                        self.lent
                            .iter()
                            .find_map(|folder| within(folder))
                            .filter(|own| !lent.contains(own)),
                    ),
                }
            }
        }
        lent
    }
}
