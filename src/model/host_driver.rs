//! What the host's GPU driver adds to a target.

use super::{LIBRARY_PATH, Target};
use crate::base::paths;

impl Target {
    /// Whether the host brings a library of this file name as a part of its driver.
    pub fn gets_from_driver(&self, name: &str) -> bool {
        self.catalog.driver_of(name).is_some() && !self.machine.gpu_host.lacks.matches(name)
    }

    /// Whether the host mounts a library of its driver at this absolute path.
    pub fn has_mounted_driver_at(&self, path: &str) -> bool {
        let Some(folder) = &self.machine.gpu_host.folder else {
            return false;
        };
        self.gets_from_driver(paths::file_name(path))
            && paths::normalize(paths::parent(path)) == *folder
    }

    /// The entry of LD_LIBRARY_PATH that comes from the host, and not from the image.
    pub fn appended_folder(&self) -> Option<&str> {
        let host = &self.machine.gpu_host;
        if !host.appends_folder {
            return None;
        }
        host.folder.as_deref()
    }

    pub(super) fn append_driver_folder(&mut self) {
        let Some(folder) = self.appended_folder() else {
            return;
        };
        let list = match self.variables.get(LIBRARY_PATH) {
            Some(list) if list.split(':').any(|entry| entry == folder) => return,
            Some(list) => format!("{list}:{folder}"),
            None => folder.to_owned(),
        };
        self.variables.set(LIBRARY_PATH.to_owned(), list);
    }
}
