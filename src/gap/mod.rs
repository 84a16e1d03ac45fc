//! What a run could not judge, and what it took for granted. `report/remarks.rs` puts both into words.

mod assumption;

use serde::{Deserialize, Serialize};

pub use assumption::{Assumption, AssumptionKind};

/// What an ignore or a baseline calls gaps, in the place of a rule's name.
pub const RULE: &str = "unchecked";

/// Something that could not be judged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Gap {
    pub kind: GapKind,
    pub subject: Subject,
}

/// What a gap or an assumption is about. Its kind says what the names are.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub path: Option<String>,
    pub line: Option<u32>,
    pub names: Vec<String>,
}

/// In the order in which reports list them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum GapKind {
    /// The path could not be read.
    Unreadable,
    /// The named project or place is installed from source.
    FromSource {
        required_by: Option<String>,
    },
    /// The named project has no wheel for this Python and machine.
    NoWheel {
        platform: String,
    },
    /// The named option of a requirements file.
    OptionNotFollowed,
    /// The oldest versions of the named project could not be installed.
    OldestUntried,
    /// The named wheels fit no installation that is simulated.
    OtherBuilds,
    /// The named libraries or modules should come with a requirement that was not fetched.
    Awaited {
        requirement: String,
        extra: Option<String>,
    },
    /// The named requirements were not fetched, and may have needs of their own.
    AwaitedLimits,

    /// A script takes too many steps.
    ScriptTooLong,
    /// The rest of a script cannot be parsed.
    ScriptUnparsable,
    /// The named script was not read.
    ScriptUnread,
    /// The named script may have been changed or mounted over by the time it runs.
    ScriptChanged,
    /// A script fails unless it is given something at run time.
    ScriptNeedsInput,
    /// A script uses the named part of the language, which is not followed.
    ScriptNotModelled,
    /// The named program, in which the command ends, is not known.
    UnknownProgram,
    /// The named launcher runs an application that is not known.
    UnknownApplication,
    /// A script activates a conda environment that is not known.
    UnknownEnvironment,
    /// A script evaluates text that is not known.
    UnknownEval,
    /// A script exports a variable that is not known.
    UnknownExport,
    /// A script reads commands from the named file, which is not known.
    UnknownSource,
    /// A script may add folders to LD_LIBRARY_PATH; or the package of the program at the path does.
    UnknownLibraryPath,
    /// The program at the path may load modules by the named files or options, which could not be followed.
    UnknownConfiguration,

    /// GPUs were named, and no loaded file has code for any.
    NoDeviceCode,
    DeviceCodeUnread {
        why: String,
    },
    /// A library in a target that has no C library.
    NoCLibrary,
    /// A 32-bit file.
    NarrowFile,
    /// A library that calls `dlmopen`.
    Namespaces,

    /// A module or a function cannot be followed.
    CodeUnreadable {
        why: String,
    },
    /// Python loads a library whose name is not known. With a name, only its folder is not.
    UnknownLibrary,
    /// Python imports a module whose name is not known.
    UnknownModule,
    /// The named module has no file, and compiled code may supply it.
    FilelessModule,
    /// The named module is not found, and a hook or a folder that is not known may have it.
    UnfoundModule,
    /// Code that is not followed is given a function or a coroutine, which may load, import or change something.
    UnfollowedCallback,
    /// A statement runs too long or nests too deeply.
    TooMuchCode,
    /// An import is stopped by its own code, unless it is given something at run time.
    ImportRefused {
        exception: String,
    },
}

impl GapKind {
    /// As the JSON, ignores and baselines know it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::FromSource { .. } => "from-source",
            Self::NoWheel { .. } => "no-wheel",
            Self::OptionNotFollowed => "option-not-followed",
            Self::OldestUntried => "oldest-untried",
            Self::OtherBuilds => "other-builds",
            Self::Awaited { .. } => "awaited",
            Self::AwaitedLimits => "awaited-limits",
            Self::ScriptTooLong => "script-too-long",
            Self::ScriptUnparsable => "script-unparsable",
            Self::ScriptUnread => "script-unread",
            Self::ScriptChanged => "script-changed",
            Self::ScriptNeedsInput => "script-needs-input",
            Self::ScriptNotModelled => "script-not-modelled",
            Self::UnknownProgram => "unknown-program",
            Self::UnknownApplication => "unknown-application",
            Self::UnfoundModule => "unfound-module",
            Self::UnknownEnvironment => "unknown-environment",
            Self::UnknownEval => "unknown-eval",
            Self::UnknownExport => "unknown-export",
            Self::UnknownSource => "unknown-source",
            Self::UnknownLibraryPath => "unknown-library-path",
            Self::UnknownConfiguration => "unknown-configuration",
            Self::NoDeviceCode => "no-device-code",
            Self::DeviceCodeUnread { .. } => "device-code-unread",
            Self::NoCLibrary => "no-c-library",
            Self::NarrowFile => "32-bit-file",
            Self::Namespaces => "dlmopen",
            Self::CodeUnreadable { .. } => "code-unreadable",
            Self::UnknownLibrary => "unknown-library",
            Self::UnknownModule => "unknown-module",
            Self::FilelessModule => "fileless-module",
            Self::UnfollowedCallback => "unfollowed-callback",
            Self::TooMuchCode => "too-much-code",
            Self::ImportRefused { .. } => "import-refused",
        }
    }
}

impl Subject {
    pub fn file(path: &str) -> Self {
        Self {
            path: Some(path.to_owned()),
            ..Self::default()
        }
    }

    /// Line 0 stands for the whole file.
    pub fn at(path: &str, line: u32) -> Self {
        Self {
            line: (line > 0).then_some(line),
            ..Self::file(path)
        }
    }

    pub fn named(name: &str) -> Self {
        Self::default().with_name(name)
    }

    pub fn all_named<T: ToString>(names: impl IntoIterator<Item = T>) -> Self {
        Self {
            names: names.into_iter().map(|name| name.to_string()).collect(),
            ..Self::default()
        }
    }

    pub fn with_name(mut self, name: &str) -> Self {
        self.names.push(name.to_owned());
        self
    }
}

impl Gap {
    pub fn new(kind: GapKind, subject: Subject) -> Self {
        Self { kind, subject }
    }
}
