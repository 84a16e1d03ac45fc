//! The image's own command, and what start-up scripts set for every process.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entry::Setting;
use crate::base::paths;
use crate::gap::{Assumption, AssumptionKind, Subject};
use crate::interpret::Surroundings;
use crate::interpret::shell::{self, ANY_COMMAND, Launch, Run, ShellContext, UNKNOWN};
use crate::model::{LIBRARY_PATH, Target, USUAL_PATH};
use crate::tree::Tree;

pub type ShellVariables = BTreeMap<String, String>;

/// The shell keeps these for itself.
const KEPT_BY_SHELL: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

/// What a shell finds when it starts.
struct ShellSurroundings<'a> {
    tree: &'a Tree,
    variables: &'a ShellVariables,
}

impl Surroundings for ShellSurroundings<'_> {
    fn files(&self) -> &Tree {
        self.tree
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    fn variable_names(&self) -> Vec<&str> {
        self.variables.keys().map(String::as_str).collect()
    }
}

fn with_shell<T>(
    target: &Target,
    variables: &ShellVariables,
    work: impl FnOnce(ShellContext) -> T,
) -> T {
    let mut variables = variables.clone();
    variables
        .entry("PATH".to_owned())
        .or_insert_with(|| USUAL_PATH.to_owned());
    work(ShellContext {
        surroundings: &ShellSurroundings {
            tree: &target.tree,
            variables: &variables,
        },
        programs: &target.catalog.programs,
        user: target.startup.user.as_ref(),
        machine: &target.arch.to_string(),
        folder: &target.startup.working_folder,
        conda_prefixes: &target.binaries.conda_prefixes,
        volumes: &target.startup.volumes,
    })
}

/// Follows a command line that the container runtime is given.
pub fn start(target: &Target, words: &[String]) -> Run {
    start_with(target, &target.startup.command.variables, words)
}

pub fn start_with(target: &Target, variables: &ShellVariables, words: &[String]) -> Run {
    with_shell(target, variables, |context| shell::start(context, words))
}

/// Follows a command line that a launched program runs in its own place.
pub fn start_from(
    target: &Target,
    launch: &Launch,
    variables: &ShellVariables,
    words: &[String],
) -> Run {
    with_shell(target, variables, |context| {
        let context = ShellContext {
            user: launch.user.as_ref(),
            folder: &launch.folder,
            ..context
        };
        shell::start(context, words)
    })
}

/// Follows a script that is run within the container.
pub fn run_script(target: &Target, path: &str) -> Run {
    start_with(target, target.variables.all(), &[path.to_owned()])
}

/// How `new` differs from the target's variables, as far as it is known. An empty value unsets a variable.
pub fn changed_variables(target: &Target, new: &ShellVariables) -> ShellVariables {
    let old = target.variables.all();
    let mut changed = ShellVariables::new();
    for (name, value) in new {
        // Of a search path, the entries that are known are still of use.
        if name.ends_with("PATH") || !value.contains(UNKNOWN) {
            let entries: Vec<&str> = known_entries(value).collect();
            changed.insert(name.clone(), entries.join(":"));
        }
    }
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        changed.insert(name.clone(), String::new());
    }
    changed.retain(|name, value| {
        let default = if name == "PATH" { USUAL_PATH } else { "" };
        let old_value = old.get(name).map_or(default, String::as_str);
        old_value != value && !KEPT_BY_SHELL.contains(&name.as_str())
    });
    changed
}

/// Whether LD_LIBRARY_PATH is known only in part.
pub fn has_unknown_folders(variables: &ShellVariables) -> bool {
    variables
        .get(LIBRARY_PATH)
        .is_some_and(|list| list.contains(UNKNOWN))
}

/// The entries of a colon-separated list whose text could be worked out.
pub fn known_entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(':').filter(|entry| !entry.contains(UNKNOWN))
}

/// Gives every process the variables that `script` leaves, except those that the user has `stated`.
fn adopt_variables(
    target: &mut Target,
    stated: &[&str],
    script: impl Fn(&Target, &ShellVariables) -> Option<ShellVariables>,
) {
    let Some(after) = script(target, target.variables.all()) else {
        return;
    };
    let mut changed = changed_variables(target, &after);
    changed.retain(|name, _| !stated.contains(&name.as_str()));

    // A second run, without LD_LIBRARY_PATH, shows which of its entries come from the script.
    let mut without_path = target.variables.all().clone();
    without_path.remove(LIBRARY_PATH);
    let scripted = script(target, &without_path).and_then(|mut after| after.remove(LIBRARY_PATH));
    target.startup.scripted_folders = match scripted {
        Some(list) if !stated.contains(&LIBRARY_PATH) => {
            known_entries(&list).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    };
    target.startup.has_unknown_folders = has_unknown_folders(&after);

    let mut edited = target.edit();
    for (name, value) in changed {
        edited.set_variable(&name, value);
    }
    (*target, _) = edited.finish();
}

/// Applies what the image's command does for every process: the variables that its ENTRYPOINT passes on to any
/// command, and a run of `ldconfig`.
pub fn enter(target: &mut Target) {
    if target.startup.command.entry_point > 0 {
        adopt_variables(target, &[], passed_on_by_entry_point);
    }
    let run = start(target, &target.startup.command.words);
    let is_root = target.startup.user.is_none();
    if is_root && run.launches.iter().any(refreshes_cache) {
        let mut edited = target.edit();
        if edited.run_ldconfig().is_some() {
            (*target, _) = edited.finish();
        }
    }
}

/// `None` where the ENTRYPOINT does not run the command that it is given.
fn passed_on_by_entry_point(target: &Target, variables: &ShellVariables) -> Option<ShellVariables> {
    let command = &target.startup.command;
    let mut words = command.words[..command.entry_point].to_vec();
    words.push(ANY_COMMAND.to_owned());
    let mut launches = start_with(target, variables, &words).launches.into_iter();
    let launch = launches.rfind(|launch| launch.program == ANY_COMMAND)?;
    Some(launch.variables)
}

fn refreshes_cache(launch: &Launch) -> bool {
    paths::file_name(&launch.program) == "ldconfig"
        && launch.arguments.iter().all(|argument| argument == "-v")
}

/// Runs a conda environment's `activate.d`.
pub fn activate(target: &mut Target, stated: &[&str]) {
    let scripts = format!("{}/etc/conda/activate.d", target.scope.root);
    if !target.tree.is_folder(&scripts) {
        return;
    }
    adopt_variables(target, stated, |target, variables| {
        let (exported, _gaps) = with_shell(target, variables, |context| {
            shell::activate(context, &target.scope.root)
        });
        Some(exported)
    });
    let folders = &target.startup.scripted_folders;
    if !folders.is_empty() {
        let assumptions = &mut target.provenance.assumptions;
        assumptions.retain(|assumption| assumption.kind != AssumptionKind::NoLibraryPath);
        assumptions.push(Assumption::new(
            AssumptionKind::Activated,
            Subject::all_named(folders),
        ));
    }
}

/// How the launched process differs from the target's others, if it does.
pub fn setting(target: &Target, launch: &Launch) -> Option<Arc<Setting>> {
    let mut setting = Setting {
        variables: changed_variables(target, &launch.variables),
        has_unknown_folders: has_unknown_folders(&launch.variables),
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
