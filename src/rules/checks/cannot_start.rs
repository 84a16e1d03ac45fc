//! What the image's command, or a script on its way, cannot start, read or change.

use crate::base::secret::Redacted;
use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::interpret::shell::{Obstacle, Refusal, Refused};
use crate::judge::Facts;
use crate::model::{Target, TargetKind};
use crate::rules::code_faults::{self, MetFault};
use crate::rules::{FindingBuilder, Remedy, describe};
use crate::simulate::Lack;
use crate::tree::Access;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let faults = diagnosis.code_faults(|lack| matches!(lack, Lack::Rights(_) | Lack::Consent));
    let mut parts: Vec<_> = faults.into_iter().map(|met| of_code(target, met)).collect();
    if !diagnosis.simulation.is_whole() {
        return parts;
    }
    let command = diagnosis.simulation.command();
    for refusal in &command.run.refusals {
        parts.extend(of_refusal(target, refusal));
    }
    for refusal in &command.health_check.refusals {
        parts.extend(of_refusal(target, refusal).map(FindingBuilder::of_health_check));
    }
    parts.extend(unknown_user(target));
    parts.extend(working_folder_is_a_file(target));
    parts.extend(lost_command(target));
    parts
}

/// A source that the user may not read, or an import that refuses to run.
fn of_code(target: &Target, met: MetFault) -> FindingBuilder {
    let fault = met.fault;
    let asker = code_faults::asker(target, &fault.file);
    let Lack::Rights(obstacle) = &fault.lack else {
        return met
            .finding(format!("{asker} raises {} whenever it runs", fault.name))
            .name(&fault.name)
            .detail("then", code_faults::consequence(target, fault));
    };
    let denial = met
        .trace
        .entry
        .user(target)
        .map(|user| target.tree.denial(user, obstacle));
    met.finding(format!("{asker} is closed to the image's user"))
        .name(&fault.name)
        .detail("cause", denial)
        .blocked_by(obstacle)
        .remedy(Remedy::Permit {
            path: obstacle.clone(),
        })
}

fn of_setting(setting: &str, message: String) -> FindingBuilder {
    FindingBuilder::new(Facts::CannotStart, setting, message).of_command()
}

fn unknown_user(target: &Target) -> Option<FindingBuilder> {
    let name = target.startup.command.unknown_user.as_ref()?;
    let message = format!("the image runs as {name}, which it does not define");
    Some(of_setting("USER", message).name(name))
}

fn working_folder_is_a_file(target: &Target) -> Option<FindingBuilder> {
    let file = target.file_in_place_of_working_folder()?;
    let message = format!(
        "the image's working folder {} cannot be entered",
        target.startup.working_folder
    );
    Some(
        of_setting("WORKDIR", message)
            .name(file)
            .detail("cause", format!("{file} is a file")),
    )
}

fn lost_command(target: &Target) -> Option<FindingBuilder> {
    let startup = &target.startup;
    if !startup.expects_command
        || target.kind != TargetKind::Image
        || !startup.command.words.is_empty()
    {
        return None;
    }
    let message = "the image has no ENTRYPOINT or CMD, and the release before had".to_owned();
    Some(of_setting("ENTRYPOINT", message).name("ENTRYPOINT"))
}

fn of_refusal(target: &Target, refusal: &Refusal) -> Option<FindingBuilder> {
    let name = &refusal.name;
    let fault = fault_in_words(&refusal.why)?;
    let is_absent = matches!(refusal.why, Refused::Absent | Refused::NotOnPath(_));
    // A word that names nothing in the image could be anything, a secret included.
    let shown = if is_absent || refusal.why == Refused::NoModule {
        Redacted::program(name).to_string()
    } else {
        name.clone()
    };
    let asker = match &refusal.site {
        Some((script, _)) if script != name => paths::file_name(script),
        _ => "the image's command",
    };
    let message = format!("{asker} needs {shown}, which {fault}");
    let redacted = Refusal {
        name: shown,
        ..refusal.clone()
    };
    let mut part = FindingBuilder::of_refusal(target, &redacted, message)
        .detail("cause", cause(target, refusal));
    match &refusal.why {
        Refused::Denied(path, _) => {
            part = part
                .blocked_by(path)
                .remedy(Remedy::Permit { path: path.clone() });
        }
        Refused::NotExecutable(path) => {
            part = part.remedy(Remedy::Permit { path: path.clone() });
        }
        Refused::Unwritable(obstacle) | Refused::NotOwned(obstacle) => {
            let user = &obstacle.user;
            part = part.advise(format!(
                "make {name} when the image is built, and give it to {user}"
            ));
        }
        Refused::LineEndings => part = part.advise("save it with LF line endings".to_owned()),
        Refused::NotInShell { .. } => {
            part = part
                .advise("run the script with bash, or keep to what a POSIX shell has".to_owned());
        }
        Refused::Unset => {
            part = part.advise(format!(
                "write ${{{name}:+:${name}}} to extend it, or set it with ENV"
            ));
        }
        _ => {}
    }
    if is_absent {
        part = part.detail("near", similar_programs(target, name));
        if name.contains(' ') && refusal.site.is_none() {
            part = part.advise(
                "in a JSON list, each word of the command is a string of its own".to_owned(),
            );
        }
    }
    Some(part)
}

/// `None` for what `missing-interpreter` reports.
fn fault_in_words(why: &Refused) -> Option<&'static str> {
    Some(match why {
        Refused::NoInterpreter(_) => return None,
        Refused::Absent => "does not exist",
        Refused::NotOnPath(_) => "is not on PATH",
        Refused::OnRelativePath(_) => "is found through a relative entry of PATH",
        Refused::NotExecutable(_) => "is not executable",
        Refused::IsFolder => "is a folder",
        Refused::Denied(..) => "is closed to the image's user",
        Refused::Unwritable(_) => "its user may not write",
        Refused::NotOwned(_) => "its user does not own",
        Refused::NoFormat => "is neither a program nor a script with a #! line",
        Refused::LineEndings => "has Windows line endings",
        Refused::NotInShell { .. } => "its shell does not have",
        Refused::Unset => "is not set",
        Refused::NoEnvironment => "is no conda environment of the image",
        Refused::NoStandardLibrary => "has no standard library",
        Refused::NoModule => "is no module that its Python finds",
    })
}

fn cause(target: &Target, refusal: &Refusal) -> Option<String> {
    match &refusal.why {
        Refused::Absent => why_absent(target, &refusal.name),
        Refused::NotOnPath(list) => Some(format!("PATH is {list}")),
        Refused::OnRelativePath(entry) => Some(format!(
            "the container runtime refuses what it finds through `{entry}`; write that entry in full"
        )),
        Refused::NotExecutable(path) => Some(format!("{path} has no execute bit")),
        Refused::Denied(path, user) => Some(target.tree.denial(user, path)),
        Refused::Unwritable(obstacle) => Some(forbidden("write to", obstacle)),
        Refused::NotOwned(obstacle) => Some(forbidden("change the rights of", obstacle)),
        Refused::NotInShell { shell, dialect } => Some(format!("{shell} is {dialect}, not bash")),
        Refused::Unset => Some(
            "under `set -u`, the shell ends where it reads a variable that is not set".to_owned(),
        ),
        Refused::NoFormat if starts_with_byte_order_mark(target, &refusal.name) => {
            Some("a byte-order mark stands before its #!".to_owned())
        }
        _ => None,
    }
}

fn forbidden(action: &str, obstacle: &Obstacle) -> String {
    let Obstacle { path, access, user } = obstacle;
    let Access { mode, owner, group } = access;
    format!("the user {user} may not {action} {path} (mode {mode:o}, owner {owner}:{group})")
}

fn why_absent(target: &Target, name: &str) -> Option<String> {
    let path = target.absolute(name);
    if target.tree.entry(&path).is_some()
        && let Some(end) = target.tree.link_end(&path)
    {
        return Some(format!("it is a link to {end}"));
    }
    describe::removal(target, paths::file_name(name))
}

fn starts_with_byte_order_mark(target: &Target, path: &str) -> bool {
    let data = target.tree.file(path).and_then(|file| file.data());
    data.is_some_and(|data| data.starts_with("\u{feff}".as_bytes()))
}

/// Programs of that name elsewhere, or else the one that lies where it should.
fn similar_programs(target: &Target, command: &str) -> Option<String> {
    let name = paths::file_name(command);
    let scripts = target
        .binaries
        .scripts
        .iter()
        .filter(|path| paths::file_name(path) == name);
    let namesakes: Vec<&String> = target.binaries.named(name).iter().chain(scripts).collect();
    if !namesakes.is_empty() {
        return Some(text::list(&namesakes, 3));
    }
    if !command.contains('/') {
        return None;
    }
    let folder = paths::normalize(paths::parent(&target.absolute(command)));
    let mut programs = Vec::new();
    for neighbour in target.tree.names(&folder) {
        let file = target.tree.file(&paths::join(&folder, neighbour));
        if file.is_some_and(|file| file.is_executable()) {
            programs.push(neighbour);
        }
    }
    let likely = match programs[..] {
        [only] => only,
        _ => text::closest(name, programs.iter().copied())?,
    };
    Some(paths::join(&folder, likely))
}
