//! Temp folders and containers that go away at the end of a run, also when it is interrupted.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

#[derive(Clone, PartialEq)]
enum Resource {
    Folder(PathBuf),
    /// The arguments of the `docker` command that removes it.
    Docker(Vec<String>),
}

static PENDING: Mutex<Vec<Resource>> = Mutex::new(Vec::new());

/// Removes its resource when dropped.
pub struct Scratch(Resource);

impl Scratch {
    pub fn folder() -> Result<Self> {
        let mut pending = pending();
        let made = tempfile::Builder::new()
            .prefix("layoutlint-")
            .tempdir()
            .and_then(|folder| folder.keep().canonicalize());
        let path = made.with_context(|| {
            format!(
                "cannot write to the temp folder {}",
                std::env::temp_dir().display()
            )
        })?;
        Ok(Self::register(Resource::Folder(path), &mut pending))
    }

    pub fn docker(removal: &[&str]) -> Self {
        Self::register(
            Resource::Docker(removal.iter().map(|word| (*word).to_owned()).collect()),
            &mut pending(),
        )
    }

    fn register(resource: Resource, pending: &mut Vec<Resource>) -> Self {
        pending.push(resource.clone());
        Self(resource)
    }

    pub fn path(&self) -> &Path {
        if let Resource::Folder(path) = &self.0 {
            path
        } else {
            Path::new("")
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Ok(mut all) = PENDING.lock() {
            self.0.remove();
            all.retain(|other| *other != self.0);
        }
    }
}

impl Resource {
    fn remove(&self) {
        match self {
            // Renamed first, so that threads still at work cannot fill it again.
            Self::Folder(path) => {
                let doomed = path.with_extension("gone");
                let path = if std::fs::rename(path, &doomed).is_ok() {
                    &doomed
                } else {
                    path
                };
                let _ = std::fs::remove_dir_all(path).or_else(|_| std::fs::remove_dir_all(path));
            }
            Self::Docker(removal) => drop(
                Command::new("docker")
                    .args(removal)
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .status(),
            ),
        }
    }
}

/// An interrupt waits while this is held, so it misses nothing that is being made.
fn pending() -> MutexGuard<'static, Vec<Resource>> {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]) else {
            return;
        };
        let _ = std::thread::Builder::new().spawn(move || {
            // The lock is held to the end, so that no other thread gets past its own clean-up.
            if let (Some(signal), Ok(all)) = (signals.forever().next(), PENDING.lock()) {
                for resource in all.iter().rev() {
                    resource.remove();
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the `relative` folder in `base`. `create_dir_all` would bring `base` back while an interrupt removes it.
pub fn make_folders(base: &Path, relative: &Path) -> io::Result<()> {
    let mut folder = base.to_owned();
    for name in relative.components() {
        folder.push(name);
        if let Err(error) = std::fs::create_dir(&folder)
            && !folder.is_dir()
        {
            return Err(error);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_made_only_while_their_base_is_there() {
        let temp = tempfile::tempdir().unwrap();
        for relative in ["a/b", "a/b", "a/c"].map(Path::new) {
            make_folders(temp.path(), relative).unwrap();
            assert!(temp.path().join(relative).is_dir());
        }
        let gone = temp.path().join("gone");
        assert!(make_folders(&gone, Path::new("a/b")).is_err() && !gone.exists());
    }
}
