//! What a Python package requires on the target's platform.

use std::collections::BTreeSet;
use std::str::FromStr;

use pep508_rs::{MarkerEnvironment, Requirement, VerbatimUrl};

use super::{Package, Target};
use crate::base::footprint::{self, Fact};

impl Package {
    /// The extras that have requirements.
    pub fn extras(&self) -> impl Iterator<Item = String> {
        let markers = self
            .requires
            .iter()
            .filter_map(|line| Some(line.split_once(';')?.1));
        let values = markers.flat_map(|marker| {
            let parts = marker.split(['"', '\'']);
            let quoted = parts.clone().zip(parts.skip(1)).step_by(2);
            quoted
                .filter(|(before, _)| before.contains("extra"))
                .map(|(_, value)| value)
        });
        values.map(crate::python::normalize_name)
    }
}

/// What a target's Python packages require of each other.
#[derive(Clone, Copy)]
pub struct Requirements<'t> {
    pub(super) target: &'t Target,
}

impl Target {
    pub fn requirements(&self) -> Requirements<'_> {
        Requirements { target: self }
    }
}

impl Requirements<'_> {
    fn markers(&self, package: &Package) -> Option<MarkerEnvironment> {
        let python = self
            .target
            .pythons
            .iter()
            .find(|python| python.own_sites.contains(&package.site))?;
        python.version.markers(self.target.arch)
    }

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
            .filter(|line| line.len() < crate::base::limits::REQUIREMENT);
        lines
            .filter_map(|line| {
                Requirement::from_str(line)
                    .ok()
                    .filter(|requirement| requirement.evaluate_markers(&markers, &extras))
            })
            .collect()
    }

    /// The names of `package` and of all that it requires, directly or not, installed or not. With `extras`, every extra of its own counts.
    pub fn closure(&self, package: &Package, extras: bool) -> BTreeSet<String> {
        self.closure_with(
            package,
            if extras {
                package.extras().collect()
            } else {
                Vec::new()
            },
        )
    }

    /// The extra of a wheel under review that brings in `name`, where no wheel requires it without one.
    pub fn extra_for(&self, name: &str) -> Option<String> {
        let wheels = || {
            self.target
                .packages
                .iter()
                .filter(|package| package.tags.is_some() && package.reviewed)
        };
        let brings = |package, extras| self.closure_with(package, extras).contains(name);
        let mut extras =
            wheels().flat_map(|package| package.extras().map(move |extra| (package, extra)));
        let (_, extra) = extras.find(|(package, extra)| brings(package, vec![extra.clone()]))?;
        (!wheels().any(|package| brings(package, Vec::new()))).then_some(extra)
    }

    fn closure_with(&self, package: &Package, extras: Vec<String>) -> BTreeSet<String> {
        let mut names = BTreeSet::from([package.name.clone()]);
        let mut seen = BTreeSet::new();
        let mut queue = vec![(package, extras)];
        while let Some((package, extras)) = queue.pop() {
            for requirement in self.of(package, &extras) {
                let name = requirement.name.to_string();
                let installed = self
                    .target
                    .packages
                    .iter()
                    .filter(|other| other.name == name && other.site == package.site);
                let extras: Vec<String> =
                    requirement.extras.iter().map(ToString::to_string).collect();
                names.insert(name.clone());
                if seen.insert((name.clone(), extras.clone())) {
                    queue.extend(installed.map(|other| (other, extras.clone())));
                }
            }
        }
        names
    }

    /// Whether another package in its site-packages requires it.
    pub fn is_dependency(&self, package: &Package) -> bool {
        footprint::note(Fact::Dependents(&package.name));
        let first = package.name.split('-').next().unwrap_or_default();
        let may_name = |line: &String| {
            line.get(..first.len())
                .is_some_and(|own| own.eq_ignore_ascii_case(first))
        };
        let others = self
            .target
            .packages
            .iter()
            .filter(|other| other.site == package.site && other.name != package.name);
        let candidates = others.filter(|other| other.requires.iter().any(may_name));
        candidates
            .flat_map(|other| self.of(other, &[]))
            .any(|own| own.name.as_ref() == package.name)
    }

    /// Whether any Python package lacks something that it requires.
    pub fn lacks_requirements(&self) -> bool {
        let mut all = self
            .target
            .packages
            .iter()
            .filter(|package| package.tags.is_some())
            .flat_map(|own| self.of(own, &[]));
        all.any(|requirement| {
            self.target
                .packages
                .named(requirement.name.as_ref())
                .next()
                .is_none()
        })
    }

    /// The absent requirement of a wheel that bears the name of `module`'s package, and so may add modules to it.
    pub fn awaited_with(&self, importer: &str, module: &str) -> Option<String> {
        let package = self
            .target
            .package_of(importer)
            .filter(|package| package.tags.is_some())?;
        let top = crate::python::normalize_name(module.split('.').next()?);
        let extends = |name: &str, own: &str| {
            name.strip_prefix(own)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        self.unsupplied(package, false)
            .into_iter()
            .find(|name| extends(name, &top) || extends(name, &package.name))
    }

    /// The part of the closure that is not installed.
    pub fn unsupplied(&self, package: &Package, extras: bool) -> Vec<String> {
        self.closure(package, extras)
            .into_iter()
            .filter(|name| self.target.packages.named(name).next().is_none())
            .collect()
    }
}
