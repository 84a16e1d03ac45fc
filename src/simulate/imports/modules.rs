//! Python's import system.

use std::rc::Rc;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::value::Value;
use super::{Action, DEEPEST, Eval, Interpreter, Scope};
use crate::loader::Mode;
use crate::model::{Python, Target};
use crate::paths;
use crate::python::module_of_extension;
use crate::tree::Content;

/// Standard modules whose native part has another name than `_` and their own.
const NATIVE_PARTS: [(&str, &str); 6] = [
    ("gzip", "zlib"),
    ("zipfile", "zlib"),
    ("shutil", "zlib"),
    ("tempfile", "zlib"),
    ("asyncio", "_ssl"),
    ("xml", "pyexpat"),
];

fn is_standard(name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| include_str!("stdlib.txt").lines().skip(1).flat_map(str::split_ascii_whitespace).collect());
    NAMES.contains(name)
}

/// Where a module lies. A package has folders, and a namespace package nothing else.
#[derive(Default)]
pub struct Location {
    pub file: Option<String>,
    pub folders: Vec<String>,
}

/// An extension beats a source file of the same name.
fn module_file(target: &Target, python: &Python, folder: &str, name: &str) -> Option<String> {
    let prefix = format!("{name}.");
    let mut files = target.tree.names_of(folder, name).into_iter();
    let extension =
        files.clone().filter(|file| module_of_extension(file, python.version).is_some()).max_by_key(|file| file.len());
    extension.or_else(|| files.find(|file| &file[prefix.len()..] == "py")).map(|file| paths::join(folder, file))
}

fn locate(target: &Target, python: &Python, folders: &[String], name: &str) -> Option<Location> {
    let mut namespace = Location::default();
    for folder in folders {
        let package = paths::join(folder, name);
        let is_folder = target.tree.is_folder(&package);
        if let Some(file) = is_folder.then(|| module_file(target, python, &package, "__init__")).flatten() {
            return Some(Location { file: Some(file), folders: vec![package] });
        }
        if let Some(file) = module_file(target, python, folder, name) {
            return Some(Location { file: Some(file), folders: Vec::new() });
        }
        namespace.folders.extend(is_folder.then_some(package));
    }
    (!namespace.folders.is_empty()).then_some(namespace)
}

/// Finds a dotted name without importing its packages.
pub fn find_spec(target: &Target, python: &Python, sys_path: Vec<String>, module: &str) -> Option<Location> {
    let top = Location { file: None, folders: sys_path };
    module
        .split('.')
        .try_fold(top, |parent, name| locate(target, python, &parent.folders, Some(name).filter(|n| !n.is_empty())?))
}

pub fn can_import(target: &Target, python: &Python, module: &str) -> bool {
    !module.contains('/') && find_spec(target, python, python.sites.clone(), module).is_some()
}

fn folders_in(list: &Value) -> Vec<String> {
    list.items().unwrap_or_default().iter().filter_map(|folder| folder.as_str().map(str::to_owned)).collect()
}

impl<'t> Interpreter<'_, 't> {
    pub(super) fn search_path(&self) -> Vec<String> {
        folders_in(&self.sys_path)
    }

    /// The absolute name of `from ..module import`.
    pub(super) fn absolute_name(package: &str, level: usize, module: &str) -> String {
        let base = if level == 0 { "" } else { package.rsplitn(level, '.').last().unwrap_or_default() };
        [base, module].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    }

    /// Imports a dotted name with its packages, and returns the module itself.
    pub(super) fn import(&mut self, name: &str) -> Eval<'t> {
        if let Some(scope) = self.modules.get(name) {
            return Ok(Value::Module(*scope));
        }
        let top = name.split('.').next().unwrap_or_default();
        if is_standard(top) {
            self.import_standard(top);
            return Ok(Value::Named(name.into()));
        }
        // What cuda-pathfinder does is known, and much simpler than its code.
        if name.starts_with("cuda.pathfinder") || name.len() > 1000 {
            return Ok(Value::Named(name.into()));
        }
        let found = match name.rsplit_once('.') {
            None => locate(self.target, self.python, &self.search_path(), name).map(|at| self.execute(name, at)),
            Some((package, child)) => match self.import(package)? {
                Value::Module(parent) => self.import_child(parent, child),
                _ => None,
            },
        };
        // An absent module stops only code that expects it may be absent: its absence is not this tool's business.
        let expected =
            self.guards.last().is_some_and(|handlers| handlers.iter().any(|h| super::value::catches(h, "ImportError")));
        match found {
            Some(module) => module,
            None if expected && !self.is_made_at_run_time(name) => Err(Rc::new(self.error("ModuleNotFoundError"))),
            None => Ok(Value::Named(name.into())),
        }
    }

    /// Extensions register submodules that have no file.
    fn is_made_at_run_time(&self, name: &str) -> bool {
        let mut parents = name.match_indices('.').filter_map(|(at, _)| self.modules.get(&name[..at]));
        parents.next_back().is_some_and(|scope| !self.scopes[*scope].variables.contains_key("__path__"))
    }

    pub(super) fn import_child(&mut self, parent: usize, child: &str) -> Option<Eval<'t>> {
        let folders = folders_in(self.scopes[parent].variables.get("__path__")?);
        let name = format!("{}.{child}", self.scopes[parent].name);
        if let Some(scope) = self.modules.get(name.as_str()) {
            return Some(Ok(Value::Module(*scope)));
        } else if name == "cuda.pathfinder" {
            return Some(Ok(Value::Named(name.into())));
        }
        locate(self.target, self.python, &folders, child).map(|location| self.execute(&name, location))
    }

    /// Loads the native part of a standard module, whose libraries later imports then find loaded.
    pub(super) fn import_standard(&mut self, name: &str) -> Option<super::ObjectId> {
        let (folder, own) = (self.python.dynload.as_ref()?, format!("_{name}"));
        let part = NATIVE_PARTS.iter().find(|(module, _)| *module == name).map(|(_, part)| *part);
        let file = part
            .into_iter()
            .chain([name, &own])
            .find_map(|part| module_file(self.target, self.python, folder, part))?;
        if self.runner.process.loaded(&file).is_none() && !self.failures.contains_key(file.as_str()) {
            let context = super::Context::followed(super::Role::Optional, self.reliance);
            let step = self.runner.dlopen(super::Dlopen {
                action: Action::Import(own),
                context,
                caller: super::ObjectId::PROGRAM,
                names: std::slice::from_ref(&file),
                mode: Mode::default(),
                goes_on: false,
            });
            if !self.runner.steps[step].failed() {
                self.runner.steps[step].context.role = super::Role::Setup;
            }
            self.failures.extend(self.runner.steps[step].failed().then(|| (file.as_str().into(), 1)));
        }
        self.runner.process.loaded(&file)
    }

    fn execute(&mut self, name: &str, Location { file, folders }: Location) -> Eval<'t> {
        let (name, scope): (Rc<str>, _) = (name.into(), self.scopes.len());
        let package = if folders.is_empty() {
            name.rsplit_once('.').map_or("", |(package, _)| package).into()
        } else {
            name.clone()
        };
        let mut variables = rustc_hash::FxHashMap::default();
        variables.extend([("__name__", Value::Str(name.clone())), ("__package__", Value::Str(Rc::clone(&package)))]);
        variables.extend(file.as_ref().map(|file| ("__file__", Value::text(file))));
        variables.extend((!folders.is_empty()).then(|| ("__path__", Value::texts(&folders))));
        let script = file.as_ref().and_then(|file| self.target.tree.file(file)?.script());
        let (outline, path) = (script.map(|script| script.outline()), file.as_deref().unwrap_or_default().into());
        self.scopes.push(Scope {
            variables,
            module: scope,
            name: name.clone(),
            package,
            file: path,
            outline,
            ..Scope::default()
        });
        self.modules.insert(name.clone(), scope);
        self.imported.push(name.clone());
        let Some(file) = file else { return Ok(Value::Module(scope)) };

        let problem = match self.target.tree.file(&file).map(|file| file.content()) {
            Some(Content::Unreadable(why)) => Some(&**why),
            _ if script.is_some() && self.depth >= DEEPEST => Some("its import is nested too deeply"),
            _ => script.and_then(|script| script.problem.as_deref()),
        };
        if let Some(problem) = problem.filter(|_| self.target.is_reviewed(&file)) {
            self.runner.gaps.push(crate::simulate::trace::Gap {
                text: format!("{} was not followed: {problem}", self.target.show(&file)),
                loads_before: None,
            });
        }
        self.runner.sources.push(file.as_str().into());
        let result = match outline {
            Some(outline) => self.module_body(scope, &outline.body),
            None if file.ends_with(".so") => self
                .load(
                    Action::Import(name.to_string()),
                    super::ObjectId::PROGRAM,
                    &file,
                    Mode::from_flags(self.dlopen_flags),
                )
                .map(drop),
            None => Ok(()),
        };
        // Python forgets a module that failed, so a later import tries again.
        if result.as_ref().is_err_and(|error| !error.steps.is_empty()) {
            let failures = self.failures.entry(name.clone()).or_default();
            *failures += 1;
            if *failures < 4 {
                self.modules.remove(&name);
            }
        }
        result.map(|()| Value::Module(scope))
    }
}
