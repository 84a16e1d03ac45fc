//! Requirements files and lock files, as what a resolver is to fetch.

mod lines;
mod lock;
mod options;
mod place;
mod requirements;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::Network;
use crate::base::secret::Redacted;
use crate::base::text::from_path;
use crate::gap::{Gap, GapKind, Subject};
use crate::python::Machine;
use lines::Lines;
use place::ListingPlace;

/// Lines are in the syntax of a requirements file, and name nothing that would have to be built.
#[derive(Clone, Default)]
pub struct Listing {
    /// Each with its project's name, where the line has one.
    pub requirements: Vec<(String, String)>,
    pub constraints: Vec<String>,
    /// The options that choose indexes, pre-releases and the checking of hashes, one a line.
    pub options: Vec<String>,
    /// It lists all that is installed, so no requirement is followed.
    pub is_lock: bool,
    /// The projects that have no wheel, which are left out.
    pub wheelless: Vec<String>,
    /// What else it holds that cannot be linted.
    pub gaps: Vec<Gap>,
    /// What each `${NAME}` stood for.
    pub variables: Vec<Redacted>,
}

/// Rye's `requirements.lock` is a requirements file, so there the content decides: no requirement starts as TOML or
/// JSON does.
fn is_lock(file: &ListingPlace, text: &str) -> bool {
    let name = file.file_name().to_lowercase();
    let is_structured = text
        .lines()
        .any(|line| line.trim_start().starts_with(['[', '{']));
    name.ends_with(".toml") || name == "uv.lock" || (name.ends_with(".lock") && is_structured)
}

impl Listing {
    /// Each of `files` is a path or a URL.
    pub fn read(
        files: &[PathBuf],
        machine: &Machine,
        extras: &[String],
        network: &Network,
    ) -> Result<Self> {
        let mut listing = Self::default();
        for file in files {
            let file = ListingPlace::parse(&from_path(file))?;
            let text = file.read(network)?;
            if is_lock(&file, &text) {
                ensure!(
                    files.len() == 1,
                    "{file}: a lock file lists all that is installed, so it goes alone"
                );
                return lock::read(&file, &text, machine, extras).with_context(|| file.to_string());
            }
            requirements::read(
                &file,
                Lines::read(&file, &text, Some(network))?,
                machine,
                &mut listing,
            )?;
        }
        Ok(listing)
    }

    /// The file and those that it includes, as far as they are on disk.
    pub fn files(file: &Path) -> Result<Vec<PathBuf>> {
        let file = ListingPlace::parse(&from_path(file))?;
        let Some(path) = file.path() else {
            return Ok(Vec::new());
        };
        let text = super::read_text(path)?;
        if is_lock(&file, &text) {
            return Ok(vec![path.to_owned()]);
        }
        Ok(Lines::read(&file, &text, None)?.files_on_disk())
    }

    /// The same error with `${NAME}` in place of each value, since some indexes take a token as part of the path.
    pub fn conceal(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!(Redacted::with_variables(
            format!("{error:#}"),
            &self.variables
        ))
    }

    fn note_source(&mut self, place: &str) {
        let place = Redacted::with_variables(place, &self.variables);
        self.gaps.push(Gap::new(
            GapKind::FromSource { required_by: None },
            Subject::named(&place.to_string()),
        ));
    }

    pub fn leave_out(&mut self, name: &str) {
        self.requirements.retain(|(listed, _)| listed != name);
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

/// A local version's `+` is often spelt `%2B`.
fn file_name(url: &url::Url) -> String {
    percent_encoding::percent_decode_str(crate::base::paths::file_name(url.path()))
        .decode_utf8_lossy()
        .into_owned()
}

fn file_url(path: &Path) -> Option<url::Url> {
    url::Url::from_file_path(std::path::absolute(path).ok()?).ok()
}
