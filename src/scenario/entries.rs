//! Entry points: programs, and the import of each Python package.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::leftovers::Leftovers;
use super::{Need, imports};
use crate::elf::Libc;
use crate::model::{Binary, Package, Python, Target};
use crate::paths;
use crate::python::{module_of_extension, normalize_name};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Program(String),
    /// An index into the target's Pythons.
    Python(usize),
    /// A program that needs only the C library, and has first opened this library, if any.
    Bare(Option<String>),
}

/// A file that is opened once the host is up, each on its own.
#[derive(Clone, Debug)]
pub struct Open {
    pub path: String,
    /// For an extension module, its dotted name.
    pub module: Option<String>,
    pub need: Need,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub host: Host,
    pub imports: Vec<String>,
    pub opens: Vec<Open>,
    /// The host and its imports are judged under another entry point; here they only set the stage.
    pub borrowed: bool,
    /// Its place among the target's runs, which its what-ifs keep.
    pub number: usize,
}

impl Entry {
    fn program(target: &Target, path: &str) -> Self {
        Self {
            name: target.show(path),
            host: Host::Program(path.to_owned()),
            imports: Vec::new(),
            opens: Vec::new(),
            borrowed: false,
            number: 0,
        }
    }

    pub(super) fn import(python: usize, modules: &[&str]) -> Self {
        let (name, imports) =
            (format!("import {}", modules.join(", ")), modules.iter().map(|m| (*m).to_owned()).collect());
        Self { name, host: Host::Python(python), imports, opens: Vec::new(), borrowed: false, number: 0 }
    }
}

/// Whether the target's loaders could ever be asked to load the file. The others are `wrong-platform`'s business.
pub fn is_native(target: &Target, binary: &Binary) -> bool {
    binary.elf.arch == target.arch && binary.elf.defect.is_none() && target.is_reviewed(&binary.path)
}

pub fn main(target: &Target) -> Vec<Entry> {
    let is_program = |binary: &&Binary| {
        // A wheel's tag rules out the other C library, whatever the machine has.
        let foreign =
            target.baseline.as_ref().zip(binary.elf.libc()).is_some_and(|(baseline, own)| baseline.libc != own);
        is_native(target, binary)
            && binary.elf.interpreter.is_some()
            && binary.elf.is_program(paths::file_name(&binary.path))
            && !foreign
    };
    let mut entries: Vec<Entry> =
        target.binaries.all.iter().filter(is_program).map(|b| Entry::program(target, &b.path)).collect();
    for (index, python) in target.pythons.iter().enumerate() {
        entries.extend(python.own_sites.iter().flat_map(|site| imports_of(target, index, site)));
    }
    entries
}

/// The package or module that a user imports to reach `path`: the first on the way that is not a namespace.
pub fn import_root(target: &Target, python: &Python, site: &str, path: &str) -> Option<String> {
    let mut parts: Vec<&str> = paths::below(path, site)?.split('/').collect();
    let file = parts.pop()?;
    let is_identifier = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
    let folders = parts.iter().copied().take_while(is_identifier).count();
    for depth in 1..=folders {
        let folder = format!("{site}/{}", parts[..depth].join("/"));
        if target.tree.names(&folder).any(|name| name.starts_with("__init__.") && name != "__init__.pyi") {
            return Some(parts[..depth].join("."));
        }
    }
    parts.push(file.strip_suffix(".py").or_else(|| module_of_extension(file, python.version))?);
    parts.iter().all(is_identifier).then(|| parts.join("."))
}

fn extension(target: &Target, python: &Python, site: &str, binary: &Binary) -> Option<Open> {
    let below = paths::below(&binary.path, site).filter(|_| binary.elf.python_module)?;
    let name = module_of_extension(paths::file_name(below), python.version)?;
    let module = paths::join(paths::parent(below), name).replace('/', ".").trim_end_matches(".__init__").to_owned();
    let own_name = normalize_name(name);
    let top = module.split_once('.').map(|(top, _)| normalize_name(top));
    let bears_its_name =
        top == Some(own_name.clone()) || target.owner(&binary.path).is_some_and(|p| p.name == own_name);
    let is_importable = !paths::parent(below).contains(['.', '-']);
    let need = if bears_its_name { Need::REQUIRED } else { Need::OPTIONAL };
    Some(Open { path: binary.path.clone(), module: is_importable.then_some(module), need })
}

/// The imports in one site-packages that can lead to native code.
fn imports_of(target: &Target, index: usize, site: &str) -> Vec<Entry> {
    let python = &target.pythons[index];
    let mut roots = BTreeMap::<String, Vec<Open>>::new();
    let mut loose = Vec::new();
    let in_site = |binary: &&Binary| paths::below(&binary.path, site).is_some() && target.is_reviewed(&binary.path);
    for binary in target.binaries.all.iter().filter(in_site) {
        let open = extension(target, python, site, binary).filter(|_| is_native(target, binary));
        match (import_root(target, python, site, &binary.path), open) {
            (Some(root), Some(open)) if open.module.as_ref() == Some(&root) => loose.push((root, open)),
            (Some(root), open) if target.tree.is_folder(&format!("{site}/{}", root.replace('.', "/"))) => {
                roots.entry(root).or_default().extend(open);
            }
            _ => {}
        }
    }
    // A package without binaries may still load a library through ctypes, or hold one that is no ELF file.
    for name in target.tree.names(site) {
        let folder = format!("{site}/{name}");
        let start = if name.ends_with(".py") { folder.clone() } else { format!("{folder}/__init__.py") };
        let has_library = || target.tree.names(&folder).any(|file| paths::split_library(file).is_some());
        let loads = target.tree.file(&start).and_then(|file| file.script()).is_some_and(|script| script.loads);
        if target.is_reviewed(&start) && (loads || has_library()) {
            import_root(target, python, site, &start)
                .filter(|_| target.tree.file(&start).is_some())
                .map(|r| roots.entry(r).or_default());
        }
    }
    // An extension at the top is imported by, or after, its distribution's package.
    for (root, open) in loose {
        match target.owner(&open.path).and_then(|package| package_root(target, site, package)) {
            Some(package) => roots.entry(package).or_default().push(open),
            None => drop(roots.entry(root).or_default()),
        }
    }
    roots.into_iter().map(|(root, opens)| Entry { opens, ..Entry::import(index, &[&root]) }).collect()
}

/// A distribution's own top-level package or module, by preference the one that bears its name.
fn package_root(target: &Target, site: &str, package: &Package) -> Option<String> {
    let is_own = |path: String| target.owner(&path).is_some_and(|owner| std::ptr::eq(owner, package));
    let own = target.tree.names(site).filter_map(|name| match name.strip_suffix(".py") {
        Some(module) => is_own(format!("{site}/{name}")).then_some(module),
        None => is_own(format!("{site}/{name}/__init__.py")).then_some(name),
    });
    own.max_by_key(|name| (normalize_name(name) == package.name, !name.starts_with("test"))).map(str::to_owned)
}

/// The entry points of `--entry`.
pub fn named(target: &Target, names: &[String]) -> Result<Vec<Entry>> {
    let one = |name: &String| {
        let importer = target.pythons.iter().position(|python| imports::can_import(target, python, name));
        if let Some(index) = importer {
            let mut all = target.pythons[index].own_sites.iter().flat_map(|site| imports_of(target, index, site));
            return Ok(all
                .find(|entry| entry.imports == [name.as_str()])
                .unwrap_or_else(|| Entry::import(index, &[name])));
        }
        let folders = target.site.iter().chain([&target.root]);
        let mut candidates = folders.filter_map(|folder| target.tree.real_path(&paths::join(folder, name)));
        let Some(path) = candidates.next().or_else(|| target.find_program(name)) else {
            bail!("--entry {name}: the target has no such file, program or Python module");
        };
        let Some(elf) = target.tree.file(&path).and_then(|file| file.elf()) else {
            bail!("--entry {name}: it is not an ELF file; name the program or module that it starts");
        };
        if elf.is_program(paths::file_name(&path)) {
            return Ok(Entry::program(target, &path));
        }
        let Some(mut entry) = Leftovers::new(target, &[]).entry(&Binary { path, elf: elf.clone() }) else {
            bail!("--entry {name}: it is an extension module for a Python that the target does not have");
        };
        entry.opens.iter_mut().for_each(|open| open.need = Need::REQUIRED);
        Ok(entry)
    };
    names.iter().map(one).collect()
}

/// The C library that the entry point's own files are built for.
pub fn libc_of(target: &Target, entry: &Entry) -> Option<Libc> {
    let own = || entry.opens.iter().find_map(|open| target.tree.file(&open.path)?.elf()?.libc());
    target.baseline.as_ref().map(|baseline| baseline.libc).or_else(own)
}
