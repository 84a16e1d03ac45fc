//! What a simulated process is asked to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::text::Name;
use crate::model::{Manager, PythonId, Target};
use crate::python::ConsoleScript;
use crate::tree::{EXECUTE, READ, User};

/// One process to simulate: its host starts, imports its `imports`, and then opens its `opens`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EntryPoint {
    pub name: Name,
    pub host: Host,
    pub imports: Vec<String>,
    pub opens: Vec<Open>,
    /// What the opened files go on to open, in order, until one fails.
    pub late_opens: Vec<LateOpen>,
    pub subject: Focus,
    /// What the host has opened by path before any of the opens.
    pub preloads: Vec<String>,
    pub setting: Option<Arc<Setting>>,
    /// Set where the command starts a program whose configuration names its modules.
    pub invocation: Option<Arc<Invocation>>,
    /// It is the process that the image's command ends with.
    pub is_command: bool,
    /// What a Python that the command starts is told to run. If there are any, they are followed, and not `imports`.
    pub mains: Vec<Main>,
    /// The console scripts that start in its import, and that are called after it.
    pub scripts: Vec<ConsoleScript>,
    /// The user answers for all that it needs, as for a wheel under review, and not only for its native parts.
    pub is_own: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Main {
    Import(String),
    /// A module, and a name that is taken from it.
    Attribute(String, String),
    /// `python -m`.
    Module(String),
    File(String),
    /// `python -c`.
    Code(String),
}

/// How the script that starts a process makes it differ from the target's others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Setting {
    /// An empty value unsets the variable.
    pub variables: BTreeMap<String, String>,
    pub folder: Option<String>,
    /// Set where the script has switched to another user, or has changed owners or modes.
    pub user: Option<User>,
    /// LD_LIBRARY_PATH may have further entries, which cannot be worked out.
    pub has_unknown_folders: bool,
    /// For a Python, its `sys.path` without the standard library.
    pub search_path: Option<Vec<String>>,
    /// The paths at and below which the script may have made files.
    pub added_paths: Vec<String>,
    /// Something that was not followed may have installed packages, or put folders on `sys.path`.
    pub may_have_more_modules: bool,
}

/// What decides which configuration a launched program reads.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub arguments: Vec<String>,
    /// The paths at and below which the script may have written.
    pub changed_paths: Vec<String>,
    /// Nothing that is unknown could have chosen or written another configuration.
    pub is_certain: bool,
}

/// How close an entry point is to what the target is shipped for, from the farthest to the closest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Priority {
    /// A library of a system package that nothing loads.
    UnusedSystem,
    /// Any other library that nothing loads.
    Unused,
    SystemProgram,
    #[default]
    Application,
    Command,
}

/// The executable of a simulated process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    Program(Name),
    Python(PythonId),
    /// A program that needs only the C library, and has first opened this library, if any.
    Bare(Option<String>),
}

/// What an entry point is there to test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Focus {
    /// The program or the imports, and then the opens.
    Process,
    /// The opens alone. The host and its imports have an entry point of their own.
    Opens,
    /// Like `Opens`, but the files that it fully relies on stay open for the next ones.
    Series,
}

/// A file that is opened once the host is up, each on its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Open {
    pub path: Name,
    /// For an extension module, its dotted name.
    pub module: Option<String>,
    pub purpose: Purpose,
}

/// A `dlopen` that a file must make in this process, and need not in others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LateOpen {
    /// Its real path.
    pub caller: String,
    /// Tried in this order.
    pub names: Vec<String>,
}

/// Why a piece of code runs, or a file is opened, in a simulated process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The program or the import itself comes to it, or the user has named it.
    EntryPoint,
    /// An extension module that bears the name of its package.
    NamesakeModule,
    /// A library that others link with, of a package that ships only libraries.
    PublicLibrary,
    /// Another extension module, which the package's import does not load.
    OtherModule,
    /// It is imported or preloaded on the way to an `OtherModule`.
    LeadsToModule,
    /// A library that no process loads.
    UnusedLibrary,
    /// An unused library of a package that opens others of its libraries.
    NotPicked,
    /// An unused library of a package that opens another build of it.
    OtherBuild,
    /// A plugin whose host is not installed, or a file that its package does not offer.
    WithoutHost,
    /// Native code opens it. The entry point relies on that code this far.
    Plugin(Reliance),
}

impl Purpose {
    pub fn reliance(self) -> Reliance {
        match self {
            Self::EntryPoint | Self::NamesakeModule | Self::PublicLibrary => Reliance::Full,
            Self::OtherModule | Self::LeadsToModule | Self::UnusedLibrary | Self::NotPicked => {
                Reliance::Partial
            }
            Self::OtherBuild | Self::WithoutHost => Reliance::Incidental,
            Self::Plugin(reliance) => reliance,
        }
    }
}

/// How many of the uses of an entry point need a piece of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reliance {
    /// It is there for a feature that may never be used.
    Incidental,
    /// Some uses of the entry point need it.
    Partial,
    Full,
}

impl EntryPoint {
    pub fn new(name: Name, host: Host, subject: Focus) -> Self {
        Self {
            name,
            host,
            imports: Vec::new(),
            opens: Vec::new(),
            late_opens: Vec::new(),
            subject,
            preloads: Vec::new(),
            setting: None,
            invocation: None,
            is_command: false,
            mains: Vec::new(),
            scripts: Vec::new(),
            is_own: false,
        }
    }

    pub fn program(target: &Target, path: &Name) -> Self {
        Self::new(
            target.show(path).into(),
            Host::Program(path.clone()),
            Focus::Process,
        )
    }

    pub fn import(python: PythonId, modules: &[&str]) -> Self {
        let name = format!("import {}", modules.join(", "));
        Self {
            imports: modules.iter().map(|module| (*module).to_owned()).collect(),
            ..Self::new(name.into(), Host::Python(python), Focus::Process)
        }
    }

    /// The program or library that it is there to test.
    fn file(&self) -> Option<&str> {
        match &self.host {
            Host::Program(path) if !self.is_hosted() => Some(path),
            _ if self.imports.is_empty() => Some(&self.opens.first()?.path),
            _ => None,
        }
    }

    /// Whom the process runs as; `None` is root. A file that the image's user cannot start is taken to be for root.
    pub fn user<'t>(&'t self, target: &'t Target) -> Option<&'t User> {
        let switched = self
            .setting
            .as_ref()
            .and_then(|setting| setting.user.as_ref());
        let user = switched.or(target.startup.user.as_ref())?;
        let permission = if self.is_hosted() { READ } else { EXECUTE };
        let obstacle = self
            .file()
            .and_then(|file| target.tree.obstacle(user, file, permission));
        if obstacle.is_some() { None } else { Some(user) }
    }

    pub fn priority(&self, target: &Target) -> Priority {
        if self.is_command {
            return Priority::Command;
        }
        let owner = self.file().and_then(|file| target.owner(file));
        let is_system = owner.is_some_and(|package| package.manager == Manager::System);
        match self.subject {
            Focus::Opens if is_system => Priority::UnusedSystem,
            Focus::Opens => Priority::Unused,
            Focus::Process | Focus::Series if is_system => Priority::SystemProgram,
            Focus::Process | Focus::Series => Priority::Application,
        }
    }

    /// Whether it is there to test its opens, and not its host.
    pub fn is_hosted(&self) -> bool {
        self.subject != Focus::Process
    }

    /// The interpreter and the module, where it is the import of one module.
    pub fn single_import(&self) -> Option<(PythonId, &str)> {
        match (&self.host, &self.imports[..], self.subject) {
            (Host::Python(python), [module], Focus::Process) if !self.is_command => {
                Some((*python, module))
            }
            _ => None,
        }
    }
}
