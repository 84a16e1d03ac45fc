//! The interpreter on its own, in a process whose loads are only looked up in a list.

mod imports;
mod language;
mod outcomes;

use std::sync::Arc;

use super::{Event, PythonInstallation, Session, SharedImports};
use crate::base::paths;
use crate::catalog::Catalog;
use crate::elf::{Arch, Libc};
use crate::interpret::{
    Compiled, Guard, HostProcess, LoadFailure, LoadRequest, Loaded, Query, Ticket,
};
use crate::python::ir::Symbol;
use crate::python::{Script, Version};
use crate::tree::{Content, File, NodeKind, Tree};

const SITE: &str = "/site";
/// What every source of these tests starts with.
const PREAMBLE: &str = "import ctypes, ctypes.util, os, sys; here = os.path.dirname(__file__); ";

/// A load succeeds for a file that is there, and for a bare name that `/lib` has. Each library defines `known` alone.
#[derive(Clone)]
struct Fake {
    tree: Tree,
    loaded: Vec<Symbol>,
}

impl crate::interpret::Surroundings for Fake {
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

impl HostProcess for Fake {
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

fn tree_of(files: &[(&str, &str)]) -> Tree {
    let mut tree = Tree::default();
    for (path, text) in files {
        let content = if path.ends_with(".py") {
            Content::Python(Arc::new(Script::new(
                format!("{PREAMBLE}\n{text}").as_bytes(),
            )))
        } else {
            Content::Data(text.as_bytes().into())
        };
        let file = NodeKind::File(File::new(0, 0o644, content));
        tree.insert(&paths::join(SITE, path), file, 0);
    }
    tree
}

/// The events of `import app`. Paths are relative to site-packages.
fn follow(files: &[(&str, &str)]) -> Vec<Event> {
    let catalog = Catalog::built_in().unwrap();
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
        catalog: &catalog.python,
        shared: &shared,
    };
    let mut host = Fake {
        tree: tree_of(files),
        loaded: Vec::new(),
    };
    let mut session = Session::start(&mut host, &python);
    session.import(&mut host, &python, "app");
    session.events().cloned().collect()
}

/// The names that are loaded, each marked with `?` where it may not be.
fn loads(files: &[(&str, &str)]) -> Vec<String> {
    let mut names = Vec::new();
    for event in follow(files) {
        if let Event::Load { load, guard, .. } = event {
            let mark = if guard == Guard::Undecided { "?" } else { "" };
            names.push(format!("{}{mark}", load.name.trim_start_matches("/site/")));
        }
    }
    names
}
