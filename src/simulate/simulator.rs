//! Performs one entry point.

use std::sync::Arc;

use index_vec::IndexVec;

use super::edges::Edges;
use super::entry::{Entry, Host, Subject};
use super::plugins::Explorer;
use super::python;
use super::recorder::{Dlopen, Recorder};
use super::trace::{Action, Context, Reliance, Role, Trace};
use crate::catalog::Promised;
use crate::elf::{Elf, Libc};
use crate::footprint::{self, Changes};
use crate::loader::{self, Backing, Mode, ObjectId, Outcome, Process};
use crate::interpret::python::SharedImports;
use crate::model::{PythonId, Target};
use crate::python::Version;

/// A target, with the results that its processes share.
pub struct Simulator {
    pub target: Target,
    loader: loader::Shared,
    edges: Edges,
    pub(super) imports: IndexVec<PythonId, SharedImports>,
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
        let Some((process, start)) = self.start(entry) else {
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
            Host::Python(python) => python::perform(self, &mut recorder, &mut explorer, python, entry),
            _ if is_tested => explorer.explore(&mut recorder, ObjectId::PROGRAM),
            _ => (0..entry.opens.len()).for_each(|index| explorer.open_alone(&mut recorder, entry, index)),
        }
        recorder.finish(entry.clone())
    }

    /// An interpreter that has imported nothing.
    pub(super) fn start_python(&self, python: PythonId) -> Option<Recorder<'_>> {
        let (process, start) = self.start(&Entry::import(python, &[]))?;
        let recorder = Recorder::new(process, start, Context::followed(Role::Setup, Reliance::Full));
        Some(Recorder { python: Some(&self.target.pythons[python]), ..recorder })
    }

    fn start(&self, entry: &Entry) -> Option<(Process<'_>, Outcome)> {
        let target = &self.target;
        let path = match &entry.host {
            Host::Program(path) => Some(&**path),
            Host::Python(python) => target.pythons[*python].executable.as_deref(),
            Host::Bare(_) => None,
        };
        let real = path.and_then(|path| {
            let found = target.tree.resolve(path).ok()?;
            let file = found.node.file()?;
            Some((found.path, file.elf()?.clone(), Backing::File(file.clone())))
        });
        let system = match real.as_ref().and_then(|(_, elf, _)| elf.interpreter.as_ref()) {
            Some(interpreter) => target.system(interpreter)?,
            None => target.usual_system(libc_of(target, entry))?,
        };
        let (path, elf, backing) = real.unwrap_or_else(|| match entry.host {
            Host::Python(python) => {
                let has = |name: &&str| target.baseline.is_some() || !target.binaries.named(name).is_empty();
                let needed: Vec<&str> =
                    ["libm.so.6", "libdl.so.2", "libpthread.so.0", "libc.so.6"].into_iter().filter(has).collect();
                stand_in("python", &needed, &["Py*", "_Py*", "PY_*"], Some(target.pythons[python].version))
            }
            _ => stand_in("program", &["libc.so.6"], &[], None),
        });
        Some(Process::start(target, &self.loader, system, (&path, elf, backing)))
    }
}

/// The C library that the entry point's own files are built for.
fn libc_of(target: &Target, entry: &Entry) -> Option<Libc> {
    let own = || entry.opens.iter().find_map(|open| target.tree.file(&open.path)?.elf()?.libc());
    target.baseline.as_ref().map(|baseline| baseline.libc).or_else(own)
}

fn stand_in(name: &str, needed: &[&str], symbols: &[&str], python: Option<Version>) -> (String, Arc<Elf>, Backing) {
    let elf = Elf { needed: needed.iter().map(|name| (*name).into()).collect(), ..Elf::default() };
    let promised = Promised { symbols: symbols.iter().copied().collect(), python, ..Promised::default() };
    (format!("(system)/{name}"), Arc::new(elf), Backing::Promised(Arc::new(promised)))
}
