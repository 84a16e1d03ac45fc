//! The commands that judge a target: `image`, `wheel`, `env` and `rootfs`, and what `diff` and `repair` share with them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::args::{self, FailOn, Format, Lint, Published};
use super::baseline::Baseline;
use super::output::Outputs;
use super::reads::Reads;
use super::setup::Setup;
use crate::base::text::from_path;
use crate::diagnose::Diagnosis;
use crate::finding::{Finding, Identity, Report};
use crate::judge::Severity;
use crate::pipeline::{Acceptance, Input, Install, Inventory};
use crate::report;
use crate::report::html::LibraryIndex;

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
    /// In a `diff`, the findings of the old side, once it has been judged.
    pub old_side: Baseline,
    /// Of the last target, where a page is to be written.
    libraries: LibraryIndex,
}

struct KnownFindings<'a> {
    baseline: &'a Baseline,
    old_side: &'a Baseline,
}

impl Acceptance for KnownFindings<'_> {
    fn hides(&self, finding: &Finding) -> bool {
        self.baseline.accepts(finding)
    }

    fn accepts(&self, rule: &str, severity: Severity, identity: &Identity) -> bool {
        self.baseline.covers(rule, severity, identity)
            || self.old_side.covers(rule, severity, identity)
    }
}

/// Returns whether the result is clean.
pub fn run(
    input: Input,
    wheels: Option<(&args::InstallArgs, &Published)>,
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
    let reads_with_baseline = reads.clone().with(baseline, "its baseline");
    let mut outputs = Outputs::check(
        Product::Report(options.format),
        options.common.output.as_deref(),
        &also,
        &reads_with_baseline,
    )?;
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
        let baseline = match file {
            Some(file) if options.write_baseline.is_none() => Baseline::read(file)?,
            _ => Baseline::default(),
        };
        Ok(Self {
            setup,
            options,
            outputs,
            baseline,
            old_side: Baseline::default(),
            libraries: LibraryIndex::default(),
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
        self.libraries = LibraryIndex::default();
        let is_inspected = wants_page || inventory.is_some();
        let mut inspect = |diagnosis: &Diagnosis| {
            if let Some(inventory) = &mut inventory {
                inventory.add(diagnosis);
            }
            if wants_page {
                self.libraries.add(diagnosis);
            }
        };
        let inspect: Option<&mut dyn FnMut(&Diagnosis)> = if is_inspected {
            Some(&mut inspect)
        } else {
            None
        };
        let accepted = KnownFindings {
            baseline: &self.baseline,
            old_side: &self.old_side,
        };
        self.setup.pipeline.lint(input, install, &accepted, inspect)
    }

    /// Writes the report. Returns whether it is clean.
    pub fn finish(mut self, mut report: Report) -> Result<bool> {
        let options = self.options;
        if options.write_baseline.is_some() {
            self.baseline = Baseline::of_report(&report);
        }
        self.apply_baseline(&mut report);
        report.is_strict = options.strict || self.setup.config.strict;
        self.outputs
            .write(|product| self.render(product, &report))?;
        let fail_on = self.fail_on();
        let has_failing = report
            .findings
            .iter()
            .any(|finding| fail_on.is_met_by(finding.severity));
        Ok(!has_failing && !report.fails_on_unchecked())
    }

    fn fail_on(&self) -> FailOn {
        self.options
            .fail_on
            .or(self.setup.config.fail_on)
            .unwrap_or(FailOn::Error)
    }

    /// Takes out what the baseline accepts, and counts it.
    fn apply_baseline(&self, report: &mut Report) {
        // A diff has dropped the old side's findings, so they would all seem to be gone.
        if report.changes.is_none()
            && let Some(line) = self.baseline.stale(report)
        {
            report.unused_ignores.push(line);
        }
        let all_findings = report.findings.len();
        report
            .findings
            .retain(|finding| !self.baseline.accepts(finding));
        report.in_baseline = all_findings - report.findings.len();
        let all_gaps = report.gaps.len();
        report
            .gaps
            .retain(|listed| !self.baseline.knows_gap(listed));
        report.gaps_in_baseline = all_gaps - report.gaps.len();
    }

    /// The tracked file that SARIF results and annotations point at.
    fn anchor(&self) -> Option<&str> {
        if let Some(file) = &self.options.anchor {
            return Some(file.trim_start_matches("./"));
        }
        ["pyproject.toml", "Dockerfile", "setup.py", "README.md"]
            .into_iter()
            .find(|name| Path::new(name).is_file())
    }

    fn render(&self, product: Product, report: &Report) -> Result<String> {
        let Product::Report(format) = product else {
            return report::json::plain(&self.baseline);
        };
        let show_notes = self.options.notes || self.fail_on().is_met_by(Severity::Note);
        Ok(match format {
            Format::Text => report::text::render(report, show_notes),
            Format::Json => report::json::render(report)?,
            Format::Sarif => {
                report::sarif::render(report, self.anchor().unwrap_or("pyproject.toml"))?
            }
            Format::Github => report::github::render(report, self.anchor(), show_notes),
            Format::Html => report::html::render(report, &self.libraries),
            Format::Markdown => report::markdown::render(report),
        })
    }
}
