//! Stacks image layers as overlay storage does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Access, Content, File, Node, NodeKind, Tree};
use crate::base::paths;
use crate::base::text::Name;

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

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

impl Tree {
    /// Lays `entries`, whose paths are normalised, over the tree.
    pub fn stack(&mut self, entries: &[ScannedEntry], layer: u16) {
        let lower = self.clone();
        // Markers hide lower layers only, wherever they stand in the archive.
        for entry in entries {
            let (folder, name) = (paths::parent(&entry.path), paths::file_name(&entry.path));
            let Some(hidden) = name.strip_prefix(WHITEOUT) else {
                continue;
            };
            let Some(siblings) = self.make_folder(folder, layer) else {
                continue;
            };
            let gone: Vec<(Box<str>, Node)> = match name {
                OPAQUE => std::mem::take(siblings).into_iter().collect(),
                _ => siblings.remove_entry(hidden).into_iter().collect(),
            };
            let gone = gone
                .into_iter()
                .map(|(name, node)| (paths::join(folder, &name), node, layer));
            Arc::make_mut(&mut self.removed).extend(gone);
        }

        // Most files hold nothing of interest, and share one record.
        let opaque = [0, 0o755].map(|mode| File::new(1, mode, Content::Opaque));
        for entry in entries
            .iter()
            .filter(|entry| !paths::file_name(&entry.path).starts_with(WHITEOUT))
        {
            let path = self.through_own_links(&entry.path, layer);
            let kind = match &entry.kind {
                EntryKind::Folder => {
                    self.make_folder(&path, layer);
                    self.set_access(&path, entry.access);
                    continue;
                }
                EntryKind::File {
                    content: Content::Opaque,
                    mode,
                    size: 1..,
                } => NodeKind::File(opaque[usize::from(mode & 0o111 != 0)].clone()),
                EntryKind::File {
                    size,
                    mode,
                    content,
                } => NodeKind::File(File::new(*size, *mode, content.clone())),
                EntryKind::Symlink(target) => NodeKind::Link(target.clone()),
                EntryKind::HardLink(target) => {
                    match self.entry(target).or_else(|| lower.entry(target)) {
                        Some(found) if !found.node.is_folder() => found.node.kind.clone(),
                        _ => continue,
                    }
                }
            };
            let old = self.insert(&path, kind, layer);
            // Of a file that all may read and none may run, the owner does not matter.
            if entry.access.mode & 0o044 != 0o044
                || (entry.access.mode & 0o111 != 0 && entry.access != Access::default())
            {
                self.set_access(&path, entry.access);
            }
            if let Some(old) = old.filter(|old| old.is_folder() && old.layer != layer) {
                Arc::make_mut(&mut self.removed).push((path, old, layer));
            }
        }
    }

    /// A layer is unpacked on its own, so it writes through its own links and replaces those of lower layers.
    fn through_own_links(&self, path: &str, layer: u16) -> String {
        let mut node = &self.root;
        for name in paths::components(paths::parent(path)) {
            match node.listing().and_then(|listing| listing.entries.get(name)) {
                Some(Node {
                    kind: NodeKind::Link(_),
                    layer: made_in,
                    ..
                }) if *made_in == layer => {
                    return paths::join(
                        &self.as_real_as_possible(paths::parent(path)),
                        paths::file_name(path),
                    );
                }
                Some(child) => node = child,
                None => break,
            }
        }
        path.to_owned()
    }

    /// The last layer that took `path` away.
    pub fn removed_by(&self, path: &str) -> Option<u16> {
        self.removed.iter().rev().find_map(|(gone, node, layer)| {
            let rest = if path == gone {
                ""
            } else {
                paths::below(path, gone)?
            };
            paths::components(rest)
                .try_fold(node, |node, name| node.listing()?.entries.get(name))
                .map(|_| *layer)
        })
    }

    /// The last file called `name` that a layer took away, and that layer.
    pub fn removed_named(&self, name: &str) -> Option<(String, u16)> {
        self.removed.iter().rev().find_map(|(gone, node, layer)| {
            let mut found = (paths::file_name(gone) == name).then(|| gone.clone());
            Self::new(node.clone()).visit("/", &mut |path, _| {
                found = found
                    .take()
                    .or_else(|| (paths::file_name(path) == name).then(|| format!("{gone}{path}")));
                found.is_none()
            });
            found.map(|path| (path, *layer))
        })
    }
}
