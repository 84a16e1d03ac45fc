//! The `repair` command.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::args::{self, Lint, Published};
use super::baseline::Baseline;
use super::lint::Linter;
use super::reads::Reads;
use super::setup::Setup;
use crate::finding::Severity;
use crate::pipeline::Input;
use crate::text::from_path;

/// Where each wheel goes.
fn places(wheels: &[PathBuf], folder: &Path, reads: &Reads) -> Result<Vec<PathBuf>> {
    ensure!(
        folder.is_dir() || folder.symlink_metadata().is_err(),
        "--wheel-dir {}: it is not a folder",
        from_path(folder)
    );
    let mut places = Vec::new();
    for place in wheels.iter().map(|wheel| folder.join(wheel.file_name().unwrap_or_default())) {
        if let Some(role) = place.metadata().ok().and_then(|file| reads.role_of(&place, &file)) {
            bail!("cannot write {}: this run reads it as {role}; give --wheel-dir another folder", from_path(&place));
        }
        ensure!(!places.contains(&place), "cannot write {}: two of the wheels would have this name", from_path(&place));
        places.push(place);
    }
    Ok(places)
}

/// No wheel is seen under its name before all are whole.
fn deliver(wheels: &[PathBuf], places: &[PathBuf], folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let stage = |wheel: &PathBuf| {
        let mode = std::fs::Permissions::from_mode(0o666);
        let mut temp = tempfile::Builder::new().prefix(".layoutlint-").permissions(mode).tempfile_in(folder)?;
        std::io::copy(&mut std::fs::File::open(wheel)?, temp.as_file_mut())?;
        Ok(temp.into_temp_path())
    };
    let staged: Vec<_> = wheels.iter().map(stage).collect::<std::io::Result<_>>()?;
    staged.into_iter().zip(places).try_for_each(|(temp, place)| temp.persist(place).map_err(|failure| failure.error))
}

/// Returns whether the new wheels are clean.
pub fn run(wheels: &[PathBuf], folder: &Path, install: &args::Install, options: &Lint) -> Result<bool> {
    let (input, setup) = (Input::wheels(wheels)?, Setup::new(&options.common, Some(install), &options.ignore)?);
    let (Input::Wheels(files), install) = (&input, setup.install(&input, install, &Published::default())) else {
        bail!("only wheels can be repaired");
    };
    let reads = setup.reads([(&input, &install)])?;
    places(files, folder, &reads)?;
    let mut linter = Linter::new(&reads, setup, options)?;
    let repaired = linter.setup.pipeline.repair(files, &install)?;
    let places = places(&repaired.wheels, folder, &reads)?;
    let mut report = linter.judge(&Input::Wheels(repaired.wheels.clone()), &install, None)?;
    let before = Baseline::of(&repaired.before);
    let is_worse = report.findings.iter().any(|finding| finding.severity == Severity::Error && !before.knows(finding));
    report.repairs = repaired.changes.into_iter().map(|change| ("changed", change)).collect();
    if is_worse {
        report
            .repairs
            .push(("not written", "with these changes there is an error that the wheels did not have".to_owned()));
    } else {
        deliver(&repaired.wheels, &places, folder).with_context(|| format!("cannot write to {}", from_path(folder)))?;
        report.repairs.extend(places.iter().map(|place| ("wrote", from_path(place))));
    }
    Ok(linter.finish(report)? && !is_worse)
}
