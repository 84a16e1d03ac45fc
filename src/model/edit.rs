//! The ways in which a what-if may change a target. Each records the facts that it changes.

use std::sync::Arc;

use super::{Binaries, Target, TargetKind};
use crate::base::footprint::{ChangedFacts, Fact};
use crate::base::paths;
use crate::elf::Elf;
use crate::tree::{Access, Content, File, NodeKind};

/// An edited copy of a target.
pub struct Edited {
    pub(super) target: Target,
    pub(super) changes: ChangedFacts,
    /// The paths that were written to.
    files: Vec<String>,
    has_new_requirements: bool,
}

impl Target {
    pub fn edit(&self) -> Edited {
        Edited {
            target: self.clone(),
            changes: ChangedFacts::default(),
            files: Vec::new(),
            has_new_requirements: false,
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

    pub fn has_new_requirements(&self) -> bool {
        self.has_new_requirements
    }

    pub fn finish(self) -> (Target, ChangedFacts) {
        (self.target, self.changes)
    }

    /// An empty value unsets it.
    pub fn set_variable(&mut self, name: &str, value: String) {
        self.changes.add(Fact::Variable(name));
        if name == "PYTHONPATH" && !value.is_empty() {
            self.put_first_in_sys_path(&value);
        }
        self.target.variables.set(name.to_owned(), value);
    }

    fn put_first_in_sys_path(&mut self, list: &str) {
        let target = &self.target;
        let folders: Vec<String> = list
            .split(':')
            .filter_map(|folder| target.tree.real_path(&target.absolute(folder)))
            .collect();
        for python in Arc::make_mut(&mut self.target.pythons) {
            python.sites.retain(|site| !folders.contains(site));
            python.sites.splice(..0, folders.clone());
        }
    }

    /// What `chmod a+rx` does to the real `path`.
    pub fn permit(&mut self, path: &str) -> Option<()> {
        const READ_AND_RUN: u16 = 0o555;
        let node = self.target.tree.node(path)?.clone();
        if let Some(file) = node.file() {
            let mode = file.mode | u32::from(READ_AND_RUN);
            let permitted = File::new(file.size, mode, file.content().clone());
            self.put(path, Some(NodeKind::File(permitted)))?;
        }
        self.changes.add(Fact::Name(paths::file_name(path)));
        let access = Access {
            mode: node.access.mode | READ_AND_RUN,
            ..node.access
        };
        self.target.tree.set_access(path, access)
    }

    /// Gives the file at the real `path` other bytes. Other hard links keep the old ones, as they do after patchelf.
    pub fn rewrite(&mut self, path: &str, content: Content) -> Option<()> {
        let tree = &mut self.target.tree;
        let node = tree.entry(path)?.node.clone();
        let old = node.file()?;
        let new = File::new(old.size, old.mode, content);
        tree.insert(path, NodeKind::File(new.clone()), node.layer);
        tree.set_access(path, node.access);
        self.changes.add(old.content_fact());
        self.record_write(path);
        match (old.elf(), new.elf()) {
            (None, None) => Some(()),
            (Some(_), Some(elf)) if self.target.binaries.is_sole_link(path) => {
                Arc::make_mut(&mut self.target.binaries).replace(path, elf.clone());
                Some(())
            }
            _ => self.find_binaries(),
        }
    }

    /// Puts `new` at `path`, or with `None` removes what is there. Only the last part of the path may be a link.
    pub fn put(&mut self, path: &str, new: Option<NodeKind>) -> Option<()> {
        self.record_new_names(path);
        let tree = &mut self.target.tree;
        let old = tree.entry(path).map(|found| found.node.clone());
        if let Some(new) = &new {
            tree.insert(path, new.clone(), old.as_ref().map_or(0, |old| old.layer));
        } else {
            tree.remove(path)?;
        }
        self.record_write(path);

        let old_and_new = old.iter().map(|old| &old.kind).chain(&new);
        let binaries: Vec<&Elf> = old_and_new.filter_map(elf_of).collect();
        for soname in binaries.iter().flat_map(|elf| &elf.soname) {
            self.changes.add(Fact::Name(soname));
        }
        if !binaries.is_empty() {
            return self.find_binaries();
        }
        if paths::below(path, self.surveyed_folder()).is_some() {
            Arc::make_mut(&mut self.target.binaries).set_other_node(path, new.as_ref());
        }
        Some(())
    }

    /// Removes the files at these real paths, and looks for the binaries only once.
    pub fn remove_all<'p>(&mut self, paths: impl IntoIterator<Item = &'p str>) -> Option<()> {
        for path in paths {
            self.record_new_names(path);
            let file = self.target.tree.file(path)?.clone();
            if let Some(soname) = file.elf().and_then(|elf| elf.soname.as_ref()) {
                self.changes.add(Fact::Name(soname));
            }
            self.changes.add(file.content_fact());
            self.target.tree.remove(path)?;
            self.record_write(path);
        }
        self.find_binaries()
    }

    /// Records the name of `path`, and those of the folders that must be made for it.
    fn record_new_names(&mut self, mut path: &str) {
        loop {
            self.changes.add(Fact::Name(paths::file_name(path)));
            path = paths::parent(path);
            self.changes.add(Fact::Listing(path));
            if path.len() <= 1 || self.target.tree.is_folder(path) {
                return;
            }
        }
    }

    fn record_write(&mut self, path: &str) {
        // The file may be one that a loader reads at its start.
        self.target.loader_state.systems.forget();
        self.files.push(path.to_owned());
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
        self.has_new_requirements = true;
        self.changes.add(Fact::Requirements(&package.name));
        if let Ok(required) = requirement.parse::<pep508_rs::Requirement>() {
            self.changes.add(Fact::Dependents(required.name.as_ref()));
        }
        Some(())
    }

    /// The folder whose binaries the target lists.
    fn surveyed_folder(&self) -> &str {
        if self.target.kind == TargetKind::Environment {
            &self.target.scope.root
        } else {
            "/"
        }
    }

    fn find_binaries(&mut self) -> Option<()> {
        self.changes.add(Fact::Binaries);
        let binaries = Binaries::find(&self.target.tree, self.surveyed_folder()).ok()?;
        self.target.binaries = Arc::new(binaries);
        Some(())
    }
}

fn elf_of(node: &NodeKind) -> Option<&Elf> {
    match node {
        NodeKind::File(file) => Some(file.elf()?),
        _ => None,
    }
}
