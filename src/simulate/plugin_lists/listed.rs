//! A plugin that some list names.

use crate::simulate::trace::Role;

/// One plugin, with the names that would do.
pub struct Listed {
    pub names: Vec<String>,
    pub role: Role,
    /// Why it is opened, in words.
    pub why: String,
    /// glibc makes the call, on the program's behalf.
    pub by_libc: bool,
    /// It is the one that its caller takes, of several that do the same job.
    pub is_chosen: bool,
}
