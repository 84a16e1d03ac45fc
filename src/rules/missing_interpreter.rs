use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::interpret::Guard;
use crate::interpret::shell::{Refusal, Refused};
use crate::judge::Facts;
use crate::model::{Python, Target, TargetKind};
use crate::python::Version;
use crate::simulate;

/// Programs, scripts and venvs whose interpreter is not in the target.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, of_programs(diagnosis));
    if diagnosis.simulation.is_whole() {
        parts.extend(
            diagnosis
                .simulation
                .command()
                .run
                .refusals
                .iter()
                .filter_map(|refusal| of_script(target, refusal)),
        );
    }
    for python in target
        .pythons
        .iter()
        .filter(|_| diagnosis.is_whole() && target.kind != TargetKind::Wheels)
    {
        match of_venv(target, python) {
            Some(part) => parts.push(part),
            None => parts.extend(of_console_scripts(target, python)),
        }
    }
    parts
}

fn of_script(target: &Target, refusal: &Refusal) -> Option<FindingBuilder> {
    let (Refused::NoInterpreter(script), name) =
        (&refusal.why, refusal.name.trim_end_matches('\r'))
    else {
        return None;
    };
    let message = format!(
        "{} cannot start without its interpreter {name}",
        paths::file_name(script)
    );
    let is_crlf = name != refusal.name;
    let cause = match target
        .tree
        .entry(name)
        .and_then(|_| target.tree.link_end(name))
    {
        _ if is_crlf => {
            "its #! line ends in a carriage return, which the kernel takes as part of that name"
                .to_owned()
        }
        Some(end) => format!("that is a link to {end}, which does not exist"),
        None if name.contains('/') => "its #! line names it, and there is no such file".to_owned(),
        None => "its #! line has `env` look for it, and it is not on PATH".to_owned(),
    };
    let part = FindingBuilder::of_refusal(
        target,
        &Refusal {
            name: name.to_owned(),
            ..refusal.clone()
        },
        message,
    );
    Some(
        part.at_path(script)
            .detail("cause", cause)
            .advise(is_crlf.then(|| "save it with LF line endings".to_owned())),
    )
}

fn of_venv(target: &Target, python: &Python) -> Option<FindingBuilder> {
    let (tree, link) = (&target.tree, format!("{}/bin/python", python.prefix));
    tree.file(&paths::join(&python.prefix, "pyvenv.cfg"))
        .zip(tree.entry(&link))?;
    // Its packages may be meant for another Python, which is told where they are.
    let is_lent = |other: &Python| {
        other.prefix != python.prefix
            && python
                .own_sites
                .iter()
                .any(|site| other.sites.contains(site))
    };
    let cause = match tree.real_path(&link) {
        _ if target
            .pythons
            .iter()
            .any(|other| other.executable.is_some() && is_lent(other)) =>
        {
            return None;
        }
        None => format!(
            "bin/python leads to {}, which does not exist",
            tree.link_end(&link)?
        ),
        Some(real) => {
            let version = Version::parse(paths::file_name(&real).strip_prefix("python3")?)?;
            let has_packages = |other: &Python| {
                other.prefix == python.prefix && other.version.minor == version.minor
            };
            (!target.pythons.iter().any(has_packages)).then(|| {
                format!(
                    "bin/python leads to {real}, which does not look in lib/python{}",
                    python.version
                )
            })?
        }
    };
    let message = format!(
        "the venv {} has lost its Python {}",
        python.prefix, python.version
    );
    let part = FindingBuilder::new(Facts::CannotStart, &link, message)
        .name(&format!("python{}", python.version));
    Some(
        part.detail("cause", cause).advise(
            "make the venv with the Python that it will run with, at the path where it will be"
                .to_owned(),
        ),
    )
}

fn of_console_scripts(target: &Target, python: &Python) -> Vec<FindingBuilder> {
    let own = target
        .packages
        .iter()
        .filter(|package| package.reviewed && python.own_sites.contains(&package.site));
    let files = own.flat_map(|package| {
        let scripts = package.console_scripts(&target.tree).into_iter();
        scripts.map(|script| {
            paths::normalize(&format!("{}/../../../bin/{}", package.site, script.name))
        })
    });
    let lost = |path: String| {
        let refusal = simulate::start(target, std::slice::from_ref(&path))
            .refusals
            .into_iter()
            .find(|own| own.guard == Guard::None)?;
        // A long path to the interpreter stands in an `exec` on the second line.
        let is_interpreter = matches!(
            (&refusal.why, &refusal.site),
            (Refused::NoInterpreter(_), _) | (Refused::Absent, Some(_))
        );
        let refusal = Refusal {
            why: Refused::NoInterpreter(path),
            site: None,
            ..refusal
        };
        of_script(target, &refusal)
            .filter(|_| is_interpreter && refusal.name.contains('/'))
            .map(FindingBuilder::without_entries)
    };
    files.filter_map(lost).collect()
}

fn of_programs(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let missing = diagnosis
        .own_problems()
        .filter(|problem| matches!(problem.kind, ProblemKind::NoInterpreter));
    let parts = missing.map(|problem| {
        let (name, own) = (
            paths::file_name(&problem.path),
            target
                .tree
                .file(&problem.path)
                .and_then(|file| file.elf()?.libc()),
        );
        let cause = match (own, target.loaders().usual_system(None)) {
            (Some(own), Some(system)) if own != system.libc => {
                format!("it is built for {own}, and the system has {}", system.libc)
            }
            (_, None) => "the target has no C library".to_owned(),
            _ if target.tree.entry(&problem.name).is_some() => {
                "that is not a loader for this machine".to_owned()
            }
            _ => "the target's loader is at another path".to_owned(),
        };
        let part = diagnosis.finding(
            problem,
            format!(
                "{name} cannot start without its interpreter {}",
                problem.name
            ),
        );
        part.name(&problem.name).detail("cause", cause)
    });
    parts.collect()
}
