//! Settings that environment variables hold.

use std::path::PathBuf;

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(crate::base::text::from_path)
}

pub fn path_variable(name: &str) -> Option<PathBuf> {
    variable(name).map(|value| crate::base::text::to_path(&value))
}

/// The folder that `name` holds, or else `usual` in the user's home.
pub fn folder(name: &str, usual: &str) -> Option<PathBuf> {
    path_variable(name).or_else(|| Some(std::env::home_dir()?.join(usual)))
}

pub fn docker_folder() -> Option<PathBuf> {
    folder("DOCKER_CONFIG", ".docker")
}
