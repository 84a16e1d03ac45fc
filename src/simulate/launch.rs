//! Turns the programs that a script starts into entry points, and into settings for those that exist already.

use super::command::{self, setting};
use super::entry::{EntryPoint, Host, Setting};
use super::platform::SimulatorView;
use super::plugin_lists;
use super::python_launch::{self, python_of};
use super::{health_check, runners, runtime_launch};
use crate::interpret::shell::{Launch, Run};
use crate::model::{LIBRARY_PATH, Target};

/// Each is a process of its own, in which all its imports are followed anew.
const MOST_PYTHONS: usize = 8;

/// What the image's command does.
pub struct FollowedCommand {
    pub run: Run,
    /// What its HEALTHCHECK does.
    pub health_check: Run,
    /// The Pythons without which either fails.
    pub entries: Vec<EntryPoint>,
}

/// Follows the image's command, as far as into the application that its Python is to run.
pub fn command(platform: SimulatorView) -> FollowedCommand {
    let startup = &platform.target.startup;
    let mut entries = Vec::new();
    let mut run = start(platform.target, &startup.command.words);
    add_pythons(platform, &mut run, &mut entries);
    let words = health_check::essential_words(&startup.health_check);
    let mut health_check = start(platform.target, &words);
    health_check::allow_for(&run, &mut health_check);
    add_pythons(platform, &mut health_check, &mut entries);
    runtime_launch::check_mains(platform.target, &mut run);
    runtime_launch::check_mains(platform.target, &mut health_check);
    FollowedCommand {
        run,
        health_check,
        entries,
    }
}

fn start(target: &Target, words: &[String]) -> Run {
    if words.is_empty() {
        return Run::default();
    }
    let mut run = command::start(target, words);
    runners::follow(target, &mut run);
    run
}

fn add_pythons(platform: SimulatorView, run: &mut Run, entries: &mut Vec<EntryPoint>) {
    let mut vital: Vec<Launch> = run.vital_launches().cloned().collect();
    vital.sort_by_key(|launch| !launch.is_final);
    for launch in &vital {
        if let Some(entry) = python_launch::entry(platform, launch, run)
            && (launch.is_final || entries.len() < MOST_PYTHONS)
            && !entries.contains(&entry)
        {
            entries.push(entry);
        }
    }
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
                    entry.invocation = plugin_lists::invocation(target, launch);
                    entry.is_command = launch.is_final;
                }
                Host::Python(id) if Some(*id) == python && entry.mains.is_empty() => {
                    entry.setting.clone_from(&setting)
                }
                _ => {}
            }
        }
    }
    entries.sort_by_key(|entry| !entry.is_command);
}

fn changes_library_path(setting: &Setting) -> bool {
    setting.has_unknown_folders || setting.variables.contains_key(LIBRARY_PATH)
}
