//! Adds to an installation the published wheels that users will really get.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use pep440_rs::Version;
use pep508_rs::{Requirement, VersionOrUrl};

use super::input::Install;
use super::open::Opener;
use crate::base::limits;
use crate::base::secret::Redacted;
use crate::base::text::{self, from_path};
use crate::elf::Libc;
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::model::{Package, Settings, Target, Wheel, WheelPlatform};
use crate::python::{Machine, normalize_name};
use crate::scan::{self, InstalledReader, ScannedWheel};
use crate::source::{Fetched, Given, Listing, Resolver, ToolFolders, is_wheel_url};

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
    /// The projects that are published only as source, and so are left out.
    wheelless: Vec<String>,
    machine: Machine,
}

/// What the given wheels require of others.
#[derive(Default)]
struct WantedRequirements {
    requirements: Vec<Requirement>,
    /// Notes on those that the resolver must not be given.
    skipped: Vec<Gap>,
}

/// The machine to resolve for: that of the wheels' tags, with the C library of their base if they have one.
fn machine(alone: &Target, base: Option<&Target>, settings: &Settings) -> Result<Machine> {
    let WheelPlatform {
        libc: tagged,
        minor: floor,
        ..
    } = Wheel::platform_for(&alone.provenance.wheels, None);
    let python = alone
        .pythons
        .first()
        .context("there is no Python to resolve for")?;
    let is_tied = alone
        .provenance
        .wheels
        .iter()
        .any(|wheel| wheel.tags.only_libc().is_some());
    let libc = if base.is_some() && !is_tied {
        python.libc(alone).unwrap_or(tagged)
    } else {
        tagged
    };
    let real = base.map_or(settings.own_glibc, |base| {
        base.loaders().usual_system(Some(libc))?.release
    });
    let libc_minor = if libc == Libc::Musl {
        CURRENT_MUSL
    } else {
        real.unwrap_or(CURRENT_GLIBC)
    };
    Ok(Machine {
        python: python.version,
        arch: alone.arch,
        libc,
        libc_minor: libc_minor.max(floor),
    })
}

fn is_from_source(requirement: &Requirement) -> bool {
    matches!(&requirement.version_or_url, Some(VersionOrUrl::Url(url)) if !is_wheel_url(url))
}

/// What `--package` names, with the extras that `--extra` adds.
fn parse_package(package: &str, extras: &[String]) -> Result<Requirement> {
    ensure!(
        package.len() < limits::REQUIREMENT,
        "--package: it is over the limit of {} bytes",
        limits::REQUIREMENT
    );
    let mut requirement: Requirement =
        package.parse().map_err(|error: pep508_rs::Pep508Error| {
            anyhow!(
                "--package {}: {}",
                Redacted::new(package),
                Redacted::new(error.message.to_string())
            )
        })?;
    let name = &requirement.name;
    ensure!(
        !is_from_source(&requirement),
        "--package {name}: its URL is not that of a wheel, and nothing is built"
    );
    requirement
        .extras
        .extend(extras.iter().filter_map(|extra| extra.parse().ok()));
    Ok(requirement)
}

fn fetched_wheel(scanned: ScannedWheel, file_bytes: Option<u64>) -> Result<Wheel> {
    let mut wheel = Wheel::new(scanned.path, scanned.entries, false)?;
    wheel.file_bytes = file_bytes;
    wheel.is_fetched = true;
    Ok(wheel)
}

fn names(requirements: &[Requirement], name: &str) -> bool {
    requirements
        .iter()
        .any(|requirement| requirement.name.as_ref() == name)
}

/// `-r` and `--package` leave nothing to check without a fetch, so there the option is no way out.
fn with_way_out(error: anyhow::Error, install: &Install) -> anyhow::Error {
    if install.has_published() {
        return error;
    }
    let cause = format!("{error:#}");
    anyhow!(
        "{}; to check the wheels without their requirements, use --no-resolve",
        cause.trim_end_matches('.')
    )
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
    let mut listing = Listing::read(
        &install.listings,
        &machine,
        &install.extras,
        &opener.access.network,
    )?;
    ensure!(
        !listing.is_lock || install.packages.is_empty(),
        "a lock file lists all that is installed, so --package cannot go with it"
    );
    let wanted = if listing.is_lock {
        WantedRequirements::default()
    } else {
        WantedRequirements::by(&alone, &install.extras)
    };
    if wanted.requirements.is_empty() && !install.has_published() {
        check_extras(&alone, &install.extras)?;
        alone.provenance.gaps.extend(wanted.skipped);
        return Ok((alone, None));
    }
    let packages = install
        .packages
        .iter()
        .map(|package| parse_package(package, &install.extras))
        .collect::<Result<Vec<_>>>()?;
    for wheel in given {
        listing.leave_out(&wheel.name);
        listing.wheelless.retain(|name| *name != wheel.name);
    }

    let mut resolving = Resolving::new(opener, machine, given, base, install, &listing)?;
    let fetched = resolving.fetch_all_with_wheels(&wanted.requirements, &packages, &mut listing);
    let mut fetched = fetched.map_err(|error| with_way_out(listing.conceal(&error), install))?;
    resolving.wheelless.clone_from(&listing.wheelless);
    for wheel in &mut fetched {
        wheel.reviewed = !install.listings.is_empty() || names(&packages, &wheel.name);
    }

    let mut target = resolving.install(&fetched)?;
    if !listing.is_lock {
        check_extras(&target, &install.extras)?;
    }
    if given.is_empty() && !install.listings.is_empty() {
        target.provenance.label = label_of_listings(install);
    }
    target.provenance.gaps.extend(wanted.skipped);
    resolving.note_provenance(&mut target, machine, listing, fetched.len());
    Ok((target, Some(resolving)))
}

fn label_of_listings(install: &Install) -> String {
    let files: Vec<_> = install
        .listings
        .iter()
        .map(|file| Redacted::new(from_path(file)).to_string())
        .collect();
    text::list(&files, 2)
}

fn check_extras(target: &Target, extras: &[String]) -> Result<()> {
    let reviewed = target
        .packages
        .iter()
        .filter(|package| package.tags.is_some() && package.reviewed);
    let offered: Vec<_> = reviewed.flat_map(Package::extras).collect();
    for extra in extras {
        ensure!(
            offered.contains(&normalize_name(extra)),
            "--extra {extra}: no wheel under review has requirements for this extra"
        );
    }
    Ok(())
}

impl WantedRequirements {
    fn by(target: &Target, extras: &[String]) -> Self {
        let wheels: Vec<&Package> = target
            .packages
            .iter()
            .filter(|package| package.tags.is_some())
            .collect();
        let mut queue: Vec<(&Package, Vec<String>)> = Vec::new();
        for &package in &wheels {
            let extras = if package.reviewed { extras } else { &[] };
            queue.push((package, extras.to_vec()));
        }
        let mut seen = BTreeSet::new();
        let mut wanted = Self::default();
        while let Some((package, extras)) = queue.pop() {
            for mut requirement in target.requirements().of(package, &extras) {
                let name = requirement.name.to_string();
                if let Some(given) = wheels.iter().find(|given| given.name == name) {
                    let its_extras: Vec<String> =
                        requirement.extras.iter().map(ToString::to_string).collect();
                    if seen.insert((name, its_extras.clone())) {
                        queue.push((given, its_extras));
                    }
                } else if is_from_source(&requirement) {
                    let kind = GapKind::FromSource {
                        required_by: Some(package.name.clone()),
                    };
                    wanted
                        .skipped
                        .push(Gap::new(kind, Subject::named(name.as_ref())));
                } else {
                    // It may name an extra, which the resolver knows nothing of.
                    requirement.marker = Default::default();
                    wanted.requirements.push(requirement);
                }
            }
        }
        wanted.requirements.sort_by_cached_key(ToString::to_string);
        wanted.requirements.dedup();
        wanted
    }
}

impl<'a> Resolving<'a> {
    fn new(
        opener: &'a Opener,
        machine: Machine,
        given: &'a [Wheel],
        base: Option<&'a Target>,
        install: &'a Install,
        listing: &Listing,
    ) -> Result<Self> {
        let folders = ToolFolders {
            work: opener.scratch_folder()?,
            run_cache: opener.run_cache()?,
        };
        let resolver = Resolver::find(machine, listing, folders)
            .map_err(|error| with_way_out(error, install))?;
        let settings = Settings {
            python: Some(machine.python),
            arch: Some(machine.arch),
            ..opener.settings.clone()
        };
        Ok(Self {
            opener,
            resolver,
            settings,
            base,
            given,
            extras: &install.extras,
            wheelless: Vec::new(),
            machine,
        })
    }

    /// Notes on the target how its `fetched` wheels were resolved, and what was left out.
    fn note_provenance(
        &self,
        target: &mut Target,
        machine: Machine,
        listing: Listing,
        fetched: usize,
    ) {
        let provenance = &mut target.provenance;
        let platform = format!("Python {} on {}", machine.python, machine.arch);
        provenance.gaps.extend(listing.gaps);
        for name in &listing.wheelless {
            let kind = GapKind::NoWheel {
                platform: platform.clone(),
            };
            provenance.gaps.push(Gap::new(kind, Subject::named(name)));
        }
        let resolved = AssumptionKind::Resolved {
            wheels: fetched,
            platform,
            is_lock: listing.is_lock,
        };
        let subject = Subject::named(self.resolver.name());
        provenance
            .assumptions
            .push(Assumption::new(resolved, subject));
    }

    /// Moves each project that turns out to have only a source archive to the listing's `wheelless`. One of `packages`
    /// is what the user asked about, so there that is an error.
    fn fetch_all_with_wheels(
        &self,
        requirements: &[Requirement],
        packages: &[Requirement],
        listing: &mut Listing,
    ) -> Result<Vec<Wheel>> {
        let all = [requirements, packages].concat();
        loop {
            let error = match self.fetch(&all, listing) {
                Ok(fetched) => return Ok(fetched),
                Err(error) => error,
            };
            let Some(name) = self.resolver.lacks_wheel(&error) else {
                return Err(error);
            };
            if listing.wheelless.contains(&name) || names(packages, &name) {
                return Err(error);
            }
            listing.leave_out(&name);
            listing.wheelless.push(name);
        }
    }

    pub fn resolver_for(&self, python: crate::python::Version) -> Result<Resolver> {
        let folders = ToolFolders {
            work: self.opener.scratch_folder()?,
            run_cache: self.opener.run_cache()?,
        };
        Resolver::find(
            Machine {
                python,
                ..self.machine
            },
            &Listing::default(),
            folders,
        )
    }

    /// One release, with all that it requires.
    pub fn fetch_release(&self, name: &str, version: &Version) -> Result<Vec<Wheel>> {
        let pin: Requirement = format!("{name}=={version}").parse()?;
        self.fetch(
            &[pin],
            &Listing {
                wheelless: self.wheelless.clone(),
                ..Listing::default()
            },
        )
    }

    fn fetch(&self, requirements: &[Requirement], listing: &Listing) -> Result<Vec<Wheel>> {
        (self.opener.announce)(Some(&format!("resolving with {}", self.resolver.name())));
        let given: Vec<_> = self
            .given
            .iter()
            .map(|wheel| Given {
                name: &wheel.name,
                file: &wheel.path,
            })
            .collect();
        let scanner = &self.opener.scanner;
        let reader = InstalledReader {
            scanner,
            needs_files: self.opener.will_probe(),
        };
        let folder = self.opener.scratch_folder()?;
        let fetched = self
            .resolver
            .fetch(requirements, listing, &given, &folder, &reader)?;
        (self.opener.announce)(Some("reading"));
        let mut wheels = Vec::new();
        match fetched {
            Fetched::Wheels(files) => {
                for scanned in scanner.wheels(&files)? {
                    let file_bytes = scanned.path.metadata().ok().map(|file| file.len());
                    wheels.push(fetched_wheel(scanned, file_bytes)?);
                }
            }
            Fetched::Prefix(prefix) => {
                for scanned in scan::installed(scanner, &prefix) {
                    wheels.push(fetched_wheel(scanned, None)?);
                }
            }
            Fetched::Read(all) => {
                for read in all {
                    wheels.push(fetched_wheel(read.wheel, read.file_bytes)?);
                }
            }
        }
        wheels.retain(|wheel| !self.given.iter().any(|given| given.name == wheel.name));
        wheels.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(wheels)
    }

    /// Those of the target's wheels that were not given.
    pub fn fetched<'t>(&self, target: &'t Target) -> &'t [Wheel] {
        target
            .provenance
            .wheels
            .get(self.given.len()..)
            .unwrap_or_default()
    }

    pub fn install(&self, fetched: &[Wheel]) -> Result<Target> {
        Target::from_wheels(&[self.given, fetched].concat(), self.base, &self.settings)
    }
}
