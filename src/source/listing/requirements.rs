//! pip's requirements files. They are not handed on as they are, since both resolvers would build what `-e` names.

use anyhow::{Context, Result, anyhow, bail, ensure};
use pep508_rs::{Requirement, VerbatimUrl, VersionOrUrl};

use super::lines::{Line, LineRole, Lines, variable_names};
use super::place::ListingPlace;
use super::{Listing, file_name, is_wheel_url};
use crate::base::limits::REQUIREMENT;
use crate::base::secret::Redacted;
use crate::gap::{Gap, GapKind, Subject};
use crate::python::Machine;

const ARCHIVES: [&str; 7] = [
    ".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz",
];

pub fn read(
    file: &ListingPlace,
    lines: Lines,
    machine: &Machine,
    listing: &mut Listing,
) -> Result<()> {
    ensure!(
        lines
            .all
            .iter()
            .any(|line| line.role == LineRole::Requirements),
        "{file}: it lists no requirement"
    );
    listing.variables.extend(lines.variables);
    for line in &lines.all {
        let added = add(line, machine, listing)
            .with_context(|| format!("{}: line {}", line.file, line.number));
        added.map_err(|error| listing.conceal(&error))?;
    }
    Ok(())
}

fn add(line: &Line, machine: &Machine, listing: &mut Listing) -> Result<()> {
    if !line.words.requirement.is_empty() {
        return add_requirement(line, machine, listing);
    }
    if let Some(project) = line.words.first("--editable") {
        listing.note_source(project);
        return Ok(());
    }
    // pip reads only the first of a line.
    if let Some(links) = line.words.first("--find-links") {
        listing.options.push(format!(
            "--find-links {}",
            one_word(&links_place(&line.file, links))?
        ));
    }
    for setting in &line.words.settings {
        match setting.name {
            "--index-url" | "--extra-index-url" | "--trusted-host" => {
                listing
                    .options
                    .push(format!("{} {}", setting.name, one_word(&setting.value)?));
            }
            "--no-index" | "--pre" | "--require-hashes" | "--no-require-hashes" => {
                listing.options.push(setting.name.to_owned());
            }
            "--all-releases" if setting.value == ":all:" => {
                listing.options.push("--pre".to_owned())
            }
            "--all-releases" | "--only-final" => listing.gaps.push(Gap::new(
                GapKind::OptionNotFollowed,
                Subject::named(setting.name),
            )),
            "--no-binary" if setting.value != ":none:" => listing.note_source(&setting.value),
            _ => {}
        }
    }
    Ok(())
}

fn one_word(address: &str) -> Result<&str> {
    ensure!(
        !address.contains(char::is_whitespace),
        "an address has a space in it"
    );
    Ok(address)
}

/// A folder beside the file comes before one in the working folder.
fn links_place(file: &ListingPlace, links: &str) -> String {
    let places = [file.join(links), ListingPlace::parse(links)]
        .into_iter()
        .flatten();
    let mut existing = places.filter(|place| place.path().is_some_and(|path| path.exists()));
    existing
        .find_map(|place| place.url())
        .map_or_else(|| links.to_owned(), String::from)
}

fn add_requirement(line: &Line, machine: &Machine, listing: &mut Listing) -> Result<()> {
    let spelt = line.words.requirement.as_str();
    ensure!(
        spelt.len() < REQUIREMENT,
        "it is over the limit of {REQUIREMENT} bytes"
    );
    let wanted = match RequirementLocation::parse(spelt) {
        None => spelt.to_owned(),
        Some(location) if !location.applies_to(machine)? => return Ok(()),
        Some(location) => match location.as_requirement()? {
            Some(named) => named,
            None => {
                match location.name {
                    Some(name) => listing.wheelless.push(parse(name)?.name.to_string()),
                    None => listing.note_source(location.place),
                }
                return Ok(());
            }
        },
    };
    let requirement = parse(&wanted)?;
    if !applies(&requirement, machine) {
        return Ok(());
    }
    let name = requirement.name.to_string();
    if matches!(&requirement.version_or_url, Some(VersionOrUrl::Url(url)) if !is_wheel_url(url)) {
        listing.wheelless.push(name);
    } else if line.role == LineRole::Constraints {
        listing.constraints.push(wanted);
    } else {
        let mut line_for_resolver = wanted;
        for hash in line.words.values("--hash") {
            ensure!(
                hash.contains(':') && !hash.contains(char::is_whitespace),
                "a hash is written as sha256:DIGITS"
            );
            line_for_resolver += &format!(" --hash={hash}");
        }
        listing.requirements.push((name, line_for_resolver));
    }
    Ok(())
}

fn parse(text: &str) -> Result<Requirement<VerbatimUrl>> {
    text.parse().map_err(
        |error: pep508_rs::Pep508Error| match variable_names(text).next() {
            Some(name) => anyhow!("the variable {name} is not set"),
            None => anyhow!(
                "it is no requirement: {}",
                Redacted::new(error.message.to_string())
            ),
        },
    )
}

fn applies(requirement: &Requirement<VerbatimUrl>, machine: &Machine) -> bool {
    machine
        .python
        .markers(machine.arch)
        .is_none_or(|markers| requirement.evaluate_markers(&markers, &[]))
}

/// A line that names a file, a folder or a URL, in ways that go beyond the standard's `name @ URL`.
struct RequirementLocation<'a> {
    /// What stands before an `@`.
    name: Option<&'a str>,
    place: &'a str,
    /// With their brackets.
    extras: &'a str,
    marker: Option<&'a str>,
}

impl<'a> RequirementLocation<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        // A URL may hold a semicolon, so there a space must go with the one before a marker.
        let is_url = line
            .split(';')
            .next()
            .is_some_and(|start| start.contains("://"));
        let parts = if is_url {
            line.split_once("; ").or_else(|| line.split_once(" ;"))
        } else {
            line.split_once(';')
        };
        let marker = parts.map(|(_, marker)| marker.trim());
        let wanted = parts.map_or(line, |(wanted, _)| wanted).trim();
        if let Some((name, place)) = wanted
            .split_once('@')
            .filter(|(name, _)| !name.contains(['/', ':']))
        {
            return Some(Self {
                name: Some(name.trim()),
                place: place.trim(),
                extras: "",
                marker,
            });
        }
        let start_of_extras = if wanted.ends_with(']') {
            wanted.rfind('[')
        } else {
            None
        };
        let (place, extras) = wanted.split_at(start_of_extras.unwrap_or(wanted.len()));
        let is_archive = ARCHIVES.iter().any(|suffix| place.ends_with(suffix));
        if is_archive || place.contains('/') || place.starts_with('.') || place.starts_with("file:")
        {
            return Some(Self {
                name: None,
                place,
                extras,
                marker,
            });
        }
        None
    }

    fn applies_to(&self, machine: &Machine) -> Result<bool> {
        let Some(marker) = self.marker else {
            return Ok(true);
        };
        Ok(applies(&parse(&format!("any; {marker}"))?, machine))
    }

    /// As `name @ URL`, if it is a wheel. A path starts at the working folder, wherever the file lies.
    fn as_requirement(&self) -> Result<Option<String>> {
        if self.name.is_some() && self.place.contains("://") {
            one_word(self.place)?;
        }
        let url = match self.place.parse::<url::Url>() {
            Ok(url) if url.scheme() != "file" || self.place.starts_with("file:/") => Some(url),
            _ => ListingPlace::parse(self.place)?.url(),
        };
        let Some(url) = url.filter(is_wheel_url) else {
            return Ok(None);
        };
        if let Some(name) = self.name {
            return Ok(Some(format!("{name} @ {url}")));
        }
        let file = file_name(&url);
        let Some((name, _)) = file.split_once('-') else {
            bail!("{file} is not the name of a wheel")
        };
        Ok(Some(format!("{name}{} @ {url}", self.extras)))
    }
}
