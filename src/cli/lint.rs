//! The commands that judge a target: `image`, `wheel`, `env`, `rootfs` and `diff`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::args::{self, FailOn, Format, Lint, Published};
use super::baseline::Baseline;
use super::output::Outputs;
use super::reads::Reads;
use super::setup::Setup;
use crate::base::text::from_path;
use crate::diagnose::Diagnosis;
use crate::finding::{Changes, Finding, Report};
use crate::judge::Severity;
use crate::pipeline::{Input, Install, Inventory, Resolution};
use crate::report;
use crate::report::html::Libraries;

/// What a lint writes.
#[derive(Clone, Copy)]
enum Product {
    Report(Format),
    Baseline,
}

pub struct Linter<'a> {
    pub setup: Setup,
    options: &'a Lint,
    outputs: Outputs<Product>,
    baseline: Baseline,
    /// Of the last target, where a page is to be written.
    libraries: Libraries,
}

/// Returns whether the result is clean.
pub fn run(
    input: Input,
    wheels: Option<(&args::Install, &Published)>,
    options: &Lint,
) -> Result<bool> {
    let setup = Setup::new(
        &options.common,
        wheels.map(|(install, _)| install),
        &options.ignore,
    )?;
    let install = wheels
        .map(|(install, published)| setup.install(&input, install, published))
        .unwrap_or_default();
    let mut linter = Linter::new(&setup.reads([(&input, &install)])?, setup, options)?;
    let report = linter.judge(&input, &install, None)?;
    linter.finish(report)
}

/// Only findings that the old side lacks count.
pub fn diff(
    [old, new]: [(Input, Published); 2],
    install: &args::Install,
    options: &Lint,
) -> Result<bool> {
    let setup = Setup::new(&options.common, Some(install), &options.ignore)?;
    let has_wheels = [&old, &new]
        .iter()
        .any(|(input, _)| matches!(input, Input::Wheels(_)));
    let has_fetched = [&old, &new]
        .iter()
        .any(|(_, own)| !own.requirements.is_empty() || !own.package.is_empty());
    let sides = [old, new].map(|(input, published)| {
        let mut install = setup.install(&input, install, &published);
        // Like is compared with like: a published side comes with its requirements.
        install.resolve = install
            .resolve
            .or(has_fetched.then_some(Resolution::Highest));
        let is_apart = has_wheels && !matches!(input, Input::Wheels(_));
        (
            input,
            if is_apart {
                Install::default()
            } else {
                install
            },
        )
    });
    let mut linter = Linter::new(
        &setup.reads(sides.iter().map(|(input, install)| (input, install)))?,
        setup,
        options,
    )?;
    let [old, new] = sides.map(|(input, install)| {
        let mut inventory = Inventory::default();
        let report = linter.judge(&input, &install, Some(&mut inventory));
        linter.setup.pipeline.opener.settings.expects_command = inventory.has_command;
        report.map(|report| (report, inventory))
    });
    let ((mut old, before), (mut new, after)) = (old?, new?);
    let (had, has) = (Baseline::of(&old.findings), Baseline::of(&new.findings));
    old.findings
        .retain(|finding| !has.knows(finding) && finding.severity.is_problem());
    new.findings.retain(|finding| !had.knows(finding));
    let mut changes = Changes {
        old: old.target,
        mended: old.findings,
        ..after.changes_since(&before)
    };
    changes.compare_gpus(&old.support, &new.support);
    new.changes = Some(changes);
    linter.finish(new)
}

/// The baseline comes last, so that no run that fails has replaced it.
fn check_outputs(
    options: &Lint,
    baseline: Option<&Path>,
    reads: &Reads,
) -> Result<Outputs<Product>> {
    let also: Vec<_> = options
        .also
        .iter()
        .map(|(format, file)| (Product::Report(*format), file.clone()))
        .collect();
    let main = (
        Product::Report(options.format),
        options.common.output.as_deref(),
    );
    let mut outputs = Outputs::check(main, &also, &reads.clone().with(baseline, "its baseline"))?;
    if let Some(path) = &options.write_baseline {
        outputs.add(Product::Baseline, Some(path), reads)?;
        ensure!(
            !path.metadata().is_ok_and(|file| file.len() > 0) || Baseline::read(path).is_ok(),
            "{}: it exists and is no baseline of this release, so it is left as it is",
            from_path(path)
        );
    }
    Ok(outputs)
}

impl<'a> Linter<'a> {
    pub fn new(reads: &Reads, setup: Setup, options: &'a Lint) -> Result<Self> {
        let file = options
            .baseline
            .as_deref()
            .or(setup.config.baseline.as_deref());
        let outputs = check_outputs(options, file, reads)?;
        let baseline = file
            .filter(|_| options.write_baseline.is_none())
            .map(Baseline::read)
            .transpose()?;
        Ok(Self {
            setup,
            options,
            outputs,
            baseline: baseline.unwrap_or_default(),
            libraries: Libraries::default(),
        })
    }

    pub fn check_apart_from_wheels(&self, places: &[PathBuf]) -> Result<()> {
        places
            .iter()
            .try_for_each(|place| self.outputs.check_apart_from_wheel(place))
    }

    pub fn judge(
        &mut self,
        input: &Input,
        install: &Install,
        mut inventory: Option<&mut Inventory>,
    ) -> Result<Report> {
        let wants_page = self.options.format == Format::Html
            || self
                .options
                .also
                .iter()
                .any(|(format, _)| *format == Format::Html);
        self.libraries = Libraries::default();
        let is_inspected = wants_page || inventory.is_some();
        let mut inspect = |diagnosis: &Diagnosis| {
            inventory
                .iter_mut()
                .for_each(|inventory| inventory.add(diagnosis));
            if wants_page {
                self.libraries.add(diagnosis);
            }
        };
        let is_shown = |finding: &Finding| !self.baseline.knows(finding);
        self.setup.pipeline.lint(
            input,
            install,
            is_shown,
            if is_inspected {
                Some(&mut inspect)
            } else {
                None
            },
        )
    }

    pub fn finish(mut self, mut report: Report) -> Result<bool> {
        let options = self.options;
        if options.write_baseline.is_some() {
            self.baseline = Baseline::of_report(&report);
        }
        report.unused_ignores.extend(
            self.baseline
                .stale(&report)
                .filter(|_| report.changes.is_none()),
        );
        let all = report.findings.len();
        report
            .findings
            .retain(|finding| !self.baseline.knows(finding));
        report.in_baseline = all - report.findings.len();
        let all_gaps = report.gaps.len();
        report
            .gaps
            .retain(|listed| !self.baseline.knows_gap(listed));
        report.gaps_in_baseline = all_gaps - report.gaps.len();

        report.is_strict = options.strict || self.setup.config.strict;
        let fail_on = options
            .fail_on
            .or(self.setup.config.fail_on)
            .unwrap_or(FailOn::Error);
        let notes = options.notes || fail_on.is_met_by(Severity::Note);
        let usual = || {
            ["pyproject.toml", "Dockerfile", "setup.py", "README.md"]
                .into_iter()
                .find(|name| Path::new(name).is_file())
        };
        let anchor = options
            .anchor
            .as_deref()
            .map(|file| file.trim_start_matches("./"))
            .or_else(usual);
        self.outputs.write(|product| {
            Ok(match product {
                Product::Report(Format::Text) => report::text::render(&report, notes),
                Product::Report(Format::Json) => report::json::render(&report)?,
                Product::Report(Format::Sarif) => {
                    report::sarif::render(&report, anchor.unwrap_or("pyproject.toml"))?
                }
                Product::Report(Format::Github) => report::github::render(&report, anchor, notes),
                Product::Report(Format::Html) => report::html::render(&report, &self.libraries),
                Product::Report(Format::Markdown) => report::markdown::render(&report),
                Product::Baseline => report::json::plain(&self.baseline)?,
            })
        })?;
        Ok(!report.fails_on_unchecked()
            && !report
                .findings
                .iter()
                .any(|finding| fail_on.is_met_by(finding.severity)))
    }
}
