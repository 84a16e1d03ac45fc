//! Presents a folder of this machine as a tree, reading each part when it is first needed.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Scanner;
use super::capture::CapturedFile;
use super::copies::Hashing;
use crate::base::{paths, text};
use crate::elf;
use crate::tree::{Content, File, Folder, Lazy, Node, NodeKind, Tree};

struct DiskMount {
    scanner: Arc<Scanner>,
    root: PathBuf,
    /// Files with several names, by device and inode.
    linked: Mutex<HashMap<(u64, u64), std::sync::Weak<File>>>,
}

/// Links are followed inside the tree, never on disk, so none leads out of `root`.
pub fn mount(scanner: &Arc<Scanner>, root: &Path) -> Tree {
    let mount = Arc::new(DiskMount {
        scanner: scanner.clone(),
        root: root.to_owned(),
        linked: Mutex::default(),
    });
    Tree::new(Node::new(mount.folder(String::new()), 0))
}

/// Reads everything below `folder` in parallel, but for Python sources, of which few are ever imported.
pub fn prefetch(tree: &Tree, folder: &str) {
    if let Some(node) = tree.node(folder) {
        prefetch_below(node);
    }
}

fn prefetch_below(node: &Node) {
    let Some(listing) = node.listing() else {
        return;
    };
    listing
        .entries
        .par_iter()
        .for_each(|(name, child)| match &child.kind {
            NodeKind::Folder(_) => prefetch_below(child),
            NodeKind::File(file) if !name.ends_with(".py") => drop(file.content()),
            _ => {}
        });
}

impl DiskMount {
    fn on_disk(&self, path: &str) -> PathBuf {
        self.root.join(text::to_path(path.trim_start_matches('/')))
    }

    fn folder(self: &Arc<Self>, path: String) -> NodeKind {
        let mount = self.clone();
        NodeKind::Folder(Arc::new(Lazy::later(move || mount.read_folder(&path))))
    }

    fn read_folder(self: &Arc<Self>, path: &str) -> Folder {
        // What the kernel shows in these is no part of an installation.
        if matches!(path, "/proc" | "/sys" | "/dev") {
            return Folder::default();
        }
        self.list(path).unwrap_or_else(|error| Folder {
            error: Some(error.to_string().into()),
            ..Folder::default()
        })
    }

    fn list(self: &Arc<Self>, folder: &str) -> std::io::Result<Folder> {
        let mut listing = Folder::default();
        let opaque = File::new(1, 0, Content::Opaque);
        for entry in fs::read_dir(self.on_disk(folder))? {
            let entry = entry?;
            let name = text::from_path(entry.file_name());
            let path = format!("{folder}/{name}");
            let kind = match entry.file_type()? {
                kind if kind.is_dir() => self.folder(path),
                kind if kind.is_symlink() => {
                    NodeKind::Link(text::from_path(fs::read_link(entry.path())?).into())
                }
                kind if kind.is_file() && (self.scanner.finds_copies || !is_never_read(&name)) => {
                    match entry.metadata() {
                        Err(gone) if gone.kind() == std::io::ErrorKind::NotFound => continue,
                        meta => NodeKind::File(self.file(path, &meta?)),
                    }
                }
                _ => NodeKind::File(opaque.clone()),
            };
            listing.entries.insert(name.into(), Node::new(kind, 0));
        }
        Ok(listing)
    }

    fn file(self: &Arc<Self>, path: String, meta: &fs::Metadata) -> Arc<File> {
        let mount = self.clone();
        let size = meta.len();
        let file = File::unread(size, meta.mode() & 0o7777, move || {
            mount
                .read(&path, size)
                .unwrap_or_else(|error| Content::Unreadable(format!("{error:#}").into()))
        });
        // All hard links to a file share one record, so that it is read once and known to be the same.
        if meta.nlink() > 1
            && let Ok(mut linked) = self.linked.lock()
        {
            let first = linked
                .entry((meta.dev(), meta.ino()))
                .or_insert_with(|| Arc::downgrade(&file));
            return first.upgrade().unwrap_or(file);
        }
        file
    }

    fn read(&self, path: &str, size: u64) -> Result<Content> {
        let content = self.learn(path, size)?;
        if !self.scanner.hashes(size) {
            return Ok(content);
        }
        Hashing::new(&mut fs::File::open(self.on_disk(path))?).finish(content)
    }

    fn learn(&self, path: &str, size: u64) -> Result<Content> {
        let mut file = fs::File::open(self.on_disk(path))?;
        let mut magic = Vec::new();
        file.by_ref().take(4).read_to_end(&mut magic)?;
        if magic == elf::MAGIC {
            let elf = self
                .scanner
                .parse_elf(&CapturedFile::on_disk(file, size), None)?;
            return Ok(Content::Elf(Arc::new(
                elf.context("it changed while it was being read")?,
            )));
        }
        file.rewind()?;
        self.scanner.non_elf(path, size, &magic, &mut file)
    }
}

/// Names that are not worth opening: environments hold them by the hundred thousand.
fn is_never_read(name: &str) -> bool {
    paths::split_library(name).is_none()
        && [".h", ".hpp", ".cuh", ".pyc", ".pyi"]
            .iter()
            .any(|end| name.ends_with(end))
}
