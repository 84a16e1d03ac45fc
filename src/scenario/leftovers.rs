//! The libraries that no process loads, each judged on its own in the host that is likeliest for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::entries::{Entry, Host, Open, import_root, is_native};
use super::{Need, Run};
use crate::elf::Kind;
use crate::loader::Stage;
use crate::model::{Binary, Manager, Package, Python, Target};
use crate::python::Version;
use crate::{paths, text};

pub struct Leftovers<'a> {
    target: &'a Target,
    runs: &'a [Run],
    /// The imports that load something, and so may be what a library of their package counts on.
    useful_imports: FxHashSet<(usize, &'a str)>,
    /// The packages that ship only libraries.
    only_libraries: FxHashSet<usize>,
    /// The loader's built-in folders, with links followed.
    system_folders: Vec<String>,
}

fn address(package: &Package) -> usize {
    std::ptr::from_ref(package) as usize
}

impl<'a> Leftovers<'a> {
    pub fn new(target: &'a Target, runs: &'a [Run]) -> Self {
        let useful = |run: &'a Run| {
            let (Host::Python(index), [module]) = (&run.entry.host, &run.entry.imports[..]) else { return None };
            let is_installed =
                |path: &str| target.pythons[*index].sites.iter().any(|site| paths::below(path, site).is_some());
            run.objects.iter().any(|object| is_installed(&object.path)).then_some((*index, module.as_str()))
        };
        let is_library = |path: &String| {
            let elf = target.tree.file(path).and_then(|file| file.elf());
            elf.is_some_and(|elf| !elf.python_module && !elf.is_program(paths::file_name(path)))
        };
        let packages = target.packages.all.iter().filter(|package| package.binaries.iter().all(is_library));
        let folders = target.usual_system(None).into_iter().flat_map(|system| system.default_folders.clone());
        Self {
            target,
            runs,
            useful_imports: runs.iter().filter_map(useful).collect(),
            only_libraries: packages.map(address).collect(),
            system_folders: folders.filter_map(|folder| target.tree.real_path(&folder)).collect(),
        }
    }

    /// Before the last round, the libraries that another of them names are left out.
    pub fn entries(&self, last_round: bool) -> Vec<Entry> {
        let (target, runs) = (self.target, self.runs);
        let loaded: FxHashSet<_> =
            runs.iter().flat_map(|run| &run.objects).map(|object| Arc::as_ptr(&object.elf)).collect();
        let tried: FxHashSet<&str> =
            runs.iter().flat_map(|run| &run.entry.opens).map(|open| open.path.as_str()).collect();
        let is_left = |binary: &&Binary| {
            let Binary { path, elf } = binary;
            let is_library = elf.kind == Kind::Shared && !elf.is_program(paths::file_name(path)) && elf.ldso.is_none();
            let is_unused = !loaded.contains(&Arc::as_ptr(elf)) && !tried.contains(path.as_str());
            is_library && is_unused && is_native(target, binary) && target.usual_system(elf.libc()).is_some()
        };
        let mut left: Vec<&Binary> = target.binaries.all.iter().filter(is_left).collect();
        if !last_round {
            let needed = left.iter().flat_map(|binary| binary.elf.needed.iter().map(|name| &**name));
            let mentioned =
                left.iter().flat_map(|binary| binary.elf.mentions.iter().map(|mention| mention.name.as_str()));
            let wanted: FxHashSet<&str> = needed.chain(mentioned).map(paths::stem).collect();
            left.retain(|binary| !wanted.contains(paths::stem(binary.elf.soname.as_deref().unwrap_or(&binary.path))));
        }
        let (mut entries, mut shared) = (Vec::new(), BTreeMap::<(Host, Vec<String>), Entry>::new());
        for entry in left.into_iter().filter_map(|binary| self.entry(binary)) {
            // Importing a package once serves all of its libraries.
            match entry.imports.first() {
                Some(module) => {
                    let group = Entry { name: format!("import {module}"), opens: Vec::new(), ..entry.clone() };
                    shared.entry((entry.host, entry.imports)).or_insert(group).opens.extend(entry.opens);
                }
                None => entries.push(entry),
            }
        }
        entries.extend(shared.into_values());
        entries
    }

    /// `None` for an extension module of a Python that the target does not have.
    pub fn entry(&self, binary: &Binary) -> Option<Entry> {
        let (target, path) = (self.target, &binary.path);
        let built_for = path.rsplit_once(".cpython-3").and_then(|(_, rest)| Version::parse(rest));
        let suits = |python: &Python| built_for.is_none_or(|version| version == python.version);
        if built_for.is_some() && !target.pythons.is_empty() && !target.pythons.iter().any(suits) {
            return None;
        }
        let holds = |python: &Python| {
            python.own_sites.iter().chain(&python.dynload).any(|site| paths::below(path, site).is_some())
        };
        let as_module = || target.pythons.iter().position(suits).filter(|_| binary.elf.python_module);
        let in_prefix = || target.pythons.iter().position(|python| is_in_own_prefix(python, path)).map(Host::Python);
        let (host, imports) = match target.pythons.iter().position(holds).or_else(as_module) {
            Some(index) => {
                let python = &target.pythons[index];
                let root = python.own_sites.iter().find_map(|site| import_root(target, python, site, path));
                (
                    Host::Python(index),
                    root.filter(|root| self.useful_imports.contains(&(index, root))).into_iter().collect(),
                )
            }
            None => (known_host(target, path).or_else(in_prefix).unwrap_or(Host::Bare(None)), Vec::new()),
        };
        let opens = vec![Open { path: path.clone(), module: None, need: self.need(binary) }];
        Some(Entry { name: target.show(path), host, imports, opens, borrowed: true, number: 0 })
    }

    /// A package that ships only libraries is there for those that others link with, unlike its plugins.
    fn need(&self, binary: &Binary) -> Need {
        let folder = paths::parent(&binary.path);
        let owner = self.target.owner(&binary.path).filter(|package| self.only_libraries.contains(&address(package)));
        let is_linkable = |package: &Package| {
            package.manager == Manager::Pip
                || paths::file_name(folder) == "lib"
                || self.system_folders.iter().any(|own| own == folder)
        };
        let is_public = paths::file_name(&binary.path).starts_with("lib") && binary.elf.soname.is_some();
        if is_public && owner.is_some_and(is_linkable) { Need::REQUIRED } else { Need::OPTIONAL }
    }

    /// For a library that cannot find what it needs: the same entry point inside a program that has that loaded from a
    /// private folder, where the two belong together.
    pub fn in_likely_host(&self, alone: &Run) -> Option<Entry> {
        let (Host::Bare(_), [open]) = (&alone.entry.host, &alone.entry.opens[..]) else { return None };
        let wanted = Some(alone.missing_names().collect::<Vec<_>>()).filter(|wanted| !wanted.is_empty())?;
        let belongs = |other: &str| {
            let same_owner =
                self.target.owner(other).zip(self.target.owner(&open.path)).is_some_and(|(a, b)| std::ptr::eq(a, b));
            let shared = paths::components(other).zip(paths::components(&open.path)).take_while(|(a, b)| a == b);
            let common: String = shared.flat_map(|(name, _)| ["/", name]).collect();
            same_owner
                || !(self.system_folders.contains(&common)
                    || ["", "/usr", "/usr/lib", "/usr/local", "/opt"].contains(&common.as_str()))
        };
        let supplies = |run: &&Run| {
            let found = run.loads.iter().filter(|load| wanted.contains(&&*load.name)).filter_map(|load| load.found);
            let mut private = found.filter(|(_, stage)| matches!(stage, Stage::Rpath(_) | Stage::Runpath(_)));
            matches!(run.entry.host, Host::Program(_)) && private.any(|(id, _)| belongs(&run.objects[id].path))
        };
        let is_installed = wanted.iter().any(|name| !self.target.binaries.named(name).is_empty());
        let host = is_installed.then(|| self.runs.iter().find(supplies))??;
        Some(Entry { host: host.entry.host.clone(), ..alone.entry.clone() })
    }
}

/// The libraries of a conda environment are there for its Python, whose RPATH they may count on.
fn is_in_own_prefix(python: &Python, path: &str) -> bool {
    let is_system = ["/", "/usr", "/usr/local"].contains(&python.prefix.as_str());
    python.executable.is_some() && !is_system && paths::parent(path) == paths::join(&python.prefix, "lib")
}

fn known_host(target: &Target, plugin: &str) -> Option<Host> {
    let hosts = target.catalog.hosts.iter().filter(|host| text::matches_any(&host.plugins, plugin));
    hosts.flat_map(|host| &host.host).find_map(|host| {
        if !host.contains('/') {
            return (!target.binaries.named(host).is_empty()).then(|| Host::Bare(Some(host.clone())));
        }
        let path = target.tree.real_path(&host.replace("$ORIGIN", paths::parent(plugin)))?;
        let is_program = target.tree.file(&path)?.elf()?.is_program(paths::file_name(&path));
        Some(if is_program { Host::Program(path) } else { Host::Bare(Some(path)) })
    })
}
