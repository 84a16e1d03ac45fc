//! Python's import system.

use super::branches::Flow;
use super::calls::Arguments;
use super::installation::Location;
use super::machine::{Eval, Exit, Interpreter, is_model};
use super::record::{Event, Lookup, Unfollowed, UnfollowedKind};
use super::standard;
use super::value::{Family, Frame, HOLE, Home, Ref, Symbol, Value, name};
use crate::catalog::StandsIn;
use crate::interpret::Site;
use crate::python::ir::{Expr, Module};
use crate::tree::Content;

/// Python forgets a module that has failed, and runs it again for each import. After so many times it stays.
const MOST_RETRIES: usize = 4;
/// The modules through which code can load something.
const LOADERS: [&str; 5] = ["ctypes", "cffi", "_cffi_backend", "importlib", "pkgutil"];

pub fn top_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The absolute name of `from ..module import`.
pub fn absolute_name(package: &str, level: usize, module: &str) -> Symbol {
    let base = if level == 0 {
        ""
    } else {
        package.rsplitn(level, '.').last().unwrap_or_default()
    };
    [base, module]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(".")
        .into()
}

/// What the search for a module has found.
enum Found {
    File(Location),
    /// An import hook's spec.
    Spec(Value),
    /// With whether a hook or an unknown folder may have it after all.
    Nothing(bool),
}

impl Interpreter<'_> {
    /// Imports a dotted name with its packages, and returns the module itself.
    pub fn import(&mut self, name: Symbol) -> Eval {
        if LOADERS.contains(&top_of(&name))
            && self.frame.home.globals != Ref::default()
            && !self.can_load(self.frame.home)
        {
            self.detached(|machine| {
                machine.set(machine.frame.home.globals, name!(".can_load"), Value::None)
            });
        }
        match self.peek(self.types.modules, name) {
            Some(Value::None) => self.fail(name!("ModuleNotFoundError"), Value::Str(name)),
            Some(module) => Ok(module),
            None if name == "_host" && is_model(self.frame.home.file) => {
                Ok(Value::Native(Family::HostModule, name))
            }
            None if name.is_empty()
                || name.contains(HOLE)
                || name.len() > crate::base::limits::PATH =>
            {
                Ok(Value::Unknown)
            }
            None => self
                .detached(|machine| machine.deeper(|machine| machine.import_anew(name, true)))
                .map(Option::unwrap_or_default),
        }
    }

    /// Runs `work` so that what it writes is for good: a module stays imported on whichever side of a condition.
    pub fn detached<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (stretches, journal) = (
            std::mem::take(&mut self.stretches),
            std::mem::take(&mut self.journal),
        );
        let is_guess = std::mem::take(&mut self.is_guess);
        self.outer_stretches += stretches.len();
        let result = work(self);
        self.leave(0);
        self.outer_stretches -= stretches.len();
        (self.stretches, self.journal, self.is_guess) = (stretches, journal, is_guess);
        result
    }

    /// Unless it `must_exist`, a module that is not there gives `None`.
    fn import_anew(&mut self, name: Symbol, must_exist: bool) -> Eval<Option<Value>> {
        let (package, own_name) = name
            .rsplit_once('.')
            .map_or((None, name.as_str()), |(package, own)| (Some(package), own));
        let parent = package
            .map(|package| self.import(package.into()))
            .transpose()?;
        if let Some(module) = self.peek(self.types.modules, name) {
            return Ok(Some(module));
        }
        let module = match standard::is_standard(&name) {
            true if must_exist || standard::model(&name).is_some() => self.import_standard(name)?,
            true => return Ok(None),
            false => match self.import_installed(name, own_name, parent, must_exist)? {
                Some(module) => module,
                None => return Ok(None),
            },
        };
        if let Some(parent) = parent.and_then(Value::object).filter(|_| module.is_known()) {
            self.is_guess = false;
            self.set(parent, own_name.into(), module);
        }
        Ok(Some(module))
    }

    fn import_installed(
        &mut self,
        name: Symbol,
        own_name: &str,
        parent: Option<Value>,
        must_exist: bool,
    ) -> Eval<Option<Value>> {
        let path = match parent {
            // A lazy package may have it from its class.
            Some(parent) => match parent.object().map(|own| self.peek(own, name!("__path__"))) {
                Some(None) => self
                    .of_class(parent, name!("__path__"))?
                    .map(|own| own.0)
                    .filter(|own| own.is_known()),
                own => own.flatten(),
            },
            None => self.peek(self.types.sys, name!("path")),
        };
        let found = self.find(name, own_name, path, parent.is_some())?;
        let is_expected = self
            .catcher(self.builtin(name!("ModuleNotFoundError")), true)
            .is_some();
        let stand_in =
            self.python
                .catalog
                .stand_in(&name)
                .filter(|stand_in| match (stand_in.when, &found) {
                    (_, Found::Nothing(_)) => !is_expected,
                    (when, _) => when == StandsIn::Always,
                });
        if let Some(stand_in) = stand_in {
            let module = self.new_module(name, &Location::default());
            return self
                .run_model(module, name, stand_in.module())
                .map(|()| Some(module.into()));
        }
        Ok(Some(match found {
            Found::File(location) => {
                // Other processes import the same package, but not the same modules of one that is under way.
                let is_whole = parent.is_none_or(|parent| {
                    parent
                        .object()
                        .is_some_and(|own| self.peek(own, name!(".is_namespace")).is_some())
                });
                match (is_whole && location.file.is_some())
                    .then(|| self.import_shared(name, location.file.as_deref()))
                    .flatten()
                {
                    Some(module) => module,
                    None => self.import_located(name, &location)?,
                }
            }
            Found::Spec(spec) => {
                let load = self
                    .import(name!("importlib.util"))
                    .and_then(|util| self.attribute(util, name!("_load")))?;
                self.call(load, Arguments::of(&[spec]))?
            }
            Found::Nothing(_) if !must_exist => return Ok(None),
            // A module that is not known may have any others.
            Found::Nothing(_)
                if path.is_none()
                    && parent
                        .is_some_and(|own| own.object().is_none_or(|own| self.is_open(own))) =>
            {
                Value::Unknown
            }
            Found::Nothing(is_doubtful) => self.absent(name, path, is_doubtful)?,
        }))
    }

    /// Asks the finders of `sys.meta_path` in turn.
    fn find(
        &mut self,
        name: Symbol,
        own_name: &str,
        path: Option<Value>,
        has_parent: bool,
    ) -> Eval<Found> {
        let Some(path) = path else {
            return Ok(Found::Nothing(false));
        };
        let finders = self
            .peek(self.types.sys, name!("meta_path"))
            .and_then(|list| self.sequence(list));
        let mut is_doubtful = false;
        for finder in finders
            .map(|(finders, _)| finders.to_vec())
            .unwrap_or_default()
        {
            if finder == Value::Native(Family::Host, name!("path_finder")) {
                let items = self
                    .sequence(path)
                    .map_or(&[Value::Unknown][..], |(items, _)| items);
                let folders: Vec<&str> = items
                    .iter()
                    .filter_map(|folder| self.plain(*folder).whole_text())
                    .collect();
                is_doubtful |= folders.len() < items.len();
                if let Some(location) = self.python.locate(self.host.files(), &folders, own_name) {
                    return Ok(Found::File(location));
                }
                continue;
            }
            let arguments = [
                Value::Str(name),
                if has_parent { path } else { Value::None },
                Value::None,
            ];
            let ask =
                |machine: &mut Self| match machine.find_attribute(finder, name!("find_spec"))? {
                    Some((hook, receiver)) => machine.call(
                        hook,
                        Arguments::of(&[receiver.as_slice(), &arguments].concat()),
                    ),
                    None => Ok(Value::None),
                };
            match self.surely(ask)? {
                (Value::None, true) => {}
                (spec @ Value::Object(_), _) => return Ok(Found::Spec(spec)),
                _ => is_doubtful = true,
            }
            self.is_guess = false;
        }
        Ok(Found::Nothing(is_doubtful))
    }

    /// An absent module stops only code that expects it may be absent, unless it is the package's own: a Python
    /// requirement that is not installed is not this tool's business.
    fn absent(&mut self, name: Symbol, path: Option<Value>, is_doubtful: bool) -> Eval {
        let message = format!("No module named '{name}'");
        if is_doubtful || !self.is_own_module(name, path) {
            let message = self.str(&message);
            return self.fail_to_import(name, message);
        } else if self.pretends(Lookup::Module(name)) {
            return Ok(Value::Unknown);
        }
        self.record(Event::NotFound(Lookup::Module(name), self.site()));
        self.stumble(
            name!("ModuleNotFoundError"),
            &message,
            Some(Lookup::Module(name)),
        )
    }

    fn fail_to_import(&mut self, name: Symbol, message: Value) -> Eval {
        self.fail(name!("ModuleNotFoundError"), message)
            .inspect_err(|exit| {
                if let Exit::Raise(exception) = exit {
                    self.set(*exception, name!("name"), Value::Str(name));
                }
            })
    }

    /// Whether a module that has no file should have come with the code that imports it.
    fn is_own_module(&mut self, name: Symbol, path: Option<Value>) -> bool {
        let (package, own_name) = name.rsplit_once('.').unwrap_or(("", &name));
        if self.has_misnamed_extension(path, own_name) {
            return true;
        }
        let importer = self
            .frames()
            .find(|frame| !is_model(frame.home.file))
            .and_then(|own| self.peek(own.home.globals, name!("__name__")));
        let parent = self
            .peek(self.types.modules, Symbol::from(package))
            .and_then(Value::object);
        let is_regular = parent.is_some_and(|own| self.peek(own, name!(".is_namespace")).is_none());
        let is_own = is_regular
            && importer
                .and_then(Value::text)
                .is_some_and(|importer| top_of(importer) == top_of(&name));
        if is_own
            && self
                .registrars
                .iter()
                .any(|registrar| *registrar == top_of(&name))
        {
            if self
                .catcher(self.builtin(name!("ModuleNotFoundError")), true)
                .is_none()
                && !self.is_undecided()
            {
                self.gap(UnfollowedKind::FilelessModule(name));
            }
            return false;
        }
        is_own
    }

    fn import_standard(&mut self, name: Symbol) -> Eval {
        self.load_standard_parts(name)?;
        let module = match (standard::alias(&name), standard::model(&name)) {
            (Some(model), _) => self.import(model.into())?,
            (None, Some(model)) => match self.import_shared(name, None) {
                Some(module) => module,
                None => {
                    let module = self.new_module(name, &Location::default());
                    self.run_model(module, name, Some(model))
                        .map(|()| module.into())?
                }
            },
            (None, None) if standard::is_inert(&name) => Value::Inert,
            (None, None) => {
                let module = self.new_module(name, &Location::default());
                self.open(module);
                module.into()
            }
        };
        self.set(self.types.modules, name, module);
        Ok(module)
    }

    /// A module that has not run yet, in `sys.modules`.
    fn new_module(&mut self, name: Symbol, Location { file, folders }: &Location) -> Ref {
        let module = self.instance(self.types.module, None);
        let package = if folders.is_empty() {
            name.rsplit_once('.').map_or("", |(package, _)| package)
        } else {
            &name
        };
        self.set(module, name!("__name__"), Value::Str(name));
        self.set(module, name!("__package__"), Value::Str(package.into()));
        self.set(module, name!("__doc__"), Value::Inert);
        self.set(
            module,
            name!("__file__"),
            file.as_deref()
                .map_or(Value::None, |file| Value::Str(file.into())),
        );
        if !folders.is_empty() {
            let folders = self.strs(folders);
            self.set(module, name!("__path__"), folders);
            file.is_none()
                .then(|| self.set(module, name!(".is_namespace"), Value::None));
        }
        self.set(self.types.modules, name, module.into());
        module
    }

    /// Runs a model of the standard library or a stand-in. What it does not define is unknown.
    pub fn run_model(&mut self, module: Ref, name: Symbol, model: Option<&Module>) -> Eval<()> {
        let home = Home {
            enclosing: None,
            globals: module,
            file: format!("<{name}>").into(),
        };
        let body = model.map_or(&[][..], |model| &model.body);
        let result = self.module_body(
            name,
            Frame {
                locals: module,
                home,
                ..Frame::default()
            },
            body,
        );
        self.peek(module, name!("__getattr__"))
            .is_none()
            .then(|| self.open(module));
        result
    }

    pub fn import_located(&mut self, name: Symbol, location: &Location) -> Eval {
        let module = self.new_module(name, location);
        if let Some(Err(exit)) = location
            .file
            .as_deref()
            .map(|file| self.run_file(module, name, file.into()))
        {
            self.failures.push(name);
            if self.failures.iter().filter(|own| **own == name).count() < MOST_RETRIES {
                self.remove(self.types.modules, name.into());
            }
            self.open(module);
            return Err(exit);
        }
        // A module may put another object in its place.
        Ok(self.peek(self.types.modules, name).unwrap_or(module.into()))
    }

    /// Runs a source or loads an extension, as the module `name`.
    pub fn run_file(&mut self, module: Ref, name: Symbol, file: Symbol) -> Eval<()> {
        self.record(Event::Source(file));
        if file.ends_with(".so") {
            return self.load_extension(module, name, file);
        }
        let content = self
            .host
            .files()
            .file(&file)
            .map(|file| file.content().clone());
        let why = match &content {
            Some(Content::Python(script)) => match script.module() {
                Ok(code) => {
                    let home = Home {
                        enclosing: None,
                        globals: module,
                        file,
                    };
                    return self.module_body(
                        name,
                        Frame {
                            locals: module,
                            home,
                            ..Frame::default()
                        },
                        &code.body,
                    );
                }
                Err(why) => why,
            },
            Some(Content::Unreadable(why)) => why,
            Some(_) => "it has no source",
            None => {
                return self
                    .fail(name!("FileNotFoundError"), Value::Str(file))
                    .map(drop);
            }
        };
        self.record(Event::Gap(Unfollowed {
            site: Site { file, line: 0 },
            kind: UnfollowedKind::Unreadable(why.to_owned()),
        }));
        self.open(module);
        Ok(())
    }

    pub fn import_from(
        &mut self,
        level: u32,
        module: Symbol,
        names: &[(Symbol, Expr)],
    ) -> Eval<()> {
        let package = self
            .peek(self.frame.home.globals, name!("__package__"))
            .and_then(Value::whole_text);
        let name = if level == 0 {
            module
        } else {
            package
                .map(|own| absolute_name(own, level as usize, &module))
                .unwrap_or_default()
        };
        let source = self.import(name)?;
        if names.is_empty() {
            return self.import_all(source, name);
        }
        for (own_name, target) in names {
            self.is_guess = false;
            let value = self.member(source, name, *own_name)?;
            self.assign(target, value)?;
        }
        Ok(())
    }

    /// What `from module import name` gives: an attribute, or else a module of that package.
    pub fn member(&mut self, source: Value, module: Symbol, name: Symbol) -> Eval {
        if let Some(entry) = source
            .object()
            .and_then(|source| self.heap.get(source).table()?.get(name).copied())
        {
            self.is_guess |= !entry.sure;
            return Ok(entry.value);
        }
        let attribute = self
            .find_attribute(source, name)?
            .map(|found| self.bound(found));
        if let Some(known) = attribute.filter(|value| *value != Value::Unknown) {
            return Ok(known);
        }
        let child = Symbol::from(&format!("{module}.{name}"));
        let import =
            |machine: &mut Self| machine.deeper(|machine| machine.import_anew(child, false));
        let path = source
            .object()
            .and_then(|source| self.peek(source, name!("__path__")));
        match (
            self.peek(self.types.modules, child)
                .map_or_else(|| self.detached(import), |known| Ok(Some(known)))?,
            attribute,
        ) {
            (Some(child), _) => Ok(child),
            (None, Some(unknown)) if !self.has_misnamed_extension(path, &name) => Ok(unknown),
            _ if path.is_some() && self.is_own_module(child, path) => {
                self.absent(child, path, false)
            }
            _ => self.stumble(
                name!("ImportError"),
                &format!("cannot import name '{name}' from '{module}'"),
                None,
            ),
        }
    }

    fn import_all(&mut self, source: Value, module: Symbol) -> Eval<()> {
        let (Some(table), target) = (source.object(), self.frame.locals) else {
            self.open(self.frame.locals);
            return Ok(());
        };
        let listed = self
            .peek(table, name!("__all__"))
            .map(|all| self.surely(|machine| machine.collect(all)))
            .transpose()?;
        let is_whole = listed.as_ref().is_some_and(|(names, is_sure)| {
            *is_sure && names.iter().all(|name| name.whole_text().is_some())
        });
        let mut names: Vec<Symbol> = listed
            .iter()
            .flat_map(|(names, _)| names)
            .filter_map(|name| Some(name.whole_text()?.into()))
            .collect();
        if !is_whole {
            let public = self
                .entries(table, |entry| entry.key)
                .0
                .into_iter()
                .filter_map(Value::text);
            names.extend(
                public
                    .filter(|name| !name.starts_with('_'))
                    .map(Symbol::from),
            );
            (listed.is_some() || self.is_open(table)).then(|| self.open(target));
        }
        for name in names {
            self.step()?;
            self.is_guess = false;
            // A name that is listed and not there is no module that was left out.
            let is_there = self.peek(table, name).is_some();
            let value = if is_there {
                Some(self.member(source, module, name)?)
            } else {
                self.listed_member(source, module, name)?
            };
            self.set_variable(target, name, value.unwrap_or_default());
        }
        self.peek(table, name!(".can_load"))
            .into_iter()
            .for_each(|mark| self.set(target, name!(".can_load"), mark));
        Ok(())
    }

    pub fn listed_member(
        &mut self,
        source: Value,
        module: Symbol,
        name: Symbol,
    ) -> Eval<Option<Value>> {
        match self
            .find_attribute(source, name)?
            .map(|found| self.bound(found))
        {
            Some(known) if known != Value::Unknown => Ok(Some(known)),
            _ => self.import_if_there(format!("{module}.{name}").into()),
        }
    }

    pub fn import_if_there(&mut self, name: Symbol) -> Eval<Option<Value>> {
        self.detached(|machine| machine.deeper(|machine| machine.import_anew(name, false)))
    }

    /// For an import that a compiled module may make.
    pub fn import_perhaps(&mut self, name: Symbol) -> Eval<()> {
        self.maybe(|machine| machine.import_if_there(name).map(|_| Flow::Next))
            .map(drop)
    }

    /// Whether the folders hold an extension of that name, which then is for another Python.
    fn has_misnamed_extension(&self, path: Option<Value>, name: &str) -> bool {
        let folders = path
            .and_then(|path| self.sequence(path))
            .map(|(items, _)| items)
            .unwrap_or_default();
        let mut namesakes = folders
            .iter()
            .filter_map(|folder| folder.text())
            .flat_map(|own| self.host.files().names_of(own, name));
        namesakes.any(|file| file.ends_with(".so") && file.contains(".cpython-"))
    }
}
