//! The `diff` command.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ArgMatches;

use super::args::{self, Lint, PUBLISHED, Published};
use super::baseline::Baseline;
use super::lint::Linter;
use super::setup::Setup;
use crate::finding::{Changes, Report};
use crate::pipeline::{Input, Install, Inventory, Resolution};

/// The old or the new release.
pub struct DiffSide {
    input: Input,
    published: Published,
}

impl DiffSide {
    fn on_disk(path: PathBuf) -> Result<Self> {
        Ok(Self {
            input: Input::detect(&[path])?,
            published: Published::default(),
        })
    }

    fn fetched(published: Published) -> Self {
        Self {
            input: Input::Wheels(Vec::new()),
            published,
        }
    }

    fn is_wheels(&self) -> bool {
        matches!(self.input, Input::Wheels(_))
    }

    fn is_fetched(&self) -> bool {
        !self.published.requirements.is_empty() || !self.published.package.is_empty()
    }

    /// What is installed with this side, when it is compared with `other`.
    fn install(&self, other: &Self, setup: &Setup, options: &args::InstallArgs) -> Install {
        // The options for wheels are then meant for the other side.
        if other.is_wheels() && !self.is_wheels() {
            return Install::default();
        }
        let mut install = setup.install(&self.input, options, &self.published);
        // Like is compared with like: a published side comes with its requirements.
        if self.is_fetched() || other.is_fetched() {
            install.resolve.get_or_insert(Resolution::Highest);
        }
        install
    }
}

/// The two sides, in the order in which they were typed.
pub fn sides_in_order(
    paths: Vec<PathBuf>,
    published: Published,
    matches: &ArgMatches,
) -> Result<[DiffSide; 2]> {
    let mut sides: Vec<Result<DiffSide>> = paths.into_iter().map(DiffSide::on_disk).collect();
    for file in published.requirements {
        sides.push(Ok(DiffSide::fetched(Published {
            requirements: vec![file],
            package: Vec::new(),
        })));
    }
    for package in published.package {
        sides.push(Ok(DiffSide::fetched(Published {
            requirements: Vec::new(),
            package: vec![package],
        })));
    }
    let positions = ["sides"]
        .into_iter()
        .chain(PUBLISHED)
        .flat_map(|id| positions_of(id, matches));
    let mut placed: Vec<_> = positions.zip(sides).collect();
    placed.sort_by_key(|(position, _)| *position);
    let sides = placed
        .into_iter()
        .map(|(_, side)| side)
        .collect::<Result<Vec<_>>>()?;
    sides.try_into().ok().context("diff takes two releases, the old and then the new; each is a target, -r FILE or --package NAME")
}

/// Where on the command line the values of the argument `id` stand.
fn positions_of(id: &str, matches: &ArgMatches) -> Vec<usize> {
    let positions = matches
        .subcommand()
        .and_then(|(_, arguments)| arguments.indices_of(id));
    positions.into_iter().flatten().collect()
}

/// Returns whether the result is clean. Only findings that the old side lacks count.
pub fn run([old, new]: [DiffSide; 2], install: &args::InstallArgs, options: &Lint) -> Result<bool> {
    let mut setup = Setup::new(&options.common, Some(install), &options.ignore)?;
    setup.pipeline.opener.keep_sizes();
    let old_install = old.install(&new, &setup, install);
    let new_install = new.install(&old, &setup, install);
    let reads = setup.reads([(&old.input, &old_install), (&new.input, &new_install)])?;
    let mut linter = Linter::new(&reads, setup, options)?;

    let mut before = Inventory::default();
    let old_report = linter.judge(&old.input, &old_install, Some(&mut before))?;
    linter.setup.pipeline.opener.settings.expects_command = before.has_command;
    linter.old_side = Baseline::of(&old_report.findings);
    let mut after = Inventory::default();
    let new_report = linter.judge(&new.input, &new_install, Some(&mut after))?;
    linter.finish(compare(
        old_report,
        new_report,
        after.changes_since(&before),
    ))
}

/// The new side's report without the findings that the old side has, and with all that has changed.
fn compare(mut old: Report, mut new: Report, mut changes: Changes) -> Report {
    let had = Baseline::of(&old.findings);
    let has = Baseline::of(&new.findings);
    old.findings
        .retain(|finding| !has.knows(finding) && finding.severity.is_problem());
    new.findings.retain(|finding| !had.knows(finding));
    changes.old = old.target;
    changes.mended = old.findings;
    changes.compare_cpus(&old.support, &new.support);
    changes.compare_gpus(&old.support, &new.support);
    new.changes = Some(changes);
    new
}
