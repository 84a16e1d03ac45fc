//! Starts programs so that nothing of the checkout in which layoutlint runs is run or obeyed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::source::path_variable;

/// A folder that holds one of these is a checkout.
const MARKS: [&str; 5] = [".git", ".hg", ".jj", "pyproject.toml", "setup.py"];
/// Lists of folders from which code is loaded.
const CODE_PATHS: [&str; 6] = [
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUSERBASE",
    "UV_PYTHON_INSTALL_DIR",
    "UV_PYTHON_SEARCH_PATH",
];
/// They lead a tool, or a version manager's shim, back to a project or its interpreter.
const POINTERS: [&str; 9] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PIP_PYTHON",
    "PIP_REQUIRE_VIRTUALENV",
    "PYENV_DIR",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_PYTHON",
    "UV_WORKING_DIR",
];
/// They name a file or folder, which must stay the same one in another working folder.
const PLACES: [&str; 12] = [
    "CURL_CA_BUNDLE",
    "NETRC",
    "PIP_CACHE_DIR",
    "PIP_CONFIG_FILE",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "SSL_CLIENT_CERT",
    "TMPDIR",
    "UV_CACHE_DIR",
    "UV_CREDENTIALS_DIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
];

pub struct Checkout {
    pub working_folder: PathBuf,
    /// The outermost checkout around the working folder.
    root: Option<PathBuf>,
}

/// The home folder and those above it hold the user's own programs, even if they are under version control.
fn holds_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

fn is_checkout(folder: &Path) -> bool {
    MARKS.iter().any(|mark| folder.join(mark).exists()) && !holds_home(folder)
}

fn listed_folders(variable: &str) -> Vec<PathBuf> {
    std::env::var_os(variable)
        .map(|list| std::env::split_paths(&list).collect())
        .unwrap_or_default()
}

impl Checkout {
    pub fn find() -> Result<Self> {
        let working_folder = std::env::current_dir().context("the working folder")?;
        let root = working_folder
            .ancestors()
            .filter(|folder| is_checkout(folder))
            .last()
            .map(Path::to_owned);
        Ok(Self {
            working_folder,
            root,
        })
    }

    fn holds(&self, folder: &Path) -> bool {
        if folder.is_relative() {
            return true;
        }
        let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        if let Some(root) = &self.root {
            return real.starts_with(root);
        }
        let is_in_environment = real.with_file_name("pyvenv.cfg").exists();
        is_in_environment
            && real.starts_with(&self.working_folder)
            && !holds_home(&self.working_folder)
    }

    /// The folders that `variable` lists, without the checkout's.
    pub fn folders_outside(&self, variable: &str) -> Vec<PathBuf> {
        listed_folders(variable)
            .into_iter()
            .filter(|folder| !self.holds(folder))
            .collect()
    }

    /// Where PATH has `name`. Of the checkout's folders only the one from which layoutlint itself was started counts:
    /// the user has chosen to run that environment.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let running = std::env::current_exe().ok();
        let chosen = running.as_deref().and_then(Path::parent);
        let is_chosen = |folder: &Path| {
            folder.is_absolute()
                && folder
                    .canonicalize()
                    .is_ok_and(|real| Some(&*real) == chosen)
        };
        let folders = listed_folders("PATH")
            .into_iter()
            .filter(|folder| !self.holds(folder) || is_chosen(folder));
        folders
            .map(|folder| folder.join(name))
            .find(|file| file.is_file())
    }

    /// A command that runs in `folder`, where it finds no `.venv`, `.python-version`, `pip.py` or project settings.
    pub fn command(&self, program: &Path, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(folder)
            .env("PWD", folder)
            .stdin(Stdio::null());
        command.env("PATH", joined(&self.folders_outside("PATH")));
        for name in CODE_PATHS {
            match self.folders_outside(name).as_slice() {
                [] => command.env_remove(name),
                folders => command.env(name, joined(folders)),
            };
        }
        for name in POINTERS {
            command.env_remove(name);
        }
        for name in PLACES {
            if let Some(place) = path_variable(name).filter(|place| !place.starts_with("~")) {
                command.env(name, self.working_folder.join(place));
            }
        }
        command
    }
}

pub fn joined(folders: &[PathBuf]) -> OsString {
    std::env::join_paths(folders).unwrap_or_default()
}
