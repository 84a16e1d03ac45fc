//! The faults of the wheels under review that their import on one Python does not show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::base::text::Name;
use crate::model::{PythonId, Target, Wheel};
use crate::python::{SyntaxError, Version};
use crate::simulate::later_imports::{self, AbsentImport};
use crate::simulate::{
    CodeFault, EntryPoint, Host, ImportFailure, Simulation, Trace, other_releases,
};

#[derive(Default)]
pub struct PackagingFaults {
    pub on_other_pythons: Vec<OnOtherPythons>,
    /// Imports of absent modules that a package's own import does not come to.
    pub later_imports: Vec<AbsentImport>,
    /// The sources that no import reaches, and that the oldest admitted Python cannot compile.
    pub later_syntax: Vec<LaterSyntax>,
}

/// What ends an import on some of the Pythons that its wheel admits, and not on the one that is simulated.
pub struct OnOtherPythons {
    pub fault: CodeFault,
    pub pythons: Vec<Version>,
    pub entry: Name,
}

pub struct LaterSyntax {
    pub file: String,
    pub error: SyntaxError,
    pub python: Version,
}

impl PackagingFaults {
    pub fn of(simulation: &Simulation) -> Self {
        let target = simulation.target();
        let all = simulation.traces.iter().chain(simulation.idle_traces());
        let traces: Vec<&Trace> = all
            .map(|trace| &**trace)
            .filter(|trace| trace.entry.is_own && trace.entry.single_import().is_some())
            .collect();
        let (Some(site), Some(id)) = (&target.scope.site, target.pythons.indices().next()) else {
            return Self::default();
        };
        let mut faults = Self::default();
        if target.machine.has_any_python {
            faults.on_other_pythons = on_other_pythons(simulation, &traces);
        }
        if !simulation.is_whole() {
            return faults;
        }
        let imported: BTreeSet<&str> = traces
            .iter()
            .flat_map(|trace| &trace.sources)
            .map(|source| &**source)
            .collect();
        for wheel in target
            .provenance
            .wheels
            .iter()
            .filter(|wheel| wheel.reviewed)
        {
            let mut sources: Vec<String> = wheel.files(site).map(|(path, _)| path).collect();
            sources.retain(|path| path.ends_with(".py"));
            let platform = simulation.simulator.platform();
            let absences = later_imports::in_statements(platform, id, site, &sources);
            faults.later_imports.extend(absences);
            sources.retain(|path| !imported.contains(path.as_str()));
            faults
                .later_syntax
                .extend(later_syntax(target, id, wheel, &sources));
        }
        faults.drop_imports_from_hooks(simulation, id);
        let lazy = traces.par_iter().flat_map_iter(|trace| {
            match (&trace.entry.host, &trace.entry.imports[..]) {
                (Host::Python(id), [module]) => {
                    later_imports::behind_getattr(simulation.simulator.platform(), *id, module)
                }
                _ => Vec::new(),
            }
        });
        faults.later_imports.par_extend(lazy);
        faults
    }

    fn drop_imports_from_hooks(&mut self, simulation: &Simulation, id: PythonId) {
        let platform = simulation.simulator.platform();
        let mut is_supplied = BTreeMap::new();
        self.later_imports.retain(|import| {
            !*is_supplied
                .entry(import.module.clone())
                .or_insert_with(|| later_imports::may_come_from_hook(platform, id, &import.module))
        });
    }
}

/// The releases with a GIL, other than the simulated one, that the wheel admits. Oldest first.
fn other_releases_of(target: &Target, wheel: &Wheel) -> Vec<Version> {
    let mut releases = wheel.admitted_pythons();
    releases.retain(|release| {
        !release.free_threaded
            && target
                .pythons
                .iter()
                .all(|python| python.version.minor != release.minor)
    });
    releases.sort();
    releases
}

fn on_other_pythons(simulation: &Simulation, traces: &[&Trace]) -> Vec<OnOtherPythons> {
    let target = simulation.target();
    let mut entries = BTreeMap::<Version, Vec<Arc<EntryPoint>>>::new();
    for trace in traces {
        let package = trace
            .package_file()
            .and_then(|file| target.package_of(file));
        let wheel = package.and_then(|package| {
            target
                .provenance
                .wheels
                .iter()
                .find(|wheel| wheel.name == package.name)
        });
        for release in wheel
            .map(|wheel| other_releases_of(target, wheel))
            .unwrap_or_default()
        {
            entries
                .entry(release)
                .or_default()
                .push(trace.entry.clone());
        }
    }
    let on_each: Vec<_> = entries
        .into_par_iter()
        .map(|(release, entries)| {
            (
                release,
                other_releases::faults(simulation.simulator.platform(), &entries, release),
            )
        })
        .collect();
    let mut found: Vec<OnOtherPythons> = Vec::new();
    for (release, faults) in on_each {
        for (entry, fault) in faults {
            if !target.is_reviewed(&fault.file) || is_met_here(traces, &fault) {
                continue;
            }
            match found.iter_mut().find(|known| is_same(&known.fault, &fault)) {
                Some(known) if known.pythons.contains(&release) => {}
                Some(known) => known.pythons.push(release),
                None => found.push(OnOtherPythons {
                    fault,
                    pythons: vec![release],
                    entry: entry.name.clone(),
                }),
            }
        }
    }
    found
}

fn is_same(a: &CodeFault, b: &CodeFault) -> bool {
    a.name == b.name && a.file == b.file
}

fn is_met_here(traces: &[&Trace], fault: &CodeFault) -> bool {
    let mut steps = traces.iter().flat_map(|trace| &trace.steps);
    steps.any(|step| matches!(&step.import_failure, Some(ImportFailure::Code(known)) if is_same(known, fault)))
}

/// A wheel for one Python has been built with it, and parsing all of it would take longer than the rest of the lint.
fn later_syntax(
    target: &Target,
    id: PythonId,
    wheel: &Wheel,
    sources: &[String],
) -> Vec<LaterSyntax> {
    let others = other_releases_of(target, wheel);
    let here = target.pythons[id].version;
    let (Some(&oldest), true) = (others.first(), target.machine.has_any_python) else {
        return Vec::new();
    };
    let python = oldest.min(here);
    let errors = sources.par_iter().filter_map(|file| {
        // Text that no Python 3 compiles is a template or a test's data.
        let error = target
            .tree
            .file(file)?
            .script()?
            .syntax_error(python)
            .filter(|error| error.is_of_release)?;
        Some(LaterSyntax {
            file: file.clone(),
            error,
            python,
        })
    });
    errors.collect()
}
