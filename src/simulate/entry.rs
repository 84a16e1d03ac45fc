//! What a simulated process is asked to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::text::Name;
use crate::model::{Manager, PythonId, Target};
use crate::tree::{EXECUTE, READ, User};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EntryPoint {
    pub name: Name,
    pub host: Host,
    pub imports: Vec<String>,
    pub opens: Vec<Open>,
    pub subject: Focus,
    /// What the host has opened by path before any of the opens.
    pub preloads: Vec<String>,
    pub setting: Option<Arc<Setting>>,
    /// The image's own command ends in it.
    pub is_command: bool,
}

/// How the script that starts a process makes it differ from the target's others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Setting {
    /// An empty value unsets the variable.
    pub variables: BTreeMap<String, String>,
    pub folder: Option<String>,
    /// Where the script has switched to another, or changed owners or modes.
    pub user: Option<User>,
    /// LD_LIBRARY_PATH may have further entries, which cannot be worked out.
    pub has_unknown_folders: bool,
}

/// How much an entry point matters to whoever ships the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Priority {
    /// A library of a system package that nothing loads.
    UnusedSystem,
    Unused,
    SystemProgram,
    #[default]
    Application,
    Command,
}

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
    /// The same, but those that it fully relies on stay open for the next.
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
    /// It is imported or preloaded on the way to such a module.
    LeadsToModule,
    /// A library that no process loads.
    UnusedLibrary,
    /// The same in a package that opens others of its libraries.
    NotPicked,
    /// The same where the package opens another build of this one.
    OtherBuild,
    /// A plugin whose host is not installed, or a file that its package does not offer.
    WithoutHost,
    /// Native code opens it, on which the entry point relies this far.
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
        let (imports, opens, preloads, setting, is_command) = Default::default();
        Self {
            name,
            host,
            imports,
            opens,
            subject,
            preloads,
            setting,
            is_command,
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
        let own = Self::new(
            format!("import {}", modules.join(", ")).into(),
            Host::Python(python),
            Focus::Process,
        );
        Self {
            imports: modules.iter().map(|module| (*module).to_owned()).collect(),
            ..own
        }
    }

    /// The program or library that it is there to test.
    fn file(&self) -> Option<&str> {
        match &self.host {
            Host::Program(path) if !self.is_hosted() => Some(path),
            _ => self
                .opens
                .first()
                .filter(|_| self.imports.is_empty())
                .map(|open| &*open.path),
        }
    }

    /// The image's user. What that user cannot start is there for root, which is `None`.
    pub fn user<'t>(&'t self, target: &'t Target) -> Option<&'t User> {
        let wanted = if self.is_hosted() { READ } else { EXECUTE };
        let user = self
            .setting
            .as_ref()
            .and_then(|own| own.user.as_ref())
            .or(target.startup.user.as_ref());
        user.filter(|user| {
            self.file()
                .is_none_or(|file| target.tree.obstacle(user, file, wanted).is_none())
        })
    }

    pub fn priority(&self, target: &Target) -> Priority {
        let is_system = self
            .file()
            .and_then(|file| target.owner(file))
            .is_some_and(|own| own.manager == Manager::System);
        match (self.subject == Focus::Opens, is_system) {
            _ if self.is_command => Priority::Command,
            (false, false) => Priority::Application,
            (false, true) => Priority::SystemProgram,
            (true, false) => Priority::Unused,
            (true, true) => Priority::UnusedSystem,
        }
    }

    /// Whether its host only sets the stage for its opens.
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
