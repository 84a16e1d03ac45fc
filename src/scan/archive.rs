//! Looks into a zip archive that lies within a target, for the files that a runtime would take from it.

use std::io::{self, Read};

use anyhow::Result;
use zip::ZipArchive;

use super::Scanner;
use crate::base::paths;
use crate::tree::{Content, EntryKind, ScannedEntry};

/// Larger ones hold data, and stay opaque.
pub(super) const LARGEST_ARCHIVE: u64 = 256 << 20;
pub(super) const MOST_MEMBERS: usize = 200_000;
/// A smaller archive is held in memory while it is read, and a larger one in a temp file.
pub(super) const IN_MEMORY: usize = 4 << 20;

impl Scanner {
    /// One that is damaged, or over a limit, is opaque: it may be test data, which nothing opens.
    pub(super) fn archive(&self, content: &mut dyn Read) -> Result<Content> {
        let mut copy = tempfile::spooled_tempfile(IN_MEMORY);
        io::copy(content, &mut copy)?;
        Ok(match ZipArchive::new(copy) {
            Ok(archive) if archive.len() <= MOST_MEMBERS => {
                self.members_of(archive).unwrap_or_default()
            }
            _ => Content::Opaque,
        })
    }

    fn members_of(&self, mut archive: ZipArchive<impl Read + io::Seek>) -> Result<Content> {
        let mut entries = Vec::new();
        let mut has_modules = false;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            if member.is_dir() {
                continue;
            }
            let path = paths::normalize(&member.name()?);
            let size = member.size();
            has_modules |= path.ends_with(".py") || path.ends_with(".pyc");
            // Python imports no extension module from an archive.
            if path.ends_with(".so") {
                continue;
            }
            let content = if path.ends_with(".py") {
                self.non_elf(&path, size, b"", &mut member)?
            } else {
                Content::Opaque
            };
            entries.push(ScannedEntry {
                path: path.into(),
                kind: EntryKind::File {
                    size,
                    mode: 0o644,
                    content,
                },
                access: Default::default(),
            });
        }
        if !has_modules {
            entries.clear();
        }
        Ok(Content::Archive(entries.into()))
    }
}
