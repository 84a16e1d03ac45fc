//! Entry points: programs, and the import of each Python package.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::entry::{Entry, Open};
use super::{imports, standalone};
use crate::footprint::{self, Fact};
use crate::model::{Binary, Package, Python, PythonId, Target};
use crate::paths;
use crate::python::{module_of_extension, normalize_name};

pub fn all(target: &Target) -> Vec<Entry> {
    footprint::note(Fact::Binaries);
    let is_program = |binary: &&Binary| {
        // A wheel's tag rules out the other C library, whatever the machine has.
        let foreign =
            target.baseline.as_ref().zip(binary.elf.libc()).is_some_and(|(baseline, own)| baseline.libc != own);
        target.is_native(binary)
            && binary.elf.interpreter.is_some()
            && binary.elf.is_program(paths::file_name(&binary.path))
            && !foreign
    };
    let mut entries: Vec<Entry> =
        target.binaries.all.iter().filter(is_program).map(|b| Entry::program(target, &b.path)).collect();
    for (index, python) in target.pythons.iter_enumerated() {
        entries.extend(python.own_sites.iter().flat_map(|site| imports_of(target, index, site)));
    }
    entries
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
    Some(Open { path: binary.path.clone(), module: is_importable.then_some(module), is_product: bears_its_name })
}

/// The imports in one site-packages that can lead to native code.
fn imports_of(target: &Target, index: PythonId, site: &str) -> Vec<Entry> {
    let python = &target.pythons[index];
    let mut roots = BTreeMap::<String, Vec<Open>>::new();
    let mut loose = Vec::new();
    let in_site = |binary: &&Binary| paths::below(&binary.path, site).is_some() && target.is_reviewed(&binary.path);
    for binary in target.binaries.all.iter().filter(in_site) {
        let open = extension(target, python, site, binary).filter(|_| target.is_native(binary));
        match (python.import_root(&target.tree, site, &binary.path), open) {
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
            python
                .import_root(&target.tree, site, &start)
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
    own.max_by_key(|name| (normalize_name(name) == package.name, std::cmp::Reverse(*name))).map(str::to_owned)
}

/// The entry points of `--entry`.
pub fn named(target: &Target, names: &[String]) -> Result<Vec<Entry>> {
    let one = |name: &String| {
        let importer = target.pythons.position(|python| imports::can_import(target, python, name));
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
            return Ok(Entry::program(target, &path.into()));
        }
        let Some(placement) = standalone::place(target, &Binary { path: path.into(), elf: elf.clone() }) else {
            bail!("--entry {name}: it is an extension module for a Python that the target does not have");
        };
        let mut entry = Entry::clone(&placement.alone);
        entry.opens.iter_mut().for_each(|open| open.is_product = true);
        Ok(entry)
    };
    names.iter().map(one).collect()
}
