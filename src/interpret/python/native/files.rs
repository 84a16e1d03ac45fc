//! The primitives of `_host` that look at files. Each gives `None` if its answer is not known.

use crate::base::{limits, paths, text};
use crate::interpret::python::machine::Interpreter;
use crate::interpret::python::record::Lookup;
use crate::interpret::python::value::{Value, name};
use crate::tree::{Content, NodeKind};

/// What lies there depends on the machine that runs the process.
const LIVE_FOLDERS: [&str; 5] = ["/dev", "/proc", "/run", "/sys", "/tmp"];
/// Walking a path takes about as long as allocating this many bytes.
const WALK_COST: usize = 64;

/// A path or a pattern that the code asks about.
struct AskedPath<'a> {
    /// As the code wrote it.
    given: &'a str,
    absolute: String,
    /// It names a shared library, so its absence is a failed lookup.
    is_library: bool,
    /// What the target lacks there, the real process lacks too.
    is_fully_known: bool,
}

impl AskedPath<'_> {
    fn nothing_there(&self) -> Option<Value> {
        self.is_fully_known.then_some(Value::None)
    }

    fn lookup(&self) -> Lookup {
        Lookup::File(self.absolute.as_str().into())
    }
}

impl Interpreter<'_> {
    pub(super) fn file_function(&mut self, function: &str, given: &str) -> Option<Value> {
        if given.len() > limits::PATH {
            return None;
        }
        let absolute = paths::join(self.python.working_folder, given);
        let file_name = paths::file_name(&absolute).trim_end_matches('*');
        let is_library = paths::split_library(file_name).is_some();
        let path = AskedPath {
            given,
            is_library,
            is_fully_known: is_library || self.knows_files_at(&absolute),
            absolute,
        };
        self.charge(WALK_COST);
        let tree = self.host.files();
        match function {
            "real_path" => Some(Value::Str(tree.as_real_as_possible(&path.absolute).into())),
            "kind" => self.file_kind(&path),
            "link" => match tree
                .entry(&path.absolute)
                .map(|found| found.node.kind.clone())
            {
                Some(NodeKind::Link(target)) => Some(self.str(&target)),
                _ => path.nothing_there(),
            },
            "names" if path.is_fully_known => {
                let names: Vec<String> = tree.names(&path.absolute).map(String::from).collect();
                Some(self.strs(names))
            }
            "glob" if path.is_fully_known => Some(self.glob_files(&path)),
            "read" => match tree.file(&path.absolute)?.content().clone() {
                Content::Python(script) => Some(self.str(&script.source().ok()?)),
                Content::Data(bytes) if !is_library => Some(self.str(&text::decode(&bytes))),
                _ => None,
            },
            _ => None,
        }
    }

    /// Python's installation is always known. The rest is known only if the target has a system.
    fn knows_files_at(&self, path: &str) -> bool {
        let python = self.python;
        let normal = paths::normalize(path);
        let is_within = |folder: &str| path == folder || paths::below(&normal, folder).is_some();
        python.path.iter().any(|folder| is_within(folder))
            || (python.prefix != "/" && is_within(python.prefix))
            || (python.knows_system && !LIVE_FOLDERS.into_iter().any(is_within))
    }

    /// `"folder"`, `"file"` or Python's `None`.
    fn file_kind(&mut self, path: &AskedPath) -> Option<Value> {
        if path.given.is_empty() {
            return Some(Value::None);
        }
        match self.host.files().node(&path.absolute) {
            Some(node) if node.is_folder() => Some(Value::Str(name!("folder"))),
            Some(_) => Some(Value::Str(name!("file"))),
            None if path.is_library => match self.miss(path.lookup(), path.given) {
                Some(_) => Some(Value::Str(name!("file"))),
                None => Some(Value::None),
            },
            None => path.nothing_there(),
        }
    }

    fn glob_files(&mut self, pattern: &AskedPath) -> Value {
        let found = self.host.files().glob(&pattern.absolute);
        let walks = if pattern.absolute.contains("**") {
            1000
        } else {
            10
        };
        self.charge(WALK_COST * walks);
        if found.is_empty() && pattern.is_library {
            let example = pattern.given.replace(['*', '?'], "");
            if let Some(file) = self.miss(pattern.lookup(), &example) {
                return self.list(vec![file]);
            }
        }
        // A relative pattern gives relative paths.
        let prefix_length = pattern.absolute.len() - pattern.given.len();
        self.strs(
            found
                .iter()
                .map(|path| path.get(prefix_length..).unwrap_or(path)),
        )
    }
}
