//! One Python as it is started: its `sys.path`, and whether that has what it is told to run.

use std::sync::Arc;

use super::applications::Application;
use super::entry::{EntryPoint, Main, Setting};
use super::platform::SimulatorView;
use super::python_line::CommandLine;
use super::refusal::refusal;
use super::{command, python};
use crate::base::paths;
use crate::interpret::python::is_standard;
use crate::interpret::shell::{Launch, Refusal, Refused, UNKNOWN};
use crate::model::{PythonId, PythonLaunch, Target};
use crate::python::{Script, top_of};

pub struct Start<'a> {
    platform: SimulatorView<'a>,
    id: PythonId,
    launch: &'a Launch,
    folder: String,
    pub search_path: Vec<String>,
    /// `sys.path` may have further folders.
    is_open: bool,
}

impl<'a> Start<'a> {
    pub fn new(
        platform: SimulatorView<'a>,
        id: PythonId,
        launch: &'a Launch,
        line: &CommandLine,
    ) -> Self {
        let target = platform.target;
        let mut first_folder = launch.folder.clone();
        let mut runs_first_folder = false;
        if let Main::File(name) = &line.main {
            first_folder = target
                .tree
                .as_real_as_possible(&paths::join(&launch.folder, name));
            runs_first_folder = holds_modules(target, &first_folder);
            if !runs_first_folder {
                first_folder = paths::parent(&first_folder).to_owned();
            }
        }
        let python_launch = PythonLaunch {
            variables: &launch.variables,
            folder: &launch.folder,
            flags: &line.flags,
            first_folder: &first_folder,
            runs_first_folder,
        };
        let python = &target.pythons[id];
        let mut search_path = python.search_path(target, &python_launch);
        let is_open = search_path.iter().any(|folder| folder.contains(UNKNOWN))
            || python.has_other_home(&python_launch)
            || ["HOME", "PYTHONUSERBASE"]
                .iter()
                .filter_map(|name| launch.variables.get(*name))
                .any(|folder| folder.contains(UNKNOWN));
        search_path.retain(|folder| !folder.contains(UNKNOWN));
        Self {
            platform,
            id,
            launch,
            folder: launch.folder.clone(),
            search_path,
            is_open,
        }
    }

    fn has_module(&self, module: &str) -> bool {
        python::can_import(self.platform, self.id, Some(&self.search_path), module)
    }

    /// Why it has nothing to run. Where an archive or a hook may have the module, following its import tells.
    pub fn refusal(&self, main: &Main) -> Option<Refusal> {
        let tree = &self.platform.target.tree;
        match main {
            _ if self.is_open => None,
            Main::Module(module) if !self.has_module(top_of(module)) => {
                let has_archive = self.search_path.iter().any(|folder| {
                    !tree.is_folder(folder) && folder.contains(".zip")
                        || tree.file(folder).is_some()
                });
                if has_archive || python::has_import_hooks(self.platform, self.id) {
                    return None;
                }
                Some(refusal(self.launch, module, Refused::NoModule))
            }
            Main::File(name) if tree.node(&paths::join(&self.folder, name)).is_none() => {
                Some(refusal(self.launch, name, Refused::Absent))
            }
            _ => None,
        }
    }

    /// Its `imports` are what the probe can import in the place of `main`.
    pub fn entry(&self, main: &Main) -> EntryPoint {
        let target = self.platform.target;
        let mut main = main.clone();
        let (name, imports) = match &mut main {
            Main::Import(module) | Main::Attribute(module, _) => {
                (format!("import {module}"), vec![module.clone()])
            }
            Main::Module(module) => {
                let inner = format!("{module}.__main__");
                let has_main = !is_standard(module) && self.has_module(&inner);
                (
                    format!("python -m {module}"),
                    vec![if has_main { inner } else { module.clone() }],
                )
            }
            Main::Code(code) => (
                "python -c".to_owned(),
                Script::new(code.as_bytes()).plain_imports(),
            ),
            Main::File(path) => {
                let name = format!("python {path}");
                *path = target
                    .tree
                    .as_real_as_possible(&paths::join(&self.folder, path));
                (name, imports_of_file(target, path))
            }
        };
        EntryPoint {
            name: name.into(),
            imports,
            mains: vec![main],
            ..EntryPoint::import(self.id, &[])
        }
    }

    pub fn add_application(
        &mut self,
        entry: &mut EntryPoint,
        application: Application,
        launcher: &str,
    ) {
        self.folder = application.folder;
        self.is_open |= application.is_configured;
        self.search_path.splice(..0, application.search_path);
        for main in &application.mains {
            let imports = self.entry(main).imports;
            entry.imports.extend(imports);
        }
        entry.mains.extend(application.mains);
        entry.name = format!("{launcher} {}", application.shown)
            .trim_end()
            .into();
    }

    pub fn setting(&self) -> Arc<Setting> {
        let target = self.platform.target;
        let mut setting = command::setting(target, self.launch)
            .map(Arc::unwrap_or_clone)
            .unwrap_or_default();
        // For the probe, which starts Python with a script of its own.
        let own_sites = &target.pythons[self.id].own_sites;
        let added = self
            .search_path
            .iter()
            .filter(|folder| !folder.ends_with("-packages") || !own_sites.contains(folder));
        setting.variables.insert(
            "PYTHONPATH".to_owned(),
            added.map(String::as_str).collect::<Vec<_>>().join(":"),
        );
        if self.folder != self.launch.folder {
            setting.folder = Some(self.folder.clone());
        }
        setting.search_path = Some(self.search_path.clone());
        setting.added_paths = [&self.launch.added_paths[..], &target.startup.volumes].concat();
        setting.may_have_more_modules = self.is_open || self.launch.may_follow_installer;
        Arc::new(setting)
    }
}

/// Python runs the `__main__` of a folder or an archive.
pub fn holds_modules(target: &Target, path: &str) -> bool {
    target.tree.is_folder(path)
        || target
            .tree
            .file(path)
            .is_some_and(|file| file.archive().is_some())
}

/// A file that can be imported by its name is taken as that module. Of any other, the plain imports are taken.
fn imports_of_file(target: &Target, path: &str) -> Vec<String> {
    if let Some(module) = paths::file_name(path).strip_suffix(".py")
        && !module.contains('.')
        && !is_standard(module)
    {
        return vec![module.to_owned()];
    }
    let Some(file) = target.tree.file(path) else {
        return Vec::new();
    };
    match file.script() {
        Some(script) => script.plain_imports(),
        None => Script::new(file.data().unwrap_or_default()).plain_imports(),
    }
}
