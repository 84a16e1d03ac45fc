//! The image's own command, and what start-up scripts set for every process.

use std::collections::BTreeMap;

use crate::base::paths;
use crate::gap::{Assumption, AssumptionKind, Subject};
use crate::interpret::Surroundings;
use crate::interpret::shell::{self, ANY_COMMAND, Run, ShellContext, UNKNOWN};
use crate::model::{LIBRARY_PATH, Target};
use crate::tree::Tree;

pub type Variables = BTreeMap<String, String>;

/// The shell keeps these for itself.
const SHELLS_OWN: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

struct Outside<'a>(&'a Tree, &'a Variables);

impl Surroundings for Outside<'_> {
    fn files(&self) -> &Tree {
        self.0
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.1
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    fn variable_names(&self) -> Vec<&str> {
        self.1.keys().map(String::as_str).collect()
    }
}

fn in_system<T>(target: &Target, variables: &Variables, work: impl FnOnce(ShellContext) -> T) -> T {
    let mut variables = variables.clone();
    variables
        .entry("PATH".to_owned())
        .or_insert_with(|| crate::model::USUAL_PATH.to_owned());
    work(ShellContext {
        surroundings: &Outside(&target.tree, &variables),
        programs: &target.catalog.programs,
        user: target.startup.user.as_ref(),
        machine: &target.arch.to_string(),
        folder: &target.startup.working_folder,
        conda_prefixes: &target.binaries.conda_prefixes,
    })
}

/// Follows a command line that the container runtime is given.
pub fn start(target: &Target, words: &[String]) -> Run {
    start_with(target, &target.startup.command.variables, words)
}

pub fn start_with(target: &Target, variables: &Variables, words: &[String]) -> Run {
    in_system(target, variables, |system| shell::start(system, words))
}

/// Follows a script that is run within the container.
pub fn run_script(target: &Target, path: &str) -> Run {
    in_system(target, target.variables.all(), |system| {
        shell::start(system, &[path.to_owned()])
    })
}

/// What `new` changes in the target's variables, as far as it is known, and whether LD_LIBRARY_PATH is known only in part.
pub fn differences(target: &Target, new: &Variables) -> (Variables, bool) {
    let old = |name: &str| {
        target.variables.all().get(name).map_or(
            if name == "PATH" {
                crate::model::USUAL_PATH
            } else {
                ""
            },
            String::as_str,
        )
    };
    let known = |(name, value): (&String, &String)| {
        let parts: Vec<&str> = value
            .split(':')
            .filter(|part| !part.contains(UNKNOWN))
            .collect();
        (name.ends_with("PATH") || !value.contains(UNKNOWN))
            .then(|| (name.clone(), parts.join(":")))
    };
    let unset = target
        .variables
        .all()
        .keys()
        .filter(|name| !new.contains_key(*name))
        .map(|name| (name.clone(), String::new()));
    let changed = new
        .iter()
        .filter_map(known)
        .chain(unset)
        .filter(|(name, value)| old(name) != value && !SHELLS_OWN.contains(&&**name));
    (
        changed.collect(),
        new.get(LIBRARY_PATH)
            .is_some_and(|list| list.contains(UNKNOWN)),
    )
}

/// Gives every process the variables that `script` leaves, but for those that the user has `stated`.
fn adopt(target: &mut Target, stated: &[&str], script: impl Fn(&Variables) -> Option<Variables>) {
    let Some(left) = script(target.variables.all()) else {
        return;
    };
    let (mut changed, has_unknown_folders) = differences(target, &left);
    changed.retain(|name, _| !stated.contains(&name.as_str()));
    let mut bare = target.variables.all().clone();
    bare.remove(LIBRARY_PATH);
    let own = script(&bare)
        .and_then(|mut left| left.remove(LIBRARY_PATH))
        .filter(|_| !stated.contains(&LIBRARY_PATH));
    let folders = own
        .iter()
        .flat_map(|list| list.split(':'))
        .filter(|folder| !folder.contains(UNKNOWN));
    (
        target.startup.scripted_folders,
        target.startup.has_unknown_folders,
    ) = (folders.map(str::to_owned).collect(), has_unknown_folders);
    let mut edited = target.edit();
    changed
        .into_iter()
        .for_each(|(name, value)| edited.set_variable(&name, value));
    *target = edited.finish().0;
}

/// An ENTRYPOINT that passes on to any command prepares every process of the image.
pub fn enter(target: &mut Target) {
    let words = [
        &target.startup.command.words[..target.startup.command.entry_point],
        &[ANY_COMMAND.to_owned()],
    ]
    .concat();
    let before = target.clone();
    let run = |variables: &Variables| {
        in_system(&before, variables, |system| shell::start(system, &words))
    };
    let passed_on = |variables: &Variables| {
        Some(
            run(variables)
                .launches
                .into_iter()
                .rfind(|own| own.program == ANY_COMMAND)?
                .variables,
        )
    };
    if target.startup.command.entry_point > 0 {
        adopt(target, &[], passed_on);
    }
    let run = start(target, &target.startup.command.words);
    let refreshes = |launch: &shell::Launch| {
        paths::file_name(&launch.program) == "ldconfig"
            && launch.arguments.iter().all(|own| own == "-v")
    };
    if target.startup.user.is_none() && run.launches.iter().any(refreshes) {
        let mut edited = target.edit();
        if edited.run_ldconfig().is_some() {
            *target = edited.finish().0;
        }
    }
}

/// Runs a conda environment's `activate.d`.
pub fn activate(target: &mut Target, stated: &[&str]) {
    let before = target.clone();
    let run = |variables: &Variables| {
        in_system(&before, variables, |system| {
            shell::activate(system, &before.scope.root)
        })
    };
    if !target
        .tree
        .is_folder(&format!("{}/etc/conda/activate.d", target.scope.root))
    {
        return;
    }
    adopt(target, stated, |variables| Some(run(variables).0));
    if !target.startup.scripted_folders.is_empty() {
        target
            .provenance
            .assumptions
            .retain(|assumption| assumption.kind != AssumptionKind::NoLibraryPath);
        target.provenance.assumptions.push(Assumption::new(
            AssumptionKind::Activated,
            Subject::all_named(&target.startup.scripted_folders),
        ));
    }
}
