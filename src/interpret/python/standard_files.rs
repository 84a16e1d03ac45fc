//! Whether the installation has the files of a standard module.
//!
//! Models run in the place of the standard library. Its sources are read only for the imports at their top level.

use rustc_hash::FxHashSet;

use super::imports::absolute_name;
use super::installation::Location;
use super::machine::{Interpreter, is_model};
use super::standard;
use super::value::{Symbol, name};
use crate::interpret::Query;
use crate::python::ir::StmtKind;

/// Part of the interpreter in some release, or registered by another module, and with no init function to show for it.
const WITHOUT_FILE: &str = "__main__ _ast _collections_abc _frozen_importlib _frozen_importlib_external _imp _io \
    _sitebuiltins _string _tokenize _warnings abc builtins codecs collections.abc gc genericpath importlib.machinery \
    importlib.util io marshal ntpath os os.path posixpath runpy site stat sys zipimport";
/// The modules that are written in C and have no leading underscore. A build may link any of them in.
const COMPILED: &str = "array atexit audioop binascii cmath errno faulthandler fcntl grp itertools math mmap nis \
    ossaudiodev parser posix pwd pyexpat readline resource select spwd syslog termios time unicodedata zlib";

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

impl Interpreter<'_> {
    /// The module that has been cut away, of `name` and all that its import needs.
    pub(super) fn lacking_standard_module(&mut self, name: Symbol) -> Option<Symbol> {
        let folder = self.python.standard?;
        let file = self.frame.home.file;
        if is_model(file) && file != name!("<string>") {
            return None;
        }
        let shared = self.python.shared;
        shared
            .lacking
            .get_or(&name, || self.first_lacking(folder, name))
    }

    fn first_lacking(&mut self, folder: &str, name: Symbol) -> Option<Symbol> {
        let mut seen = FxHashSet::default();
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            if !seen.insert(name) || lists(WITHOUT_FILE, &name) {
                continue;
            }
            let (package, last_name) = name.rsplit_once('.').unwrap_or(("", &name));
            let folders = if package.is_empty() {
                Vec::from_iter(
                    [Some(folder), self.python.dynload]
                        .into_iter()
                        .flatten()
                        .map(str::to_owned),
                )
            } else {
                pending.push(package.into());
                vec![format!("{folder}/{}", package.replace('.', "/"))]
            };
            let tree = self.host.files();
            // A module that is no package may register others under its name, as `pyexpat` does.
            if !tree.is_folder(&folders[0]) {
                continue;
            }
            match self.python.locate(tree, &folders, last_name) {
                Some(location) => pending.extend(self.plain_imports(name, &location)),
                None if self.may_be_built_in(name) => {}
                None => return Some(name),
            }
        }
        None
    }

    fn may_be_built_in(&mut self, name: Symbol) -> bool {
        if name.contains('.') {
            return false;
        }
        // Some builds export the init functions of the modules that they have linked in.
        if self.defines_init_function("posix") {
            return self.defines_init_function(&name);
        }
        name.starts_with('_') || lists(COMPILED, &name)
    }

    fn defines_init_function(&mut self, module: &str) -> bool {
        let function = Symbol::from(&format!("PyInit_{module}"));
        self.host.ask(Query::Defines(None, function)).is_some()
    }

    /// The standard modules that one imports outside any condition or handler.
    fn plain_imports(&self, name: Symbol, location: &Location) -> Vec<Symbol> {
        let file = location
            .file
            .as_ref()
            .and_then(|file| self.host.files().file(file));
        let Some(module) = file.and_then(|file| file.script()?.module().ok()) else {
            return Vec::new();
        };
        let is_package = !location.folders.is_empty();
        let package = if is_package {
            &name
        } else {
            name.rsplit_once('.').map_or("", |(package, _)| package)
        };
        let mut imports = Vec::new();
        for statement in &module.body {
            match &statement.kind {
                StmtKind::Import { module, .. } => imports.push(*module),
                // A package that imports from itself means its modules.
                StmtKind::From {
                    level: 1,
                    module,
                    names,
                } if is_package && module.is_empty() => {
                    imports.extend(
                        names
                            .iter()
                            .map(|(name, _)| absolute_name(package, 1, name)),
                    );
                }
                StmtKind::From { level, module, .. } => {
                    imports.push(absolute_name(package, *level as usize, module))
                }
                _ => {}
            }
        }
        imports.retain(|import| standard::is_standard(import));
        imports
    }
}
