//! One place that a result goes to, checked before the work starts.

use std::fs::{File, Metadata, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, access};
use tempfile::TempPath;

use super::reads::{Reads, is_same_file};
use super::terminal;
use crate::base::text::from_path;
use crate::source::Slice;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub struct Destination {
    /// As the user wrote it.
    name: PathBuf,
    kind: Sink,
    /// What is there before the run.
    existing: Option<Metadata>,
}

enum Sink {
    Stdout,
    /// A device, a pipe or an open descriptor such as `/dev/stdout`, which is written in place.
    Stream,
    /// A regular file, which is replaced whole. The path has no link in it.
    File(PathBuf),
}

/// A result that is ready to be delivered. Dropping it leaves no trace.
pub enum Staged<'a> {
    Stream {
        to: &'a Destination,
        text: String,
    },
    File {
        to: &'a Destination,
        temp: TempPath,
        real: &'a Path,
    },
}

impl Destination {
    /// `None` and `-` are stdout.
    pub fn check(name: Option<&Path>, reads: &Reads) -> Result<Self> {
        match name.filter(|name| name.as_os_str() != "-") {
            Some(name) => Self::check_path(name, reads).with_context(|| cannot_write(name)),
            None => Ok(Self {
                name: "stdout".into(),
                kind: Sink::Stdout,
                existing: std::fs::metadata("/dev/stdout").ok(),
            }),
        }
    }

    fn check_path(name: &Path, reads: &Reads) -> Result<Self> {
        let existing = match name.metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        ensure!(
            !name.is_dir() && !from_path(name).ends_with('/'),
            "it is a folder"
        );
        let real = follow_links(name)?;
        let is_stream =
            real.starts_with("/proc") || existing.as_ref().is_some_and(|file| !file.is_file());
        if let Some(file) = existing.as_ref().filter(|file| file.is_file()) {
            if let Some(role) = reads.role_of(&real, file) {
                bail!("this run reads it as {role}, so it is left as it is");
            }
            // Renaming would pass over the file's own mode.
            ensure!(!file.permissions().readonly(), "it is read-only");
            // `--output dist/*.whl` is an easy slip.
            let is_binary = !is_stream && Slice::open(name)?.head(1024)?.contains(&0);
            ensure!(
                !is_binary,
                "it exists and is not a report, so it is left as it is"
            );
        }
        if is_stream || existing.is_some() {
            access(name, Access::WRITE_OK)?;
        }
        if !is_stream && let Some(folder) = real.parent() {
            access(folder, Access::WRITE_OK)
                .with_context(|| format!("its folder {}", from_path(folder)))?;
        }
        Ok(Self {
            name: name.to_owned(),
            kind: if is_stream {
                Sink::Stream
            } else {
                Sink::File(real)
            },
            existing,
        })
    }

    /// Fails where one result would take the place of the other. A stream takes several in turn.
    pub fn check_apart_from(&self, other: &Self) -> Result<()> {
        let is_one_inode = self
            .existing
            .as_ref()
            .zip(other.existing.as_ref())
            .is_some_and(|(a, b)| is_same_file(a, b));
        let collides = match (&self.kind, &other.kind) {
            (Sink::File(a), Sink::File(b)) => is_one_inode || a == b,
            (Sink::File(_), _) | (_, Sink::File(_)) => is_one_inode,
            _ => false,
        };
        ensure!(
            !collides,
            "{}: this run would write it twice, also as {}",
            cannot_write(&self.name),
            from_path(&other.name)
        );
        Ok(())
    }

    /// Fails where it would take the place of a wheel that `repair` writes, or of a folder that is made for it.
    pub fn check_apart_from_wheel(&self, place: &Path) -> Result<()> {
        let is_one_inode = match (&self.existing, place.metadata()) {
            (Some(existing), Ok(wheel)) => is_same_file(existing, &wheel),
            _ => false,
        };
        let is_in_the_way = match &self.kind {
            Sink::File(real) => {
                place.starts_with(real) || future_path(place).is_ok_and(|end| end == *real)
            }
            Sink::Stdout | Sink::Stream => false,
        };
        ensure!(
            !is_one_inode && !is_in_the_way,
            "{}: this run writes the wheel {} there",
            cannot_write(&self.name),
            from_path(place)
        );
        Ok(())
    }

    pub fn replaces_a_file(&self) -> bool {
        matches!(self.kind, Sink::File(_)) && self.existing.is_some()
    }

    /// Writes a file's new content beside it.
    pub fn stage(&self, text: String) -> Result<Staged<'_>> {
        let Sink::File(real) = &self.kind else {
            return Ok(Staged::Stream { to: self, text });
        };
        let temp = self
            .write_beside(real, &text)
            .with_context(|| cannot_write(&self.name))?;
        Ok(Staged::File {
            to: self,
            temp,
            real,
        })
    }

    /// The new file gets the mode of the one that it will replace.
    fn write_beside(&self, real: &Path, text: &str) -> std::io::Result<TempPath> {
        let mut temp = tempfile::Builder::new()
            .prefix(".layoutlint-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(real.parent().unwrap_or(real))?;
        if let Some(old) = &self.existing {
            temp.as_file().set_permissions(old.permissions())?;
        }
        temp.as_file_mut()
            .write_all(without_colours(text).as_bytes())?;
        Ok(temp.into_temp_path())
    }
}

impl Staged<'_> {
    pub fn deliver(self) -> Result<()> {
        match self {
            Self::Stream {
                to: Destination {
                    kind: Sink::Stdout, ..
                },
                text,
            } => terminal::print(&text),
            // Appended, since the descriptor may be a log that the shell opened with `>>`.
            Self::Stream { to, text } => File::options()
                .append(true)
                .open(&to.name)
                .and_then(|mut stream| stream.write_all(without_colours(&text).as_bytes()))
                .with_context(|| cannot_write(&to.name)),
            Self::File { to, temp, real } => temp
                .persist(real)
                .map_err(|failure| failure.error)
                .with_context(|| cannot_write(&to.name)),
        }
    }
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", from_path(name))
}

fn without_colours(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Where a write to `name` lands, whether or not a file is there yet. It stops at a descriptor's link in `/proc`.
fn follow_links(name: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(name)?;
    for _ in 0..=MOST_LINKS {
        let (folder, file) = path
            .parent()
            .zip(path.file_name())
            .context("it is a folder")?;
        let folder = folder
            .canonicalize()
            .with_context(|| format!("its folder {}", from_path(folder)))?;
        let real = folder.join(file);
        match real.read_link() {
            Ok(next) if !folder.starts_with("/proc") => path = folder.join(next),
            _ => return Ok(real),
        }
    }
    bail!("it is a link that leads nowhere")
}

/// What `name` will stand for once its absent folders are made. Links are followed as the kernel follows them.
pub fn future_path(name: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    let mut rest = std::path::absolute(name)?;
    let mut links = 0;
    loop {
        let mut components = rest.components();
        let Some(first) = components.next() else {
            return Ok(real);
        };
        let mut next = components.as_path().to_owned();
        match first {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(first),
        }
        match real.read_link() {
            Ok(target) => {
                links += 1;
                ensure!(links <= MOST_LINKS, "it leads into a loop of links");
                real.pop();
                next = target.join(next);
            }
            // It is no link, or is not there yet.
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) => {
            }
            Err(error) => return Err(error.into()),
        }
        rest = next;
    }
}
