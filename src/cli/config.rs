//! `layoutlint.toml`, or `[tool.layoutlint]` in `pyproject.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::args::{self, FailOn};
use crate::base::text::{self, from_path};
use crate::catalog::{Catalog, Cpu, Gpu};
use crate::rules::Rule;
use crate::rules::{Ignore, Level};
use crate::source::read_text;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub entries: Vec<String>,
    pub provided: Vec<String>,
    /// Relative to the configuration file.
    catalog: Vec<PathBuf>,
    #[serde(deserialize_with = "text_or_whole_number")]
    pub driver: Option<String>,
    #[serde(deserialize_with = "one_or_more")]
    gpu: Vec<String>,
    pub fail_on: Option<FailOn>,
    pub strict: bool,
    /// Relative to the configuration file.
    pub baseline: Option<PathBuf>,
    pub resolve: Resolve,
    pub extras: Vec<String>,
    /// A path relative to the configuration file, if there is one; else an image's name.
    pub base: Option<PathBuf>,
    pub entrypoint: Option<String>,
    pub cmd: Option<String>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    pub mounts: Vec<String>,
    pub gpu_host: Option<String>,
    /// One name, or two with a comma between them.
    cpu: Option<String>,
    max_size: Option<String>,
    pub rules: BTreeMap<String, Level>,
    pub ignore: Vec<Ignore>,
    /// The files that were looked into to find it.
    #[serde(skip)]
    consulted: Vec<PathBuf>,
}

/// `535.10` would arrive as 535.1, so only a whole number may go without quotes.
fn text_or_whole_number<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(Some(text)),
        toml::Value::Integer(number) => Ok(Some(number.to_string())),
        _ => Err(serde::de::Error::custom(
            "expected a version in quotes, such as \"535.104\"",
        )),
    }
}

/// A capability has one decimal, so it may go without quotes.
fn gpu_name<E: serde::de::Error>(value: toml::Value) -> Result<String, E> {
    match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(_) | toml::Value::Float(_) => Ok(value.to_string()),
        _ => Err(E::custom(
            "expected a list of GPUs, such as [\"t4\", \"RTX 5090\"]",
        )),
    }
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(values) => values.into_iter().map(gpu_name).collect(),
        value => Ok(vec![gpu_name(value)?]),
    }
}

/// Whether the requirements of wheels are fetched, and which versions.
#[derive(Clone, Copy, Default)]
pub enum Resolve {
    Off,
    #[default]
    Highest,
    Lowest,
}

impl<'de> Deserialize<'de> for Resolve {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::Boolean(false) => Ok(Self::Off),
            toml::Value::Boolean(true) => Ok(Self::Highest),
            toml::Value::String(text) if text == "highest" => Ok(Self::Highest),
            toml::Value::String(text) if text == "lowest" => Ok(Self::Lowest),
            _ => Err(serde::de::Error::custom(
                "expected true, false, \"highest\" or \"lowest\"",
            )),
        }
    }
}

#[derive(Deserialize)]
struct PyProject {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    layoutlint: Option<Config>,
}

/// One line with the place, and for an unknown word the one that was probably meant.
fn explain(error: &toml::de::Error, text: &str) -> anyhow::Error {
    let line = error.span().map_or(1, |span| {
        text.bytes()
            .take(span.start)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    });
    let message = error
        .message()
        .trim()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    // serde quotes the unknown word, and after a comma those that it expects.
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown")
        && let Some(word) = quoted.next()
        && let Some((start, _)) = message.split_once(',')
        && let Some(close) = text::closest(word, quoted)
    {
        return anyhow!("line {line}: {start}; did you mean `{close}`?");
    }
    anyhow!("line {line}: {message}")
}

/// A `pyproject.toml` that does not mention layoutlint is not parsed, so that its faults do not stop a run.
fn may_configure(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    !path.ends_with("pyproject.toml")
        || std::fs::read(path).is_ok_and(|bytes| text::decode(&bytes).contains("layoutlint"))
}

fn has_tool_table(text: &str) -> bool {
    text.lines().any(|line| {
        line.trim_start_matches([' ', '['])
            .starts_with("tool.layoutlint")
    })
}

impl Config {
    /// The named file, or else the nearest one from the working folder up to the top of its repository.
    pub fn find(named: Option<&Path>) -> Result<Self> {
        if let Some(path) = named {
            let config = Self::read(path)?
                .with_context(|| format!("{}: it has no [tool.layoutlint]", from_path(path)))?;
            return Ok(Self {
                consulted: vec![path.to_owned()],
                ..config
            });
        }
        let start = std::env::current_dir().unwrap_or_default();
        let depth = start
            .ancestors()
            .position(|folder| folder.join(".git").exists())
            .unwrap_or(0);
        let mut consulted = Vec::new();
        for path in start
            .ancestors()
            .take(depth + 1)
            .flat_map(|folder| ["layoutlint.toml", "pyproject.toml"].map(|name| folder.join(name)))
        {
            consulted.push(path.clone());
            if may_configure(&path)
                && let Some(config) = Self::read(&path)?
            {
                return Ok(Self {
                    consulted,
                    ..config
                });
            }
        }
        Ok(Self {
            consulted,
            ..Self::default()
        })
    }

    /// The files that it and its catalog are read from.
    pub fn files(&self) -> Vec<PathBuf> {
        [&self.consulted[..], &self.catalog].concat()
    }

    fn read(path: &Path) -> Result<Option<Self>> {
        let text = read_text(path)?;
        Self::parse(&text, path).with_context(|| from_path(path))
    }

    /// `None` for a `pyproject.toml` without a table for layoutlint.
    fn parse(text: &str, path: &Path) -> Result<Option<Self>> {
        let parsed = if path.ends_with("pyproject.toml") || has_tool_table(text) {
            toml::from_str::<PyProject>(text)
                .map(|project| project.tool.and_then(|tools| tools.layoutlint))
        } else {
            toml::from_str(text).map(Some)
        };
        let Some(mut config) = parsed.map_err(|error| explain(&error, text))? else {
            return Ok(None);
        };
        config.check()?;
        config.resolve_paths(&path.with_file_name(""));
        Ok(Some(config))
    }

    /// Its paths start from `folder`. A base that is not there is an image's name.
    fn resolve_paths(&mut self, folder: &Path) {
        for file in self.catalog.iter_mut().chain(&mut self.baseline) {
            *file = folder.join(&file);
        }
        if let Some(base) = &mut self.base
            && folder.join(&base).exists()
        {
            *base = folder.join(&base);
        }
    }

    fn check(&self) -> Result<()> {
        let named = self
            .ignore
            .iter()
            .filter_map(|ignore| ignore.rule.as_ref())
            .filter(|name| *name != crate::gap::RULE);
        self.rules
            .keys()
            .chain(named)
            .try_for_each(|name| Rule::named(name).map(drop))?;
        for ignore in &self.ignore {
            ensure!(
                ignore.rule.is_some() || ignore.path.is_some() || ignore.name.is_some(),
                "an ignore needs a rule, a path or a name"
            );
            ensure!(
                [&ignore.path, &ignore.name]
                    .iter()
                    .all(|glob| glob.as_ref().is_none_or(|glob| !glob.as_str().is_empty())),
                "an ignore has an empty path or name"
            );
            ensure!(!ignore.reason.trim().is_empty(), "an ignore needs a reason");
        }
        match self.driver.as_deref().map(args::version) {
            Some(Err(why)) => bail!("driver: {why}"),
            _ => Ok(()),
        }
    }

    /// The size that is `given`, or else its own.
    pub fn max_size(&self, given: Option<u64>) -> Result<Option<u64>> {
        match self
            .max_size
            .as_deref()
            .map(crate::base::bytes::parse)
            .transpose()
        {
            Ok(own) => Ok(given.or(own)),
            Err(why) => bail!("the configuration's max-size: {why}"),
        }
    }

    /// The CPUs that are `named`, or else its own.
    pub fn cpus(&self, named: &[String], catalog: &Catalog) -> Result<Vec<Arc<Cpu>>> {
        let (names, origin): (Vec<&str>, _) = match &self.cpu {
            Some(own) if named.is_empty() => (own.split(',').collect(), "the configuration's cpu,"),
            _ => (named.iter().map(String::as_str).collect(), "--cpu"),
        };
        let mut cpus: Vec<Arc<Cpu>> = Vec::new();
        for name in names {
            let cpu = catalog
                .cpus
                .named(name)
                .with_context(|| format!("{origin} {name}"))?;
            if cpus.iter().any(|other| other.arch == cpu.arch) {
                bail!("{origin} {name}: name only the oldest CPU of each architecture");
            }
            cpus.push(cpu);
        }
        Ok(cpus)
    }

    /// The GPUs that are `named`, or else its own.
    pub fn gpus(&self, named: &[String], catalog: &Catalog) -> Result<Vec<Gpu>> {
        let (names, source) = match self.consulted.last() {
            Some(file) if named.is_empty() => (&self.gpu[..], from_path(file)),
            _ => (named, "--gpu".to_owned()),
        };
        names
            .iter()
            .map(|name| catalog.gpu_named(name))
            .collect::<Result<_>>()
            .context(source)
    }

    /// The built-in catalog with the user's entries.
    pub fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::built_in()?;
        for path in &self.catalog {
            let text = read_text(path)?;
            catalog
                .extend(&text)
                .map_err(|error| match error.downcast() {
                    Ok(toml_error) => explain(&toml_error, &text),
                    Err(other) => other,
                })
                .with_context(|| from_path(path))?;
        }
        Ok(catalog)
    }
}
