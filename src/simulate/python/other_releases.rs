//! Follows the imports of the wheels under review on the other Pythons that they admit.
//!
//! Each release would get other builds of the requirements, so their code is not followed, and nothing native is judged.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::host::PythonHost;
use super::{faults, installation};
use crate::interpret::python::{
    Blame, Event, Lookup, PythonInstallation, Session, SharedImports, Treatment, Treatments,
};
use crate::model::{Extras, Target};
use crate::python::{Version, normalize_name};
use crate::simulate::entry::EntryPoint;
use crate::simulate::import_failure::CodeFault;
use crate::simulate::platform::SimulatorView;

struct OtherRelease<'t> {
    target: &'t Target,
    /// The installed requirements whose markers leave this release out.
    left_out: BTreeSet<String>,
}

impl Treatments for OtherRelease<'_> {
    fn of(&self, file: &str) -> Treatment {
        match self.target.package_of(file) {
            Some(package) if self.left_out.contains(&package.name) => Treatment::Absent,
            _ if self.target.is_reviewed(file) => Treatment::Reviewed,
            _ => Treatment::Opaque,
        }
    }
}

fn left_out(here: &Target, there: &Target) -> BTreeSet<String> {
    let mut direct = BTreeSet::new();
    let mut required = BTreeSet::new();
    for package in here.packages.iter().filter(|package| package.reviewed) {
        let requirements = here.requirements().of(package, &[]);
        direct.extend(
            requirements
                .iter()
                .map(|requirement| normalize_name(requirement.name.as_ref())),
        );
        required.extend(there.requirements().closure(package, Extras::None));
    }
    &direct - &required
}

/// What ends each of the imports on `release`, with the entry point that meets it.
pub fn faults(
    platform: SimulatorView,
    entries: &[Arc<EntryPoint>],
    release: Version,
) -> Vec<(Arc<EntryPoint>, CodeFault)> {
    let there = platform.target.on_python(release);
    let treatments = OtherRelease {
        target: platform.target,
        left_out: left_out(platform.target, &there),
    };
    let shared = SharedImports::default();
    let mut found = Vec::new();
    for entry in entries {
        let Some((id, module)) = entry.single_import() else {
            continue;
        };
        let Some(mut recorder) = platform.start_python(id) else {
            continue;
        };
        let python = PythonInstallation {
            version: release,
            lacks_requirements: there.requirements().lacks_requirements(),
            treatments: &treatments,
            shared: &shared,
            ..installation(platform, id)
        };
        let mut host = PythonHost::new(&mut recorder, platform, id);
        let mut session = Session::start(&mut host, &python);
        session.import(&mut host, &python, module);
        found.extend(
            faults_in(&host, &session)
                .into_iter()
                .map(|fault| (entry.clone(), fault)),
        );
    }
    found
}

fn faults_in(host: &PythonHost, session: &Session) -> Vec<CodeFault> {
    let mut found = Vec::new();
    for event in session.events() {
        let Event::Crash(crash) = event else {
            continue;
        };
        let earlier = faults::events_before(session, crash);
        let (Blame::AnyOf(causes) | Blame::AllOf(causes)) = &crash.blame else {
            if !earlier.clone().any(Event::is_fatal) {
                found.extend(faults::of_refusal(host, session, crash));
            }
            continue;
        };
        // A module of its own may be compiled for that release alone.
        if causes
            .iter()
            .any(|cause| matches!(cause, Lookup::Module(_)))
        {
            continue;
        }
        let mut misses = earlier.filter_map(|event| match event {
            Event::NotFound(lookup, site) if causes.contains(lookup) => {
                faults::of_lookup(host, session, crash, *lookup, *site)
            }
            _ => None,
        });
        found.extend(misses.next());
    }
    found
}
