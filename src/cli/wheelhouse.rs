//! The folder that `repair` writes to. Each wheel's place is judged by the file that it will be.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, access};
use tempfile::TempPath;

use super::destination::future_path;
use super::reads::Reads;
use crate::base::text::from_path;

pub struct Wheelhouse {
    /// As the user wrote it.
    name: PathBuf,
    /// It has no link and no `..` in it, and may not exist yet.
    real: PathBuf,
}

impl Wheelhouse {
    pub fn check(name: &Path) -> Result<Self> {
        let real =
            writable_folder(name).with_context(|| format!("--wheel-dir {}", from_path(name)))?;
        Ok(Self {
            name: name.to_owned(),
            real,
        })
    }

    /// Where each wheel goes.
    pub fn places(&self, wheels: &[PathBuf], reads: &Reads) -> Result<Vec<PathBuf>> {
        let mut places = Vec::new();
        for wheel in wheels {
            let place = self.real.join(wheel.file_name().unwrap_or_default());
            check_place(&place, &places, reads)
                .with_context(|| format!("cannot write {}", from_path(&place)))?;
            places.push(place);
        }
        Ok(places)
    }

    /// No wheel is seen under its name before all are whole. A link at a place is replaced, not written through.
    pub fn deliver(&self, wheels: &[PathBuf], places: &[PathBuf]) -> Result<()> {
        let cannot_write = || format!("cannot write to {}", from_path(&self.name));
        std::fs::create_dir_all(&self.real).with_context(cannot_write)?;
        let staged: Result<Vec<TempPath>> = wheels.iter().map(|wheel| self.stage(wheel)).collect();
        for (temp, place) in staged.with_context(cannot_write)?.into_iter().zip(places) {
            temp.persist(place)
                .map_err(|failure| failure.error)
                .with_context(cannot_write)?;
        }
        Ok(())
    }

    fn stage(&self, wheel: &Path) -> Result<TempPath> {
        let mode = Permissions::from_mode(0o666);
        let mut temp = tempfile::Builder::new()
            .prefix(".layoutlint-")
            .permissions(mode)
            .tempfile_in(&self.real)?;
        std::io::copy(&mut File::open(wheel)?, temp.as_file_mut())?;
        Ok(temp.into_temp_path())
    }

    /// A delivered wheel as the user would write it, unless that way leads through a folder that is not there.
    pub fn show(&self, place: &Path) -> String {
        if self.name.is_dir() {
            from_path(self.name.join(place.file_name().unwrap_or_default()))
        } else {
            from_path(place)
        }
    }
}

fn writable_folder(name: &Path) -> Result<PathBuf> {
    let real = future_path(name)?;
    let existing = real
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(&real);
    ensure!(existing.is_dir(), "it is not a folder");
    access(existing, Access::WRITE_OK)?;
    Ok(real)
}

fn check_place(place: &Path, taken: &[PathBuf], reads: &Reads) -> Result<()> {
    ensure!(
        taken.iter().all(|other| other != place),
        "two of the wheels would have this name"
    );
    let Ok(file) = place.metadata() else {
        return Ok(());
    };
    if let Some(role) = reads.role_of(place, &file) {
        bail!("this run reads it as {role}; give --wheel-dir another folder");
    }
    ensure!(file.is_file(), "it exists and is not a file");
    Ok(())
}
