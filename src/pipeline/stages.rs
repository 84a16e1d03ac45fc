//! What each command asks for, from its input on.

use anyhow::{Context, Result, bail, ensure};

use super::accepted::Acceptance;
use super::input::{Input, Install};
use super::log::{self, StageTimer};
use super::open::Opener;
use super::review::{Installation, Reviewer, diagnose};
use super::wheels;
use crate::base::text::{count, from_path};
use crate::diagnose::{Diagnosis, gpu, size};
use crate::finding::size::Size;
use crate::finding::{Finding, Report, Support};
use crate::fix::{Edit, Item};
use crate::model::{Target, TargetKind};
use crate::rules;
use crate::simulate::{Simulation, Simulator};

pub struct Pipeline {
    pub opener: Opener,
    pub reviewer: Reviewer,
}

/// Refuses the options for wheels where the input is something else.
fn check(input: &Input, install: &Install) -> Result<()> {
    let is_plain = install.with.is_empty() && install.base.is_none() && install.resolve.is_none();
    ensure!(
        is_plain || matches!(input, Input::Wheels(_)),
        "--with, --base and --resolve go with wheels only"
    );
    let is_of_wheels = install.has_published() || !install.extras.is_empty();
    ensure!(
        !is_of_wheels || matches!(input, Input::Wheels(_)),
        "-r, --package and --extra go with wheels only"
    );
    Ok(())
}

impl Pipeline {
    pub(super) fn open(&self, input: &Input, install: &Install) -> Result<Vec<Installation>> {
        check(input, install)?;
        let installations = self.installations(input, install);
        (self.opener.announce)(None);
        installations
    }

    fn installations(&self, input: &Input, install: &Install) -> Result<Vec<Installation>> {
        let opener = &self.opener;
        let target = match input {
            Input::Wheels(files) => return wheels::install(opener, &self.reviewer, files, install),
            Input::Image(source) => opener.image(source, None)?,
            Input::Environment(prefix) => opener
                .environment(prefix)
                .with_context(|| from_path(prefix))?,
            Input::RootFs(folder) => opener.rootfs(folder).with_context(|| from_path(folder))?,
        };
        Ok(vec![target.into()])
    }

    /// Hands the processes of each installation to `visit`.
    pub fn simulate(
        &self,
        input: &Input,
        install: &Install,
        traced: Option<&str>,
        mut visit: impl FnMut(&Simulation) -> Result<()>,
    ) -> Result<()> {
        for installation in self.open(input, install)? {
            visit(&self.reviewer.simulate(installation.target, traced)?)?;
        }
        Ok(())
    }

    /// Fixes are checked for the findings that will be shown. Without `inspect`, an image's report may come from the cache.
    pub fn lint(
        &self,
        input: &Input,
        install: &Install,
        accepted: &dyn Acceptance,
        inspect: Option<&mut dyn FnMut(&Diagnosis)>,
    ) -> Result<Report> {
        // A report from the cache has no traces to look at.
        let needs_traces = inspect.is_some() || log::wants_steps();
        if !needs_traces
            && let Input::Image(source) = input
            && let Some(cache) = self.opener.scanner.cache()
        {
            check(input, install)?;
            return self.recall(cache, source, accepted, |target| {
                self.report(vec![target.into()], accepted, None)
            });
        }
        self.report(self.open(input, install)?, accepted, inspect)
    }

    /// One report on all the installations.
    fn report(
        &self,
        installations: Vec<Installation>,
        accepted: &dyn Acceptance,
        mut inspect: Option<&mut dyn FnMut(&Diagnosis)>,
    ) -> Result<Report> {
        let mut report = Report::default();
        for installation in installations {
            report.merge(self.reviewer.review_past(
                Some(accepted),
                installation,
                |diagnosis, fixer| {
                    if let Some(inspect) = &mut inspect {
                        inspect(diagnosis);
                    }
                    let timer = StageTimer::start("checking fixes");
                    let findings = fixer.findings_with_fixes(|finding| !accepted.hides(finding));
                    timer.finish(|| count_checked_fixes(&findings));
                    rules::report(diagnosis, findings)
                },
            )?);
        }
        let policy = &self.reviewer.policy;
        report
            .gaps
            .retain(|listed| !policy.accepts_gap(&listed.gap));
        report.unused_ignores = policy.unused();
        Ok(report)
    }

    pub fn support(&self, input: &Input, install: &Install) -> Result<Support> {
        let mut support = Support::default();
        self.simulate(input, install, None, |simulation| {
            support.merge(gpu::support(&diagnose(simulation, &[])));
            Ok(())
        })?;
        Ok(support)
    }

    pub fn size(&self, input: &Input, install: &Install) -> Result<Size> {
        let mut installations = self.open(input, install)?;
        // The builds for other Pythons and platforms are much the same, and no machine has two.
        ensure!(
            installations.len() == 1,
            "these wheels make several installations; name the wheels of one Python and platform"
        );
        let target = installations.swap_remove(0).target;
        if target.startup.command.words.is_empty() || target.kind != TargetKind::Image {
            return Ok(size::measure(&target, None));
        }
        let simulation = Simulation::new(Simulator::new(target, None), &[])?;
        Ok(size::measure(simulation.target(), Some(&simulation)))
    }

    /// The target, and for each of its findings the best fix that `can_do` accepts.
    pub fn fix(
        &self,
        input: &Input,
        install: &Install,
        can_do: impl Fn(&Edit) -> bool,
    ) -> Result<(Target, Vec<Item>)> {
        let Ok([installation]) = <[Installation; 1]>::try_from(self.open(input, install)?) else {
            bail!(
                "these wheels make several installations, and a script mends one; name the wheels of one Python and platform"
            );
        };
        self.reviewer.review(installation, |diagnosis, fixer| {
            let timer = StageTimer::start("checking fixes");
            let items = fixer.script(can_do);
            timer.finish(|| count(items.iter().map(|item| item.edits.len()).sum(), "edit"));
            (diagnosis.target.clone(), items)
        })
    }
}

fn count_checked_fixes(findings: &[Finding]) -> String {
    let fixes = findings.iter().flat_map(|finding| &finding.fixes);
    format!("{} checked", fixes.filter(|fix| fix.checked).count())
}
