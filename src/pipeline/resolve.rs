//! Adds to an installation the published wheels that users will really get.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use pep508_rs::{Requirement, VersionOrUrl};

use super::input::Install;
use super::open::Opener;
use crate::elf::Libc;
use crate::model::{Settings, Target, Wheel};
use crate::python::{Machine, normalize_name};
use crate::source::{Fetched, Listing, Resolver, is_wheel_url};
use crate::text::{self, from_path};
use crate::{limits, scan};

/// What users' machines are taken to run, where nothing says: they get the newest wheels, not the oldest.
const CURRENT_GLIBC: u64 = 39;
const CURRENT_MUSL: u64 = 2;

pub struct Resolving<'a> {
    opener: &'a Opener,
    pub resolver: Resolver,
    /// With the Python that is resolved for.
    settings: Settings,
    base: Option<&'a Target>,
    given: &'a [Wheel],
    pub extras: &'a [String],
}

fn machine(alone: &Target, base: Option<&Target>, settings: &Settings) -> Result<Machine> {
    let (_, tagged, floor) = Wheel::platform_for(&alone.wheels, None);
    let python = alone.pythons.first().context("there is no Python to resolve for")?;
    let is_tied = alone.wheels.iter().any(|wheel| wheel.tags.only_libc().is_some());
    let libc = base.filter(|_| !is_tied).and_then(|_| python.libc(alone)).unwrap_or(tagged);
    let real = base.map_or(settings.own_glibc, |base| base.usual_system(Some(libc))?.release);
    let libc_minor = if libc == Libc::Musl { CURRENT_MUSL } else { real.unwrap_or(CURRENT_GLIBC) };
    Ok(Machine { python: python.version, arch: alone.arch, libc, libc_minor: libc_minor.max(floor) })
}

fn parse(package: &String) -> Result<Requirement> {
    ensure!(package.len() < limits::REQUIREMENT, "--package: it is over the limit of {} bytes", limits::REQUIREMENT);
    let requirement: Requirement =
        package.parse().map_err(|error: pep508_rs::Pep508Error| anyhow!("--package {package}: {}", error.message))?;
    let is_source = matches!(&requirement.version_or_url, Some(VersionOrUrl::Url(url)) if !is_wheel_url(url));
    ensure!(!is_source, "--package {}: its URL is not that of a wheel, and nothing is built", requirement.name);
    Ok(requirement)
}

/// The target of `given` with its requirements, and what fetched them. `alone` is its target without them.
pub fn resolve<'a>(
    opener: &'a Opener,
    given: &'a [Wheel],
    mut alone: Target,
    base: Option<&'a Target>,
    install: &'a Install,
) -> Result<(Target, Option<Resolving<'a>>)> {
    let machine = machine(&alone, base, &opener.settings)?;
    let mut listing = Listing::read(&install.listings, &machine, &install.extras, &opener.access.network)?;
    ensure!(
        !listing.is_lock || install.packages.is_empty(),
        "a lock file lists all that is installed, so --package cannot go with it"
    );
    let (mut requirements, skipped) =
        if listing.is_lock { Default::default() } else { wanted(&alone, &install.extras) };
    if requirements.is_empty() && !install.has_published() {
        check_extras(&alone, &install.extras)?;
        alone.unchecked.extend(skipped);
        return Ok((alone, None));
    }
    let mut named: Vec<Requirement> = install.packages.iter().map(parse).collect::<Result<_>>()?;
    named.iter_mut().for_each(|own| own.extras.extend(install.extras.iter().filter_map(|extra| extra.parse().ok())));
    requirements.extend(named.iter().map(ToString::to_string));
    let is_named = |name: &str| named.iter().any(|own| own.name.as_ref() == name);
    for wheel in given {
        listing.leave_out(&wheel.name);
        listing.wheelless.retain(|name| *name != wheel.name);
    }

    let resolver = Resolver::find(machine, opener.scratch_folder()?)?;
    let settings = Settings { python: Some(machine.python), arch: Some(machine.arch), ..opener.settings.clone() };
    let resolving = Resolving { opener, resolver, settings, base, given, extras: &install.extras };
    let mut fetched = loop {
        let error = match resolving.fetch(&requirements, &listing) {
            Ok(fetched) => break fetched,
            Err(error) => error,
        };
        let lacking = install.has_published().then(|| resolving.resolver.lacks_wheel(&error, &listing)).flatten();
        let name = lacking
            .filter(|name| !listing.wheelless.contains(name) && !is_named(name))
            .ok_or_else(|| listing.conceal(&error))?;
        listing.leave_out(&name);
        listing.wheelless.push(name);
    };
    fetched.iter_mut().for_each(|wheel| wheel.reviewed = !install.listings.is_empty() || is_named(&wheel.name));
    let mut target = resolving.install(&fetched)?;
    if !listing.is_lock {
        check_extras(&target, &install.extras)?;
    }
    if given.is_empty() && !install.listings.is_empty() {
        target.label = text::list(
            &install
                .listings
                .iter()
                .map(|file| crate::secret::Redacted::new(from_path(file)).to_string())
                .collect::<Vec<_>>(),
            2,
        );
    }
    let (python, arch, count) = (machine.python, machine.arch, text::count(fetched.len(), "wheel"));
    let wheelless = listing
        .wheelless
        .iter()
        .map(|name| format!("{name} has no wheel for Python {python} on {arch}, and is not built"));
    target.unchecked.extend(skipped.into_iter().chain(listing.unchecked).chain(wheelless));
    let done = if listing.is_lock { "fetched the lock's" } else { "resolved the requirements to" };
    target.assumptions.push(format!("{} {done} {count}, for Python {python} on {arch}", resolving.resolver.name()));
    Ok((target, Some(resolving)))
}

fn check_extras(target: &Target, extras: &[String]) -> Result<()> {
    let offered =
        || target.packages.iter().filter(|own| own.tags.is_some() && own.reviewed).flat_map(|own| own.extras());
    extras.iter().try_for_each(|extra| {
        ensure!(
            offered().any(|own| own == normalize_name(extra)),
            "--extra {extra}: no wheel under review has requirements for this extra"
        );
        Ok(())
    })
}

/// The requirements to hand to the resolver, and notes on those that it must not be given.
fn wanted(target: &Target, extras: &[String]) -> (Vec<String>, Vec<String>) {
    let wheels = || target.packages.iter().filter(|package| package.tags.is_some());
    let mut queue: Vec<_> =
        wheels().map(|package| (package, if package.reviewed { extras.to_vec() } else { Vec::new() })).collect();
    let (mut seen, mut requirements, mut skipped) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    while let Some((package, extras)) = queue.pop() {
        for mut requirement in target.requirements(package, &extras) {
            let its_extras: Vec<String> = requirement.extras.iter().map(ToString::to_string).collect();
            match (wheels().find(|given| given.name == requirement.name.as_ref()), &requirement.version_or_url) {
                (Some(given), _) if seen.insert((&given.name, its_extras.clone())) => queue.push((given, its_extras)),
                (Some(_), _) => {}
                (None, Some(VersionOrUrl::Url(url))) if !is_wheel_url(url) => {
                    skipped.push(format!(
                        "{} requires {} from source, which is not built",
                        package.name, requirement.name
                    ));
                }
                (None, _) => {
                    // It may name an extra, which the resolver knows nothing of.
                    requirement.marker = Default::default();
                    requirements.insert(requirement.to_string());
                }
            }
        }
    }
    (requirements.into_iter().collect(), skipped)
}

impl Resolving<'_> {
    pub fn fetch(&self, requirements: &[String], listing: &Listing) -> Result<Vec<Wheel>> {
        (self.opener.announce)(Some(&format!("resolving with {}", self.resolver.name())));
        let given: Vec<_> = self.given.iter().map(|wheel| (wheel.name.as_str(), wheel.path.as_path())).collect();
        let fetched = self.resolver.fetch(requirements, listing, &given, &self.opener.scratch_folder()?)?;
        (self.opener.announce)(Some("reading"));
        let scanned = match fetched {
            Fetched::Wheels(files) => self.opener.scanner.wheels(&files)?,
            Fetched::Prefix(prefix) => scan::installed(&self.opener.scanner, &prefix),
        };
        let mut wheels: Vec<Wheel> =
            scanned.into_iter().map(|wheel| Wheel::new(wheel.path, wheel.entries, false)).collect::<Result<_>>()?;
        wheels.retain(|wheel| !self.given.iter().any(|given| given.name == wheel.name));
        wheels.iter_mut().for_each(|wheel| wheel.is_fetched = true);
        Ok(wheels)
    }

    /// Those of the target's wheels that were not given.
    pub fn fetched<'t>(&self, target: &'t Target) -> &'t [Wheel] {
        target.wheels.get(self.given.len()..).unwrap_or_default()
    }

    pub fn install(&self, fetched: &[Wheel]) -> Result<Target> {
        Target::from_wheels(&[self.given, fetched].concat(), self.base, &self.settings)
    }
}
