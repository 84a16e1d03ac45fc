//! Entry points: programs, and the import of each Python package.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::entry::{EntryPoint, Open, Purpose};
use super::platform::SimulatorView;
use super::{julia, python, standalone};
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::model::{Binary, Package, Python, PythonId, Target};
use crate::python::{module_of_extension, normalize_name};

pub fn all(platform: SimulatorView) -> Vec<EntryPoint> {
    let target = platform.target;
    footprint::note(Fact::Binaries);
    let is_program = |binary: &&Binary| {
        // A wheel's tag rules out the other C library, whatever the machine has.
        let foreign = target
            .machine
            .promise
            .as_ref()
            .zip(binary.elf.libc())
            .is_some_and(|(baseline, own)| baseline.libc != own);
        target.builds().is_native(binary)
            && binary.elf.interpreter.is_some()
            && binary.elf.is_program(paths::file_name(&binary.path))
            && !foreign
    };
    let mut entries: Vec<EntryPoint> = target
        .binaries
        .all
        .iter()
        .filter(is_program)
        .map(|b| EntryPoint::program(target, &b.path))
        .collect();
    for (index, python) in target.pythons.iter_enumerated() {
        let first = entries.len();
        entries.extend(
            folders_of(platform, index)
                .iter()
                .flat_map(|site| imports_of(target, index, site)),
        );
        let known: BTreeSet<&String> = entries[first..]
            .iter()
            .flat_map(|entry| &entry.imports)
            .collect();
        let scripts: Vec<String> = scripts_of(target, python)
            .into_iter()
            .filter(|own| !known.contains(own))
            .collect();
        entries.extend(
            scripts
                .iter()
                .map(|module| EntryPoint::import(index, &[module])),
        );
    }
    julia::add(target, &mut entries);
    entries
}

/// Its own site-packages, and the folders that their `.pth` files add.
fn folders_of(platform: SimulatorView, id: PythonId) -> Vec<String> {
    let target = platform.target;
    let is_added = |site: &String| {
        !target
            .pythons
            .iter()
            .any(|any| any.own_sites.contains(site))
            && target.is_reviewed(site)
    };
    target.pythons[id]
        .own_sites
        .iter()
        .cloned()
        .chain(
            python::search_path(platform, id)
                .into_iter()
                .filter(is_added),
        )
        .collect()
}

/// The modules that console scripts start in.
fn scripts_of(target: &Target, python: &Python) -> BTreeSet<String> {
    let own = target
        .packages
        .iter()
        .filter(|package| package.reviewed && python.own_sites.contains(&package.site));
    own.flat_map(|package| package.console_scripts(&target.tree))
        .map(|script| script.module)
        .collect()
}

/// The packages below a folder of `sys.path`, through namespace packages, and the modules right in it.
fn packages_in(target: &Target, site: &str, namespace: &str, found: &mut Vec<String>) {
    /// As in `google.cloud.storage`; deeper folders without an `__init__` hold data.
    const DEEPEST_NAMESPACE: usize = 3;
    let folder = paths::join(site, &namespace.replace('.', "/"));
    let is_reviewed = |path: &str| target.tree.file(path).is_some() && target.is_reviewed(path);
    for file in target.tree.names(&folder) {
        let (name, path) = (
            file.strip_suffix(".py").unwrap_or(file),
            paths::join(&folder, file),
        );
        let (module, start) = (format!("{namespace}{name}"), format!("{path}/__init__.py"));
        if !name.chars().all(|c| c.is_alphanumeric() || c == '_') || name.starts_with("__") {
            continue;
        } else if (name != file && namespace.is_empty() && is_reviewed(&path))
            || is_reviewed(&start)
        {
            found.push(module);
        } else if target.tree.is_folder(&path)
            && target.tree.names_of(&path, "__init__").is_empty()
            && module.split('.').count() < DEEPEST_NAMESPACE
        {
            packages_in(target, site, &format!("{module}."), found);
        }
    }
}

fn extension(target: &Target, python: &Python, site: &str, binary: &Binary) -> Option<Open> {
    let below = paths::below(&binary.path, site).filter(|_| binary.elf.python_module)?;
    let name = module_of_extension(paths::file_name(below), python.version)?;
    let module = paths::join(paths::parent(below), name)
        .replace('/', ".")
        .trim_end_matches(".__init__")
        .to_owned();
    let own_name = normalize_name(name);
    let top = module.split_once('.').map(|(top, _)| normalize_name(top));
    let bears_its_name = top == Some(own_name.clone())
        || target
            .owner(&binary.path)
            .is_some_and(|p| p.name == own_name);
    let purpose = if bears_its_name {
        Purpose::NamesakeModule
    } else {
        Purpose::OtherModule
    };
    let is_importable = !paths::parent(below).contains(['.', '-']);
    Some(Open {
        path: binary.path.clone(),
        module: is_importable.then_some(module),
        purpose,
    })
}

/// The imports in one folder of `sys.path`, each with its extension modules.
fn imports_of(target: &Target, index: PythonId, site: &str) -> Vec<EntryPoint> {
    let python = &target.pythons[index];
    let mut roots = BTreeMap::<String, Vec<Open>>::new();
    let mut loose = Vec::new();
    let in_site = |binary: &&Binary| {
        paths::below(&binary.path, site).is_some() && target.is_reviewed(&binary.path)
    };
    for binary in target.binaries.all.iter().filter(in_site) {
        let open =
            extension(target, python, site, binary).filter(|_| target.builds().is_native(binary));
        match (python.import_root(&target.tree, site, &binary.path), open) {
            (Some(root), Some(open)) if open.module.as_ref() == Some(&root) => {
                loose.push((root, open))
            }
            (Some(root), open)
                if target
                    .tree
                    .is_folder(&format!("{site}/{}", root.replace('.', "/"))) =>
            {
                roots.entry(root).or_default().extend(open);
            }
            _ => {}
        }
    }
    let mut packages = Vec::new();
    packages_in(target, site, "", &mut packages);
    packages
        .into_iter()
        .for_each(|package| _ = roots.entry(package).or_default());
    // An extension at the top is imported by, or after, its distribution's package.
    for (root, open) in loose {
        match target
            .owner(&open.path)
            .and_then(|package| package_root(target, site, package))
        {
            Some(package) => roots.entry(package).or_default().push(open),
            None => drop(roots.entry(root).or_default()),
        }
    }
    roots
        .into_iter()
        .map(|(root, opens)| EntryPoint {
            opens,
            ..EntryPoint::import(index, &[&root])
        })
        .collect()
}

/// A distribution's own top-level package or module, by preference the one that bears its name.
fn package_root(target: &Target, site: &str, package: &Package) -> Option<String> {
    let is_own = |path: String| {
        target
            .owner(&path)
            .is_some_and(|owner| std::ptr::eq(owner, package))
    };
    let own = target
        .tree
        .names(site)
        .filter_map(|name| match name.strip_suffix(".py") {
            Some(module) => is_own(format!("{site}/{name}")).then_some(module),
            None => is_own(format!("{site}/{name}/__init__.py")).then_some(name),
        });
    own.max_by_key(|name| {
        (
            normalize_name(name) == package.name,
            std::cmp::Reverse(*name),
        )
    })
    .map(str::to_owned)
}

/// The entry points of `--entry`.
pub fn named(platform: SimulatorView, names: &[String]) -> Result<Vec<EntryPoint>> {
    let target = platform.target;
    let one = |name: &String| {
        let importer = target
            .pythons
            .indices()
            .find(|id| python::can_import_with(platform, *id, &[], name));
        if let Some(index) = importer {
            let mut all = folders_of(platform, index)
                .into_iter()
                .flat_map(|site| imports_of(target, index, &site));
            return Ok(all
                .find(|entry| entry.imports == [name.as_str()])
                .unwrap_or_else(|| EntryPoint::import(index, &[name])));
        }
        let folders = target.scope.site.iter().chain([&target.scope.root]);
        let mut candidates =
            folders.filter_map(|folder| target.tree.real_path(&paths::join(folder, name)));
        let Some(path) = candidates.next().or_else(|| target.programs().find(name)) else {
            bail!("--entry {name}: the target has no such file, program or Python module");
        };
        let Some(elf) = target.tree.file(&path).and_then(|file| file.elf()) else {
            bail!(
                "--entry {name}: it is not an ELF file; name the program or module that it starts"
            );
        };
        if elf.is_program(paths::file_name(&path)) {
            return Ok(EntryPoint::program(target, &path.into()));
        }
        let Some(placement) = standalone::place(
            target,
            &Binary {
                path: path.into(),
                elf: elf.clone(),
            },
        ) else {
            bail!(
                "--entry {name}: it is an extension module for a Python that the target does not have"
            );
        };
        let mut entry = EntryPoint::clone(&placement.alone);
        entry
            .opens
            .iter_mut()
            .for_each(|open| open.purpose = Purpose::EntryPoint);
        Ok(entry)
    };
    names.iter().map(one).collect()
}
