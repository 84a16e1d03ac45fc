//! Works out each package's import once, in a process of its own, and lets other processes take the result over.
//!
//! Taking it over makes the same loads again. If one comes out otherwise, or the importer has changed anything that the
//! import has read, the package is run where it is imported.

use std::sync::Arc;

use super::loads::RTLD_NOW;
use super::machine::{EVERY_VARIABLE, Interpreter};
use super::record::{Event, Request};
use super::snapshot::{Snapshot, Stage, State};
use super::value::{Symbol, Value, name};
use super::{PythonInstallation, blame, standard};
use crate::interpret::{Guard, HostProcess};

fn snapshot(
    stage: Stage,
    host: &dyn HostProcess,
    python: &PythonInstallation,
) -> Option<Arc<Snapshot>> {
    python.shared.get(stage, || {
        let mut state = State::default();
        host.scratch(&mut |host| {
            let before = match stage {
                Stage::Core => None,
                Stage::Module(name) if !standard::is_standard(&name) => Some(Stage::Site),
                _ => Some(Stage::Core),
            };
            let mut machine = Interpreter::at(before, host, python);
            match stage {
                Stage::Core => drop(machine.start_up()),
                Stage::Site => machine.run_site(),
                Stage::Module(name) => {
                    machine.subject = Some(name);
                    machine.perform(Request::Import(name));
                    blame::assign(&mut machine, &[Request::Import(name)]);
                }
            }
            state = machine.state;
        });
        let State {
            heap,
            types,
            events,
            variables_read,
            modules_missed,
            failures,
            registrars,
            first_path,
        } = state;
        let core = [
            types.builtins,
            types.sys,
            types.none,
            types.function,
            types.method,
            types.generator,
        ];
        let heap = heap.freeze(core.map(Value::from));
        Snapshot {
            heap,
            types,
            events,
            variables_read,
            modules_missed,
            failures,
            registrars,
            first_path,
        }
    })
}

impl<'a> Interpreter<'a> {
    /// An interpreter that has come as far as `stage`.
    pub fn at(
        stage: Option<Stage>,
        host: &'a mut dyn HostProcess,
        python: &'a PythonInstallation<'a>,
    ) -> Self {
        let start = stage.and_then(|stage| snapshot(stage, host, python));
        let mut machine = Self::new(State::default(), host, python);
        if let Some(start) = start {
            (machine.state.types, machine.state.first_path) =
                (start.types.clone(), start.first_path.clone());
            machine.take_over(&start, false);
        }
        machine
    }

    fn run_site(&mut self) {
        if let Ok(site) = self.import(name!("site")) {
            drop(
                self.attribute(site, name!("_start"))
                    .and_then(|start| self.call(start, Default::default())),
            );
        }
        let path = self
            .peek(self.types.sys, name!("path"))
            .and_then(|path| self.sequence(path));
        self.state.first_path = path.map(|(items, _)| items.into());
    }

    /// The module, if the shared import of it holds here. `file` is where this process finds it.
    pub fn import_shared(&mut self, name: Symbol, file: Option<&str>) -> Option<Value> {
        let is_model = file.is_none();
        if self.subject == Some(name) || !(is_model || self.is_as_at_start()) {
            return None;
        }
        let theirs = snapshot(Stage::Module(name), self.host, self.python)?;
        let module = theirs
            .heap
            .get(self.types.modules)
            .table()?
            .get(name)?
            .value;
        let first_source = theirs
            .events
            .iter()
            .any(|(_, own)| matches!(own, Event::Source(source) if Some(source.as_str()) == file));
        (is_model || (first_source && self.is_independent(&theirs)))
            .then(|| self.take_over(&theirs, !is_model))?
            .then_some(module)
    }

    /// Whether modules are found and loaded as they would be in a new process. Folders added last hide nothing.
    fn is_as_at_start(&self) -> bool {
        let path = self
            .peek(self.types.sys, name!("path"))
            .and_then(|path| self.sequence(path));
        path.zip(self.first_path.as_ref())
            .is_some_and(|((now, _), first)| now.starts_with(first))
            && self.dlopen_flags() == RTLD_NOW
    }

    /// Whether nothing that this process has done could have changed the other import.
    fn is_independent(&self, theirs: &Snapshot) -> bool {
        let their = |table, name: Symbol| {
            theirs
                .heap
                .get(table)
                .table()
                .and_then(|own| own.get(name))
                .map(|own| own.value)
        };
        let (modules, environ) = (self.types.modules, self.types.environ);
        let new = || {
            theirs
                .events
                .iter()
                .filter(|(segment, _)| !self.heap.has_linked(*segment))
                .map(|(_, event)| event)
        };
        let set_here = self
            .heap
            .get(environ)
            .table()
            .into_iter()
            .flat_map(|table| table.entries.values());
        let set_here =
            set_here.filter_map(|entry| Some((Symbol::from(entry.key.text()?), entry.value)));
        let has_read = |name| {
            [name, EVERY_VARIABLE.into()]
                .iter()
                .any(|own| theirs.variables_read.contains(own))
        };
        let may_handle = !self.catchers.is_empty() || self.is_undecided();
        !(self.running.iter().any(|(running, _)| {
            their(modules, *running).is_some() || theirs.failures.contains(running)
        }) || theirs
            .modules_missed
            .iter()
            .any(|name| self.peek(modules, *name).is_some() && their(modules, *name).is_none())
            || set_here
                .filter(|(name, _)| has_read(*name))
                .any(|(name, own)| Some(own) != their(environ, name))
            || new().any(|event| {
                (may_handle && event.is_fatal())
                    || event
                        .miss()
                        .is_some_and(|own| self.hypothesis.these.contains(&own))
            }))
    }

    /// Makes the other import's loads here. Where it `must_agree` and one comes out otherwise, nothing is taken over.
    fn take_over(&mut self, theirs: &Snapshot, must_agree: bool) -> bool {
        let new = theirs
            .events
            .iter()
            .filter(|(segment, _)| !self.state.heap.has_linked(*segment));
        let (mut events, is_undecided): (Vec<_>, _) = (new.cloned().collect(), self.is_undecided());
        let mut repeat = |host: &mut dyn HostProcess| {
            let mut agrees = |event: &mut Event| match event {
                Event::Load {
                    load,
                    ticket,
                    guard,
                    result,
                } => {
                    let now;
                    (*ticket, now) = host.load(load, *guard == Guard::None);
                    *guard = if is_undecided && *guard == Guard::None {
                        Guard::Undecided
                    } else {
                        *guard
                    };
                    let now = now.map(|loaded| loaded.path);
                    std::mem::replace(result, now) == now
                }
                Event::Answer(query, answer) => host.ask(*query) == *answer,
                _ => true,
            };
            events
                .iter_mut()
                .all(|(_, event)| agrees(event) || !must_agree)
        };
        if !self.host.attempt(&mut repeat) {
            return false;
        }
        let state = &mut self.state;
        state.events.append(&mut events);
        state.heap.link(&theirs.heap);
        state.variables_read.extend(&theirs.variables_read);
        state.modules_missed.extend(&theirs.modules_missed);
        state.failures.extend(
            theirs
                .failures
                .iter()
                .filter(|own| !state.failures.contains(own))
                .collect::<Vec<_>>(),
        );
        state.registrars.extend(
            theirs
                .registrars
                .iter()
                .filter(|own| !state.registrars.contains(own))
                .collect::<Vec<_>>(),
        );
        true
    }
}
