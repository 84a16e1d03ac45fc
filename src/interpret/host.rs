//! What an interpreter needs of the process that it runs in.

use crate::elf::ImportCertainty;
use std::sync::Arc;

use crate::python::ir::Symbol;
use crate::tree::Tree;

/// The files and environment variables that interpreted code can read.
pub trait Surroundings {
    fn files(&self) -> &Tree;

    fn variable(&self, name: &str) -> Option<&str>;

    fn variable_names(&self) -> Vec<&str>;
}

/// A simulated process that can also load libraries. Python needs one; a shell needs only `Surroundings`.
pub trait HostProcess: Surroundings {
    /// `dlopen`. With `goes_on`, a failed load keeps what it has mapped, so that later failures are found too.
    fn load(&mut self, load: &LoadRequest, goes_on: bool) -> (Ticket, Result<Loaded, LoadFailure>);

    /// For a yes-or-no query, `None` means no and any symbol means yes.
    fn ask(&mut self, query: Query) -> Option<Symbol>;

    /// Runs `work`, and takes back its loads, as if they had never been made, unless it returns true.
    fn attempt(&mut self, work: &mut dyn FnMut(&mut dyn HostProcess) -> bool) -> bool;

    /// Runs `work` in a new process of the same program, of which no record is kept.
    fn scratch(&self, work: &mut dyn FnMut(&mut dyn HostProcess));
}

/// Identifies a load in the host's record of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub u32);

/// A line of a source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    /// It stands behind a condition that could not be decided, whatever handles its failure.
    pub is_undecided: bool,
}

#[derive(Clone, Debug)]
pub struct Loaded {
    /// The real path of the loaded file.
    pub path: Symbol,
    pub compiled: Compiled,
}

/// What an extension module does when it is initialised.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    pub imports: Arc<[CompiledImport]>,
    /// Whether it may put modules that have no file into `sys.modules`.
    pub may_register: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadFailure {
    /// The class of the exception, where it is not the usual one.
    pub class: Option<&'static str>,
    pub message: Symbol,
}

/// A question about the process that loads nothing.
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

/// What may keep a failed load from ending the process.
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

#[derive(Clone, Copy, Debug)]
pub struct CompiledImport {
    pub name: Symbol,
    pub certainty: ImportCertainty,
}
