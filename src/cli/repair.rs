//! The `repair` command.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::args::{self, Lint, Published};
use super::baseline::Baseline;
use super::lint::Linter;
use super::setup::Setup;
use super::wheelhouse::Wheelhouse;
use crate::base::text::count;
use crate::pipeline::Input;

/// Returns whether the new wheels are clean.
pub fn run(
    wheels: &[PathBuf],
    folder: &Path,
    install: &args::InstallArgs,
    options: &Lint,
) -> Result<bool> {
    let input = Input::wheels(wheels)?;
    let setup = Setup::new(&options.common, Some(install), &options.ignore)?;
    let install = setup.install(&input, install, &Published::default());
    let Input::Wheels(files) = &input else {
        bail!("only wheels can be repaired");
    };
    let reads = setup.reads([(&input, &install)])?;
    let wheelhouse = Wheelhouse::check(folder)?;
    let places = wheelhouse.places(files, &reads)?;
    let mut linter = Linter::new(&reads, setup, options)?;
    linter.check_apart_from_wheels(&places)?;
    let repaired = linter.setup.pipeline.repair(files, &install)?;
    // A new tag gives a wheel another name.
    let places = wheelhouse.places(&repaired.wheels, &reads)?;
    linter.check_apart_from_wheels(&places)?;

    let mut report = linter.judge(&Input::Wheels(repaired.wheels.clone()), &install, None)?;
    let before = Baseline::of(&repaired.before);
    let is_worse = report
        .findings
        .iter()
        .any(|finding| finding.severity.is_error() && !before.knows(finding));
    report.repairs = repaired
        .changes
        .into_iter()
        .map(|change| ("changed", change))
        .collect();
    if is_worse {
        let reason = "with these changes there is an error that the wheels did not have";
        report.repairs.push(("not written", reason.to_owned()));
    } else {
        wheelhouse.deliver(&repaired.wheels, &places)?;
        for (wheel, place) in repaired.wheels.iter().zip(&places) {
            report.repairs.push((
                "wrote",
                wheelhouse.show(place) + &state(repaired.errors.get(wheel)),
            ));
        }
    }
    Ok(linter.finish(report)? && !is_worse)
}

/// What follows the name of a wheel that was written. An error that a baseline accepts breaks it all the same.
fn state(errors: Option<&IndexSet<String>>) -> String {
    match errors {
        None => ", which was not linted".to_owned(),
        Some(errors) if errors.is_empty() => String::new(),
        Some(errors) => format!(", which is still broken: {}", count(errors.len(), "error")),
    }
}
