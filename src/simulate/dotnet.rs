//! The start of a .NET application: it opens the runtime's libraries, and they open ICU unless it is set to invariant.

use indexmap::IndexSet;
use serde_json::Value;

use super::command;
use super::entry::{EntryPoint, Focus, Host, LateOpen, Open, Purpose};
use super::runtime_launch::RuntimeLaunch;
use crate::base::{paths, text};
use crate::catalog::Switch;
use crate::elf::Elf;
use crate::interpret::shell::{Launch, UNKNOWN};
use crate::model::Target;

/// An application as the command starts it.
struct Application<'a> {
    target: &'a Target,
    launch: &'a Launch,
    /// The real path of `dotnet`, or of the application's own launcher.
    program: String,
    folder: String,
    /// The `runtimeOptions` of its configuration.
    options: Value,
}

/// `None` where the launch is no .NET application, or its runtime is not found.
pub fn entry(target: &Target, started: &RuntimeLaunch) -> Option<EntryPoint> {
    let application = Application::of(target, started)?;
    let runtime = application.runtime_folder()?;
    let mut entry = EntryPoint::new(
        target.show(&application.program).into(),
        Host::Program(application.program.as_str().into()),
        Focus::Series,
    );
    entry.is_command = true;
    entry.setting = command::setting(target, started.launch);
    if application.needs_icu() {
        entry.late_opens = icu_opens(target, &runtime);
    }
    let names = target.catalog.managed.dotnet.libraries.iter();
    let libraries = names.map(|name| paths::join(&runtime, name));
    let callers = entry.late_opens.iter().map(|open| open.caller.clone());
    for library in libraries.chain(callers).collect::<IndexSet<_>>() {
        // Not every release has them all under these names.
        if let Some(path) = target.tree.real_path(&library) {
            entry.opens.push(Open {
                path: path.into(),
                module: None,
                purpose: Purpose::EntryPoint,
            });
        }
    }
    Some(entry)
}

/// Whether the file mentions this library of ICU only to add a version to its name. It then depends on the application
/// whether the library is opened.
pub fn completes(target: &Target, elf: &Elf, stem: &str) -> bool {
    let libraries = &target.catalog.managed.dotnet.icu.libraries;
    libraries.iter().any(|library| paths::stem(library) == stem) && opens_icu(target, elf)
}

fn opens_icu(target: &Target, elf: &Elf) -> bool {
    let mut libraries = target.catalog.managed.dotnet.icu.libraries.iter();
    libraries.all(|library| elf.mentions.iter().any(|mention| mention.name == *library))
}

fn icu_opens(target: &Target, runtime: &str) -> Vec<LateOpen> {
    let icu = &target.catalog.managed.dotnet.icu;
    let callers = icu.callers.iter();
    let mut callers = callers.filter_map(|name| target.tree.real_path(&paths::join(runtime, name)));
    let caller = callers.find(|path| {
        let elf = target.tree.file(path).and_then(|file| file.elf());
        elf.is_some_and(|elf| opens_icu(target, elf))
    });
    let Some(caller) = caller else {
        return Vec::new();
    };
    let opens = icu.libraries.iter().map(|library| LateOpen {
        caller: caller.clone(),
        names: versions_of(target, library),
    });
    opens.collect()
}

/// The installed names that add a version to `library`, in the order in which they are tried: plain majors first, and
/// the newest of them first.
fn versions_of(target: &Target, library: &str) -> Vec<String> {
    let installed = target.binaries.starting(library).map(|(name, _)| name);
    let mut names: Vec<String> = installed
        .filter(|name| *name != library)
        .map(str::to_owned)
        .collect();
    names.sort_by_key(|name| {
        let version = text::numbers(&name[library.len()..]);
        (version.len(), std::cmp::Reverse(version))
    });
    if names.is_empty() {
        names.push(format!("{library}.NN"));
    }
    names
}

impl<'a> Application<'a> {
    fn of(target: &'a Target, started: &RuntimeLaunch<'a>) -> Option<Self> {
        let dotnet = &target.catalog.managed.dotnet;
        if started.language.name != dotnet.language {
            return None;
        }
        let launch = started.launch;
        let program = target.tree.real_path(&launch.program)?;
        let assembly = started.main_path(target)?;
        let (stem, _) = assembly.rsplit_once('.')?;
        let config = match started.value_of(&[&dotnet.config_option]) {
            Some(named) => paths::join(&launch.folder, named),
            None => format!("{stem}{}", dotnet.config_suffix),
        };
        let config = target.tree.text(&config)?;
        let mut config: Value = serde_json::from_str(text::without_bom(&config)).ok()?;
        Some(Self {
            target,
            launch,
            folder: paths::parent(stem).to_owned(),
            options: config.get_mut("runtimeOptions")?.take(),
            program,
        })
    }

    /// The major release of .NET that it is built for.
    fn release(&self) -> Option<u64> {
        let framework = self.options["tfm"].as_str()?;
        text::numbers(framework).first().copied()
    }

    /// Its own folder if it is self-contained, or else the newest shared runtime of its release, or of any.
    fn runtime_folder(&self) -> Option<String> {
        let dotnet = &self.target.catalog.managed.dotnet;
        let runtimes = self.target.binaries.named(dotnet.libraries.first()?);
        let folders = runtimes.iter().map(|path| paths::parent(path));
        if folders.clone().any(|folder| folder == self.folder) {
            return Some(self.folder.clone());
        }
        let shared =
            folders.filter(|folder| paths::parent(folder).ends_with(&dotnet.shared_folder));
        let best = shared.max_by_key(|folder| {
            let version = text::numbers(paths::file_name(folder));
            let is_beside_launcher = paths::below(folder, paths::parent(&self.program)).is_some();
            (
                is_beside_launcher,
                version.first().copied() == self.release(),
                version,
            )
        })?;
        Some(best.to_owned())
    }

    fn needs_icu(&self) -> bool {
        let icu = &self.target.catalog.managed.dotnet.icu;
        if self.property(&icu.app_local).is_some() || self.variable(&icu.app_local).is_some() {
            return false;
        }
        let by_property = self.property(&icu.invariant).map(|value| may_be_on(&value));
        let by_variable = self.variable(&icu.invariant).map(may_be_on);
        let is_invariant = match self.running_release() {
            Some(release) if release >= icu.variable_wins_from => by_variable.or(by_property),
            Some(_) => by_property.or(by_variable),
            None => by_property.max(by_variable),
        };
        is_invariant != Some(true)
    }

    /// A shared runtime may be of a later release than the application.
    fn running_release(&self) -> Option<u64> {
        let runtime = self.runtime_folder()?;
        if runtime == self.folder {
            return self.release();
        }
        text::numbers(paths::file_name(&runtime)).first().copied()
    }

    fn property(&self, switch: &Switch) -> Option<String> {
        match self.options["configProperties"].get(&switch.property)? {
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }

    fn variable(&self, switch: &Switch) -> Option<&str> {
        let value = self.launch.variables.get(&switch.variable)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }
}

fn may_be_on(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true") || value.contains(UNKNOWN)
}
