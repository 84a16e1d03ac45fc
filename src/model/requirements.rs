//! What a Python package requires on the target's platform.

use std::collections::BTreeSet;
use std::str::FromStr;

use pep508_rs::{MarkerEnvironment, Requirement, VerbatimUrl};

use super::{Package, Target};
use crate::base::footprint::{self, Fact};
use crate::base::limits;
use crate::python::normalize_name;

/// Which of a package's own extras count as asked for.
#[derive(Clone, Copy)]
pub enum Extras {
    None,
    All,
}

impl Package {
    /// The extras that have requirements.
    pub fn extras(&self) -> impl Iterator<Item = String> {
        let markers = self
            .requires
            .iter()
            .filter_map(|line| Some(line.split_once(';')?.1));
        markers.flat_map(extras_in_marker).map(normalize_name)
    }
}

/// The quoted values that follow the word `extra`.
fn extras_in_marker(marker: &str) -> impl Iterator<Item = &str> {
    let parts = marker.split(['"', '\'']);
    let quoted = parts.clone().zip(parts.skip(1)).step_by(2);
    quoted
        .filter(|(before, _)| before.contains("extra"))
        .map(|(_, value)| value)
}

/// What a target's Python packages require of each other.
#[derive(Clone, Copy)]
pub struct Requirements<'t> {
    target: &'t Target,
}

impl Target {
    pub fn requirements(&self) -> Requirements<'_> {
        Requirements { target: self }
    }
}

impl<'t> Requirements<'t> {
    /// The requirements that hold here, with those of `extras`.
    pub fn of(&self, package: &Package, extras: &[String]) -> Vec<Requirement<VerbatimUrl>> {
        footprint::note(Fact::Requirements(&package.name));
        let Some(markers) = self.markers(package) else {
            return Vec::new();
        };
        let extras: Vec<_> = extras
            .iter()
            .filter_map(|extra| extra.parse().ok())
            .collect();
        let lines = package
            .requires
            .iter()
            .filter(|line| line.len() < limits::REQUIREMENT);
        lines
            .filter_map(|line| Requirement::from_str(line).ok())
            .filter(|requirement| requirement.evaluate_markers(&markers, &extras))
            .collect()
    }

    /// The names of `package` and of all that it requires, directly or not, installed or not.
    pub fn closure(&self, package: &Package, extras: Extras) -> BTreeSet<String> {
        let extras = match extras {
            Extras::All => package.extras().collect(),
            Extras::None => Vec::new(),
        };
        self.closure_with(package, extras)
    }

    /// The part of the closure that is not installed.
    pub fn unsupplied(&self, package: &Package, extras: Extras) -> Vec<String> {
        let closure = self.closure(package, extras);
        closure
            .into_iter()
            .filter(|name| !self.is_installed(name))
            .collect()
    }

    /// The extra of a wheel under review that brings in `name`, where no wheel requires it without one.
    pub fn extra_for(&self, name: &str) -> Option<String> {
        let extra = self.reviewed_wheels().find_map(|wheel| {
            wheel
                .extras()
                .find(|extra| self.closure_with(wheel, vec![extra.clone()]).contains(name))
        })?;
        let is_required_anyway = self
            .reviewed_wheels()
            .any(|wheel| self.closure_with(wheel, Vec::new()).contains(name));
        if is_required_anyway {
            None
        } else {
            Some(extra)
        }
    }

    /// Whether another package in its site-packages requires it.
    pub fn is_dependency(&self, package: &Package) -> bool {
        footprint::note(Fact::Dependents(&package.name));
        self.target
            .packages
            .iter()
            .filter(|other| other.site == package.site && other.name != package.name)
            .filter(|other| may_require(other, &package.name))
            .flat_map(|other| self.of(other, &[]))
            .any(|requirement| requirement.name.as_ref() == package.name)
    }

    /// Whether any of the wheels requires something that is not installed.
    pub fn lacks_requirements(&self) -> bool {
        self.wheels()
            .flat_map(|wheel| self.of(wheel, &[]))
            .any(|requirement| !self.is_installed(requirement.name.as_ref()))
    }

    /// An absent requirement of the importer's wheel that may supply `module`, because its name starts with that of
    /// the module's package or of the wheel.
    pub fn awaited_with(&self, importer: &str, module: &str) -> Option<String> {
        let wheel = self
            .target
            .package_of(importer)
            .filter(|package| package.tags.is_some())?;
        let top_package = normalize_name(module.split('.').next()?);
        let mut closure = self.closure_with(wheel, Vec::new()).into_iter();
        closure.find(|name| {
            !self.is_installed(name)
                && (is_named_after(name, &top_package) || is_named_after(name, &wheel.name))
        })
    }

    fn markers(&self, package: &Package) -> Option<MarkerEnvironment> {
        let mut pythons = self.target.pythons.iter();
        let python = pythons.find(|python| python.own_sites.contains(&package.site))?;
        python.version.markers(self.target.arch)
    }

    fn closure_with(&self, package: &Package, extras: Vec<String>) -> BTreeSet<String> {
        let mut names = BTreeSet::from([package.name.clone()]);
        let mut seen = BTreeSet::new();
        let mut queue = vec![(package, extras)];
        while let Some((package, extras)) = queue.pop() {
            for requirement in self.of(package, &extras) {
                let name = requirement.name.to_string();
                let extras: Vec<String> =
                    requirement.extras.iter().map(ToString::to_string).collect();
                if !seen.insert((name.clone(), extras.clone())) {
                    continue;
                }
                for other in self.target.packages.iter() {
                    if other.name == name && other.site == package.site {
                        queue.push((other, extras.clone()));
                    }
                }
                names.insert(name);
            }
        }
        names
    }

    /// The packages that were installed from the given wheels.
    fn wheels(self) -> impl Iterator<Item = &'t Package> {
        self.target
            .packages
            .iter()
            .filter(|package| package.tags.is_some())
    }

    fn reviewed_wheels(self) -> impl Iterator<Item = &'t Package> {
        self.wheels().filter(|wheel| wheel.reviewed)
    }

    fn is_installed(&self, name: &str) -> bool {
        self.target.packages.named(name).next().is_some()
    }
}

/// A cheap test that spares the parsing of most lines: whether any starts with the first word of `name`.
fn may_require(package: &Package, name: &str) -> bool {
    let first_word = name.split('-').next().unwrap_or_default();
    let mut starts = package
        .requires
        .iter()
        .filter_map(|line| line.get(..first_word.len()));
    starts.any(|start| start.eq_ignore_ascii_case(first_word))
}

/// `jax` and `jax-cuda12-plugin` are named after `jax`, and `jaxlib` is not.
fn is_named_after(name: &str, project: &str) -> bool {
    name.strip_prefix(project)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}
