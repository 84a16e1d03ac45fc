//! Opens a library that no process loads on its own, in the host that is likeliest for it.

use std::sync::Arc;

use super::entry::{EntryPoint, Focus, Host, Open, Purpose};
use super::hosts;
use super::plugin_lists;
use super::schedule::ModuleImport;
use super::simulator::Simulator;
use super::trace::{Action, Trace};
use crate::base::footprint::{self, Fact, Memo};
use crate::base::paths;
use crate::base::text::Name;
use crate::loader::{Failure, Stage};
use crate::model::{Binary, Manager, Package, Python, PythonId, Target, TargetKind};
use crate::python::Version;

/// By the library's path; `None` for one that the target cannot load.
pub type Placements = Memo<Name, Option<Arc<Placement>>>;

/// Where a library belongs.
#[derive(PartialEq, Eq)]
pub struct Placement {
    /// A process that opens just this library.
    pub alone: Arc<EntryPoint>,
    /// What users import to reach it.
    pub(super) package: Option<ModuleImport>,
    /// The stem of its own name.
    pub(super) stem: String,
    /// Those of the libraries that it needs or mentions.
    pub(super) wanted_stems: Vec<String>,
}

/// `None` for a file that is no library that the target can load.
pub fn placement(target: &Target, known: &Placements, binary: &Binary) -> Option<Arc<Placement>> {
    known.get_or(&binary.path, || {
        if !is_loadable(target, binary) {
            return None;
        }
        place(target, binary).map(Arc::new)
    })
}

fn is_loadable(target: &Target, binary: &Binary) -> bool {
    let Binary { path, elf } = binary;
    let is_library = !elf.is_program(paths::file_name(path)) && elf.ldso.is_none();
    is_library
        && target.builds().is_native(binary)
        && target.loaders().usual_system(elf.libc()).is_some()
}

/// `None` for an extension module of a Python that the target does not have.
pub fn place(target: &Target, binary: &Binary) -> Option<Placement> {
    let Binary { path, elf } = binary;
    let suitable = target.pythons.position(|python| is_built_for(python, path));
    if suitable.is_none() && !target.pythons.is_empty() {
        return None;
    }
    let mut python = target.pythons.position(|python| holds(python, path));
    if elf.python_module {
        python = python.or(suitable);
    }

    let mut alone = EntryPoint::new(target.show(path).into(), Host::Bare(None), Focus::Opens);
    if let Some(python) = python {
        alone.host = Host::Python(python);
    } else if let Some(hosting) = hosts::of(target, binary) {
        alone
            .preloads
            .extend(hosting.preloads(target, &[path.to_string()]));
        alone.host = hosting.host;
    } else if let Some(python) = target
        .pythons
        .position(|python| is_in_prefix_of(python, path))
    {
        alone.host = Host::Python(python);
    }
    alone.opens.push(Open {
        path: path.clone(),
        module: None,
        purpose: purpose(target, binary),
    });

    let needed = elf.needed.iter().map(|name| &**name);
    let mentioned = elf.mentions.iter().map(|mention| mention.name.as_str());
    let wanted_stems = needed.chain(mentioned).map(paths::stem);
    Some(Placement {
        alone: Arc::new(alone),
        package: python.and_then(|python| package_import(target, python, path)),
        stem: paths::stem(elf.soname.as_deref().unwrap_or(path)).to_owned(),
        wanted_stems: wanted_stems.map(Into::into).collect(),
    })
}

/// A file whose name has no version of Python in it suits any.
fn is_built_for(python: &Python, path: &str) -> bool {
    let version = path.rsplit_once(".cpython-3");
    let version = version.and_then(|(_, rest)| Version::parse(rest));
    version.is_none_or(|version| version == python.version)
}

fn holds(python: &Python, path: &str) -> bool {
    let mut folders = python.own_sites.iter().chain(&python.dynload);
    folders.any(|folder| paths::below(path, folder).is_some())
}

/// The libraries of a conda environment are there for its Python, whose RPATH they may count on.
fn is_in_prefix_of(python: &Python, path: &str) -> bool {
    let is_system = ["/", "/usr", "/usr/local"].contains(&python.prefix.as_str());
    python.executable.is_some()
        && !is_system
        && paths::parent(path) == paths::join(&python.prefix, "lib")
}

fn package_import(target: &Target, id: PythonId, path: &str) -> Option<ModuleImport> {
    let python = &target.pythons[id];
    let mut sites = python.own_sites.iter();
    let module = sites.find_map(|site| python.import_root(&target.tree, site, path))?;
    Some(ModuleImport { python: id, module })
}

fn purpose(target: &Target, binary: &Binary) -> Purpose {
    if hosts::is_orphan(target, binary) || plugin_lists::serves_other_choice(target, binary) {
        Purpose::WithoutHost
    } else if is_public(target, binary) {
        Purpose::PublicLibrary
    } else {
        Purpose::UnusedLibrary
    }
}

/// A package that ships only libraries is there for those that others link with, unlike its plugins.
fn is_public(target: &Target, binary: &Binary) -> bool {
    if !paths::file_name(&binary.path).starts_with("lib") || binary.elf.soname.is_none() {
        return false;
    }
    let Some(package) = target.owner(&binary.path) else {
        return false;
    };
    ships_only_libraries(target, package)
        && is_for_linking(target, package, paths::parent(&binary.path))
}

fn ships_only_libraries(target: &Target, package: &Package) -> bool {
    let paths = package.binaries.iter();
    let mut binaries = paths.filter_map(|path| target.binaries.at(path));
    binaries
        .all(|Binary { path, elf }| !elf.python_module && !elf.is_program(paths::file_name(path)))
}

/// Whether others are meant to link with the package's libraries in `folder`.
fn is_for_linking(target: &Target, package: &Package, folder: &str) -> bool {
    match package.manager {
        // One that pip installed for another package is there for what that package loads.
        Manager::Pip => {
            target.kind == TargetKind::Wheels || !target.requirements().is_dependency(package)
        }
        Manager::Conda => {
            let mut prefixes = target.binaries.conda_prefixes.iter();
            prefixes.any(|prefix| paths::join(prefix, "lib") == folder)
        }
        Manager::System => is_system_folder(target, folder),
    }
}

/// Whether the real path is one of the loader's built-in folders.
fn is_system_folder(target: &Target, real_path: &str) -> bool {
    let Some(system) = target.loaders().usual_system(None) else {
        return false;
    };
    let mut folders = system.default_folders.iter();
    folders.any(|folder| target.tree.real_path(folder).as_deref() == Some(real_path))
}

/// A library that fails alone may be a plugin of a program among `roots`, which has loaded what it lacks.
pub fn run<'a>(
    simulator: &Simulator,
    entry: &Arc<EntryPoint>,
    roots: impl Iterator<Item = &'a Arc<Trace>> + Clone,
) -> Trace {
    let alone = run_in(simulator, entry, &entry.host, roots.clone());
    if let Some(host) = likely_host(&simulator.target, &alone, roots.clone()) {
        let hosted = run_in(simulator, entry, host, roots);
        if hosted.failure_count() < alone.failure_count() {
            return hosted;
        }
    }
    alone
}

/// A host is started as it is when it is an entry point itself.
fn run_in<'a>(
    simulator: &Simulator,
    entry: &EntryPoint,
    host: &Host,
    roots: impl Iterator<Item = &'a Arc<Trace>>,
) -> Trace {
    let mut setting = None;
    if *host != Host::Bare(None) {
        let as_root = roots
            .map(|trace| &trace.entry)
            .find(|root| root.host == *host && (!root.is_command || root.imports.is_empty()));
        setting = as_root.and_then(|root| root.setting.clone());
    }
    simulator.run(&Arc::new(EntryPoint {
        host: host.clone(),
        setting,
        ..entry.clone()
    }))
}

/// A program that loads, from a private folder, a library that is missing in `alone`.
fn likely_host<'a>(
    target: &Target,
    alone: &Trace,
    roots: impl Iterator<Item = &'a Arc<Trace>>,
) -> Option<&'a Host> {
    let (Host::Bare(_), [open]) = (&alone.entry.host, &alone.entry.opens[..]) else {
        return None;
    };
    let mut missing = Vec::new();
    for (step, failure) in alone.failures() {
        if let Failure::Load(load) = failure
            && step.action != Action::Plugin
        {
            let name = &*alone.loads[*load].name;
            footprint::note(Fact::Users(name));
            missing.push(name);
        }
    }
    if missing
        .iter()
        .all(|name| target.binaries.named(name).is_empty())
    {
        return None;
    }
    roots
        .filter(|trace| matches!(trace.entry.host, Host::Program(_)))
        .find(|program| supplies(target, program, &missing, &open.path))
        .map(|program| &program.entry.host)
}

/// Whether `program` finds one of the `missing` names by a search path, in a file that belongs with `library`.
fn supplies(target: &Target, program: &Trace, missing: &[&str], library: &str) -> bool {
    program.loads.iter().any(|load| {
        let Some((found, Stage::Rpath(_) | Stage::Runpath(_))) = load.found else {
            return false;
        };
        missing.contains(&&*load.name)
            && belong_together(target, &program.objects[found].path, library)
    })
}

/// Whether two files come from one package, or lie below one folder of their own.
fn belong_together(target: &Target, a: &str, b: &str) -> bool {
    /// Unrelated software shares these.
    const SHARED_FOLDERS: [&str; 5] = ["", "/usr", "/usr/lib", "/usr/local", "/opt"];
    if target.same_owner(a, b) {
        return true;
    }
    let common: String = paths::components(a)
        .zip(paths::components(b))
        .take_while(|(a, b)| a == b)
        .flat_map(|(name, _)| ["/", name])
        .collect();
    !is_system_folder(target, &common) && !SHARED_FOLDERS.contains(&&*common)
}
