//! The ELF files below a target's root, and the names that they answer to.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

use crate::base::chunked_map::ChunkedMap;
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::Name;
use crate::elf::{Arch, Elf, ElfKind};
use crate::tree::{Content, File, Jar, Node, NodeKind, Tree};

#[derive(Clone)]
pub struct Binary {
    pub path: Name,
    pub elf: Arc<Elf>,
}

/// Binaries in the order of a walk through the tree. Copies share the chunks that have not been changed since.
#[derive(Clone, Default)]
pub struct BinaryList {
    chunks: Vec<Arc<Vec<Binary>>>,
}

impl BinaryList {
    const CHUNK: usize = 64;

    fn new(binaries: &[Binary]) -> Self {
        let chunks = binaries.chunks(Self::CHUNK);
        let chunks = chunks.map(|chunk| Arc::new(chunk.to_vec())).collect();
        Self { chunks }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Binary> + Clone {
        self.chunks.iter().flat_map(|chunk| chunk.iter())
    }

    /// The chunk that holds `path`, and its place there.
    fn locate(&self, path: &str) -> Option<(usize, usize)> {
        let starts_by_then = |chunk: &Arc<Vec<Binary>>| walk_order(&chunk[0].path, path).is_le();
        let chunk = self.chunks.partition_point(starts_by_then).checked_sub(1)?;
        let index = self.chunks[chunk].binary_search_by(|binary| walk_order(&binary.path, path));
        Some((chunk, index.ok()?))
    }
}

/// Cheap to clone and edit.
#[derive(Clone, Default)]
pub struct Binaries {
    /// Programs and libraries, one for each inode.
    pub all: BinaryList,
    /// How many ELF files of any kind were read.
    pub count: usize,
    /// The paths that bear each file name or SONAME, links included.
    by_name: Arc<ChunkedMap<Name, Arc<Vec<String>>>>,
    /// Every path of the binaries, hard links included.
    pub(super) paths: Arc<FxHashSet<String>>,
    pub(super) python_folders: Vec<String>,
    pub conda_prefixes: Vec<String>,
    /// The folders of Julia's JLL packages.
    pub(super) jll_folders: Vec<String>,
    /// The executable files that start with `#!`.
    pub scripts: Arc<Vec<String>>,
    /// What could not be read and is unlikely to matter, each with the reason.
    pub(super) unreadable: Vec<String>,
    /// The binaries that have several paths, by the address of their ELF facts.
    hard_linked: Arc<FxHashSet<usize>>,
}

/// The order in which a walk through the tree meets two paths.
fn walk_order(a: &str, b: &str) -> Ordering {
    a.split('/').cmp(b.split('/'))
}

/// Folders whose files are not installed to be loaded: download caches, cross-compilers' roots, debug information.
/// Nor are the members of a jar found by their names.
fn is_dormant(tree: &Tree, path: &str) -> bool {
    match paths::file_name(path) {
        "pkgs" => {
            tree.is_folder(&paths::join(paths::parent(path), "conda-meta"))
                || tree.is_folder(&format!("{path}/cache"))
        }
        "sysroot" => paths::file_name(paths::parent(path)).contains("-linux-"),
        "uv" | "pip" => paths::parent(path).ends_with("/.cache"),
        name => path == "/usr/lib/debug" || Jar::holds(name),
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

/// A walk through the tree that collects its binaries.
struct BinaryFinder<'t> {
    tree: &'t Tree,
    root: &'t str,
    found: Binaries,
    binaries: Vec<Binary>,
    inodes: FxHashSet<*const File>,
    /// The first thing that could not be read and may hide a binary.
    error: Option<String>,
}

impl BinaryFinder<'_> {
    /// Returns whether to look inside.
    fn visit(&mut self, path: &str, node: &Node) -> bool {
        let name = paths::file_name(path);
        match &node.kind {
            NodeKind::Folder(_) if is_dormant(self.tree, path) => return false,
            NodeKind::Folder(_) => {
                self.check_listing(path, node);
                self.visit_folder(path);
            }
            NodeKind::Link(_) if paths::split_library(name).is_some() => {
                self.found.add_name(name, path)
            }
            NodeKind::File(file) if !name.ends_with(".py") => self.visit_file(path, file),
            _ => {}
        }
        true
    }

    fn check_listing(&mut self, path: &str, folder: &Node) {
        let Some(why) = folder.listing().and_then(|listing| listing.error.as_ref()) else {
            return;
        };
        if self.root == "/" && may_be_private(path) {
            self.found.unreadable.push(format!("{path} ({why})"));
        } else {
            self.error
                .get_or_insert_with(|| format!("cannot list {path}: {why}"));
        }
    }

    fn visit_folder(&mut self, path: &str) {
        let name = paths::file_name(path);
        let parent = paths::parent(path);
        if matches!(name, "site-packages" | "dist-packages" | "lib-dynload") {
            self.found.python_folders.push(path.to_owned());
        } else if name == "conda-meta" {
            self.found.conda_prefixes.push(parent.to_owned());
        } else if parent.ends_with("_jll") && self.tree.is_folder(&format!("{path}/src/wrappers")) {
            self.found.jll_folders.push(path.to_owned());
        }
    }

    fn visit_file(&mut self, path: &str, file: &Arc<File>) {
        match file.content() {
            Content::Elf(elf) => self.visit_elf(path, file, elf),
            Content::Data(text) if text.starts_with(b"#!") && file.is_executable() => {
                Arc::make_mut(&mut self.found.scripts).push(path.to_owned())
            }
            Content::Unreadable(why) => {
                if file.is_executable() || paths::split_library(paths::file_name(path)).is_some() {
                    self.error
                        .get_or_insert_with(|| format!("cannot read {path}: {why}"));
                } else {
                    self.found.unreadable.push(format!("{path} ({why})"));
                }
            }
            _ => {}
        }
    }

    fn visit_elf(&mut self, path: &str, file: &Arc<File>, elf: &Arc<Elf>) {
        let found = &mut self.found;
        let is_new = self.inodes.insert(Arc::as_ptr(file));
        found.count += usize::from(is_new);
        if elf.kind == ElfKind::Inert {
            return;
        }
        if is_new {
            self.binaries.push(Binary {
                path: path.into(),
                elf: elf.clone(),
            });
        } else {
            Arc::make_mut(&mut found.hard_linked).insert(Arc::as_ptr(elf) as usize);
        }
        Arc::make_mut(&mut found.paths).insert(path.to_owned());
        let name = paths::file_name(path);
        found.add_name(name, path);
        if let Some(soname) = elf.soname.as_deref()
            && soname != name
        {
            found.add_name(soname, path);
        }
    }
}

impl Binaries {
    pub fn find(tree: &Tree, root: &str) -> Result<Self> {
        let mut finder = BinaryFinder {
            tree,
            root,
            found: Self::default(),
            binaries: Vec::new(),
            inodes: FxHashSet::default(),
            error: None,
        };
        if tree.is_folder(&paths::join(root, "conda-meta")) {
            finder.found.conda_prefixes.push(root.to_owned());
        }
        if let Some(node) = tree.node(root) {
            finder.check_listing(root, node);
        }
        tree.visit(root, &mut |path, node| finder.visit(path, node));
        if let Some(message) = finder.error {
            bail!(message);
        }
        let mut found = finder.found;
        found.all = BinaryList::new(&finder.binaries);
        found.conda_prefixes.dedup();
        Ok(found)
    }

    fn add_name(&mut self, name: &str, path: &str) {
        let by_name = Arc::make_mut(&mut self.by_name);
        let Some(paths) = by_name.get_mut(name) else {
            by_name.insert(name.into(), Arc::new(vec![path.to_owned()]));
            return;
        };
        let place = paths.partition_point(|other| walk_order(other, path).is_lt());
        Arc::make_mut(paths).insert(place, path.to_owned());
    }

    /// Of a file's hard links, only the first is listed.
    pub fn at(&self, path: &str) -> Option<&Binary> {
        let (chunk, index) = self.all.locate(path)?;
        Some(&self.all.chunks[chunk][index])
    }

    /// The binaries at `paths`, in the order of `all`.
    pub fn at_each<'p>(&self, paths: impl IntoIterator<Item = &'p Name>) -> Vec<&Binary> {
        let mut binaries: Vec<_> = paths.into_iter().filter_map(|path| self.at(path)).collect();
        binaries.sort_unstable_by(|a, b| walk_order(&a.path, &b.path));
        binaries
    }

    /// Whether a binary is listed at `path`, and has no other hard link.
    pub(super) fn is_sole_link(&self, path: &str) -> bool {
        let Some(binary) = self.at(path) else {
            return false;
        };
        let address = Arc::as_ptr(&binary.elf) as usize;
        !self.hard_linked.contains(&address)
    }

    /// The new file must bear the same names.
    pub(super) fn replace(&mut self, path: &str, elf: Arc<Elf>) {
        if let Some((chunk, index)) = self.all.locate(path) {
            Arc::make_mut(&mut self.all.chunks[chunk])[index].elf = elf;
        }
    }

    /// Records that `node` stands at `path` now, where no binary does or did.
    pub(super) fn set_other_node(&mut self, path: &str, node: Option<&NodeKind>) {
        let name = paths::file_name(path);
        if let Some(paths) = Arc::make_mut(&mut self.by_name).get_mut(name) {
            Arc::make_mut(paths).retain(|other| other != path);
        }
        if matches!(node, Some(NodeKind::Link(_))) && paths::split_library(name).is_some() {
            self.add_name(name, path);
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
        let prefix = prefix.to_owned();
        self.by_name
            .iter_from(prefix.as_str())
            .take_while(move |(name, _)| name.starts_with(&prefix))
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(name, paths)| (&**name, &paths[..]))
    }

    pub(super) fn commonest_arch(&self) -> Option<Arch> {
        /// The C library says more of a system than a toolchain's worth of foreign files.
        const LOADER_VOTES: usize = 100;
        let mut votes = BTreeMap::<Arch, usize>::new();
        for Binary { elf, .. } in self.all.iter() {
            if elf.defect.is_none() {
                let weight = if elf.ldso.is_some() { LOADER_VOTES } else { 1 };
                *votes.entry(elf.arch).or_default() += weight;
            }
        }
        let winner = votes
            .into_iter()
            .max_by_key(|(arch, count)| (*count, arch.wide));
        winner.map(|(arch, _)| arch)
    }
}
