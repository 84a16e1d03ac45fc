//! Temp folders and containers that go away at the end of a run, also when it is interrupted.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, Once};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

#[derive(Clone, PartialEq)]
enum Leftover {
    Folder(PathBuf),
    /// The arguments of the `docker` command that removes it.
    Docker(Vec<String>),
}

static LEFTOVERS: Mutex<Vec<Leftover>> = Mutex::new(Vec::new());

/// Removes its leftover when dropped.
pub struct Scratch(Leftover);

impl Scratch {
    pub fn folder() -> Result<Self> {
        watch_signals();
        let made =
            tempfile::Builder::new().prefix("layoutlint-").tempdir().and_then(|folder| folder.keep().canonicalize());
        let path =
            made.with_context(|| format!("cannot write to the temp folder {}", std::env::temp_dir().display()))?;
        Ok(Self::register(Leftover::Folder(path)))
    }

    pub fn docker(removal: &[&str]) -> Self {
        watch_signals();
        Self::register(Leftover::Docker(removal.iter().map(|word| (*word).to_owned()).collect()))
    }

    fn register(leftover: Leftover) -> Self {
        LEFTOVERS.lock().iter_mut().for_each(|all| all.push(leftover.clone()));
        Self(leftover)
    }

    pub fn path(&self) -> &Path {
        if let Leftover::Folder(path) = &self.0 { path } else { Path::new("") }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Ok(mut all) = LEFTOVERS.lock() {
            self.0.remove();
            all.retain(|other| *other != self.0);
        }
    }
}

impl Leftover {
    fn remove(&self) {
        match self {
            // Renamed first, so that threads still at work cannot fill it again.
            Self::Folder(path) => {
                let doomed = path.with_extension("gone");
                let path = if std::fs::rename(path, &doomed).is_ok() { &doomed } else { path };
                let _ = std::fs::remove_dir_all(path).or_else(|_| std::fs::remove_dir_all(path));
            }
            Self::Docker(removal) => {
                drop(Command::new("docker").args(removal).stdout(Stdio::null()).stderr(Stdio::null()).status())
            }
        }
    }
}

fn watch_signals() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]) else { return };
        let _ = std::thread::Builder::new().spawn(move || {
            // The lock is held to the end, so that no other thread gets past its own clean-up.
            if let (Some(signal), Ok(all)) = (signals.forever().next(), LEFTOVERS.lock()) {
                all.iter().rev().for_each(Leftover::remove);
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}
