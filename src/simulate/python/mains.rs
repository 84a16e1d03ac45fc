//! Follows what a Python is started for: a module, a file, an application, or a console script's function.

use super::host::PythonHost;
use super::{faults, outcome};
use crate::interpret::python::{Event, PythonInstallation, Session};
use crate::python::ConsoleScript;
use crate::simulate::entry::{EntryPoint, Main};

/// Python itself imports these first. The arguments are left unknown: they may be secrets, and users change them.
const START: &str =
    "import encodings.aliases, encodings.utf_8, sys, _host; sys.argv = _host.unknown()";

/// JSON's strings are Python's too.
fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn is_dotted_name(text: &str) -> bool {
    text.split('.')
        .all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

fn source_of(main: &Main) -> String {
    match main {
        Main::Attribute(module, name) if is_dotted_name(module) && is_dotted_name(name) => {
            import_of(module, name)
        }
        Main::Import(module) | Main::Attribute(module, _) => {
            format!("__import__({})", literal(module))
        }
        Main::Module(module) => format!(
            "import runpy; runpy.run_module({}, None, '__main__', True)",
            literal(module)
        ),
        Main::File(path) => format!(
            "import runpy; runpy.run_path({}, None, '__main__')",
            literal(path)
        ),
        Main::Code(source) => source.clone(),
    }
}

/// As an installer writes it into a console script.
fn import_of(module: &str, name: &str) -> String {
    format!(
        "from {module} import {}",
        name.split('.').next().unwrap_or_default()
    )
}

fn run(host: &mut PythonHost, session: &mut Session, python: &PythonInstallation, source: &str) {
    outcome::record(host, session, |host, session| {
        session.run(host, python, source)
    });
}

pub fn follow(
    host: &mut PythonHost,
    session: &mut Session,
    python: &PythonInstallation,
    entry: &EntryPoint,
) {
    run(host, session, python, START);
    for main in &entry.mains {
        run(host, session, python, &source_of(main));
    }
    let target = host.platform.target;
    for framework in &target.catalog.launchers.frameworks {
        let has_failed = session.events().any(Event::is_fatal);
        if session.has_imported(&framework.module) && !has_failed {
            run(host, session, python, &framework.source);
        }
    }
    if let Some(fault) = entry
        .user(target)
        .and_then(|user| faults::of_rights(host, user))
    {
        outcome::record_fault(host, fault);
    }
}

/// `session` has imported the script's module.
pub fn call_script(
    host: &mut PythonHost,
    session: &Session,
    python: &PythonInstallation,
    script: &ConsoleScript,
) {
    let ConsoleScript {
        module, function, ..
    } = script;
    if !is_dotted_name(module) || !is_dotted_name(function) {
        return;
    }
    let mut session = session.clone();
    let before = host.recorder.mark();
    host.is_in_script = true;
    let source = format!(
        "import sys, _host; sys.argv = _host.unknown()\n{}\n{function}()",
        import_of(module, function)
    );
    outcome::record(host, &mut session, |host, session| {
        session.run_while_certain(host, python, &source)
    });
    host.is_in_script = false;
    host.recorder.process.rewind(before.process);
}

/// The `entry_points.txt` that declares a script which starts in `module`.
pub fn declaration_of(host: &PythonHost, module: &str) -> Option<String> {
    let target = host.platform.target;
    let mut reviewed = target.packages.iter().filter(|package| package.reviewed);
    let package = reviewed.find(|package| {
        package
            .console_scripts(&target.tree)
            .iter()
            .any(|script| script.module == module)
    })?;
    Some(package.entry_points_file())
}
