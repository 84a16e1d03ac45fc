//! Tells what an exception that ends an import is due to, where that is nothing native.

use super::host::PythonHost;
use crate::base::{paths, text};
use crate::interpret::Site;
use crate::interpret::python::{Crash, CrashKind, Event, Lookup, Session};
use crate::simulate::import_failure::{CodeFault, Lack};
use crate::tree::{READ, User};

/// Some packages explain at length how to install them; the start says what failed.
const LONGEST_QUOTE: usize = 240;

/// The start of the exception's text, on one line.
pub fn quote(crash: &Crash) -> String {
    let words: Vec<&str> = crash.exception.split_whitespace().collect();
    text::shortened(words.join(" ").trim_end_matches(':'), LONGEST_QUOTE)
}

pub fn events_before<'s>(
    session: &'s Session,
    crash: &'s Crash,
) -> impl Iterator<Item = &'s Event> + Clone {
    session.events().take_while(
        move |event| !matches!(event, Event::Crash(other) if std::ptr::eq(other, crash)),
    )
}

pub fn file_of<'a>(host: &'a PythonHost, site: Site) -> &'a str {
    if site.file.is_empty() {
        &host.origin
    } else {
        site.file.as_str()
    }
}

/// `None` for a native lookup.
pub fn of_lookup(
    host: &PythonHost,
    session: &Session,
    crash: &Crash,
    lookup: Lookup,
    site: Site,
) -> Option<CodeFault> {
    let (lack, name) = match lookup {
        Lookup::Module(name) | Lookup::Requirement(name) => (Lack::Module, name),
        Lookup::Name(module, name) => (Lack::Name(module.to_string()), name),
        Lookup::Metadata(name) => (Lack::Metadata, name),
        Lookup::Data(path) => (Lack::File, path),
        Lookup::Syntax(file, _) => (Lack::Syntax, file),
        Lookup::Load(_) | Lookup::Library(_) | Lookup::File(_) | Lookup::Function(..) => {
            return None;
        }
    };
    let mut earlier = events_before(session, crash);
    let may_be_made = match lack {
        Lack::File => may_make_file(host, earlier, crash, &name, site),
        Lack::Module | Lack::Metadata => {
            earlier.any(|event| matches!(event, Event::Started(start) if start.file == site.file))
                || may_be_installed(host, &name)
        }
        _ => false,
    };
    Some(CodeFault {
        lack,
        name: name.to_string(),
        file: file_of(host, site).into(),
        line: site.line,
        exception: quote(crash),
        may_be_made,
    })
}

fn may_be_installed(host: &PythonHost, module: &str) -> bool {
    let Some(setting) = &host.setting else {
        return false;
    };
    // A program that may have changed anything is not taken to write code, unless it is an installer.
    let written: Vec<String> = setting
        .added_paths
        .iter()
        .filter(|path| *path != "/")
        .cloned()
        .collect();
    let mut places = setting
        .search_path
        .iter()
        .flatten()
        .map(|folder| paths::join(folder, &module.replace('.', "/")));
    setting.may_have_more_modules
        || places.any(|place| {
            paths::is_within(&format!("{place}.py"), &written) || paths::is_within(&place, &written)
        })
}

fn may_make_file<'s>(
    host: &PythonHost,
    mut earlier: impl Iterator<Item = &'s Event>,
    crash: &Crash,
    path: &str,
    site: Site,
) -> bool {
    let target = host.platform.target;
    let is_of_other_system =
        target.machine.promise.is_some() && paths::below(path, &target.scope.root).is_none();
    if is_of_other_system
        || host
            .setting
            .as_ref()
            .is_some_and(|setting| paths::is_within(path, &setting.added_paths))
    {
        return true;
    }
    earlier.any(|event| match event {
        Event::Handed(given) => {
            *given == path || (*given != "/" && paths::below(path, given).is_some())
        }
        Event::Started(start) => start.file == site.file,
        // Code that has seen the file to be absent, and opens it all the same, has done something about it.
        Event::NotFound(Lookup::Data(asked), asker) => {
            *asked == path && *asker != site && crash.site == site
        }
        _ => false,
    })
}

/// For an exception that no lookup has caused. `None` where a variable that is set at run time may avoid it, and for
/// an operation that fails, whose operands may not be what they seem.
pub fn of_refusal(host: &PythonHost, session: &Session, crash: &Crash) -> Option<CodeFault> {
    let files = [crash.site.file, crash.statement.file];
    let mut earlier = events_before(session, crash);
    let wants_input =
        earlier.any(|event| matches!(event, Event::Unset(site) if files.contains(&site.file)));
    let class = crash.exception.split(':').next()?;
    if wants_input || crash.kind == CrashKind::Stumble || !is_meant(crash, class) {
        return None;
    }
    Some(CodeFault {
        lack: Lack::Consent,
        name: class.to_owned(),
        file: file_of(host, crash.site).into(),
        line: crash.site.line,
        exception: quote(crash),
        may_be_made: false,
    })
}

/// Whether the code refuses on purpose. An error from deep within another module is that module's check of its
/// arguments, which is the first thing to notice a value that a model has not got quite right.
fn is_meant(crash: &Crash, class: &str) -> bool {
    // Within a function, an assertion states what its author is sure of.
    if class == "AssertionError" {
        return crash.site == crash.statement;
    }
    crash.kind == CrashKind::Exit
        || crash.site.file == crash.statement.file
        || matches!(class, "ImportError" | "ModuleNotFoundError")
}

/// The first source of the process that its user may not read.
pub fn of_rights(host: &PythonHost, user: &User) -> Option<CodeFault> {
    let tree = &host.platform.target.tree;
    for source in host
        .recorder
        .sources
        .iter()
        .filter(|source| !source.ends_with(".so"))
    {
        let Some(obstacle) = tree.obstacle(user, source, READ) else {
            continue;
        };
        // Python takes the compiled file, and only looks at the source's date.
        let minor = host.platform.target.pythons[host.python].version.minor;
        let stem = paths::file_name(source).trim_end_matches(".py");
        let compiled = format!(
            "{}/__pycache__/{stem}.cpython-3{minor}.pyc",
            paths::parent(source)
        );
        if tree.file(&compiled).is_some() && tree.obstacle(user, &compiled, READ).is_none() {
            continue;
        }
        return Some(CodeFault {
            lack: Lack::Rights(obstacle),
            name: source.to_string(),
            file: source.clone(),
            line: 0,
            exception: String::new(),
            may_be_made: false,
        });
    }
    None
}
