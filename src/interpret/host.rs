//! What an interpreter needs of the process that it runs in.

use std::sync::Arc;

use crate::python::ir::Symbol;
use crate::tree::Tree;

/// What any code can look at.
pub trait Surroundings {
    fn files(&self) -> &Tree;

    fn variable(&self, name: &str) -> Option<&str>;

    fn variable_names(&self) -> Vec<&str>;
}

/// A shell loads nothing itself; Python does.
pub trait HostProcess: Surroundings {
    /// With `goes_on`, what a failed load has mapped stays, so that the failures behind the first are seen too.
    fn load(&mut self, load: &LoadRequest, goes_on: bool) -> (Ticket, Result<Loaded, LoadFailure>);

    /// `None` is no.
    fn ask(&mut self, query: Query) -> Option<Symbol>;

    /// Runs `work`, and takes back its loads, as if they had never been made, unless it returns true.
    fn attempt(&mut self, work: &mut dyn FnMut(&mut dyn HostProcess) -> bool) -> bool;

    /// Runs `work` in a new process of the same program, of which no record is kept.
    fn scratch(&self, work: &mut dyn FnMut(&mut dyn HostProcess));
}

/// The host's name for a load that it has made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub file: Symbol,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadRequest {
    pub name: Symbol,
    /// As for `dlopen`.
    pub flags: i64,
    /// The extension module that the file is imported as; `None` for a library that code opens.
    pub module: Option<Symbol>,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub struct Loaded {
    /// With every link followed.
    pub path: Symbol,
    pub compiled: Compiled,
}

/// What an extension module does when it is initialised.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// The modules that it may import, and for each whether it surely does.
    pub imports: Arc<[(Symbol, bool)]>,
    /// Whether it may put modules that have no file into `sys.modules`.
    pub may_register: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadFailure {
    /// The class of the exception, where it is not the usual one.
    pub class: Option<&'static str>,
    pub message: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// Whether `dlsym` finds the name in the loaded file with this path, or with `None` in the whole process.
    Defines(Option<Symbol>, Symbol),
    /// The SONAME that `ldconfig -p` lists for `libNAME`.
    Cached(Symbol),
    /// Whether the path of any loaded file holds this text.
    IsMapped(Symbol),
    /// The paths of all loaded files, one a line.
    Mapped,
}

/// What stands between a failure of a load and the end of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    None,
    /// A condition that could not be decided.
    Undecided,
    /// An import whose error the code handles.
    CaughtImport,
    /// A call whose error the code handles: one of the places that it tries.
    CaughtCall,
}
