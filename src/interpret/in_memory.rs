//! The interpreters over a few files in memory, without a loader: for unit tests and the fuzz targets.

use std::sync::{Arc, LazyLock};

use super::python::{Event, PythonInstallation, Session, SharedImports, Treatment};
use super::shell::{self, ShellContext};
use super::{Compiled, HostProcess, LoadFailure, LoadRequest, Loaded, Query, Surroundings, Ticket};
use crate::base::paths;
use crate::catalog::{Catalog, KnownPrograms, PythonCatalog};
use crate::elf::{Arch, Libc};
use crate::python::ir::Symbol;
use crate::python::{Script, Version};
use crate::tree::{Content, File, NodeKind, Tree};

pub const SITE: &str = "/site";

/// Divides a fuzzer's input into files.
const FORM_FEED: u8 = 0x0c;
const MODULES: [&str; 4] = [
    "app/__init__.py",
    "dep/__init__.py",
    "conf.py",
    "app/part.py",
];
const SCRIPTS: [&str; 2] = ["/app/run", "/app/env.sh"];
const LIBRARIES: [&str; 3] = [
    "/lib/libz.so.1",
    "/site/app/libhere.so",
    "/site/app/_native.so",
];
const PROGRAMS: &str = "basename bash cat chmod cp dash dirname env find gosu id ln mkdir python3 readlink rm sed \
    sort touch uname";

/// A load succeeds for a file that is there, and for a bare name that `/lib` has. Each library defines `known` alone.
#[derive(Clone)]
struct InMemoryProcess {
    tree: Tree,
    loaded: Vec<Symbol>,
}

impl Surroundings for InMemoryProcess {
    fn files(&self) -> &Tree {
        &self.tree
    }

    fn variable(&self, name: &str) -> Option<&str> {
        (name == "SET").then_some("yes")
    }

    fn variable_names(&self) -> Vec<&str> {
        vec!["SET"]
    }
}

impl HostProcess for InMemoryProcess {
    fn load(&mut self, load: &LoadRequest, _: bool) -> (Ticket, Result<Loaded, LoadFailure>) {
        let in_lib = paths::join("/lib", &load.name);
        let Some(path) = self.tree.real_path(&in_lib).map(|path| Symbol::from(&path)) else {
            let failure = LoadFailure {
                class: None,
                message: format!("{}: not there", load.name).into(),
            };
            return (Ticket(0), Err(failure));
        };
        self.loaded.push(path);
        (
            Ticket(0),
            Ok(Loaded {
                path,
                compiled: Compiled::default(),
            }),
        )
    }

    fn ask(&mut self, query: Query) -> Option<Symbol> {
        match query {
            Query::Defines(library, name) if name == "known" => library,
            Query::Cached(name) => self
                .tree
                .names_of("/lib", &format!("lib{name}"))
                .first()
                .map(|file| Symbol::from(file)),
            Query::IsMapped(part) => self
                .loaded
                .iter()
                .copied()
                .find(|path| path.contains(&*part)),
            Query::Defines(..) | Query::Mapped => None,
        }
    }

    fn attempt(&mut self, work: &mut dyn FnMut(&mut dyn HostProcess) -> bool) -> bool {
        let mut copy = self.clone();
        let is_kept = work(&mut copy);
        if is_kept {
            *self = copy;
        }
        is_kept
    }

    fn scratch(&self, work: &mut dyn FnMut(&mut dyn HostProcess)) {
        work(&mut Self {
            tree: self.tree.clone(),
            loaded: Vec::new(),
        });
    }
}

/// The events of `import app`, with `SITE` as the only folder of `sys.path`.
pub fn import_app(tree: Tree, catalog: &PythonCatalog) -> Vec<Event> {
    import_each(tree, catalog, &["app"]).concat()
}

/// The events of importing each of the modules, from the same start.
pub fn import_each(tree: Tree, catalog: &PythonCatalog, modules: &[&str]) -> Vec<Vec<Event>> {
    let shared = SharedImports::default();
    let python = PythonInstallation {
        version: Version {
            minor: 11,
            free_threaded: false,
        },
        arch: Arch::X86_64,
        libc: Libc::Glibc,
        prefix: "/",
        base_prefix: "/".to_owned(),
        path: &[SITE.to_owned()],
        sites: vec![SITE.to_owned()],
        dynload: None,
        suffixes: vec![".abi3.so".to_owned(), ".so".to_owned()],
        working_folder: "/",
        knows_system: true,
        lacks_requirements: false,
        standard: None,
        volumes: &[],
        treatments: &Treatment::Followed,
        catalog,
        shared: &shared,
    };
    let mut host = InMemoryProcess {
        tree,
        loaded: Vec::new(),
    };
    let started = Session::start(&mut host, &python);
    let mut events = Vec::new();
    for module in modules {
        let mut session = started.clone();
        session.import(&mut host, &python, module);
        events.push(session.events().cloned().collect());
    }
    events
}

/// Follows `import app`, where the parts of `input` are the sources of `MODULES`. Returns the number of events.
pub fn follow_python(input: &[u8]) -> Option<usize> {
    static CATALOG: LazyLock<Option<Catalog>> = LazyLock::new(|| Catalog::built_in().ok());
    let mut tree = Tree::default();
    for (path, source) in MODULES.iter().zip(input.split(|byte| *byte == FORM_FEED)) {
        let content = Content::Python(Arc::new(Script::new(source)));
        add_file(&mut tree, &paths::join(SITE, path), source.len(), content);
    }
    for path in LIBRARIES {
        add_binary(&mut tree, path);
    }
    Some(import_app(tree, &CATALOG.as_ref()?.python).len())
}

/// Follows the first of `SCRIPTS`, whose texts are the parts of `input`, under dash and under bash. Returns the number
/// of launches.
pub fn follow_shell(input: &[u8]) -> Option<usize> {
    static KNOWN: LazyLock<Option<KnownPrograms>> =
        LazyLock::new(|| KnownPrograms::built_in().ok());
    let mut tree = Tree::default();
    for (path, text) in SCRIPTS.iter().zip(input.split(|byte| *byte == FORM_FEED)) {
        add_file(&mut tree, path, text.len(), Content::Data(text.into()));
    }
    for name in PROGRAMS.split_whitespace() {
        add_binary(&mut tree, &paths::join("/usr/bin", name));
    }
    let process = InMemoryProcess {
        tree,
        loaded: Vec::new(),
    };
    let context = ShellContext {
        surroundings: &process,
        programs: KNOWN.as_ref()?,
        user: None,
        machine: "x86_64",
        folder: "/app",
        conda_prefixes: &[],
        volumes: &[],
    };
    let mut launches = 0;
    for program in ["/usr/bin/dash", "/usr/bin/bash"] {
        let words = [program, SCRIPTS[0], "one", "two words"].map(String::from);
        launches += shell::start(context, &words).launches.len();
    }
    Some(launches)
}

fn add_file(tree: &mut Tree, path: &str, size: usize, content: Content) {
    tree.insert(
        path,
        NodeKind::File(File::new(size as u64, 0o755, content)),
        0,
    );
}

fn add_binary(tree: &mut Tree, path: &str) {
    add_file(tree, path, 1, Content::Elf(Arc::default()));
}

#[cfg(test)]
mod tests {
    use super::{follow_python, follow_shell};

    #[test]
    fn a_fuzzers_input_reaches_each_interpreter_as_several_files() {
        let alone = follow_python(b"import dep\x0c").unwrap();
        let loading = follow_python(b"import dep\x0cimport ctypes; ctypes.CDLL('libz.so.1')");
        assert_eq!(loading, Some(alone + 1));
        // Each of the two shells is launched, and launches Python.
        assert_eq!(
            follow_shell(b". ./env.sh; exec $NEXT\x0cNEXT=python3"),
            Some(4)
        );
    }
}
