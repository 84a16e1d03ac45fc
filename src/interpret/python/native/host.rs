//! The module `_host`: the primitives on which the models of the standard library stand.

use crate::base::paths;
use crate::interpret::Query;
use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{EVERY_VARIABLE, Eval, Interpreter, is_model};
use crate::interpret::python::record::Lookup;
use crate::interpret::python::standard;
use crate::interpret::python::value::{HOLE, Object, Symbol, Value, name};
use crate::python::ir::SequenceKind;
use crate::tree::{Content, NodeKind};

/// What lies there depends on the machine that runs the process.
const LIVE_FOLDERS: [&str; 5] = ["/dev", "/proc", "/run", "/sys", "/tmp"];
/// Whoever starts the process sets these.
const SESSION_VARIABLES: [&str; 6] = ["LANG", "PATH", "PWD", "SHELL", "TERM", "USER"];

impl Interpreter<'_> {
    pub(super) fn host_function(&mut self, name: &str, arguments: &Arguments) -> Eval {
        let (first, second) = (arguments.at(0), arguments.at(1));
        let text = self.plain(first).whole_text();
        Ok(match name {
            "inert" => Value::Inert,
            "is_known" => {
                self.is_guess = false;
                Value::Bool(first.is_known() && (first.text().is_none() || text.is_some()))
            }
            "likely" => {
                let truth = self.truth(first)?;
                self.is_guess = false;
                Value::Bool(truth == Some(true))
            }
            "sure" | "unless_guessed" => {
                let is_guess = std::mem::take(&mut self.is_guess);
                if is_guess && name != "sure" {
                    Value::Unknown
                } else {
                    first
                }
            }
            "new" => self
                .as_class(first)
                .map_or(Value::Unknown, |own| self.instance(own, None).into()),
            "text" => Value::Str(
                self.plain(first)
                    .text()
                    .map_or_else(|| HOLE.to_string().into(), Symbol::from),
            ),
            "plain" => self.plain(first),
            "open" => {
                (
                    first
                        .object()
                        .into_iter()
                        .for_each(|owner| self.open(self.container(first).unwrap_or(owner))),
                    first,
                )
                    .1
            }
            "bind" => self.bound((first, Some(second))),
            "instance" => self.as_class(first).map_or(Value::Unknown, |own| {
                self.instance(own, arguments.positional.get(1).copied())
                    .into()
            }),
            "new_class" => match self.as_class(first) {
                Some(metaclass) => self.new_class(
                    metaclass,
                    &Arguments {
                        positional: arguments.positional[1..].into(),
                        ..arguments.clone()
                    },
                    false,
                )?,
                None => Value::Unknown,
            },
            "instantiate" => match self.as_class(first) {
                Some(class) => self.instantiate(
                    class,
                    Arguments {
                        positional: arguments.positional[1..].into(),
                        ..arguments.clone()
                    },
                )?,
                None => Value::Unknown,
            },
            "resume" => {
                let sent = arguments
                    .positional
                    .get(2)
                    .and_then(|thrown| thrown.object())
                    .map_or(Ok(second), Err);
                let item = first
                    .object()
                    .map(|generator| self.resume(generator, sent))
                    .transpose()?
                    .flatten();
                self.tuple(item.into_iter().collect())
            }
            "search" => self.search(arguments).unwrap_or_default(),
            "globals_of_caller" => {
                let frame = self
                    .frames()
                    .filter(|frame| !is_model(frame.home.file))
                    .nth(first.int().unwrap_or(i64::MAX) as usize);
                frame
                    .map(|frame| frame.home.globals)
                    .filter(|own| own.segment != 0)
                    .map_or(Value::Unknown, |own| self.add(Object::View(own)).into())
            }
            "setting" => self.setting(text.unwrap_or_default()),
            "variable" => text.map_or(Value::Unknown, |name| self.variable_of_process(name.into())),
            "variable_names" => {
                self.variables_read.insert(EVERY_VARIABLE.into());
                let mut names = self.entries(self.types.environ, |entry| entry.key).0;
                names.extend(
                    self.host
                        .variable_names()
                        .into_iter()
                        .map(|name| Value::Str(name.into())),
                );
                self.container_of(SequenceKind::Set, names)
            }
            "is_standard" => text.map(standard::is_standard).into(),
            "locate" => self.locate(first, second).unwrap_or_default(),
            "run" => match (
                first.object(),
                second.whole_text(),
                arguments.at(2).whole_text(),
            ) {
                (Some(module), Some(name), Some(file)) => self
                    .detached(|own| own.run_file(module, name.into(), file.into()))
                    .map(|()| Value::None)?,
                (module, ..) => {
                    module.into_iter().for_each(|module| self.open(module));
                    self.gap(crate::interpret::python::record::UnfollowedKind::UnknownModule);
                    Value::Unknown
                }
            },
            "load" => self.load_library(self.plain(first), self.plain(second))?,
            "function" => self.look_up_function(first, second)?,
            "find_library" => match text.map(Symbol::from) {
                Some(name) => match self.ask(Query::Cached(name)) {
                    Some(found) => Value::Str(found),
                    None => self
                        .miss(Lookup::Library(name), &format!("lib{name}.so"))
                        .unwrap_or(Value::None),
                },
                None => Value::Unknown,
            },
            "is_mapped" => text
                .map(|part| self.ask(Query::IsMapped(part.into())).is_some())
                .into(),
            "mapped" => self.ask(Query::Mapped).map_or(Value::Unknown, Value::Str),
            _ => text
                .and_then(|path| self.file_function(name, path))
                .unwrap_or_default(),
        })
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
            "working_folder" => self.str(python.working_folder),
            "path" => self.strs(python.path),
            "sites" => self.strs(&python.sites),
            "suffixes" => self.strs(&python.suffixes),
            "lacks_requirements" => Value::Bool(python.lacks_requirements),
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
        self.variables_read.insert(name);
        let unset = match name.as_str() {
            // What an image installs in a home, it installs in this one.
            "HOME" => Value::Str(name!("/root")),
            name if SESSION_VARIABLES.contains(&name) => Value::Unknown,
            _ => Value::None,
        };
        self.read(self.types.environ, name)
            .or_else(|| Some(Value::Str(self.host.variable(&name)?.into())))
            .unwrap_or(unset)
    }

    /// For a module's last name and a list of folders: `None`, or its file and its folders.
    fn locate(&mut self, name: Value, folders: Value) -> Option<Value> {
        let all = self.sequence(folders)?.0;
        let known: Vec<&str> = all
            .iter()
            .filter_map(|folder| folder.whole_text())
            .collect();
        let Some(found) = self
            .python
            .locate(self.host.files(), &known, name.whole_text()?)
        else {
            return (known.len() == all.len()).then_some(Value::None);
        };
        let parts = vec![
            found.file.map_or(Value::None, |file| self.str(&file)),
            self.strs(found.folders),
        ];
        Some(self.tuple(parts))
    }

    /// `None` where the answer is not known.
    fn file_function(&mut self, function: &str, given: &str) -> Option<Value> {
        /// A walk through folders takes as long as this many bytes do to make.
        const LOOK: usize = 64;
        let path = paths::join(
            self.python.working_folder,
            Some(given).filter(|own| own.len() <= crate::base::limits::PATH)?,
        );
        let is_library =
            paths::split_library(paths::file_name(&path).trim_end_matches('*')).is_some();
        let is_within = |folder: &str| {
            path == folder || paths::below(&paths::normalize(&path), folder).is_some()
        };
        let is_known = self.python.path.iter().any(|folder| is_within(folder))
            || is_within(self.python.prefix) && self.python.prefix != "/"
            || is_library
            || (self.python.knows_system && !LIVE_FOLDERS.iter().any(|folder| is_within(folder)));
        self.charge(LOOK);
        let tree = self.host.files();
        Some(match function {
            "real_path" => Value::Str(tree.as_real_as_possible(&path).into()),
            _ if given.is_empty() && function == "kind" => Value::None,
            "kind" => match tree.node(&path) {
                Some(node) => Value::Str(if node.is_folder() {
                    name!("folder")
                } else {
                    name!("file")
                }),
                None if is_library => self
                    .miss(Lookup::File(path.as_str().into()), given)
                    .map_or(Value::None, |_| Value::Str(name!("file"))),
                None => is_known.then_some(Value::None)?,
            },
            "link" => match tree.entry(&path).map(|found| found.node.kind.clone()) {
                Some(NodeKind::Link(target)) => self.str(&target),
                _ => is_known.then_some(Value::None)?,
            },
            "names" if is_known => {
                let names: Vec<String> = tree.names(&path).map(String::from).collect();
                self.strs(names)
            }
            "glob" if is_known => {
                let (found, cut) = (tree.glob(&path), path.len() - given.len());
                self.charge(LOOK * if path.contains("**") { 1000 } else { 10 });
                let pretended = (found.is_empty() && is_library).then(|| {
                    self.miss(
                        Lookup::File(path.as_str().into()),
                        &given.replace(['*', '?'], ""),
                    )
                });
                match pretended.flatten() {
                    Some(file) => self.list(vec![file]),
                    None => self.strs(found.iter().map(|own| own.get(cut..).unwrap_or(own))),
                }
            }
            "read" => match tree.file(&path)?.content().clone() {
                Content::Python(script) => self.str(&script.source().ok()?),
                Content::Data(bytes) if !is_library => self.str(&crate::base::text::decode(&bytes)),
                _ => return None,
            },
            _ => return None,
        })
    }
}
