//! The one plugin that a library takes, of several that do the same job.

use super::listed::Listed;
use super::reader::ListReader;
use crate::base::glob::Glob;
use crate::base::paths;
use crate::catalog::PluginList;
use crate::model::{Binary, Target};
use crate::simulate::trace::Role;

/// Whether the file is a plugin that the target does not choose, or a part of one, as Qt's Wayland plugins are under X11.
pub fn serves_other_choice(target: &Target, binary: &Binary) -> bool {
    let mut lists = target.catalog.plugin_lists.iter();
    lists.any(|list| is_among_choices(list, binary) && !is_chosen(target, list, &binary.path))
}

fn is_among_choices(list: &PluginList, binary: &Binary) -> bool {
    let Some(library) = &list.library else {
        return false;
    };
    // A copy of the library that a repair tool has renamed is not known to read the list.
    let mut needed = binary.elf.needed.iter();
    list.choices.matches(&binary.path) && needed.any(|name| name.starts_with(library))
}

/// Only the names of the file and its folder count, since the library may look in a place that the catalog does not know.
fn is_chosen(target: &Target, list: &PluginList, path: &str) -> bool {
    let mut variables = list.variables.iter();
    let stated = variables.find_map(|name| target.variables.get(name));
    let choice = stated.or(list.default.as_deref()).unwrap_or_default();
    let Some(pattern) = list.files.last() else {
        return false;
    };
    let folder = paths::file_name(paths::parent(pattern));
    let anywhere = format!("*/{folder}/{}", paths::file_name(pattern));
    alternatives(choice).any(|name| Glob::from(anywhere.replace("{name}", name)).matches(path))
}

/// Qt takes `first:options;second`.
fn alternatives(choice: &str) -> impl Iterator<Item = &str> {
    choice
        .split(';')
        .filter_map(|alternative| alternative.split(':').next())
}

impl ListReader<'_> {
    /// The one plugin that a variable chooses, or else the default.
    pub fn chosen_plugin(&self) -> Option<Listed> {
        let listed = if let Some((variable, choice)) = self.variable() {
            let why = format!("{variable} names it");
            self.listed(self.files_for(choice)?, Role::Configured, why)
        } else {
            let files = self.files_for(self.list.default.as_deref()?)?;
            let caller = self.object.name();
            let variable = self.list.variables.first()?;
            let why = format!("{caller} takes it unless {variable} names another");
            self.listed(files, Role::Recommended, why)
        };
        Some(Listed {
            is_chosen: true,
            ..listed
        })
    }

    /// The files that would do for a choice, or else the path at which one is expected.
    fn files_for(&self, choice: &str) -> Option<Vec<String>> {
        let mut patterns = Vec::new();
        for name in alternatives(choice) {
            patterns.extend(
                self.patterns()
                    .iter()
                    .map(|pattern| pattern.replace("{name}", name)),
            );
        }
        // A name without a folder is left to the loader's search.
        if patterns.iter().all(|pattern| !pattern.contains('/')) {
            return Some(patterns);
        }
        let found = self.matching(&patterns);
        if !found.is_empty() {
            return Some(found);
        }
        let expected = self.expected_pattern(&patterns)?;
        Some(vec![expected.replace('*', "")])
    }

    /// Of patterns that match nothing, the one at which the plugin is missed.
    fn expected_pattern<'p>(&self, patterns: &'p [String]) -> Option<&'p String> {
        let in_known_folder = patterns
            .iter()
            .find(|pattern| self.target.tree.is_folder(paths::parent(pattern)));
        if in_known_folder.is_some() {
            return in_known_folder;
        }
        // The folder of the plugins was set when the library was built, so a file of that name anywhere may be it.
        let is_installed_elsewhere = patterns.iter().any(|pattern| {
            let name = paths::file_name(pattern).replace('*', "");
            !self.target.binaries.named(&name).is_empty()
        });
        if is_installed_elsewhere {
            None
        } else {
            patterns.last()
        }
    }
}
