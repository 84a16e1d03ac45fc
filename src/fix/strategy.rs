//! The ways to go about a fix, and which edits each makes of a rule's remedy.

use indexmap::IndexSet;

use super::{Edit, propose};
use crate::base::paths;
use crate::model::{Target, TargetKind};
use crate::rules::{FindingBuilder, Group, Reach, Remedy};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// The one obvious change, for remedies that have one.
    Direct,
    /// A search path entry, which keeps the tag that the file has.
    SearchPath,
    /// The same as an RPATH, which is inherited and outranks LD_LIBRARY_PATH.
    Rpath,
    /// Loads the library before it is asked for.
    Preload,
    /// Lists the library's folder in `ld.so.cache`.
    Ldconfig,
    /// Links the library into a folder that is searched.
    Symlink,
    /// Takes a folder out of LD_LIBRARY_PATH.
    Environment,
}

impl Strategy {
    /// The strategies for a finding. What the owner of the thing under review can do comes first.
    pub fn in_order(target: &Target, group: &Group) -> &'static [Self] {
        let mut remedies = group.parts.iter().map(|part| &part.remedy);
        if remedies.any(|remedy| matches!(remedy, Some(Remedy::Unshadow { .. }))) {
            return &[Self::Environment, Self::Rpath];
        }
        if group
            .parts
            .iter()
            .all(|part| target.is_reviewed(&part.path))
        {
            return &[
                Self::Direct,
                Self::SearchPath,
                Self::Rpath,
                Self::Preload,
                Self::Ldconfig,
                Self::Symlink,
            ];
        }
        &[
            Self::Direct,
            Self::Preload,
            Self::SearchPath,
            Self::Rpath,
            Self::Symlink,
        ]
    }

    /// Whether more edits of the kind may follow for what the first ones bring to light.
    pub fn has_follow_ups(self) -> bool {
        matches!(
            self,
            Self::SearchPath | Self::Rpath | Self::Preload | Self::Ldconfig
        )
    }

    /// The edits for every symptom of a finding; `None` where this strategy has none for one of them.
    pub fn edits(self, target: &Target, parts: &[FindingBuilder]) -> Option<Vec<Edit>> {
        let mut edits = IndexSet::new();
        for part in parts {
            edits.extend(self.for_remedy(target, part.remedy.as_ref()?)?);
        }
        if !edits.iter().all(|edit| is_allowed(target, edit)) {
            return None;
        }
        Some(edits.into_iter().collect())
    }

    fn for_remedy(self, target: &Target, remedy: &Remedy) -> Option<Vec<Edit>> {
        let edit = match (self, remedy) {
            (Self::Direct, _) => return direct_edits(target, remedy),
            (Self::SearchPath, Remedy::Reach(reach)) => propose::search_path(target, reach)?,
            (Self::Rpath, Remedy::Reach(reach)) => propose::rpath(target, reach)?,
            (Self::Rpath, Remedy::Unshadow { asker, .. }) => Edit::SearchPath {
                file: asker.clone()?,
                entry: None,
                force_rpath: true,
            },
            (Self::Preload, Remedy::Reach(reach)) => return propose::preload(target, reach),
            (Self::Preload, Remedy::TlsRoom { file, .. }) => propose::ld_preload(file)?,
            (Self::Ldconfig, Remedy::Reach(reach)) => {
                propose::cache_folder(target, paths::parent(&reach.file))?
            }
            (Self::Symlink, Remedy::Reach(reach)) => {
                let path = paths::join(reach.searched.as_ref()?, &reach.name);
                propose::link(target, &path, &reach.file)?
            }
            (Self::Environment, Remedy::Unshadow { folder, .. }) => {
                propose::unlist_folder(target, folder)?
            }
            _ => return None,
        };
        Some(vec![edit])
    }
}

fn direct_edits(target: &Target, remedy: &Remedy) -> Option<Vec<Edit>> {
    let edit = match remedy {
        Remedy::Reach(reach) => return import_provider(target, reach),
        Remedy::Import {
            module,
            source,
            file,
        } => return propose::import_first(target, module, source, file),
        // A wheel cannot hold links.
        Remedy::Name { path, file } if target.kind == TargetKind::Wheels => Edit::Copy {
            from: target.tree.real_path(file)?,
            to: path.clone(),
        },
        Remedy::Name { path, file } => propose::link(target, path, file)?,
        Remedy::Remove { file } => propose::set_aside(target, file)?,
        Remedy::Permit { path } => return propose::permit(target, path),
        Remedy::TlsRoom { bytes, .. } => propose::more_static_tls(target, *bytes)?,
        Remedy::Ldconfig => Edit::Ldconfig { listing: None },
        Remedy::Require { user, file } => propose::require(target, user, file)?,
        Remedy::Unshadow { .. } | Remedy::Retag { .. } | Remedy::Bound { .. } => return None,
    };
    Some(vec![edit])
}

/// Imports the module that is known to load the library, or else the package that holds it.
fn import_provider(target: &Target, reach: &Reach) -> Option<Vec<Edit>> {
    let source = reach.source.as_ref()?;
    let module = match &reach.module {
        Some(module) => module.clone(),
        None => other_package_holding(target, source, &reach.file)?,
    };
    propose::import_first(target, &module, source, &reach.file)
}

/// The Python package that holds `file`, if that is not the one of `source`.
fn other_package_holding(target: &Target, source: &str, file: &str) -> Option<String> {
    let mut pythons = target.pythons.iter();
    let python = pythons.find(|python| python.site_of(source).is_some())?;
    if target.same_owner(source, file) {
        return None;
    }
    python.import_root(&target.tree, python.site_of(file)?, file)
}

/// What lies outside the target, such as an environment's machine, is not its owner's to change.
fn is_allowed(target: &Target, edit: &Edit) -> bool {
    let is_inside = |path| paths::below(path, &target.scope.root).is_some();
    match edit {
        Edit::SearchPath { file, .. } => !is_checksummed(target, file) && is_inside(file),
        Edit::SetAside { file } | Edit::Prepend { file, .. } => is_inside(file),
        Edit::Permit { path } => is_inside(path),
        Edit::Symlink { link, .. } => is_inside(link),
        Edit::Copy { to, .. } => is_inside(to),
        Edit::Ldconfig { .. } => matches!(target.kind, TargetKind::Image | TargetKind::RootFs),
        Edit::Require { .. } | Edit::LibraryPath { .. } | Edit::Variable { .. } => true,
    }
}

/// Whether the file's host verifies a checksum of it, and so would refuse it once it is patched.
fn is_checksummed(target: &Target, file: &str) -> bool {
    let Some(elf) = target.tree.file(file).and_then(|file| file.elf()) else {
        return false;
    };
    let mut hosts = target.catalog.hosts.iter();
    hosts.any(|host| host.checksums && host.loads(file, elf))
}
