//! Sorts wheels into installations, and makes a target of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::input::{Install, Resolution, wheel_files};
use super::open::Opener;
use super::review::{Installation, Reviewer};
use super::{lowest, resolve};
use crate::base::text;
use crate::elf::Arch;
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::model::{Target, Wheel};

fn read(opener: &Opener, files: &[PathBuf], reviewed: usize) -> Result<Vec<Wheel>> {
    let scanned = opener.scanner.wheels(files)?.into_iter().enumerate();
    scanned
        .map(|(index, wheel)| Wheel::new(wheel.path, wheel.entries, index < reviewed))
        .collect()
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
        install.extras.is_empty() || install.resolve.is_some() || install.has_published(),
        "--extra names requirements to fetch, so it cannot go with --no-resolve"
    );
    let all = wheel_files(&[files, &install.with].concat())?;
    if let Some(dropped) = files.iter().find(|file| !all.contains(file)) {
        anyhow::bail!(
            "{}: a source archive cannot be linted; build a wheel first",
            text::from_path(dropped)
        );
    }
    let (wheels, foreign): (Vec<_>, Vec<_>) = read(opener, &all, files.len())?
        .into_iter()
        .partition(|wheel| wheel.tags.is_for_linux() && wheel.tags.is_for_cpython());
    let file_name = |wheel: &Wheel| wheel.file_name();
    let foreign: Vec<String> = foreign.iter().map(file_name).collect();
    ensure!(
        files.is_empty() || wheels.iter().any(|wheel| wheel.reviewed),
        "{}: only wheels for Linux and CPython can be linted",
        text::list(&foreign, 3)
    );
    let is_simulated = |set: &Vec<Wheel>| {
        Wheel::platform_for(set, None)
            .0
            .is_none_or(Arch::is_simulated)
    };
    let sets = if files.is_empty() {
        vec![wheels.clone()]
    } else {
        Wheel::installations(&wheels)
    };
    let (sets, others): (Vec<_>, Vec<_>) = sets.into_iter().partition(is_simulated);
    let others: Vec<String> = others
        .iter()
        .flatten()
        .filter(|wheel| wheel.tags.platform().is_some())
        .map(file_name)
        .collect();
    ensure!(
        !sets.is_empty(),
        "{}: only the loaders of x86_64 and aarch64 are simulated",
        text::list(&others, 3)
    );

    let (mut bases, mut installations) = (BTreeMap::new(), Vec::new());
    for set in &sets {
        let arch = Wheel::platform_for(set, opener.settings.arch).0;
        if let (Some(base), false) = (&install.base, bases.contains_key(&arch)) {
            bases.insert(arch, opener.base(base, arch)?);
        }
        let alone = Target::from_wheels(set, bases.get(&arch), &opener.settings)?;
        let resolved = match install.resolve.is_some() || install.has_published() {
            true => resolve::resolve(opener, set, alone, bases.get(&arch), install)?,
            false => (alone, None),
        };
        let mut installation = match (resolved, install.resolve) {
            ((target, Some(resolving)), Some(Resolution::Lowest)) => {
                lowest::try_oldest(&resolving, reviewer, target)?
            }
            ((target, _), _) => target.into(),
        };
        let target = &mut installation.target;
        let is_in_all = |wheel: &&Wheel| {
            sets.iter()
                .all(|set| set.iter().any(|other| other.path == wheel.path))
        };
        target.provenance.build = set
            .iter()
            .find(|wheel| wheel.reviewed && !is_in_all(wheel))
            .map(file_name);
        let unfit = wheels
            .iter()
            .filter(|wheel| !sets.iter().flatten().any(|used| used.name == wheel.name))
            .map(file_name);
        let unfit: Vec<String> = unfit
            .chain(others.iter().cloned())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        if !unfit.is_empty() {
            target
                .provenance
                .gaps
                .push(Gap::new(GapKind::OtherBuilds, Subject::all_named(unfit)));
        }
        if !foreign.is_empty() {
            target.provenance.assumptions.push(Assumption::new(
                AssumptionKind::OtherSystems,
                Subject::all_named(&foreign),
            ));
        }
        installations.push(installation);
    }
    Ok(installations)
}
