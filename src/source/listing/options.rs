//! Splits a line of a requirements file into its requirement and its options, as pip does with shlex and optparse.

use anyhow::{Context, Result, bail, ensure};

const WITH_VALUE: [&str; 17] = [
    "--all-releases",
    "--config-settings",
    "--constraint",
    "--editable",
    "--extra-index-url",
    "--find-links",
    "--global-option",
    "--hash",
    "--index-url",
    "--install-option",
    "--no-binary",
    "--only-binary",
    "--only-final",
    "--pypi-url",
    "--requirement",
    "--trusted-host",
    "--use-feature",
];
const SWITCHES: [&str; 5] = [
    "--no-index",
    "--no-require-hashes",
    "--pre",
    "--prefer-binary",
    "--require-hashes",
];

pub struct ListingOption {
    /// The long name, in full.
    pub name: &'static str,
    /// Empty for a switch.
    pub value: String,
}

pub struct Words {
    /// Empty on a line of options alone.
    pub requirement: String,
    pub settings: Vec<ListingOption>,
}

impl Words {
    pub fn parse(line: &str) -> Result<Self> {
        let start = word_starting_with(line, '-').unwrap_or(line.len());
        let (requirement, options) = line.split_at(start);
        let mut words = shlex::split(options)
            .context("a quote in its options is not closed")?
            .into_iter();
        let mut settings = Vec::new();
        while let Some(word) = words.next() {
            // pip drops a word that belongs to no option.
            if word.starts_with('-') && word != "-" {
                settings.push(setting(&word, &mut words)?);
            }
        }
        Ok(Self {
            requirement: requirement.trim().to_owned(),
            settings,
        })
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.settings
            .iter()
            .filter(move |setting| setting.name == name)
            .map(|setting| setting.value.as_str())
    }

    pub fn first(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }
}

/// The offset of the first word that starts with `sign`.
pub fn word_starting_with(line: &str, sign: char) -> Option<usize> {
    let mut offsets = line.match_indices(sign).map(|(at, _)| at);
    offsets.find(|at| {
        line[..*at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace)
    })
}

/// However its value is joined: `-rFILE`, `-r FILE`, `--requirement FILE` or `--requirement=FILE`.
fn setting(word: &str, rest: &mut impl Iterator<Item = String>) -> Result<ListingOption> {
    let (spelt, joined) = match word.split_at_checked(2) {
        Some(("--", _)) => word
            .split_once('=')
            .map_or((word, None), |(name, value)| (name, Some(value))),
        Some((short, value)) if !value.is_empty() => (short, Some(value.trim_start_matches('='))),
        _ => (word, None),
    };
    let name = long_name(spelt)?;
    if SWITCHES.contains(&name) {
        ensure!(joined.is_none(), "{name} takes no value");
        return Ok(ListingOption {
            name,
            value: String::new(),
        });
    }
    let value = joined
        .map(str::to_owned)
        .or_else(|| rest.next())
        .filter(|value| !value.is_empty());
    Ok(ListingOption {
        name,
        value: value.with_context(|| format!("{spelt} needs a value"))?,
    })
}

/// A long option may be cut short while no other starts the same way.
fn long_name(spelt: &str) -> Result<&'static str> {
    let start = match spelt {
        "-C" => "--config-settings",
        "-c" => "--constraint",
        "-e" => "--editable",
        "-f" => "--find-links",
        "-i" | "--pypi-url" => "--index-url",
        "-r" => "--requirement",
        "--pre" => return Ok("--pre"),
        long => long,
    };
    let names: Vec<&str> = WITH_VALUE
        .into_iter()
        .chain(SWITCHES)
        .filter(|name| name.starts_with(start))
        .collect();
    match names[..] {
        [name] => Ok(name),
        _ => bail!("a requirements file has no option {spelt}"),
    }
}
