//! An ordered list of files: a layer, a wheel's contents or an image layout.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tar::{EntryType, Header};

use super::elf::Bytes;

#[derive(Clone)]
pub enum Node {
    File(Bytes),
    Folder,
    Symlink(String),
    HardLink(String),
}

/// Names and their order reach an archive exactly as given.
#[derive(Clone, Default)]
pub struct Files(pub Vec<(String, Node)>);

impl Files {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn file(self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.with(path, Node::File(bytes.as_ref().into()))
    }

    pub fn folder(self, path: &str) -> Self {
        self.with(path, Node::Folder)
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.with(path, Node::Symlink(target.to_owned()))
    }

    pub fn hard_link(self, path: &str, target: &str) -> Self {
        self.with(path, Node::HardLink(target.to_owned()))
    }

    fn with(mut self, path: &str, node: Node) -> Self {
        self.0.push((path.to_owned(), node));
        self
    }

    /// Puts an entry for each folder ahead of its contents, as image builders do.
    pub fn with_parents(self) -> Self {
        let mut seen = HashSet::new();
        let mut all = Self::new();
        for (path, node) in self.0 {
            for (end, _) in path.match_indices('/') {
                if seen.insert(path[..end].to_owned()) {
                    all = all.folder(&path[..=end]);
                }
            }
            if !path.ends_with('/') {
                all = all.with(&path, node);
            }
        }
        all
    }

    pub fn tar(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, node) in &self.0 {
            let (kind, data, target): (_, &[u8], _) = match node {
                Node::File(bytes) => (EntryType::Regular, bytes, ""),
                Node::Folder => (EntryType::Directory, &[], ""),
                Node::Symlink(target) => (EntryType::Symlink, &[], target.as_str()),
                Node::HardLink(target) => (EntryType::Link, &[], target.as_str()),
            };
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(data.len() as u64);
            header.set_mode(if kind.is_file() { mode(data) } else { 0o755 });
            header.set_uid(0);
            header.set_gid(0);
            header.set_link_name_literal(target).unwrap();
            // `tar` would tidy or refuse an odd name, so names that fit go straight into the header.
            if let Some(field) = header.as_old_mut().name.get_mut(..path.len()) {
                field.copy_from_slice(path.as_bytes());
                header.set_cksum();
                archive.append(&header, data).unwrap();
            } else {
                archive.append_data(&mut header, path, data).unwrap();
            }
        }
        archive.into_inner().unwrap()
    }

    /// Writes the files over what `root` holds, as an upper layer: whiteouts first, then the rest.
    pub fn unpack(&self, root: &Path) {
        fs::create_dir_all(root).unwrap();
        let mut additions = Vec::new();
        for (path, node) in &self.0 {
            let path = root.join(path.trim_matches('/'));
            match path
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .strip_prefix(".wh.")
            {
                Some(".wh..opq") => remove(path.parent().unwrap()),
                Some(hidden) => remove(&path.with_file_name(hidden)),
                None => additions.push((path, node)),
            }
        }
        for (path, node) in additions {
            // An absolute link in the way would lead out of `root` and onto the host.
            let mut parents = path
                .ancestors()
                .skip(1)
                .take_while(|parent| *parent != root);
            assert!(
                !parents.any(Path::is_symlink),
                "{} lies behind a link",
                path.display()
            );
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if path.is_symlink() || !matches!(node, Node::Folder if path.is_dir()) {
                remove(&path);
            }
            match node {
                Node::File(bytes) => fs::write(&path, bytes).and_then(|()| {
                    fs::set_permissions(&path, fs::Permissions::from_mode(mode(bytes)))
                }),
                Node::Folder => fs::create_dir_all(&path),
                Node::Symlink(target) => symlink(target, &path),
                Node::HardLink(target) => {
                    fs::hard_link(root.join(target.trim_start_matches('/')), &path)
                }
            }
            .unwrap();
        }
    }
}

pub fn mode(content: &[u8]) -> u32 {
    if content.starts_with(b"\x7fELF") || content.starts_with(b"#!") {
        0o755
    } else {
        0o644
    }
}

fn remove(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}
