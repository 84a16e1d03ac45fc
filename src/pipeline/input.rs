//! Works out what the user's arguments name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::base::text::{from_path, shell_quote, to_path};
use crate::source::{Reference, Slice, is_layout, may_be_archive, path_variable};

pub enum Input {
    Image(ImageSource),
    Wheels(Vec<PathBuf>),
    Environment(PathBuf),
    RootFs(PathBuf),
}

/// What is installed with wheels, and beneath them.
#[derive(Clone, Default)]
pub struct Install {
    /// Wheels, or folders of them, that are not under review.
    pub with: Vec<PathBuf>,
    pub base: Option<PathBuf>,
    pub resolve: Option<Resolution>,
    pub extras: Vec<String>,
    /// Requirements files or a lock file. All that they install is under review.
    pub listings: Vec<PathBuf>,
    /// Requirements on published wheels that are under review.
    pub packages: Vec<String>,
}

impl Install {
    /// Whether any wheels are to be fetched.
    pub fn fetches(&self) -> bool {
        self.resolve.is_some() || self.has_published()
    }

    /// Whether it names wheels to review, besides any that are given as files.
    pub fn has_published(&self) -> bool {
        !self.listings.is_empty() || !self.packages.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resolution {
    Highest,
    /// The same, and the oldest versions that the requirements allow are tried too.
    Lowest,
}

#[derive(Debug)]
pub enum ImageSource {
    Layout(PathBuf, Option<String>),
    Archive(PathBuf, Option<String>),
    Stdin,
    Named {
        name: String,
        reference: Reference,
        engine: bool,
        registry: Registry,
    },
}

#[derive(Debug)]
pub enum Registry {
    Allowed,
    Forbidden,
    /// The name is more likely a mistyped path, so it is worth no network request.
    Mistyped,
}

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

fn has_system(folder: &Path) -> bool {
    ["usr", "lib", "etc"]
        .iter()
        .any(|name| folder.join(name).is_dir())
}

fn is_named_wheel(path: &Path) -> bool {
    path.extension()
        .is_some_and(|suffix| suffix.eq_ignore_ascii_case("whl"))
}

fn is_source_archive(path: &Path) -> bool {
    from_path(path).to_lowercase().ends_with(".tar.gz")
}

fn is_zip(path: &Path) -> bool {
    Slice::open(path)
        .and_then(|file| file.head(4))
        .is_ok_and(|head| head == b"PK\x03\x04")
}

fn wheels_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>, _>>()
    });
    let mut wheels = entries.with_context(|| from_path(folder))?;
    wheels.retain(|path| is_named_wheel(path));
    wheels.sort();
    Ok(wheels)
}

/// What the command takes in an argument's place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    Wheel,
    AnyTarget,
}

const LISTING_SUFFIXES: [&str; 4] = ["txt", "in", "toml", "lock"];

/// Tells what to type, where a requirements file, a lock file or a requirement stands for a target.
fn refuse_requirements(path: &Path, expected: Expected) -> Result<()> {
    let text = from_path(path);
    let typed = shell_quote(&text);
    let is_listing = path
        .extension()
        .is_some_and(|suffix| LISTING_SUFFIXES.iter().any(|known| suffix == *known));
    ensure!(
        !(is_listing && path.is_file()),
        "{text}: it is no wheel; to check what it installs, type -r {typed}"
    );
    if text.len() >= crate::base::limits::REQUIREMENT || path.exists() || looks_like_a_path(&text) {
        return Ok(());
    }
    let Ok(requirement) = text.parse::<pep508_rs::Requirement>() else {
        return Ok(());
    };
    // A bare name may be an image's.
    let is_requirement = expected == Expected::Wheel
        || text.contains(['=', '<', '>'])
        || !requirement.extras.is_empty();
    ensure!(
        !is_requirement,
        "{text}: no such file or folder; for a published wheel, type --package {typed}"
    );
    Ok(())
}

/// The wheels among `paths` and in the folders among them, each once. `dist/*` also brings source archives.
pub fn wheel_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.metadata().with_context(|| from_path(path))?.is_dir() {
            let found = wheels_in(path)?;
            ensure!(
                !found.is_empty(),
                "{}: there is no wheel in this folder",
                from_path(path)
            );
            files.extend(found);
        } else if !(is_source_archive(path) && paths.iter().any(|other| is_named_wheel(other))) {
            files.push(path.clone());
        }
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

fn looks_like_a_path(text: &str) -> bool {
    let file = crate::base::paths::file_name(text)
        .split(':')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    text.starts_with(['.', '/', '~'])
        || [".tar", ".gz", ".tgz", ".zst", ".oci", ".whl", ".zip"]
            .iter()
            .any(|end| file.ends_with(end))
}

/// Whether the name lies in a folder that exists and has no tag, or nearly spells an image that is on disk.
fn is_near_a_path(text: &str) -> bool {
    let folder = crate::base::paths::parent(text);
    let file = crate::base::paths::file_name(text);
    let Ok(entries) = to_path(if folder.is_empty() { "." } else { folder }).read_dir() else {
        return false;
    };
    if !folder.is_empty() && !file.contains(':') {
        return true;
    }
    let wanted = file.split(':').next().unwrap_or_default();
    let most_slips = 1 + wanted.len() / 8;
    entries.flatten().any(|entry| {
        strsim::damerau_levenshtein(&from_path(entry.file_name()), wanted) <= most_slips
            && is_layout(&entry.path())
    })
}

impl ImageSource {
    pub fn find(argument: &Path) -> Result<Self> {
        let text = from_path(argument);
        if text == "-" {
            return Ok(Self::Stdin);
        }
        // A prefix goes before a file that happens to bear its name.
        if let Some(name) = text.strip_prefix("docker-daemon:") {
            return Self::named(name, Registry::Forbidden);
        }
        if let Some(name) = text.strip_prefix("docker://") {
            return Self::in_registry(name);
        }
        if let Some(("oci" | "oci-archive" | "docker-archive", path)) = text.split_once(':') {
            return match Self::on_disk(path)? {
                Some(found) => Ok(found),
                None => {
                    Self::on_disk(&text)?.with_context(|| format!("{path}: no such file or folder"))
                }
            };
        }
        if let Some(found) = Self::on_disk(&text)? {
            return Ok(found);
        }
        if text.contains('@') && !text.starts_with(['.', '/']) {
            return Self::named(&text, Registry::Allowed);
        }
        if looks_like_a_path(&text) || Reference::parse(&text).is_err() {
            bail!("{text}: no such file or folder");
        }
        if is_near_a_path(&text) {
            return Self::named(&text, Registry::Mistyped);
        }
        Self::named(&text, Registry::Allowed)
    }

    /// A name that is looked up in the local engine first.
    fn named(name: &str, registry: Registry) -> Result<Self> {
        Ok(Self::Named {
            reference: Reference::parse(name).context("the image's name")?,
            name: name.to_owned(),
            engine: true,
            registry,
        })
    }

    /// A name that is looked up in its registry only.
    fn in_registry(name: &str) -> Result<Self> {
        Ok(Self::Named {
            reference: Reference::parse(name).context("the image's name")?,
            name: name.to_owned(),
            engine: false,
            registry: Registry::Allowed,
        })
    }

    /// The same name, to be looked up in the local engine only.
    pub fn in_engine(&self) -> Option<Self> {
        let Self::Named {
            name,
            reference,
            engine: true,
            ..
        } = self
        else {
            return None;
        };
        Some(Self::Named {
            name: name.clone(),
            reference: reference.clone(),
            engine: true,
            registry: Registry::Forbidden,
        })
    }

    /// `PATH` or `PATH:TAG`, where both may hold colons.
    fn on_disk(text: &str) -> Result<Option<Self>> {
        let tagged = text
            .match_indices(':')
            .map(|(at, _)| (&text[..at], Some(text[at + 1..].to_owned())));
        for (name, tag) in std::iter::once((text, None)).chain(tagged) {
            let path = to_path(name);
            match path.metadata() {
                Ok(meta) if meta.is_dir() && is_layout(&path) => {
                    return Ok(Some(Self::Layout(path, tag)));
                }
                Ok(meta) if meta.is_dir() && tag.is_none() => {
                    bail!(
                        "{name}: it is neither an OCI layout, having no index.json, nor a root file system"
                    )
                }
                // A program is often built beside the image that is named after it.
                Ok(meta)
                    if meta.is_file()
                        && tag.is_some()
                        && !looks_like_a_path(name)
                        && !may_be_archive(&path) => {}
                Ok(_) if is_zip(&path) => {
                    bail!(
                        "{name}: it is a zip archive, not an image; `layoutlint wheel` takes wheels"
                    )
                }
                Ok(meta) if !meta.is_dir() => return Ok(Some(Self::Archive(path, tag))),
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                    return Err(error).context(name.to_owned());
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

impl Input {
    pub fn image(argument: &Path) -> Result<Self> {
        if has_system(argument) && !is_layout(argument) {
            Self::rootfs(argument)
        } else {
            ImageSource::find(argument).map(Self::Image)
        }
    }

    pub fn wheels(paths: &[PathBuf]) -> Result<Self> {
        for path in paths {
            refuse_requirements(path, Expected::Wheel)?;
        }
        wheel_files(paths).map(Self::Wheels)
    }

    pub fn environment(prefix: Option<&Path>) -> Result<Self> {
        let prefix = prefix
            .map(Path::to_owned)
            .or_else(|| path_variable("VIRTUAL_ENV"))
            .or_else(|| path_variable("CONDA_PREFIX"));
        let prefix = prefix.context(
            "no environment is active (VIRTUAL_ENV and CONDA_PREFIX are unset); name its folder",
        )?;
        let real = prefix.canonicalize().with_context(|| from_path(&prefix))?;
        let is_one = is_environment(&real) || real.join("bin/python3").exists();
        ensure!(
            is_one,
            "{}: it is not an environment, having no pyvenv.cfg, conda-meta or bin/python3",
            from_path(&prefix)
        );
        Ok(Self::Environment(real))
    }

    pub fn rootfs(folder: &Path) -> Result<Self> {
        let mut entries = folder.read_dir().with_context(|| from_path(folder))?;
        ensure!(
            entries.next().is_some(),
            "{}: the folder is empty",
            from_path(folder)
        );
        ensure!(
            !is_layout(folder),
            "{}: it is an OCI layout; `layoutlint image` takes those",
            from_path(folder)
        );
        Ok(Self::RootFs(folder.to_owned()))
    }

    /// What `--base` names: a root file system or an image.
    pub fn base(argument: &Path) -> Result<Self> {
        if argument.is_dir() && !is_layout(argument) {
            Ok(Self::RootFs(argument.to_owned()))
        } else {
            Self::image(argument)
        }
    }

    pub fn detect(paths: &[PathBuf]) -> Result<Self> {
        let [path] = paths else {
            return Self::wheels(paths);
        };
        refuse_requirements(path, Expected::AnyTarget)?;
        if !path.is_dir() {
            return if is_named_wheel(path) || is_zip(path) {
                Self::wheels(paths)
            } else {
                Self::image(path)
            };
        }
        if is_layout(path) {
            Self::image(path)
        } else if is_environment(path) {
            Self::environment(Some(path))
        } else if !has_system(path) && !wheels_in(path)?.is_empty() {
            Self::wheels(paths)
        } else {
            Self::rootfs(path)
        }
    }
}
