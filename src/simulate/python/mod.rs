//! Runs an entry point in a Python: its imports, and then the extension modules that they do not reach.

mod host;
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
use crate::interpret::python::{PythonInstallation, Session, SharedImports, is_standard};
use crate::model::{LIBRARY_PATH, Python, PythonId, Target, TargetKind};
use host::Running;

fn installation<'a>(
    target: &'a Target,
    python: &'a Python,
    shared: &'a SharedImports,
) -> PythonInstallation<'a> {
    let standard = python
        .dynload
        .as_deref()
        .map(|folder| paths::parent(paths::parent(paths::parent(folder))));
    PythonInstallation {
        version: python.version,
        arch: target.arch,
        libc: python.libc(target).unwrap_or(Libc::Glibc),
        prefix: &python.prefix,
        base_prefix: standard.unwrap_or(&python.prefix).to_owned(),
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
        catalog: &target.catalog.python,
        shared,
    }
}

/// `sys.path` without the standard library, with the folders that the code in `.pth` files adds.
pub fn search_path(platform: SimulatorView, id: PythonId) -> Vec<String> {
    let (target, own) = (platform.target, &platform.target.pythons[id]);
    let mut folders: IndexSet<String> = own.sites.iter().cloned().collect();
    if let Some(mut recorder) = platform.start_python(id) {
        let mut host = Running {
            recorder: &mut recorder,
            platform,
            python: id,
            purpose: Purpose::EntryPoint,
        };
        let session = Session::start(&mut host, &installation(target, own, &platform.imports[id]));
        folders.extend(
            session
                .first_path()
                .filter_map(|folder| target.tree.real_path(&target.absolute(folder))),
        );
    }
    folders.into_iter().collect()
}

/// Whether a module of that name is there, or its package, which may make it at run time.
pub fn can_import_with(
    platform: SimulatorView,
    id: PythonId,
    more_folders: &[String],
    module: &str,
) -> bool {
    let (target, path) = (
        platform.target,
        [more_folders, &search_path(platform, id)].concat(),
    );
    let python = PythonInstallation {
        path: &path,
        ..installation(target, &target.pythons[id], &platform.imports[id])
    };
    let locate = |name| python.locate_dotted(&target.tree, name);
    let has_builds = |(package, name)| {
        let folders = locate(package)
            .filter(|own| own.file.is_some())
            .map(|own| own.folders)
            .unwrap_or_default();
        folders
            .iter()
            .any(|folder| !target.tree.names_of(folder, name).is_empty())
    };
    is_standard(module)
        || locate(module).is_some()
        || module.rsplit_once('.').is_some_and(has_builds)
}

pub fn perform<'t>(
    platform: SimulatorView<'t>,
    recorder: &mut Recorder<'t>,
    explorer: &mut Explorer,
    id: PythonId,
    entry: &EntryPoint,
) {
    let target = platform.target;
    let python = installation(target, &target.pythons[id], &platform.imports[id]);
    let first = recorder.process.objects.next_idx();
    let mut host = Running {
        recorder,
        platform,
        python: id,
        purpose: Purpose::EntryPoint,
    };
    let mut session = Session::start(&mut host, &python);
    // What start-up does is the interpreter's own affair, and ends no import.
    host.recorder
        .steps
        .iter_mut()
        .for_each(|step| step.context.role = Role::Setup);
    for module in &entry.imports {
        outcome::record(&mut host, &mut session, |host, session| {
            session.import(host, &python, module);
            let known = target
                .catalog
                .packages
                .iter()
                .filter(|package| package.module.matches(module));
            known
                .flat_map(|package| &package.calls)
                .for_each(|function| session.call(host, &python, module, function));
        });
    }
    if entry.subject == Focus::Opens {
        host.recorder
            .steps
            .iter_mut()
            .for_each(|step| step.context.role = Role::Setup);
        (host.recorder.assumptions, host.recorder.gaps) = Default::default();
    } else {
        explorer.explore(host.recorder, first);
    }
    (0..entry.opens.len())
        .for_each(|index| unreached::open(&mut host, explorer, &session, &python, entry, index));
}

/// For a program within a Python package: the LD_LIBRARY_PATH that the package's import or console scripts give the
/// programs that they start, if any. The inner `None` is a value that is not known.
pub fn launchers_library_path(platform: SimulatorView, program: &str) -> Option<Option<String>> {
    let target = platform.target;
    let (id, own) = target
        .pythons
        .iter_enumerated()
        .find(|(_, python)| python.site_of(program).is_some())?;
    let root = own.import_root(&target.tree, own.site_of(program)?, program)?;
    let (python, mut recorder) = (
        installation(target, own, &platform.imports[id]),
        platform.start_python(id)?,
    );
    let mut host = Running {
        recorder: &mut recorder,
        platform,
        python: id,
        purpose: Purpose::EntryPoint,
    };
    let mut session = Session::start(&mut host, &python);
    session.import(&mut host, &python, &root);
    let mut scripts = target
        .owner(program)
        .map(|package| package.console_scripts(&target.tree))
        .unwrap_or_default();
    scripts.sort_by_key(|script| script.name != paths::file_name(program));
    let mut launchers = scripts.iter().filter_map(|script| {
        let mut session = session.clone();
        session.call(&mut host, &python, &script.module, &script.function);
        session.given_to_children(LIBRARY_PATH)
    });
    launchers
        .next()
        .or_else(|| session.given_to_children(LIBRARY_PATH))
}
