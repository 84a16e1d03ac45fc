//! The `sys.path` that a Python really builds when it is started.
//!
//! [`Python::sites`] is wider. It has every folder with packages for that release, so that all of them are linted.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::find_pythons::pth_folders;
use super::{Python, Target};
use crate::base::paths;
use crate::tree::{Content, EntryKind, File, NodeKind};

/// How a Python is started.
pub struct PythonLaunch<'a> {
    pub variables: &'a BTreeMap<String, String>,
    pub folder: &'a str,
    /// The letters of its options that take no value.
    pub flags: &'a str,
    /// The script's folder, or the working folder.
    pub first_folder: &'a str,
    /// It is a folder or an archive whose `__main__` is run, and so is searched even with a safe path.
    pub runs_first_folder: bool,
}

impl PythonLaunch<'_> {
    fn has_flag(&self, flag: char) -> bool {
        self.flags.contains([flag, 'I'])
    }

    /// Only a variable that Python itself reads.
    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name).filter(|value| !value.is_empty())?;
        if self.has_flag('E') {
            None
        } else {
            Some(value)
        }
    }

    fn user_base(&self) -> Option<String> {
        if self.has_flag('s') || self.variable("PYTHONNOUSERSITE").is_some() {
            return None;
        }
        if let Some(base) = self
            .variables
            .get("PYTHONUSERBASE")
            .filter(|base| !base.is_empty())
        {
            return Some(paths::join(self.folder, base));
        }
        Some(paths::join(self.variables.get("HOME")?, ".local"))
    }
}

impl Python {
    /// Without the standard library.
    pub fn search_path(&self, target: &Target, launch: &PythonLaunch) -> Vec<String> {
        let mut folders = Vec::new();
        let knows_safe_path = self.version.minor >= 11;
        let is_safe = launch.has_flag('P')
            || (knows_safe_path && launch.variable("PYTHONSAFEPATH").is_some());
        if !is_safe || launch.runs_first_folder {
            folders.push(launch.first_folder.to_owned());
        }
        if let Some(list) = launch.variable("PYTHONPATH") {
            folders.extend(
                list.split(':')
                    .map(|entry| paths::join(launch.folder, entry)),
            );
        }
        if !launch.flags.contains('S') {
            for site in self.site_folders(target, launch) {
                let added = pth_folders(&target.tree, &site);
                folders.push(site);
                folders.extend(
                    added
                        .into_iter()
                        .filter(|folder| target.tree.node(folder).is_some()),
                );
            }
        }
        let mut real: Vec<String> = Vec::new();
        for folder in folders
            .iter()
            .map(|folder| target.tree.as_real_as_possible(folder))
        {
            if !real.contains(&folder) {
                real.push(folder);
            }
        }
        real
    }

    /// Whether PYTHONHOME moves its folders, which is not followed.
    pub fn has_other_home(&self, launch: &PythonLaunch) -> bool {
        launch
            .variable("PYTHONHOME")
            .is_some_and(|home| paths::normalize(home) != self.prefix)
    }

    /// What `site.py` adds.
    fn site_folders(&self, target: &Target, launch: &PythonLaunch) -> Vec<String> {
        let is_venv = target
            .tree
            .file(&paths::join(&self.prefix, "pyvenv.cfg"))
            .is_some();
        let site_py = self
            .standard
            .as_ref()
            .and_then(|folder| target.tree.file(&paths::join(folder, "site.py")));
        let site_source = site_py.and_then(|file| file.script()?.source().ok());
        let mut sites = Vec::new();
        for site in self.sites.iter().filter(|site| site.ends_with("-packages")) {
            let is_searched = if is_venv {
                self.own_sites.contains(site) || self.inherits_sites
            } else {
                self.own_sites.contains(site) && self.searches(site, site_source.as_deref())
            };
            if is_searched {
                sites.push(site.clone());
            }
        }
        if (!is_venv || self.inherits_sites)
            && let Some(base) = launch.user_base()
        {
            let user_site = format!("{base}/lib/python{}/site-packages", self.version);
            let after_venv = if is_venv {
                self.own_sites.len().min(sites.len())
            } else {
                0
            };
            if target.tree.is_folder(&user_site) {
                sites.insert(after_venv, user_site);
            }
        }
        sites
    }

    /// Distributions patch `site.py`, so its text tells which of the folders that pip may have filled it knows.
    fn searches(&self, site: &str, site_source: Option<&str>) -> bool {
        let prefix = paths::parent(paths::parent(paths::parent(site)));
        if prefix != self.prefix && prefix != "/usr/local" {
            return false;
        }
        let Some(source) = site_source else {
            return true;
        };
        let is_debians = source.contains("\"dist-packages\"");
        if is_debians != site.ends_with("/dist-packages") {
            return false;
        }
        is_debians || prefix == self.prefix || source.contains("\"/usr/local\"")
    }
}

impl Target {
    /// Gives every Python this `sys.path`. An archive on it becomes a folder, as it is to an import.
    pub fn set_search_path(&mut self, folders: &[String]) {
        for folder in folders {
            let ends = folder.match_indices('/').skip(1).map(|(end, _)| end);
            for end in ends.chain([folder.len()]) {
                self.unpack_archive(&folder[..end]);
            }
        }
        for python in Arc::make_mut(&mut self.pythons) {
            python.sites = folders.to_vec();
        }
    }

    fn unpack_archive(&mut self, path: &str) {
        let Some(Content::Archive(members)) =
            self.tree.file(path).map(|file| file.content().clone())
        else {
            return;
        };
        self.tree.insert(path, NodeKind::empty_folder(), 0);
        for member in members.iter() {
            if let EntryKind::File {
                size,
                mode,
                content,
            } = &member.kind
            {
                let file = NodeKind::File(File::new(*size, *mode, content.clone()));
                self.tree.insert(&format!("{path}{}", member.path), file, 0);
            }
        }
    }
}
