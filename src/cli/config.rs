//! `layoutlint.toml`, or `[tool.layoutlint]` in `pyproject.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::args::{self, FailOn};
use crate::base::text::{self, from_path};
use crate::catalog::{Catalog, Gpu};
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
fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let one = |value| match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(_) | toml::Value::Float(_) => Ok(value.to_string()),
        _ => Err(serde::de::Error::custom(
            "expected a list of GPUs, such as [\"t4\", \"RTX 5090\"]",
        )),
    };
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(values) => values.into_iter().map(one).collect(),
        value => Ok(vec![one(value)?]),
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
    let mut quoted = message
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|_| message.starts_with("unknown"));
    match (quoted.next(), message.split_once(',')) {
        (Some(word), Some((start, _))) if let Some(close) = text::closest(word, quoted) => {
            anyhow!("line {line}: {start}; did you mean `{close}`?")
        }
        _ => anyhow!("line {line}: {message}"),
    }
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
            // Another tool's pyproject.toml is not this one's to find fault with.
            let is_ours = !path.ends_with("pyproject.toml")
                || std::fs::read(&path)
                    .is_ok_and(|bytes| text::decode(&bytes).contains("layoutlint"));
            if let Some(config) = (path.is_file() && is_ours)
                .then(|| Self::read(&path))
                .transpose()?
                .flatten()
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
        let parse = || {
            let config = match path.ends_with("pyproject.toml")
                || text.lines().any(|line| {
                    line.trim_start_matches([' ', '['])
                        .starts_with("tool.layoutlint")
                }) {
                true => toml::from_str::<PyProject>(&text)
                    .map(|project| project.tool.and_then(|tools| tools.layoutlint)),
                false => toml::from_str(&text).map(Some),
            };
            let Some(mut config) = config.map_err(|error| explain(&error, &text))? else {
                return Ok(None);
            };
            config.check()?;
            let beside = |file: &PathBuf| path.with_file_name("").join(file);
            let base = config.base.iter_mut().filter(|base| beside(base).exists());
            config
                .catalog
                .iter_mut()
                .chain(&mut config.baseline)
                .chain(base)
                .for_each(|file| *file = beside(file));
            anyhow::Ok(Some(config))
        };
        parse().with_context(|| from_path(path))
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

    /// The GPUs that are `named`, or else its own.
    pub fn gpus(&self, named: &[String], catalog: &Catalog) -> Result<Vec<Gpu>> {
        let (names, source) = match self.consulted.last().filter(|_| named.is_empty()) {
            Some(file) => (&self.gpu[..], from_path(file)),
            None => (named, "--gpu".to_owned()),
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
            let tidy = |error: anyhow::Error| {
                error
                    .downcast()
                    .map_or_else(|other| other, |error| explain(&error, &text))
            };
            catalog
                .extend(&text)
                .map_err(tidy)
                .with_context(|| from_path(path))?;
        }
        Ok(catalog)
    }
}
