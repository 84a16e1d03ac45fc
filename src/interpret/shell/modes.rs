//! Which shell runs a script, and the options that are set in it.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    Dash,
    Bash,
    /// It has `[[`, `source` and `pipefail`, but no arrays.
    BusyBox,
    /// Only what dash and bash do alike is known.
    #[default]
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    AllExport,
    NoUnset,
    NoGlob,
    PipeFail,
    NullGlob,
    LastPipe,
    InheritErrexit,
    /// bash is started as `sh`.
    Posix,
    /// Patterns match in a way that is not followed.
    OddMatching,
    /// Globs find files in a way that is not followed.
    OddGlobbing,
}
