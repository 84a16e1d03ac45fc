//! Turns the programs that a script starts into entry points, and into settings for those that exist already.

use std::sync::Arc;

use super::command;
use super::entry::{EntryPoint, Host, Setting};
use super::platform::SimulatorView;
use super::python;
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::interpret::python::is_standard;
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

/// What a Python's command line comes to.
struct PythonStart {
    /// The arguments, as the entry point's name shows them.
    shown: String,
    imports: Vec<String>,
    /// The folders ahead of the interpreter's `sys.path`.
    search_path: Vec<String>,
}

/// Follows the image's command, as far as into the module that its Python is to run.
pub fn command(platform: SimulatorView) -> FollowedCommand {
    let mut run = command::start(platform.target, &platform.target.startup.command.words);
    let mut entries = Vec::new();
    for launch in run.launches.iter().filter(|launch| launch.is_final) {
        match python_entry(platform, launch) {
            Ok(entry) => entries.extend(entry),
            Err(refusal) if may_be_added(platform.target, launch, &refusal) => {
                let names = [Redacted::program(&refusal.name).to_string()];
                run.gaps.push(Gap::new(
                    GapKind::UnknownProgram,
                    Subject::all_named(&names),
                ));
            }
            Err(refusal) => run.refusals.push(refusal),
        }
    }
    FollowedCommand { run, entries }
}

/// Whether the script, or a volume, may bring the file or module that a Python is to run.
fn may_be_added(target: &Target, launch: &Launch, refusal: &Refusal) -> bool {
    let mut places = Vec::new();
    if refusal.why == Refused::NoModule {
        let top_package = refusal.name.split('.').next().unwrap_or_default();
        for folder in search_path(launch, &launch.folder) {
            places.push(paths::join(&folder, &format!("{top_package}.py")));
            places.push(paths::join(&folder, &format!("{top_package}/__main__.py")));
        }
    } else {
        places.push(paths::join(&launch.folder, &refusal.name));
    }
    let mut real_places = places
        .iter()
        .map(|path| target.tree.as_real_as_possible(path));
    real_places.any(|path| paths::is_within(&path, &launch.added_paths))
}

/// Gives each entry point that the command starts the variables that it gets there, and puts the command's own first.
pub fn apply(target: &Target, run: &Run, entries: &mut [EntryPoint]) {
    // Of several launches of one program, the one that the command ends with counts.
    let mut launches: Vec<&Launch> = run.launches.iter().collect();
    launches.sort_by_key(|launch| launch.is_final);
    for launch in launches {
        let Some(program) = target.tree.real_path(&launch.program) else {
            continue;
        };
        let setting = setting(target, launch);
        // A Python's imports take the setting only where it bears on the search for libraries.
        let python = match &setting {
            Some(setting) if changes_library_path(setting) => python_of(target, &launch.program),
            _ => None,
        };
        for entry in entries.iter_mut().filter(|entry| !entry.is_command) {
            match &entry.host {
                Host::Program(path) if **path == *program => {
                    entry.setting.clone_from(&setting);
                    entry.is_command = launch.is_final;
                }
                Host::Python(id) if Some(*id) == python => entry.setting.clone_from(&setting),
                _ => {}
            }
        }
    }
    entries.sort_by_key(|entry| !entry.is_command);
}

/// How the launched process differs from the target's others, if it does.
pub fn setting(target: &Target, launch: &Launch) -> Option<Arc<Setting>> {
    let mut setting = Setting {
        variables: command::changed_variables(target, &launch.variables),
        has_unknown_folders: command::has_unknown_folders(&launch.variables),
        ..Setting::default()
    };
    if launch.folder != target.startup.working_folder && !launch.folder.contains(UNKNOWN) {
        setting.folder = Some(launch.folder.clone());
    }
    if launch.user != target.startup.user {
        setting.user.clone_from(&launch.user);
    }
    if setting == Setting::default() {
        return None;
    }
    Some(Arc::new(setting))
}

fn changes_library_path(setting: &Setting) -> bool {
    setting.has_unknown_folders || setting.variables.contains_key(LIBRARY_PATH)
}

/// A venv shares its executable with its base, so the prefix of the path that is run tells them apart.
fn python_of(target: &Target, program: &str) -> Option<PythonId> {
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

/// Reads Python's options. `None` where it runs its standard input, or a word that matters is not known.
fn main_of(arguments: &[String]) -> Option<Main<'_>> {
    let mut words = arguments.iter().map(String::as_str);
    loop {
        let word = words.next()?;
        if word.contains(UNKNOWN) || word == "-" {
            return None;
        }
        if word == "--check-hash-based-pycs" {
            words.next()?;
        }
        if word.starts_with("--") {
            continue;
        }
        let Some(letters) = word.strip_prefix('-') else {
            return Some(Main::File(word));
        };
        // These options take a value: the rest of their word, or else the next word.
        let Some(position) = letters.find(['m', 'c', 'W', 'X']) else {
            continue;
        };
        let (option, attached) = letters[position..].split_at(1);
        let value = if attached.is_empty() {
            words.next()?
        } else {
            attached
        };
        if value.contains(UNKNOWN) {
            return None;
        }
        match option {
            "m" => return Some(Main::Module(value)),
            "c" => return Some(Main::Code(value)),
            _ => {}
        }
    }
}

/// The imports of a Python that is started, or why it has nothing to run. `None` for any other program, and where
/// the imports cannot be worked out.
fn python_entry(platform: SimulatorView, launch: &Launch) -> Result<Option<EntryPoint>, Refusal> {
    let target = platform.target;
    let Some(python) = python_of(target, &launch.program) else {
        return Ok(None);
    };
    let start = match main_of(&launch.arguments) {
        None => None,
        Some(Main::Module(module)) => Some(start_module(platform, python, launch, module)?),
        Some(Main::Code(code)) => Some(PythonStart {
            shown: "-c".to_owned(),
            imports: Script::new(code.as_bytes()).plain_imports(),
            search_path: search_path(launch, &launch.folder),
        }),
        Some(Main::File(name)) => start_file(target, launch, name)?,
    };
    let Some(start) = start else {
        return Ok(None);
    };
    let mut setting = setting(target, launch)
        .map(Arc::unwrap_or_clone)
        .unwrap_or_default();
    setting
        .variables
        .insert("PYTHONPATH".to_owned(), start.search_path.join(":"));
    Ok(Some(EntryPoint {
        name: format!("python {}", start.shown).into(),
        imports: start.imports,
        setting: Some(Arc::new(setting)),
        is_command: true,
        ..EntryPoint::import(python, &[])
    }))
}

/// `python -m module`, which runs a package's `__main__`.
fn start_module(
    platform: SimulatorView,
    id: PythonId,
    launch: &Launch,
    module: &str,
) -> Result<PythonStart, Refusal> {
    let search_path = search_path(launch, &launch.folder);
    let top_package = module.split('.').next().unwrap_or_default();
    if is_search_path_known(launch)
        && !python::can_import_with(platform, id, &search_path, top_package)
    {
        return Err(refusal(launch, module, Refused::NoModule));
    }
    let main = format!("{module}.__main__");
    let has_main =
        !is_standard(module) && python::can_import_with(platform, id, &search_path, &main);
    Ok(PythonStart {
        shown: format!("-m {module}"),
        imports: vec![if has_main { main } else { module.to_owned() }],
        search_path,
    })
}

/// `python name`, which puts the file's folder on `sys.path`.
fn start_file(
    target: &Target,
    launch: &Launch,
    name: &str,
) -> Result<Option<PythonStart>, Refusal> {
    let Some(path) = target.tree.real_path(&paths::join(&launch.folder, name)) else {
        if is_search_path_known(launch) {
            return Err(refusal(launch, name, Refused::Absent));
        }
        return Ok(None);
    };
    Ok(imports_of_file(target, &path).map(|imports| PythonStart {
        shown: name.to_owned(),
        imports,
        search_path: search_path(launch, paths::parent(&path)),
    }))
}

/// A file that can be imported by its name is followed as a module. Of any other, the plain imports are taken.
fn imports_of_file(target: &Target, path: &str) -> Option<Vec<String>> {
    let file = target.tree.file(path)?;
    if let Some(module) = paths::file_name(path).strip_suffix(".py")
        && !module.contains('.')
        && !is_standard(module)
    {
        return Some(vec![module.to_owned()]);
    }
    Some(match file.script() {
        Some(script) => script.plain_imports(),
        None => Script::new(file.data()?).plain_imports(),
    })
}

fn python_path(launch: &Launch) -> &str {
    launch
        .variables
        .get("PYTHONPATH")
        .map_or("", String::as_str)
}

fn is_search_path_known(launch: &Launch) -> bool {
    !python_path(launch).contains(UNKNOWN) && !launch.folder.contains(UNKNOWN)
}

/// `first_folder`, and then the known entries of PYTHONPATH.
fn search_path(launch: &Launch, first_folder: &str) -> Vec<String> {
    let listed = command::known_entries(python_path(launch)).filter(|entry| !entry.is_empty());
    let mut folders = vec![first_folder.to_owned()];
    folders.extend(listed.map(|entry| paths::join(&launch.folder, entry)));
    folders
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
