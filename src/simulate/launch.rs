//! The entry points that the programs which a script starts stand for.

use std::sync::Arc;

use super::command;
use super::entry::{EntryPoint, Host, Setting};
use super::platform::SimulatorView;
use super::python;
use crate::base::paths;
use crate::interpret::shell::{Launch, Refusal, Refused, Run, UNKNOWN};
use crate::model::{LIBRARY_PATH, PythonId, Target};
use crate::python::Script;

/// What the image's command does.
pub struct FollowedCommand {
    pub run: Run,
    /// The imports that it ends in.
    pub entries: Vec<EntryPoint>,
}

/// What a Python is told to run.
enum Main<'a> {
    Module(&'a str),
    Code(&'a str),
    File(&'a str),
}

pub fn setting(target: &Target, launch: &Launch) -> Option<Arc<Setting>> {
    let (variables, has_unknown_folders) = command::differences(target, &launch.variables);
    let folder = Some(launch.folder.clone())
        .filter(|own| *own != target.startup.working_folder && !own.contains(UNKNOWN));
    let user = launch
        .user
        .clone()
        .filter(|_| launch.user != target.startup.user);
    Some(Setting {
        variables,
        folder,
        user,
        has_unknown_folders,
    })
    .filter(|own| *own != Setting::default())
    .map(Arc::new)
}

fn python_of(target: &Target, program: &str) -> Option<PythonId> {
    let (real, prefix) = (
        target.tree.real_path(program)?,
        target
            .tree
            .real_path(paths::parent(paths::parent(program)))?,
    );
    let is_venv = |prefix: &str| {
        target
            .tree
            .file(&paths::join(prefix, "pyvenv.cfg"))
            .is_some()
    };
    target.pythons.position(|python| {
        let is_its = python
            .executable
            .as_deref()
            .and_then(|path| target.tree.real_path(path))
            .as_ref()
            == Some(&real);
        is_its
            && if is_venv(&prefix) {
                python.prefix == prefix
            } else {
                !is_venv(&python.prefix)
            }
    })
}

fn main_of(mut arguments: &[String]) -> Option<Main<'_>> {
    loop {
        let (word, rest) = arguments
            .split_first()
            .filter(|(word, _)| !word.contains(UNKNOWN) && *word != "-")?;
        let Some(letters) = word.strip_prefix('-') else {
            return Some(Main::File(word));
        };
        arguments = if word == "--check-hash-based-pycs" {
            rest.get(1..)?
        } else {
            rest
        };
        let Some(at) = letters
            .find(['m', 'c', 'W', 'X'])
            .filter(|_| !letters.starts_with('-'))
        else {
            continue;
        };
        let mut value = &letters[at + 1..];
        if value.is_empty() {
            (value, arguments) = rest
                .split_first()
                .map(|(next, rest)| (next.as_str(), rest))?;
        }
        match &letters[at..=at] {
            _ if value.contains(UNKNOWN) => return None,
            "m" => return Some(Main::Module(value)),
            "c" => return Some(Main::Code(value)),
            _ => {}
        }
    }
}

/// The imports of a Python that is started, or why it has nothing to run.
fn in_python(platform: SimulatorView, launch: &Launch) -> Option<Result<EntryPoint, Refusal>> {
    let target = platform.target;
    let (id, main) = (
        python_of(target, &launch.program)?,
        main_of(&launch.arguments)?,
    );
    let mut setting = setting(target, launch)
        .map(Arc::unwrap_or_clone)
        .unwrap_or_default();
    let refuse = |name: &str, why| {
        Some(Err(Refusal {
            name: name.to_owned(),
            why,
            site: None,
            guard: launch.guard,
        }))
    };
    let listed = launch
        .variables
        .get("PYTHONPATH")
        .cloned()
        .unwrap_or_default();
    let is_known = !listed.contains(UNKNOWN) && !launch.folder.contains(UNKNOWN);
    let folders = listed
        .split(':')
        .filter(|own| !own.is_empty() && !own.contains(UNKNOWN))
        .map(|own| paths::join(&launch.folder, own));
    let mut path: Vec<String> = [launch.folder.clone()].into_iter().chain(folders).collect();
    let (shown, imports) = match main {
        Main::Module(module) => {
            let has = |module: &str| python::can_import_with(platform, id, &path, module);
            if is_known && !has(module.split('.').next()?) {
                return refuse(module, Refused::NoModule);
            }
            let start = Some(format!("{module}.__main__"))
                .filter(|start| !crate::interpret::python::is_standard(module) && has(start));
            (
                format!("-m {module}"),
                vec![start.unwrap_or_else(|| module.to_owned())],
            )
        }
        Main::Code(code) => (
            "-c".to_owned(),
            Script::new(code.as_bytes()).plain_imports(),
        ),
        Main::File(name) => {
            let Some(real) = target.tree.real_path(&paths::join(&launch.folder, name)) else {
                return if is_known {
                    refuse(name, Refused::Absent)
                } else {
                    None
                };
            };
            let (file, stem) = (
                target.tree.file(&real)?,
                paths::file_name(&real).strip_suffix(".py"),
            );
            let imports = match stem
                .filter(|stem| !stem.contains('.') && !crate::interpret::python::is_standard(stem))
            {
                Some(stem) => vec![stem.to_owned()],
                None => file
                    .script()
                    .map(Script::plain_imports)
                    .or_else(|| Some(Script::new(file.data()?).plain_imports()))?,
            };
            path[0] = paths::parent(&real).to_owned();
            (name.to_owned(), imports)
        }
    };
    setting
        .variables
        .insert("PYTHONPATH".to_owned(), path.join(":"));
    let entry = EntryPoint {
        name: format!("python {shown}").into(),
        imports,
        ..EntryPoint::import(id, &[])
    };
    Some(Ok(EntryPoint {
        setting: Some(Arc::new(setting)),
        is_command: true,
        ..entry
    }))
}

/// Follows the image's command, as far as into the module that its Python is to run.
pub fn command(platform: SimulatorView) -> FollowedCommand {
    let mut run = command::start(platform.target, &platform.target.startup.command.words);
    let mut entries = Vec::new();
    for launch in run.launches.iter().filter(|launch| launch.is_final) {
        match in_python(platform, launch) {
            Some(Ok(entry)) => entries.push(entry),
            Some(Err(refusal)) => run.refusals.push(refusal),
            None => {}
        }
    }
    FollowedCommand { run, entries }
}

/// Gives each entry point that the command starts the variables that it gets there, and puts the command's own first.
pub fn apply(target: &Target, run: &Run, entries: &mut [EntryPoint]) {
    let mut launches: Vec<&Launch> = run.launches.iter().collect();
    launches.sort_by_key(|launch| launch.is_final);
    for launch in launches {
        let (Some(real), setting) = (
            target.tree.real_path(&launch.program),
            setting(target, launch),
        ) else {
            continue;
        };
        let sets_path = |own: &Arc<Setting>| {
            own.has_unknown_folders || own.variables.contains_key(LIBRARY_PATH)
        };
        let python = setting
            .as_ref()
            .filter(|own| sets_path(own))
            .and_then(|_| python_of(target, &launch.program));
        for entry in entries.iter_mut().filter(|entry| !entry.is_command) {
            match &entry.host {
                Host::Program(path) if **path == *real => {
                    (entry.setting, entry.is_command) = (setting.clone(), launch.is_final)
                }
                Host::Python(id) if Some(*id) == python => entry.setting.clone_from(&setting),
                _ => {}
            }
        }
    }
    entries.sort_by_key(|entry| !entry.is_command);
}
