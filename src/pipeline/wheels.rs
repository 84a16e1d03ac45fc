//! Sorts wheels into installations, and makes a target of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::input::{Install, Resolution, wheel_files};
use super::log::StageTimer;
use super::open::Opener;
use super::review::{Installation, Reviewer};
use super::{lowest, other_pythons, resolve};
use crate::base::text;
use crate::elf::Arch;
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::model::{Target, Wheel};

/// The given wheels, sorted by what can be done with them.
struct SortedWheels {
    /// The wheels that are installed together, for each Python and platform.
    sets: Vec<Vec<Wheel>>,
    /// The names of the files that are in no set: they fit none, or their machine is not simulated.
    other_builds: BTreeSet<String>,
    /// The names of the files that are not for Linux and CPython.
    other_systems: Vec<String>,
}

pub fn install(
    opener: &Opener,
    reviewer: &Reviewer,
    files: &[PathBuf],
    install: &Install,
) -> Result<Vec<Installation>> {
    ensure!(
        install.listings.is_empty() || install.resolve != Some(Resolution::Lowest),
        "--resolve=lowest tries the bounds of a wheel, so it cannot go with -r"
    );
    ensure!(
        install.extras.is_empty() || install.fetches(),
        "--extra names requirements to fetch, so it cannot go with --no-resolve"
    );
    let sorted = SortedWheels::new(read(opener, files, install)?, files)?;
    let mut bases = BTreeMap::new();
    let mut installations = Vec::new();
    for set in &sorted.sets {
        let arch = Wheel::platform_for(set, opener.settings.arch).arch;
        if let Some(base) = &install.base
            && !bases.contains_key(&arch)
        {
            bases.insert(arch, opener.base(base, arch)?);
        }
        let mut installation = install_set(opener, reviewer, set, bases.get(&arch), install)?;
        sorted.describe(set, &mut installation.target);
        installation.target.machine.has_any_python = has_any_python(opener, install);
        installations.push(installation);
    }
    Ok(installations)
}

/// Reads `files`, which are under review, and the wheels of `--with`.
fn read(opener: &Opener, files: &[PathBuf], install: &Install) -> Result<Vec<Wheel>> {
    let timer = StageTimer::start("reading");
    let all = wheel_files(&[files, &install.with].concat())?;
    if let Some(dropped) = files.iter().find(|file| !all.contains(file)) {
        anyhow::bail!(
            "{}: a source archive cannot be linted; build a wheel first",
            text::from_path(dropped)
        );
    }
    let mut wheels = Vec::new();
    for (index, scanned) in opener.scanner.wheels(&all)?.into_iter().enumerate() {
        let is_reviewed = index < files.len();
        let mut wheel = Wheel::new(scanned.path, scanned.entries, is_reviewed)?;
        wheel.file_bytes = wheel.path.metadata().ok().map(|file| file.len());
        wheels.push(wheel);
    }
    timer.finish(|| text::count(wheels.len(), "wheel"));
    Ok(wheels)
}

/// Installs one set on `base`, with its requirements if they are to be fetched.
fn install_set(
    opener: &Opener,
    reviewer: &Reviewer,
    set: &[Wheel],
    base: Option<&Target>,
    install: &Install,
) -> Result<Installation> {
    let alone = Target::from_wheels(set, base, &opener.settings)?;
    if !install.fetches() {
        return Ok(alone.into());
    }
    let timer = StageTimer::start("resolving");
    let (mut target, resolving) = resolve::resolve(opener, set, alone, base, install)?;
    if let Some(resolving) = &resolving
        && has_any_python(opener, install)
    {
        target.provenance.uninstallable = other_pythons::uninstallable(resolving, &target)?;
    }
    timer.finish(|| {
        format!(
            "{} fetched",
            text::count(
                target.provenance.wheels.len().saturating_sub(set.len()),
                "wheel"
            )
        )
    });
    match resolving {
        Some(resolving) if install.resolve == Some(Resolution::Lowest) => {
            lowest::try_oldest(&resolving, reviewer, target)
        }
        _ => Ok(target.into()),
    }
}

/// A base image or a requirements file is for one Python, as is `--python`.
fn has_any_python(opener: &Opener, install: &Install) -> bool {
    opener.settings.python.is_none() && install.base.is_none() && install.listings.is_empty()
}

fn is_simulated(set: &[Wheel]) -> bool {
    let arch = Wheel::platform_for(set, None).arch;
    arch.is_none_or(Arch::is_simulated)
}

impl SortedWheels {
    /// Fails where none of the `reviewed` files can be linted.
    fn new(wheels: Vec<Wheel>, reviewed: &[PathBuf]) -> Result<Self> {
        let (wheels, foreign): (Vec<_>, Vec<_>) = wheels
            .into_iter()
            .partition(|wheel| wheel.tags.is_for_linux() && wheel.tags.is_for_cpython());
        let other_systems: Vec<String> = foreign.iter().map(Wheel::file_name).collect();
        ensure!(
            reviewed.is_empty() || wheels.iter().any(|wheel| wheel.reviewed),
            "{}: only wheels for Linux and CPython can be linted",
            text::list(&other_systems, 3)
        );

        let sets = if reviewed.is_empty() {
            vec![wheels.clone()]
        } else {
            Wheel::installations(&wheels)
        };
        let (sets, unsimulated): (Vec<_>, Vec<_>) =
            sets.into_iter().partition(|set| is_simulated(set));
        let other_machines: Vec<String> = unsimulated
            .iter()
            .flatten()
            .filter(|wheel| wheel.tags.platform().is_some())
            .map(Wheel::file_name)
            .collect();
        ensure!(
            !sets.is_empty(),
            "{}: only the loaders of x86_64 and aarch64 are simulated",
            text::list(&other_machines, 3)
        );

        let unfit = wheels
            .iter()
            .filter(|wheel| !sets.iter().flatten().any(|used| used.name == wheel.name));
        let other_builds = unfit.map(Wheel::file_name).chain(other_machines).collect();
        Ok(Self {
            sets,
            other_builds,
            other_systems,
        })
    }

    fn is_in_every_set(&self, wheel: &Wheel) -> bool {
        self.sets
            .iter()
            .all(|set| set.iter().any(|other| other.path == wheel.path))
    }

    /// Notes on the target of `set` which build it is, and which wheels were left out.
    fn describe(&self, set: &[Wheel], target: &mut Target) {
        let provenance = &mut target.provenance;
        provenance.build = set
            .iter()
            .find(|wheel| wheel.reviewed && !self.is_in_every_set(wheel))
            .map(Wheel::file_name);
        if !self.other_builds.is_empty() {
            let subject = Subject::all_named(&self.other_builds);
            provenance
                .gaps
                .push(Gap::new(GapKind::OtherBuilds, subject));
        }
        if !self.other_systems.is_empty() {
            let subject = Subject::all_named(&self.other_systems);
            provenance
                .assumptions
                .push(Assumption::new(AssumptionKind::OtherSystems, subject));
        }
    }
}
