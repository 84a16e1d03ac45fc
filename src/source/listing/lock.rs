//! `pylock.toml` and `uv.lock`: the one wheel of each package that the machine gets, with its hash.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pep508_rs::{ExtraName, MarkerTree};
use serde::Deserialize;

use super::{Listing, file_url};
use crate::python::{Machine, WheelName, normalize_name, settle_sets};

/// uv writes markers of several thousand bytes for projects whose extras conflict.
const LONGEST_MARKER: usize = 100_000;
const MOST_BRACKETS: usize = 50;

/// The two formats name most things differently, and so can share a type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lock {
    lock_version: Option<String>,
    /// uv's.
    version: Option<u32>,
    requires_python: Option<String>,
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
    path: Option<PathBuf>,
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

fn holds(marker: Option<&str>, machine: &Machine, extras: &[ExtraName]) -> Result<bool> {
    let Some((marker, markers)) = marker.zip(machine.python.markers(machine.arch)) else { return Ok(true) };
    let depths = marker.bytes().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'(')).saturating_sub((byte == b')').into());
        Some(*depth)
    });
    ensure!(
        marker.len() <= LONGEST_MARKER && depths.max() <= Some(MOST_BRACKETS),
        "a marker is over the limit of {LONGEST_MARKER} bytes or {MOST_BRACKETS} nested brackets"
    );
    let tree: MarkerTree =
        marker.parse().map_err(|error: pep508_rs::Pep508Error| anyhow!("a marker: {}", error.message))?;
    Ok(tree.evaluate(&markers, extras))
}

pub fn read(file: &Path, text: &str, machine: &Machine, extras: &[String]) -> Result<Listing> {
    let lock: Lock = toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message().trim())
    })?;
    let extras: Vec<String> = extras.iter().map(|extra| normalize_name(extra)).collect();
    if let Some(range) =
        lock.requires_python.as_ref().and_then(|text| text.parse::<pep440_rs::VersionSpecifiers>().ok())
    {
        let python = machine.python;
        ensure!(
            range.contains(&python.latest_patch()),
            "it is locked for Python {range}, not {python}; --python picks one"
        );
    }
    let (packages, offered) = match (&lock.lock_version, lock.version) {
        (Some(version), _) if version.starts_with("1.") => (lock.by_markers(machine, &extras)?, lock.extras.clone()),
        (None, Some(1)) => lock.by_graph(machine, &extras)?,
        (None, None) => {
            bail!("it is neither a pylock.toml nor a uv.lock; `uv export` or the like writes a requirements file")
        }
        _ => bail!("its format is newer than version 1, which this layoutlint reads"),
    };
    if let Some(extra) = extras.iter().find(|extra| !offered.contains(extra)) {
        bail!("it has no extra {extra}");
    }
    let mut listing = Listing { is_lock: true, ..Listing::default() };
    for package in packages.into_iter().filter(|package| !package.source.contains_key("virtual")) {
        let name = package.name.parse::<pep508_rs::PackageName>().ok().filter(|_| !package.name.is_empty());
        let name = name.with_context(|| format!("a package has the invalid name \"{}\"", package.name))?.to_string();
        match package.wheel(&file.with_file_name(""), machine) {
            Some(wheel) => listing.requirements.push((name.clone(), format!("{name} @ {wheel}"))),
            None => listing.wheelless.push(name),
        }
    }
    Ok(listing)
}

impl Lock {
    fn by_markers(&self, machine: &Machine, extras: &[String]) -> Result<Vec<&Package>> {
        let is_in = |set: &str, member: &str| {
            let chosen = if set == "extras" { extras } else { &self.default_groups };
            chosen.iter().any(|own| normalize_name(own) == normalize_name(member))
        };
        let mut chosen = Vec::new();
        for package in &self.packages {
            let marker = package.marker.as_deref().map(|marker| settle_sets(marker, is_in));
            chosen.extend(holds(marker.as_deref(), machine, &[])?.then_some(package));
        }
        Ok(chosen)
    }

    /// What the project needs without its dependency groups, and the extras that it has.
    fn by_graph(&self, machine: &Machine, extras: &[String]) -> Result<(Vec<&Package>, Vec<String>)> {
        let places = |is_meant: &dyn Fn(&Package) -> bool| -> Vec<usize> {
            (0..self.packages.len()).filter(|at| is_meant(&self.packages[*at])).collect()
        };
        let own_folder = |package: &Package| package.source.get("editable").or(package.source.get("virtual")).cloned();
        let mut roots = places(&|package| own_folder(package).as_deref() == Some("."));
        if roots.is_empty() {
            roots = places(&|package| own_folder(package).is_some());
        }
        let names = || roots.iter().map(|at| &self.packages[*at]);
        // How uv's markers name an extra that conflicts with another.
        let encoded = names()
            .flat_map(|root| extras.iter().map(|extra| format!("extra-{}-{}-{extra}", root.name.len(), root.name)));
        let encoded: Vec<ExtraName> = encoded.filter_map(|name| name.parse().ok()).collect();
        let with = |at: usize, extras: &[String]| {
            extras.iter().cloned().map(Some).chain([None]).map(|extra| (at, extra)).collect::<Vec<_>>()
        };
        let (mut queue, mut seen) =
            (roots.iter().flat_map(|at| with(*at, extras)).collect::<Vec<_>>(), BTreeSet::new());
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        self.packages.iter().enumerate().for_each(|(at, package)| by_name.entry(&package.name).or_default().push(at));
        while let Some((at, extra)) = queue.pop() {
            let package = &self.packages[at];
            let edges =
                extra.as_ref().map_or(Some(&package.dependencies), |extra| package.optional_dependencies.get(extra));
            let is_new = seen.insert((at, extra));
            for edge in edges.filter(|_| is_new).into_iter().flatten() {
                if holds(edge.marker.as_deref(), machine, &encoded)? {
                    let mut named = by_name.get(edge.name.as_str()).into_iter().flatten();
                    let next = named.find(|at| edge.leads_to(&self.packages[**at]));
                    queue.extend(with(
                        *next.with_context(|| format!("it lacks the package {}", edge.name))?,
                        &edge.extra,
                    ));
                }
            }
        }
        let chosen = seen.iter().filter(|(_, extra)| extra.is_none()).map(|(at, _)| &self.packages[*at]);
        Ok((chosen.collect(), names().flat_map(|root| root.optional_dependencies.keys().cloned()).collect()))
    }
}

impl Edge {
    fn leads_to(&self, package: &Package) -> bool {
        (self.version.is_none() || self.version == package.version)
            && self.source.as_ref().is_none_or(|own| *own == package.source)
    }
}

impl Package {
    /// The URL of its best wheel, followed by the hash.
    fn wheel(&self, folder: &Path, machine: &Machine) -> Option<String> {
        let located = self.wheels.iter().chain(&self.archive).filter_map(|file| {
            // uv's paths start at a local index, or are the package's own source.
            let index = self.source.get("registry").map_or_else(|| folder.to_owned(), |index| folder.join(index));
            let path =
                file.path.as_ref().map(|path| index.join(path)).or_else(|| Some(folder.join(self.source.get("path")?)));
            let url = file
                .url
                .as_ref()
                .map_or_else(|| file_url(&path?), |url| url.parse().ok())
                .filter(super::is_wheel_url)?;
            let name = file.name.as_deref().unwrap_or_else(|| crate::paths::file_name(url.path()));
            Some((machine.rank(&WheelName::parse(name).filter(|name| name.variant.is_none())?)?, url, file))
        });
        let (_, url, file) = located.max_by(|a, b| a.0.cmp(&b.0))?;
        let hashes =
            file.hashes.iter().filter(|(kind, _)| kind.starts_with("sha")).map(|(kind, sum)| format!("{kind}:{sum}"));
        let hash = file.hash.clone().into_iter().chain(hashes).next();
        Some(format!(
            "{url}{}",
            hash.map(|hash| format!(" --hash={}", hash.replace(char::is_whitespace, ""))).unwrap_or_default()
        ))
    }
}
