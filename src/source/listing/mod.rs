//! Requirements files and lock files, as what a resolver is to fetch.

mod lock;
mod requirements;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::python::Machine;
use crate::text::from_path;

/// Lines are in the syntax of a requirements file, and name nothing that would have to be built.
#[derive(Clone, Default)]
pub struct Listing {
    /// Each with its project's name, where the line has one.
    pub requirements: Vec<(String, String)>,
    pub constraints: Vec<String>,
    /// The lines that choose indexes.
    pub options: Vec<String>,
    /// It lists all that is installed, so no requirement is followed.
    pub is_lock: bool,
    /// The projects that have no wheel, which are left out.
    pub wheelless: Vec<String>,
    /// What else it holds that cannot be linted.
    pub unchecked: Vec<String>,
}

fn is_lock(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("toml") || suffix.eq_ignore_ascii_case("lock"))
}

impl Listing {
    pub fn read(files: &[PathBuf], machine: &Machine, extras: &[String]) -> Result<Self> {
        let mut listing = Self::default();
        for file in files {
            if is_lock(file) {
                ensure!(
                    files.len() == 1,
                    "{}: a lock file lists all that is installed, so it goes alone",
                    from_path(file)
                );
                let text = super::read_text(file)?;
                return lock::read(file, &text, machine, extras).with_context(|| from_path(file));
            }
            requirements::read(file, machine, &mut listing)?;
        }
        Ok(listing)
    }

    /// The file, and those that it includes.
    pub fn files(file: &Path) -> Result<Vec<PathBuf>> {
        if is_lock(file) { Ok(vec![file.to_owned()]) } else { Ok(requirements::Lines::of(file)?.files) }
    }

    pub fn leave_out(&mut self, name: &str) {
        self.requirements.retain(|(own, _)| own != name);
    }
}

/// A repository or a folder is source, whatever it is called.
pub fn is_wheel_url(url: &url::Url) -> bool {
    let is_file = match url.scheme() {
        "file" => !url.to_file_path().is_ok_and(|path| path.is_dir()),
        scheme => matches!(scheme, "http" | "https"),
    };
    is_file && url.path().ends_with(".whl")
}

pub(super) fn file_url(path: &Path) -> Option<url::Url> {
    url::Url::from_file_path(std::path::absolute(path).ok()?).ok()
}

/// An index's URL may hold a login.
pub(super) fn without_login(word: &str) -> String {
    match word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://{rest}"),
        None => word.to_owned(),
    }
}
