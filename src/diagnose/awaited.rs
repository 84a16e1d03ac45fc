//! Whether a library that is absent would come with a requirement that was not fetched.
//!
//! The requirement is not there to be looked into, so only the catalog and names can tell.

use pep440_rs::Operator;
use pep508_rs::VersionOrUrl;

use crate::base::paths;
use crate::loader::{AttemptResult, Load};
use crate::model::{Extras, Manager, Package, Target, TargetKind};
use crate::python::normalize_name;
use crate::simulate::Trace;

/// Shorter words, such as `py`, are in too many names to show anything.
const SHORTEST_WORD: usize = 3;

/// The absent requirement that would most likely bring the library.
pub fn requirement_for(target: &Target, trace: &Trace, load: &Load) -> Option<String> {
    if target.kind != TargetKind::Wheels {
        return None;
    }
    let askers = [&*trace.objects[load.from].path]
        .into_iter()
        .chain(trace.package_file());
    let mut packages: Vec<&Package> = askers.filter_map(|path| target.package_of(path)).collect();
    packages.retain(|package| package.manager == Manager::Pip);
    let library = paths::file_name(&load.name);
    if let Some(provider) = target.catalog.provider_of(library) {
        let absent: Vec<String> = packages
            .iter()
            .flat_map(|package| target.requirements().unsupplied(package, Extras::All))
            .collect();
        let known = absent.iter().find(|name| provider.is(name));
        if let Some(name) = known.or_else(|| absent.iter().find(|name| provider.comes_with(name))) {
            return Some(name.clone());
        }
    } else if let Some(name) = by_search_path(target, &packages, load) {
        return Some(name);
    }
    // Extras list tools for tests and docs, so a mere likeness to one shows nothing.
    packages.iter().find_map(|package| {
        let mut absent = target
            .requirements()
            .unsupplied(package, Extras::None)
            .into_iter();
        absent
            .find(|requirement| is_named_after(target, paths::stem(library), requirement, package))
    })
}

/// A requirement after which an absent folder is named, in which the library was looked for.
fn by_search_path(target: &Target, packages: &[&Package], load: &Load) -> Option<String> {
    let site = target.scope.site.as_ref()?;
    let searched = load
        .attempts
        .iter()
        .filter(|attempt| attempt.verdict == AttemptResult::NoFolder);
    let folders: Vec<String> = searched
        .filter_map(|attempt| first_absent_folder(target, site, &attempt.path))
        .collect();
    packages.iter().find_map(|package| {
        let mut absent = target
            .requirements()
            .unsupplied(package, Extras::All)
            .into_iter();
        absent.find(|requirement| {
            folders
                .iter()
                .any(|folder| is_named_after(target, folder, requirement, package))
        })
    })
}

fn first_absent_folder(target: &Target, site: &str, path: &str) -> Option<String> {
    let path = paths::normalize(path);
    let inside = paths::below(&path, site)?;
    let mut folders = inside.match_indices('/').map(|(end, _)| &inside[..end]);
    let absent = folders.find(|folder| !target.tree.is_folder(&paths::join(site, folder)))?;
    Some(paths::file_name(absent).to_owned())
}

fn words(name: &str) -> Vec<String> {
    let normal = normalize_name(name);
    let words = normal.split('-').map(|word| word.trim_start_matches("lib"));
    words
        .filter(|word| word.len() >= SHORTEST_WORD)
        .map(str::to_owned)
        .collect()
}

/// Whether a library's or a folder's `name` points to the requirement, and not to the package that asks.
fn is_named_after(target: &Target, name: &str, requirement: &str, asker: &Package) -> bool {
    if normalize_name(name.strip_prefix("lib").unwrap_or(name)) == requirement {
        return true;
    }
    let clues = words(name);
    let of_requirement = words(requirement);
    let of_asker = words(&asker.name);
    // `libtorch_ext` in the wheel torch-ext is its own, though it requires torch.
    if clues
        .iter()
        .any(|clue| of_asker.contains(clue) && !of_requirement.contains(clue))
    {
        return false;
    }
    if clues
        .iter()
        .any(|clue| of_requirement.contains(clue) && !of_asker.contains(clue))
    {
        return true;
    }
    // The name fits both, as where a project ships its native part in a wheel of its own.
    clues.iter().any(|clue| of_requirement.contains(clue))
        && is_part_of_release(target, requirement, asker)
}

/// Whether the requirement is named as a library, or pinned to the package's own version.
fn is_part_of_release(target: &Target, requirement: &str, package: &Package) -> bool {
    if requirement.starts_with("lib") {
        return true;
    }
    let Ok(version) = package.version.parse::<pep440_rs::Version>() else {
        return false;
    };
    target
        .requirements()
        .of(package, &[])
        .iter()
        .filter(|stated| stated.name.as_ref() == requirement)
        .any(|stated| {
            let Some(VersionOrUrl::VersionSpecifier(range)) = &stated.version_or_url else {
                return false;
            };
            let is_pinned = range
                .iter()
                .any(|term| matches!(term.operator(), Operator::Equal | Operator::EqualStar));
            is_pinned && range.contains(&version)
        })
}
