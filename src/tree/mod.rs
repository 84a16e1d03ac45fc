//! A target's files, without their bytes. A tree is cheap to clone and edit, which is how what-ifs are asked.

mod access;
mod accounts;
mod jar;
mod stack;
mod walk;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub use access::{Access, EXECUTE, READ, User, WRITE};
pub use jar::{CLASS_HEADER, CLASS_MAGIC, ClassStamp, Jar, JarLibrary, Manifest};
pub use stack::Sizes;
pub use walk::PathError;

use crate::base::chunked_map::ChunkedMap;
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::Name;
use crate::elf::Elf;
use crate::python::Script;

/// What was learnt from a file's bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Content {
    /// Nothing that a loader or an import could use.
    #[default]
    Opaque,
    Elf(Arc<Elf>),
    Python(Arc<Script>),
    /// Configuration, package metadata or a script; or just the start of a script in another language, or of a file
    /// that is named like a library and is none.
    Data(Arc<[u8]>),
    /// The lines that one reader needs. It is not `Data`, so that no script takes it for the file's text.
    Excerpt(Arc<[u8]>),
    /// The members of a zip archive that a runtime could take from it.
    Archive(Arc<[ScannedEntry]>),
    Jar(Arc<Jar>),
    Unreadable(Name),
    /// An opaque file, with the start of a digest of its bytes. Only where copies are looked for.
    Digest(u128),
    Npm(Arc<NpmManifest>),
}

/// The packages that a `package.json` names.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NpmManifest {
    pub dependencies: BTreeSet<String>,
    pub optional_dependencies: BTreeSet<String>,
}

/// One member of a layer or a wheel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScannedEntry {
    pub path: Box<str>,
    pub kind: EntryKind,
    pub access: Access,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum EntryKind {
    Folder,
    File {
        size: u64,
        mode: u32,
        content: Content,
    },
    Symlink(Name),
    HardLink(Name),
}

impl ScannedEntry {
    /// Zero for all but a file.
    pub fn size(&self) -> u64 {
        match self.kind {
            EntryKind::File { size, .. } => size,
            _ => 0,
        }
    }
}

/// A value that is read from disk when first needed: an environment stands on a whole machine.
pub struct Lazy<T> {
    value: OnceLock<T>,
    read: Option<Arc<dyn Fn() -> T + Send + Sync>>,
}

impl<T: Default> Lazy<T> {
    pub fn ready(value: T) -> Self {
        Self {
            value: value.into(),
            read: None,
        }
    }

    pub fn later(read: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self {
            value: OnceLock::new(),
            read: Some(Arc::new(read)),
        }
    }

    pub fn get(&self) -> &T {
        self.value
            .get_or_init(|| self.read.as_ref().map(|read| read()).unwrap_or_default())
    }
}

impl<T: Clone + Default> Clone for Lazy<T> {
    fn clone(&self) -> Self {
        Self::ready(self.get().clone())
    }
}

/// One inode: hard links share it, copies do not.
pub struct File {
    pub size: u64,
    pub mode: u32,
    content: Lazy<Content>,
}

impl File {
    pub fn new(size: u64, mode: u32, content: Content) -> Arc<Self> {
        Arc::new(Self {
            size,
            mode,
            content: Lazy::ready(content),
        })
    }

    /// A file whose bytes are read when they are first needed.
    pub fn unread(
        size: u64,
        mode: u32,
        read: impl Fn() -> Content + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            size,
            mode,
            content: Lazy::later(read),
        })
    }

    pub fn content_fact(&self) -> Fact<'static> {
        Fact::Content(std::ptr::from_ref(self) as usize)
    }

    pub fn content(&self) -> &Content {
        footprint::note(self.content_fact());
        self.content.get()
    }

    pub fn elf(&self) -> Option<&Arc<Elf>> {
        if let Content::Elf(elf) = self.content() {
            Some(elf)
        } else {
            None
        }
    }

    pub fn script(&self) -> Option<&Script> {
        if let Content::Python(script) = self.content() {
            Some(script)
        } else {
            None
        }
    }

    pub fn archive(&self) -> Option<&[ScannedEntry]> {
        match self.content() {
            Content::Archive(members) => Some(members),
            _ => None,
        }
    }

    pub fn jar(&self) -> Option<&Jar> {
        match self.content() {
            Content::Jar(jar) => Some(jar),
            _ => None,
        }
    }

    pub fn data(&self) -> Option<&[u8]> {
        if let Content::Data(data) = self.content() {
            Some(data)
        } else {
            None
        }
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o111 != 0
    }

    /// Whether two files are copies of one build, even if their search paths were rewritten.
    pub fn same_build(&self, other: &Self) -> bool {
        match (self.elf(), other.elf()) {
            (Some(a), Some(b)) if !a.build_id.is_empty() => a.build_id == b.build_id,
            (Some(a), Some(b)) => self.size == other.size && a.symbols.same_exports(&b.symbols),
            _ => false,
        }
    }
}

#[derive(Clone, Default)]
pub struct Folder {
    pub entries: ChunkedMap<Box<str>, Node>,
    /// Why the folder could not be listed.
    pub error: Option<Name>,
}

#[derive(Clone)]
pub enum NodeKind {
    Folder(Arc<Lazy<Folder>>),
    File(Arc<File>),
    Link(Name),
}

impl NodeKind {
    pub fn empty_folder() -> Self {
        Self::Folder(Arc::new(Lazy::ready(Folder::default())))
    }
}

#[derive(Clone)]
pub struct Node {
    pub kind: NodeKind,
    /// The layer that put it there, counted from 1; 0 outside images.
    pub layer: u16,
    pub access: Access,
}

impl Node {
    pub fn new(kind: NodeKind, layer: u16) -> Self {
        Self {
            kind,
            layer,
            access: Access::default(),
        }
    }

    fn folder(layer: u16) -> Self {
        Self::new(NodeKind::empty_folder(), layer)
    }

    /// Its owners and mode. `access` alone is not kept for the commonest files, which are root's and which none may run.
    pub fn rights(&self) -> Access {
        let mut access = self.access;
        if self.file().is_some_and(|file| !file.is_executable()) {
            access.mode &= !0o111;
        }
        access
    }

    pub fn listing(&self) -> Option<&Folder> {
        if let NodeKind::Folder(listing) = &self.kind {
            Some(listing.get())
        } else {
            None
        }
    }

    pub fn file(&self) -> Option<&Arc<File>> {
        if let NodeKind::File(file) = &self.kind {
            Some(file)
        } else {
            None
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.kind, NodeKind::Folder(_))
    }

    /// The entries of this node, which becomes a folder if it is none.
    fn entries_mut(&mut self, layer: u16) -> Option<&mut ChunkedMap<Box<str>, Node>> {
        if !self.is_folder() {
            *self = Self::folder(layer);
        }
        let NodeKind::Folder(listing) = &mut self.kind else {
            return None;
        };
        listing.get();
        Arc::make_mut(listing)
            .value
            .get_mut()
            .map(|listing| &mut listing.entries)
    }
}

#[derive(Clone)]
struct RemovedNode {
    path: String,
    node: Node,
    /// The layer that took it away.
    layer: u16,
}

#[derive(Clone)]
pub struct Tree {
    root: Node,
    /// What later layers took away, in order.
    removed: Arc<Vec<RemovedNode>>,
}

impl Default for Tree {
    fn default() -> Self {
        Self::new(Node::folder(0))
    }
}

impl Tree {
    pub fn new(root: Node) -> Self {
        Self {
            root,
            removed: Arc::default(),
        }
    }

    /// The folder at `path`, made with its parents. No link is followed: one in the way is replaced.
    fn make_folder(&mut self, path: &str, layer: u16) -> Option<&mut ChunkedMap<Box<str>, Node>> {
        let mut entries = self.root.entries_mut(layer)?;
        for name in paths::components(path) {
            if !entries.contains_key(name) {
                entries.insert(name.into(), Node::folder(layer));
            }
            entries = entries.get_mut(name)?.entries_mut(layer)?;
        }
        Some(entries)
    }

    /// Puts `kind` at a path without links in it, and returns what stood there.
    pub fn insert(&mut self, path: &str, kind: NodeKind, layer: u16) -> Option<Node> {
        let name = Some(paths::file_name(path)).filter(|name| !name.is_empty())?;
        self.make_folder(paths::parent(path), layer)?
            .insert(name.into(), Node::new(kind, layer))
    }

    pub fn remove(&mut self, path: &str) -> Option<()> {
        self.make_folder(paths::parent(path), 0)?
            .remove(paths::file_name(path))
            .map(drop)
    }

    /// Calls `visit` on everything below `folder`, in order, and enters a folder where it returns true.
    pub fn visit(&self, folder: &str, visit: &mut dyn FnMut(&str, &Node) -> bool) {
        fn descend(path: &mut String, node: &Node, visit: &mut dyn FnMut(&str, &Node) -> bool) {
            let length = path.len();
            footprint::note(Fact::Listing(if length == 0 { "/" } else { path }));
            for (name, child) in node
                .listing()
                .into_iter()
                .flat_map(|listing| listing.entries.iter())
            {
                path.push('/');
                path.push_str(name);
                if visit(path, child) && child.is_folder() {
                    descend(path, child, visit);
                }
                path.truncate(length);
            }
        }
        if let Ok(found) = self.resolve(folder) {
            descend(
                &mut found.path.trim_end_matches('/').to_owned(),
                found.node,
                visit,
            );
        }
    }
}
