//! Every file of a target once, with its size and its package.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::base::paths;
use crate::model::{Packages, Target};
use crate::tree::{Content, EntryKind};

pub struct LedgerFile {
    pub path: String,
    pub bytes: u64,
    /// The package's name or, without one, the file's top folder.
    pub package: String,
    /// The user builds it, as far as is known.
    pub is_own: bool,
    pub layer: u16,
    pub content: Content,
}

/// Of wheels only their own files count, and not those of a base image.
pub fn files(target: &Target) -> Vec<LedgerFile> {
    match &target.scope.site {
        Some(site) => of_wheels(target, site),
        None => of_tree(target),
    }
}

pub fn bytes_by_package(files: &[LedgerFile]) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::<String, u64>::new();
    for file in files {
        let total = totals.entry(file.package.clone()).or_default();
        *total = total.saturating_add(file.bytes);
    }
    totals
}

fn of_wheels(target: &Target, site: &str) -> Vec<LedgerFile> {
    let mut files = Vec::new();
    for wheel in target.provenance.wheels.iter() {
        for (path, entry) in wheel.files(site) {
            if let EntryKind::File { size, content, .. } = &entry.kind {
                files.push(LedgerFile {
                    path,
                    bytes: *size,
                    package: wheel.name.clone(),
                    is_own: wheel.reviewed,
                    layer: 0,
                    content: content.clone(),
                });
            }
        }
    }
    files
}

fn of_tree(target: &Target) -> Vec<LedgerFile> {
    let root = &target.scope.root;
    let packages =
        Packages::of_all_files(&target.tree, root, &target.binaries, &target.pythons.raw);
    // Hard links share their record, and their bytes.
    let mut seen = FxHashSet::default();
    let mut files = Vec::new();
    target.tree.visit(root, &mut |path, node| {
        // What lies on no layer of an image has been unpacked from one of its files.
        let is_unpacked = node.layer == 0 && !target.provenance.layer_bytes.is_empty();
        if let Some(file) = node.file()
            && !is_unpacked
            && seen.insert(Arc::as_ptr(file))
        {
            let owner = packages
                .owner(path)
                .or_else(|| packages.owner(&source_of(path)?));
            files.push(LedgerFile {
                path: path.to_owned(),
                bytes: file.size,
                package: owner
                    .map_or_else(|| top_folder(path, root), |package| package.name.clone()),
                is_own: owner.is_none(),
                layer: node.layer,
                content: file.content().clone(),
            });
        }
        true
    });
    files
}

/// The source of a compiled Python file, which no record lists if it was made after the installation.
fn source_of(path: &str) -> Option<String> {
    let folder = paths::parent(path).strip_suffix("/__pycache__")?;
    let (module, _) = paths::file_name(path).split_once('.')?;
    Some(format!("{folder}/{module}.py"))
}

/// Two levels below the root tell `/usr/local` from `/usr/share`, and `/root/.cache` from the rest.
fn top_folder(path: &str, root: &str) -> String {
    let below = paths::below(paths::parent(path), root).unwrap_or_default();
    let top: Vec<&str> = paths::components(below).take(2).collect();
    paths::join(root, &top.join("/"))
}
