//! What each command asks for, from its input on.

use anyhow::{Context, Result, bail, ensure};

use super::input::{Input, Install};
use super::open::Opener;
use super::review::{Installation, Reviewer};
use super::wheels;
use crate::base::text::from_path;
use crate::diagnose::{Diagnosis, gpu};
use crate::finding::{Finding, Report, Support};
use crate::fix::{Edit, Item};
use crate::model::Target;
use crate::rules;
use crate::simulate::Simulation;

pub struct Pipeline {
    pub opener: Opener,
    pub reviewer: Reviewer,
}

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
        let opener = &self.opener;
        let one = |target: Result<Target>| Ok(vec![target?.into()]);
        let installations = match input {
            Input::Image(source) => one(opener.image(source, None)),
            Input::Wheels(files) => wheels::install(opener, &self.reviewer, files, install),
            Input::Environment(prefix) => one(opener
                .environment(prefix)
                .with_context(|| from_path(prefix))),
            Input::RootFs(folder) => one(opener.rootfs(folder).with_context(|| from_path(folder))),
        };
        (opener.announce)(None);
        installations
    }

    /// Hands the processes of each installation to `visit`.
    pub fn simulate(
        &self,
        input: &Input,
        install: &Install,
        traced: Option<&str>,
        mut visit: impl FnMut(&Simulation) -> Result<()>,
    ) -> Result<()> {
        self.open(input, install)?
            .into_iter()
            .try_for_each(|each| visit(&self.reviewer.simulate(each.target, traced)?))
    }

    /// Fixes are checked for the findings that will be shown. Without `inspect`, an image's report may come from the cache.
    pub fn lint(
        &self,
        input: &Input,
        install: &Install,
        is_shown: impl Fn(&Finding) -> bool + Sync,
        mut inspect: Option<&mut dyn FnMut(&Diagnosis)>,
    ) -> Result<Report> {
        let cache = self.opener.scanner.cache().filter(|_| inspect.is_none());
        let mut judge = |installations: Vec<Installation>| {
            let mut report = Report::default();
            for installation in installations {
                report.merge(self.reviewer.review(installation, |diagnosis, fixer| {
                    inspect.iter_mut().for_each(|inspect| inspect(diagnosis));
                    rules::report(diagnosis, fixer.findings_with_fixes(&is_shown))
                })?);
            }
            report
                .gaps
                .retain(|listed| !self.reviewer.policy.accepts_gap(&listed.gap));
            Ok(Report {
                unused_ignores: self.reviewer.policy.unused(),
                ..report
            })
        };
        match (input, cache) {
            (Input::Image(source), Some(cache)) => {
                check(input, install)?;
                self.recall(cache, source, &is_shown, |target| {
                    judge(vec![target.into()])
                })
            }
            _ => judge(self.open(input, install)?),
        }
    }

    pub fn support(&self, input: &Input, install: &Install) -> Result<Support> {
        let mut support = Support::default();
        self.simulate(input, install, None, |simulation| {
            support.merge(gpu::support(&Diagnosis::new(simulation, &[])));
            Ok(())
        })?;
        Ok(support)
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
            (diagnosis.target.clone(), fixer.script(can_do))
        })
    }
}
