//! `import name`: decides whether a module comes from a model, a stand-in, a shared import or its file.

use super::branches::Flow;
use super::calls::Arguments;
use super::finders::ModuleSearch;
use super::heap::Author;
use super::installation::{Location, Treatment};
use super::machine::{Eval, Interpreter, is_model};
use super::record::Lookup;
use super::standard;
use super::value::{HOLE, Ref, Symbol, TypeFamily, Value, name};
use crate::base::limits;
use crate::catalog::StandsIn;
use crate::python::top_of;

/// The modules through which code can load something.
const LOADERS: [&str; 5] = ["ctypes", "cffi", "_cffi_backend", "importlib", "pkgutil"];

pub fn absolute_name(package: &str, level: usize, module: &str) -> Symbol {
    crate::python::absolute_name(package, level, module).into()
}

/// What to do about a module that is not there.
#[derive(Clone, Copy, PartialEq)]
enum IfAbsent {
    Fail,
    GiveNone,
}

impl Interpreter<'_> {
    /// Imports a dotted name with its packages, and returns the module itself.
    pub fn import(&mut self, name: Symbol) -> Eval {
        if LOADERS.contains(&top_of(&name)) {
            self.mark_as_able_to_load();
        }
        match self.peek(self.types.modules, name) {
            Some(Value::None) => return self.fail(name!("ModuleNotFoundError"), Value::Str(name)),
            Some(module) if self.must_fail_again(module) => {
                self.remove(self.types.modules, name.into());
            }
            Some(module) => return Ok(module),
            None => {}
        }
        if name == "_host" && is_model(self.frame.home.file) {
            return Ok(Value::Native(TypeFamily::HostModule, name));
        }
        if name.is_empty() || name.contains(HOLE) || name.len() > limits::PATH {
            return Ok(Value::Unknown);
        }
        Ok(self
            .import_detached(name, IfAbsent::Fail)?
            .unwrap_or_default())
    }

    pub fn import_if_there(&mut self, name: Symbol) -> Eval<Option<Value>> {
        self.import_detached(name, IfAbsent::GiveNone)
    }

    /// For an import that a compiled module may or may not make.
    pub fn import_perhaps(&mut self, name: Symbol) -> Eval<()> {
        self.maybe(|machine| machine.import_if_there(name).map(|_| Flow::Next))?;
        Ok(())
    }

    /// Runs `work` so that its writes are never undone: a module stays imported on both sides of a condition.
    pub fn detached<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let regions = std::mem::take(&mut self.regions);
        let journal = std::mem::take(&mut self.journal);
        let is_guess = std::mem::take(&mut self.is_guess);
        self.outer_regions += regions.len();
        let result = work(self);
        self.leave(0);
        self.outer_regions -= regions.len();
        self.regions = regions;
        self.journal = journal;
        self.is_guess = is_guess;
        result
    }

    /// Undecided code in a module with this mark is not cut short, since it may load a library.
    fn mark_as_able_to_load(&mut self) {
        let home = self.frame.home;
        if home.globals != Ref::default() && !self.can_load(home) {
            self.detached(|machine| machine.set(home.globals, name!(".can_load"), Value::None));
        }
    }

    fn import_detached(&mut self, name: Symbol, if_absent: IfAbsent) -> Eval<Option<Value>> {
        let importer = std::mem::replace(&mut self.heap.author, Author::of(&name));
        let module =
            self.detached(|machine| machine.deeper(|machine| machine.import_anew(name, if_absent)));
        self.heap.author = importer;
        module
    }

    fn import_anew(&mut self, name: Symbol, if_absent: IfAbsent) -> Eval<Option<Value>> {
        let (parent, last_name) = match name.rsplit_once('.') {
            Some((package, last_name)) => (Some(self.import(package.into())?), last_name),
            None => (None, name.as_str()),
        };
        // Its package may have imported it.
        if let Some(module) = self.peek(self.types.modules, name) {
            return Ok(Some(module));
        }
        let module = if !standard::is_in_release(&name, self.python.version) {
            self.import_installed(name, last_name, parent, if_absent)?
        } else if if_absent == IfAbsent::Fail
            && let Some(lacking) = self.lacking_standard_module(name)
            && !self.may_come_from_hook(top_of(&name).into())?
        {
            self.import_cut_away(name, last_name, parent, lacking)?
        } else if if_absent == IfAbsent::Fail || standard::is_modelled(&name) {
            Some(self.import_standard(name)?)
        } else {
            None
        };
        if let Some(module) = module
            && module.is_known()
            && let Some(Value::Object(parent)) = parent
        {
            self.is_guess = false;
            self.set(parent, last_name.into(), module);
        }
        Ok(module)
    }

    /// The import of a standard module that the installation lacks, or that needs the one which it does: `lacking`.
    fn import_cut_away(
        &mut self,
        name: Symbol,
        last_name: &str,
        parent: Option<Value>,
        lacking: Symbol,
    ) -> Eval<Option<Value>> {
        // A package may bring a module that a distribution has split off.
        if lacking == name
            && let Some(module) =
                self.import_installed(name, last_name, parent, IfAbsent::GiveNone)?
        {
            return Ok(Some(module));
        }
        self.lack_module(Lookup::Requirement(lacking), lacking)
            .map(Some)
    }

    fn import_installed(
        &mut self,
        name: Symbol,
        last_name: &str,
        parent: Option<Value>,
        if_absent: IfAbsent,
    ) -> Eval<Option<Value>> {
        let path = self.search_path(parent)?;
        let search = match path {
            Some(path) => self.ask_finders(name, last_name, path, parent)?,
            None => ModuleSearch::Absent,
        };
        let search = match self.treatment_of(&search) {
            Treatment::Reviewed | Treatment::Followed => search,
            Treatment::Opaque => return Ok(Some(Value::Unknown)),
            Treatment::Absent => ModuleSearch::Absent,
        };
        let search = match search {
            ModuleSearch::Absent if self.is_package_a_guess(name) => ModuleSearch::Undecided,
            search => search,
        };
        let is_found = matches!(search, ModuleSearch::File(_) | ModuleSearch::Spec(_));
        if is_found && self.is_left_out_of_trial() {
            return Ok(Some(Value::Unknown));
        }
        if let Some(module) = self.import_stand_in(name, &search)? {
            return Ok(Some(module));
        }
        let module = match search {
            ModuleSearch::File(location) => self.import_file(name, &location, parent)?,
            ModuleSearch::Spec(spec) => {
                let util = self.import(name!("importlib.util"))?;
                let load = self.attribute(util, name!("_load"))?;
                self.call(load, Arguments::of(&[spec]))?
            }
            _ if if_absent == IfAbsent::GiveNone => return Ok(None),
            ModuleSearch::Absent if standard::is_standard(&name) => self.absent(name, None)?,
            _ if path.is_none() && self.may_have_any_submodule(parent) => Value::Unknown,
            ModuleSearch::Absent => self.absent(name, path)?,
            ModuleSearch::Undecided => self.unfound(name)?,
        };
        Ok(Some(module))
    }

    /// Whether code has put the module's package into `sys.modules` under a condition that was not decided.
    fn is_package_a_guess(&self, module: Symbol) -> bool {
        let Some((package, _)) = module.rsplit_once('.') else {
            return false;
        };
        let modules = self.heap.get(self.types.modules).table();
        let entry = modules.and_then(|modules| modules.get(Symbol::from(package)));
        entry.is_some_and(|entry| !entry.sure)
    }

    /// What `.pth` files import is always followed, since it may change how other modules are found.
    fn treatment_of(&self, search: &ModuleSearch) -> Treatment {
        match search {
            ModuleSearch::File(Location {
                file: Some(file), ..
            }) if self.first_path.is_some() => self.python.treatments.of(file),
            _ => Treatment::Followed,
        }
    }

    fn may_have_any_submodule(&self, parent: Option<Value>) -> bool {
        match parent {
            None => false,
            Some(Value::Object(parent)) => self.is_open(parent),
            Some(_) => true,
        }
    }

    /// Runs the catalog's stand-in for the module, if it has one that applies.
    fn import_stand_in(&mut self, name: Symbol, search: &ModuleSearch) -> Eval<Option<Value>> {
        let Some(stand_in) = self.python.catalog.stand_in(&name) else {
            return Ok(None);
        };
        let applies = match search {
            ModuleSearch::File(_) | ModuleSearch::Spec(_) => stand_in.when == StandsIn::Always,
            ModuleSearch::Absent if !self.may_be_supplied(name) => false,
            ModuleSearch::Absent | ModuleSearch::Undecided => !self.expects_missing_module(),
        };
        if !applies {
            return Ok(None);
        }
        let module = self.new_module(name, &Location::default());
        self.run_model(module, name, stand_in.module())?;
        Ok(Some(module.into()))
    }

    fn import_file(&mut self, name: Symbol, location: &Location, parent: Option<Value>) -> Eval {
        // Only whole packages are shared: what a submodule does depends on how far its package has run.
        let is_whole_package = match parent {
            None => true,
            Some(parent) => parent
                .object()
                .is_some_and(|parent| self.is_namespace_package(parent)),
        };
        if is_whole_package
            && !standard::is_standard(&name)
            && let Some(file) = &location.file
            && let Some(module) = self.import_shared_package(name, file)
        {
            return Ok(module);
        }
        self.import_located(name, location)
    }

    fn import_standard(&mut self, name: Symbol) -> Eval {
        // A trial loads nothing, so the module must stay to be imported.
        if self.trial.is_some() && standard::native_parts(&name).next().is_some() {
            if standard::native_parts(&name).any(|part| part.is_required) {
                self.is_left_out_of_trial();
            }
            return Ok(Value::Unknown);
        }
        self.load_standard_parts(name)?;
        let module = self.standard_module(name)?;
        self.set(self.types.modules, name, module);
        Ok(module)
    }

    fn standard_module(&mut self, name: Symbol) -> Eval {
        if let Some(original) = standard::alias(&name) {
            return self.import(original.into());
        }
        if let Some(model) = standard::model(&name) {
            if let Some(module) = self.import_shared_model(name) {
                return Ok(module);
            }
            let module = self.new_module(name, &Location::default());
            self.run_model(module, name, Some(model))?;
            return Ok(module.into());
        }
        if standard::is_inert(&name) {
            return Ok(Value::Inert);
        }
        let module = self.new_module(name, &Location::default());
        self.open(module);
        for function in standard::readers(&name) {
            let reader = Value::Native(TypeFamily::Host, name!("reader"));
            self.set(module, function.into(), reader);
        }
        Ok(module.into())
    }
}
