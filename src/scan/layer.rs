//! Scans one image layer.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};

use super::Scanner;
use super::cache::Cache;
use super::capture::Keep;
use super::jar::is_java;
use super::member::is_packed;
use crate::base::limits;
use crate::base::text::shortened;
use crate::elf;
use crate::source::tar::{self, MemberKind};
use crate::source::{Blob, Consumer, Digest, Slice, unpacked};
use crate::tree::{Access, Content, EntryKind, ScannedEntry};

/// What a waiting source takes besides its text.
const QUEUED: u64 = 1 << 10;
const SMALLEST_PARSED_APART: u64 = 1 << 20;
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
        if let Some(known) = self.known(&digest)
            && is_intact(&layer, &digest, cache)
        {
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
        if let Some(cache) = &self.cache {
            cache.put("layer", &layer.to_string(), entries);
        }
    }

    fn known_config(&self, image: &Digest) -> Option<Vec<u8>> {
        self.cache.as_ref()?.get("config", &image.to_string())
    }

    fn keep_config(&self, image: &Digest, config: &[u8]) {
        if let Some(cache) = &self.cache {
            cache.put("config", &image.to_string(), config);
        }
    }
}

/// A local file must still be what its name says.
fn is_intact(layer: &Blob, digest: &Digest, cache: &Cache) -> bool {
    layer
        .file()
        .is_none_or(|file| cache.digest_of(file).is_ok_and(|actual| actual == *digest))
}

/// Damage shows first as a broken stream; a wrong digest says more about where it came from.
fn blame_digest(layer: &mut Blob, error: anyhow::Error) -> anyhow::Error {
    let Ok(mut stream) = layer.open() else {
        return error;
    };
    let Err(wrong) = std::io::copy(&mut stream, &mut std::io::sink()) else {
        return error;
    };
    let wrong = wrong.to_string();
    if format!("{error:#}").contains(&wrong) {
        return error;
    }
    error.context(wrong)
}

impl tar::Member {
    pub fn access(&self) -> Access {
        Access {
            mode: (self.mode & 0o7777) as u16,
            owner: self.user,
            group: self.group,
        }
    }
}

/// Gives an entry the content that was read later than the entry itself.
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

/// A Python source that another thread has packed, or a binary that it has parsed.
struct LateContent {
    /// Its place among the layer's entries.
    index: usize,
    content: Result<Option<Content>>,
}

/// Collects a layer's entries while it streams past for the first time.
struct FirstPass<'a> {
    scanner: &'a Scanner,
    keep: Keep,
    entries: Vec<ScannedEntry>,
    /// The indexes of the binaries whose tables lay outside the windows, and which must be read again.
    missed: BTreeSet<usize>,
    folders: limits::FolderCount,
    late: mpsc::Sender<LateContent>,
}

impl<'a> FirstPass<'a> {
    fn add(
        &mut self,
        scope: &rayon::Scope<'a>,
        member: &tar::Member,
        stream: &mut dyn Read,
    ) -> Result<()> {
        self.folders.count(&member.path)?;
        ensure!(
            self.entries.len() < limits::ENTRIES,
            "the layer has more than the limit of {} entries",
            limits::ENTRIES
        );
        let kind = match &member.kind {
            MemberKind::Folder => EntryKind::Folder,
            MemberKind::Symlink(target) => EntryKind::Symlink(target.as_str().into()),
            MemberKind::HardLink(target) => EntryKind::HardLink(target.as_str().into()),
            MemberKind::Special => file_entry(member, Content::Opaque),
            MemberKind::File => file_entry(member, self.read(scope, member, stream)?),
        };
        self.entries.push(ScannedEntry {
            path: member.path.as_str().into(),
            kind,
            access: member.access(),
        });
        Ok(())
    }

    /// The content of the next entry. `Opaque` stands in for one that comes later.
    fn read(
        &mut self,
        scope: &rayon::Scope<'a>,
        member: &tar::Member,
        stream: &mut dyn Read,
    ) -> Result<Content> {
        let scanner = self.scanner;
        let index = self.entries.len();
        let size = member.size;
        // Packing a source takes longer than inflating it, so other cores take it on.
        if is_packed(&member.path, size)
            && let Some(loan) = scanner.sources.lend(size + QUEUED)
        {
            let mut source = vec![0; size as usize];
            stream.read_exact(&mut source)?;
            let path = member.path.clone();
            let late = self.late.clone();
            scope.spawn(move |_| {
                let content = scanner
                    .member(&path, size, &mut &source[..], Keep::Everything)
                    .with_context(|| shortened(&path, LONGEST_QUOTED_PATH));
                let _ = late.send(LateContent { index, content });
                drop(loan);
            });
            return Ok(Content::Opaque);
        }
        // Only an image has a command that could put these on a class path.
        if is_java(&member.path, size) {
            return scanner.java_file(&member.path, size, stream);
        }
        let mut head = Vec::new();
        stream
            .take(elf::MAGIC.len() as u64)
            .read_to_end(&mut head)?;
        let stream = &mut Read::chain(&head[..], stream);
        // While this thread parses a large binary, those that inflate for it have nothing to do.
        if head == elf::MAGIC
            && size >= SMALLEST_PARSED_APART
            && !scanner.hashes(size)
            && let Some(loan) = scanner.unparsed.lend(1)
        {
            let binary = scanner.capture_elf(stream, size, self.keep)?;
            let late = self.late.clone();
            scope.spawn(move |_| {
                let parsed = scanner.parse_elf(&binary.capture, binary.streamed);
                let content = parsed.map(|elf| elf.map(|elf| Content::Elf(Arc::new(elf))));
                let _ = late.send(LateContent { index, content });
                drop(loan);
            });
            return Ok(Content::Opaque);
        }
        if let Some(content) = scanner.member(&member.path, size, stream, self.keep)? {
            return Ok(content);
        }
        self.missed.insert(index);
        Ok(Content::Opaque)
    }
}

fn file_entry(member: &tar::Member, content: Content) -> EntryKind {
    EntryKind::File {
        size: member.size,
        mode: member.mode,
        content,
    }
}

impl Scanner {
    fn scan_layer(&self, layer: &mut Blob) -> Result<Arc<Vec<ScannedEntry>>> {
        self.entries(layer)
            .map(Arc::new)
            .map_err(|error| blame_digest(layer, error))
    }

    fn entries(&self, layer: &mut Blob) -> Result<Vec<ScannedEntry>> {
        let FirstPass {
            mut entries,
            missed,
            ..
        } = self.first_pass(layer)?;
        if !missed.is_empty() {
            self.progress.expect(layer.size);
            self.each_member(layer, |index, member, stream| {
                if !missed.contains(&index) {
                    return Ok(());
                }
                let content = self.member(&member.path, member.size, stream, Keep::Everything)?;
                fill(&mut entries, index, content)
            })?;
        }
        self.buffers.release();
        entries.shrink_to_fit();
        Ok(entries)
    }

    fn first_pass(&self, layer: &mut Blob) -> Result<FirstPass<'_>> {
        // Only a local file can be read a second time.
        let keep = if layer.file().is_some() {
            Keep::Windows
        } else {
            Keep::Everything
        };
        let (sender, receiver) = mpsc::channel();
        let mut pass = FirstPass {
            scanner: self,
            keep,
            entries: Vec::new(),
            missed: BTreeSet::new(),
            folders: limits::FolderCount::default(),
            late: sender,
        };
        rayon::in_place_scope(|scope| {
            self.each_member(layer, |_, member, stream| pass.add(scope, member, stream))
        })?;
        for late in receiver.try_iter() {
            match late.content? {
                None => drop(pass.missed.insert(late.index)),
                content => fill(&mut pass.entries, late.index, content)?,
            }
        }
        Ok(pass)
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
                let mut reader = tar::TarReader::new(plain);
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
