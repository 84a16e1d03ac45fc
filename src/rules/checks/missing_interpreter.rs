//! Programs, scripts and venvs whose interpreter is not in the target.

use std::collections::BTreeSet;

use crate::base::paths;
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::interpret::Guard;
use crate::interpret::shell::{Refusal, Refused};
use crate::judge::Facts;
use crate::model::{Python, Target, TargetKind};
use crate::rules::{FindingBuilder, venv};
use crate::simulate;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for problem in diagnosis.direct_problems() {
        if matches!(problem.kind, ProblemKind::NoInterpreter) {
            parts.push(of_program(target, problem));
        }
    }
    if diagnosis.simulation.is_whole() {
        let command = diagnosis.simulation.command();
        for refusal in &command.run.refusals {
            parts.extend(of_script(target, refusal));
        }
        for refusal in &command.health_check.refusals {
            parts.extend(of_script(target, refusal).map(FindingBuilder::of_health_check));
        }
    }
    if diagnosis.is_whole() && target.kind != TargetKind::Wheels {
        for python in target.pythons.iter() {
            // A venv that has lost its Python breaks all its console scripts, which need no findings of their own.
            match of_venv(target, python) {
                Some(part) => parts.push(part),
                None => parts.extend(of_console_scripts(target, python)),
            }
        }
    } else {
        parts.extend(of_venvs_behind_problems(diagnosis));
    }
    parts
}

/// Where only some entry points are checked, a venv is reported if one of them fails for its wrong Python.
fn of_venvs_behind_problems(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut reported = BTreeSet::new();
    let mut parts = Vec::new();
    for problem in &diagnosis.problems {
        if let Some(python) = venv::with_wrong_release(target, problem)
            && reported.insert(&python.own_sites)
        {
            parts.extend(of_venv(target, python));
        }
    }
    parts
}

fn of_program(target: &Target, problem: &Problem) -> FindingBuilder {
    let name = paths::file_name(&problem.path);
    let message = format!(
        "{name} cannot start without its interpreter {}",
        problem.name
    );
    FindingBuilder::of_problem(target, problem, message)
        .name(&problem.name)
        .detail("cause", why_no_loader(target, problem))
}

fn why_no_loader(target: &Target, problem: &Problem) -> String {
    let libc = target
        .tree
        .file(&problem.path)
        .and_then(|file| file.elf()?.libc());
    let Some(system) = target.loaders().usual_system(None) else {
        return "the target has no C library".to_owned();
    };
    if let Some(libc) = libc
        && libc != system.libc
    {
        return format!("it is built for {libc}, and the system has {}", system.libc);
    }
    if target.tree.entry(&problem.name).is_some() {
        return "that is not a loader for this machine".to_owned();
    }
    "the target's loader is at another path".to_owned()
}

fn of_script(target: &Target, refusal: &Refusal) -> Option<FindingBuilder> {
    let Refused::NoInterpreter(script) = &refusal.why else {
        return None;
    };
    let interpreter = refusal.name.trim_end_matches('\r');
    let message = format!(
        "{} cannot start without its interpreter {interpreter}",
        paths::file_name(script)
    );
    let trimmed = Refusal {
        name: interpreter.to_owned(),
        ..refusal.clone()
    };
    let part = FindingBuilder::of_refusal(target, &trimmed, message).at_path(script);
    if interpreter != refusal.name {
        let cause =
            "its #! line ends in a carriage return, which the kernel takes as part of that name";
        return Some(
            part.detail("cause", cause.to_owned())
                .advise("save it with LF line endings".to_owned()),
        );
    }
    Some(part.detail("cause", why_no_interpreter(target, interpreter)))
}

fn why_no_interpreter(target: &Target, interpreter: &str) -> String {
    if target.tree.entry(interpreter).is_some()
        && let Some(end) = target.tree.link_end(interpreter)
    {
        return format!("that is a link to {end}, which does not exist");
    }
    if interpreter.contains('/') {
        return "its #! line names it, and there is no such file".to_owned();
    }
    "its #! line has `env` look for it, and it is not on PATH".to_owned()
}

fn of_venv(target: &Target, python: &Python) -> Option<FindingBuilder> {
    let cause = venv::why_python_is_lost(target, python)?;
    let message = format!(
        "the venv {} has lost its Python {}",
        python.prefix, python.version
    );
    let advice =
        "make the venv with the Python that it will run with, at the path where it will be";
    let part = FindingBuilder::new(Facts::CannotStart, &venv::python_link(python), message)
        .name(&format!("python{}", python.version))
        .detail("cause", cause)
        .advise(advice.to_owned());
    Some(part)
}

fn of_console_scripts(target: &Target, python: &Python) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for package in target.packages.iter() {
        if !package.reviewed || !python.own_sites.contains(&package.site) {
            continue;
        }
        for script in package.console_scripts(&target.tree) {
            let path = paths::normalize(&format!("{}/../../../bin/{}", package.site, script.name));
            parts.extend(of_console_script(target, path));
        }
    }
    parts
}

fn of_console_script(target: &Target, path: String) -> Option<FindingBuilder> {
    let run = simulate::start(target, std::slice::from_ref(&path));
    let refusal = run
        .refusals
        .into_iter()
        .find(|refusal| refusal.guard == Guard::None)?;
    let lacks_interpreter = match refusal.why {
        Refused::NoInterpreter(_) => true,
        // Installers put a long path to the interpreter into an `exec` on the second line.
        Refused::Absent => refusal.site.is_some(),
        _ => false,
    };
    if !lacks_interpreter || !refusal.name.contains('/') {
        return None;
    }
    let refusal = Refusal {
        why: Refused::NoInterpreter(path),
        site: None,
        ..refusal
    };
    Some(of_script(target, &refusal)?.without_entries())
}
