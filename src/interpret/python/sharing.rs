//! Works out each package's import once, in a process of its own, and lets other processes take the result over.
//!
//! Taking it over makes the same loads again. If one of them has another result, or if the importer has changed anything
//! that the import read (`interference`), the package is run where it is imported instead.

use std::sync::Arc;

use super::calls::Arguments;
use super::heap::Author;
use super::loads::RTLD_NOW;
use super::machine::Interpreter;
use super::reads::{self, Reads};
use super::record::{Event, RecordedEvent, Request};
use super::snapshot::{Snapshot, StartupStage, State};
use super::value::{Symbol, Value, name};
use super::{PythonInstallation, blame, standard};
use crate::interpret::{Guard, HostProcess};

/// Whether a shared import is taken over even if its loads have other results in this process.
#[derive(Clone, Copy, PartialEq)]
enum Takeover {
    Always,
    IfLoadsAgree,
}

/// The state after `stage`, worked out on the first request. `None` in a cycle of imports.
fn snapshot(
    stage: StartupStage,
    host: &dyn HostProcess,
    python: &PythonInstallation,
) -> Option<Arc<Snapshot>> {
    python.shared.get(stage, || {
        let mut state = State::default();
        let reads =
            Reads::during(|| host.scratch(&mut |host| state = run_stage(stage, host, python)));
        state.freeze(reads)
    })
}

fn run_stage(
    stage: StartupStage,
    host: &mut dyn HostProcess,
    python: &PythonInstallation,
) -> State {
    let previous = match stage {
        StartupStage::Core => None,
        StartupStage::Module(name) if !standard::is_standard(&name) => Some(StartupStage::Site),
        _ => Some(StartupStage::Core),
    };
    let mut machine = Interpreter::at(previous, host, python);
    match stage {
        StartupStage::Core => drop(machine.start_up()),
        StartupStage::Site => machine.run_site(),
        StartupStage::Module(name) => {
            machine.subject = Some(name);
            machine.perform(Request::Import(name));
            blame::assign(&mut machine, &[Request::Import(name)]);
        }
    }
    machine.state
}

impl<'a> Interpreter<'a> {
    /// An interpreter that has come as far as `stage`.
    pub fn at(
        stage: Option<StartupStage>,
        host: &'a mut dyn HostProcess,
        python: &'a PythonInstallation<'a>,
    ) -> Self {
        let start = stage.and_then(|stage| snapshot(stage, host, python));
        let mut machine = Self::new(State::default(), host, python);
        if let Some(start) = start {
            machine.state.types = start.types.clone();
            machine.state.first_path = start.first_path.clone();
            machine.take_over(&start, Takeover::Always);
        }
        machine
    }

    fn run_site(&mut self) {
        if let Ok(site) = self.import(name!("site"))
            && let Ok(start) = self.attribute(site, name!("_start"))
        {
            drop(self.call(start, Arguments::default()));
        }
        self.state.first_path = self.sys_list(name!("path")).map(Arc::from);
    }

    /// A model of the standard library, which is the same in every process.
    pub fn import_shared_model(&mut self, name: Symbol) -> Option<Value> {
        if self.subject == Some(name) {
            return None;
        }
        let shared = snapshot(StartupStage::Module(name), self.host, self.python)?;
        let module = shared.peek(self.types.modules, name)?;
        self.take_over(&shared, Takeover::Always).then_some(module)
    }

    /// The package, if its shared import holds in this process, which finds it in `file`.
    pub fn import_shared_package(&mut self, name: Symbol, file: &str) -> Option<Value> {
        if self.subject == Some(name) || !reads::unnoted(|| self.imports_as_at_start()) {
            return None;
        }
        let shared = snapshot(StartupStage::Module(name), self.host, self.python)?;
        let module = shared.peek(self.types.modules, name)?;
        if !shared.has_run(file) || self.could_change(&shared) {
            return None;
        }
        if self.interferes_with(&shared) {
            // Its importers have other copies of it in their shared imports, which do not hold here either.
            self.heap.mark_altered(Author::of(&name));
            return None;
        }
        self.take_over(&shared, Takeover::IfLoadsAgree)
            .then_some(module)
    }

    /// Whether modules are found and loaded as in a new process. Folders appended to `sys.path` hide nothing.
    fn imports_as_at_start(&self) -> bool {
        let (Some(path), Some(first_path)) = (self.sys_list(name!("path")), &self.first_path)
        else {
            return false;
        };
        path.starts_with(first_path)
            && !self.has_changed_folder()
            && self.dlopen_flags() == RTLD_NOW
    }

    /// Whether the import could go differently here, because of what this process has done or is doing.
    fn could_change(&self, shared: &Snapshot) -> bool {
        self.is_running_a_module_of(shared) || self.would_treat_a_failure_otherwise(shared)
    }

    /// In a cycle, the import would see this process's half-run module.
    fn is_running_a_module_of(&self, shared: &Snapshot) -> bool {
        self.running.iter().any(|(module, _)| {
            shared.peek(self.types.modules, *module).is_some() || shared.failures.contains(module)
        })
    }

    /// A failure that was fatal there may be handled here, or be taken to succeed by the hypothesis.
    fn would_treat_a_failure_otherwise(&self, shared: &Snapshot) -> bool {
        let may_handle = !self.catchers.is_empty() || self.is_undecided();
        self.new_events(shared).any(|RecordedEvent { event, .. }| {
            (may_handle && event.is_fatal())
                || event
                    .miss()
                    .is_some_and(|lookup| self.hypothesis.succeeding.contains(&lookup))
        })
    }

    /// Without the events of the imports that this process has taken over already.
    fn new_events<'s>(&'s self, shared: &'s Snapshot) -> impl Iterator<Item = &'s RecordedEvent> {
        shared
            .events
            .iter()
            .filter(|recorded| !self.heap.has_linked(recorded.segment))
    }

    /// Makes the shared import's loads in this process and adopts its objects. Changes nothing if it returns false.
    fn take_over(&mut self, shared: &Snapshot, takeover: Takeover) -> bool {
        let mut events: Vec<RecordedEvent> = self.new_events(shared).cloned().collect();
        let unguarded = if self.is_undecided() {
            Guard::Undecided
        } else {
            Guard::None
        };
        let is_taken = self.host.attempt(&mut |host| {
            for recorded in &mut events {
                let agrees = replay(&mut recorded.event, host, unguarded);
                if !agrees && takeover == Takeover::IfLoadsAgree {
                    return false;
                }
            }
            true
        });
        if !is_taken {
            return false;
        }
        let state = &mut self.state;
        state.events.append(&mut events);
        state.heap.link(&shared.heap);
        state.modules_missed.extend(&shared.modules_missed);
        append_new(&mut state.failures, &shared.failures);
        append_new(&mut state.registrars, &shared.registrars);
        append_new(&mut state.compiled_packages, &shared.compiled_packages);
        true
    }
}

/// Repeats a load or a query in `host`, and says whether the result is the same. A load's event gets the new result,
/// and the guard `unguarded` if it had none.
fn replay(event: &mut Event, host: &mut dyn HostProcess, unguarded: Guard) -> bool {
    match event {
        Event::Load {
            load,
            ticket,
            guard,
            result,
        } => {
            let goes_on = *guard == Guard::None;
            let (new_ticket, loaded) = host.load(load, goes_on);
            *ticket = new_ticket;
            load.is_undecided |= unguarded == Guard::Undecided;
            if goes_on {
                *guard = unguarded;
            }
            let new_result = loaded.map(|loaded| loaded.path);
            let agrees = *result == new_result;
            *result = new_result;
            agrees
        }
        Event::Answer(query, answer) => host.ask(*query) == *answer,
        _ => true,
    }
}

/// Appends the names that `list` did not have before. Repeats within `names` stay, since failures are counted.
fn append_new(list: &mut Vec<Symbol>, names: &[Symbol]) {
    let old_length = list.len();
    for name in names {
        if !list[..old_length].contains(name) {
            list.push(*name);
        }
    }
}
