//! The loads that code makes, and its other lookups of native code.

use super::imports::absolute_name;
use super::machine::{Eval, Interpreter, Trial};
use super::module_objects::module_frame;
use super::record::{Event, Lookup, UnfollowedKind};
use super::standard;
use super::value::{HOLE, HeapObject, Ref, Symbol, Value, name};
use crate::base::paths;
use crate::catalog::StandsIn;
use crate::elf::ImportCertainty;
use crate::interpret::{CompiledImport, Guard, LoadFailure, LoadRequest, Loaded, Query};
use crate::python::top_of;

pub const RTLD_NOW: i64 = 2;
const RTLD_NOLOAD: i64 = 4;
const RTLD_GLOBAL: i64 = 0x100;

/// Some standard modules go on without a native part; every other load is required.
#[derive(Clone, Copy, PartialEq)]
enum Necessity {
    Required,
    Optional,
}

fn usual_error_class(load: &LoadRequest) -> Symbol {
    if load.module.is_some() {
        name!("ImportError")
    } else {
        name!("OSError")
    }
}

impl Interpreter<'_> {
    pub fn ask(&mut self, query: Query) -> Option<Symbol> {
        let answer = self.host.ask(query);
        self.record(Event::Answer(query, answer));
        answer
    }

    /// Records a failed lookup. If the hypothesis lets it succeed, returns `found` instead, and lets the load of that
    /// succeed too.
    pub fn miss(&mut self, lookup: Lookup, found: &str) -> Option<Value> {
        if self.hypothesis.lets_succeed(lookup) {
            self.hypothesis.succeeding.push(Lookup::Load(found.into()));
            return Some(self.str(found));
        }
        self.record(Event::NotFound(lookup, self.site()));
        None
    }

    pub fn dlopen_flags(&self) -> i64 {
        // Flags that are not known most often hold RTLD_GLOBAL.
        self.peek(self.types.sys, name!("_dlopen_flags"))
            .and_then(Value::int)
            .unwrap_or(RTLD_NOW | RTLD_GLOBAL)
    }

    fn guard_of(&self, load: &LoadRequest, necessity: Necessity) -> Guard {
        let is_caught = necessity == Necessity::Optional
            || self.may_be_caught(self.builtin(usual_error_class(load)));
        if is_caught && load.module.is_some() {
            Guard::CaughtImport
        } else if is_caught {
            Guard::CaughtCall
        } else if self.is_undecided() || self.is_guess {
            Guard::Undecided
        } else {
            Guard::None
        }
    }

    /// A failure that nothing could handle raises nothing and gives `None`, so that later failures are found too.
    fn load(&mut self, load: LoadRequest, necessity: Necessity) -> Eval<Option<Loaded>> {
        if self.is_left_out_of_trial() {
            return Ok(None);
        }
        let guard = self.guard_of(&load, necessity);
        let goes_on = self.hypothesis.lets_succeed(Lookup::Load(load.name))
            || (guard == Guard::None && load.flags & RTLD_NOLOAD == 0);
        let (ticket, result) = self.host.load(&load, goes_on);
        let event_index = self.events.len();
        self.record(Event::Load {
            load,
            ticket,
            guard,
            result: result
                .as_ref()
                .map(|loaded| loaded.path)
                .map_err(|failure| *failure),
        });
        let failure = match result {
            Ok(loaded) => {
                if load.module.is_none() && (self.is_undecided() || self.is_guess) {
                    self.gap(UnfollowedKind::AssumedLoad(load.name));
                }
                return Ok(Some(loaded));
            }
            Err(failure) => failure,
        };
        // Outside an undecided region, an exception for a guessed name would end the import for certain.
        let is_only_guessed = guard == Guard::Undecided && !self.is_undecided();
        if goes_on || necessity == Necessity::Optional || is_only_guessed {
            return Ok(None);
        }
        let exception = self.load_error(&load, failure, event_index);
        Err(self.raise(exception))
    }

    fn load_error(&mut self, load: &LoadRequest, failure: LoadFailure, event_index: usize) -> Ref {
        let class = failure.class.map_or(usual_error_class(load), Symbol::from);
        let exception = self.exception(class, Value::Str(failure.message));
        self.set_variable(exception, name!(".event"), Value::Int(event_index as i64));
        if let Some(module) = load.module {
            self.set_variable(exception, name!("name"), Value::Str(module));
        }
        exception
    }

    /// `dlopen`, which gives the library's real path.
    pub fn load_library(&mut self, name: Value, flags: Value) -> Eval {
        self.note_in_trial(Trial::Loads);
        let name = self.library_from_working_folder(name);
        let Some(whole) = name.whole_text() else {
            let file = name
                .text()
                .map(paths::file_name)
                .filter(|file| !file.contains(HOLE));
            self.gap(UnfollowedKind::UnknownLibrary(file.map(Symbol::from)));
            self.unseen_raises += 1;
            return Ok(Value::Unknown);
        };
        let load = LoadRequest {
            name: whole.into(),
            flags: flags.int().unwrap_or(RTLD_NOW | RTLD_GLOBAL),
            module: None,
            site: self.site(),
            is_undecided: self.is_undecided() || self.is_guess,
        };
        Ok(self
            .load(load, Necessity::Required)?
            .map_or(Value::Unknown, |loaded| Value::Str(loaded.path)))
    }

    /// `dlsym` in the library with this path, or with `None` in the whole process.
    pub fn look_up_function(&mut self, library: Value, name: Value) -> Eval {
        let Some(name) = name.whole_text().map(Symbol::from) else {
            return Ok(Value::Unknown);
        };
        if !library.is_known() {
            return Ok(Value::Unknown);
        }
        let library = library.text().map(Symbol::from);
        if self.ask(Query::Defines(library, name)).is_some() {
            return Ok(Value::None);
        }
        let Some(path) = library else {
            // A process that lacks a function has usually failed to find the library for it, which is then the cause.
            let message = format!("python: undefined symbol: {name}");
            return self.stumble(name!("AttributeError"), &message, None);
        };
        let lookup = Lookup::Function(library, name);
        if self.miss(lookup, "").is_some() {
            return Ok(Value::None);
        }
        let message = format!("{}: undefined symbol: {name}", paths::file_name(&path));
        self.stumble(name!("AttributeError"), &message, Some(lookup))
    }

    fn extension_request(&self, module: Symbol, file: Symbol) -> LoadRequest {
        LoadRequest {
            name: file,
            flags: self.dlopen_flags(),
            module: Some(module),
            site: self.site(),
            is_undecided: self.is_undecided() || self.is_guess,
        }
    }

    /// Loads an extension module, and follows what is known of its initialisation.
    pub fn load_extension(&mut self, module: Ref, name: Symbol, file: Symbol) -> Eval<()> {
        self.open(module);
        let loaded = self.load(self.extension_request(name, file), Necessity::Required)?;
        let compiled = loaded.map(|loaded| loaded.compiled).unwrap_or_default();
        let package = top_of(&name).into();
        if !self.compiled_packages.contains(&package) {
            self.compiled_packages.push(package);
        }
        if compiled.may_register {
            self.registrars.push(package);
        }
        if let Some(stand_in) = self.python.catalog.stand_in(&name)
            && stand_in.when == StandsIn::Compiled
        {
            self.run_model(module, name, stand_in.module())?;
        }
        self.run_source_beside(module, name, file)?;
        // In a frame of its own, so that the extension is the file that asks.
        let (result, _) = self.in_frame(module_frame(module, file), |machine| {
            machine.follow_compiled_imports(module, &compiled.imports)
        });
        result
    }

    /// A source beside an extension is most likely what it was compiled from. It is run for its loads alone, in a copy
    /// of the module.
    fn run_source_beside(&mut self, module: Ref, name: Symbol, extension: Symbol) -> Eval<()> {
        let Some((stem, _)) = paths::file_name(&extension).split_once('.') else {
            return Ok(());
        };
        let source = paths::join(paths::parent(&extension), &format!("{stem}.py"));
        if self.host.files().file(&source).is_none() {
            return Ok(());
        }
        let copy = self.instance(self.types.module, None);
        let attributes = self.add(HeapObject::View(module));
        self.update_table(copy, attributes.into())?;
        self.perhaps(|machine| {
            machine.detached(|machine| machine.run_file(copy, name, Symbol::from(&source)))?;
            Ok(Value::None)
        })?;
        Ok(())
    }

    fn follow_compiled_imports(&mut self, module: Ref, imports: &[CompiledImport]) -> Eval<()> {
        let package = self
            .peek(module, name!("__package__"))
            .and_then(Value::text)
            .unwrap_or_default();
        for import in imports {
            let relative = import.name.trim_start_matches('.');
            let name = absolute_name(package, import.name.len() - relative.len(), relative);
            match import.certainty {
                ImportCertainty::Needed => drop(self.import(name)?),
                ImportCertainty::Made => drop(self.import_if_there(name)?),
                ImportCertainty::Possible => self.import_if_installed_perhaps(name)?,
            }
        }
        Ok(())
    }

    fn import_if_installed_perhaps(&mut self, name: Symbol) -> Eval<()> {
        if self.peek(self.types.modules, name).is_none()
            && let Some(location) = self.python.locate_dotted(self.host.files(), &name)
            && location.file.is_some()
        {
            self.import_perhaps(name)?;
        }
        Ok(())
    }

    /// Loads the native parts of a standard module, each once. A part that has no file is built in.
    pub fn load_standard_parts(&mut self, name: Symbol) -> Eval<()> {
        // A model is shared without them, since its importer has loaded them.
        if self
            .subject
            .is_some_and(|subject| standard::is_standard(&subject))
        {
            return Ok(());
        }
        let Some(folder) = self.python.dynload else {
            return Ok(());
        };
        for part in standard::native_parts(&name) {
            let location = self
                .python
                .locate(self.host.files(), &[folder], part.module);
            let Some(file) = location.and_then(|location| location.file) else {
                continue;
            };
            let loaded_mark = Symbol::from(&format!(".loaded {}", part.module));
            if self.peek(self.types.sys, loaded_mark).is_some() {
                continue;
            }
            let necessity = if part.is_required {
                Necessity::Required
            } else {
                Necessity::Optional
            };
            let request = self.extension_request(part.module.into(), file.into());
            if self.load(request, necessity)?.is_some() {
                self.set(self.types.sys, loaded_mark, Value::None);
            }
        }
        Ok(())
    }
}
