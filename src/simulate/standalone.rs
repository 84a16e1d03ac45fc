//! The libraries that no process loads, each opened on its own in the host that is likeliest for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::{EntryPoint, Focus, Host, Open, Purpose};
use super::hosts;
use super::simulator::Simulator;
use super::trace::{Action, Trace};
use crate::base::footprint::{self, Fact, Memo};
use crate::base::paths;
use crate::base::text::Name;
use crate::elf::ElfKind;
use crate::loader::{Failure, Stage};
use crate::model::{self, Binary, Manager, Package, Python, PythonId, Target};
use crate::python::Version;

/// By the library's path; `None` for one that the target cannot load.
pub type Placements = Memo<Name, Option<Arc<Placement>>>;

/// Where a library belongs.
pub struct Placement {
    pub alone: Arc<EntryPoint>,
    /// The module that users import to reach it.
    root: Option<String>,
    /// The stem of its own name, and those of the libraries that it needs or mentions.
    stem: String,
    wants: Vec<String>,
}

pub struct Unloaded {
    libraries: Vec<Binary>,
    /// The imports that load something, and so may be what a library of their package counts on. Each with
    /// the libraries of its own package that it opens.
    useful_imports: FxHashMap<(PythonId, String), Vec<Name>>,
}

impl Unloaded {
    pub fn new(target: &Target, traces: &[Arc<Trace>]) -> Self {
        let useful = |trace: &Arc<Trace>| {
            let (python, module) = trace.entry.single_import()?;
            let is_installed = |path: &str| target.pythons[python].site_of(path).is_some();
            let is_own = |path: &str| {
                trace
                    .package_file()
                    .is_some_and(|own| target.same_owner(own, path))
            };
            let preloads = trace
                .steps
                .iter()
                .filter(|step| matches!(step.action, Action::Preload(..)));
            let opened = preloads
                .filter_map(|step| Some(trace.objects[step.outcomes.last()?.object?].path.clone()));
            let is_useful = trace
                .objects
                .iter()
                .any(|object| is_installed(&object.path));
            is_useful.then(|| {
                (
                    (python, module.to_owned()),
                    opened.filter(|path| is_own(path)).collect(),
                )
            })
        };
        let libraries = target
            .binaries
            .all
            .iter()
            .filter(|binary| binary.elf.kind == ElfKind::Shared)
            .cloned()
            .collect();
        let mut unloaded = Self {
            libraries,
            useful_imports: traces.iter().filter_map(useful).collect(),
        };
        unloaded.take_out(traces);
        unloaded
    }

    /// Takes out what these processes have loaded or tried.
    pub fn take_out(&mut self, traces: &[Arc<Trace>]) {
        let loaded: FxHashSet<_> = traces
            .iter()
            .flat_map(|trace| &trace.objects)
            .map(|object| Arc::as_ptr(&object.elf))
            .collect();
        let tried: FxHashSet<_> = traces
            .iter()
            .flat_map(|trace| &trace.entry.opens)
            .map(|open| &open.path)
            .collect();
        self.libraries.retain(|binary| {
            !loaded.contains(&Arc::as_ptr(&binary.elf)) && !tried.contains(&binary.path)
        });
    }

    /// Before the last round, the libraries that another of them names are left out.
    pub fn entries(
        &self,
        target: &Target,
        placements: &Placements,
        is_last_round: bool,
    ) -> Vec<Arc<EntryPoint>> {
        let place = |binary: &Binary| {
            placements.get_or(&binary.path, || {
                is_loadable(target, binary)
                    .then(|| place(target, binary))?
                    .map(Arc::new)
            })
        };
        let left: Vec<Arc<Placement>> = self.libraries.iter().filter_map(place).collect();
        let wanted: FxHashSet<&String> = left
            .iter()
            .filter(|_| !is_last_round)
            .flat_map(|own| &own.wants)
            .collect();
        let (mut entries, mut shared) = (Vec::new(), BTreeMap::new());
        for Placement { alone, root, .. } in left
            .iter()
            .map(|own| &**own)
            .filter(|own| !wanted.contains(&own.stem))
        {
            match (&alone.host, root) {
                // Importing a package once serves all of its libraries.
                (Host::Python(python), Some(root))
                    if let Some(picks) = self.useful_imports.get(&(*python, root.clone())) =>
                {
                    let group = || EntryPoint {
                        subject: Focus::Opens,
                        ..EntryPoint::import(*python, &[root])
                    };
                    let opens = alone.opens.iter().map(|open| Open {
                        purpose: beside(target, open, picks),
                        ..open.clone()
                    });
                    shared
                        .entry((*python, root))
                        .or_insert_with(group)
                        .opens
                        .extend(opens);
                }
                _ => entries.push(alone.clone()),
            }
        }
        entries.extend(shared.into_values().map(Arc::new));
        entries
    }
}

/// A package that opens its own libraries picks which are needed. Another build of one that it has picked is not.
fn beside(target: &Target, open: &Open, picks: &[Name]) -> Purpose {
    let symbols = |path: &str| target.binaries.at(path).map(|binary| &binary.elf.symbols);
    let is_twin = |pick: &Name| {
        paths::parent(pick) == paths::parent(&open.path)
            && symbols(pick)
                .zip(symbols(&open.path))
                .is_some_and(|(a, b)| a.same_exports(b))
    };
    match picks {
        [] => open.purpose,
        _ if picks.iter().any(is_twin) => Purpose::OtherBuild,
        _ => Purpose::NotPicked,
    }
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
    let find = |test: &dyn Fn(&Python) -> bool| target.pythons.position(test);
    let built_for = path
        .rsplit_once(".cpython-3")
        .and_then(|(_, rest)| Version::parse(rest));
    let suits = |python: &Python| built_for.is_none_or(|version| version == python.version);
    if built_for.is_some() && !target.pythons.is_empty() && find(&suits).is_none() {
        return None;
    }
    let holds = |python: &Python| {
        python
            .own_sites
            .iter()
            .chain(&python.dynload)
            .any(|site| paths::below(path, site).is_some())
    };
    let mut preloads = Vec::new();
    let (host, root) = match find(&holds).or_else(|| find(&suits).filter(|_| elf.python_module)) {
        Some(id) => {
            let python = &target.pythons[id];
            (
                Host::Python(id),
                python
                    .own_sites
                    .iter()
                    .find_map(|site| python.import_root(&target.tree, site, path)),
            )
        }
        None => {
            let in_prefix = || find(&|python| is_in_own_prefix(python, path)).map(Host::Python);
            let hosting = hosts::of(target, binary);
            preloads.extend(
                hosting
                    .iter()
                    .flat_map(|own| own.preloads(target, &[path.to_string()])),
            );
            (
                hosting
                    .map(|own| own.host)
                    .or_else(in_prefix)
                    .unwrap_or(Host::Bare(None)),
                None,
            )
        }
    };
    let purpose = if hosts::is_orphan(target, binary) {
        Purpose::WithoutHost
    } else if is_product(target, binary) {
        Purpose::PublicLibrary
    } else {
        Purpose::UnusedLibrary
    };
    let opens = vec![Open {
        path: path.clone(),
        module: None,
        purpose,
    }];
    let alone = EntryPoint {
        opens,
        preloads,
        ..EntryPoint::new(target.show(path).into(), host, Focus::Opens)
    };
    let named = elf
        .needed
        .iter()
        .map(|name| &**name)
        .chain(elf.mentions.iter().map(|mention| mention.name.as_str()));
    let stem = paths::stem(elf.soname.as_deref().unwrap_or(path)).to_owned();
    Some(Placement {
        alone: Arc::new(alone),
        root,
        stem,
        wants: named.map(paths::stem).map(Into::into).collect(),
    })
}

/// A package that ships only libraries is there for those that others link with, unlike its plugins. One that pip
/// installed for another package is there for what that package loads.
fn is_product(target: &Target, binary: &Binary) -> bool {
    let folder = paths::parent(&binary.path);
    let is_library = |path: &String| {
        target
            .binaries
            .at(path)
            .is_none_or(|own| !own.elf.python_module && !own.elf.is_program(paths::file_name(path)))
    };
    let is_linkable = |package: &Package| match package.manager {
        Manager::Pip => {
            target.kind == model::TargetKind::Wheels
                || !target.requirements().is_dependency(package)
        }
        Manager::Conda => target
            .binaries
            .conda_prefixes
            .iter()
            .any(|prefix| paths::join(prefix, "lib") == folder),
        Manager::System => is_system_folder(target, folder),
    };
    let is_public =
        paths::file_name(&binary.path).starts_with("lib") && binary.elf.soname.is_some();
    is_public
        && target
            .owner(&binary.path)
            .is_some_and(|own| own.binaries.iter().all(is_library) && is_linkable(own))
}

/// Whether the real path is one of the loader's built-in folders.
fn is_system_folder(target: &Target, folder: &str) -> bool {
    let is_it = |own: &String| target.tree.real_path(own).as_deref() == Some(folder);
    target
        .loaders()
        .usual_system(None)
        .is_some_and(|system| system.default_folders.iter().any(is_it))
}

/// The libraries of a conda environment are there for its Python, whose RPATH they may count on.
fn is_in_own_prefix(python: &Python, path: &str) -> bool {
    let is_system = ["/", "/usr", "/usr/local"].contains(&python.prefix.as_str());
    python.executable.is_some()
        && !is_system
        && paths::parent(path) == paths::join(&python.prefix, "lib")
}

/// A library that fails alone may be a plugin of one of `programs`, which has loaded what it lacks.
pub fn run(simulator: &Simulator, entry: &Arc<EntryPoint>, programs: &[Arc<Trace>]) -> Trace {
    // A host is started as it is when it is an entry point itself.
    let run_in = |host: &Host| {
        let own = programs
            .iter()
            .filter(|_| *host != Host::Bare(None))
            .find(|own| {
                own.entry.host == *host && (!own.entry.is_command || own.entry.imports.is_empty())
            });
        let setting = own.and_then(|own| own.entry.setting.clone());
        simulator.run(&Arc::new(EntryPoint {
            host: host.clone(),
            setting,
            ..EntryPoint::clone(entry)
        }))
    };
    let alone = run_in(&entry.host);
    let hosted = likely_host(&simulator.target, &alone, programs)
        .as_ref()
        .map(run_in);
    hosted
        .filter(|hosted| hosted.failure_count() < alone.failure_count())
        .unwrap_or(alone)
}

/// A program that loads a missing library from a private folder, where the two belong together.
fn likely_host(target: &Target, alone: &Trace, programs: &[Arc<Trace>]) -> Option<Host> {
    /// Unrelated software shares these.
    const SHARED_FOLDERS: [&str; 5] = ["", "/usr", "/usr/lib", "/usr/local", "/opt"];
    let (Host::Bare(_), [open]) = (&alone.entry.host, &alone.entry.opens[..]) else {
        return None;
    };
    let missing = alone
        .failures()
        .filter_map(|(step, failure)| match failure {
            Failure::Load(load) if step.action != Action::Plugin => Some(&*alone.loads[*load].name),
            _ => None,
        });
    let wanted: Vec<&str> = missing
        .inspect(|name| footprint::note(Fact::Users(name)))
        .collect();
    let belongs = |other: &str| {
        let shared = paths::components(other)
            .zip(paths::components(&open.path))
            .take_while(|(a, b)| a == b);
        let common: String = shared.flat_map(|(name, _)| ["/", name]).collect();
        target.same_owner(other, &open.path)
            || !(is_system_folder(target, &common) || SHARED_FOLDERS.contains(&&*common))
    };
    let supplies = |trace: &&Arc<Trace>| {
        let found = trace
            .loads
            .iter()
            .filter(|load| wanted.contains(&&*load.name))
            .filter_map(|load| load.found);
        let mut private =
            found.filter(|(_, stage)| matches!(stage, Stage::Rpath(_) | Stage::Runpath(_)));
        matches!(trace.entry.host, Host::Program(_))
            && private.any(|(id, _)| belongs(&trace.objects[id].path))
    };
    let is_installed = wanted
        .iter()
        .any(|name| !target.binaries.named(name).is_empty());
    Some(
        is_installed
            .then(|| programs.iter().find(supplies))??
            .entry
            .host
            .clone(),
    )
}
