//! Starts the processes of a target.

use std::sync::Arc;

use index_vec::IndexVec;

use super::entry::{EntryPoint, Host, Purpose};
use super::recorder::Recorder;
use super::trace::{Context, Role};
use crate::catalog::Promised;
use crate::elf::{Elf, Libc};
use crate::interpret::python::SharedImports;
use crate::loader::{self, Backing, Outcome, Process};
use crate::model::{PythonId, Target};
use crate::python::Version;

/// A target, with what its processes share.
#[derive(Clone, Copy)]
pub struct SimulatorView<'t> {
    pub target: &'t Target,
    pub loader: &'t loader::Shared,
    pub imports: &'t IndexVec<PythonId, SharedImports>,
}

impl<'t> SimulatorView<'t> {
    /// An interpreter that has imported nothing.
    pub fn start_python(self, python: PythonId) -> Option<Recorder<'t>> {
        let (process, start) = self.start(&EntryPoint::import(python, &[]))?;
        let recorder = Recorder::new(
            process,
            start,
            Context::followed(Role::Setup, Purpose::EntryPoint),
        );
        Some(Recorder {
            python: Some(&self.target.pythons[python]),
            ..recorder
        })
    }

    pub fn start(self, entry: &EntryPoint) -> Option<(Process<'t>, Outcome)> {
        let target = self.target;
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
        let system = match real
            .as_ref()
            .and_then(|(_, elf, _)| elf.interpreter.as_ref())
        {
            Some(interpreter) => target.loaders().system(interpreter)?,
            None => target.loaders().usual_system(libc_of(target, entry))?,
        };
        let (path, elf, backing) = real.unwrap_or_else(|| match entry.host {
            Host::Python(python) => {
                let has = |name: &&str| {
                    target.machine.promise.is_some() || !target.binaries.named(name).is_empty()
                };
                let needed: Vec<&str> = ["libm.so.6", "libdl.so.2", "libpthread.so.0", "libc.so.6"]
                    .into_iter()
                    .filter(has)
                    .collect();
                stand_in(
                    "python",
                    &needed,
                    &["Py*", "_Py*", "PY_*"],
                    Some(target.pythons[python].version),
                )
            }
            _ => stand_in("program", &["libc.so.6"], &[], None),
        });
        Some(Process::start(
            target,
            self.loader,
            (system, entry.user(target).cloned().map(Arc::new)),
            (&path, elf, backing),
        ))
    }
}

/// The C library that the entry point's own files are built for.
fn libc_of(target: &Target, entry: &EntryPoint) -> Option<Libc> {
    let own = || {
        entry
            .opens
            .iter()
            .find_map(|open| target.tree.file(&open.path)?.elf()?.libc())
    };
    target
        .machine
        .promise
        .as_ref()
        .map(|baseline| baseline.libc)
        .or_else(own)
}

fn stand_in(
    name: &str,
    needed: &[&str],
    symbols: &[&str],
    python: Option<Version>,
) -> (String, Arc<Elf>, Backing) {
    let elf = Elf {
        needed: needed.iter().map(|name| (*name).into()).collect(),
        ..Elf::default()
    };
    let promised = Promised {
        symbols: symbols.iter().copied().collect(),
        python,
        ..Promised::default()
    };
    (
        format!("(system)/{name}"),
        Arc::new(elf),
        Backing::Promised(Arc::new(promised)),
    )
}
