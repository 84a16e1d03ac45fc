//! Scans one image layer.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};

use super::Scanner;
use super::capture::Keep;
use super::member::is_packed;
use crate::base::limits;
use crate::base::text::shortened;
use crate::source::tar::{self, MemberKind};
use crate::source::{Blob, Consumer, Digest, Slice, unpacked};
use crate::tree::{Access, Content, EntryKind, ScannedEntry};

/// What a waiting source takes besides its text.
const QUEUED: u64 = 1 << 10;
const LONGEST_QUOTED_PATH: usize = 300;

impl Consumer for Scanner {
    type Output = Arc<Vec<ScannedEntry>>;

    fn expect(&self, bytes: u64) {
        self.progress.expect(bytes);
    }

    fn consume(&self, mut layer: Blob) -> Result<Self::Output> {
        let (Some(cache), Some(digest)) = (&self.cache, layer.digest.clone()) else {
            return self.scan_layer(&mut layer);
        };
        // A local file must still be what its name says.
        let is_intact = |_: &Self::Output| {
            layer
                .file()
                .is_none_or(|file| cache.digest_of(file).is_ok_and(|own| own == digest))
        };
        if let Some(known) = self.known(&digest).filter(is_intact) {
            self.progress.advance(layer.size);
            return Ok(known);
        }
        let stamp = layer.file().and_then(Slice::stamp);
        let entries = self.scan_layer(&mut layer)?;
        self.keep(&digest, &entries);
        cache.note_digest(stamp, &digest);
        Ok(entries)
    }

    fn known(&self, layer: &Digest) -> Option<Self::Output> {
        self.cache.as_ref()?.get("layer", &layer.to_string())
    }

    fn keep(&self, layer: &Digest, entries: &Self::Output) {
        self.cache
            .iter()
            .for_each(|cache| cache.put("layer", &layer.to_string(), entries));
    }

    fn known_config(&self, image: &Digest) -> Option<Vec<u8>> {
        self.cache.as_ref()?.get("config", &image.to_string())
    }

    fn keep_config(&self, image: &Digest, config: &[u8]) {
        self.cache
            .iter()
            .for_each(|cache| cache.put("config", &image.to_string(), config));
    }
}

/// Damage shows first as a broken stream; a wrong digest says more about where it came from.
fn blame_digest(layer: &mut Blob, error: anyhow::Error) -> anyhow::Error {
    let drain = |mut stream| std::io::copy(&mut stream, &mut std::io::sink()).err();
    match layer
        .open()
        .ok()
        .and_then(drain)
        .map(|wrong| wrong.to_string())
    {
        Some(wrong) if !format!("{error:#}").contains(&wrong) => error.context(wrong),
        _ => error,
    }
}

impl tar::Member {
    pub fn access(&self) -> Access {
        Access {
            mode: (self.mode & 0o7777) as u16,
            owner: self.owner[0],
            group: self.owner[1],
        }
    }
}

fn fill(entries: &mut [ScannedEntry], index: usize, read: Option<Content>) -> Result<()> {
    if let Some(ScannedEntry {
        kind: EntryKind::File { content, .. },
        ..
    }) = entries.get_mut(index)
    {
        *content = read.context("it changed while it was being read")?;
    }
    Ok(())
}

impl Scanner {
    fn scan_layer(&self, layer: &mut Blob) -> Result<Arc<Vec<ScannedEntry>>> {
        self.entries(layer)
            .map(Arc::new)
            .map_err(|error| blame_digest(layer, error))
    }

    fn entries(&self, layer: &mut Blob) -> Result<Vec<ScannedEntry>> {
        let (mut entries, missed) = self.first_pass(layer)?;
        if !missed.is_empty() {
            self.progress.expect(layer.size);
            self.each_member(layer, |index, member, stream| {
                match missed.contains(&index) {
                    true => fill(
                        &mut entries,
                        index,
                        self.member(&member.path, member.size, stream, Keep::Everything)?,
                    ),
                    false => Ok(()),
                }
            })?;
        }
        entries.shrink_to_fit();
        Ok(entries)
    }

    /// The entries, and the indexes of the binaries that must be read again.
    fn first_pass(&self, layer: &mut Blob) -> Result<(Vec<ScannedEntry>, BTreeSet<usize>)> {
        let keep = if layer.file().is_some() {
            Keep::Windows
        } else {
            Keep::Everything
        };
        let (mut entries, mut missed) = (Vec::new(), BTreeSet::new());
        let mut folders = limits::Folders::default();
        let (deliver, parsed) = mpsc::channel();
        rayon::in_place_scope(|scope| {
            // Packing a source takes longer than inflating it, so other cores take it on.
            let mut read =
                |index, member: &tar::Member, stream: &mut dyn Read| -> Result<Content> {
                    let (path, size) = (&member.path, member.size);
                    if let Some(loan) = is_packed(path, size)
                        .then(|| self.sources.lend(size + QUEUED))
                        .flatten()
                    {
                        let (mut source, path, deliver) =
                            (vec![0; size as usize], path.clone(), deliver.clone());
                        stream.read_exact(&mut source)?;
                        scope.spawn(move |_| {
                            let content =
                                self.member(&path, size, &mut &source[..], Keep::Everything);
                            let _ = deliver.send((
                                index,
                                content.with_context(|| shortened(&path, LONGEST_QUOTED_PATH)),
                            ));
                            drop(loan);
                        });
                    } else if let Some(content) = self.member(path, size, stream, keep)? {
                        return Ok(content);
                    } else {
                        missed.insert(index);
                    }
                    Ok(Content::Opaque)
                };
            self.each_member(layer, |index, member, stream| {
                folders.count(&member.path)?;
                ensure!(
                    index < limits::ENTRIES,
                    "the layer has more than the limit of {} entries",
                    limits::ENTRIES
                );
                let file = |content| EntryKind::File {
                    size: member.size,
                    mode: member.mode,
                    content,
                };
                let kind = match &member.kind {
                    MemberKind::Folder => EntryKind::Folder,
                    MemberKind::Symlink(target) => EntryKind::Symlink(target.as_str().into()),
                    MemberKind::HardLink(target) => EntryKind::HardLink(target.as_str().into()),
                    MemberKind::Special => file(Content::Opaque),
                    MemberKind::File => file(read(index, member, stream)?),
                };
                entries.push(ScannedEntry {
                    path: member.path.as_str().into(),
                    kind,
                    access: member.access(),
                });
                Ok(())
            })
        })?;
        parsed
            .try_iter()
            .try_for_each(|(index, content)| fill(&mut entries, index, content?))?;
        Ok((entries, missed))
    }

    fn each_member(
        &self,
        layer: &mut Blob,
        mut visit: impl FnMut(usize, &tar::Member, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        unpacked(
            layer.open()?,
            &|bytes| self.progress.advance(bytes),
            |plain| {
                let mut reader = tar::Reader::new(plain);
                for index in 0.. {
                    let Some(member) = reader.next_member()? else {
                        break;
                    };
                    visit(index, &member, &mut reader)
                        .with_context(|| shortened(&member.path, LONGEST_QUOTED_PATH))?;
                }
                Ok(())
            },
        )
    }
}
