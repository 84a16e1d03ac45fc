//! Whether a venv still leads to the Python that it was made with.

use crate::base::paths;
use crate::diagnose::{Problem, ProblemKind};
use crate::model::{Python, Target, TargetKind};
use crate::python::Version;
use crate::simulate::Host;

pub fn python_link(python: &Python) -> String {
    format!("{}/bin/python", python.prefix)
}

/// Why the venv's `bin/python` cannot run its packages. `None` where it can, or where this is no venv.
pub fn why_python_is_lost(target: &Target, python: &Python) -> Option<String> {
    let tree = &target.tree;
    let link = python_link(python);
    let has_config = tree
        .file(&paths::join(&python.prefix, "pyvenv.cfg"))
        .is_some();
    let has_link = tree.entry(&link).is_some();
    if !has_config || !has_link {
        return None;
    }
    let real = tree.real_path(&link);
    if target
        .pythons
        .iter()
        .any(|other| borrows_packages(other, python))
    {
        return None;
    }
    let Some(real) = real else {
        return Some(format!(
            "bin/python leads to {}, which does not exist",
            tree.link_end(&link)?
        ));
    };
    let release = Version::parse(paths::file_name(&real).strip_prefix("python3")?)?;
    let has_packages_for_it = target
        .pythons
        .iter()
        .any(|other| other.prefix == python.prefix && other.version.minor == release.minor);
    if has_packages_for_it {
        return None;
    }
    Some(format!(
        "bin/python leads to {real}, which does not look in lib/python{}",
        python.version
    ))
}

/// The venv of the problem's process, if that runs another release than its packages are for, and this can explain the
/// problem: symbols and imports depend on the interpreter, and the search for a library does not.
pub fn with_wrong_release<'a>(target: &'a Target, problem: &Problem) -> Option<&'a Python> {
    let Host::Python(python) = problem.trace.entry.host else {
        return None;
    };
    let depends_on_release = matches!(
        problem.kind,
        ProblemKind::Symbols { .. } | ProblemKind::Import(_)
    );
    if !depends_on_release || target.kind == TargetKind::Wheels {
        return None;
    }
    let python = &target.pythons[python];
    if *python.executable.as_ref()? != python_link(python) {
        return None;
    }
    why_python_is_lost(target, python)?;
    Some(python)
}

/// A venv's packages may be meant for another Python, which is told where they are.
fn borrows_packages(other: &Python, venv: &Python) -> bool {
    other.executable.is_some()
        && other.prefix != venv.prefix
        && venv.own_sites.iter().any(|site| other.sites.contains(site))
}
