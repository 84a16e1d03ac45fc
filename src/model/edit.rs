//! The ways in which a what-if may change a target. Each records the facts that it changes.

use std::sync::Arc;

use super::{Binaries, Target, TargetKind};
use crate::base::footprint::{ChangedFacts, Fact};
use crate::base::paths;
use crate::tree::{self, Content, File};

/// An edited copy of a target.
pub struct Edited {
    pub(super) target: Target,
    pub(super) changes: ChangedFacts,
    /// The paths that were written to.
    files: Vec<String>,
}

impl Target {
    pub fn edit(&self) -> Edited {
        Edited {
            target: self.clone(),
            changes: ChangedFacts::default(),
            files: Vec::new(),
        }
    }
}

impl Edited {
    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn files(&self) -> &[String] {
        &self.files
    }

    pub fn finish(self) -> (Target, ChangedFacts) {
        (self.target, self.changes)
    }

    /// An empty value unsets it.
    pub fn set_variable(&mut self, name: &str, value: String) {
        self.changes.add(Fact::Variable(name));
        if name == "PYTHONPATH" {
            let target = &self.target;
            let folders = value
                .split(':')
                .filter_map(|folder| target.tree.real_path(&target.absolute(folder)));
            let folders: Vec<String> = folders.filter(|_| !value.is_empty()).collect();
            for python in Arc::make_mut(&mut self.target.pythons) {
                python.sites.retain(|site| !folders.contains(site));
                python.sites.splice(..0, folders.clone());
            }
        }
        self.target.variables.set(name.to_owned(), value);
    }

    /// What `chmod a+rx` does to the real `path`.
    pub fn permit(&mut self, path: &str) -> Option<()> {
        let node = self.target.tree.node(path)?.clone();
        if let Some(file) = node.file() {
            self.put(
                path,
                Some(tree::NodeKind::File(File::new(
                    file.size,
                    file.mode | 0o555,
                    file.content().clone(),
                ))),
            )?;
        }
        self.changes.add(Fact::Name(paths::file_name(path)));
        self.target.tree.set_access(
            path,
            tree::Access {
                mode: node.access.mode | 0o555,
                ..node.access
            },
        )
    }

    /// Gives the file at the real `path` other bytes. Other hard links keep the old ones, as they do after patchelf.
    pub fn rewrite(&mut self, path: &str, content: Content) -> Option<()> {
        let found = self.target.tree.entry(path)?;
        let (old, layer, access) = (
            found.node.file()?.clone(),
            found.node.layer,
            found.node.access,
        );
        let new = File::new(old.size, old.mode, content);
        self.changes.add(old.content_fact());
        self.target
            .tree
            .insert(path, tree::NodeKind::File(new.clone()), layer);
        self.target.tree.set_access(path, access);
        self.target.loader_state.systems.forget();
        self.files.push(path.to_owned());
        match (old.elf(), new.elf()) {
            (None, None) => Some(()),
            (Some(_), Some(elf)) if !self.target.binaries.is_hard_linked(path) => {
                Arc::make_mut(&mut self.target.binaries).replace(path, elf.clone());
                Some(())
            }
            _ => self.find_binaries(),
        }
    }

    /// Puts `kind` at `path`, or with `None` removes what is there. Only the last part of the path may be a link.
    pub fn put(&mut self, path: &str, kind: Option<tree::NodeKind>) -> Option<()> {
        let tree = &mut self.target.tree;
        let mut new = path;
        loop {
            self.changes.add(Fact::Name(paths::file_name(new)));
            new = paths::parent(new);
            self.changes.add(Fact::Listing(new));
            if new.len() <= 1 || tree.is_folder(new) {
                break;
            }
        }
        let old = tree.entry(path).map(|found| found.node.clone());
        match &kind {
            Some(kind) => {
                drop(tree.insert(path, kind.clone(), old.as_ref().map_or(0, |old| old.layer)))
            }
            None => tree.remove(path)?,
        }
        self.target.loader_state.systems.forget();
        self.files.push(path.to_owned());
        let kinds = old.iter().map(|old| &old.kind).chain(&kind);
        let binaries: Vec<_> = kinds
            .filter_map(|kind| {
                if let tree::NodeKind::File(file) = kind {
                    file.elf()
                } else {
                    None
                }
            })
            .collect();
        binaries
            .iter()
            .flat_map(|elf| &elf.soname)
            .for_each(|soname| self.changes.add(Fact::Name(soname)));
        if !binaries.is_empty() {
            return self.find_binaries();
        }
        if paths::below(path, self.surveyed()).is_some() {
            Arc::make_mut(&mut self.target.binaries)
                .set_link(path, matches!(kind, Some(tree::NodeKind::Link(_))));
        }
        Some(())
    }

    /// Makes `copy` belong to the package of `original`, unless a package lists that path already.
    pub fn share_owner(&mut self, original: &str, copy: &str) {
        if self.target.owner(copy).is_none() {
            Arc::make_mut(&mut self.target.packages).share_owner(original, copy);
        }
    }

    /// Adds a requirement to the package with this METADATA.
    pub fn require(&mut self, metadata: &str, requirement: &str) -> Option<()> {
        let mut packages = Arc::make_mut(&mut self.target.packages).all.iter_mut();
        let package = Arc::make_mut(packages.find(|package| package.metadata == metadata)?);
        package.requires.push(requirement.to_owned());
        self.changes.add(Fact::Requirements(&package.name));
        if let Ok(required) = requirement.parse::<pep508_rs::Requirement>() {
            self.changes.add(Fact::Dependents(required.name.as_ref()));
        }
        Some(())
    }

    /// The folder whose binaries the target lists.
    fn surveyed(&self) -> &str {
        if self.target.kind == TargetKind::Environment {
            &self.target.scope.root
        } else {
            "/"
        }
    }

    fn find_binaries(&mut self) -> Option<()> {
        self.changes.add(Fact::Binaries);
        self.target.binaries = Arc::new(Binaries::find(&self.target.tree, self.surveyed()).ok()?);
        Some(())
    }
}
