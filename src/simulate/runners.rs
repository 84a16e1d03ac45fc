//! Follows a program that runs a command in a project's environment, as `uv run` does.

use super::command;
use super::words::Words;
use crate::base::paths;
use crate::catalog::Runner;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::interpret::shell::{Launch, Run, UNKNOWN};
use crate::model::Target;

/// Adds to `run` what each of its runners starts.
pub fn follow(target: &Target, run: &mut Run) {
    for index in 0..run.launches.len() {
        let launch = run.launches[index].clone();
        let mut runners = target.catalog.launchers.runners.iter();
        let Some(runner) = runners.find(|runner| runner.name == paths::file_name(&launch.program))
        else {
            continue;
        };
        let words = Words::read(&launch.arguments, &runner.flags);
        let [subcommand, command, ..] = words.operands[..] else {
            continue;
        };
        if subcommand[0] != runner.subcommand {
            continue;
        }
        match started_by(target, runner, &launch, command) {
            Some(inner) => {
                run.launches.extend(inner.launches);
                run.refusals.extend(inner.refusals);
                run.gaps.extend(inner.gaps);
            }
            None => run.gaps.push(Gap::new(
                GapKind::UnknownApplication,
                Subject::named(&runner.name),
            )),
        }
    }
}

/// `None` where the environment is not in the target, or an option picks another.
fn started_by(
    target: &Target,
    runner: &Runner,
    launch: &Launch,
    command: &[String],
) -> Option<Run> {
    let options = Words::read(
        &launch.arguments[..launch.arguments.len() - command.len()],
        &runner.flags,
    );
    if options
        .names()
        .any(|name| runner.unfollowed_options.matches(name) || name.contains(UNKNOWN))
        || runner
            .unfollowed_variables
            .iter()
            .any(|name| launch.variables.contains_key(name))
        || has_own_requirements(target, runner, &paths::join(&launch.folder, &command[0]))
    {
        return None;
    }
    let project = project_of(target, runner, &launch.folder);
    let mut words = command.to_vec();
    if options.has(&runner.module_flags) {
        words.splice(..0, ["python".to_owned(), "-m".to_owned()]);
    } else if command[0].ends_with(".py") {
        words.insert(0, "python".to_owned());
    }
    let programs = paths::join(&environment_of(runner, launch, project), "bin");
    let mut variables = launch.variables.clone();
    if target.tree.is_folder(&programs) {
        let path = variables.entry("PATH".to_owned()).or_default();
        *path = format!("{programs}:{path}");
    } else if project.is_some() || words[0].starts_with("python") {
        // It makes the environment, or picks a Python, when it runs.
        return None;
    }
    let installs = project.is_some()
        && !options.names().any(|name| name == runner.no_install_flag)
        && !launch.variables.contains_key(&runner.no_install_variable);
    let mut run = command::start_from(target, launch, &variables, &words);
    for inner in &mut run.launches {
        inner.is_final &= launch.is_final;
        inner.may_follow_installer |= installs || launch.may_follow_installer;
        inner.added_paths.extend_from_slice(&launch.added_paths);
        if launch.guard != Guard::None {
            inner.guard = launch.guard;
        }
    }
    for refusal in run
        .refusals
        .iter_mut()
        .filter(|refusal| refusal.guard == Guard::None)
    {
        refusal.guard = if installs {
            Guard::Undecided
        } else {
            launch.guard
        };
    }
    Some(run)
}

fn has_own_requirements(target: &Target, runner: &Runner, script: &str) -> bool {
    let file = target.tree.file(script);
    file.and_then(|file| file.script()?.source().ok())
        .is_some_and(|source| source.lines().any(|line| line == runner.inline_mark))
}

/// Outside a project, an active environment comes first.
fn environment_of(runner: &Runner, launch: &Launch, project: Option<&str>) -> String {
    let variable = match project {
        Some(_) => runner.environment_variable.as_str(),
        None => "VIRTUAL_ENV",
    };
    let name = launch.variables.get(variable);
    paths::join(
        project.unwrap_or(&launch.folder),
        name.unwrap_or(&runner.environment),
    )
}

/// The nearest folder at or above `folder` that has the project's file.
fn project_of<'a>(target: &Target, runner: &Runner, folder: &'a str) -> Option<&'a str> {
    let mut ends = folder
        .match_indices('/')
        .map(|(end, _)| end.max(1))
        .chain([folder.len()]);
    let end = ends.rfind(|end| {
        target
            .tree
            .file(&paths::join(&folder[..*end], &runner.project_file))
            .is_some()
    })?;
    Some(&folder[..end])
}
