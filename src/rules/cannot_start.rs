use super::{FindingBuilder, Remedy};
use crate::base::secret::Redacted;
use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::interpret::shell::{Refusal, Refused};
use crate::judge::Facts;
use crate::model::{Target, TargetKind};

/// What the image's command, or a script on its way, cannot start or read.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, command) = (diagnosis.target, diagnosis.simulation.command());
    if !diagnosis.simulation.is_whole() {
        return Vec::new();
    }
    let of_setting = |name: &str, message: String| {
        FindingBuilder::new(Facts::CannotStart, name, message).of_command()
    };
    let mut parts: Vec<FindingBuilder> = command
        .run
        .refusals
        .iter()
        .filter_map(|refusal| finding(target, refusal))
        .collect();
    if let Some(name) = &target.startup.command.unknown_user {
        parts.push(
            of_setting(
                "USER",
                format!("the image runs as {name}, which it does not define"),
            )
            .name(name),
        );
    }
    if let Some(file) = target.file_in_place_of_working_folder() {
        let message = format!(
            "the image's working folder {} cannot be entered",
            target.startup.working_folder
        );
        parts.push(
            of_setting("WORKDIR", message)
                .name(file)
                .detail("cause", format!("{file} is a file")),
        );
    }
    if target.startup.expects_command
        && target.kind == TargetKind::Image
        && target.startup.command.words.is_empty()
    {
        let message = "the image has no ENTRYPOINT or CMD, and the release before had".to_owned();
        parts.push(of_setting("ENTRYPOINT", message).name("ENTRYPOINT"));
    }
    parts
}

fn finding(target: &Target, refusal: &Refusal) -> Option<FindingBuilder> {
    let (name, permit) = (&refusal.name, |path: &String| {
        Some(Remedy::Permit { path: path.clone() })
    });
    let (what, cause, remedy) = match &refusal.why {
        Refused::NoInterpreter(_) => return None,
        Refused::Absent => ("does not exist", why_absent(target, name), None),
        Refused::NotOnPath(list) => ("is not on PATH", Some(format!("PATH is {list}")), None),
        Refused::OnRelativePath(entry) => (
            "is found through a relative entry of PATH",
            Some(format!(
                "the container runtime refuses what it finds through `{entry}`; write that entry in full"
            )),
            None,
        ),
        Refused::NotExecutable(path) => (
            "is not executable",
            Some(format!("{path} has no execute bit")),
            permit(path),
        ),
        Refused::IsFolder => ("is a folder", None, None),
        Refused::Denied(path, user) => (
            "is closed to the image's user",
            Some(target.tree.denial(user, path)),
            permit(path),
        ),
        Refused::NoFormat => (
            "is neither a program nor a script with a #! line",
            starts_with_mark(target, name),
            None,
        ),
        Refused::LineEndings => ("has Windows line endings", None, None),
        Refused::NoEnvironment => ("is no conda environment of the image", None, None),
        Refused::NoModule => ("is no module that its Python finds", None, None),
    };
    let is_absent = matches!(refusal.why, Refused::Absent | Refused::NotOnPath(_));
    let names_nothing = is_absent || refusal.why == Refused::NoModule;
    let shown = if names_nothing {
        Redacted::program(name).to_string()
    } else {
        name.clone()
    };
    let message = match &refusal.site {
        Some((script, _)) if script != name => {
            format!("{} needs {shown}, which {what}", paths::file_name(script))
        }
        _ => format!("the image's command needs {shown}, which {what}"),
    };
    let refusal = &Refusal {
        name: shown,
        ..refusal.clone()
    };
    let part = FindingBuilder::of_refusal(target, refusal, message)
        .detail("cause", cause)
        .remedy(remedy);
    let advice = match name.contains(' ') && is_absent && refusal.site.is_none() {
        true => Some("in a JSON list, each word of the command is a string of its own".to_owned()),
        false => {
            (refusal.why == Refused::LineEndings).then(|| "save it with LF line endings".to_owned())
        }
    };
    Some(
        part.detail("near", is_absent.then(|| near(target, name)).flatten())
            .advise(advice),
    )
}

fn why_absent(target: &Target, name: &str) -> Option<String> {
    let path = target.absolute(name);
    let removed = || {
        target
            .tree
            .removed_named(paths::file_name(name))
            .map(|(path, layer)| format!("{} removed {path}", target.layers().name(layer)))
    };
    target
        .tree
        .entry(&path)
        .and_then(|_| target.tree.link_end(&path))
        .map(|end| format!("it is a link to {end}"))
        .or_else(removed)
}

fn starts_with_mark(target: &Target, path: &str) -> Option<String> {
    target
        .tree
        .file(path)?
        .data()?
        .starts_with("\u{feff}".as_bytes())
        .then(|| "a byte-order mark stands before its #!".to_owned())
}

/// A program of that name elsewhere, or else what lies where it should.
fn near(target: &Target, name: &str) -> Option<String> {
    let own = paths::file_name(name);
    let scripts = target
        .binaries
        .scripts
        .iter()
        .filter(|path| paths::file_name(path) == own);
    let mut found: Vec<String> = target
        .binaries
        .named(own)
        .iter()
        .chain(scripts)
        .cloned()
        .collect();
    if found.is_empty() && name.contains('/') {
        let folder = paths::normalize(paths::parent(&target.absolute(name)));
        let names: Vec<&str> = target
            .tree
            .names(&folder)
            .filter(|name| {
                target
                    .tree
                    .file(&paths::join(&folder, name))
                    .is_some_and(|file| file.is_executable())
            })
            .collect();
        found.extend(
            text::closest(own, names.iter().copied())
                .or(names.first().copied().filter(|_| names.len() == 1))
                .map(|own| paths::join(&folder, own)),
        );
    }
    (!found.is_empty()).then(|| text::list(&found, 3))
}
