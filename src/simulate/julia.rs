//! `using` a JLL package: the packages that it uses open their libraries, and then it opens its own.

use std::sync::Arc;

use indexmap::IndexSet;

use super::entry::{EntryPoint, Focus, Host, Open, Purpose, Setting};
use super::hosts;
use crate::base::paths;
use crate::model::{Binary, Jll, LIBRARY_PATH, Target};

/// What is open by the time that `jll` is initialised, its own libraries last.
fn opened<'a>(all: &'a [Jll], jll: &'a Jll, seen: &mut Vec<&'a str>, files: &mut Vec<String>) {
    seen.push(&jll.name);
    for name in &jll.uses {
        if let Some(used) = all
            .iter()
            .find(|other| other.name == *name && !seen.contains(&name.as_str()))
        {
            stacker::maybe_grow(64 << 10, 1 << 20, || opened(all, used, seen, files));
        }
    }
    files.extend(jll.products.iter().cloned());
}

/// Adds one entry point for each package, and gives an artifact's programs the search path that its wrapper does.
pub fn add(target: &Target, entries: &mut Vec<EntryPoint>) {
    let all = target.jlls();
    for jll in all.iter().filter(|jll| target.is_reviewed(&jll.artifact)) {
        let mut files = Vec::new();
        opened(&all, jll, &mut Vec::new(), &mut files);
        let is_own = |binary: &&Binary| {
            paths::below(&binary.path, &jll.artifact).is_some() && target.builds().is_native(binary)
        };
        let own: Vec<&Binary> = target.binaries.all.iter().filter(is_own).collect();
        let hosting = own.iter().find_map(|binary| hosts::of(target, binary));
        let folders: IndexSet<&str> = files
            .iter()
            .rev()
            .map(|file| paths::parent(file))
            .chain(hosting.iter().flat_map(|own| &own.lent).map(String::as_str))
            .collect();
        let list = folders
            .into_iter()
            .chain(target.variables.get(LIBRARY_PATH))
            .collect::<Vec<_>>()
            .join(":");
        let setting = Arc::new(Setting {
            variables: [(LIBRARY_PATH.to_owned(), list)].into(),
            ..Setting::default()
        });
        for entry in entries
            .iter_mut()
            .filter(|entry| entry.setting.is_none() && !entry.is_command)
        {
            if matches!(&entry.host, Host::Program(path) if paths::below(path, &jll.artifact).is_some())
            {
                entry.setting = Some(setting.clone());
            }
        }
        if jll.products.is_empty() {
            continue;
        }
        let mut preloads = hosting
            .as_ref()
            .map(|own| own.preloads(target, &files))
            .unwrap_or_default();
        preloads.extend(files.drain(..files.len() - jll.products.len()));
        let products = jll.products.iter().map(|path| Open {
            path: path.as_str().into(),
            module: None,
            purpose: Purpose::EntryPoint,
        });
        let others = own
            .iter()
            .filter(|binary| !binary.elf.is_program(paths::file_name(&binary.path)));
        let others = others.map(|binary| Open {
            path: binary.path.clone(),
            module: None,
            purpose: Purpose::WithoutHost,
        });
        let entry = EntryPoint::new(
            format!("using {}", jll.name).into(),
            hosting.map_or(Host::Bare(None), |own| own.host),
            Focus::Series,
        );
        entries.push(EntryPoint {
            preloads,
            opens: products.chain(others).collect(),
            ..entry
        });
    }
}
