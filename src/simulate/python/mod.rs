//! Runs an entry point in a Python: its imports, and then the extension modules that they do not reach.

mod faults;
mod host;
pub mod later_imports;
mod mains;
pub mod other_releases;
mod outcome;
mod unreached;

use indexmap::IndexSet;

use super::entry::{EntryPoint, Focus, Purpose};
use super::platform::SimulatorView;
use super::plugins::Explorer;
use super::recorder::Recorder;
use super::trace::Role;
use crate::base::paths;
use crate::elf::Libc;
use crate::interpret::python::{PythonInstallation, Session, Treatment, Treatments, is_standard};
use crate::model::{LIBRARY_PATH, PythonId, Target, TargetKind};
use host::PythonHost;

impl Treatments for Target {
    fn of(&self, file: &str) -> Treatment {
        let is_own = match self.kind {
            TargetKind::Wheels => self.is_reviewed(file),
            _ => self.package_of(file).is_none() && !file.contains("-packages/"),
        };
        if is_own {
            Treatment::Reviewed
        } else {
            Treatment::Followed
        }
    }
}

fn installation(platform: SimulatorView<'_>, id: PythonId) -> PythonInstallation<'_> {
    let target = platform.target;
    let python = &target.pythons[id];
    let base_prefix = match &python.dynload {
        // BASE/lib/python3.N/lib-dynload
        Some(folder) => paths::parent(paths::parent(paths::parent(folder))),
        None => &python.prefix,
    };
    PythonInstallation {
        version: python.version,
        arch: target.arch,
        libc: python.libc(target).unwrap_or(Libc::Glibc),
        prefix: &python.prefix,
        base_prefix: base_prefix.to_owned(),
        path: &python.sites,
        sites: python
            .sites
            .iter()
            .filter(|site| site.ends_with("-packages"))
            .cloned()
            .collect(),
        dynload: python.dynload.as_deref(),
        suffixes: python.extension_suffixes(target),
        working_folder: &target.startup.working_folder,
        knows_system: target.machine.promise.is_none(),
        lacks_requirements: target.kind == TargetKind::Wheels
            && target.requirements().lacks_requirements(),
        standard: python.standard.as_deref(),
        volumes: &target.startup.volumes,
        treatments: target,
        catalog: &target.catalog.python,
        shared: &platform.imports[id],
    }
}

/// `sys.path` without the standard library, with the folders that the code in `.pth` files adds.
pub fn search_path(platform: SimulatorView, id: PythonId) -> Vec<String> {
    let target = platform.target;
    let mut folders: IndexSet<String> = target.pythons[id].sites.iter().cloned().collect();
    if let Some(mut recorder) = platform.start_python(id) {
        let mut host = PythonHost::new(&mut recorder, platform, id);
        let session = Session::start(&mut host, &installation(platform, id));
        for folder in session.first_path() {
            folders.extend(target.tree.real_path(&target.absolute(folder)));
        }
    }
    folders.into_iter().collect()
}

/// Whether the module is there, if only as a file for another Python. Without `path`, any of its folders will do.
pub fn can_import(
    platform: SimulatorView,
    id: PythonId,
    path: Option<&[String]>,
    module: &str,
) -> bool {
    let tree = &platform.target.tree;
    let path = path.map_or_else(|| search_path(platform, id), <[String]>::to_vec);
    let python = PythonInstallation {
        path: &path,
        ..installation(platform, id)
    };
    if is_standard(module) || python.locate_dotted(tree, module).is_some() {
        return true;
    }
    let Some((package, name)) = module.rsplit_once('.') else {
        return false;
    };
    let Some(package) = python.locate_dotted(tree, package) else {
        return false;
    };
    package.file.is_some()
        && package
            .folders
            .iter()
            .any(|folder| !tree.names_of(folder, name).is_empty())
}

/// Whether the code in a `.pth` file may find modules that no folder shows.
pub fn has_import_hooks(platform: SimulatorView, id: PythonId) -> bool {
    let target = platform.target;
    !target.pythons[id].editables(target).modules.is_empty()
}

pub fn perform<'t>(
    platform: SimulatorView<'t>,
    recorder: &mut Recorder<'t>,
    explorer: &mut Explorer,
    id: PythonId,
    entry: &EntryPoint,
) {
    let python = installation(platform, id);
    let first_object = recorder.process.objects.next_idx();
    let mut host = PythonHost::new(recorder, platform, id);
    let mut session = Session::start(&mut host, &python);
    // What start-up loads is not part of any import, and Python goes on if it fails.
    mark_as_setup(host.recorder);
    host.setting.clone_from(&entry.setting);
    if let Some(file) = entry
        .scripts
        .first()
        .and_then(|script| mains::declaration_of(&host, &script.module))
    {
        host.origin = file;
    } else if host.origin.is_empty() {
        // Wheels without a base have no interpreter's file that could stand as the asker.
        host.origin = "--entry".to_owned();
    }
    if entry.mains.is_empty() {
        for module in &entry.imports {
            outcome::record(&mut host, &mut session, |host, session| {
                import_and_use(host, session, &python, module)
            });
        }
    } else {
        mains::follow(&mut host, &mut session, &python, entry);
    }
    if entry.subject == Focus::Opens {
        // The imports have an entry point of their own, which answers for them.
        mark_as_setup(host.recorder);
        host.recorder.assumptions = Vec::new();
        host.recorder.gaps = Vec::new();
    } else {
        explorer.explore(host.recorder, first_object);
    }
    for index in 0..entry.opens.len() {
        unreached::open(&mut host, explorer, &session, &python, entry, index);
    }
    host.recorder.open = None;
    host.purpose = Purpose::EntryPoint;
    for script in &entry.scripts {
        mains::call_script(&mut host, &session, &python, script);
    }
}

fn mark_as_setup(recorder: &mut Recorder) {
    for step in &mut recorder.steps {
        step.context.role = Role::Setup;
    }
}

/// Imports the module, and calls the functions that the catalog says its users call.
fn import_and_use(
    host: &mut PythonHost,
    session: &mut Session,
    python: &PythonInstallation,
    module: &str,
) {
    session.import(host, python, module);
    let packages = host.platform.target.catalog.packages.iter();
    for package in packages.filter(|package| package.module.matches(module)) {
        for function in &package.calls {
            session.call(host, python, module, function);
        }
    }
}

/// For a program within a Python package: the LD_LIBRARY_PATH that the package's import or console scripts give the
/// programs that they start, if any. The inner `None` is a value that is not known.
pub fn launchers_library_path(platform: SimulatorView, program: &str) -> Option<Option<String>> {
    let target = platform.target;
    let id = target
        .pythons
        .position(|python| python.site_of(program).is_some())?;
    let site = target.pythons[id].site_of(program)?;
    let root = target.pythons[id].import_root(&target.tree, site, program)?;

    let python = installation(platform, id);
    let mut recorder = platform.start_python(id)?;
    let mut host = PythonHost::new(&mut recorder, platform, id);
    let mut session = Session::start(&mut host, &python);
    session.import(&mut host, &python, &root);

    let mut scripts = match target.owner(program) {
        Some(package) => package.console_scripts(&target.tree),
        None => Vec::new(),
    };
    // The script that is named like the program is the likeliest to start it.
    scripts.sort_by_key(|script| script.name != paths::file_name(program));
    for script in &scripts {
        let mut session = session.clone();
        session.call(&mut host, &python, &script.module, &script.function);
        if let Some(path) = session.given_to_children(LIBRARY_PATH) {
            return Some(path);
        }
    }
    session.given_to_children(LIBRARY_PATH)
}
