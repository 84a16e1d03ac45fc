//! Turns the launch of a Python, by the image's command or for `--entry`, into an entry point.

use std::sync::Arc;

use super::applications;
use super::entry::{EntryPoint, Main, Setting};
use super::platform::SimulatorView;
use super::python;
use super::python_line::{CommandLine, read_command_line};
use super::python_start::Start;
use super::refusal::refusal;
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::interpret::shell::{Launch, Refusal, Refused, Run};
use crate::model::{PythonId, Target, TargetKind};
use crate::python::top_of;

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
