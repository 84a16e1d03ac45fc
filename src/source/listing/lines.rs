//! The lines of a requirements file as pip sees them: joined where they are continued, without comments, with
//! variables expanded, and with other files in place of `-r` and `-c`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::options::{Words, word_starting_with};
use super::place::ListingPlace;
use crate::base::secret::Redacted;
use crate::source::{Network, read_text, variable};

const MOST_FILES: usize = 200;
/// Those of Python's `splitlines`.
const LINE_ENDS: [char; 10] = [
    '\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}',
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineRole {
    Requirements,
    Constraints,
}

pub struct Line {
    pub file: ListingPlace,
    pub number: usize,
    pub words: Words,
    pub role: LineRole,
}

#[derive(Default)]
pub struct Lines<'a> {
    /// Without it, files on servers are passed over.
    network: Option<&'a Network>,
    /// The files that are being read, each included by the one before.
    open: Vec<ListingPlace>,
    files: Vec<ListingPlace>,
    pub all: Vec<Line>,
    /// The variables that were expanded.
    pub variables: Vec<Redacted>,
}

impl<'a> Lines<'a> {
    pub fn read(file: &ListingPlace, text: &str, network: Option<&'a Network>) -> Result<Self> {
        let mut lines = Self {
            network,
            ..Self::default()
        };
        match lines.add_file(file, text, LineRole::Requirements) {
            Ok(()) => Ok(lines),
            Err(error) => bail!(Redacted::with_variables(
                format!("{error:#}"),
                &lines.variables
            )),
        }
    }

    pub fn files_on_disk(&self) -> Vec<PathBuf> {
        self.files
            .iter()
            .filter_map(ListingPlace::path)
            .map(PathBuf::from)
            .collect()
    }

    fn add_file(&mut self, file: &ListingPlace, text: &str, role: LineRole) -> Result<()> {
        self.files.push(file.clone());
        self.open.push(real(file));
        for (number, line) in joined_lines(text) {
            self.add_line(file, number, &line, role)
                .with_context(|| format!("{file}: line {number}"))?;
        }
        self.open.pop();
        Ok(())
    }

    fn add_line(
        &mut self,
        file: &ListingPlace,
        number: usize,
        line: &str,
        role: LineRole,
    ) -> Result<()> {
        let line = self.expand(without_comment(line).trim())?;
        if line.is_empty() {
            return Ok(());
        }
        let words = Words::parse(&line)?;
        // pip follows one file a line, and drops the line's other options.
        if words.requirement.is_empty() && words.first("--editable").is_none() {
            if let Some(other) = words.first("--requirement") {
                return self.include(&file.join(other)?, LineRole::Requirements);
            }
            if let Some(other) = words.first("--constraint") {
                return self.include(&file.join(other)?, LineRole::Constraints);
            }
        }
        self.all.push(Line {
            file: file.clone(),
            number,
            words,
            role,
        });
        Ok(())
    }

    fn include(&mut self, file: &ListingPlace, role: LineRole) -> Result<()> {
        ensure!(
            !self.open.contains(&real(file)),
            "{file}: files include each other"
        );
        ensure!(
            self.files.len() < MOST_FILES,
            "it includes more than the limit of {MOST_FILES} files"
        );
        let text = match (self.network, file.path()) {
            (Some(network), _) => file.read(network)?,
            (None, Some(path)) => read_text(path)?,
            (None, None) => return Ok(()),
        };
        self.add_file(file, &text, role)
    }

    /// `${NAME}` stays as it is where the variable is unset or empty.
    fn expand(&mut self, line: &str) -> Result<String> {
        let mut expanded = line.to_owned();
        for name in variable_names(line) {
            let Some(value) = variable(name) else {
                continue;
            };
            // The resolver would read what follows as a line of its own.
            ensure!(
                !value.trim_end().contains(LINE_ENDS),
                "the variable {name} holds more than one line"
            );
            expanded = expanded.replace(&format!("${{{name}}}"), value.trim_end());
            self.variables
                .push(Redacted::variable(name, value.trim_end()));
        }
        Ok(expanded)
    }
}

/// The same for all paths to one file.
fn real(file: &ListingPlace) -> ListingPlace {
    file.path()
        .and_then(|path| path.canonicalize().ok())
        .map_or_else(|| file.clone(), ListingPlace::Disk)
}

/// Each `${NAME}`, whose name pip wants in capitals.
pub fn variable_names(line: &str) -> impl Iterator<Item = &str> {
    let names = line
        .split("${")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| {
        !name.is_empty()
            && name
                .bytes()
                .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    })
}

fn without_comment(line: &str) -> &str {
    &line[..word_starting_with(line, '#').unwrap_or(line.len())]
}

/// Each with the number of its first line. pip joins before it drops comments, so one that ends in a backslash takes
/// the next line with it, unless it has its line to itself.
fn joined_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut is_continued = false;
    for (line, number) in text.replace("\r\n", "\n").split(LINE_ENDS).zip(1..) {
        let code = without_comment(line).trim_end();
        let line = if line.ends_with('\\') && !code.is_empty() {
            line
        } else {
            code
        };
        match lines.last_mut() {
            Some((_, start)) if is_continued => start.push_str(line.trim_end_matches('\\')),
            _ => lines.push((number, line.trim_end_matches('\\').to_owned())),
        }
        is_continued = line.ends_with('\\');
    }
    lines
}
