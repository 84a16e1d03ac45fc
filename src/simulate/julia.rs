//! `using` a JLL package: the packages that it uses open their libraries, and then it opens its own.

use std::sync::Arc;

use indexmap::IndexSet;

use super::entry::{EntryPoint, Focus, Host, Open, Purpose, Setting};
use super::hosts::{self, Hosting};
use crate::base::paths;
use crate::model::{Binary, Jll, LIBRARY_PATH, Target};

/// Adds one entry point for each package, and gives an artifact's programs the search path that its wrapper does.
pub fn add(target: &Target, entries: &mut Vec<EntryPoint>) {
    let all = target.jlls();
    for jll in all.iter().filter(|jll| target.is_reviewed(&jll.artifact)) {
        let mut libraries = Vec::new();
        collect_libraries(&all, jll, &mut Vec::new(), &mut libraries);
        let binaries = native_binaries(target, jll);
        let hosting = binaries.iter().find_map(|binary| hosts::of(target, binary));
        let setting = Arc::new(wrapper_setting(target, &libraries, hosting.as_ref()));
        for entry in entries.iter_mut() {
            if let Host::Program(path) = &entry.host
                && paths::below(path, &jll.artifact).is_some()
                && entry.setting.is_none()
                && !entry.is_command
            {
                entry.setting = Some(setting.clone());
            }
        }
        if !jll.products.is_empty() {
            entries.push(using(target, jll, &libraries, &binaries, hosting));
        }
    }
}

/// Lists what is open by the time that `jll` is initialised, its own libraries last.
fn collect_libraries<'a>(
    all: &'a [Jll],
    jll: &'a Jll,
    seen: &mut Vec<&'a str>,
    libraries: &mut Vec<String>,
) {
    seen.push(&jll.name);
    for name in &jll.uses {
        if !seen.contains(&name.as_str())
            && let Some(used) = all.iter().find(|other| other.name == *name)
        {
            stacker::maybe_grow(64 << 10, 1 << 20, || {
                collect_libraries(all, used, seen, libraries)
            });
        }
    }
    libraries.extend(jll.products.iter().cloned());
}

fn native_binaries<'t>(target: &'t Target, jll: &Jll) -> Vec<&'t Binary> {
    let binaries = target.binaries.all.iter();
    binaries
        .filter(|binary| paths::below(&binary.path, &jll.artifact).is_some())
        .filter(|binary| target.builds().is_native(binary))
        .collect()
}

/// A wrapper starts programs with the folders of its libraries, and then Julia's, ahead of LD_LIBRARY_PATH.
fn wrapper_setting(target: &Target, libraries: &[String], hosting: Option<&Hosting>) -> Setting {
    let mut folders: IndexSet<&str> = libraries
        .iter()
        .rev()
        .map(|library| paths::parent(library))
        .collect();
    if let Some(hosting) = hosting {
        folders.extend(hosting.lent_folders.iter().map(String::as_str));
    }
    let mut entries = Vec::from_iter(folders);
    entries.extend(target.variables.get(LIBRARY_PATH));
    Setting {
        variables: [(LIBRARY_PATH.to_owned(), entries.join(":"))].into(),
        ..Setting::default()
    }
}

/// The entry point that opens the package's products, and then tries the other libraries of its artifact.
fn using(
    target: &Target,
    jll: &Jll,
    libraries: &[String],
    binaries: &[&Binary],
    hosting: Option<Hosting>,
) -> EntryPoint {
    let name = format!("using {}", jll.name);
    let mut entry = EntryPoint::new(name.into(), Host::Bare(None), Focus::Series);
    if let Some(hosting) = hosting {
        entry.preloads = hosting.preloads(target, libraries);
        entry.host = hosting.host;
    }
    let of_used_packages = &libraries[..libraries.len() - jll.products.len()];
    entry.preloads.extend_from_slice(of_used_packages);
    for product in &jll.products {
        entry.opens.push(Open {
            path: product.as_str().into(),
            module: None,
            purpose: Purpose::EntryPoint,
        });
    }
    for binary in binaries {
        if !binary.elf.is_program(paths::file_name(&binary.path)) {
            entry.opens.push(Open {
                path: binary.path.clone(),
                module: None,
                purpose: Purpose::WithoutHost,
            });
        }
    }
    entry
}
