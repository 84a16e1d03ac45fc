//! A module that is not there.
//!
//! Its import fails for certain only where nothing that is not known could supply it: a requirement that was not
//! fetched, an import hook, or an extension that registers modules. Otherwise it raises only in code that expects that.

use super::machine::{Eval, Exit, Interpreter, is_model};
use super::record::{Lookup, UnfollowedKind};
use super::value::{Ref, Symbol, Value, name};
use crate::python::top_of;

fn not_found_message(name: Symbol) -> String {
    format!("No module named '{name}'")
}

impl Interpreter<'_> {
    /// The import of a module that surely is not in the folders of `path`.
    pub(super) fn absent(&mut self, name: Symbol, path: Option<Value>) -> Eval {
        if self.should_be_packaged(name, path) {
            return self.lack_module(Lookup::Module(name), name);
        }
        if self.may_be_supplied(name) {
            return self.fail_to_import(name);
        }
        self.lack_module(Lookup::Requirement(name), name)
    }

    pub(super) fn lack_module(&mut self, lookup: Lookup, name: Symbol) -> Eval {
        self.lack(
            lookup,
            name!("ModuleNotFoundError"),
            &not_found_message(name),
        )
    }

    /// Whether a module that has no file may be importable all the same.
    pub(super) fn may_be_supplied(&self, name: Symbol) -> bool {
        let top = top_of(&name);
        self.python.lacks_requirements || self.registrars.iter().any(|registrar| *registrar == top)
    }

    /// The import of a module for which a hook or a folder that is not known was asked.
    pub(super) fn unfound(&mut self, name: Symbol) -> Eval {
        let is_needed = !self.expects_missing_module() && !self.is_undecided() && !self.is_guess;
        if is_needed && !self.python.lacks_requirements {
            self.gap(UnfollowedKind::UnfoundModule(name));
        }
        self.fail_to_import(name)
    }

    /// Raises `ModuleNotFoundError` if the code expects it.
    pub(super) fn fail_to_import(&mut self, name: Symbol) -> Eval {
        let message = self.str(&not_found_message(name));
        let result = self.fail(name!("ModuleNotFoundError"), message);
        if let Err(Exit::Raise(exception)) = result {
            self.set(exception, name!("name"), Value::Str(name));
            self.set(exception, name!(".is_doubtful"), Value::None);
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

    /// The lookup of a name that a module surely lacks. `None` where the module may yet get it: it is still running,
    /// compiled code may add to it, or a module of that name lies in its folder.
    pub(super) fn absent_name(&mut self, module: Value, name: Symbol) -> Option<Lookup> {
        let table = module.object().filter(|_| self.is_module(module))?;
        let module_name = Symbol::from(self.peek(table, name!("__name__"))?.whole_text()?);
        let is_of_target = self.is_namespace_package(table)
            || self
                .peek(table, name!("__file__"))
                .is_some_and(|file| file.text().is_some());
        let path = self.peek(table, name!("__path__"));
        let is_compiled = self
            .compiled_packages
            .contains(&top_of(&module_name).into());
        let may_get_it = self.is_running(module_name)
            || (is_compiled && !self.has_lost_its_init(table, path))
            || (self.python.lacks_requirements && path.is_some())
            || self.has_file_named(path, &name);
        if !is_of_target || may_get_it {
            return None;
        }
        Some(Lookup::Name(module_name, name))
    }

    /// A folder of stubs alone stands for a module that compiled code makes.
    fn has_lost_its_init(&self, module: Ref, path: Option<Value>) -> bool {
        let (folders, _) = path
            .and_then(|path| self.sequence(path))
            .unwrap_or_default();
        let mut files = folders
            .iter()
            .filter_map(|folder| folder.whole_text())
            .flat_map(|folder| self.host.files().names(folder));
        self.is_namespace_package(module) && files.any(|file| file.ends_with(".py"))
    }

    pub(super) fn is_running(&self, module: Symbol) -> bool {
        self.running.iter().any(|(running, _)| *running == module)
    }

    fn has_file_named(&self, path: Option<Value>, name: &str) -> bool {
        let Some((folders, _)) = path.and_then(|path| self.sequence(path)) else {
            return false;
        };
        let known: Vec<&str> = folders
            .iter()
            .filter_map(|folder| folder.whole_text())
            .collect();
        known.len() < folders.len()
            || self
                .python
                .locate(self.host.files(), &known, name)
                .is_some()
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
