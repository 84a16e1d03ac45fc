//! Edits that no finding asks for, and the layout that any edits leave behind.

use fastrand::Rng;

use super::layout::{Layout, PACKAGES, SITE, any_name, one_in, pick};
use crate::base::paths;
use crate::fix::Edit;
use crate::model::{LIBRARY_PATH, Target};

/// How many variants `Edit` has.
pub const KINDS: usize = 8;

pub fn arbitrary(rng: &mut Rng, layout: &Layout) -> Option<Edit> {
    let is_elf = |path: &String| {
        layout
            .tree
            .entry(path)
            .is_some_and(|own| own.node.file().and_then(|f| f.elf()).is_some())
    };
    let binary = pick(rng, layout.paths().into_iter().filter(is_elf))?;
    let library = pick(rng, layout.libraries())?;
    let place = match one_in(rng, 3) {
        true => pick(rng, layout.libraries())?,
        false => paths::join(&layout.any_folder(rng), any_name(rng)),
    };
    let package = pick(rng, PACKAGES)?;
    Some(match rng.usize(..KINDS) {
        0 => {
            let wanted = pick(rng, &layout.tree.file(&binary)?.elf()?.needed);
            let entry = wanted.map(|name| layout.search_entry(rng, paths::parent(&binary), name));
            Edit::SearchPath {
                file: binary,
                entry,
                force_rpath: rng.bool(),
            }
        }
        1 => Edit::Symlink {
            target: paths::relative(paths::parent(&place), &library),
            link: place,
        },
        2 => Edit::Copy {
            from: Some(library).filter(is_elf)?,
            to: place,
        },
        3 => Edit::SetAside { file: library },
        4 => {
            let listing = rng.bool().then(|| {
                (
                    "/etc/ld.so.conf.d/more.conf".to_owned(),
                    layout.any_folder(rng),
                )
            });
            Edit::Ldconfig { listing }
        }
        5 => {
            let folder = format!("{SITE}/{package}");
            Edit::Prepend {
                file: format!("{folder}/__init__.py"),
                after_line: 0,
                line: layout.any_line(rng, &folder),
            }
        }
        6 => Edit::Require {
            package: package.to_owned(),
            metadata: format!("{SITE}/{package}-1.0.dist-info/METADATA"),
            requirement: pick(rng, PACKAGES)?.to_owned(),
        },
        _ => Edit::LibraryPath {
            without: pick(rng, layout.env.get(LIBRARY_PATH)?.split(':'))?.to_owned(),
        },
    })
}

impl Layout {
    /// The files of `edited`, and in them what a what-if keeps only in memory: requirements, owners and the cache.
    pub fn after(&self, edits: &[Edit], edited: &Target) -> Self {
        let mut next = Self {
            kind: self.kind,
            tree: edited.tree.clone(),
            env: edited.variables.all().clone(),
        };
        for path in self
            .paths()
            .iter()
            .filter(|path| path.contains(".dist-info/"))
        {
            next.tree
                .insert(path, self.tree.node(path).unwrap().kind.clone(), 0);
        }
        for edit in edits {
            match edit {
                Edit::Require {
                    metadata,
                    requirement,
                    ..
                } => {
                    next.append(metadata, &format!("Requires-Dist: {requirement}"));
                }
                Edit::Copy { from, to } => {
                    let line = |path| format!("{},,", paths::relative(SITE, path));
                    let lists = |next: &Self, record, path| {
                        next.tree
                            .text(record)
                            .unwrap()
                            .lines()
                            .any(|own| own == line(path))
                    };
                    let records =
                        PACKAGES.map(|name| format!("{SITE}/{name}-1.0.dist-info/RECORD"));
                    let owner = records.iter().find(|record| lists(&next, record, from));
                    if let Some(owner) =
                        owner.filter(|_| !records.iter().any(|record| lists(&next, record, to)))
                    {
                        next.append(owner, &line(to));
                    }
                }
                _ => {}
            }
        }
        if let Some(system) = edited
            .loaders()
            .usual_system(None)
            .filter(|_| edited.machine.promise.is_none())
        {
            next.cache(system.cache.paths());
        }
        next
    }
}
