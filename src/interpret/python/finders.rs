//! Searches for a module with the finders of `sys.meta_path`.

use super::calls::Arguments;
use super::installation::Location;
use super::machine::{Eval, Interpreter};
use super::reads;
use super::value::{Symbol, TypeFamily, Value, name};

/// A folder is searched for several file names.
const STEPS_PER_FOLDER: usize = 16;

/// The result of the search for a module.
pub enum ModuleSearch {
    File(Location),
    /// An import hook has returned this spec.
    Spec(Value),
    Absent,
    /// Not found, but a hook or a folder that is not known may have it.
    Undecided,
}

/// Stands in `sys.meta_path` for the finder that searches folders.
pub fn path_finder() -> Value {
    Value::Native(TypeFamily::Host, name!("path_finder"))
}

impl Interpreter<'_> {
    /// The parent's `__path__`, or `sys.path` for a module without a parent.
    pub(super) fn search_path(&mut self, parent: Option<Value>) -> Eval<Option<Value>> {
        let Some(parent) = parent else {
            return Ok(self.peek(self.types.sys, name!("path")));
        };
        let Some(attributes) = parent.object() else {
            return Ok(None);
        };
        if let Some(path) = self.peek(attributes, name!("__path__")) {
            return Ok(Some(path));
        }
        // A lazy package may have it from its class.
        match self.of_class(parent, name!("__path__"))? {
            Some((path, _)) if path.is_known() => Ok(Some(path)),
            _ => Ok(None),
        }
    }

    pub(super) fn ask_finders(
        &mut self,
        name: Symbol,
        last_name: &str,
        path: Value,
        parent: Option<Value>,
    ) -> Eval<ModuleSearch> {
        // For a top-level module, Python gives hooks no path.
        let hook_path = if parent.is_some() { path } else { Value::None };
        let finders = self
            .sys_list(name!("meta_path"))
            .unwrap_or_default()
            .to_vec();
        let folders =
            reads::unnoted(|| self.sequence(path).map_or(0, |(folders, _)| folders.len()));
        self.steps += (finders.len() + folders * STEPS_PER_FOLDER) as u64;
        let mut result = ModuleSearch::Absent;
        let mut guessed_spec = None;
        for finder in finders {
            let answer = if finder != path_finder() {
                match self.ask_hook(finder, name, hook_path)? {
                    // A hook that wraps the other finders gives a mere guess, and a file beats that.
                    (ModuleSearch::Spec(spec), false) => {
                        guessed_spec.get_or_insert(spec);
                        continue;
                    }
                    (answer, _) => answer,
                }
            } else if parent.is_some() {
                self.ask_path_finder(last_name, path)
            } else {
                // A folder that is appended to `sys.path` matters only for the modules that are missed.
                reads::unnoted(|| self.ask_path_finder(last_name, path))
            };
            match answer {
                ModuleSearch::Absent => {}
                ModuleSearch::Undecided => result = answer,
                found => return Ok(found),
            }
        }
        self.modules_missed.insert(name);
        Ok(guessed_spec.map_or(result, ModuleSearch::Spec))
    }

    /// Whether a hook may supply a top-level module, as that of setuptools does with `distutils`.
    pub(super) fn may_come_from_hook(&mut self, name: Symbol) -> Eval<bool> {
        let finders = Vec::from(self.sys_list(name!("meta_path")).unwrap_or_default());
        for finder in finders {
            if finder != path_finder() {
                let (answer, _) = self.ask_hook(finder, name, Value::None)?;
                if !matches!(answer, ModuleSearch::Absent) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn ask_path_finder(&mut self, last_name: &str, path: Value) -> ModuleSearch {
        let Some((items, _)) = self.sequence(path) else {
            return ModuleSearch::Undecided;
        };
        let items = items.to_vec();
        let known_folders: Vec<String> = items
            .iter()
            .filter_map(|folder| self.absolute_path(self.plain(*folder).whole_text()?))
            .collect();
        match self
            .python
            .locate(self.host.files(), &known_folders, last_name)
        {
            Some(location) => ModuleSearch::File(location),
            None if known_folders.len() < items.len() => ModuleSearch::Undecided,
            None if self.may_hold_unseen_modules(&known_folders) => ModuleSearch::Undecided,
            None => ModuleSearch::Absent,
        }
    }

    /// Whether a volume, an archive or a hook may have modules that the folders do not show.
    fn may_hold_unseen_modules(&self, folders: &[String]) -> bool {
        let has_hooks = self
            .sys_list(name!("path_hooks"))
            .is_none_or(|hooks| !hooks.is_empty());
        let tree = self.host.files();
        folders.iter().any(|folder| {
            tree.file(folder).is_some()
                || (has_hooks && !tree.is_folder(folder))
                || !self.knows_modules_in(folder)
        })
    }

    /// Also says whether the answer is sure.
    fn ask_hook(&mut self, finder: Value, name: Symbol, path: Value) -> Eval<(ModuleSearch, bool)> {
        let (spec, is_sure) = self.surely(|machine| machine.call_find_spec(finder, name, path))?;
        self.is_guess = false;
        let answer = match spec {
            Value::Object(_) => ModuleSearch::Spec(spec),
            Value::None if is_sure => ModuleSearch::Absent,
            _ => ModuleSearch::Undecided,
        };
        Ok((answer, is_sure))
    }

    fn call_find_spec(&mut self, finder: Value, name: Symbol, path: Value) -> Eval {
        let Some((find_spec, receiver)) = self.find_attribute(finder, name!("find_spec"))? else {
            return Ok(Value::None);
        };
        let arguments = [receiver.as_slice(), &[Value::Str(name), path, Value::None]].concat();
        self.call(find_spec, Arguments::of(&arguments))
    }
}
