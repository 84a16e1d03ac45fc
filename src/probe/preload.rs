//! What it takes to preload the agent into a program.

use std::collections::BTreeMap;

use crate::elf::{Elf, Libc};
use crate::model::{System, Target};

/// The loader ignores LD_PRELOAD for such a program.
pub const SETUID_OR_SETGID: u32 = 0o6000;

/// Adds `item` to the end of a variable's list.
pub fn append(variables: &mut BTreeMap<String, String>, name: &str, item: &str) {
    variables
        .entry(name.to_owned())
        .and_modify(|list| *list = format!("{list}:{item}"))
        .or_insert(item.to_owned());
}

/// Before glibc 2.34, dlopen is not in libc.
pub fn has_libdl_apart(target: &Target, system: &System) -> bool {
    match system.release {
        Some(release) => release < 34,
        None => system.libc == Libc::Glibc && target.machine.promise.is_some(),
    }
}

/// Such a program cannot be stopped in `__libc_start_main`, only in the agent's constructor.
pub fn bypasses_libc_start(elf: &Elf) -> bool {
    !elf.symbols
        .imports()
        .any(|import| import.name == "__libc_start_main")
}
