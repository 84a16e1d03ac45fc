//! Reads the wheels that were installed into a prefix, as if they were still archives.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::disk::mount;
use super::wheel::ScannedWheel;
use super::{Cache, Scanner};
use crate::base::{paths, text};
use crate::python::record_paths;
use crate::tree::{Content, EntryKind, ScannedEntry, Tree};

/// Stands for the prefix in an entry's path, as a wheel's own data folder does.
pub const DATA_FOLDER: &str = "/installed-0.data/data";

/// Which file of uv's cache an installed one is a hard link to. It stands in for a digest, since uv keeps no wheel to
/// hash, and the hashes in RECORD may be stale. The time of the last status change is left out: each link moves it.
#[derive(Serialize)]
struct Original {
    device: u64,
    inode: u64,
    size: u64,
    mode: u32,
    modified_seconds: i64,
    modified_nanoseconds: i64,
}

/// One line of RECORD.
#[derive(Serialize)]
struct RecordedFile {
    /// Within the prefix.
    path: String,
    /// `None` for a copy, and for what uv writes at each installation, such as scripts.
    original: Option<Original>,
}

/// One for each line of RECORD.
type Entries = Vec<Option<ScannedEntry>>;

/// Each result's `path` is the site-packages that holds its files.
pub fn installed(scanner: &Arc<Scanner>, prefix: &Path) -> Vec<ScannedWheel> {
    let tree = mount(scanner, prefix);
    // On Fedora and its kin, uv puts native packages in lib64.
    tree.glob("/lib*/python*/site-packages/*.dist-info/RECORD")
        .par_iter()
        .map(|record| recorded_wheel(scanner.cache(), &tree, prefix, record))
        .collect()
}

/// The files that the RECORD at the path `record` lists.
fn recorded_wheel(cache: Option<&Cache>, tree: &Tree, prefix: &Path, record: &str) -> ScannedWheel {
    let site = paths::parent(paths::parent(record));
    let files: Vec<RecordedFile> = record_paths(&tree.text(record).unwrap_or_default())
        .map(|name| RecordedFile::new(prefix, paths::normalize(&paths::join(site, &name))))
        .collect();
    let has_links = files.iter().any(|file| file.original.is_some());
    let entries = match (cache, Cache::key_of(&files)) {
        (Some(cache), Some(key)) if has_links => read_with_cache(cache, &key, tree, site, &files),
        _ => read(tree, site, &files),
    };
    ScannedWheel {
        path: prefix.join(text::to_path(&site[1..])),
        entries: Arc::new(entries.into_iter().flatten().collect()),
    }
}

impl RecordedFile {
    fn new(prefix: &Path, path: String) -> Self {
        let on_disk = prefix.join(text::to_path(path.trim_start_matches('/')));
        let linked = on_disk
            .symlink_metadata()
            .ok()
            .filter(|meta| meta.is_file() && meta.nlink() > 1);
        let original = linked.map(|meta| Original {
            device: meta.dev(),
            inode: meta.ino(),
            size: meta.len(),
            mode: meta.mode(),
            modified_seconds: meta.mtime(),
            modified_nanoseconds: meta.mtime_nsec(),
        });
        Self { path, original }
    }
}

fn read(tree: &Tree, site: &str, files: &[RecordedFile]) -> Entries {
    files
        .par_iter()
        .map(|file| recorded_entry(tree, site, &file.path))
        .collect()
}

/// Only the facts of hard links are taken from the cache: nothing says that the other files are as they were.
fn read_with_cache(
    cache: &Cache,
    key: &str,
    tree: &Tree,
    site: &str,
    files: &[RecordedFile],
) -> Entries {
    let Some(mut entries) = cache.get::<Entries>("installed", key) else {
        let entries = read(tree, site, files);
        if !entries.iter().flatten().any(is_unreadable) {
            cache.put("installed", key, &entries);
        }
        return entries;
    };
    entries.par_iter_mut().zip(files).for_each(|(entry, file)| {
        if file.original.is_none() || entry.is_none() {
            *entry = recorded_entry(tree, site, &file.path);
        }
    });
    entries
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

/// An installed file, under the path that it would have in a wheel.
fn recorded_entry(tree: &Tree, site: &str, installed: &str) -> Option<ScannedEntry> {
    let file = tree.file(installed)?;
    let path = match paths::below(installed, site) {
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
