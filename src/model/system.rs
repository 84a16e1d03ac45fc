//! One dynamic loader of the target, with its built-in folders and its configuration.

use std::sync::Arc;

use super::LdCache;
use crate::base::footprint::Memo;
use crate::elf::Libc;

pub struct System {
    pub libc: Libc,
    /// As PT_INTERP names it. It is no file where a tag's promise stands in for the system.
    pub interpreter: String,
    /// The minor number of glibc 2.x, where known.
    pub release: Option<u64>,
    pub default_folders: Vec<String>,
    /// Whether the folders had to be taken from a table.
    pub guessed: bool,
    /// What `$LIB` stands for.
    pub lib: String,
    pub cache_path: String,
    pub cache: Arc<LdCache>,
    /// From `/etc/ld.so.preload`.
    pub preloads: Vec<String>,
}

/// The loaders read so far, by the path that names them.
#[derive(Default)]
pub struct Systems(Memo<String, Option<Arc<System>>>);

impl Systems {
    pub(super) fn get_or_read(
        &self,
        interpreter: &str,
        read: impl FnOnce() -> Option<System>,
    ) -> Option<Arc<System>> {
        self.0
            .get_or(&interpreter.to_owned(), || read().map(Arc::new))
    }

    pub(super) fn forget(&mut self) {
        *self = Self::default();
    }
}

/// A copy of the target may be edited, so it starts afresh.
impl Clone for Systems {
    fn clone(&self) -> Self {
        Self::default()
    }
}

pub const PRELOAD_FILE: &str = "/etc/ld.so.preload";
