//! Simulators of the glibc and musl loaders. They read only the target, and keep a trace of what they try.

mod bind;
mod checkpoint;
mod folders;
mod glibc;
mod musl;
mod process;
mod search;
mod state;
mod tls;
mod tokens;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use checkpoint::Checkpoint;
pub use process::MainProgram;
pub use search::is_linker_script;
pub use state::{Process, Shared, Spent};
pub use tls::{FIRST_WITH_TLS_TUNABLES, OPTIONAL_TLS, USUAL_OPTIONAL_TLS};
pub use tokens::search_entries;

use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::Promised;
use crate::elf::Elf;
use crate::tree::File;

index_vec::define_index_type! {
    /// One of a process's objects, in the order of their mapping.
    pub struct ObjectId = u32;
}

index_vec::define_index_type! {
    /// One of a process's requests, in order.
    pub struct LoadId = u32;
}

impl ObjectId {
    pub const PROGRAM: Self = Self::from_raw_unchecked(0);
}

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
    pub load: Option<LoadId>,
    /// Whose search paths it inherits.
    pub parent: Option<ObjectId>,
    pub dependencies: Vec<ObjectId>,
    /// Once it is unloaded: the first object that was mapped after that.
    pub unloaded_before: Option<ObjectId>,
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
        if let Backing::File(file) = &self.backing {
            Some(file)
        } else {
            None
        }
    }

    pub fn is_live(&self) -> bool {
        self.unloaded_before.is_none()
    }

    /// Its SONAME, or else its file name.
    pub fn name(&self) -> &str {
        self.elf
            .soname
            .as_deref()
            .unwrap_or_else(|| paths::file_name(&self.path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    Rpath(ObjectId),
    LibraryPath,
    Runpath(ObjectId),
    Cache,
    Default,
    Baseline,
    /// The search has failed, and the name is one of the GPU driver's.
    Driver,
    /// The search has led into the folder where the host mounts that driver.
    DriverFolder,
    Provided,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttemptResult {
    Found,
    Absent,
    NoFolder,
    Dangling,
    /// Passed over: another class or machine.
    Foreign,
    /// Passed over: this file or folder is closed to the user.
    Denied(String),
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
    pub verdict: AttemptResult,
}

/// One request for a name.
#[derive(Clone)]
pub struct Load {
    pub from: ObjectId,
    pub name: Name,
    pub kind: LoadKind,
    pub found: Option<(ObjectId, Stage)>,
    /// A `dlopen` can find its file and still fail.
    pub failed: bool,
    /// Kept where nothing was found, and for the name that is being traced.
    pub attempts: Box<[Attempt]>,
}

impl Load {
    /// The file or folder that has kept the user from a candidate.
    pub fn obstacle(&self) -> Option<&str> {
        self.attempts.iter().find_map(|attempt| {
            if let AttemptResult::Denied(path) = &attempt.verdict {
                Some(&**path)
            } else {
                None
            }
        })
    }
}

#[derive(Clone, Debug)]
pub enum Failure {
    Load(LoadId),
    Versions {
        object: ObjectId,
        provider: ObjectId,
        versions: Vec<Name>,
    },
    /// Indexes into the object's imports. Deferred ones fail only when they are called.
    Symbols {
        object: ObjectId,
        imports: Vec<u32>,
        deferred: bool,
    },
    ExecutableStack(ObjectId),
    /// The object's thread-local variables do not fit into the bytes that are left.
    StaticTls {
        object: ObjectId,
        left: u64,
        spent: Vec<Spent>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    pub global: bool,
    pub lazy: bool,
    /// RTLD_DEEPBIND. It decides who answers a symbol, never whether anyone does.
    pub deep: bool,
    pub only_if_loaded: bool,
    /// The load stands in for a program that links with the library, so it spends no spare static TLS.
    pub is_linked: bool,
}

impl Mode {
    pub fn from_flags(flags: i64) -> Self {
        const RTLD_LAZY: i64 = 1;
        const RTLD_NOLOAD: i64 = 4;
        const RTLD_DEEPBIND: i64 = 8;
        const RTLD_GLOBAL: i64 = 0x100;
        // With both RTLD_LAZY and RTLD_NOW, as ctypes may pass, the loaders go by the first.
        Self {
            global: flags & RTLD_GLOBAL != 0,
            lazy: flags & RTLD_LAZY != 0,
            deep: flags & RTLD_DEEPBIND != 0,
            only_if_loaded: flags & RTLD_NOLOAD != 0,
            is_linked: false,
        }
    }
}

/// What came of starting a program or of one `dlopen`.
#[derive(Clone)]
pub struct Outcome {
    /// The file that was asked for, if it was found.
    pub object: Option<ObjectId>,
    pub failed: bool,
    /// The loader ends the process, so the caller cannot try another name.
    pub aborts: bool,
    pub failures: Vec<Failure>,
    pub loads: Range<LoadId>,
}

impl Outcome {
    pub fn new(object: Option<ObjectId>, first: LoadId) -> Self {
        Self {
            object,
            failed: object.is_none(),
            aborts: false,
            failures: Vec::new(),
            loads: first..first,
        }
    }

    pub fn load_ids(&self) -> impl Iterator<Item = LoadId> + use<> {
        (self.loads.start.index()..self.loads.end.index()).map(LoadId::new)
    }
}
