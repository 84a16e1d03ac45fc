//! Stacks image layers as overlay storage does.

use std::sync::Arc;

use super::{Access, Content, EntryKind, File, Node, NodeKind, RemovedNode, ScannedEntry, Tree};
use crate::base::paths;

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// Which files keep their true size in a tree. It takes a record for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sizes {
    #[default]
    OfFilesRead,
    OfAll,
}

/// Most files are root's, with one of two modes that the file itself tells apart.
fn is_worth_keeping(access: Access) -> bool {
    access.owner != 0 || access.group != 0 || !matches!(access.mode, 0o644 | 0o755)
}

impl RemovedNode {
    /// Whether `path` was this node, or something below it.
    fn holds(&self, path: &str) -> bool {
        let Some(rest) = paths::below(path, &self.path) else {
            return path == self.path;
        };
        paths::components(rest)
            .try_fold(&self.node, |node, name| node.listing()?.entries.get(name))
            .is_some()
    }

    /// The path of this node, or of the first below it, that is called `name`.
    fn path_named(&self, name: &str) -> Option<String> {
        let mut found = None;
        if paths::file_name(&self.path) == name {
            found = Some(self.path.clone());
        }
        Tree::new(self.node.clone()).visit("/", &mut |below, _| {
            if found.is_none() && paths::file_name(below) == name {
                found = Some(format!("{}{below}", self.path));
            }
            found.is_none()
        });
        found
    }
}

impl Tree {
    /// Lays `entries`, whose paths are normalised, over the tree.
    pub fn stack(&mut self, entries: &[ScannedEntry], layer: u16, sizes: Sizes) {
        let lower = self.clone();
        // Whiteouts hide lower layers only, wherever they stand in the archive.
        for entry in entries {
            self.apply_whiteout(&entry.path, layer);
        }

        // Most files hold nothing of interest, and share one record.
        let opaque_file = File::new(1, 0, Content::Opaque);
        let opaque_program = File::new(1, 0o755, Content::Opaque);
        for entry in entries
            .iter()
            .filter(|entry| !paths::file_name(&entry.path).starts_with(WHITEOUT))
        {
            let path = self.through_links_of_layer(&entry.path, layer);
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
                } if sizes == Sizes::OfFilesRead => {
                    let is_executable = mode & 0o111 != 0;
                    let shared = if is_executable {
                        &opaque_program
                    } else {
                        &opaque_file
                    };
                    NodeKind::File(shared.clone())
                }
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
            if is_worth_keeping(entry.access) {
                self.set_access(&path, entry.access);
            }
            if let Some(old) = old.filter(|old| old.is_folder() && old.layer != layer) {
                Arc::make_mut(&mut self.removed).push(RemovedNode {
                    path,
                    node: old,
                    layer,
                });
            }
        }
    }

    /// If `path` is a whiteout, takes away what it hides.
    fn apply_whiteout(&mut self, path: &str, layer: u16) {
        let name = paths::file_name(path);
        let Some(hidden) = name.strip_prefix(WHITEOUT) else {
            return;
        };
        let folder = paths::parent(path);
        let Some(siblings) = self.make_folder(folder, layer) else {
            return;
        };
        let names: Vec<Box<str>> = match name {
            OPAQUE => siblings.keys().cloned().collect(),
            _ => vec![hidden.into()],
        };
        let mut gone = Vec::new();
        for name in names {
            if let Some(node) = siblings.remove(&name) {
                let path = paths::join(folder, &name);
                gone.push(RemovedNode { path, node, layer });
            }
        }
        Arc::make_mut(&mut self.removed).extend(gone);
    }

    /// A layer is unpacked on its own, so it writes through its own links and replaces those of lower layers.
    fn through_links_of_layer(&self, path: &str, layer: u16) -> String {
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
        let removed = self.removed.iter().rfind(|removed| removed.holds(path))?;
        Some(removed.layer)
    }

    /// The last file called `name` that a layer took away, and that layer.
    pub fn removed_named(&self, name: &str) -> Option<(String, u16)> {
        let mut latest_first = self.removed.iter().rev();
        latest_first.find_map(|removed| Some((removed.path_named(name)?, removed.layer)))
    }
}
