//! pip's requirements files. They are not handed on as they are, since both resolvers would build what `-e` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pep508_rs::{Requirement, VerbatimUrl, VersionOrUrl};

use super::{Listing, file_url, is_wheel_url, without_login};
use crate::limits::REQUIREMENT;
use crate::python::Machine;
use crate::source::read_text;
use crate::text::{from_path, to_path};

const MOST_FILES: usize = 200;

struct Line {
    file: PathBuf,
    number: usize,
    text: String,
    is_constraint: bool,
}

/// Without comments, joined where they are continued, and with other files in place of `-r` and `-c`.
#[derive(Default)]
pub struct Lines {
    pub files: Vec<PathBuf>,
    all: Vec<Line>,
}

/// An option and its value, however they are joined: `-rFILE`, `-r FILE` or `--requirement=FILE`.
fn option(text: &str) -> Option<(&str, &str)> {
    let end = if text.starts_with("--") { text.find(['=', ' ', '\t']).unwrap_or(text.len()) } else { 2 };
    let (name, value) = text.split_at_checked(end).filter(|_| text.starts_with('-'))?;
    Some((name, value.trim_start_matches('=').trim().trim_matches(['"', '\''])))
}

fn without_comment(line: &str) -> &str {
    let starts_word = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    &line[..line.match_indices('#').map(|(at, _)| at).find(starts_word).unwrap_or(line.len())]
}

impl Lines {
    pub fn of(file: &Path) -> Result<Self> {
        let mut lines = Self::default();
        lines.add(file, false)?;
        Ok(lines)
    }

    fn add(&mut self, file: &Path, is_constraint: bool) -> Result<()> {
        ensure!(self.files.len() < MOST_FILES, "files include each other, or more than the limit of {MOST_FILES}");
        self.files.push(file.to_owned());
        let (source, mut pending) = (read_text(file)?.replace("\r\n", "\n") + "\n", String::new());
        for (line, number) in source.split(['\n', '\r']).zip(1..) {
            let line = without_comment(line).trim_end();
            pending += line.trim_end_matches('\\');
            if line.ends_with('\\') {
                continue;
            }
            let text = std::mem::take(&mut pending).trim().to_owned();
            match option(&text) {
                Some((name @ ("-r" | "--requirement" | "-c" | "--constraint"), other)) => {
                    let is_top = self.files.first().is_some_and(|top| top == file);
                    let added =
                        self.add(&file.with_file_name("").join(to_path(other)), matches!(name, "-c" | "--constraint"));
                    match added {
                        Err(error) if is_top && self.files.len() >= MOST_FILES => {
                            bail!("{}: {}", from_path(file), error.root_cause())
                        }
                        _ => added.with_context(|| format!("{}: line {number}", from_path(file)))?,
                    }
                }
                _ if text.is_empty() => {}
                _ => self.all.push(Line { file: file.to_owned(), number, text, is_constraint }),
            }
        }
        Ok(())
    }
}

pub fn read(file: &Path, machine: &Machine, listing: &mut Listing) -> Result<()> {
    let lines = Lines::of(file)?.all;
    ensure!(lines.iter().any(|line| !line.is_constraint), "{}: it lists no requirement", from_path(file));
    lines.iter().try_for_each(|line| {
        add(line, machine, listing).with_context(|| format!("{}: line {}", from_path(&line.file), line.number))
    })
}

fn add(line: &Line, machine: &Machine, listing: &mut Listing) -> Result<()> {
    let from_source = |what: &str| format!("{} is installed from source, which is not built", without_login(what));
    match option(&line.text) {
        Some(("-e" | "--editable", what)) | Some(("--no-binary", what)) => listing.unchecked.push(from_source(what)),
        Some(("-f" | "--find-links", place)) => {
            let beside = Some(line.file.with_file_name("").join(to_path(place))).filter(|path| path.exists());
            let place = beside.and_then(|path| file_url(&path)).map_or_else(|| place.to_owned(), String::from);
            listing.options.push(format!("--find-links {place}"));
        }
        Some((
            name @ ("-i" | "--index-url" | "--extra-index-url" | "--trusted-host" | "--no-index" | "--pre"),
            value,
        )) => {
            ensure!(!value.contains(char::is_whitespace), "expected one value for {name}");
            listing.options.push(format!("{name} {value}").trim_end().to_owned());
        }
        Some(("--only-binary" | "--prefer-binary" | "--require-hashes" | "--use-feature", _)) => {}
        Some((name, _)) => bail!("a requirements file has no option {name}"),
        None => {
            let mut words = line.text.split(" --");
            let wanted = words.next().unwrap_or_default().trim();
            let hashes: String =
                words.filter(|word| word.starts_with("hash")).map(|hash| format!(" --{}", hash.trim())).collect();
            ensure!(wanted.len() < REQUIREMENT, "it is over the limit of {REQUIREMENT} bytes");
            let place = wanted.split([';', '#']).next().unwrap_or_default().trim();
            let is_file =
                [".whl", ".tar.gz", ".zip"].iter().any(|suffix| place.ends_with(suffix)) && !place.contains(" @");
            let (name, is_wheel) = match wanted.parse::<Requirement<VerbatimUrl>>() {
                Ok(own) if !is_file || own.version_or_url.is_some() => {
                    if machine.python.markers(machine.arch).is_some_and(|markers| !own.evaluate_markers(&markers, &[]))
                    {
                        return Ok(());
                    }
                    let is_source = matches!(&own.version_or_url, Some(VersionOrUrl::Url(url)) if !is_wheel_url(url));
                    (own.name.to_string(), !is_source)
                }
                Err(error) if !is_file && !place.contains('/') && !place.starts_with('.') => {
                    bail!("it is no requirement: {}", error.message)
                }
                _ => (String::new(), place.ends_with(".whl") && !place.starts_with("git+") && !to_path(place).is_dir()),
            };
            match (is_wheel, line.is_constraint) {
                (true, true) => listing.constraints.push(wanted.to_owned()),
                (true, false) => listing.requirements.push((name, format!("{wanted}{hashes}"))),
                (false, _) if name.is_empty() => listing.unchecked.push(from_source(place)),
                (false, _) => listing.wheelless.push(name),
            }
        }
    }
    Ok(())
}
