//! A module that is not there.
//!
//! A Python requirement that is not installed is `pip check`'s business, so its import raises only in code that expects
//! that. A module that should have come with the importing package is a fault, and is recorded.

use super::machine::{Eval, Exit, Interpreter, is_model};
use super::record::{Event, Lookup, UnfollowedKind};
use super::value::{Symbol, Value, name};
use crate::python::top_of;

fn not_found_message(name: Symbol) -> String {
    format!("No module named '{name}'")
}

impl Interpreter<'_> {
    /// The import of a module that surely is not in the folders of `path`.
    pub(super) fn absent(&mut self, name: Symbol, path: Option<Value>) -> Eval {
        if !self.should_be_packaged(name, path) {
            return self.fail_to_import(name);
        }
        let lookup = Lookup::Module(name);
        if self.hypothesis.lets_succeed(lookup) {
            return Ok(Value::Unknown);
        }
        self.record(Event::NotFound(lookup, self.site()));
        self.stumble(
            name!("ModuleNotFoundError"),
            &not_found_message(name),
            Some(lookup),
        )
    }

    /// The import of a standard module that this release lacks, and that no installed package supplies.
    pub(super) fn absent_from_release(&mut self, name: Symbol) -> Eval {
        if self.python.lacks_requirements {
            return self.fail_to_import(name);
        }
        let message = self.str(&not_found_message(name));
        let exception = self.exception(name!("ModuleNotFoundError"), message);
        self.set(exception, name!("name"), Value::Str(name));
        Err(self.raise(exception))
    }

    /// Raises `ModuleNotFoundError` if the code expects it.
    pub(super) fn fail_to_import(&mut self, name: Symbol) -> Eval {
        let message = self.str(&not_found_message(name));
        let result = self.fail(name!("ModuleNotFoundError"), message);
        if let Err(Exit::Raise(exception)) = result {
            self.set(exception, name!("name"), Value::Str(name));
        }
        result
    }

    pub(super) fn expects_missing_module(&self) -> bool {
        self.is_expected(self.builtin(name!("ModuleNotFoundError")))
    }

    /// Whether a module that has no file should have come with the code that imports it.
    /// If an extension of the package may have registered it, that cannot be told, and a gap says so.
    pub(super) fn should_be_packaged(&mut self, name: Symbol, path: Option<Value>) -> bool {
        let (package, last_name) = name.rsplit_once('.').unwrap_or(("", &name));
        if self.has_extension_for_other_python(path, last_name) {
            return true;
        }
        let top = top_of(&name);
        if !self.is_regular_package(package) || self.importer_name().map(top_of) != Some(top) {
            return false;
        }
        if !self.registrars.iter().any(|registrar| *registrar == top) {
            return true;
        }
        if !self.expects_missing_module() && !self.is_undecided() {
            self.gap(UnfollowedKind::FilelessModule(name));
        }
        false
    }

    /// For a module that was not found: whether the folders hold an extension of its name all the same.
    pub(super) fn has_extension_for_other_python(&self, path: Option<Value>, name: &str) -> bool {
        let Some((folders, _)) = path.and_then(|path| self.sequence(path)) else {
            return false;
        };
        folders
            .iter()
            .filter_map(|folder| folder.text())
            .flat_map(|folder| self.host.files().names_of(folder, name))
            .any(|file| file.ends_with(".so") && file.contains(".cpython-"))
    }

    fn is_regular_package(&self, name: &str) -> bool {
        match self.peek(self.types.modules, Symbol::from(name)) {
            Some(Value::Object(package)) => !self.is_namespace_package(package),
            _ => false,
        }
    }

    /// The innermost running module that is not a model.
    fn importer_name(&self) -> Option<&'static str> {
        let frame = self.frames().find(|frame| !is_model(frame.home.file))?;
        self.peek(frame.home.globals, name!("__name__"))?.text()
    }
}
