//! Scans a set of wheels, with the members of all of them sharing the cores.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::Scanner;
use super::capture::Keep;
use crate::base::{paths, text};
use crate::source::WheelArchive;
use crate::tree::{Content, EntryKind, ScannedEntry};

#[derive(Clone)]
pub struct ScannedWheel {
    pub path: PathBuf,
    /// Paths are normalised, with the top of the archive as their root.
    pub entries: Arc<Vec<ScannedEntry>>,
}

enum Opened {
    Known(Vec<ScannedEntry>),
    /// With its digest, where there is a cache.
    New(WheelArchive, Option<String>),
}

impl Scanner {
    pub fn wheels(&self, files: &[PathBuf]) -> Result<Vec<ScannedWheel>> {
        let opened: Vec<Result<Opened>> = files
            .par_iter()
            .map(|path| self.open(path).with_context(|| text::from_path(path)))
            .collect();
        let opened: Vec<Opened> = opened.into_iter().collect::<Result<_>>()?;
        let new = files
            .iter()
            .zip(&opened)
            .filter_map(|(path, opened)| match opened {
                Opened::Known(_) => None,
                Opened::New(wheel, _) => Some((path.as_path(), wheel)),
            });
        let mut scanned = self.members(&new.collect::<Vec<_>>())?.into_iter();
        let entries = opened.into_iter().map(|opened| match opened {
            Opened::Known(entries) => entries,
            Opened::New(_, digest) => {
                let entries = scanned.next().unwrap_or_default();
                self.cache
                    .iter()
                    .zip(digest)
                    .for_each(|(cache, digest)| cache.put("wheel", &digest, &entries));
                entries
            }
        });
        Ok(entries
            .zip(files)
            .map(|(entries, path)| ScannedWheel {
                path: path.clone(),
                entries: Arc::new(entries),
            })
            .collect())
    }

    fn open(&self, path: &Path) -> Result<Opened> {
        let file = WheelArchive::open_file(path)?;
        let digest = self
            .cache
            .as_ref()
            .map(|cache| cache.digest_of(&file))
            .transpose()?
            .map(|digest| digest.to_string());
        match self
            .cache
            .as_ref()
            .zip(digest.as_ref())
            .and_then(|(cache, digest)| cache.get("wheel", digest))
        {
            Some(entries) => Ok(Opened::Known(entries)),
            None => Ok(Opened::New(WheelArchive::read(file)?, digest)),
        }
    }

    fn members(&self, wheels: &[(&Path, &WheelArchive)]) -> Result<Vec<Vec<ScannedEntry>>> {
        let slots: Vec<Vec<OnceLock<ScannedEntry>>> = wheels
            .iter()
            .map(|(_, wheel)| wheel.members.iter().map(|_| OnceLock::new()).collect())
            .collect();
        let mut jobs = Vec::new();
        for ((path, wheel), slots) in wheels.iter().zip(&slots) {
            jobs.extend(
                wheel
                    .members
                    .iter()
                    .zip(slots)
                    .map(|(member, slot)| (*path, wheel, member, slot)),
            );
        }
        // The largest member bounds the whole run, so it must start first.
        jobs.sort_by_key(|(_, _, member, _)| std::cmp::Reverse(member.size));
        self.progress.expect(
            jobs.iter()
                .map(|(_, _, member, _)| member.packed_size)
                .sum(),
        );
        jobs.into_iter()
            .par_bridge()
            .try_for_each(|(file, wheel, member, slot)| {
                let path = paths::normalize(&member.name);
                let read = |keep| {
                    wheel.with_member(member, |content| {
                        self.member(&path, member.size, content, keep)
                    })
                };
                let scan = || -> Result<Content> {
                    ensure!(
                        !paths::components(&member.name).any(|part| part == ".."),
                        "{} leads out of the wheel",
                        member.name
                    );
                    match read(Keep::Windows)? {
                        Some(content) => Ok(content),
                        None => {
                            read(Keep::Everything)?.context("it changed while it was being read")
                        }
                    }
                };
                let content = scan().with_context(|| text::from_path(file))?;
                self.progress.advance(member.packed_size);
                // Installers write a symlink entry as a text file.
                let kind = EntryKind::File {
                    size: member.size,
                    mode: member.mode & 0o777,
                    content,
                };
                let _ = slot.set(ScannedEntry {
                    path: path.into(),
                    kind,
                    access: Default::default(),
                });
                anyhow::Ok(())
            })?;
        Ok(slots
            .into_iter()
            .map(|slots| slots.into_iter().filter_map(OnceLock::into_inner).collect())
            .collect())
    }
}
