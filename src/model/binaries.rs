//! The ELF files below a target's root, and the names that they answer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::Name;
use crate::elf::{self, Arch, Elf};
use crate::tree::{Content, Node, NodeKind, Tree};

#[derive(Clone)]
pub struct Binary {
    pub path: Name,
    pub elf: Arc<Elf>,
}

/// Cheap to clone but for `all`.
#[derive(Clone, Default)]
pub struct Binaries {
    /// Programs and libraries, one for each inode, in the order of a walk through the tree.
    pub all: Vec<Binary>,
    /// How many ELF files of any kind were read.
    pub count: usize,
    /// The paths that bear each file name or SONAME, links included.
    by_name: Arc<BTreeMap<Name, Arc<Vec<String>>>>,
    pub(super) paths: Arc<FxHashSet<String>>,
    pub(super) python_folders: Vec<String>,
    pub conda_prefixes: Vec<String>,
    /// The folders of Julia's JLL packages.
    pub(super) jll_folders: Vec<String>,
    /// The executable files that start with `#!`.
    pub scripts: Arc<Vec<String>>,
    pub(super) unreadable: Vec<String>,
    /// The binaries that have several paths.
    hard_linked: Arc<FxHashSet<usize>>,
}

/// The order in which a walk through the tree meets two paths.
fn walk_order(a: &str, b: &str) -> std::cmp::Ordering {
    a.split('/').cmp(b.split('/'))
}

/// Folders whose files are not installed to be loaded: download caches, cross-compilers' roots, debug information.
fn is_dormant(tree: &Tree, path: &str) -> bool {
    match paths::file_name(path) {
        "pkgs" => {
            tree.is_folder(&paths::join(paths::parent(path), "conda-meta"))
                || tree.is_folder(&format!("{path}/cache"))
        }
        "sysroot" => paths::file_name(paths::parent(path)).contains("-linux-"),
        "uv" | "pip" => paths::parent(path).ends_with("/.cache"),
        _ => path == "/usr/lib/debug",
    }
}

/// Where a healthy system keeps folders that only their owner may list.
fn may_be_private(path: &str) -> bool {
    let tops = [
        "boot",
        "etc",
        "home",
        "lost+found",
        "root",
        "run",
        "tmp",
        "var",
    ];
    paths::components(path)
        .next()
        .is_some_and(|top| tops.contains(&top))
}

impl Binaries {
    pub fn find(tree: &Tree, root: &str) -> Result<Self> {
        let (mut found, mut inodes, mut fatal) = (Self::default(), FxHashSet::default(), None);
        found.conda_prefixes.extend(
            tree.is_folder(&paths::join(root, "conda-meta"))
                .then(|| root.to_owned()),
        );
        let unlisted = |path: &str, node: &Node| {
            Some(format!(
                "cannot list {path}: {}",
                node.listing()?.error.as_ref()?
            ))
        };
        fatal = fatal.or(tree.node(root).and_then(|node| unlisted(root, node)));
        tree.visit(root, &mut |path, node| {
            let name = paths::file_name(path);
            match &node.kind {
                NodeKind::Folder(_) if is_dormant(tree, path) => return false,
                NodeKind::Folder(_) => {
                    match node.listing().and_then(|listing| listing.error.as_ref()) {
                        Some(why) if root == "/" && may_be_private(path) => {
                            found.unreadable.push(format!("{path} ({why})"))
                        }
                        _ => fatal = fatal.take().or_else(|| unlisted(path, node)),
                    }
                    match name {
                        "site-packages" | "dist-packages" | "lib-dynload" => {
                            found.python_folders.push(path.to_owned())
                        }
                        "conda-meta" => found.conda_prefixes.push(paths::parent(path).to_owned()),
                        _ if paths::parent(path).ends_with("_jll")
                            && tree.is_folder(&format!("{path}/src/wrappers")) =>
                        {
                            found.jll_folders.push(path.to_owned())
                        }
                        _ => {}
                    }
                }
                NodeKind::Link(_) if paths::split_library(name).is_some() => found.name(name, path),
                NodeKind::File(file) if !name.ends_with(".py") => match file.content() {
                    Content::Elf(elf) => {
                        let is_new = inodes.insert(Arc::as_ptr(file));
                        found.count += usize::from(is_new);
                        if elf.kind != elf::ElfKind::Inert {
                            found.all.extend(is_new.then(|| Binary {
                                path: path.into(),
                                elf: elf.clone(),
                            }));
                            Arc::make_mut(&mut found.hard_linked)
                                .extend((!is_new).then_some(Arc::as_ptr(elf) as usize));
                            Arc::make_mut(&mut found.paths).insert(path.to_owned());
                            found.name(name, path);
                            elf.soname
                                .iter()
                                .filter(|soname| ***soname != *name)
                                .for_each(|soname| found.name(soname, path));
                        }
                    }
                    Content::Data(text) if text.starts_with(b"#!") && file.is_executable() => {
                        Arc::make_mut(&mut found.scripts).push(path.to_owned())
                    }
                    Content::Unreadable(why)
                        if file.is_executable() || paths::split_library(name).is_some() =>
                    {
                        fatal.get_or_insert_with(|| format!("cannot read {path}: {why}"));
                    }
                    Content::Unreadable(why) => found.unreadable.push(format!("{path} ({why})")),
                    _ => {}
                },
                _ => {}
            }
            true
        });
        found.conda_prefixes.dedup();
        match fatal {
            Some(message) => bail!(message),
            None => Ok(found),
        }
    }

    fn name(&mut self, name: &str, path: &str) {
        let paths = Arc::make_mut(
            Arc::make_mut(&mut self.by_name)
                .entry(name.into())
                .or_default(),
        );
        paths.insert(
            paths.partition_point(|other| walk_order(other, path).is_lt()),
            path.to_owned(),
        );
    }

    pub fn at(&self, path: &str) -> Option<&Binary> {
        self.all.get(
            self.all
                .binary_search_by(|binary| walk_order(&binary.path, path))
                .ok()?,
        )
    }

    pub(super) fn is_hard_linked(&self, path: &str) -> bool {
        self.at(path).is_none_or(|binary| {
            self.hard_linked
                .contains(&(Arc::as_ptr(&binary.elf) as usize))
        })
    }

    /// The new file must bear the same names.
    pub(super) fn replace(&mut self, path: &str, elf: Arc<Elf>) {
        if let Ok(at) = self
            .all
            .binary_search_by(|binary| walk_order(&binary.path, path))
        {
            self.all[at].elf = elf;
        }
    }

    /// Says whether a link stands at `path` now, where no binary does.
    pub(super) fn set_link(&mut self, path: &str, is_link: bool) {
        let name = paths::file_name(path);
        if let Some(paths) = Arc::make_mut(&mut self.by_name).get_mut(name) {
            Arc::make_mut(paths).retain(|other| other != path);
        }
        if is_link && paths::split_library(name).is_some() {
            self.name(name, path);
        }
    }

    pub fn named(&self, name: &str) -> &[String] {
        footprint::note(Fact::Name(name));
        self.by_name.get(name).map_or(&[], |paths| paths)
    }

    /// Every name that starts with `prefix`, with its paths. Only a whole stem is watched for edits.
    pub fn starting<'a>(
        &'a self,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a [String])> + use<'a> {
        footprint::note(Fact::Name(prefix));
        let prefix = Name::from(prefix);
        let from = self
            .by_name
            .range(prefix.clone()..)
            .take_while(move |(name, _)| name.starts_with(&*prefix));
        from.filter(|(_, paths)| !paths.is_empty())
            .map(|(name, paths)| (&**name, &paths[..]))
    }

    pub(super) fn commonest_arch(&self) -> Option<Arch> {
        /// The C library says more of a system than a toolchain's worth of foreign files.
        const LOADER_VOTES: usize = 100;
        let mut counts = BTreeMap::<Arch, usize>::new();
        for binary in self.all.iter().filter(|binary| binary.elf.defect.is_none()) {
            *counts.entry(binary.elf.arch).or_default() += if binary.elf.ldso.is_some() {
                LOADER_VOTES
            } else {
                1
            };
        }
        counts
            .into_iter()
            .max_by_key(|(arch, count)| (*count, arch.wide))
            .map(|(arch, _)| arch)
    }
}
