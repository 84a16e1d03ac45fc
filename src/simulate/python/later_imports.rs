//! The modules of a package that its code may import after the package's own import, and that are not there.

use rayon::prelude::*;

use super::host::PythonHost;
use super::installation;
use crate::base::paths;
use crate::interpret::python::{Event, PythonInstallation, Session, UnfollowedKind};
use crate::model::{PythonId, Target};
use crate::python::{WrittenImport, top_of};
use crate::simulate::platform::SimulatorView;
use crate::tree::Tree;

pub struct AbsentImport {
    pub module: String,
    pub file: String,
    pub line: u32,
    /// It is asked of a folder that has no `__init__.py`, and may be a name which that file had.
    pub is_from_namespace: bool,
}

/// Those that the `__getattr__` of `module` imports.
pub fn behind_getattr(platform: SimulatorView, id: PythonId, module: &str) -> Vec<AbsentImport> {
    let Some(mut recorder) = platform.start_python(id) else {
        return Vec::new();
    };
    let python = installation(platform, id);
    let mut host = PythonHost::new(&mut recorder, platform, id);
    let mut session = Session::start(&mut host, &python);
    session.import(&mut host, &python, module);
    let absences = session
        .lazy_absences(&mut host, &python, module)
        .into_iter();
    absences
        .map(|(module, site)| AbsentImport {
            module: module.to_string(),
            file: site.file.to_string(),
            line: site.line,
            is_from_namespace: false,
        })
        .collect()
}

/// Whether an import hook supplies a module that has no file, or may.
pub fn may_come_from_hook(platform: SimulatorView, id: PythonId, module: &str) -> bool {
    let Some(mut recorder) = platform.start_python(id) else {
        return false;
    };
    let python = installation(platform, id);
    let mut host = PythonHost::new(&mut recorder, platform, id);
    let mut session = Session::start(&mut host, &python);
    session.import(&mut host, &python, top_of(module));
    session.import(&mut host, &python, module);
    session.has_imported(module)
        || session.events().any(|event| match event {
            Event::Gap(gap) => matches!(gap.kind, UnfollowedKind::UnfoundModule(_)),
            _ => false,
        })
}

/// Those that the import statements of these sources name, outside any `try`. The files lie below `site`.
pub fn in_statements(
    platform: SimulatorView,
    id: PythonId,
    site: &str,
    files: &[String],
) -> Vec<AbsentImport> {
    let python = installation(platform, id);
    let of_file = |file: &String| in_source(platform.target, &python, site, file);
    files.par_iter().flat_map_iter(of_file).collect()
}

fn in_source(
    target: &Target,
    python: &PythonInstallation,
    site: &str,
    file: &str,
) -> Vec<AbsentImport> {
    let script = target.tree.file(file).and_then(|file| file.script());
    let (Some(script), Some(relative)) = (script, paths::below(file, site)) else {
        return Vec::new();
    };
    let package = paths::parent(relative).replace('/', ".");
    let search = OwnModules {
        target,
        python,
        top: top_of(&package),
    };
    if package.is_empty() || !relative.contains('/') {
        return Vec::new();
    }
    let imports = script.unguarded_imports(&package, &|import| search.absent(import).is_some());
    let absences = imports.iter().filter_map(|import| {
        let (module, is_from_namespace) = search.absent(import)?;
        Some(AbsentImport {
            module,
            file: file.to_owned(),
            line: import.line,
            is_from_namespace,
        })
    });
    absences.collect()
}

struct OwnModules<'a> {
    target: &'a Target,
    python: &'a PythonInstallation<'a>,
    top: &'a str,
}

impl OwnModules<'_> {
    /// The first module on the way that is absent, and whether it is asked of a namespace package with `from`.
    fn absent(&self, import: &WrittenImport) -> Option<(String, bool)> {
        let tree = &self.target.tree;
        if top_of(&import.module) != self.top {
            return None;
        }
        let mut location = self.python.locate_dotted(tree, self.top)?;
        let mut found = self.top.to_owned();
        for part in import.module.split('.').skip(1) {
            // A module that is no package may register others under its name. Another wheel may add to a namespace.
            if location.folders.is_empty() {
                return None;
            }
            found = format!("{found}.{part}");
            match self.python.locate(tree, &location.folders, part) {
                Some(inner) => location = inner,
                None if location.file.is_none() || has_any_file(tree, &location.folders, part) => {
                    return None;
                }
                None => return Some((found, false)),
            }
        }
        let has_modules = location
            .folders
            .iter()
            .any(|folder| tree.names(folder).any(|name| name.ends_with(".py")));
        if location.file.is_some() || !has_modules || self.python.lacks_requirements {
            return None;
        }
        let name = import.names.iter().find(|name| {
            *name != "*"
                && self.python.locate(tree, &location.folders, name).is_none()
                && !has_any_file(tree, &location.folders, name)
        })?;
        Some((format!("{found}.{name}"), true))
    }
}

/// A stub, or a build for another Python, shows that the module is meant to come from somewhere.
fn has_any_file(tree: &Tree, folders: &[String], name: &str) -> bool {
    folders
        .iter()
        .any(|folder| !tree.names_of(folder, name).is_empty())
}
