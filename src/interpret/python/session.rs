//! The way in for the simulation: one Python process, to which imports and calls are given one after the other.

use super::calls::Arguments;
use super::machine::{Eval, Exit, IMPORT_STEPS, Interpreter};
use super::module_objects::module_frame;
use super::record::{Event, Request, Unfollowed, UnfollowedKind};
use super::snapshot::{StartupStage, State};
use super::value::{HeapObject, Ref, Symbol, Value, name};
use super::{PythonInstallation, blame};
use crate::interpret::{HostProcess, Site};

/// Cheap to clone, for following several imports from the same point.
#[derive(Clone)]
pub struct Session {
    state: State,
    /// All requests so far, which `blame` follows again.
    done: Vec<Request>,
}

impl Session {
    pub fn start(host: &mut dyn HostProcess, python: &PythonInstallation) -> Self {
        Self {
            state: Interpreter::at(Some(StartupStage::Site), host, python).state,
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

    /// Runs statements as `python -c` does.
    pub fn run(&mut self, host: &mut dyn HostProcess, python: &PythonInstallation, source: &str) {
        self.perform(host, python, Request::Run(source.into()));
    }

    /// The same, for a caller that reads no crash after the first [`Event::MayExit`]: those get no blame.
    pub fn run_while_certain(
        &mut self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        source: &str,
    ) {
        let first = self.state.events.len();
        let mut machine = self.follow(host, python, Request::Run(source.into()));
        let events = machine.events[first..].iter();
        let certain = events.take_while(|recorded| !matches!(recorded.event, Event::MayExit));
        let end = first + certain.count();
        blame::assign_before(&mut machine, &self.done, end);
        self.state = machine.state;
    }

    /// The modules of its own package that a module's `__getattr__` would import in vain, with the importing line.
    pub fn lazy_absences(
        &self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        module: &str,
    ) -> Vec<(Symbol, Site)> {
        match self.module(module) {
            Some(module) => {
                Interpreter::new(self.state.clone(), host, python).lazy_absences(module)
            }
            None => Vec::new(),
        }
    }

    fn perform(
        &mut self,
        host: &mut dyn HostProcess,
        python: &PythonInstallation,
        request: Request,
    ) {
        let mut machine = self.follow(host, python, request);
        blame::assign(&mut machine, &self.done);
        self.state = machine.state;
    }

    /// The interpreter has this session's state, which the caller must put back.
    fn follow<'a>(
        &mut self,
        host: &'a mut dyn HostProcess,
        python: &'a PythonInstallation<'a>,
        request: Request,
    ) -> Interpreter<'a> {
        let mut machine = Interpreter::new(std::mem::take(&mut self.state), host, python);
        self.done.push(request);
        machine.perform(request);
        machine
    }

    /// The functions that a module defines itself and that can be called without arguments.
    pub fn plain_functions(&self, module: &str) -> Vec<&'static str> {
        let Some(module) = self.module(module) else {
            return Vec::new();
        };
        let Some(globals) = self.state.heap.get(module).table() else {
            return Vec::new();
        };
        globals
            .entries
            .values()
            .filter(|entry| self.is_plain_function(entry.value, module))
            .filter_map(|entry| entry.key.text())
            .collect()
    }

    pub fn has_imported(&self, module: &str) -> bool {
        self.module(module).is_some()
    }

    fn module(&self, name: &str) -> Option<Ref> {
        let modules = self.state.heap.get(self.state.types.modules).table()?;
        modules.get(Symbol::from(name))?.value.object()
    }

    fn is_plain_function(&self, value: Value, module: Ref) -> bool {
        let Some(HeapObject::Function(function)) =
            value.object().map(|place| self.state.heap.get(place))
        else {
            return false;
        };
        let parameters = &function.code.parameters;
        function.home.globals == module && parameters.iter().all(|(_, default)| default.is_some())
    }

    /// The known folders of `sys.path`, as start-up has left it.
    pub fn first_path(&self) -> impl Iterator<Item = &'static str> {
        self.state
            .first_path
            .iter()
            .flat_map(|path| path.iter())
            .filter_map(|folder| folder.whole_text())
    }

    /// What the code has set this variable to for the programs that it starts.
    /// `None` if it has not set it, and `Some(None)` if the value is not known.
    pub fn given_to_children(&self, variable: &str) -> Option<Option<String>> {
        let table = self.state.heap.get(self.state.types.environ).table()?;
        // The models of `os` and `subprocess` keep what an `env` argument holds under a name that no variable can have.
        let entry = table
            .get(Symbol::from(&format!("={variable}")))
            .or_else(|| table.get(Symbol::from(variable)))?;
        if entry.value == Value::None {
            return None;
        }
        Some(entry.value.whole_text().map(str::to_owned))
    }

    /// All that has happened, in order.
    pub fn events(&self) -> impl ExactSizeIterator<Item = &Event> + Clone {
        self.state.events.iter().map(|recorded| &recorded.event)
    }
}

impl Interpreter<'_> {
    /// Follows a request, and records it if an exception or a limit ends it.
    pub fn perform(&mut self, request: Request) {
        match self.follow_request(request) {
            Ok(_) => {}
            Err(Exit::Raise(exception)) => drop(self.settle(exception)),
            // Within the limit, the code has exited, or a rerun has reached the statement that it was to stop at.
            Err(Exit::Halt) if self.steps < IMPORT_STEPS => {}
            Err(Exit::Halt | Exit::Abandon) => {
                let file = self.last_source().unwrap_or_default();
                self.record(Event::Gap(Unfollowed {
                    site: Site { file, line: 0 },
                    kind: UnfollowedKind::TooMuchCode,
                }));
            }
        }
    }

    fn follow_request(&mut self, request: Request) -> Eval {
        match request {
            Request::Import(module) => self.import(module),
            Request::From(package, name) => {
                let source = self.import(package)?;
                self.member(source, package, name)
            }
            Request::Call(module, name) => {
                let module = self.import(module)?.object();
                let function = module.and_then(|module| self.peek(module, name));
                self.call(function.unwrap_or(Value::Inert), Arguments::default())
            }
            Request::Run(source) => self.run_statements(source),
        }
    }

    fn run_statements(&mut self, source: Symbol) -> Eval {
        let Ok(code) = crate::python::parse(&source) else {
            self.gap(UnfollowedKind::Unreadable("it is not Python 3".to_owned()));
            return Ok(Value::Unknown);
        };
        let module = self.instance(self.types.module, None);
        self.set(module, name!("__name__"), Value::Str(name!("__main__")));
        self.module_body(
            name!("__main__"),
            module_frame(module, name!("<string>")),
            &code.body,
        )?;
        Ok(Value::None)
    }

    fn last_source(&self) -> Option<Symbol> {
        self.events
            .iter()
            .rev()
            .find_map(|recorded| match recorded.event {
                Event::Source(file) => Some(file),
                _ => None,
            })
    }
}
