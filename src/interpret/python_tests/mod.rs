//! The interpreter on its own, in a process whose loads are only looked up in a list.

mod imports;
mod language;
mod limits;
mod oracle;
mod outcomes;
mod programs;
mod sharing;
mod standard_library;

use std::sync::Arc;

use super::python::Event;
use crate::base::paths;
use crate::catalog::Catalog;
use crate::interpret::Guard;
use crate::interpret::in_memory::{SITE, import_app, import_each};
use crate::python::Script;
use crate::tree::{Content, File, NodeKind, Tree};

/// What every source of these tests starts with.
const PREAMBLE: &str = "import ctypes, ctypes.util, os, sys; here = os.path.dirname(__file__); ";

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
    import_app(tree_of(files), &Catalog::built_in().unwrap().python)
}

/// The same for each of several modules.
fn follow_each(files: &[(&str, &str)], modules: &[&str]) -> Vec<Vec<Event>> {
    import_each(
        tree_of(files),
        &Catalog::built_in().unwrap().python,
        modules,
    )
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
