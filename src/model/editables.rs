//! Editable installs: projects that stay where they are, and that a `.pth` file leads Python to.

use super::find_pythons::pth_folders_of;
use super::{Python, Target};
use crate::base::paths;
use crate::python::normalize_name;

#[derive(Default)]
pub struct Editables {
    /// The top-level modules that they offer.
    pub modules: Vec<String>,
    /// The folders and files that hold them.
    pub places: Vec<String>,
}

impl Python {
    pub fn editables(&self, target: &Target) -> Editables {
        let mut found = Editables::default();
        for site in &self.own_sites {
            for name in target
                .tree
                .names(site)
                .filter(|name| name.ends_with(".pth"))
            {
                let pth = paths::join(site, name);
                found.add_folders(target, &pth);
                found.add_finders(target, &pth);
            }
        }
        found
    }
}

impl Editables {
    fn add_folders(&mut self, target: &Target, pth: &str) {
        for folder in pth_folders_of(&target.tree, pth) {
            let Some(folder) = target
                .tree
                .real_path(&folder)
                .filter(|folder| !folder.contains("-packages"))
            else {
                continue;
            };
            for module in offered_in(target, pth, &folder) {
                self.places.push(paths::join(&folder, &module));
                self.places.push(format!("{folder}/{module}.py"));
                self.modules.push(module);
            }
        }
    }

    /// setuptools' finder has a table of modules and their places.
    fn add_finders(&mut self, target: &Target, pth: &str) {
        let text = target.tree.text(pth).unwrap_or_default();
        for statement in text.lines().filter_map(|line| line.strip_prefix("import ")) {
            let finder = statement.split(';').next().unwrap_or_default().trim();
            let file = target
                .tree
                .file(&format!("{}/{finder}.py", paths::parent(pth)));
            let Some(code) = file.and_then(|file| file.script()?.module().ok()) else {
                continue;
            };
            for (module, place) in code.table("MAPPING") {
                let place = target.tree.as_real_as_possible(place);
                self.modules.push(module.to_owned());
                self.places.push(format!("{place}.py"));
                self.places.push(place);
            }
        }
    }
}

/// The top of a project also holds its tests and tools, so there the distribution says which modules are meant.
fn offered_in(target: &Target, pth: &str, folder: &str) -> Vec<String> {
    let tree = &target.tree;
    let mut present = Vec::new();
    for name in tree.names(folder) {
        let module = name.strip_suffix(".py");
        if module.is_some() || tree.file(&format!("{folder}/{name}/__init__.py")).is_some() {
            present.push(module.unwrap_or(name).to_owned());
        }
    }
    let is_project = ["pyproject.toml", "setup.py"]
        .iter()
        .any(|file| tree.file(&paths::join(folder, file)).is_some());
    if !is_project {
        return present;
    }
    let owner = target.owner(pth);
    let listed = owner.and_then(|package| {
        tree.text(&paths::join(
            paths::parent(&package.metadata),
            "top_level.txt",
        ))
    });
    let is_meant = |module: &String| {
        listed
            .iter()
            .flat_map(|text| text.lines())
            .any(|line| line == module)
            || owner.is_some_and(|package| package.name == normalize_name(module))
    };
    if present.iter().any(is_meant) {
        present.retain(is_meant);
    } else {
        present.retain(|module| tree.is_folder(&paths::join(folder, module)));
    }
    present
}
