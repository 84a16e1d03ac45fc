//! The module `_host`: the primitives on which the models of the standard library are built. `_host.pyi` declares them.

use crate::interpret::Query;
use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{Eval, Interpreter, is_model};
use crate::interpret::python::record::{Event, Lookup, UnfollowedKind};
use crate::interpret::python::standard;
use crate::interpret::python::value::{HOLE, HeapObject, Ref, Symbol, Value, name};
use crate::python::ir::SequenceKind;

/// Whoever starts the process sets these, so they are unknown unless the target sets them.
const SESSION_VARIABLES: [&str; 6] = ["LANG", "PATH", "PWD", "SHELL", "TERM", "USER"];

fn without_first(arguments: &Arguments) -> Arguments {
    Arguments {
        positional: arguments.positional[1..].into(),
        ..arguments.clone()
    }
}

impl Interpreter<'_> {
    pub(super) fn host_function(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let first = arguments.at(0);
        let second = arguments.at(1);
        Ok(match name {
            "inert" => Value::Inert,
            "reader" => {
                self.unseen_raises += 1;
                Value::Unknown
            }
            "start" => {
                self.record(Event::Started(self.site()));
                self.unseen_raises += 1;
                Value::Unknown
            }
            "is_known" => {
                self.is_guess = false;
                let has_holes = first.text().is_some_and(|text| text.contains(HOLE));
                Value::Bool(first.is_known() && !has_holes)
            }
            "likely" => {
                let truth = self.truth(first)?;
                self.is_guess = false;
                Value::Bool(truth == Some(true))
            }
            "sure" => {
                self.is_guess = false;
                first
            }
            "unless_guessed" => {
                let was_guess = std::mem::take(&mut self.is_guess);
                if was_guess { Value::Unknown } else { first }
            }
            "text" => match self.plain(first).text() {
                Some(text) => Value::Str(text.into()),
                None => Value::Str(HOLE.to_string().into()),
            },
            "plain" => self.plain(first),
            "open" => {
                if let Some(owner) = first.object() {
                    self.open(self.container(first).unwrap_or(owner));
                }
                first
            }
            "bind" => self.bound((first, Some(second))),
            "new" | "instance" | "new_class" | "instantiate" => match self.as_class(first) {
                Some(class) => self.host_construct(name, class, arguments)?,
                None => Value::Unknown,
            },
            "resume" => self.host_resume(arguments)?,
            "search" => self.search(arguments).unwrap_or_default(),
            "globals_of_caller" => self.globals_of_caller(first).unwrap_or_default(),
            "variable_names" => self.environment_names(),
            "locate" => self.locate(first, second).unwrap_or_default(),
            "locate_metadata" => self.locate_metadata(first),
            "run" => self.host_run(arguments)?,
            "load" => self.load_library(self.plain(first), self.plain(second))?,
            "function" => self.look_up_function(first, second)?,
            "mapped" => self.ask(Query::Mapped).map_or(Value::Unknown, Value::Str),
            _ => match self.plain(first).whole_text() {
                Some(text) => self.host_function_of_text(name, text),
                None => Value::Unknown,
            },
        })
    }

    /// The primitives that take one string, and give an unknown value unless all of it is known.
    fn host_function_of_text(&mut self, name: &str, text: &str) -> Value {
        match name {
            "setting" => self.setting(text),
            "variable" => self.variable_of_process(text.into()),
            "is_standard" => Value::Bool(standard::is_in_release(text, self.python.version)),
            "find_library" => self.find_library(text.into()),
            "is_mapped" => Value::Bool(self.ask(Query::IsMapped(text.into())).is_some()),
            _ => self.file_function(name, text).unwrap_or_default(),
        }
    }

    /// The primitives that take a class first.
    fn host_construct(&mut self, name: &str, class: Ref, arguments: &Arguments) -> Eval {
        match name {
            "new" => Ok(self.instance(class, None).into()),
            "instance" => Ok(self
                .instance(class, arguments.positional.get(1).copied())
                .into()),
            "new_class" => self.new_class(class, &without_first(arguments), false),
            _ => self.instantiate(class, without_first(arguments)),
        }
    }

    /// `resume(generator, sent, thrown)`: a tuple with the next item, or an empty one.
    fn host_resume(&mut self, arguments: &Arguments) -> Eval {
        let sent = match arguments.positional.get(2) {
            Some(Value::Object(thrown)) => Err(*thrown),
            _ => Ok(arguments.at(1)),
        };
        let item = match arguments.at(0).object() {
            Some(generator) => self.resume(generator, sent)?,
            None => None,
        };
        Ok(self.tuple(item.into_iter().collect()))
    }

    /// `run(module, name, file)`.
    fn host_run(&mut self, arguments: &Arguments) -> Eval {
        if self.is_left_out_of_trial() {
            return Ok(Value::Unknown);
        }
        if let Some(module) = arguments.at(0).object() {
            if let Some(name) = arguments.at(1).whole_text()
                && let Some(file) = arguments.at(2).whole_text()
            {
                self.detached(|machine| machine.run_file(module, name.into(), file.into()))?;
                return Ok(Value::None);
            }
            self.open(module);
        }
        self.gap(UnfollowedKind::UnknownModule);
        Ok(Value::Unknown)
    }

    /// `depth` does not count the frames of models.
    fn globals_of_caller(&mut self, depth: Value) -> Option<Value> {
        let frame = self
            .frames()
            .filter(|frame| !is_model(frame.home.file))
            .nth(depth.int()? as usize)?;
        let globals = frame.home.globals;
        // The outermost frame belongs to no module.
        if globals == Ref::default() {
            return None;
        }
        Some(self.add(HeapObject::View(globals)).into())
    }

    fn find_library(&mut self, name: Symbol) -> Value {
        if let Some(soname) = self.ask(Query::Cached(name)) {
            return Value::Str(soname);
        }
        self.miss(Lookup::Library(name), &format!("lib{name}.so"))
            .unwrap_or(Value::None)
    }

    fn setting(&mut self, name: &str) -> Value {
        let python = self.python;
        match name {
            "minor" => Value::Int(python.version.minor.into()),
            "free_threaded" => Value::Bool(python.version.free_threaded),
            "machine" => self.str(&python.arch.to_string()),
            "libc" => self.str(&python.libc.to_string()),
            "prefix" => self.str(python.prefix),
            "base_prefix" => self.str(&python.base_prefix),
            "working_folder" => self.working_folder(),
            "path" => self.strs(python.path),
            "sites" => self.strs(&python.sites),
            "suffixes" => self.strs(&python.suffixes),
            "types" => {
                let types = [
                    self.types.none,
                    self.types.function,
                    self.types.method,
                    self.types.generator,
                    self.types.module,
                ];
                self.tuple(types.map(Value::from).into())
            }
            _ => Value::Unknown,
        }
    }

    fn variable_of_process(&mut self, name: Symbol) -> Value {
        if let Some(set_by_code) = self.read(self.types.environ, name) {
            return set_by_code;
        }
        if let Some(inherited) = self.host.variable(&name) {
            return Value::Str(inherited.into());
        }
        match name.as_str() {
            // Images are built as root, so what they install in a home folder is in root's.
            "HOME" => Value::Str(name!("/root")),
            name if SESSION_VARIABLES.contains(&name) => Value::Unknown,
            _ => {
                self.record(Event::Unset(self.site()));
                Value::None
            }
        }
    }

    fn environment_names(&mut self) -> Value {
        let (mut names, _) = self.entries(self.types.environ, |entry| entry.key);
        for name in self.host.variable_names() {
            names.push(Value::Str(name.into()));
        }
        self.container_of(SequenceKind::Set, names)
    }

    /// For a module's last name and a list of folders: Python's `None`, or a tuple of its file and its folders.
    fn locate(&mut self, name: Value, folders: Value) -> Option<Value> {
        let (all, _) = self.sequence(folders)?;
        let known: Vec<&str> = all
            .iter()
            .filter_map(|folder| folder.whole_text())
            .collect();
        match self
            .python
            .locate(self.host.files(), &known, name.whole_text()?)
        {
            Some(location) => {
                let file = location.file.map_or(Value::None, |file| self.str(&file));
                let folders = self.strs(location.folders);
                Some(self.tuple(vec![file, folders]))
            }
            None if known.len() == all.len() => Some(Value::None),
            None => None,
        }
    }

    /// A guessed name is taken at its word.
    fn locate_metadata(&mut self, distribution: Value) -> Value {
        self.is_guess = false;
        let Some(name) = self.plain(distribution).whole_text() else {
            return Value::None;
        };
        if let Some(path) = self.python.locate_metadata(self.host.files(), name) {
            return self.str(&path);
        }
        let lookup = Lookup::Metadata(name.into());
        if self.python.lacks_requirements || self.hypothesis.lets_succeed(lookup) {
            return Value::Unknown;
        }
        self.record(Event::NotFound(lookup, self.site()));
        Value::None
    }
}
