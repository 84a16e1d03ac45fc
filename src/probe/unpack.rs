//! Unpacks an image without ever opening a path that a layer chose.
//!
//! Each file is first stored under a number. The layers are then stacked in memory, and the folder is built from the
//! result, in which nothing lies below a link.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};

use crate::base::text::{self, from_path};
use crate::scan::Scanner;
use crate::source::{Blob, Consumer, Slice, tar, unpacked};
use crate::tree::{Content, EXECUTE, EntryKind, NodeKind, READ, ScannedEntry, Tree, User};

type Entries = Arc<Vec<ScannedEntry>>;

/// Gives each layer's facts, and its entries with the number of the stored file as their content.
pub struct ScanAndUnpack<'a> {
    scanner: &'a Scanner,
    store: &'a Path,
    files: AtomicU64,
}

impl<'a> ScanAndUnpack<'a> {
    pub fn new(scanner: &'a Scanner, store: &'a Path) -> Self {
        Self {
            scanner,
            store,
            files: AtomicU64::new(0),
        }
    }

    fn store_layer(&self, layer: Slice) -> Result<Entries> {
        unpacked(layer, &|_| {}, |plain| {
            let mut reader = tar::TarReader::new(plain);
            let mut entries = Vec::new();
            while let Some(member) = reader.next_member()? {
                let kind = match &member.kind {
                    tar::MemberKind::Folder => EntryKind::Folder,
                    tar::MemberKind::Symlink(target) => EntryKind::Symlink(target.as_str().into()),
                    tar::MemberKind::HardLink(target) => {
                        EntryKind::HardLink(target.as_str().into())
                    }
                    tar::MemberKind::File | tar::MemberKind::Special => {
                        let number = self.files.fetch_add(1, Relaxed).to_string();
                        let stored = self.store_file(&number, &member, &mut reader);
                        stored.with_context(|| {
                            format!("cannot unpack {} to {}", member.path, from_path(self.store))
                        })?;
                        EntryKind::File {
                            size: member.size,
                            mode: member.mode,
                            content: Content::Data(number.into_bytes().into()),
                        }
                    }
                };
                entries.push(ScannedEntry {
                    access: member.access(),
                    path: member.path.into(),
                    kind,
                });
            }
            Ok(Arc::new(entries))
        })
    }

    /// Owners, devices and setuid bits are left out. The time stays, or Python would find its .pyc files stale.
    fn store_file(
        &self,
        number: &str,
        member: &tar::Member,
        content: &mut dyn io::Read,
    ) -> io::Result<()> {
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(member.mode & 0o755 | 0o644)
            .open(self.store.join(number))?;
        let mut writer = io::BufWriter::with_capacity(member.size.clamp(1, 1 << 20) as usize, file);
        io::copy(content, &mut writer)?;
        let file = writer.into_inner()?;
        UNIX_EPOCH
            .checked_add(Duration::from_secs(member.modified))
            .map_or(Ok(()), |time| file.set_modified(time))
    }
}

impl Consumer for ScanAndUnpack<'_> {
    type Output = (Entries, Entries);

    fn expect(&self, bytes: u64) {
        self.scanner.expect(bytes);
    }

    fn consume(&self, mut layer: Blob) -> Result<Self::Output> {
        let file = match layer.file() {
            Some(file) => file.clone(),
            None => {
                let mut spool = tempfile::tempfile_in(self.store)?;
                io::copy(&mut layer.open()?, &mut spool)
                    .with_context(|| format!("cannot copy it to {}", from_path(self.store)))?;
                spool.rewind()?;
                Slice::whole(spool)?
            }
        };
        let facts = self
            .scanner
            .consume(Blob::local(file.clone(), layer.digest))?;
        Ok((facts, self.store_layer(file)?))
    }
}

/// Builds the new folder `root` from a tree of stored files.
pub fn build_root(tree: &Tree, store: &Path, root: &Path) -> Result<()> {
    let mut result = fs::create_dir(root).with_context(|| from_path(root));
    tree.visit("/", &mut |path, node| {
        let place = root.join(text::to_path(&path[1..]));
        let made = match &node.kind {
            NodeKind::Folder(_) => fs::create_dir(&place),
            NodeKind::Link(target) if target.is_empty() => Ok(()),
            NodeKind::Link(target) => symlink(text::to_path(target), &place),
            NodeKind::File(file) => fs::hard_link(
                store.join(text::decode(file.data().unwrap_or_default())),
                &place,
            ),
        };
        if result.is_ok() {
            result = made.with_context(|| format!("cannot unpack {path} to {}", from_path(root)));
        }
        result.is_ok()
    });
    result
}

/// Takes from the folder that [`build_root`] has made what the image keeps from `user`. One account owns all of it, and
/// must still be able to remove it, and with `stays_readable` to read it.
pub fn restrict(tree: &Tree, user: &User, root: &Path, stays_readable: bool) -> Result<()> {
    let mut result = Ok(());
    tree.visit("/", &mut |path, node| {
        let place = root.join(text::to_path(&path[1..]));
        let granted = node.access.granted(user);
        let done = match &node.kind {
            NodeKind::Folder(_) if granted & EXECUTE == 0 => fs::remove_dir_all(&place)
                .and_then(|()| fs::create_dir(&place))
                .and_then(|()| set_mode(&place, 0o400)),
            NodeKind::File(_) if granted & (READ | EXECUTE) == 0 => {
                set_mode(&place, if stays_readable { 0o600 } else { 0 })
            }
            NodeKind::File(file) if file.is_executable() && granted & EXECUTE == 0 => {
                set_mode(&place, 0o644)
            }
            _ => return true,
        };
        if result.is_ok() {
            result = done.with_context(|| format!("cannot set the mode of {}", from_path(&place)));
        }
        false
    });
    result
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}
