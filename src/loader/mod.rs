//! Simulators of the glibc and musl loaders. They read only the target, and keep a trace of what they try.

mod bind;
mod glibc;
mod musl;
mod process;
mod search;
mod tokens;

use std::ops::Range;
use std::sync::Arc;

pub use bind::Memo;
pub use process::Process;
pub use tokens::search_entries;

use crate::catalog::Promised;
use crate::elf::Elf;
use crate::paths;
use crate::text::Name;
use crate::tree::File;

/// An index into a process's objects. The program is 0.
pub type Id = usize;

/// A file that a process has mapped, or had until it was unloaded.
#[derive(Clone)]
pub struct Object {
    /// With every link followed.
    pub path: Name,
    /// What `$ORIGIN` means for it: the folder that it was found in.
    pub origin: Name,
    pub elf: Arc<Elf>,
    pub backing: Backing,
    /// The load that brought it in.
    pub load: Option<usize>,
    /// Whose search paths it inherits.
    pub parent: Option<Id>,
    pub dependencies: Vec<Id>,
    /// It was loaded while the objects from itself up to this one were.
    pub lived_until: Id,
    /// Whether a library that it needs, directly or not, failed to load.
    pub incomplete: bool,
    /// musl: whether a search has given it a name.
    named: bool,
}

#[derive(Clone)]
pub enum Backing {
    File(Arc<File>),
    /// It is not in the target, and is taken to be on the user's machine.
    Promised(Arc<Promised>),
}

impl Object {
    pub fn file(&self) -> Option<&Arc<File>> {
        if let Backing::File(file) = &self.backing { Some(file) } else { None }
    }

    /// Its SONAME, or else its file name.
    pub fn name(&self) -> &str {
        self.elf.soname.as_deref().unwrap_or_else(|| paths::file_name(&self.path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadKind {
    Needed,
    Dlopen,
    Preload,
}

impl LoadKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Needed => "needed",
            Self::Dlopen => "dlopen",
            Self::Preload => "preload",
        }
    }
}

/// Where a name was looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Loaded,
    /// The name holds a slash.
    Path,
    Rpath(Id),
    LibraryPath,
    Runpath(Id),
    Cache,
    Default,
    Baseline,
    Driver,
    Provided,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Found,
    Absent,
    NoFolder,
    Dangling,
    /// Passed over: another class or machine.
    Foreign,
    /// Opening it failed in a way that ends this list.
    Blocked(&'static str),
    /// The loader takes this file and fails on it.
    Unusable(String),
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub stage: Stage,
    /// The search path's entry as written.
    pub entry: Name,
    pub path: String,
    pub verdict: Verdict,
}

/// One request for a name.
#[derive(Clone)]
pub struct Load {
    pub from: Id,
    pub name: Name,
    pub kind: LoadKind,
    pub found: Option<(Id, Stage)>,
    /// A `dlopen` can find its file and still fail.
    pub failed: bool,
    /// Kept where nothing was found, and for the name that is being traced.
    pub attempts: Box<[Attempt]>,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// An index into the process's loads.
    Load(usize),
    Versions {
        object: Id,
        provider: Id,
        versions: Vec<Name>,
    },
    /// Indexes into the object's imports. Deferred ones fail only when they are called.
    Symbols {
        object: Id,
        imports: Vec<u32>,
        deferred: bool,
    },
    ExecutableStack(Id),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub global: bool,
    pub lazy: bool,
    pub only_if_loaded: bool,
}

impl Mode {
    pub fn from_flags(flags: i64) -> Self {
        Self { global: flags & 0x100 != 0, lazy: flags & 3 == 1, only_if_loaded: flags & 4 != 0 }
    }
}

/// What came of starting a program or of one `dlopen`.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The file that was asked for, if it was found.
    pub object: Option<Id>,
    pub failed: bool,
    /// The loader ends the process, so the caller cannot try another name.
    pub aborts: bool,
    pub faults: Vec<Fault>,
    pub loads: Range<usize>,
}
