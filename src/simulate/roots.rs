//! Entry points: programs, and the import of each Python package.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::entry::{EntryPoint, Open, Purpose};
use super::platform::SimulatorView;
use super::{julia, python, python_launch, standalone};
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::model::{Binary, Package, Python, PythonId, Target, TargetKind};
use crate::python::{ConsoleScript, module_of_extension, normalize_name, top_of};

/// As in `google.cloud.storage`; deeper folders without an `__init__` hold data.
const DEEPEST_NAMESPACE: usize = 3;

pub fn all(platform: SimulatorView) -> Vec<EntryPoint> {
    let target = platform.target;
    footprint::note(Fact::Binaries);
    let mut entries = Vec::new();
    for binary in target.binaries.all.iter() {
        if is_program_to_start(target, binary) {
            entries.push(EntryPoint::program(target, &binary.path));
        }
    }
    for python in target.pythons.indices() {
        entries.extend(python_entries(platform, python));
    }
    julia::add(target, &mut entries);
    entries
}

/// Whether the binary is a program that one of the target's loaders could be asked to start. A static one loads
/// nothing, and counts only if it needs something of the CPU.
fn is_program_to_start(target: &Target, binary: &Binary) -> bool {
    // A wheel's tag rules out the other C library, whatever the machine has.
    let promise = target.machine.promise.as_ref();
    let has_other_libc = promise
        .zip(binary.elf.libc())
        .is_some_and(|(promise, libc)| promise.libc != libc);
    target.builds().is_native(binary)
        && (binary.elf.interpreter.is_some() || !binary.elf.cpu.is_empty())
        && binary.elf.is_program(paths::file_name(&binary.path))
        && !has_other_libc
}

/// The import of each package, and of each further module that a console script starts in.
fn python_entries(platform: SimulatorView, id: PythonId) -> Vec<EntryPoint> {
    let target = platform.target;
    let mut entries = Vec::new();
    for site in sites_of(platform, id) {
        entries.extend(imports_in(target, id, &site));
    }
    let python = &target.pythons[id];
    // In an image, only what the command reaches is the user's own.
    let editable = python.editables(target).modules;
    let owns_editables = target.kind != TargetKind::Image;
    for module in &editable {
        entry_importing(&mut entries, id, module).is_own = owns_editables;
    }
    for script in scripts_of(target, python) {
        let entry = entry_importing(&mut entries, id, &script.module);
        let is_editable = editable
            .iter()
            .any(|module| module == top_of(&script.module));
        if target.kind == TargetKind::Wheels || (is_editable && owns_editables) {
            entry.is_own = true;
            entry.scripts.push(script);
        }
    }
    for entry in &mut entries {
        entry.is_own |= target.kind == TargetKind::Wheels;
    }
    entries
}

/// Adds the entry point unless there is one.
fn entry_importing<'e>(
    entries: &'e mut Vec<EntryPoint>,
    id: PythonId,
    module: &str,
) -> &'e mut EntryPoint {
    let known = entries.iter().position(|entry| entry.imports == [module]);
    let index = known.unwrap_or(entries.len());
    if known.is_none() {
        entries.push(EntryPoint::import(id, &[module]));
    }
    &mut entries[index]
}

/// Its own site-packages, and the folders that their `.pth` files add.
fn sites_of(platform: SimulatorView, id: PythonId) -> Vec<String> {
    let target = platform.target;
    let mut sites = target.pythons[id].own_sites.clone();
    for folder in python::search_path(platform, id) {
        let is_claimed = target
            .pythons
            .iter()
            .any(|python| python.own_sites.contains(&folder));
        if !is_claimed && target.is_reviewed(&folder) {
            sites.push(folder);
        }
    }
    sites
}

fn scripts_of(target: &Target, python: &Python) -> Vec<ConsoleScript> {
    let mut scripts: Vec<ConsoleScript> = target
        .packages
        .iter()
        .filter(|package| package.reviewed && python.own_sites.contains(&package.site))
        .flat_map(|package| package.console_scripts(&target.tree))
        .collect();
    scripts.sort_by(|a, b| a.module.cmp(&b.module));
    scripts
}

/// The imports in one folder of `sys.path`, each with its extension modules.
fn imports_in(target: &Target, id: PythonId, site: &str) -> Vec<EntryPoint> {
    let python = &target.pythons[id];
    let mut extensions_by_root = BTreeMap::<String, Vec<Open>>::new();
    let mut top_level_extensions = Vec::new();
    for binary in target.binaries.all.iter() {
        if paths::below(&binary.path, site).is_none() || !target.is_reviewed(&binary.path) {
            continue;
        }
        let Some(root) = python.import_root(&target.tree, site, &binary.path) else {
            continue;
        };
        match extension_module(target, python, site, binary) {
            Some(open) if open.module.as_ref() == Some(&root) => {
                top_level_extensions.push((root, open))
            }
            open => {
                let folder = format!("{site}/{}", root.replace('.', "/"));
                if target.tree.is_folder(&folder) {
                    extensions_by_root.entry(root).or_default().extend(open);
                }
            }
        }
    }
    for package in packages_in(target, site, "") {
        extensions_by_root.entry(package).or_default();
    }
    // An extension at the top is imported by, or after, its distribution's package. Without one it is a root itself.
    for (module, open) in top_level_extensions {
        let owner = target.owner(&open.path);
        if let Some(root) = owner.and_then(|package| package_root(target, site, package)) {
            extensions_by_root.entry(root).or_default().push(open);
        } else {
            extensions_by_root.entry(module).or_default();
        }
    }
    extensions_by_root
        .into_iter()
        .map(|(root, opens)| EntryPoint {
            opens,
            ..EntryPoint::import(id, &[&root])
        })
        .collect()
}

/// The packages below a folder of `sys.path`, through namespace packages, and the modules right in it.
///
/// `namespace` is empty, or a dotted name that ends with a dot.
fn packages_in(target: &Target, site: &str, namespace: &str) -> Vec<String> {
    let tree = &target.tree;
    let folder = paths::join(site, &namespace.replace('.', "/"));
    let mut found = Vec::new();
    for file_name in tree.names(&folder) {
        let name = file_name.strip_suffix(".py").unwrap_or(file_name);
        if !name.chars().all(|c| c.is_alphanumeric() || c == '_') || name.starts_with("__") {
            continue;
        }
        let path = paths::join(&folder, file_name);
        let module = format!("{namespace}{name}");
        let is_top_level_module =
            name != file_name && namespace.is_empty() && is_reviewed_file(target, &path);
        if is_top_level_module || is_reviewed_file(target, &format!("{path}/__init__.py")) {
            found.push(module);
            continue;
        }
        let is_namespace = tree.is_folder(&path) && tree.names_of(&path, "__init__").is_empty();
        if is_namespace && module.split('.').count() < DEEPEST_NAMESPACE {
            found.extend(packages_in(target, site, &format!("{module}.")));
        }
    }
    found
}

fn is_reviewed_file(target: &Target, path: &str) -> bool {
    target.tree.file(path).is_some() && target.is_reviewed(path)
}

/// `None` where the binary is no extension module for this Python and this machine.
fn extension_module(target: &Target, python: &Python, site: &str, binary: &Binary) -> Option<Open> {
    if !binary.elf.python_module || !target.builds().is_native(binary) {
        return None;
    }
    let relative = paths::below(&binary.path, site)?;
    let folder = paths::parent(relative);
    let name = module_of_extension(paths::file_name(relative), python.version)?;
    let dotted = paths::join(folder, name).replace('/', ".");
    let module = dotted.trim_end_matches(".__init__");

    let normalized = normalize_name(name);
    let is_namesake = module
        .split_once('.')
        .is_some_and(|(top, _)| normalize_name(top) == normalized)
        || target
            .owner(&binary.path)
            .is_some_and(|package| package.name == normalized);
    // No import leads into a folder such as `numpy.libs`.
    let is_importable = !folder.contains(['.', '-']);
    Some(Open {
        path: binary.path.clone(),
        module: if is_importable {
            Some(module.to_owned())
        } else {
            None
        },
        purpose: if is_namesake {
            Purpose::NamesakeModule
        } else {
            Purpose::OtherModule
        },
    })
}

/// A distribution's own top-level package or module, by preference the one that bears its name.
fn package_root(target: &Target, site: &str, package: &Package) -> Option<String> {
    let mut roots = Vec::new();
    for name in target.tree.names(site) {
        let module = name.strip_suffix(".py");
        let file = match module {
            Some(_) => format!("{site}/{name}"),
            None => format!("{site}/{name}/__init__.py"),
        };
        if target
            .owner(&file)
            .is_some_and(|owner| std::ptr::eq(owner, package))
        {
            roots.push(module.unwrap_or(name));
        }
    }
    let best = roots
        .into_iter()
        .max_by_key(|root| (normalize_name(root) == package.name, Reverse(*root)))?;
    Some(best.to_owned())
}

/// The entry points of `--entry`.
pub fn named(platform: SimulatorView, names: &[String]) -> Result<Vec<EntryPoint>> {
    let mut entries = Vec::new();
    for name in names {
        let entry =
            match named_module(platform, name).or_else(|| python_launch::named(platform, name)) {
                Some(entry) => entry,
                None => named_file(platform.target, name)?,
            };
        entries.push(EntryPoint {
            is_own: true,
            ..entry
        });
    }
    Ok(entries)
}

/// The import of `name` in the first Python that has it, with its extension modules where it is a package.
fn named_module(platform: SimulatorView, name: &str) -> Option<EntryPoint> {
    let target = platform.target;
    let id = target.pythons.indices().find(|id| {
        python::can_import(platform, *id, None, name) || is_editable(target, *id, name)
    })?;
    let package = sites_of(platform, id)
        .into_iter()
        .flat_map(|site| imports_in(target, id, &site))
        .find(|entry| entry.imports == [name]);
    Some(EntryPoint {
        setting: python_launch::usual_setting(platform, id),
        ..package.unwrap_or_else(|| EntryPoint::import(id, &[name]))
    })
}

fn is_editable(target: &Target, id: PythonId, name: &str) -> bool {
    let modules = target.pythons[id].editables(target).modules;
    !name.ends_with(".py") && modules.iter().any(|module| module == top_of(name))
}

/// The program or library at the path `name`, or the program of that name on PATH.
fn named_file(target: &Target, name: &str) -> Result<EntryPoint> {
    let mut folders = target.scope.site.iter().chain([&target.scope.root]);
    let in_scope = folders.find_map(|folder| target.tree.real_path(&paths::join(folder, name)));
    let Some(path) = in_scope.or_else(|| target.programs().find(name)) else {
        bail!("--entry {name}: the target has no such file, program or Python module");
    };
    let Some(elf) = target.tree.file(&path).and_then(|file| file.elf()) else {
        bail!(
            "--entry {name}: it is neither an ELF file nor a Python source; name the program or module that it starts"
        );
    };
    if elf.is_program(paths::file_name(&path)) {
        return Ok(EntryPoint::program(target, &path.into()));
    }
    let library = Binary {
        path: path.into(),
        elf: elf.clone(),
    };
    let Some(placement) = standalone::place(target, &library) else {
        bail!(
            "--entry {name}: it is an extension module for a Python that the target does not have"
        );
    };
    let mut entry = EntryPoint::clone(&placement.alone);
    for open in &mut entry.opens {
        open.purpose = Purpose::EntryPoint;
    }
    Ok(entry)
}
