//! Starts the processes of a target.

use std::sync::Arc;

use index_vec::IndexVec;

use super::entry::{EntryPoint, Host, Purpose};
use super::recorder::Recorder;
use super::trace::{Context, Role};
use crate::catalog::Promised;
use crate::elf::{Elf, Libc};
use crate::interpret::python::SharedImports;
use crate::loader::{self, Backing, MainProgram, Outcome, Process};
use crate::model::{PythonId, Target};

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
        let context = Context::followed(Role::Setup, Purpose::EntryPoint);
        let mut recorder = Recorder::new(process, start, context);
        recorder.python = Some(&self.target.pythons[python]);
        Some(recorder)
    }

    /// Loads the entry point's host. `None` where the target has no loader for it.
    pub fn start(self, entry: &EntryPoint) -> Option<(Process<'t>, Outcome)> {
        let target = self.target;
        let installed = installed(target, &entry.host);
        let interpreter = installed
            .as_ref()
            .and_then(|program| program.elf.interpreter.as_ref());
        let system = match interpreter {
            Some(interpreter) => target.loaders().system(interpreter)?,
            None => target.loaders().usual_system(libc_of(target, entry))?,
        };
        let program = installed.unwrap_or_else(|| stand_in_for(target, &entry.host));
        Some(Process::start(
            target,
            self.loader,
            system,
            entry.user(target).cloned().map(Arc::new),
            program,
        ))
    }
}

/// The C library that the wheels are tagged for, or else the one that the entry point's files are built for.
fn libc_of(target: &Target, entry: &EntryPoint) -> Option<Libc> {
    if let Some(promise) = &target.machine.promise {
        return Some(promise.libc);
    }
    entry
        .opens
        .iter()
        .find_map(|open| target.tree.file(&open.path)?.elf()?.libc())
}

fn installed(target: &Target, host: &Host) -> Option<MainProgram> {
    let path = match host {
        Host::Program(path) => &**path,
        Host::Python(python) => target.pythons[*python].executable.as_deref()?,
        Host::Bare(_) => return None,
    };
    let found = target.tree.resolve(path).ok()?;
    let file = found.node.file()?;
    Some(MainProgram {
        elf: file.elf()?.clone(),
        backing: Backing::File(file.clone()),
        path: found.path,
    })
}

/// For a host that has no file: a Python that exports the C API, or a program that needs only the C library.
fn stand_in_for(target: &Target, host: &Host) -> MainProgram {
    let Host::Python(python) = host else {
        return stand_in("program", &["libc.so.6"], Promised::default());
    };
    let mut needed = vec!["libm.so.6", "libdl.so.2", "libpthread.so.0", "libc.so.6"];
    if target.machine.promise.is_none() {
        needed.retain(|name| !target.binaries.named(name).is_empty());
    }
    let exports = Promised {
        symbols: ["Py*", "_Py*", "PY_*"].into_iter().collect(),
        python: Some(target.pythons[*python].version),
        ..Promised::default()
    };
    stand_in("python", &needed, exports)
}

fn stand_in(name: &str, needed: &[&str], exports: Promised) -> MainProgram {
    let elf = Elf {
        needed: needed.iter().map(|name| (*name).into()).collect(),
        ..Elf::default()
    };
    MainProgram {
        path: format!("(system)/{name}"),
        elf: Arc::new(elf),
        backing: Backing::Promised(Arc::new(exports)),
    }
}
