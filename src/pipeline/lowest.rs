//! `--resolve=lowest`: tries the oldest versions that the requirements allow.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};
use pep508_rs::VersionOrUrl;

use super::resolve::Resolving;
use super::review::{Installation, Reviewer};
use crate::diagnose::LooseRequirement;
use crate::finding::{Finding, Severity};
use crate::model::{Manager, Target, Wheel};
use crate::source::{End, Listing};

/// A release whose own requirements cannot be met is one that nobody gets; so many of those in a row end the search.
const MOST_UNINSTALLABLE: usize = 8;

/// The errors and warnings of a target, and the wheels whose libraries its entry points load.
fn lint(reviewer: &Reviewer, target: &Target) -> Result<(Vec<Finding>, BTreeSet<String>)> {
    reviewer.review(target.clone().into(), |diagnosis, fixer| {
        let objects = diagnosis.traces.iter().flat_map(|trace| &trace.objects);
        let owners = objects.filter(|object| !object.elf.python_module).filter_map(|object| target.owner(&object.path));
        let suppliers = owners.filter(|package| package.manager == Manager::Pip).map(|package| package.name.clone());
        let mut findings = fixer.findings_with_fixes(|_| false);
        findings.retain(|finding| finding.severity > Severity::Note);
        (findings, suppliers.collect())
    })
}

/// Lowers one supplier at a time, so that each fault has one culprit.
pub fn try_oldest(resolving: &Resolving, reviewer: &Reviewer, mut target: Target) -> Result<Installation> {
    let ((known, suppliers), fetched) = (lint(reviewer, &target)?, resolving.fetched(&target));
    let (mut loose_requirements, mut untried) = (Vec::new(), Vec::new());
    for supplier in fetched.iter().filter(|wheel| !wheel.reviewed && suppliers.contains(&wheel.name)) {
        let Some(releases) = Releases::allowed(resolving, &target, supplier)? else { continue };
        let attempt = |version: &Version| -> Result<Option<Finding>> {
            let mut wheels = resolving.fetch(&[format!("{}=={version}", supplier.name)], &Listing::default())?;
            wheels.retain(|new| !fetched.iter().any(|old| old.reviewed && old.name == new.name));
            let kept: Vec<Wheel> =
                fetched.iter().filter(|old| !wheels.iter().any(|new| new.name == old.name)).cloned().collect();
            wheels.extend(kept);
            let found = lint(reviewer, &resolving.install(&wheels)?)?.0.into_iter();
            Ok(found
                .filter(|new| !known.iter().any(|old| old.fingerprint == new.fingerprint))
                .max_by_key(|new| new.severity))
        };
        let (mut last, mut outcome) = (None::<Version>, None);
        for _ in 0..MOST_UNINSTALLABLE {
            let Some(version) = releases.at(End::Lowest, last.iter().cloned().map(above))? else { break };
            outcome = attempt(last.insert(version)).ok();
            if outcome.is_some() {
                break;
            }
        }
        match (last, outcome) {
            (Some(_), None) => {
                untried.push(format!("the oldest allowed versions of {}, which could not be installed", supplier.name))
            }
            (Some(oldest), Some(Some(finding))) => {
                let (mut bad, mut good) = (oldest.clone(), releases.newest.clone());
                while let Some(middle) = releases.between(&bad, &good)? {
                    let side = if matches!(attempt(&middle), Ok(None)) { &mut good } else { &mut bad };
                    *side = middle;
                }
                let (oldest, bound) = (oldest.to_string(), good.to_string());
                loose_requirements.push(LooseRequirement { name: supplier.name.clone(), oldest, bound, finding });
            }
            _ => {}
        }
    }
    target.unchecked.extend(untried);
    Ok(Installation { target, loose_requirements })
}

fn above(version: Version) -> VersionSpecifier {
    VersionSpecifier::greater_than_version(version.without_local())
}

fn below(version: &Version) -> VersionSpecifier {
    VersionSpecifier::less_than_version(version.clone().without_local())
}

/// The releases of one project that every requirement in the installation allows, older than the resolved one.
struct Releases<'a> {
    resolving: &'a Resolving<'a>,
    name: &'a str,
    range: Vec<VersionSpecifier>,
    newest: Version,
}

impl<'a> Releases<'a> {
    /// `None` where it is pinned.
    fn allowed(resolving: &'a Resolving, target: &Target, supplier: &'a Wheel) -> Result<Option<Self>> {
        let of = |package| target.requirements(package, if package.reviewed { resolving.extras } else { &[] });
        let requirements = target.packages.iter().flat_map(of).filter(|own| own.name.as_ref() == supplier.name);
        let ranges = requirements.filter_map(|requirement| match requirement.version_or_url? {
            VersionOrUrl::VersionSpecifier(range) => Some(range),
            VersionOrUrl::Url(_) => None,
        });
        let newest = supplier
            .version
            .parse::<Version>()
            .with_context(|| format!("the version of {}", supplier.name))?
            .without_local();
        let range: Vec<VersionSpecifier> = ranges.flatten().chain([below(&newest)]).collect();
        let is_pinned = range.iter().any(|term| matches!(term.operator(), Operator::Equal | Operator::ExactEqual));
        Ok((!is_pinned).then_some(Self { resolving, name: &supplier.name, range, newest }))
    }

    fn at(&self, end: End, more: impl IntoIterator<Item = VersionSpecifier>) -> Result<Option<Version>> {
        let range: VersionSpecifiers = self.range.iter().cloned().chain(more).collect();
        self.resolving.resolver.version(self.name, &range, end)
    }

    /// One near the middle of the two by its number, since the releases between are not known.
    fn between(&self, low: &Version, high: &Version) -> Result<Option<Version>> {
        let shared = low.release().iter().zip(high.release()).take_while(|(a, b)| a == b).count();
        let [from, to] = [low, high].map(|version| version.release().get(shared).copied().unwrap_or(0));
        let middle = high.release().iter().copied().take(shared).chain([from.saturating_add(1).midpoint(to)]);
        let from_middle = VersionSpecifier::greater_than_equal_version(Version::new(middle));
        match self.at(End::Lowest, [above(low.clone()), below(high), from_middle])? {
            None => self.at(End::Highest, [above(low.clone()), below(high)]),
            found => Ok(found),
        }
    }
}
