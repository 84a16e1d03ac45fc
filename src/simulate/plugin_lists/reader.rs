//! Finds the files of a list.

use super::listed::Listed;
use crate::base::paths;
use crate::catalog::PluginList;
use crate::elf::Libc;
use crate::loader::Object;
use crate::model::Target;
use crate::simulate::trace::Role;

/// Reads one kind of list, as one object would.
pub struct ListReader<'a> {
    pub target: &'a Target,
    pub list: &'a PluginList,
    pub object: &'a Object,
}

pub struct ListFile {
    pub path: String,
    pub text: String,
}

impl ListReader<'_> {
    pub fn one_from_each_file(&self, read: fn(&Self, &ListFile) -> Option<Listed>) -> Vec<Listed> {
        self.files()
            .iter()
            .filter_map(|file| read(self, file))
            .collect()
    }

    /// The name and the value of the first of the list's variables that is set.
    pub fn variable(&self) -> Option<(&str, &str)> {
        let mut names = self.list.variables.iter();
        names.find_map(|name| Some((name.as_str(), self.target.variables.get(name)?)))
    }

    /// What `$ORIGIN` stands for: the folder of the library that reads the list, which may be glibc.
    pub fn origin(&self) -> String {
        if self.list.library.is_some() {
            return paths::parent(&self.object.path).to_owned();
        }
        let Some(glibc) = self.target.loaders().usual_system(Some(Libc::Glibc)) else {
            return String::new();
        };
        let mut folders = glibc.default_folders.iter();
        folders
            .find_map(|folder| self.target.tree.real_path(&format!("{folder}/gconv/..")))
            .unwrap_or_default()
    }

    /// The catalog's globs for the list, with `$ORIGIN` and a leading `${VARIABLE}` filled in.
    pub fn patterns(&self) -> Vec<String> {
        let mut patterns = Vec::new();
        for pattern in &self.list.files {
            if let Some(rest) = pattern.strip_prefix("${")
                && let Some((variable, tail)) = rest.split_once('}')
            {
                if let Some(folders) = self.target.variables.get(variable) {
                    patterns.extend(
                        folders
                            .split(':')
                            .map(|folder| self.target.absolute(folder) + tail),
                    );
                }
            } else if pattern.starts_with('$') {
                patterns.push(paths::normalize(
                    &pattern.replace("$ORIGIN", &self.origin()),
                ));
            } else {
                patterns.push(pattern.clone());
            }
        }
        patterns
    }

    /// A variable may name a file, or a folder of them.
    fn pattern_for_stated(&self, path: &str) -> String {
        let path = self.target.absolute(path);
        if self.target.tree.is_folder(&path) {
            path + "/*"
        } else {
            path
        }
    }

    pub fn matching(&self, patterns: &[String]) -> Vec<String> {
        patterns
            .iter()
            .flat_map(|pattern| self.target.tree.glob(pattern))
            .collect()
    }

    /// The files that the list's variable names, or else those at its usual places.
    pub fn files(&self) -> Vec<ListFile> {
        let patterns = match self.variable() {
            Some((_, stated)) => stated
                .split(':')
                .map(|path| self.pattern_for_stated(path))
                .collect(),
            None => self.patterns(),
        };
        let mut files = Vec::new();
        for path in self.matching(&patterns) {
            if let Some(text) = self.target.tree.text(&path) {
                files.push(ListFile { path, text });
            }
        }
        files
    }

    pub fn listed(&self, names: Vec<String>, role: Role, why: String) -> Listed {
        Listed {
            names,
            role,
            why,
            by_libc: self.list.library.is_none(),
            is_chosen: false,
        }
    }

    pub fn named_by(&self, file: &ListFile, names: Vec<String>) -> Listed {
        let why = format!("{} names it", self.target.show(&file.path));
        self.listed(names, Role::Configured, why)
    }
}
