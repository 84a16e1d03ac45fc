//! What a simulated process is asked to do.

use crate::model::{PythonId, Target};
use crate::text::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub name: Name,
    pub host: Host,
    pub imports: Vec<String>,
    pub opens: Vec<Open>,
    pub subject: Subject,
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
pub enum Subject {
    /// The program or the imports, and then the opens.
    Process,
    /// The opens alone. The host and its imports have an entry point of their own.
    Opens,
}

/// A file that is opened once the host is up, each on its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Open {
    pub path: Name,
    /// For an extension module, its dotted name.
    pub module: Option<String>,
    /// Full where its package exists for this file: the extension that bears its name, or a library to link with.
    pub reliance: Reliance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reliance {
    /// It is there for a feature that may never be used.
    Incidental,
    /// Some uses of the entry point need it.
    Partial,
    Full,
}

impl Entry {
    pub fn program(target: &Target, path: &Name) -> Self {
        let (name, host) = (target.show(path).into(), Host::Program(path.clone()));
        Self { name, host, imports: Vec::new(), opens: Vec::new(), subject: Subject::Process }
    }

    pub fn import(python: PythonId, modules: &[&str]) -> Self {
        Self {
            name: format!("import {}", modules.join(", ")).into(),
            host: Host::Python(python),
            imports: modules.iter().map(|module| (*module).to_owned()).collect(),
            opens: Vec::new(),
            subject: Subject::Process,
        }
    }

    /// Whether its host only sets the stage for its opens.
    pub fn is_hosted(&self) -> bool {
        self.subject == Subject::Opens
    }

    /// The interpreter and the module, where it is the import of one module.
    pub fn single_import(&self) -> Option<(PythonId, &str)> {
        match (&self.host, &self.imports[..], self.subject) {
            (Host::Python(python), [module], Subject::Process) => Some((*python, module)),
            _ => None,
        }
    }
}
