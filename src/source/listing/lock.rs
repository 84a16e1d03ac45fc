//! `pylock.toml` and `uv.lock`: the one wheel of each package that the machine gets, with its hash.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pep440_rs::VersionSpecifiers;
use pep508_rs::{ExtraName, MarkerEnvironment, MarkerTree};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Listing;
use super::place::Place;
use crate::base::secret::Redacted;
use crate::python::{Machine, WheelName, normalize_name, settle_sets};

/// uv writes markers of several thousand bytes for projects whose extras conflict.
const LONGEST_MARKER: usize = 100_000;
const MOST_BRACKETS: usize = 50;

/// Read first, since other tools' locks use the same keys for other things.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Format {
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
    packages: Vec<Package>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Package {
    name: String,
    version: Option<String>,
    marker: Option<String>,
    wheels: Vec<File>,
    archive: Option<File>,
    source: BTreeMap<String, String>,
    dependencies: Vec<Edge>,
    optional_dependencies: BTreeMap<String, Vec<Edge>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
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
struct Edge {
    name: String,
    version: Option<String>,
    source: Option<BTreeMap<String, String>>,
    marker: Option<String>,
    extra: Vec<String>,
}

fn holds(marker: Option<&str>, markers: &MarkerEnvironment, extras: &[ExtraName]) -> Result<bool> {
    let Some(marker) = marker else {
        return Ok(true);
    };
    let depths = marker.bytes().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'(')).saturating_sub((byte == b')').into());
        Some(*depth)
    });
    ensure!(
        marker.len() <= LONGEST_MARKER && depths.max() <= Some(MOST_BRACKETS),
        "a marker is over the limit of {LONGEST_MARKER} bytes or {MOST_BRACKETS} nested brackets"
    );
    let tree: MarkerTree = marker
        .parse()
        .map_err(|error: pep508_rs::Pep508Error| anyhow!("a marker: {}", error.message))?;
    Ok(tree.evaluate(markers, extras))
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

fn other_format(file: &Place) -> anyhow::Error {
    let export = match file.file_name().as_str() {
        "poetry.lock" => "`poetry export`",
        "pdm.lock" => "`pdm export`",
        "Pipfile.lock" => "`pipenv requirements`",
        _ => "`uv export` or the like",
    };
    anyhow!("it is neither a pylock.toml nor a uv.lock; {export} writes a requirements file")
}

pub fn read(file: &Place, text: &str, machine: &Machine, extras: &[String]) -> Result<Listing> {
    ensure!(!text.trim().is_empty(), "it is empty");
    if text.trim_start().starts_with('{') {
        return Err(other_format(file));
    }
    let format: Format = parse(text)?;
    match (&format.lock_version, format.version) {
        (Some(version), _) if version.split('.').next() == Some("1") => {}
        (None, Some(1)) => {}
        (None, None) => return Err(other_format(file)),
        _ => bail!("its format is newer than version 1, which this layoutlint reads"),
    }
    let lock: Lock = parse(text)?;
    let extras: Vec<String> = extras.iter().map(|extra| normalize_name(extra)).collect();
    let markers = lock.markers(machine)?;
    let (packages, offered) = match format.lock_version {
        Some(_) => (
            lock.by_markers(&markers, &extras)?,
            lock.extras
                .iter()
                .map(|extra| normalize_name(extra))
                .collect(),
        ),
        None => lock.by_graph(&markers, &extras)?,
    };
    if let Some(extra) = extras.iter().find(|extra| !offered.contains(extra)) {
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

    fn by_markers(&self, markers: &MarkerEnvironment, extras: &[String]) -> Result<Vec<&Package>> {
        let is_in = |set: &str, member: &str| {
            let chosen = if set == "extras" {
                extras
            } else {
                &self.default_groups
            };
            chosen
                .iter()
                .any(|own| normalize_name(own) == normalize_name(member))
        };
        let mut chosen = Vec::new();
        for package in &self.packages {
            let marker = package
                .marker
                .as_deref()
                .map(|marker| settle_sets(marker, is_in));
            chosen.extend(holds(marker.as_deref(), markers, &[])?.then_some(package));
        }
        Ok(chosen)
    }

    /// What the project needs without its dependency groups, and the extras that it has.
    fn by_graph(
        &self,
        markers: &MarkerEnvironment,
        extras: &[String],
    ) -> Result<(Vec<&Package>, Vec<String>)> {
        let places = |is_meant: &dyn Fn(&Package) -> bool| -> Vec<usize> {
            (0..self.packages.len())
                .filter(|at| is_meant(&self.packages[*at]))
                .collect()
        };
        let own_folder = |package: &Package| {
            package
                .source
                .get("editable")
                .or(package.source.get("virtual"))
                .cloned()
        };
        let mut roots = places(&|package| own_folder(package).as_deref() == Some("."));
        if roots.is_empty() {
            roots = places(&|package| own_folder(package).is_some());
        }
        let names = || roots.iter().map(|at| &self.packages[*at]);
        // How uv's markers name an extra that conflicts with another.
        let encoded = names().flat_map(|root| {
            extras
                .iter()
                .map(|extra| format!("extra-{}-{}-{extra}", root.name.len(), root.name))
        });
        let encoded: Vec<ExtraName> = encoded.filter_map(|name| name.parse().ok()).collect();
        let with = |at: usize, extras: &[String]| {
            extras
                .iter()
                .cloned()
                .map(Some)
                .chain([None])
                .map(|extra| (at, extra))
                .collect::<Vec<_>>()
        };
        let (mut queue, mut seen) = (
            roots
                .iter()
                .flat_map(|at| with(*at, extras))
                .collect::<Vec<_>>(),
            BTreeSet::new(),
        );
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        self.packages
            .iter()
            .enumerate()
            .for_each(|(at, package)| by_name.entry(&package.name).or_default().push(at));
        while let Some((at, extra)) = queue.pop() {
            let package = &self.packages[at];
            let edges = extra.as_ref().map_or(Some(&package.dependencies), |extra| {
                package.optional_dependencies.get(extra)
            });
            let is_new = seen.insert((at, extra));
            for edge in edges.filter(|_| is_new).into_iter().flatten() {
                if holds(edge.marker.as_deref(), markers, &encoded)? {
                    let mut named = by_name.get(edge.name.as_str()).into_iter().flatten();
                    let next = named.find(|at| edge.leads_to(&self.packages[**at]));
                    queue.extend(with(
                        *next.with_context(|| format!("it lacks the package {}", edge.name))?,
                        &edge.extra,
                    ));
                }
            }
        }
        let chosen = seen
            .iter()
            .filter(|(_, extra)| extra.is_none())
            .map(|(at, _)| &self.packages[*at]);
        Ok((
            chosen.collect(),
            names()
                .flat_map(|root| root.optional_dependencies.keys().cloned())
                .collect(),
        ))
    }
}

impl Edge {
    fn leads_to(&self, package: &Package) -> bool {
        (self.version.is_none() || self.version == package.version)
            && self
                .source
                .as_ref()
                .is_none_or(|own| *own == package.source)
    }
}

impl Package {
    /// uv's paths start at a local index, or are the package's own source.
    fn url_of(&self, file: &File, lock: &Place) -> Option<url::Url> {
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
    fn wheel(&self, lock: &Place, machine: &Machine) -> Option<String> {
        let located = self.wheels.iter().chain(&self.archive).filter_map(|file| {
            let url = self.url_of(file, lock).filter(super::is_wheel_url)?;
            let name = file.name.clone().unwrap_or_else(|| super::file_name(&url));
            Some((
                machine.rank(&WheelName::parse(&name).filter(|name| name.variant.is_none())?)?,
                url,
                file,
            ))
        });
        let (_, url, file) = located.max_by(|a, b| a.0.cmp(&b.0))?;
        let hashes = file
            .hashes
            .iter()
            .filter(|(kind, _)| kind.starts_with("sha"))
            .map(|(kind, sum)| format!("{kind}:{sum}"));
        let hash = file.hash.clone().into_iter().chain(hashes).next();
        Some(format!(
            "{url}{}",
            hash.map(|hash| format!(" --hash={}", hash.replace(char::is_whitespace, "")))
                .unwrap_or_default()
        ))
    }
}
