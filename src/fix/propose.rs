//! The edits that might mend a finding. Whether they do is for the simulator to say.

use super::edit::{self, Edit};
use crate::base::paths;
use crate::elf::{Libc, SearchTag};
use crate::loader::{FIRST_WITH_TLS_TUNABLES, OPTIONAL_TLS, USUAL_OPTIONAL_TLS, is_linker_script};
use crate::model::{Manager, Target, TargetKind};
use crate::rules::{FindingBuilder, Group, Reach, Remedy};
use crate::tree::READ;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// The one obvious change, for remedies that have one.
    Direct,
    /// A search path entry, which keeps the tag that the file has.
    SearchPath,
    /// The same as an RPATH, which is inherited and outranks LD_LIBRARY_PATH.
    Rpath,
    Preload,
    Ldconfig,
    Symlink,
    Environment,
}

impl Strategy {
    /// What the owner of the thing under review can do comes first.
    pub fn in_order(target: &Target, group: &Group) -> Vec<Self> {
        let is_own = group
            .parts
            .iter()
            .all(|part| target.is_reviewed(&part.path));
        match (
            is_own,
            group
                .parts
                .iter()
                .any(|part| matches!(part.remedy, Some(Remedy::Unshadow { .. }))),
        ) {
            (_, true) => vec![Self::Environment, Self::Rpath],
            (true, _) => {
                vec![
                    Self::Direct,
                    Self::SearchPath,
                    Self::Rpath,
                    Self::Preload,
                    Self::Ldconfig,
                    Self::Symlink,
                ]
            }
            (false, _) => vec![
                Self::Direct,
                Self::Preload,
                Self::SearchPath,
                Self::Rpath,
                Self::Symlink,
            ],
        }
    }

    /// Whether more edits of the kind may follow for what the first ones bring to light.
    pub fn may_go_on(self) -> bool {
        matches!(
            self,
            Self::SearchPath | Self::Rpath | Self::Preload | Self::Ldconfig
        )
    }

    /// The edits for every symptom of a finding; `None` where this strategy has none for one of them.
    pub fn edits(self, target: &Target, parts: &[FindingBuilder]) -> Option<Vec<Edit>> {
        let mut all = Vec::new();
        for part in parts {
            edit::add_new(&mut all, self.for_remedy(target, part.remedy.as_ref()?)?);
        }
        // What lies outside the target, such as an environment's machine, is not its owner's to change.
        let is_inside = |edit: &Edit| match edit {
            Edit::SearchPath { file, .. } if is_checksummed(target, file) => false,
            Edit::SearchPath { file, .. }
            | Edit::SetAside { file }
            | Edit::Permit { path: file }
            | Edit::Prepend { file, .. } => paths::below(file, &target.scope.root).is_some(),
            Edit::Symlink { link: path, .. } | Edit::Copy { to: path, .. } => {
                paths::below(path, &target.scope.root).is_some()
            }
            Edit::Ldconfig { .. } => matches!(target.kind, TargetKind::Image | TargetKind::RootFs),
            Edit::Require { .. } | Edit::LibraryPath { .. } | Edit::Variable { .. } => true,
        };
        all.iter().all(is_inside).then_some(all)
    }

    fn for_remedy(self, target: &Target, remedy: &Remedy) -> Option<Vec<Edit>> {
        let edit = match (self, remedy) {
            (Self::SearchPath | Self::Rpath, Remedy::Reach(reach)) => {
                search_path(target, reach, self == Self::Rpath)?
            }
            (Self::Preload, Remedy::Reach(reach)) => return preload(target, reach),
            (Self::Ldconfig, Remedy::Reach(reach)) => ldconfig(target, paths::parent(&reach.file))?,
            (Self::Symlink, Remedy::Reach(reach)) => link(
                target,
                &paths::join(reach.searched.as_ref()?, &reach.name),
                &reach.file,
            )?,
            (
                Self::Direct,
                Remedy::Reach(Reach {
                    module,
                    source: Some(source),
                    file,
                    ..
                }),
            ) => {
                return import_first(
                    target,
                    &module
                        .clone()
                        .or_else(|| package_of(target, source, file))?,
                    source,
                    file,
                );
            }
            (
                Self::Direct,
                Remedy::Import {
                    module,
                    source,
                    file,
                },
            ) => {
                return import_first(target, module, source, file);
            }
            (Self::Direct, Remedy::Name { path, file }) if target.kind == TargetKind::Wheels => {
                Edit::Copy {
                    from: target.tree.real_path(file)?,
                    to: path.clone(),
                }
            }
            (Self::Direct, Remedy::Name { path, file }) => link(target, path, file)?,
            (Self::Direct, Remedy::Remove { file }) if !serves_the_linker(target, file) => {
                Edit::SetAside { file: file.clone() }
            }
            (Self::Direct, Remedy::Permit { path }) => return permit(target, path),
            (Self::Direct, Remedy::TlsRoom { bytes, .. }) => {
                target
                    .loaders()
                    .usual_system(None)?
                    .release
                    .filter(|release| *release >= FIRST_WITH_TLS_TUNABLES)?;
                let room = target
                    .variables
                    .tunable(OPTIONAL_TLS)
                    .unwrap_or(USUAL_OPTIONAL_TLS)
                    .saturating_add(*bytes)
                    .checked_next_power_of_two()?;
                Edit::Variable {
                    name: "GLIBC_TUNABLES",
                    item: format!("{OPTIONAL_TLS}={room}"),
                }
            }
            (Self::Preload, Remedy::TlsRoom { file, .. }) if !file.contains([':', ' ']) => {
                Edit::Variable {
                    name: "LD_PRELOAD",
                    item: file.clone(),
                }
            }
            (Self::Direct, Remedy::Ldconfig) => Edit::Ldconfig { listing: None },
            (Self::Direct, Remedy::Require { user, file }) => require(target, user, file)?,
            (
                Self::Rpath,
                Remedy::Unshadow {
                    asker: Some(file), ..
                },
            ) => Edit::SearchPath {
                file: file.clone(),
                entry: None,
                force_rpath: true,
            },
            (Self::Environment, Remedy::Unshadow { folder, .. }) => {
                let mut entries = target.stated_library_path().into_iter();
                let entry = entries.find(|entry| {
                    target.tree.real_path(&target.absolute(entry)) == target.tree.real_path(folder)
                })?;
                Edit::LibraryPath {
                    without: entry.to_owned(),
                }
            }
            _ => return None,
        };
        Some(vec![edit])
    }
}

fn is_checksummed(target: &Target, file: &str) -> bool {
    let elf = target.tree.file(file).and_then(|file| file.elf());
    elf.is_some_and(|elf| {
        target
            .catalog
            .hosts
            .iter()
            .any(|host| host.checksums && host.loads(file, elf))
    })
}

/// The loader fails on a linker script, but compilers need it, and they are not simulated.
fn serves_the_linker(target: &Target, path: &str) -> bool {
    target
        .tree
        .file(path)
        .and_then(|file| file.data())
        .is_some_and(is_linker_script)
}

/// Opens all that is in the user's way to `path`, or else `path` itself.
fn permit(target: &Target, path: &str) -> Option<Vec<Edit>> {
    let (mut edited, mut edits) = (target.edit(), Vec::new());
    while let Some(obstacle) = target
        .startup
        .user
        .as_ref()
        .and_then(|user| edited.target().tree.obstacle(user, path, READ))
    {
        edited.permit(&obstacle)?;
        edits.push(Edit::Permit { path: obstacle });
    }
    edits.extend(
        edits
            .is_empty()
            .then(|| target.tree.real_path(path))
            .flatten()
            .map(|path| Edit::Permit { path }),
    );
    Some(edits)
}

/// A way from a wheel's scripts or data into site-packages names one Python's folder.
fn suits_every_python(target: &Target, file: &str, way: &str) -> bool {
    let tags = target
        .package_of(file)
        .and_then(|package| package.tags.as_ref());
    let own_folder = target
        .scope
        .site
        .as_deref()
        .map(|site| paths::file_name(paths::parent(site)));
    tags.is_none_or(|tags| tags.exact_python().is_some())
        || paths::components(way).all(|part| Some(part) != own_folder)
}

fn search_path(target: &Target, reach: &Reach, as_rpath: bool) -> Option<Edit> {
    let has_rpath = matches!(
        target.tree.file(&reach.asker)?.elf()?.search_path(),
        Some((SearchTag::Rpath, _))
    );
    let way = paths::relative(
        &target.tree.real_path(&reach.origin)?,
        paths::parent(&reach.file),
    );
    let is_possible = paths::file_name(&reach.file) == reach.name
        && !way.contains([':', '$', '\n'])
        && !(as_rpath && has_rpath)
        && suits_every_python(target, &reach.asker, &way);
    let entry = if way.is_empty() {
        "$ORIGIN".to_owned()
    } else {
        format!("$ORIGIN/{way}")
    };
    is_possible.then(|| Edit::SearchPath {
        file: reach.asker.clone(),
        entry: Some(entry),
        force_rpath: as_rpath || has_rpath,
    })
}

/// `imported` are the modules whose names the line binds.
fn prepend(target: &Target, source: &str, line: String, imported: &[&str]) -> Option<Edit> {
    if !target.is_reviewed(source)
        || imported
            .iter()
            .any(|module| hides_a_submodule(target, source, module))
    {
        return None;
    }
    let after_line = target.tree.file(source)?.script()?.preamble_lines()?;
    Some(Edit::Prepend {
        file: target.tree.real_path(source)?,
        after_line,
        line,
    })
}

/// Once a package has an attribute `os`, `from . import os` gives that in place of the package's own module.
fn hides_a_submodule(target: &Target, source: &str, module: &str) -> bool {
    let name = module.split('.').next().unwrap_or(module);
    let folder = paths::parent(source);
    let has_submodule = !target.tree.names_of(folder, name).is_empty()
        || target.tree.is_folder(&paths::join(folder, name));
    paths::file_name(source) == "__init__.py" && has_submodule
}

fn import_first(target: &Target, module: &str, source: &str, file: &str) -> Option<Vec<Edit>> {
    Some(
        [prepend(
            target,
            source,
            format!("import {module}"),
            &[module],
        )?]
        .into_iter()
        .chain(require(target, source, file))
        .collect(),
    )
}

/// The Python package that holds `file`, if that is not the one of `source`.
fn package_of(target: &Target, source: &str, file: &str) -> Option<String> {
    let python = target
        .pythons
        .iter()
        .find(|python| python.site_of(source).is_some() && !target.same_owner(source, file))?;
    python.import_root(&target.tree, python.site_of(file)?, file)
}

fn preload(target: &Target, reach: &Reach) -> Option<Vec<Edit>> {
    let source = reach.source.as_ref()?;
    let way = paths::relative(paths::parent(&target.tree.real_path(source)?), &reach.file);
    let is_plain = way
        .chars()
        .all(|c| matches!(c, ' '..='~') && c != '"' && c != '\\')
        && suits_every_python(target, source, &way);
    let line = is_plain.then(|| {
        format!(
            "import ctypes, os; ctypes.CDLL(os.path.join(os.path.dirname(__file__), \"{way}\"))"
        )
    })?;
    Some(
        [prepend(target, source, line, &["ctypes", "os"])?]
            .into_iter()
            .chain(require(target, source, &reach.file))
            .collect(),
    )
}

/// Makes the wheel that holds `user` require the one that holds `file`, unless it does.
fn require(target: &Target, user: &str, file: &str) -> Option<Edit> {
    let wheel_of = |path| {
        target
            .owner(path)
            .filter(|package| package.manager == Manager::Pip)
    };
    let (user, provider) = (wheel_of(user)?, wheel_of(file)?);
    let is_new = !target
        .requirements()
        .closure(user, true)
        .contains(&provider.name);
    is_new.then(|| Edit::Require {
        package: user.name.clone(),
        metadata: user.metadata.clone(),
        requirement: provider.name.clone(),
    })
}

fn ldconfig(target: &Target, folder: &str) -> Option<Edit> {
    // Without ld.so.conf nothing would read the listing, and making its folders would have every process run again.
    let system = target.loaders().usual_system(Some(Libc::Glibc))?;
    target.tree.file(&paths::join(
        paths::parent(&system.cache_path),
        "ld.so.conf",
    ))?;
    let conf = target
        .tree
        .as_real_as_possible("/etc/ld.so.conf.d/layoutlint.conf");
    (!folder.contains(['\n', '#', '=', '\\'])).then(|| Edit::Ldconfig {
        listing: Some((conf, folder.to_owned())),
    })
}

/// A link may take the place of a dead link or of a file that is no library, never of a folder, a binary or a
/// linker script.
fn link(target: &Target, path: &str, file: &str) -> Option<Edit> {
    let folder = target.tree.real_path(paths::parent(path))?;
    let is_free = target
        .tree
        .node(path)
        .is_none_or(|node| node.file().is_some_and(|file| file.data().is_some()))
        && !serves_the_linker(target, path);
    is_free.then(|| Edit::Symlink {
        link: paths::join(&folder, paths::file_name(path)),
        target: paths::relative(&folder, file),
    })
}
