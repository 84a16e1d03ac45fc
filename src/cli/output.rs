//! All that a run writes: checked before the work starts, and written only once all of it is ready.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::destination::{Destination, Staged};
use super::reads::Reads;

/// `T` says what goes to each destination, such as a format.
pub struct Outputs<T>(Vec<(T, Destination)>);

impl<T: Copy> Outputs<T> {
    /// For `--format` with `--output`, and each `--also`.
    pub fn check(main: (T, Option<&Path>), also: &[(T, PathBuf)], reads: &Reads) -> Result<Self> {
        let mut outputs = Self(Vec::new());
        for (what, name) in also
            .iter()
            .map(|(what, file)| (*what, Some(file.as_path())))
            .chain([main])
        {
            outputs.add(what, name, reads)?;
        }
        Ok(outputs)
    }

    /// Files are replaced in the order in which they were added.
    pub fn add(&mut self, what: T, name: Option<&Path>, reads: &Reads) -> Result<()> {
        let destination = Destination::check(name, reads)?;
        self.0
            .iter()
            .try_for_each(|(_, earlier)| destination.check_apart_from(earlier))?;
        self.0.push((what, destination));
        Ok(())
    }

    pub fn check_apart_from_wheel(&self, place: &Path) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(_, destination)| destination.check_apart_from_wheel(place))
    }

    /// For a run that has something to show, but will exit with 2.
    pub fn spare_existing_files(&mut self) {
        self.0
            .retain(|(_, destination)| !destination.replaces_a_file());
    }

    /// Whatever may well fail, such as rendering, a full disk or a stream, comes before the first file is replaced.
    pub fn write(&self, render: impl Fn(T) -> Result<String>) -> Result<()> {
        let staged = self
            .0
            .iter()
            .map(|(what, destination)| destination.stage(render(*what)?));
        let mut staged = staged.collect::<Result<Vec<_>>>()?;
        staged.sort_by_key(|staged| matches!(staged, Staged::File { .. }));
        staged.into_iter().try_for_each(Staged::deliver)
    }
}
