//! The packages in `node_modules` folders, and which of them an application depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::paths;
use crate::tree::{Content, NpmManifest, Tree};

const MODULES: &str = "node_modules";

fn manifest_in(tree: &Tree, folder: &str) -> Arc<NpmManifest> {
    let file = tree.file(&paths::join(folder, "package.json"));
    match file.map(|file| file.content()) {
        Some(Content::Npm(manifest)) => manifest.clone(),
        _ => Arc::default(),
    }
}

/// The innermost package that holds a file.
pub struct NpmPackage<'a> {
    pub folder: &'a str,
    /// With its scope, if it has one.
    pub name: &'a str,
}

impl<'a> NpmPackage<'a> {
    pub fn holding(path: &'a str) -> Option<Self> {
        let (_, inside) = path.rsplit_once("/node_modules/")?;
        let components = if inside.starts_with('@') { 2 } else { 1 };
        let (end, _) = inside.match_indices('/').nth(components - 1)?;
        Some(Self {
            folder: &path[..path.len() - inside.len() + end],
            name: &inside[..end],
        })
    }
}

/// What is left of a name such as `@img/sharp-linux-x64` without its platform; `None` where it names none.
pub fn platform_family<'a>(name: &'a str, systems: &[String]) -> Option<&'a str> {
    for (at, _) in name.match_indices(['-', '/']) {
        let word = name[at + 1..].split('-').next().unwrap_or_default();
        if systems.iter().any(|system| system == word) {
            return Some(&name[..at]);
        }
    }
    None
}

/// The packages that an application cannot do without, by their real folders.
#[derive(Default)]
pub struct NpmNeeds {
    /// Each with the package that it serves: itself, or for one of a package's builds per platform, that package.
    pub served: BTreeMap<String, String>,
}

impl NpmNeeds {
    /// For code in these folders. Where no `package.json` at or above them names dependencies, all that it sees count.
    pub fn of(tree: &Tree, folders: &[String], systems: &[String]) -> Self {
        let mut due = Vec::new();
        for folder in folders {
            let declaring: Vec<String> = ancestors(folder)
                .filter(|above| !manifest_in(tree, above).dependencies.is_empty())
                .map(str::to_owned)
                .collect();
            if declaring.is_empty() {
                due.extend(visible_packages(tree, folder));
            }
            due.extend(declaring);
        }
        let mut needs = Self::default();
        let mut seen = BTreeSet::new();
        while let Some(folder) = due.pop() {
            if !seen.insert(folder.clone()) {
                continue;
            }
            let manifest = manifest_in(tree, &folder);
            let required = manifest
                .dependencies
                .difference(&manifest.optional_dependencies);
            due.extend(required.filter_map(|name| resolve(tree, &folder, name)));
            for name in builds_per_platform(&manifest, systems) {
                if let Some(build) = resolve(tree, &folder, name) {
                    needs.served.insert(build, folder.clone());
                }
            }
            needs.served.entry(folder.clone()).or_insert(folder);
        }
        needs
    }
}

/// The optional dependencies that are builds of one thing for several platforms, Linux among them. They are optional
/// only so that an installer can skip all but one.
fn builds_per_platform<'m>(manifest: &'m NpmManifest, systems: &[String]) -> Vec<&'m String> {
    let optional = manifest.optional_dependencies.iter();
    let with_linux: BTreeSet<&str> = optional
        .clone()
        .filter(|name| name.contains("linux"))
        .filter_map(|name| platform_family(name, systems))
        .collect();
    optional
        .filter(|name| {
            platform_family(name, systems).is_some_and(|family| with_linux.contains(family))
        })
        .collect()
}

/// The folder itself, and then each above it.
fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| match *folder {
        "/" | "" => None,
        _ => Some(paths::parent(folder)),
    })
}

/// As `require(name)` finds it from `folder`.
fn resolve(tree: &Tree, folder: &str, name: &str) -> Option<String> {
    ancestors(folder)
        .find_map(|above| tree.real_path(&paths::join(above, &format!("{MODULES}/{name}"))))
}

/// Those that `require` finds from `folder`, but for the ones that another of them calls optional.
fn visible_packages(tree: &Tree, folder: &str) -> Vec<String> {
    let mut names = BTreeSet::new();
    for above in ancestors(folder) {
        let modules = paths::join(above, MODULES);
        for name in tree.names(&modules).filter(|name| !name.starts_with('.')) {
            if name.starts_with('@') {
                let scoped = tree.names(&paths::join(&modules, name));
                names.extend(scoped.map(|inner| format!("{name}/{inner}")));
            } else {
                names.insert(name.to_owned());
            }
        }
    }
    let mut optional = manifest_in(tree, folder).optional_dependencies.clone();
    for package in names.iter().filter_map(|name| resolve(tree, folder, name)) {
        optional.extend(manifest_in(tree, &package).optional_dependencies.clone());
    }
    let required = names.difference(&optional);
    required
        .filter_map(|name| resolve(tree, folder, name))
        .collect()
}
