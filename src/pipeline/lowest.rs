//! `--resolve=lowest`: tries the oldest versions that the requirements allow.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};
use pep508_rs::VersionOrUrl;

use super::resolve::Resolving;
use super::review::{Installation, Reviewer};
use crate::diagnose::LooseRequirement;
use crate::finding::Finding;
use crate::gap::{Gap, GapKind, Subject};
use crate::model::{Manager, Target, Wheel};
use crate::source::End;

/// A release whose own requirements cannot be met is one that nobody gets; so many of those in a row end the search.
const MOST_UNINSTALLABLE: usize = 8;

struct LintResult {
    /// The errors and warnings.
    findings: Vec<Finding>,
    /// The wheels whose libraries the entry points load, or whose modules the code under review may import.
    suppliers: BTreeSet<String>,
}

/// The bounds of the others are not the user's to change.
fn directly_required(target: &Target) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for package in target.packages.iter().filter(|package| package.reviewed) {
        let extras: Vec<String> = package.extras().collect();
        let requirements = target.requirements().of(package, &extras);
        names.extend(
            requirements
                .iter()
                .map(|requirement| requirement.name.to_string()),
        );
    }
    names
}

fn lint(reviewer: &Reviewer, target: &Target) -> Result<LintResult> {
    reviewer.review(target.clone().into(), |diagnosis, fixer| {
        let objects = diagnosis.traces.iter().flat_map(|trace| &trace.objects);
        let libraries = objects
            .filter(|object| !object.elf.python_module)
            .filter_map(|object| target.owner(&object.path));
        let traces = diagnosis
            .traces
            .iter()
            .chain(diagnosis.simulation.idle_traces());
        let imported = traces
            .flat_map(|trace| &trace.sources)
            .filter_map(|source| target.owner(source));
        let required = directly_required(target);
        let owners = libraries.chain(imported.filter(|package| required.contains(&package.name)));
        let suppliers = owners
            .filter(|package| package.manager == Manager::Pip)
            .map(|package| package.name.clone());
        let mut findings = fixer.findings_with_fixes(|_| false);
        findings.retain(|finding| finding.severity.is_problem());
        LintResult {
            findings,
            suppliers: suppliers.collect(),
        }
    })
}

/// Installs other releases in place of the resolved ones.
struct ReleaseTrials<'a> {
    resolving: &'a Resolving<'a>,
    reviewer: &'a Reviewer,
    resolved: &'a [Wheel],
    /// What is wrong with the resolved ones already.
    known: &'a [Finding],
}

/// What came of the oldest release that can be installed.
enum Oldest {
    Works,
    Uninstallable,
    Fails(Box<LooseRequirement>),
}

impl ReleaseTrials<'_> {
    /// The worst finding that this release brings. It is an error if it cannot be installed.
    fn new_finding(&self, name: &str, version: &Version) -> Result<Option<Finding>> {
        let mut wheels = self.resolving.fetch_release(name, version)?;
        wheels.retain(|new| {
            !self
                .resolved
                .iter()
                .any(|old| old.reviewed && old.name == new.name)
        });
        let kept = self
            .resolved
            .iter()
            .filter(|old| !wheels.iter().any(|new| new.name == old.name));
        let kept: Vec<Wheel> = kept.cloned().collect();
        wheels.extend(kept);
        let mut findings = lint(self.reviewer, &self.resolving.install(&wheels)?)?.findings;
        findings.retain(|new| {
            !self
                .known
                .iter()
                .any(|old| old.fingerprint == new.fingerprint)
        });
        Ok(findings.into_iter().max_by_key(|finding| finding.severity))
    }

    fn try_oldest(&self, releases: &Releases) -> Result<Oldest> {
        let mut uninstallable: Option<Version> = None;
        for _ in 0..MOST_UNINSTALLABLE {
            let Some(version) = releases.at(End::Lowest, uninstallable.clone().map(above))? else {
                break;
            };
            match self.new_finding(releases.name, &version) {
                Ok(None) => return Ok(Oldest::Works),
                Ok(Some(finding)) => {
                    let name = releases.name.to_owned();
                    let oldest = version.to_string();
                    let bound = self.first_that_works(releases, version)?.to_string();
                    return Ok(Oldest::Fails(Box::new(LooseRequirement {
                        name,
                        oldest,
                        bound,
                        finding,
                    })));
                }
                Err(_) => uninstallable = Some(version),
            }
        }
        Ok(if uninstallable.is_some() {
            Oldest::Uninstallable
        } else {
            Oldest::Works
        })
    }

    /// Bisects between a release that fails and the resolved one.
    fn first_that_works(&self, releases: &Releases, mut bad: Version) -> Result<Version> {
        let mut good = releases.newest.clone();
        while let Some(middle) = releases.between(&bad, &good)? {
            if matches!(self.new_finding(releases.name, &middle), Ok(None)) {
                good = middle;
            } else {
                bad = middle;
            }
        }
        Ok(good)
    }
}

/// Lowers one supplier at a time, so that each fault has one culprit.
pub fn try_oldest(
    resolving: &Resolving,
    reviewer: &Reviewer,
    mut target: Target,
) -> Result<Installation> {
    let newest = lint(reviewer, &target)?;
    let trials = ReleaseTrials {
        resolving,
        reviewer,
        resolved: resolving.fetched(&target),
        known: &newest.findings,
    };
    let mut loose_requirements = Vec::new();
    let mut untried = Vec::new();
    for supplier in trials
        .resolved
        .iter()
        .filter(|wheel| !wheel.reviewed && newest.suppliers.contains(&wheel.name))
    {
        let Some(releases) = Releases::allowed(resolving, &target, supplier)? else {
            continue;
        };
        match trials.try_oldest(&releases)? {
            Oldest::Works => {}
            Oldest::Uninstallable => {
                untried.push(Gap::new(
                    GapKind::OldestUntried,
                    Subject::named(&supplier.name),
                ));
            }
            Oldest::Fails(loose) => loose_requirements.push(*loose),
        }
    }
    target.provenance.gaps.extend(untried);
    Ok(Installation {
        target,
        loose_requirements,
    })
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
    fn allowed(
        resolving: &'a Resolving,
        target: &Target,
        supplier: &'a Wheel,
    ) -> Result<Option<Self>> {
        let mut range: Vec<VersionSpecifier> = Vec::new();
        for package in target.packages.iter() {
            let extras = if package.reviewed {
                resolving.extras
            } else {
                &[]
            };
            for requirement in target.requirements().of(package, extras) {
                if requirement.name.as_ref() == supplier.name
                    && let Some(VersionOrUrl::VersionSpecifier(terms)) = requirement.version_or_url
                {
                    range.extend(terms);
                }
            }
        }
        let newest = supplier
            .version
            .parse::<Version>()
            .with_context(|| format!("the version of {}", supplier.name))?
            .without_local();
        range.push(below(&newest));
        let is_pinned = range
            .iter()
            .any(|term| matches!(term.operator(), Operator::Equal | Operator::ExactEqual));
        if is_pinned {
            return Ok(None);
        }
        Ok(Some(Self {
            resolving,
            name: &supplier.name,
            range,
            newest,
        }))
    }

    fn at(
        &self,
        end: End,
        more: impl IntoIterator<Item = VersionSpecifier>,
    ) -> Result<Option<Version>> {
        let range: VersionSpecifiers = self.range.iter().cloned().chain(more).collect();
        self.resolving.resolver.version(self.name, &range, end)
    }

    /// One near the middle of the two by its number, since the releases between are not known.
    fn between(&self, low: &Version, high: &Version) -> Result<Option<Version>> {
        let shared = low
            .release()
            .iter()
            .zip(high.release())
            .take_while(|(a, b)| a == b)
            .count();
        let from = low.release().get(shared).copied().unwrap_or(0);
        let to = high.release().get(shared).copied().unwrap_or(0);
        let middle = high
            .release()
            .iter()
            .copied()
            .take(shared)
            .chain([from.saturating_add(1).midpoint(to)]);
        let from_middle = VersionSpecifier::greater_than_equal_version(Version::new(middle));
        match self.at(End::Lowest, [above(low.clone()), below(high), from_middle])? {
            None => self.at(End::Highest, [above(low.clone()), below(high)]),
            found => Ok(found),
        }
    }
}
