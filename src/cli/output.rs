//! All that a run writes: checked before the work starts, and written only once all of it is ready.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::destination::{Destination, Staged};
use super::reads::Reads;
use crate::base::text::count;
use crate::pipeline::StageTimer;

/// `T` says what goes to each destination, such as a format.
pub struct Outputs<T> {
    outputs: Vec<Output<T>>,
}

struct Output<T> {
    what: T,
    destination: Destination,
}

impl<T: Copy> Outputs<T> {
    /// For `--format` with `--output`, and each `--also`.
    pub fn check(
        format: T,
        output: Option<&Path>,
        also: &[(T, PathBuf)],
        reads: &Reads,
    ) -> Result<Self> {
        let mut outputs = Self {
            outputs: Vec::new(),
        };
        for (what, file) in also {
            outputs.add(*what, Some(file), reads)?;
        }
        outputs.add(format, output, reads)?;
        Ok(outputs)
    }

    /// Files are replaced in the order in which they were added.
    pub fn add(&mut self, what: T, name: Option<&Path>, reads: &Reads) -> Result<()> {
        let destination = Destination::check(name, reads)?;
        for earlier in &self.outputs {
            destination.check_apart_from(&earlier.destination)?;
        }
        self.outputs.push(Output { what, destination });
        Ok(())
    }

    pub fn check_apart_from_wheel(&self, place: &Path) -> Result<()> {
        self.outputs
            .iter()
            .try_for_each(|output| output.destination.check_apart_from_wheel(place))
    }

    /// For a run that has something to show, but will exit with 2.
    pub fn spare_existing_files(&mut self) {
        self.outputs
            .retain(|output| !output.destination.replaces_a_file());
    }

    /// Whatever may well fail, such as rendering, a full disk or a stream, comes before the first file is replaced.
    pub fn write(&self, render: impl Fn(T) -> Result<String>) -> Result<()> {
        let timer = StageTimer::start("writing");
        let mut staged = Vec::new();
        for output in &self.outputs {
            staged.push(output.destination.stage(render(output.what)?)?);
        }
        staged.sort_by_key(|staged| matches!(staged, Staged::File { .. }));
        staged.into_iter().try_for_each(Staged::deliver)?;
        timer.finish(|| count(self.outputs.len(), "output"));
        Ok(())
    }
}
