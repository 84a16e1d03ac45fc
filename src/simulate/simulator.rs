//! Performs one entry point.

use std::sync::Arc;

use index_vec::IndexVec;

use super::edges::Edges;
use super::entry::{Entry, Host, Reliance, Subject};
use super::platform::Platform;
use super::plugins::Explorer;
use super::python;
use super::recorder::{Dlopen, Recorder};
use super::trace::{Action, Context, Role, Trace};
use crate::footprint::{self, Changes};
use crate::interpret::python::SharedImports;
use crate::loader::{self, Mode, ObjectId};
use crate::model::{PythonId, Target};

/// A target, with the results that its processes share.
pub struct Simulator {
    pub target: Target,
    loader: loader::Shared,
    edges: Edges,
    imports: IndexVec<PythonId, SharedImports>,
}

impl Simulator {
    /// Searches for names that start with `traced` are kept even when they succeed.
    pub fn new(target: Target, traced: Option<&str>) -> Self {
        let imports = target.pythons.iter().map(|_| SharedImports::default()).collect();
        Self { target, loader: loader::Shared::tracing(traced), edges: Edges::default(), imports }
    }

    /// The simulator for an edited copy of the target.
    pub fn after(&self, target: Target, changes: &Changes) -> Self {
        let imports = self.imports.iter().map(|shared| shared.after(changes)).collect();
        Self { target, loader: self.loader.after_edit(), edges: self.edges.after(changes), imports }
    }

    pub fn run(&self, entry: &Arc<Entry>) -> Trace {
        let (trace, footprint) = footprint::observe(|| self.perform(entry));
        footprint.note();
        Trace { footprint, ..trace }
    }

    fn perform(&self, entry: &Arc<Entry>) -> Trace {
        let Some((process, start)) = self.platform().start(entry) else {
            let (objects, loads, steps, assumptions, gaps, sources, footprint) = Default::default();
            let entry = entry.clone();
            return Trace { entry, system: None, objects, loads, steps, assumptions, gaps, sources, footprint };
        };
        // An interpreter is an entry point of its own.
        let is_tested = entry.subject == Subject::Process && !matches!(entry.host, Host::Python(_));
        let start_role = if is_tested { Role::Required } else { Role::Setup };
        let mut recorder = Recorder::new(process, start, Context::followed(start_role, Reliance::Full));
        if let Host::Python(python) = entry.host {
            recorder.python = Some(&self.target.pythons[python]);
        }
        if let (Host::Program(path), true) = (&entry.host, recorder.steps[0].failed()) {
            recorder.gaps.extend(python::started_by_package(self.platform(), path));
        }
        let mut explorer = Explorer::new(&self.edges);
        if let Host::Bare(Some(library)) = &entry.host {
            recorder.dlopen(Dlopen {
                action: Action::Open,
                context: Context::followed(Role::Setup, Reliance::Full),
                caller: ObjectId::PROGRAM,
                names: std::slice::from_ref(library),
                mode: Mode { global: true, ..Mode::default() },
                goes_on: true,
            });
        }
        match entry.host {
            Host::Python(python) => python::perform(self.platform(), &mut recorder, &mut explorer, python, entry),
            _ if is_tested => explorer.explore(&mut recorder, ObjectId::PROGRAM),
            _ => (0..entry.opens.len()).for_each(|index| explorer.open_alone(&mut recorder, entry, index)),
        }
        recorder.finish(entry.clone())
    }

    pub(super) fn platform(&self) -> Platform<'_> {
        Platform { target: &self.target, loader: &self.loader, imports: &self.imports }
    }
}
