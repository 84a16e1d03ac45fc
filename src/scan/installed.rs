//! Reads the wheels that were installed into a prefix, as if they were still archives.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::Scanner;
use super::disk::mount;
use super::wheel::ScannedWheel;
use crate::base::{paths, text};
use crate::python::record_paths;
use crate::source::{Digest, Reader};
use crate::tree::{Content, EntryKind, ScannedEntry, Tree};

/// Stands for the prefix in an entry's path, as a wheel's own data folder does.
pub const DATA_FOLDER: &str = "/installed-0.data/data";

/// Reads wheels that are installed one to a prefix, and keeps their facts in the cache.
pub struct InstalledReader<'a> {
    pub scanner: &'a Arc<Scanner>,
    /// The wheel's files will be used, so its facts alone are not enough.
    pub needs_files: bool,
}

impl Reader for InstalledReader<'_> {
    type Wheel = ScannedWheel;

    fn recall(&self, key: &str) -> Option<ScannedWheel> {
        if self.needs_files {
            return None;
        }
        Some(ScannedWheel {
            entries: self.scanner.cache()?.get("installed", key)?,
            path: Digest::of(key.as_bytes()).hex().into(),
        })
    }

    fn read(&self, key: &str, prefix: &Path) -> Option<ScannedWheel> {
        let wheel = installed(self.scanner, prefix).pop()?;
        if let Some(cache) = self.scanner.cache()
            && !wheel.entries.iter().any(is_unreadable)
        {
            cache.put("installed", key, &wheel.entries);
        }
        Some(wheel)
    }
}

/// The cause may pass, as a full disk does.
fn is_unreadable(entry: &ScannedEntry) -> bool {
    matches!(
        entry.kind,
        EntryKind::File {
            content: Content::Unreadable(_),
            ..
        }
    )
}

/// Each result's `path` is the site-packages that holds its files.
pub fn installed(scanner: &Arc<Scanner>, prefix: &Path) -> Vec<ScannedWheel> {
    let tree = mount(scanner, prefix);
    // On Fedora and its kin, uv puts native packages in lib64.
    tree.glob("/lib*/python*/site-packages/*.dist-info/RECORD")
        .par_iter()
        .map(|record| recorded_wheel(&tree, prefix, record))
        .collect()
}

/// The files that the RECORD at the path `record` lists.
fn recorded_wheel(tree: &Tree, prefix: &Path, record: &str) -> ScannedWheel {
    let site = paths::parent(paths::parent(record));
    let listed: Vec<String> = record_paths(&tree.text(record).unwrap_or_default()).collect();
    let entries = listed
        .par_iter()
        .filter_map(|name| recorded_entry(tree, site, name));
    ScannedWheel {
        path: prefix.join(text::to_path(&site[1..])),
        entries: Arc::new(entries.collect()),
    }
}

/// An installed file, under the path that it would have in a wheel.
fn recorded_entry(tree: &Tree, site: &str, name: &str) -> Option<ScannedEntry> {
    let installed = paths::normalize(&paths::join(site, name));
    let file = tree.file(&installed)?;
    let path = match paths::below(&installed, site) {
        Some(below) => format!("/{below}"),
        None => format!("{DATA_FOLDER}{installed}"),
    };
    Some(ScannedEntry {
        path: path.into(),
        access: Default::default(),
        kind: EntryKind::File {
            size: file.size,
            mode: file.mode,
            content: file.content().clone(),
        },
    })
}
