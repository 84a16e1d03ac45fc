//! `--resolve`: adds the requirements that wheels will really get, and tries the oldest that they allow.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use pep440_rs::{Version, VersionSpecifiers};
use pep508_rs::VersionOrUrl;

use super::input::{Install, Resolution};
use super::open::Opener;
use super::review::{Installation, Reviewer};
use crate::diagnose::LooseRequirement;
use crate::elf::Libc;
use crate::finding::{Finding, Severity};
use crate::model::{Manager, Target, Wheel};
use crate::python::normalize_name;
use crate::scan;
use crate::source::{Fetched, Resolver};

/// A release whose own requirements cannot be met is one that nobody gets; so many of those in a row end the search.
const MOST_UNINSTALLABLE: usize = 8;

struct Resolving<'a> {
    opener: &'a Opener,
    reviewer: &'a Reviewer,
    resolver: Resolver,
    base: Option<&'a Target>,
    given: &'a [Wheel],
    extras: &'a [String],
}

/// The target of `given` with its requirements. `alone` is its target without them.
pub fn resolve(
    opener: &Opener,
    reviewer: &Reviewer,
    given: &[Wheel],
    mut alone: Target,
    base: Option<&Target>,
    install: &Install,
) -> Result<Installation> {
    let (requirements, skipped) = wanted(&alone, &install.extras)?;
    if requirements.is_empty() {
        alone.unchecked.extend(skipped);
        return Ok(alone.into());
    }
    let (_, libc, minor) = Wheel::platform_for(given, None);
    let python = alone.pythons.first().map(|python| python.version.to_string()).unwrap_or_default();
    let resolver = Resolver::find(python.clone(), alone.arch.to_string(), (libc == Libc::Glibc).then_some(minor))?;
    let resolving = Resolving { opener, reviewer, resolver, base, given, extras: &install.extras };
    let fetched = resolving.fetch(&requirements)?;
    let mut target = resolving.install(&fetched)?;
    target.unchecked.extend(skipped);
    let count = crate::text::count(fetched.len(), "wheel");
    target.assumptions.push(format!(
        "{} resolved the requirements to {count}, for Python {python} on {}",
        resolving.resolver.name(),
        target.arch
    ));
    let is_lowest = install.resolve == Some(Resolution::Lowest);
    let (loose_requirements, untried) =
        is_lowest.then(|| resolving.lowest(&target, &fetched)).transpose()?.unwrap_or_default();
    target.unchecked.extend(untried);
    Ok(Installation { target, loose_requirements })
}

/// The requirements to hand to the resolver, and notes on those that it must not be given.
fn wanted(target: &Target, extras: &[String]) -> Result<(Vec<String>, Vec<String>)> {
    let wheels = || target.packages.iter().filter(|package| package.tags.is_some());
    for extra in extras {
        let is_offered =
            wheels().any(|package| package.reviewed && package.extras().any(|own| own == normalize_name(extra)));
        ensure!(is_offered, "--extra {extra}: no wheel under review has requirements for this extra");
    }
    let mut queue: Vec<_> =
        wheels().map(|package| (package, if package.reviewed { extras.to_vec() } else { Vec::new() })).collect();
    let (mut seen, mut requirements, mut skipped) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    while let Some((package, extras)) = queue.pop() {
        for mut requirement in target.requirements(package, &extras) {
            let its_extras: Vec<String> = requirement.extras.iter().map(ToString::to_string).collect();
            match (wheels().find(|given| given.name == requirement.name.as_ref()), &requirement.version_or_url) {
                (Some(given), _) if seen.insert((&given.name, its_extras.clone())) => queue.push((given, its_extras)),
                (Some(_), _) => {}
                (None, Some(VersionOrUrl::Url(url))) if !is_wheel(url) => {
                    skipped.push(format!(
                        "{} requires {} from source, which is not built",
                        package.name, requirement.name
                    ));
                }
                (None, _) => {
                    // The marker has been judged for the wheel's platform; pip would judge it again for its own.
                    requirement.marker = Default::default();
                    requirements.insert(requirement.to_string());
                }
            }
        }
    }
    Ok((requirements.into_iter().collect(), skipped))
}

/// A repository or a folder is source, whatever it is called.
fn is_wheel(url: &url::Url) -> bool {
    let is_file = match url.scheme() {
        "file" => !url.to_file_path().is_ok_and(|path| path.is_dir()),
        scheme => matches!(scheme, "http" | "https"),
    };
    is_file && url.path().ends_with(".whl")
}

impl Resolving<'_> {
    fn fetch(&self, requirements: &[String]) -> Result<Vec<Wheel>> {
        (self.opener.announce)(Some(&format!("resolving with {}", self.resolver.name())));
        let given: Vec<_> = self.given.iter().map(|wheel| (wheel.name.as_str(), wheel.path.as_path())).collect();
        let fetched = self.resolver.fetch(requirements, &given, &self.opener.scratch_folder()?)?;
        (self.opener.announce)(Some("reading"));
        let scanned = match fetched {
            Fetched::Wheels(files) => self.opener.scanner.wheels(&files)?,
            Fetched::Prefix(prefix) => scan::installed(&self.opener.scanner, &prefix),
        };
        let mut wheels: Vec<Wheel> =
            scanned.into_iter().map(|wheel| Wheel::new(wheel.path, wheel.entries, false)).collect::<Result<_>>()?;
        wheels.retain(|wheel| !self.given.iter().any(|given| given.name == wheel.name));
        Ok(wheels)
    }

    fn install(&self, fetched: &[Wheel]) -> Result<Target> {
        Target::from_wheels(&[self.given, fetched].concat(), self.base, &self.opener.settings)
    }

    /// The errors and warnings of a target, and the wheels whose libraries its entry points load.
    fn lint(&self, target: &Target) -> Result<(Vec<Finding>, BTreeSet<String>)> {
        self.reviewer.review(target.clone().into(), |diagnosis, fixer| {
            let objects = diagnosis.traces.iter().flat_map(|trace| &trace.objects);
            let owners =
                objects.filter(|object| !object.elf.python_module).filter_map(|object| target.owner(&object.path));
            let suppliers =
                owners.filter(|package| package.manager == Manager::Pip).map(|package| package.name.clone());
            let mut findings = fixer.findings_with_fixes(|_| false);
            findings.retain(|finding| finding.severity > Severity::Note);
            (findings, suppliers.collect())
        })
    }

    /// Lowers one supplier at a time, so that each fault has one culprit. Also says which could not be lowered.
    fn lowest(&self, target: &Target, fetched: &[Wheel]) -> Result<(Vec<LooseRequirement>, Vec<String>)> {
        let (known, suppliers) = self.lint(target)?;
        let (mut loose, mut untried) = (Vec::new(), Vec::new());
        for supplier in fetched.iter().filter(|wheel| suppliers.contains(&wheel.name)) {
            let versions = self.allowed(target, supplier)?;
            let attempt = |version: &Version| -> Result<Option<Finding>> {
                let mut wheels = self.fetch(&[format!("{}=={version}", supplier.name)])?;
                let kept: Vec<Wheel> =
                    fetched.iter().filter(|old| !wheels.iter().any(|new| new.name == old.name)).cloned().collect();
                wheels.extend(kept);
                let found = self.lint(&self.install(&wheels)?)?.0.into_iter();
                Ok(found
                    .filter(|new| !known.iter().any(|old| old.fingerprint == new.fingerprint))
                    .max_by_key(|new| new.severity))
            };
            let mut tried = versions.iter().enumerate().map(|(at, version)| Ok((at, attempt(version)?)));
            let oldest =
                tried.by_ref().take(MOST_UNINSTALLABLE).find(|result: &Result<_>| result.is_ok()).transpose()?;
            if oldest.is_none() && !versions.is_empty() {
                untried.push(format!("the oldest allowed versions of {}, which could not be installed", supplier.name));
            }
            let Some((mut bad, Some(finding))) = oldest else { continue };
            let (oldest, mut good) = (versions[bad].to_string(), versions.len());
            while good - bad > 1 {
                let middle = bad.midpoint(good);
                *(if matches!(attempt(&versions[middle]), Ok(None)) { &mut good } else { &mut bad }) = middle;
            }
            let bound = versions.get(good).map_or_else(|| supplier.version.clone(), Version::to_string);
            loose.push(LooseRequirement { name: supplier.name.clone(), oldest, bound, finding });
        }
        Ok((loose, untried))
    }

    /// The versions older than the resolved one that every requirement in the installation allows.
    fn allowed(&self, target: &Target, supplier: &Wheel) -> Result<Vec<Version>> {
        let requirements = target
            .packages
            .iter()
            .flat_map(|package| target.requirements(package, if package.reviewed { self.extras } else { &[] }));
        let ranges = requirements.filter(|requirement| requirement.name.as_ref() == supplier.name).filter_map(|r| {
            match r.version_or_url? {
                VersionOrUrl::VersionSpecifier(range) if !range.is_empty() => Some(range.to_string()),
                _ => None,
            }
        });
        let newest = supplier.version.split('+').next().unwrap_or_default();
        let text = ranges.chain([format!("<{newest}")]).collect::<Vec<_>>().join(",");
        if text.split(',').any(|term| term.trim().starts_with("==") && !term.contains('*')) {
            return Ok(Vec::new());
        }
        let range =
            VersionSpecifiers::from_str(&text).with_context(|| format!("the requirements on {}", supplier.name))?;
        let listed = self.resolver.versions(
            &supplier.name,
            &text.replace(&format!("<{newest}"), &format!("<={newest}")),
            &self.opener.scratch_folder()?,
        )?;
        let versions = listed.iter().filter_map(|version| Version::from_str(version).ok());
        Ok(versions.filter(|version| range.contains(version) && !version.any_prerelease()).collect())
    }
}
