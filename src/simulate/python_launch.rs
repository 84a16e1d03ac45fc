//! Turns the start of a Python into an entry point: what it is told to run, and with which `sys.path`.

use std::sync::Arc;

use super::applications::{self, Application};
use super::command;
use super::entry::{EntryPoint, Main, Setting};
use super::platform::SimulatorView;
use super::python;
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::interpret::python::is_standard;
use crate::interpret::shell::{Launch, Refusal, Refused, Run, UNKNOWN};
use crate::model::{PythonId, PythonLaunch, Target, TargetKind};
use crate::python::{Script, top_of};

/// A Python's command line.
struct CommandLine<'a> {
    /// The letters of the options that take no value.
    flags: String,
    main: Main,
    /// Those of the module or file.
    arguments: &'a [String],
}

/// A venv shares its executable with its base, so the prefix of the path that is run tells them apart.
pub fn python_of(target: &Target, program: &str) -> Option<PythonId> {
    let tree = &target.tree;
    let real = tree.real_path(program)?;
    let prefix = tree.real_path(paths::parent(paths::parent(program)))?;
    target.pythons.position(|python| {
        if python.real_executable(tree).as_ref() != Some(&real) {
            return false;
        }
        if is_venv(target, &prefix) {
            python.prefix == prefix
        } else {
            !is_venv(target, &python.prefix)
        }
    })
}

fn is_venv(target: &Target, prefix: &str) -> bool {
    target
        .tree
        .file(&paths::join(prefix, "pyvenv.cfg"))
        .is_some()
}

/// `None` where it runs its standard input, or a word that matters is not known.
fn read_command_line(words: &[String]) -> Option<CommandLine<'_>> {
    let mut flags = String::new();
    let mut rest = words.iter();
    let main = loop {
        let word = rest.next()?;
        if word.contains(UNKNOWN) || word == "-" {
            return None;
        }
        if word == "--check-hash-based-pycs" {
            rest.next()?;
        }
        if word.starts_with("--") {
            continue;
        }
        let Some(letters) = word.strip_prefix('-') else {
            break Main::File(word.clone());
        };
        // These options take a value: the rest of their word, or else the next word.
        let (plain, valued) =
            letters.split_at(letters.find(['m', 'c', 'W', 'X']).unwrap_or(letters.len()));
        flags.push_str(plain);
        let Some((option, attached)) = valued.split_at_checked(1) else {
            continue;
        };
        let value = if attached.is_empty() {
            rest.next()?
        } else {
            attached
        };
        match option {
            "m" | "c" if value.contains(UNKNOWN) => return None,
            "m" => break Main::Module(value.to_owned()),
            "c" => break Main::Code(value.to_owned()),
            _ => {}
        }
    };
    Some(CommandLine {
        flags,
        main,
        arguments: rest.as_slice(),
    })
}

/// `None` for any other program, and for a Python that has nothing to run. `run` is told why it has not.
pub fn entry(platform: SimulatorView, launch: &Launch, run: &mut Run) -> Option<EntryPoint> {
    let target = platform.target;
    if !launch.variables.contains_key("PYTHONHOME")
        && target.is_python_without_library(&launch.program)
    {
        run.refusals
            .push(refusal(launch, &launch.program, Refused::NoStandardLibrary));
        return None;
    }
    let id = python_of(target, &launch.program)?;
    let line = read_command_line(&launch.arguments)?;
    let mut start = Start::new(platform, id, launch, &line);
    if let Some(refusal) = start.refusal(&line.main) {
        if may_be_added(target, launch, &refusal, &start.search_path) {
            let name = Redacted::program(&refusal.name).to_string();
            run.gaps
                .push(Gap::new(GapKind::UnknownProgram, Subject::named(&name)));
        } else {
            run.refusals.push(refusal);
        }
        return None;
    }
    let mut entry = start.entry(&line.main);
    let name = match &line.main {
        Main::Module(module) => module,
        Main::File(path) if !path.ends_with(".py") => paths::file_name(path),
        _ => "",
    };
    if let Some(launcher) = target.catalog.launchers.named(name) {
        // The launcher's own code cannot be followed through its parser of options.
        entry.mains = entry
            .imports
            .iter()
            .map(|module| Main::Import(module.trim_end_matches(".__main__").to_owned()))
            .collect();
        match applications::named_by(target, launcher, launch, line.arguments) {
            Some(application) => start.add_application(&mut entry, application, name),
            None => run
                .gaps
                .push(Gap::new(GapKind::UnknownApplication, Subject::named(name))),
        }
    }
    entry.setting = Some(start.setting());
    entry.is_command = true;
    entry.is_own = true;
    Some(entry)
}

/// The Python that a user would start in the target, without a script before it.
fn usual_launch(target: &Target) -> Option<(PythonId, Launch)> {
    let id = match target.kind {
        TargetKind::Image | TargetKind::RootFs => {
            python_of(target, &target.programs().find_as_named("python3")?)?
        }
        TargetKind::Environment | TargetKind::Wheels => target.pythons.indices().next()?,
    };
    let launch = Launch {
        program: String::new(),
        arguments: Vec::new(),
        variables: target.variables.all().clone(),
        folder: target
            .scope
            .site
            .as_ref()
            .unwrap_or(&target.startup.working_folder)
            .clone(),
        user: target.startup.user.clone(),
        guard: Guard::None,
        is_final: true,
        added_paths: Vec::new(),
        may_follow_installer: false,
    };
    Some((id, launch))
}

/// How an image's `python3 -c` starts, if that is the Python in question.
pub fn usual_setting(platform: SimulatorView, wanted: PythonId) -> Option<Arc<Setting>> {
    let (id, launch) = usual_launch(platform.target)?;
    if id != wanted || platform.target.kind != TargetKind::Image {
        return None;
    }
    let line = CommandLine {
        flags: String::new(),
        main: Main::Code(String::new()),
        arguments: &[],
    };
    Some(Start::new(platform, id, &launch, &line).setting())
}

/// For `--entry`: a module in the working folder, or the path of a source, as the target's own Python would run it.
pub fn named(platform: SimulatorView, name: &str) -> Option<EntryPoint> {
    let target = platform.target;
    let (id, launch) = usual_launch(target)?;
    let is_source = name.ends_with(".py")
        && target
            .tree
            .file(&paths::join(&launch.folder, name))
            .is_some();
    let line = CommandLine {
        flags: String::new(),
        main: if is_source {
            Main::File(name.to_owned())
        } else {
            Main::Import(name.to_owned())
        },
        arguments: &[],
    };
    let start = Start::new(platform, id, &launch, &line);
    if !is_source && !python::can_import(platform, id, Some(&start.search_path), name) {
        return None;
    }
    Some(EntryPoint {
        setting: Some(start.setting()),
        ..start.entry(&line.main)
    })
}

/// Whether the script, or a volume, may bring the file or module that a Python is to run.
fn may_be_added(
    target: &Target,
    launch: &Launch,
    refusal: &Refusal,
    search_path: &[String],
) -> bool {
    let mut places = Vec::new();
    if refusal.why == Refused::NoModule {
        let top_package = top_of(&refusal.name);
        for folder in search_path {
            places.push(paths::join(folder, &format!("{top_package}.py")));
            places.push(paths::join(folder, &format!("{top_package}/__main__.py")));
        }
    } else {
        places.push(paths::join(&launch.folder, &refusal.name));
    }
    let mut real_places = places
        .iter()
        .map(|path| target.tree.as_real_as_possible(path));
    real_places.any(|path| {
        paths::is_within(&path, &launch.added_paths)
            || paths::is_within(&path, &target.startup.volumes)
    })
}

fn refusal(launch: &Launch, name: &str, why: Refused) -> Refusal {
    Refusal {
        name: name.to_owned(),
        why,
        site: None,
        guard: match launch.guard {
            Guard::None if launch.may_follow_installer => Guard::Undecided,
            guard => guard,
        },
    }
}

/// One Python as it is started.
struct Start<'a> {
    platform: SimulatorView<'a>,
    id: PythonId,
    launch: &'a Launch,
    folder: String,
    search_path: Vec<String>,
    /// `sys.path` may have further folders.
    is_open: bool,
}

impl<'a> Start<'a> {
    fn new(
        platform: SimulatorView<'a>,
        id: PythonId,
        launch: &'a Launch,
        line: &CommandLine,
    ) -> Self {
        let target = platform.target;
        let first_folder = match &line.main {
            Main::File(name) => {
                let path = target
                    .tree
                    .as_real_as_possible(&paths::join(&launch.folder, name));
                if holds_modules(target, &path) {
                    path
                } else {
                    paths::parent(&path).to_owned()
                }
            }
            _ => launch.folder.clone(),
        };
        let python_launch = PythonLaunch {
            variables: &launch.variables,
            folder: &launch.folder,
            flags: &line.flags,
            first_folder: &first_folder,
        };
        let mut search_path = target.pythons[id].search_path(target, &python_launch);
        let is_open = search_path.iter().any(|folder| folder.contains(UNKNOWN))
            || launch
                .variables
                .get("HOME")
                .is_some_and(|home| home.contains(UNKNOWN));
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
    fn refusal(&self, main: &Main) -> Option<Refusal> {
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
    fn entry(&self, main: &Main) -> EntryPoint {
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

    fn add_application(
        &mut self,
        entry: &mut EntryPoint,
        application: Application,
        launcher: &str,
    ) {
        self.folder = application.folder;
        self.is_open |= application.is_configured;
        self.search_path.splice(..0, application.search_path);
        for main in &application.mains {
            if let Main::Import(module) | Main::Attribute(module, _) = main {
                entry.imports.push(module.clone());
            }
        }
        entry.mains.extend(application.mains);
        entry.name = format!("{launcher} {}", application.shown)
            .trim_end()
            .into();
    }

    fn setting(&self) -> Arc<Setting> {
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
        setting.added_paths.clone_from(&self.launch.added_paths);
        setting.may_have_more_modules = self.is_open || self.launch.may_follow_installer;
        Arc::new(setting)
    }
}

/// Python runs the `__main__` of a folder or an archive.
fn holds_modules(target: &Target, path: &str) -> bool {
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
