//! The primitives of `_host` that look at files. Each gives `None` if its answer is not known.

use crate::base::{limits, paths, text};
use crate::interpret::python::machine::Interpreter;
use crate::interpret::python::record::{Event, Lookup};
use crate::interpret::python::value::{HOLE, Symbol, Value, name};
use crate::tree::{Content, NodeKind};

/// What lies there depends on the machine that runs the process.
const LIVE_FOLDERS: [&str; 5] = ["/dev", "/proc", "/run", "/sys", "/tmp"];
/// What a container runtime or an orchestrator brings.
const FROM_RUNTIME: [&str; 5] = [
    "/.dockerenv",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/var/run",
];
/// Where a system keeps its programs.
const PROGRAM_FOLDERS: [&str; 6] = [
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/usr/local/sbin",
];
/// A platform tag promises no program, but a system that runs Python is likely to have these.
const USUAL_PROGRAMS: &str = "apk apt apt-get awk bash cat cc cp dash dnf dpkg env false find gcc getconf grep id ld \
    ldconfig ldd ln ls mkdir mv ps rm rpm sed sh tar true uname which yum";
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

fn written_mark(path: &str) -> Symbol {
    format!(".written {path}").into()
}

/// Whether a system that has just what a platform tag promises lacks the path, as it lacks any other library.
fn is_unpromised_program(path: &str) -> bool {
    let name = paths::file_name(path);
    PROGRAM_FOLDERS.contains(&paths::parent(path))
        && !name.starts_with("python")
        && !name.contains(['*', '?', '['])
        && !USUAL_PROGRAMS.split_whitespace().any(|usual| usual == name)
}

impl Interpreter<'_> {
    /// The model of `os.chdir` sets `sys._working_folder`.
    pub(super) fn working_folder(&mut self) -> Value {
        match self.read(self.types.sys, name!("_working_folder")) {
            Some(changed) => changed,
            None => self.str(self.python.working_folder),
        }
    }

    pub fn has_changed_folder(&self) -> bool {
        self.peek(self.types.sys, name!("_working_folder"))
            .is_some()
    }

    /// `None` for a relative path where the working folder is not known.
    pub fn absolute_path(&mut self, path: &str) -> Option<String> {
        if path.starts_with('/') {
            return Some(paths::join("/", path));
        }
        Some(paths::join(self.working_folder().whole_text()?, path))
    }

    /// The name to give the loader, which knows only the folder that the process started in, and no file
    /// that the code has written.
    pub fn library_from_working_folder(&mut self, name: Value) -> Value {
        let Some(path) = name.whole_text() else {
            return name;
        };
        if !path.contains('/') {
            return name;
        }
        match self.absolute_path(path) {
            Some(absolute)
                if self.knows_modules_in(&absolute) || self.is_there_unchanged(&absolute) =>
            {
                if self.has_changed_folder() {
                    self.str(&absolute)
                } else {
                    name
                }
            }
            _ => self.str(&format!("{HOLE}/{path}")),
        }
    }

    fn is_there_unchanged(&self, path: &str) -> bool {
        !self.may_be_written(path) && self.host.files().node(path).is_some()
    }

    /// From now on nothing is known of what lies at or below the path.
    fn note_written(&mut self, path: &str) {
        self.set(self.types.sys, name!(".has_written"), Value::None);
        self.set(
            self.types.sys,
            written_mark(&paths::normalize(path)),
            Value::None,
        );
    }

    fn may_be_written(&self, path: &str) -> bool {
        if self.peek(self.types.sys, name!(".has_written")).is_none() {
            return false;
        }
        let normal = paths::normalize(path);
        let mut ends = normal
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([normal.len()]);
        ends.any(|end| {
            self.peek(self.types.sys, written_mark(&normal[..end]))
                .is_some()
        })
    }

    pub(super) fn file_function(&mut self, function: &str, given: &str) -> Option<Value> {
        if given.len() > limits::PATH {
            return None;
        }
        let absolute = self.absolute_path(given)?;
        if function == "touch" {
            self.note_written(&absolute);
            return None;
        }
        if function != "real_path" && self.may_be_written(&absolute) {
            return None;
        }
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
            "is_executable" => Some(Value::Bool(tree.file(&path.absolute)?.is_executable())),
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
        if paths::is_within(&normal, python.volumes) || FROM_RUNTIME.into_iter().any(is_within) {
            return false;
        }
        python
            .path
            .iter()
            .any(|folder| *folder != "/" && is_within(folder))
            || (python.prefix != "/" && is_within(python.prefix))
            || is_unpromised_program(&normal)
            || (python.knows_system && !LIVE_FOLDERS.into_iter().any(is_within))
    }

    /// Whether a module that is not in the folder now will not be there when the process runs.
    pub fn knows_modules_in(&self, folder: &str) -> bool {
        !self.may_be_written(folder)
            && !paths::is_within(&paths::normalize(folder), self.python.volumes)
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
            None if path.is_fully_known => self.miss_data(path),
            None => None,
        }
    }

    fn miss_data(&mut self, path: &AskedPath) -> Option<Value> {
        let lookup = Lookup::Data(paths::normalize(&path.absolute).into());
        if self.hypothesis.lets_succeed(lookup) {
            return None;
        }
        self.record(Event::NotFound(lookup, self.site()));
        Some(Value::None)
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

#[cfg(test)]
mod tests {
    use super::is_unpromised_program;

    #[test]
    fn a_platform_tag_promises_no_vendor_program() {
        assert!(is_unpromised_program("/usr/bin/VendorService"));
        for path in [
            "/bin/sh",
            "/usr/bin/python3",
            "/usr/bin/*",
            "/etc/os-release",
        ] {
            assert!(!is_unpromised_program(path), "{path}");
        }
    }
}
