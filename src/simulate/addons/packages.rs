//! Which files are builds of one addon, and whether the command depends on it.

use std::collections::BTreeMap;

use super::gems::UsedGems;
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::{AddonKind, AddonLayout};
use crate::interpret::shell::UNKNOWN;
use crate::model::Target;
use crate::model::npm::{NpmNeeds, NpmPackage, platform_family};
use crate::simulate::entry::Purpose;
use crate::simulate::runtime_launch::RuntimeLaunch;

/// Files of which one must fit.
pub struct Builds {
    pub paths: Vec<Name>,
    pub purpose: Purpose,
    /// Its package needs a build wherever it runs, and not only on the systems that it has one for.
    pub is_for_every_system: bool,
}

struct Membership {
    /// The same for all builds of one addon.
    key: String,
    is_needed: bool,
    is_optional: bool,
    is_for_every_system: bool,
}

/// What the command runs.
enum User {
    Node(Application),
    Ruby(UsedGems),
}

pub fn group(
    target: &Target,
    kind: &AddonKind,
    launched: Option<&RuntimeLaunch>,
    files: &[Name],
) -> Vec<Builds> {
    if files.is_empty() {
        return Vec::new();
    }
    let user = match kind.layout {
        AddonLayout::Npm => User::Node(Application::of(target, kind, launched)),
        AddonLayout::Gems => User::Ruby(UsedGems::of(target, launched)),
    };
    let mut groups = BTreeMap::<String, Builds>::new();
    for path in files {
        let member = match &user {
            User::Node(application) => application.membership(target, kind, path),
            User::Ruby(used) => in_gem(path, used),
        };
        let builds = groups.entry(member.key).or_insert(Builds {
            paths: Vec::new(),
            purpose: Purpose::UnusedLibrary,
            is_for_every_system: false,
        });
        builds.paths.push(path.clone());
        builds.is_for_every_system |= member.is_for_every_system;
        if member.is_optional {
            builds.purpose = Purpose::WithoutHost;
        } else if member.is_needed && !may_be_replaced(target, launched, path) {
            builds.purpose = Purpose::EntryPoint;
        }
    }
    groups.into_values().collect()
}

/// As by a volume, or by an `npm rebuild` earlier in the command.
fn may_be_replaced(target: &Target, launched: Option<&RuntimeLaunch>, path: &str) -> bool {
    launched.is_some_and(|runtime| runtime.launch.may_follow_installer)
        || paths::is_within(path, &target.startup.volumes)
}

/// Any other script is the application itself, wherever it is started.
fn is_runner(kind: &AddonKind, script: &str) -> bool {
    NpmPackage::holding(script).is_some() || kind.runners.matches(paths::file_name(script))
}

/// A gem has copies of its extension where it was built, and builds for each Ruby, all under one file name.
fn in_gem(path: &str, used: &UsedGems) -> Membership {
    let mut folders = paths::components(paths::parent(path)).rev();
    let gem = folders.find_map(name_before_version).unwrap_or_default();
    Membership {
        key: format!("{gem}/{}", paths::file_name(path)),
        is_needed: used.includes(gem, path),
        is_optional: false,
        is_for_every_system: true,
    }
}

/// `pg` for `pg-1.5.4-x86_64-linux`.
fn name_before_version(folder: &str) -> Option<&str> {
    let mut dashes = folder.match_indices('-').map(|(at, _)| at);
    let at = dashes.find(|at| folder[at + 1..].starts_with(|c: char| c.is_ascii_digit()))?;
    Some(&folder[..at])
}

/// The JavaScript that the command runs.
struct Application {
    /// Where its own code lies. The working folder counts, since `npm start` and its kin run what is there.
    folders: Vec<String>,
    needs: NpmNeeds,
}

impl Application {
    fn of(target: &Target, kind: &AddonKind, launched: Option<&RuntimeLaunch>) -> Self {
        let mut folders = Vec::new();
        if let Some(runtime) = launched {
            let main = runtime.main_path(target);
            if main.as_ref().is_none_or(|main| is_runner(kind, main)) {
                folders.extend(target.tree.real_path(&runtime.launch.folder));
            }
            match main {
                Some(main) if target.tree.is_folder(&main) => folders.push(main),
                Some(main) => folders.push(paths::parent(&main).to_owned()),
                None => {}
            }
        }
        folders.retain(|folder| !folder.contains(UNKNOWN));
        let needs = NpmNeeds::of(&target.tree, &folders, &kind.systems);
        Self { folders, needs }
    }

    /// All addons of a package count as builds of one, since their names differ in too many ways to be told apart.
    fn membership(&self, target: &Target, kind: &AddonKind, path: &str) -> Membership {
        let is_built = kind.built.matches(path);
        let Some(package) = NpmPackage::holding(path) else {
            let home = self.home_of(target, path);
            let is_own = self.folders.iter().any(|folder| folder == home);
            return Membership {
                key: home.to_owned(),
                // A bundler copies optional addons too, so only one that was built here is surely needed.
                is_needed: is_built && (is_own || self.needs.served.contains_key(home)),
                is_optional: false,
                is_for_every_system: is_built,
            };
        };
        let served = self.needs.served.get(package.folder);
        let family = platform_family(package.name, &kind.systems);
        let is_build_of_other = served.is_some_and(|folder| folder != package.folder);
        let served_file = served.map(|folder| paths::join(folder, "package.json"));
        let user = served_file.as_deref().and_then(NpmPackage::holding);
        let key = match (served, family) {
            (Some(folder), _) if is_build_of_other => folder,
            (_, Some(family)) => family,
            _ => package.folder,
        };
        Membership {
            key: key.to_owned(),
            is_needed: served.is_some(),
            is_optional: kind.optional.matches(family.unwrap_or(package.name))
                || user.is_some_and(|user| kind.optional.matches(user.name)),
            is_for_every_system: is_built || is_build_of_other,
        }
    }

    /// For a file outside `node_modules`: the nearest folder that is a package or the application's.
    fn home_of<'p>(&self, target: &Target, path: &'p str) -> &'p str {
        let mut folder = paths::parent(path);
        while folder.len() > 1 {
            let has_manifest = target
                .tree
                .file(&paths::join(folder, "package.json"))
                .is_some();
            if has_manifest || self.folders.iter().any(|own| own == folder) {
                return folder;
            }
            folder = paths::parent(folder);
        }
        paths::parent(paths::parent(path))
    }
}
