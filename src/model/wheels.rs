//! One wheel: what its name and its metadata say, and where its files are installed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use pep440_rs::VersionSpecifiers;

use super::PackageId;
use crate::base::{paths, text};
use crate::python::{self, Metadata, Version, WheelName, module_of_extension};
use crate::tree::{Content, EntryKind, ScannedEntry};

/// Where the wheels go. Paths are shown relative to its site-packages, so the name never shows.
pub(super) const PREFIX: &str = "/layoutlint-venv";

#[derive(Clone)]
pub struct Wheel {
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub tags: WheelName,
    pub reviewed: bool,
    pub is_fetched: bool,
    /// The size of its file.
    pub file_bytes: Option<u64>,
    /// The tool that wrote it, as its WHEEL file says.
    pub generator: String,
    pub(super) requires: Vec<String>,
    /// `None` where it states none that can be read.
    requires_python: Option<VersionSpecifiers>,
    entries: Arc<Vec<ScannedEntry>>,
}

/// Two wheels that put different native files at one path.
#[derive(Clone)]
pub struct Conflict {
    pub path: String,
    pub packages: [PackageId; 2],
}

impl Wheel {
    pub fn new(path: PathBuf, entries: Arc<Vec<ScannedEntry>>, reviewed: bool) -> Result<Self> {
        reject_backslashes(&path, &entries, &[".dist-info\\METADATA"])?;
        let metadata = Metadata::parse(&info_file(&entries, "METADATA").unwrap_or_default());
        if metadata.name.is_empty() {
            bail!(
                "{}: it is not a wheel: no .dist-info/METADATA names it",
                text::from_path(&path)
            );
        }
        let wheel_file = info_file(&entries, "WHEEL").unwrap_or_default();
        // Installers go by the file name; the WHEEL file is the fallback for a renamed download.
        let tags = tags_in_file_name(&path, &metadata.name)?
            .unwrap_or_else(|| WheelName::from_tags(field_values(&wheel_file, "Tag:")));
        if tags.is_for_linux() {
            reject_backslashes(&path, &entries, &[".py", ".so"])?;
        }
        Ok(Self {
            path,
            name: metadata.name,
            version: metadata.version,
            requires: resolve_variant_markers(metadata.requires, &tags, &entries),
            requires_python: metadata.requires_python.parse().ok(),
            tags,
            reviewed,
            is_fetched: false,
            file_bytes: None,
            generator: field_values(&wheel_file, "Generator:").collect(),
            entries,
        })
    }

    /// Whether `Requires-Python` allows a patch release of `python`.
    pub(super) fn allows(&self, python: Version) -> bool {
        self.requires_python
            .as_ref()
            .is_none_or(|specifiers| python.patch_within(specifiers).is_some())
    }

    pub fn file_name(&self) -> String {
        text::from_path(self.path.file_name().unwrap_or_default())
    }

    pub fn info_folder(&self) -> &str {
        let mut tops = self
            .entries
            .iter()
            .filter_map(|entry| entry.path[1..].strip_suffix("/METADATA"));
        tops.rfind(|top| top.ends_with(".dist-info") && !top.contains('/'))
            .unwrap_or_default()
    }

    /// Of its files, unpacked.
    pub(super) fn size(&self) -> u64 {
        self.entries.iter().map(ScannedEntry::size).sum()
    }

    /// Each file, and where it is installed.
    pub fn files<'a>(&'a self, site: &'a str) -> impl Iterator<Item = (String, &'a ScannedEntry)> {
        self.entries
            .iter()
            .map(move |entry| (installed_path(&entry.path, site), entry))
    }

    /// The newest Python that its extension modules are named for.
    pub(super) fn python_of_extensions(&self) -> Option<Version> {
        let versions = self.entries.iter().filter_map(|entry| {
            let (_, rest) = entry.path.split_once(".cpython-3")?;
            let version = Version::parse(rest)?;
            module_of_extension(paths::file_name(&entry.path), version)?;
            Some(version)
        });
        versions.max()
    }
}

/// Files go to site-packages, except those of `NAME-VERSION.data/SCHEME/`.
fn installed_path(path: &str, site: &str) -> String {
    let data = path[1..]
        .split_once(".data/")
        .filter(|(top, _)| !top.contains('/') && top.contains('-'));
    match data.and_then(|(_, rest)| rest.split_once('/')) {
        Some(("purelib" | "platlib", rest)) => format!("{site}/{rest}"),
        Some(("scripts", rest)) => format!("{PREFIX}/bin/{rest}"),
        Some(("headers", rest)) => format!("{PREFIX}/include/{rest}"),
        Some(("data", rest)) => format!("{PREFIX}/{rest}"),
        _ => format!("{site}{path}"),
    }
}

/// The text of a file in the `.dist-info` folder. Of two entries with one name, the later counts.
fn info_file(entries: &[ScannedEntry], wanted: &str) -> Option<String> {
    for entry in entries.iter().rev() {
        if let Some((top, name)) = entry.path[1..].split_once(".dist-info/")
            && name == wanted
            && !top.contains('/')
            && let EntryKind::File { content, .. } = &entry.kind
            && let Content::Data(data) = content
        {
            return Some(text::decode(data));
        }
    }
    None
}

fn field_values<'a>(wheel_file: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    wheel_file
        .lines()
        .filter_map(move |line| line.strip_prefix(key))
        .map(str::trim)
}

/// Fails if a file with one of these endings is named with the separators of Windows.
fn reject_backslashes(wheel: &Path, entries: &[ScannedEntry], suffixes: &[&str]) -> Result<()> {
    for entry in entries {
        let name = &entry.path[1..];
        if name.contains('\\') && suffixes.iter().any(|suffix| name.ends_with(suffix)) {
            bail!(
                "{}: {name} has backslashes in place of slashes, which make no folders on Linux",
                text::from_path(wheel)
            );
        }
    }
    Ok(())
}

/// `None` where the file is not named like a wheel. Fails where it is named after another project.
fn tags_in_file_name(wheel: &Path, project: &str) -> Result<Option<WheelName>> {
    let file_name = text::from_path(wheel.file_name().unwrap_or_default());
    let Some(tags) = WheelName::parse(&file_name) else {
        return Ok(None);
    };
    // Some builders leave a hyphen in the project's name.
    let mut hyphens = file_name.match_indices('-').take(2);
    if !hyphens.any(|(end, _)| python::normalize_name(&file_name[..end]) == project) {
        bail!(
            "{}: its file name is not that of {project}, which its METADATA names",
            text::from_path(wheel)
        );
    }
    Ok(Some(tags))
}

/// Decides the `variant_*` markers of the requirements, by the wheel's label and its `variant.json`.
fn resolve_variant_markers(
    mut requires: Vec<String>,
    tags: &WheelName,
    entries: &[ScannedEntry],
) -> Vec<String> {
    let properties = info_file(entries, "variant.json")
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default();
    let label = tags.variant.as_deref().unwrap_or_default();
    for line in requires.iter_mut().filter(|line| line.contains("variant_")) {
        *line = python::for_variant(line, label, &properties);
    }
    requires
}
