//! `pylock.toml` and `uv.lock`: the one wheel of each package that the machine gets, with its hash.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pep440_rs::VersionSpecifiers;
use pep508_rs::{ExtraName, MarkerEnvironment, MarkerTree};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Listing;
use super::place::ListingPlace;
use crate::base::secret::Redacted;
use crate::python::{Machine, WheelName, normalize_name, settle_sets};

/// uv writes markers of several thousand bytes for projects whose extras conflict.
const LONGEST_MARKER: usize = 100_000;
const MOST_BRACKETS: usize = 50;

/// Read first, since other tools' locks use the same keys for other things.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LockFormat {
    /// A pylock.toml's.
    lock_version: Option<String>,
    /// A uv.lock's.
    version: Option<u32>,
}

/// The two formats name most things differently, and so can share a type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lock {
    requires_python: Option<String>,
    /// Markers for the machines that it is meant for, of which one must hold.
    #[serde(alias = "supported-markers")]
    environments: Vec<String>,
    extras: Vec<String>,
    default_groups: Vec<String>,
    #[serde(alias = "package")]
    packages: Vec<LockedPackage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct LockedPackage {
    name: String,
    version: Option<String>,
    marker: Option<String>,
    wheels: Vec<LockedFile>,
    archive: Option<LockedFile>,
    source: BTreeMap<String, String>,
    dependencies: Vec<LockedDependency>,
    optional_dependencies: BTreeMap<String, Vec<LockedDependency>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LockedFile {
    #[serde(alias = "filename")]
    name: Option<String>,
    url: Option<String>,
    path: Option<String>,
    hash: Option<String>,
    hashes: BTreeMap<String, String>,
}

/// It has a version and a source only where the lock holds several packages of the name.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LockedDependency {
    name: String,
    version: Option<String>,
    source: Option<BTreeMap<String, String>>,
    marker: Option<String>,
    extra: Vec<String>,
}

/// The packages of a lock that the machine gets.
struct Selection<'a> {
    packages: Vec<&'a LockedPackage>,
    /// All the extras that could have been asked for.
    offered_extras: Vec<String>,
}

/// A node of uv's graph: a package, or one of its extras.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GraphNode {
    package: usize,
    extra: Option<String>,
}

fn push_with_extras(queue: &mut Vec<GraphNode>, package: usize, extras: &[String]) {
    for extra in extras {
        queue.push(GraphNode {
            package,
            extra: Some(extra.clone()),
        });
    }
    queue.push(GraphNode {
        package,
        extra: None,
    });
}

fn holds(marker: Option<&str>, markers: &MarkerEnvironment, extras: &[ExtraName]) -> Result<bool> {
    let Some(marker) = marker else {
        return Ok(true);
    };
    ensure!(
        marker.len() <= LONGEST_MARKER && bracket_depth(marker) <= MOST_BRACKETS,
        "a marker is over the limit of {LONGEST_MARKER} bytes or {MOST_BRACKETS} nested brackets"
    );
    let tree: MarkerTree = marker
        .parse()
        .map_err(|error: pep508_rs::Pep508Error| anyhow!("a marker: {}", error.message))?;
    Ok(tree.evaluate(markers, extras))
}

fn bracket_depth(marker: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    for byte in marker.bytes() {
        match byte {
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    // The error's own text would quote the line, with any login in it.
    toml::from_str(text).map_err(|error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        anyhow!(
            "line {}: {}",
            before.matches('\n').count() + 1,
            Redacted::parser_error(error.message().trim())
        )
    })
}

fn other_format(file: &ListingPlace) -> anyhow::Error {
    let export = match file.file_name().as_str() {
        "poetry.lock" => "`poetry export`",
        "pdm.lock" => "`pdm export`",
        "Pipfile.lock" => "`pipenv requirements`",
        _ => "`uv export` or the like",
    };
    anyhow!("it is neither a pylock.toml nor a uv.lock; {export} writes a requirements file")
}

pub fn read(
    file: &ListingPlace,
    text: &str,
    machine: &Machine,
    extras: &[String],
) -> Result<Listing> {
    ensure!(!text.trim().is_empty(), "it is empty");
    if text.trim_start().starts_with('{') {
        return Err(other_format(file));
    }
    let format: LockFormat = parse(text)?;
    match (&format.lock_version, format.version) {
        (Some(version), _) if version.split('.').next() == Some("1") => {}
        (None, Some(1)) => {}
        (None, None) => return Err(other_format(file)),
        _ => bail!("its format is newer than version 1, which this layoutlint reads"),
    }
    let lock: Lock = parse(text)?;
    let extras: Vec<String> = extras.iter().map(|extra| normalize_name(extra)).collect();
    let markers = lock.markers(machine)?;
    let Selection {
        packages,
        offered_extras,
    } = match format.lock_version {
        Some(_) => lock.by_markers(&markers, &extras)?,
        None => lock.by_graph(&markers, &extras)?,
    };
    if let Some(extra) = extras.iter().find(|extra| !offered_extras.contains(extra)) {
        bail!("it has no extra {extra}");
    }
    let mut listing = Listing {
        is_lock: true,
        ..Listing::default()
    };
    for package in packages
        .into_iter()
        .filter(|package| !package.source.contains_key("virtual"))
    {
        ensure!(!package.name.is_empty(), "a package has no name");
        let name = package.name.parse::<pep508_rs::PackageName>().ok();
        let name = name
            .with_context(|| format!("a package has the invalid name \"{}\"", package.name))?
            .to_string();
        match package.wheel(file, machine) {
            Some(wheel) => listing
                .requirements
                .push((name.clone(), format!("{name} @ {wheel}"))),
            None => listing.wheelless.push(name),
        }
    }
    Ok(listing)
}

impl Lock {
    /// The machine as markers see it, with the latest patch release that the lock admits. Fails if the lock is not
    /// meant for it.
    fn markers(&self, machine: &Machine) -> Result<MarkerEnvironment> {
        let Machine { python, arch, .. } = *machine;
        let mut markers = python
            .markers(arch)
            .context("its markers cannot be evaluated")?;
        if let Some(range) = self
            .requires_python
            .as_ref()
            .and_then(|text| text.parse::<VersionSpecifiers>().ok())
        {
            let release = python.patch_within(&range);
            let release = release.with_context(|| {
                format!("it is locked for Python {range}, not {python}; --python picks one")
            })?;
            markers = markers
                .with_python_full_version(release.clone())
                .with_implementation_version(release);
        }
        for environment in &self.environments {
            if holds(Some(environment), &markers, &[])? {
                return Ok(markers);
            }
        }
        let meant = crate::base::text::list(&self.environments, 3);
        ensure!(
            meant.is_empty(),
            "it is locked for {meant}, not for Python {python} on Linux on {arch}"
        );
        Ok(markers)
    }

    /// For a pylock.toml, in which each package has a marker that says when it is installed.
    fn by_markers(&self, markers: &MarkerEnvironment, extras: &[String]) -> Result<Selection<'_>> {
        let mut packages = Vec::new();
        for package in &self.packages {
            let marker = package.marker.as_deref().map(|marker| {
                settle_sets(marker, |set, member| self.is_chosen(set, member, extras))
            });
            if holds(marker.as_deref(), markers, &[])? {
                packages.push(package);
            }
        }
        let offered_extras = self
            .extras
            .iter()
            .map(|extra| normalize_name(extra))
            .collect();
        Ok(Selection {
            packages,
            offered_extras,
        })
    }

    /// Whether `member` is in a marker's `set`, which is `extras` or `dependency_groups`.
    fn is_chosen(&self, set: &str, member: &str, extras: &[String]) -> bool {
        let chosen = if set == "extras" {
            extras
        } else {
            &self.default_groups
        };
        chosen
            .iter()
            .any(|name| normalize_name(name) == normalize_name(member))
    }

    /// For a uv.lock: what the project needs, without its dependency groups.
    fn by_graph(&self, markers: &MarkerEnvironment, extras: &[String]) -> Result<Selection<'_>> {
        let mut queue = Vec::new();
        let mut conflict_extras = Vec::new();
        let mut offered_extras = Vec::new();
        for index in self.roots() {
            let root = &self.packages[index];
            push_with_extras(&mut queue, index, extras);
            conflict_extras.extend(extras.iter().filter_map(|extra| root.conflict_name(extra)));
            offered_extras.extend(root.optional_dependencies.keys().cloned());
        }
        let reached = self.reach(queue, markers, &conflict_extras)?;
        let packages = reached
            .iter()
            .filter(|node| node.extra.is_none())
            .map(|node| &self.packages[node.package])
            .collect();
        Ok(Selection {
            packages,
            offered_extras,
        })
    }

    /// The project in the lock's folder or, where there is none, all members of the workspace.
    fn roots(&self) -> Vec<usize> {
        let members: Vec<usize> = (0..self.packages.len())
            .filter(|index| self.packages[*index].project_folder().is_some())
            .collect();
        let at_top: Vec<usize> = members
            .iter()
            .copied()
            .filter(|index| self.packages[*index].project_folder() == Some("."))
            .collect();
        if at_top.is_empty() { members } else { at_top }
    }

    /// The nodes in `queue`, and all that they lead to by edges whose markers hold.
    fn reach(
        &self,
        mut queue: Vec<GraphNode>,
        markers: &MarkerEnvironment,
        extras: &[ExtraName],
    ) -> Result<BTreeSet<GraphNode>> {
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        for (index, package) in self.packages.iter().enumerate() {
            by_name.entry(&package.name).or_default().push(index);
        }
        let mut reached = BTreeSet::new();
        while let Some(node) = queue.pop() {
            let edges = self.packages[node.package].edges(node.extra.as_deref());
            if !reached.insert(node) {
                continue;
            }
            for edge in edges {
                if !holds(edge.marker.as_deref(), markers, extras)? {
                    continue;
                }
                let mut named = by_name.get(edge.name.as_str()).into_iter().flatten();
                let next = named
                    .find(|index| edge.leads_to(&self.packages[**index]))
                    .with_context(|| format!("it lacks the package {}", edge.name))?;
                push_with_extras(&mut queue, *next, &edge.extra);
            }
        }
        Ok(reached)
    }
}

impl LockedDependency {
    fn leads_to(&self, package: &LockedPackage) -> bool {
        (self.version.is_none() || self.version == package.version)
            && self
                .source
                .as_ref()
                .is_none_or(|source| *source == package.source)
    }
}

impl LockedPackage {
    /// Where it lies, if it is a project of the workspace.
    fn project_folder(&self) -> Option<&str> {
        self.source
            .get("editable")
            .or(self.source.get("virtual"))
            .map(String::as_str)
    }

    /// How uv's markers name an extra of this package that conflicts with another.
    fn conflict_name(&self, extra: &str) -> Option<ExtraName> {
        format!("extra-{}-{}-{extra}", self.name.len(), self.name)
            .parse()
            .ok()
    }

    /// The dependencies of one of its extras, or else of the package itself.
    fn edges(&self, extra: Option<&str>) -> &[LockedDependency] {
        match extra {
            Some(extra) => self
                .optional_dependencies
                .get(extra)
                .map_or(&[], Vec::as_slice),
            None => &self.dependencies,
        }
    }

    /// uv's paths start at a local index, or are the package's own source.
    fn url_of(&self, file: &LockedFile, lock: &ListingPlace) -> Option<url::Url> {
        if let Some(url) = &file.url {
            return url.parse().ok();
        }
        let path = match (&file.path, self.source.get("registry")) {
            (Some(path), Some(index)) if !path.starts_with('/') => &format!("{index}/{path}"),
            (Some(path), _) => path,
            (None, _) => self.source.get("path")?,
        };
        lock.join(path).ok()?.url()
    }

    /// The URL of its best wheel, followed by the hash.
    fn wheel(&self, lock: &ListingPlace, machine: &Machine) -> Option<String> {
        let located = self.wheels.iter().chain(&self.archive).filter_map(|file| {
            let url = self.url_of(file, lock).filter(super::is_wheel_url)?;
            let name = file.name.clone().unwrap_or_else(|| super::file_name(&url));
            let name = WheelName::parse(&name).filter(|name| name.variant.is_none())?;
            Some((machine.rank(&name)?, url, file))
        });
        let (_, url, file) = located.max_by(|(a, ..), (b, ..)| a.cmp(b))?;
        Some(match file.best_hash() {
            Some(hash) => format!("{url} --hash={}", hash.replace(char::is_whitespace, "")),
            None => url.to_string(),
        })
    }
}

impl LockedFile {
    /// As `sha256:...`. uv.lock has one hash, and pylock.toml a table of them.
    fn best_hash(&self) -> Option<String> {
        if self.hash.is_some() {
            return self.hash.clone();
        }
        let (kind, sum) = self
            .hashes
            .iter()
            .find(|(kind, _)| kind.starts_with("sha"))?;
        Some(format!("{kind}:{sum}"))
    }
}
