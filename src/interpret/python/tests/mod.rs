//! The interpreter on its own, in a process whose loads are only looked up in a list.

mod imports;
mod language;
mod outcomes;

use std::sync::Arc;

use super::{Event, PythonInstallation, Session, SharedImports};
use crate::catalog::Catalog;
use crate::elf::{Arch, Libc};
use crate::interpret::{Compiled, HostProcess, LoadFailure, LoadRequest, Loaded, Query, Ticket};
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
        let path = self
            .tree
            .real_path(&crate::base::paths::join("/lib", &load.name))
            .map(|own| Symbol::from(&own));
        self.loaded.extend(path);
        let failure = LoadFailure {
            class: None,
            message: format!("{}: not there", load.name).into(),
        };
        (
            Ticket(0),
            path.map(|path| Loaded {
                path,
                compiled: Compiled::default(),
            })
            .ok_or(failure),
        )
    }

    fn ask(&mut self, query: Query) -> Option<Symbol> {
        match query {
            Query::Defines(library, name) => library.filter(|_| name == "known"),
            Query::Cached(name) => self
                .tree
                .names_of("/lib", &format!("lib{name}"))
                .first()
                .map(|own| Symbol::from(own)),
            Query::IsMapped(part) => self
                .loaded
                .iter()
                .copied()
                .find(|path| path.contains(&*part)),
            Query::Mapped => None,
        }
    }

    fn attempt(&mut self, work: &mut dyn FnMut(&mut dyn HostProcess) -> bool) -> bool {
        let mut copy = self.clone();
        work(&mut copy).then(|| *self = copy).is_some()
    }

    fn scratch(&self, work: &mut dyn FnMut(&mut dyn HostProcess)) {
        work(&mut Self {
            tree: self.tree.clone(),
            loaded: Vec::new(),
        });
    }
}

/// The events of `import app`. Paths are relative to site-packages.
fn follow(files: &[(&str, &str)]) -> Vec<Event> {
    let (mut tree, catalog, shared) = (
        Tree::default(),
        Catalog::built_in().unwrap(),
        SharedImports::default(),
    );
    for (path, text) in files {
        let content = match path.ends_with(".py") {
            true => Content::Python(Arc::new(Script::new(
                format!("{PREAMBLE}\n{text}").as_bytes(),
            ))),
            false => Content::Data(text.as_bytes().into()),
        };
        tree.insert(
            &crate::base::paths::join(SITE, path),
            NodeKind::File(File::new(0, 0o644, content)),
            0,
        );
    }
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
        tree,
        loaded: Vec::new(),
    };
    let mut session = Session::start(&mut host, &python);
    session.import(&mut host, &python, "app");
    session.events().cloned().collect()
}

/// The names that are loaded, each marked with `?` where it may not be.
fn loads(files: &[(&str, &str)]) -> Vec<String> {
    let name = |event: Event| match event {
        Event::Load { load, guard, .. } => {
            let mark = if guard == crate::interpret::Guard::Undecided {
                "?"
            } else {
                ""
            };
            Some(format!("{}{mark}", load.name.trim_start_matches("/site/")))
        }
        _ => None,
    };
    follow(files).into_iter().filter_map(name).collect()
}
