//! Scans a set of wheels, with the members of all of them sharing the cores.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::Scanner;
use super::capture::Keep;
use crate::base::{paths, text};
use crate::source::{WheelArchive, WheelMember};
use crate::tree::{Content, EntryKind, ScannedEntry};

#[derive(Clone)]
pub struct ScannedWheel {
    pub path: PathBuf,
    /// Paths are normalised, with the top of the archive as their root.
    pub entries: Arc<Vec<ScannedEntry>>,
}

enum OpenedWheel {
    Cached(Vec<ScannedEntry>),
    New(NewWheel),
}

/// A wheel that the cache does not know.
struct NewWheel {
    archive: WheelArchive,
    /// `None` where there is no cache.
    digest: Option<String>,
    /// One for each member, filled by whichever thread scans it.
    slots: Vec<OnceLock<ScannedEntry>>,
}

/// One member to scan.
struct MemberJob<'a> {
    file: &'a Path,
    archive: &'a WheelArchive,
    member: &'a WheelMember,
    slot: &'a OnceLock<ScannedEntry>,
}

impl Scanner {
    pub fn wheels(&self, files: &[PathBuf]) -> Result<Vec<ScannedWheel>> {
        // Collected in two steps, so that of several errors the first file's is reported.
        let opened: Vec<Result<OpenedWheel>> = files
            .par_iter()
            .map(|path| self.open(path).with_context(|| text::from_path(path)))
            .collect();
        let opened: Vec<OpenedWheel> = opened.into_iter().collect::<Result<_>>()?;
        self.run_jobs(member_jobs(files, &opened))?;
        self.buffers.release();
        let scanned = files.iter().zip(opened).map(|(path, wheel)| ScannedWheel {
            path: path.clone(),
            entries: Arc::new(self.finish(wheel)),
        });
        Ok(scanned.collect())
    }

    fn open(&self, path: &Path) -> Result<OpenedWheel> {
        let file = WheelArchive::open_file(path)?;
        let mut digest = None;
        if let Some(cache) = &self.cache {
            let key = cache.digest_of(&file)?.to_string();
            if let Some(entries) = cache.get("wheel", &key) {
                return Ok(OpenedWheel::Cached(entries));
            }
            digest = Some(key);
        }
        let archive = WheelArchive::read(file)?;
        let slots = archive.members.iter().map(|_| OnceLock::new()).collect();
        Ok(OpenedWheel::New(NewWheel {
            archive,
            digest,
            slots,
        }))
    }

    fn run_jobs(&self, mut jobs: Vec<MemberJob>) -> Result<()> {
        // The largest member bounds the whole run, so it must start first.
        jobs.sort_by_key(|job| std::cmp::Reverse(job.member.size));
        self.progress
            .expect(jobs.iter().map(|job| job.member.packed_size).sum());
        jobs.into_iter()
            .par_bridge()
            .try_for_each(|job| self.run_job(&job))
    }

    fn run_job(&self, job: &MemberJob) -> Result<()> {
        let member = job.member;
        let path = paths::normalize(&member.name);
        let content = self
            .wheel_member(job.archive, member, &path)
            .with_context(|| text::from_path(job.file))?;
        self.progress.advance(member.packed_size);
        // Every member is a file, since installers write a symlink entry as a text file.
        let kind = EntryKind::File {
            size: member.size,
            mode: member.mode & 0o777,
            content,
        };
        let _ = job.slot.set(ScannedEntry {
            path: path.into(),
            kind,
            access: Default::default(),
        });
        Ok(())
    }

    fn wheel_member(
        &self,
        archive: &WheelArchive,
        member: &WheelMember,
        path: &str,
    ) -> Result<Content> {
        ensure!(
            !paths::components(&member.name).any(|part| part == ".."),
            "{} leads out of the wheel",
            member.name
        );
        for keep in [Keep::Windows, Keep::Everything] {
            let content = archive.with_member(member, |stream| {
                self.member(path, member.size, stream, keep)
            })?;
            if let Some(content) = content {
                return Ok(content);
            }
        }
        bail!("it changed while it was being read")
    }

    /// The entries of a wheel whose members have all been scanned. New ones go into the cache.
    fn finish(&self, wheel: OpenedWheel) -> Vec<ScannedEntry> {
        let wheel = match wheel {
            OpenedWheel::Cached(entries) => return entries,
            OpenedWheel::New(wheel) => wheel,
        };
        let entries: Vec<_> = wheel
            .slots
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect();
        if let Some(cache) = &self.cache
            && let Some(digest) = &wheel.digest
        {
            cache.put("wheel", digest, &entries);
        }
        entries
    }
}

fn member_jobs<'a>(files: &'a [PathBuf], opened: &'a [OpenedWheel]) -> Vec<MemberJob<'a>> {
    let mut jobs = Vec::new();
    for (file, wheel) in files.iter().zip(opened) {
        if let OpenedWheel::New(NewWheel { archive, slots, .. }) = wheel {
            let members = archive.members.iter().zip(slots);
            jobs.extend(members.map(|(member, slot)| MemberJob {
                file,
                archive,
                member,
                slot,
            }));
        }
    }
    jobs
}
