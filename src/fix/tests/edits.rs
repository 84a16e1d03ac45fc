//! Edits that no finding asks for, and the layout that any edits leave behind.

use fastrand::Rng;

use super::layout::{Layout, PACKAGES, SITE, any_name, one_in, pick};
use crate::base::paths;
use crate::fix::Edit;
use crate::model::{LIBRARY_PATH, Target};

/// How many variants `Edit` has.
pub const KINDS: usize = 8;

pub fn arbitrary(rng: &mut Rng, layout: &Layout) -> Option<Edit> {
    let binaries = layout.paths().into_iter();
    let binary = pick(rng, binaries.filter(|path| layout.is_elf(path)))?;
    let library = pick(rng, layout.libraries())?;
    let place = if one_in(rng, 3) {
        pick(rng, layout.libraries())?
    } else {
        paths::join(&layout.any_folder(rng), any_name(rng))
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
        2 if !layout.is_elf(&library) => return None,
        2 => Edit::Copy {
            from: library,
            to: place,
        },
        3 => Edit::SetAside { file: library },
        4 if rng.bool() => Edit::Ldconfig {
            listing: Some(("/etc/ld.so.conf.d/more.conf".into(), layout.any_folder(rng))),
        },
        4 => Edit::Ldconfig { listing: None },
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
                Edit::Copy { from, to } => next.record_copy(from, to),
                _ => {}
            }
        }
        if let Some(system) = edited.loaders().usual_system(None)
            && edited.machine.promise.is_none()
        {
            next.cache(system.cache.paths());
        }
        next
    }

    fn is_elf(&self, path: &str) -> bool {
        let file = self.tree.entry(path).and_then(|found| found.node.file());
        file.is_some_and(|file| file.elf().is_some())
    }

    /// The copy belongs to the original's package, unless a package lists its path already.
    fn record_copy(&mut self, from: &str, to: &str) {
        if let Some(record) = self.record_that_lists(from)
            && self.record_that_lists(to).is_none()
        {
            self.append(&record, &record_line(to));
        }
    }

    fn record_that_lists(&self, path: &str) -> Option<String> {
        let wanted = record_line(path);
        let records = PACKAGES.map(|name| format!("{SITE}/{name}-1.0.dist-info/RECORD"));
        records.into_iter().find(|record| {
            let text = self.tree.text(record).unwrap();
            text.lines().any(|line| line == wanted)
        })
    }
}

fn record_line(path: &str) -> String {
    format!("{},,", paths::relative(SITE, path))
}
