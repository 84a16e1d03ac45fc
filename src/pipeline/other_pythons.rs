//! Asks whether a wheel's requirements can be installed on the other Pythons that it admits.

use anyhow::Result;
use pep440_rs::VersionSpecifiers;
use pep508_rs::{Requirement, VersionOrUrl};

use super::resolve::Resolving;
use crate::model::{Target, Uninstallable, Wheel};
use crate::python::Version;
use crate::source::Availability;

/// Support ends at the oldest releases and has not begun at the newest, so only those are asked about, until one works.
pub fn uninstallable(resolving: &Resolving, target: &Target) -> Result<Vec<Uninstallable>> {
    let mut found = Vec::new();
    let Some(resolved) = target.pythons.first().map(|python| python.version) else {
        return Ok(found);
    };
    for wheel in target
        .provenance
        .wheels
        .iter()
        .filter(|wheel| wheel.reviewed)
    {
        let mut pythons = wheel.admitted_pythons();
        pythons.retain(|python| !python.free_threaded);
        pythons.sort();
        let older = pythons
            .iter()
            .filter(|python| python.minor < resolved.minor);
        let newer = pythons
            .iter()
            .rev()
            .filter(|python| python.minor > resolved.minor);
        for from_end in [Vec::from_iter(older), Vec::from_iter(newer)] {
            for &python in from_end {
                if !add_lacking(
                    resolving,
                    &target.on_python(python),
                    wheel,
                    python,
                    &mut found,
                )? {
                    break;
                }
            }
        }
    }
    Ok(found)
}

/// Returns whether any requirement lacks a release for this Python.
fn add_lacking(
    resolving: &Resolving,
    target: &Target,
    wheel: &Wheel,
    python: Version,
    found: &mut Vec<Uninstallable>,
) -> Result<bool> {
    let Some(package) = target.packages.named(&wheel.name).next() else {
        return Ok(false);
    };
    let mut lacks_any = false;
    for requirement in target.requirements().of(package, &[]) {
        let Some(range) = range_in_question(target, &requirement, python) else {
            continue;
        };
        let name = requirement.name.to_string();
        let availability = resolving
            .resolver_for(python)?
            .availability(&name, &range)?;
        if availability == Availability::Wheel {
            continue;
        }
        lacks_any = true;
        let may_have_source = availability == Availability::Source;
        let same = found.iter_mut().find(|known| {
            known.wheel == wheel.name
                && known.name == name
                && known.may_have_source == may_have_source
        });
        match same {
            Some(known) => known.pythons.push(python),
            None => found.push(Uninstallable {
                wheel: wheel.name.clone(),
                requirement: format!("{name}{range}"),
                name,
                pythons: vec![python],
                may_have_source,
            }),
        }
    }
    Ok(lacks_any)
}

/// `None` where the index need not be asked: the wheel was given, has a URL, or installs on this Python as it is.
fn range_in_question(
    target: &Target,
    requirement: &Requirement,
    python: Version,
) -> Option<VersionSpecifiers> {
    let range = match &requirement.version_or_url {
        Some(VersionOrUrl::VersionSpecifier(range)) => range.clone(),
        Some(VersionOrUrl::Url(_)) => return None,
        None => VersionSpecifiers::empty(),
    };
    let mut wheels = target.provenance.wheels.iter();
    let Some(installed) = wheels.find(|wheel| wheel.name == requirement.name.as_ref()) else {
        return Some(range);
    };
    let is_in_range = installed
        .version
        .parse()
        .is_ok_and(|version| range.contains(&version));
    if !installed.is_fetched || (is_in_range && installed.admitted_pythons().contains(&python)) {
        return None;
    }
    Some(range)
}
