//! What following an import has shown.

use super::value::Symbol;
use crate::interpret::{Guard, LoadFailure, LoadRequest, Query, Site, Ticket};

/// What an interpreter is asked to do.
#[derive(Clone, Copy)]
pub enum Request {
    Import(Symbol),
    /// `from package import name`.
    From(Symbol, Symbol),
    /// `module.function()`, if the module has such a function.
    Call(Symbol, Symbol),
    /// The statements in this source.
    Run(Symbol),
}

/// An event, with the heap segment of the import that it happened in.
#[derive(Clone)]
pub struct RecordedEvent {
    pub segment: u32,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The file of a module that starts to run.
    Source(Symbol),
    Load {
        load: LoadRequest,
        ticket: Ticket,
        guard: Guard,
        result: Result<Symbol, LoadFailure>,
    },
    Answer(Query, Option<Symbol>),
    /// Something that the code looked for in vain, other than by a load.
    NotFound(Lookup, Site),
    /// Code that is not followed is given this path, and may make a file there.
    Handed(Symbol),
    /// The code here starts a program, which may make or install anything.
    Started(Site),
    /// The code here asks in vain for a variable or an imported module, which whoever starts it may supply.
    Unset(Site),
    /// Outside any import, code is called that is not followed. It may end the process, as a parser of arguments does.
    MayExit,
    Gap(Unfollowed),
    Crash(Crash),
}

/// Something that code can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    /// A file to load, by the name given.
    Load(Symbol),
    /// The argument of `find_library`.
    Library(Symbol),
    /// The path of a library, or a pattern for it.
    File(Symbol),
    /// A function of the library with this path, or of the whole process.
    Function(Option<Symbol>, Symbol),
    /// A module of the importer's own package.
    Module(Symbol),
    /// A module of another package, or of the standard library.
    Requirement(Symbol),
    /// A name within the module that is named first.
    Name(Symbol, Symbol),
    /// A distribution's metadata.
    Metadata(Symbol),
    /// The path of a file or folder that is no library.
    Data(Symbol),
    /// A source that this release cannot compile, with the reason.
    Syntax(Symbol, Symbol),
}

/// Code that could not be followed.
#[derive(Clone, Debug)]
pub struct Unfollowed {
    pub site: Site,
    pub kind: UnfollowedKind,
}

#[derive(Clone, Debug)]
pub enum UnfollowedKind {
    /// A module or function that cannot be read, with the reason.
    Unreadable(String),
    /// A load whose name is not known, with its file name if that much is known.
    UnknownLibrary(Option<Symbol>),
    /// A load that is taken to be made, though the condition around it cannot be decided.
    AssumedLoad(Symbol),
    UnknownModule,
    /// A module that has no file, and that an extension may have registered.
    FilelessModule(Symbol),
    /// A module that is not found, and that a hook or a folder which is not known may have.
    UnfoundModule(Symbol),
    /// Unknown code is given a function that may load, import or change something.
    Callback {
        opens_library: bool,
    },
    /// A statement that runs too long or nests too deeply.
    TooMuchCode,
    /// The same for code that may not run at all, and that makes no load itself.
    TooMuchUndecided,
}

/// An exception that nothing handles.
#[derive(Clone, Debug)]
pub struct Crash {
    /// Its class and message.
    pub exception: String,
    /// Where it is raised.
    pub site: Site,
    /// The top-level statement of a module that it ends.
    pub statement: Site,
    pub kind: CrashKind,
    pub blame: Blame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrashKind {
    /// An operation fails, as the call of `None` does.
    Stumble,
    /// The code, or a model, raises it.
    Raised,
    /// `sys.exit` with a status that means failure.
    Exit,
}

/// The failed lookups that caused a crash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blame {
    /// Not yet worked out.
    Open,
    /// It would be raised even if every lookup had succeeded.
    Nothing,
    /// With any one of these, it would not be raised.
    AnyOf(Vec<Lookup>),
    /// It takes all of these together.
    AllOf(Vec<Lookup>),
}

impl Event {
    /// The lookup that failed, if this event is such a failure.
    pub fn miss(&self) -> Option<Lookup> {
        match self {
            Self::Load {
                load,
                result: Err(_),
                ..
            } => Some(Lookup::Load(load.name)),
            Self::NotFound(lookup, _) => Some(*lookup),
            _ => None,
        }
    }

    /// Whether the import would have ended here, and was followed further only to find more.
    pub fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::Crash(_)
                | Self::Load {
                    result: Err(_),
                    guard: Guard::None,
                    ..
                }
        )
    }
}
