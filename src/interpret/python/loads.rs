//! The loads that code makes, and the other things native that it looks for.

use super::imports::{absolute_name, top_of};
use super::machine::{Eval, Interpreter};
use super::record::{Event, Lookup, UnfollowedKind};
use super::standard;
use super::value::{HOLE, Object, Ref, Symbol, Value, name};
use crate::base::paths;
use crate::catalog::StandsIn;
use crate::interpret::{Compiled, Guard, LoadRequest, Loaded, Query};

pub const RTLD_NOW: i64 = 2;
const RTLD_NOLOAD: i64 = 4;
const RTLD_GLOBAL: i64 = 0x100;

impl Interpreter<'_> {
    pub fn pretends(&self, sought: Lookup) -> bool {
        self.hypothesis
            .all_but
            .as_ref()
            .is_some_and(|but| !but.contains(&sought))
            || self.hypothesis.these.contains(&sought)
    }

    pub fn ask(&mut self, query: Query) -> Option<Symbol> {
        let answer = self.host.ask(query);
        self.record(Event::Answer(query, answer));
        answer
    }

    /// Records that a search for a library has failed. Where its success is pretended, so is that of loading `found`.
    pub fn miss(&mut self, sought: Lookup, found: &str) -> Option<Value> {
        if self.pretends(sought) {
            self.hypothesis.these.push(Lookup::Load(found.into()));
            return Some(self.str(found));
        }
        self.record(Event::NotFound(sought, self.site()));
        None
    }

    pub fn dlopen_flags(&self) -> i64 {
        // Flags that are not known most often hold RTLD_GLOBAL.
        self.peek(self.types.sys, name!("_dlopen_flags"))
            .and_then(Value::int)
            .unwrap_or(RTLD_NOW | RTLD_GLOBAL)
    }

    /// A failure that nothing could handle raises nothing, so that the failures behind it are found too; it gives `None`.
    fn load(&mut self, load: LoadRequest, is_optional: bool) -> Eval<Option<Loaded>> {
        let class = if load.module.is_some() {
            name!("ImportError")
        } else {
            name!("OSError")
        };
        let guard = match (
            self.catcher(self.builtin(class), false).is_some() || is_optional,
            load.module,
        ) {
            (true, Some(_)) => Guard::CaughtImport,
            (true, None) => Guard::CaughtCall,
            (false, _) if self.is_undecided() || self.is_guess => Guard::Undecided,
            (false, _) => Guard::None,
        };
        let is_pretended = self.pretends(Lookup::Load(load.name));
        let goes_on = is_pretended || (guard == Guard::None && load.flags & RTLD_NOLOAD == 0);
        let (ticket, result) = self.host.load(&load, goes_on);
        let (event, failure) = (self.events.len() as i64, result.as_ref().err().copied());
        self.record(Event::Load {
            load,
            ticket,
            guard,
            result: result
                .as_ref()
                .map(|loaded| loaded.path)
                .map_err(|own| *own),
        });
        if guard != Guard::None
            && load.module.is_none()
            && result.is_ok()
            && (self.is_undecided() || self.is_guess)
        {
            self.gap(UnfollowedKind::AssumedLoad(load.name));
        }
        let Some(failure) = failure.filter(|_| !goes_on && !is_optional) else {
            return Ok(result.ok());
        };
        if guard == Guard::Undecided && !self.is_undecided() {
            return Ok(None);
        }
        let exception = self.exception(
            failure.class.map_or(class, Symbol::from),
            Value::Str(failure.message),
        );
        self.set_variable(exception, name!(".event"), Value::Int(event));
        load.module
            .into_iter()
            .for_each(|module| self.set_variable(exception, name!("name"), Value::Str(module)));
        Err(self.raise(exception))
    }

    /// `dlopen`, which gives the library's real path.
    pub fn load_library(&mut self, name: Value, flags: Value) -> Eval {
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
        };
        Ok(self
            .load(load, false)?
            .map_or(Value::Unknown, |loaded| Value::Str(loaded.path)))
    }

    /// `dlsym` in the library with this path, or with `None` in the whole process.
    pub fn look_up_function(&mut self, library: Value, name: Value) -> Eval {
        let (Some(name), true) = (name.whole_text().map(Symbol::from), library.is_known()) else {
            return Ok(Value::Unknown);
        };
        let library = library.text().map(Symbol::from);
        let sought = Lookup::Function(library, name);
        if self.ask(Query::Defines(library, name)).is_some()
            || (library.is_some() && self.miss(sought, "").is_some())
        {
            return Ok(Value::None);
        }
        // A process that lacks a function has usually failed to find the library for it, which is then the cause.
        let message = format!(
            "{}: undefined symbol: {name}",
            library.map_or("python", |path| paths::file_name(path.as_str()))
        );
        self.stumble(name!("AttributeError"), &message, library.map(|_| sought))
    }

    pub fn load_extension(&mut self, module: Ref, name: Symbol, file: Symbol) -> Eval<()> {
        self.open(module);
        let load = LoadRequest {
            name: file,
            flags: self.dlopen_flags(),
            module: Some(name),
            site: self.site(),
        };
        let Compiled {
            imports,
            may_register,
        } = self
            .load(load, false)?
            .map(|own| own.compiled)
            .unwrap_or_default();
        self.registrars
            .extend(may_register.then(|| Symbol::from(top_of(&name))));
        if let Some(stand_in) = self
            .python
            .catalog
            .stand_in(&name)
            .filter(|own| own.when == StandsIn::Compiled)
        {
            self.run_model(module, name, stand_in.module())?;
        }
        // A source beside it is most likely what it was compiled from.
        let source = paths::file_name(&file)
            .split_once('.')
            .map(|(own, _)| paths::join(paths::parent(&file), &format!("{own}.py")));
        if let Some(source) = source.filter(|source| self.host.files().file(source).is_some()) {
            let copy = self.instance(self.types.module, None);
            let attributes = self.add(Object::View(module));
            self.update_table(copy, attributes.into())?;
            self.perhaps(|machine| {
                machine
                    .detached(|own| own.run_file(copy, name, Symbol::from(&source)))
                    .map(|()| Value::None)
            })?;
        }
        let package = self
            .peek(module, name!("__package__"))
            .and_then(Value::text)
            .unwrap_or_default();
        for (import, is_certain) in imports.iter() {
            let relative = import.trim_start_matches('.');
            let import = absolute_name(package, import.len() - relative.len(), relative);
            if *is_certain {
                self.import_if_there(import)?;
            } else if self.peek(self.types.modules, import).is_none()
                && self
                    .python
                    .locate_dotted(self.host.files(), &import)
                    .is_some_and(|own| own.file.is_some())
            {
                self.import_perhaps(import)?;
            }
        }
        Ok(())
    }

    /// Loads the native parts of a standard module. One that has no file is built in.
    pub fn load_standard_parts(&mut self, name: Symbol) -> Eval<()> {
        // A model is shared without them, since its importer has loaded them.
        let is_shared_model = self
            .subject
            .is_some_and(|subject| standard::is_standard(&subject));
        let Some(folder) = self.python.dynload.filter(|_| !is_shared_model) else {
            return Ok(());
        };
        for (part, is_required) in standard::native_parts(&name) {
            let Some(file) = self
                .python
                .locate(self.host.files(), &[folder], part)
                .and_then(|found| found.file)
            else {
                continue;
            };
            let mark = Symbol::from(&format!(".loaded {part}"));
            if self.peek(self.types.sys, mark).is_none() {
                let load = LoadRequest {
                    name: file.into(),
                    flags: self.dlopen_flags(),
                    module: Some(part.into()),
                    site: self.site(),
                };
                self.load(load, !is_required)?
                    .into_iter()
                    .for_each(|_| self.set(self.types.sys, mark, Value::None));
            }
        }
        Ok(())
    }
}
