//! Installs wheels as pip would, on what their tags promise or on a base image.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pep440_rs::VersionSpecifiers;

use super::{
    Package, PackageId, Packages, Python, Settings, TagPromise, Target, TargetKind, pythons,
};
use crate::base::{paths, text};
use crate::catalog::PythonApi;
use crate::elf::{Arch, Libc};
use crate::gap::{Assumption, AssumptionKind, Subject};
use crate::python::{Metadata, Version, WheelName, module_of_extension};
use crate::tree::{self, Content, EntryKind, File, ScannedEntry, Tree};

/// Where the wheels go. Paths are shown relative to its site-packages, so the name never shows.
const PREFIX: &str = "/layoutlint-venv";
/// For wheels that suit any Python.
const USUAL_PYTHON: Version = Version {
    minor: 12,
    free_threaded: false,
};
/// Older tags are judged as manylinux2014, whose libraries every system still in use has.
const OLDEST_GLIBC: u64 = 17;

#[derive(Clone)]
pub struct Wheel {
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub tags: WheelName,
    pub reviewed: bool,
    pub is_fetched: bool,
    /// The tool that wrote it, as its WHEEL file says.
    pub generator: String,
    requires: Vec<String>,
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
        let info_file = |wanted: &str| {
            entries.iter().rev().find_map(|entry| {
                match (entry.path[1..].split_once(".dist-info/"), &entry.kind) {
                    (
                        Some((top, name)),
                        EntryKind::File {
                            content: Content::Data(data),
                            ..
                        },
                    ) => (name == wanted && !top.contains('/')).then(|| text::decode(data)),
                    _ => None,
                }
            })
        };
        let backslashed = |suffixes: &[&str]| {
            let mut names = entries
                .iter()
                .map(|entry| &entry.path[1..])
                .filter(|name| name.contains('\\'));
            match names.find(|name| suffixes.iter().any(|suffix| name.ends_with(suffix))) {
                Some(name) => bail!(
                    "{}: {name} has backslashes in place of slashes, which make no folders on Linux",
                    text::from_path(&path)
                ),
                None => Ok(()),
            }
        };
        backslashed(&[".dist-info\\METADATA"])?;
        let metadata = info_file("METADATA")
            .map(|text| Metadata::parse(&text))
            .filter(|found| !found.name.is_empty());
        let no_metadata = || {
            format!(
                "{}: it is not a wheel: no .dist-info/METADATA names it",
                text::from_path(&path)
            )
        };
        let Metadata {
            name,
            version,
            mut requires,
            requires_python,
        } = metadata.with_context(no_metadata)?;
        // Installers go by the file name; the WHEEL file is the fallback for a renamed download.
        let file_name = text::from_path(path.file_name().unwrap_or_default());
        let stated = WheelName::parse(&file_name);
        // Some builders leave a hyphen in the project's name.
        let mut projects = file_name
            .match_indices('-')
            .take(2)
            .map(|(end, _)| &file_name[..end]);
        if stated.is_some()
            && !projects.any(|project| crate::python::normalize_name(project) == name)
        {
            bail!(
                "{}: its file name is not that of {name}, which its METADATA names",
                text::from_path(&path)
            );
        }
        let wheel = info_file("WHEEL").unwrap_or_default();
        let field = |key| {
            wheel
                .lines()
                .filter_map(move |line| line.strip_prefix(key))
                .map(str::trim)
        };
        let (tags, generator) = (
            stated.unwrap_or_else(|| WheelName::from_tags(field("Tag:"))),
            field("Generator:").collect(),
        );
        backslashed(if tags.is_for_linux() {
            &[".py", ".so"]
        } else {
            &[]
        })?;
        let properties = info_file("variant.json")
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        for line in requires.iter_mut().filter(|line| line.contains("variant_")) {
            *line = crate::python::for_variant(
                line,
                tags.variant.as_deref().unwrap_or_default(),
                &properties,
            );
        }
        let requires_python = requires_python.parse().ok();
        Ok(Self {
            path,
            name,
            version,
            tags,
            reviewed,
            is_fetched: false,
            generator,
            requires,
            requires_python,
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

    fn size(&self) -> u64 {
        self.entries
            .iter()
            .map(|entry| {
                if let EntryKind::File { size, .. } = entry.kind {
                    size
                } else {
                    0
                }
            })
            .sum()
    }

    /// Each file, and where it is installed.
    pub fn files<'a>(&'a self, site: &'a str) -> impl Iterator<Item = (String, &'a ScannedEntry)> {
        self.entries.iter().map(move |entry| {
            let data = entry.path[1..]
                .split_once(".data/")
                .filter(|(top, _)| !top.contains('/') && top.contains('-'));
            let path = match data.and_then(|(_, rest)| rest.split_once('/')) {
                Some(("purelib" | "platlib", rest)) => format!("{site}/{rest}"),
                Some(("scripts", rest)) => format!("{PREFIX}/bin/{rest}"),
                Some(("headers", rest)) => format!("{PREFIX}/include/{rest}"),
                Some(("data", rest)) => format!("{PREFIX}/{rest}"),
                _ => format!("{site}{}", entry.path),
            };
            (path, entry)
        })
    }

    /// The Python that its extension modules are named for.
    fn python_of_extensions(&self) -> Option<Version> {
        let versions = self.entries.iter().filter_map(|entry| {
            let version = Version::parse(entry.path.split_once(".cpython-3")?.1)?;
            module_of_extension(paths::file_name(&entry.path), version).map(|_| version)
        });
        versions.max()
    }

    /// The Python that a set of wheels installs on.
    pub fn python_for(wheels: &[Self], preferred: Option<Version>) -> Version {
        let exact = wheels.iter().find_map(|wheel| wheel.tags.exact_python());
        let floor = wheels
            .iter()
            .filter_map(|wheel| wheel.tags.oldest_python())
            .max();
        let usual = || {
            let releases = PythonApi::get()
                .releases()
                .iter()
                .copied()
                .filter(|python| !python.free_threaded);
            let allowed =
                releases.filter(|python| wheels.iter().all(|wheel| wheel.allows(*python)));
            allowed
                .min_by_key(|python| python.minor.abs_diff(USUAL_PYTHON.minor))
                .unwrap_or(USUAL_PYTHON)
        };
        let open = || {
            preferred
                .or_else(|| wheels.iter().find_map(Self::python_of_extensions))
                .unwrap_or_else(usual)
        };
        exact.unwrap_or_else(|| floor.map_or_else(open, |floor| floor.max(open())))
    }

    /// The machine, the C library and its minor release that a set of wheels stands on.
    pub fn platform_for(wheels: &[Self], preferred: Option<Arch>) -> (Option<Arch>, Libc, u64) {
        let arch = wheels
            .iter()
            .find_map(|wheel| wheel.tags.platform())
            .map(|platform| platform.arch);
        let libc = wheels
            .iter()
            .find_map(|wheel| wheel.tags.only_libc())
            .unwrap_or(Libc::Glibc);
        let tagged = wheels
            .iter()
            .filter_map(|wheel| wheel.tags.platform_on(libc)?.libc);
        let floor = if libc == Libc::Glibc { OLDEST_GLIBC } else { 1 };
        (
            arch.or(preferred),
            libc,
            tagged.map(|(_, minor)| minor).fold(floor, u64::max),
        )
    }
}

impl Target {
    /// The version of the Python that the target would start.
    pub fn usual_python(&self) -> Option<Version> {
        let usual = self.programs().find("python3");
        let runs = |python: &&Python| {
            python
                .executable
                .as_deref()
                .and_then(|path| self.tree.real_path(path))
                == usual
        };
        self.pythons
            .iter()
            .find(runs)
            .or(self.pythons.first())
            .map(|python| python.version)
    }

    pub fn from_wheels(wheels: &[Wheel], base: Option<&Self>, settings: &Settings) -> Result<Self> {
        let mut reviewed: Vec<&Wheel> = wheels.iter().filter(|wheel| wheel.reviewed).collect();
        reviewed.sort_by_cached_key(|wheel| std::cmp::Reverse(wheel.size()));
        let label = text::list(
            &reviewed
                .iter()
                .map(|wheel| format!("{} {}", wheel.name, wheel.version))
                .collect::<Vec<_>>(),
            2,
        );
        let mut target = match base {
            Some(base) => base.beneath_wheels(label),
            None => Self::new(TargetKind::Wheels, label, Tree::default(), settings),
        };
        target.apply(settings);
        let version = {
            let own = settings
                .own_python
                .filter(|python| wheels.iter().all(|wheel| wheel.allows(*python)));
            Wheel::python_for(
                wheels,
                settings
                    .python
                    .or_else(|| base.and_then(Self::usual_python))
                    .or(own),
            )
        };
        let site = format!("{PREFIX}/lib/python{version}/site-packages");
        (target.scope.root, target.scope.site) = (PREFIX.to_owned(), Some(site.clone()));
        target.provenance.wheels = wheels.into();
        let first_package = target.packages.all.next_idx();
        target.install(wheels, &site, first_package);

        let own = target.find_binaries()?;
        let (arch, libc, minor) = Wheel::platform_for(wheels, settings.arch);
        let mut packages = Packages::clone(&target.packages);
        for wheel in wheels {
            let metadata = Metadata {
                name: wheel.name.clone(),
                version: wheel.version.clone(),
                requires: wheel.requires.clone(),
                ..Metadata::default()
            };
            let package = Package {
                tags: Some(wheel.tags.clone()),
                reviewed: wheel.reviewed,
                ..Package::python(metadata, &site, wheel.info_folder())
            };
            packages.add(package, wheel.files(&site).map(|(path, _)| path), &own);
        }
        let mut executable = None;
        if let Some(base) = base {
            if let Some(arch) = arch.filter(|arch| *arch != base.arch) {
                bail!(
                    "the wheels are for {arch}, and the base image is for {}",
                    base.arch
                );
            }
            let usual = base.programs().find("python3");
            let homes = usual.iter().map(|path| paths::parent(paths::parent(path)));
            let mut homes = homes.chain(base.pythons.iter().map(|python| python.prefix.as_str()));
            executable = homes.find_map(|home| pythons::interpreter(&base.tree, home, version));
            target.provenance.assumptions.push(Assumption::new(
                AssumptionKind::BaseImage,
                Subject::named(&base.provenance.label),
            ));
            target.binaries = Arc::new(super::Binaries::find(&target.tree, "/")?);
        } else {
            target.arch = arch
                .or_else(|| own.commonest_arch())
                .unwrap_or_else(Arch::host);
            target.stand_on(libc, minor);
            target.binaries = Arc::new(own);
        }
        let mut python = Python {
            own_sites: vec![site],
            ..Python::new(&target.tree, PREFIX, version, executable)
        };
        python.complete(&target);
        (target.packages, target.pythons) = (Arc::new(packages), Arc::new(vec![python].into()));
        target.check_arch()
    }

    /// The image as a system for wheels, without its own command and user.
    fn beneath_wheels(&self, label: String) -> Self {
        let mut target = self.clone();
        target.kind = TargetKind::Wheels;
        target.provenance.label = label;
        target.startup.command = Default::default();
        target.startup.user = None;
        target.startup.expects_command = false;
        target
    }

    fn stand_on(&mut self, libc: Libc, minor: u64) {
        let name = if libc == Libc::Glibc {
            format!("manylinux_2_{minor}")
        } else {
            format!("musllinux_1_{minor}")
        };
        let libraries = self
            .catalog
            .platforms
            .promised(libc, minor)
            .cloned()
            .map(Arc::new)
            .collect();
        self.provenance.assumptions.push(Assumption::new(
            AssumptionKind::TagPromise,
            Subject::named(&name),
        ));
        self.machine.promise = Some(TagPromise {
            name,
            libc,
            libraries,
        });
    }

    /// Of two files at one path the later stays.
    fn install(&mut self, wheels: &[Wheel], site: &str, first_package: PackageId) {
        let mut natives = BTreeMap::<String, (usize, Arc<File>)>::new();
        self.tree.insert(
            &format!("{PREFIX}/pyvenv.cfg"),
            tree::NodeKind::File(File::new(0, 0o644, Content::Opaque)),
            0,
        );
        for (index, wheel) in wheels.iter().enumerate() {
            for (path, entry) in wheel.files(site) {
                let EntryKind::File {
                    size,
                    mode,
                    content,
                } = &entry.kind
                else {
                    continue;
                };
                let file = File::new(*size, *mode, content.clone());
                if file.elf().is_some()
                    && let Some((earlier, other)) =
                        natives.insert(path.clone(), (index, file.clone()))
                    && earlier != index
                    && !(other.size == file.size && other.same_build(&file))
                {
                    let packages = [earlier, index].map(|index| first_package + index);
                    self.provenance.conflicts.push(Conflict {
                        path: path.clone(),
                        packages,
                    });
                }
                self.tree.insert(&path, tree::NodeKind::File(file), 0);
            }
        }
    }
}
