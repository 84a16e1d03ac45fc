//! Builds test inputs, and runs the linter and the real loader on them.

#[macro_use]
pub mod host;
#[macro_use]
pub mod index;

pub mod confined;
pub mod elf;
pub mod files;
pub mod home;
pub mod http;
pub mod image;
pub mod linter;
pub mod loader;
pub mod oci;
pub mod recipe;
pub mod registry;
pub mod release;
pub mod sample;
pub mod service;
pub mod snapshot;
pub mod wheel;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use files::Files;

/// A temporary folder. Its paths are strings, ready for a command line.
pub struct Scratch {
    folder: tempfile::TempDir,
    used: AtomicUsize,
}

impl Scratch {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            used: AtomicUsize::new(0),
        }
    }

    /// A path that ends in `name`, in a folder that no other call returns.
    pub fn path(&self, name: &str) -> String {
        let parent: PathBuf = self
            .folder
            .path()
            .join(self.used.fetch_add(1, Ordering::Relaxed).to_string());
        std::fs::create_dir(&parent).unwrap();
        parent.join(name).to_str().unwrap().to_owned()
    }

    pub fn file(&self, name: &str, bytes: &[u8]) -> String {
        let path = self.path(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn folder(&self, name: &str, files: &Files) -> String {
        let path = self.path(name);
        files.unpack(path.as_ref());
        path
    }
}
