//! One interpreter, from its start.

use super::calls::Arguments;
use super::machine::{Exit, IMPORT_STEPS, Interpreter};
use super::record::{Event, Request, Unfollowed, UnfollowedKind};
use super::snapshot::{Stage, State};
use super::value::{Object, Symbol, Value};
use super::{PythonInstallation, blame};
use crate::interpret::{HostProcess, Site};

/// Cheap to clone, for following several imports from the same point.
#[derive(Clone)]
pub struct Session {
    state: State,
    done: Vec<Request>,
}

impl Session {
    pub fn start(host: &mut dyn HostProcess, python: &PythonInstallation) -> Self {
        Self {
            state: Interpreter::at(Some(Stage::Site), host, python).state,
            done: Vec::new(),
        }
    }

    pub fn import(
        &mut self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        module: &str,
    ) {
        self.perform(host, python, Request::Import(module.into()));
    }

    pub fn import_from(
        &mut self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        package: &str,
        name: &str,
    ) {
        self.perform(host, python, Request::From(package.into(), name.into()));
    }

    pub fn call(
        &mut self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        module: &str,
        function: &str,
    ) {
        self.perform(host, python, Request::Call(module.into(), function.into()));
    }

    fn perform(
        &mut self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        action: Request,
    ) {
        let mut machine = Interpreter::new(std::mem::take(&mut self.state), host, python);
        self.done.push(action);
        machine.perform(action);
        blame::assign(&mut machine, &self.done);
        self.state = machine.state;
    }

    /// The functions that a module defines itself and that take no arguments.
    pub fn plain_functions(&self, module: &str) -> Vec<&'static str> {
        let heap = &self.state.heap;
        let module = heap
            .get(self.state.types.modules)
            .table()
            .and_then(|all| all.get(Symbol::from(module))?.value.object());
        let is_plain = |value: Value| match value.object().map(|own| heap.get(own)) {
            Some(Object::Function(own)) => {
                Some(own.home.globals) == module
                    && own
                        .code
                        .parameters
                        .iter()
                        .all(|(_, default)| default.is_some())
            }
            _ => false,
        };
        let entries = module
            .and_then(|own| heap.get(own).table())
            .into_iter()
            .flat_map(|table| table.entries.values());
        entries
            .filter(|entry| is_plain(entry.value))
            .filter_map(|entry| entry.key.text())
            .collect()
    }

    /// The known folders of `sys.path`, as start-up has left it.
    pub fn first_path(&self) -> impl Iterator<Item = &'static str> {
        self.state
            .first_path
            .iter()
            .flat_map(|path| path.iter())
            .filter_map(|folder| folder.whole_text())
    }

    /// What the code has set this variable to for the programs that it starts. The inner `None` is not known.
    pub fn given_to_children(&self, variable: &str) -> Option<Option<String>> {
        let table = self.state.heap.get(self.state.types.environ).table()?;
        // The models of `os` and `subprocess` keep what an `env` argument holds under a name that no variable can have.
        let entry = table
            .get(Symbol::from(&format!("={variable}")))
            .or_else(|| table.get(Symbol::from(variable)))?;
        (entry.value != Value::None).then(|| entry.value.whole_text().map(str::to_owned))
    }

    /// All that has happened, in order.
    pub fn events(&self) -> impl ExactSizeIterator<Item = &Event> + Clone {
        self.state.events.iter().map(|(_, event)| event)
    }
}

impl Interpreter<'_> {
    pub fn perform(&mut self, action: Request) {
        let result = match action {
            Request::Import(module) => self.import(module),
            Request::From(package, name) => self
                .import(package)
                .and_then(|own| self.member(own, package, name)),
            Request::Call(module, function) => {
                match self
                    .import(module)
                    .map(|own| self.peek(own.object()?, function))
                {
                    Ok(function) => {
                        self.call(function.unwrap_or(Value::Inert), Arguments::default())
                    }
                    Err(exit) => Err(exit),
                }
            }
        };
        match result {
            Err(Exit::Raise(exception)) => drop(self.settle(exception)),
            Err(Exit::Halt) if self.steps < IMPORT_STEPS => {}
            Err(Exit::Halt | Exit::Abandon) => {
                let last = self.events.iter().rev().find_map(|(_, own)| {
                    if let Event::Source(file) = own {
                        Some(*file)
                    } else {
                        None
                    }
                });
                let site = Site {
                    file: last.unwrap_or_default(),
                    line: 0,
                };
                self.record(Event::Gap(Unfollowed {
                    site,
                    kind: UnfollowedKind::TooMuchCode,
                }));
            }
            Ok(_) => {}
        }
    }
}
