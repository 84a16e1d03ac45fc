//! Where wheels come from, in a form that both tools' settings are read into and that either tool can be given.

use std::path::{Path, PathBuf};

use toml::{Table, Value};
use url::Url;

use crate::base::secret::Redacted;
use crate::base::text::to_path;

/// uv's name for pip's way with several indexes: the best version of any.
pub const BEST_OF_ALL: &str = "unsafe-best-match";
/// uv's own way: a project comes from the first index that has it, and the later ones are not asked.
pub const FIRST_INDEX: &str = "first-index";

#[derive(Clone)]
pub struct Index {
    pub url: Redacted,
    /// The other keys of uv's `[[index]]`.
    pub details: Table,
}

#[derive(Default)]
pub struct Indexes {
    /// It takes the place of the public index.
    pub main: Option<Index>,
    pub extra: Vec<Index>,
    pub find_links: Vec<Redacted>,
    pub no_index: bool,
    pub strategy: Option<String>,
    pub trusted_hosts: Vec<String>,
    /// Paths or addresses of constraint files.
    pub constraints: Vec<Redacted>,
    pub access: IndexAccess,
}

/// What it takes to reach an index.
#[derive(Default)]
pub struct IndexAccess {
    pub certificates: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub proxy: Option<Redacted>,
    /// How the `keyring` package is asked for logins: `subprocess`, or for pip also `import`.
    pub keyring: Option<String>,
}

/// A path from a setting, as an absolute one.
pub fn absolute(place: &str, start: &Path) -> PathBuf {
    match (place.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(to_path(rest)),
        _ => start.join(to_path(place)),
    }
}

/// An address or a path from a setting, as an address.
pub fn address(place: &str, start: &Path) -> Redacted {
    if place.contains("://") || place.starts_with("file:") {
        return Redacted::new(place);
    }
    Redacted::new(
        Url::from_file_path(absolute(place, start))
            .map_or_else(|()| place.to_owned(), String::from),
    )
}

/// A file that a setting names by its address or path.
pub fn file(place: &str, start: &Path) -> Redacted {
    if place.contains("://") {
        return Redacted::new(place);
    }
    Redacted::new(crate::base::text::from_path(absolute(place, start)))
}

/// How both tools spell a switch that is on.
pub fn is_on(value: &str) -> bool {
    ["1", "true", "t", "yes", "y", "on"].contains(&value.to_lowercase().as_str())
}

/// pip passes over a folder that does not exist, where uv would fail.
pub fn is_absent(place: &Redacted) -> bool {
    let url = Url::parse(place.expose())
        .ok()
        .filter(|url| url.scheme() == "file");
    url.and_then(|url| url.to_file_path().ok())
        .is_some_and(|path| !path.exists())
}

impl Index {
    pub fn at(place: &str, start: &Path) -> Self {
        Self {
            url: address(place, start),
            details: Table::new(),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.details.get("name")?.as_str()
    }

    /// Such an index serves only what a project pins to it.
    pub fn is_explicit(&self) -> bool {
        self.details.get("explicit").and_then(Value::as_bool) == Some(true)
    }

    /// Such an index is one page of files, as for `--find-links`.
    pub fn is_flat(&self) -> bool {
        self.details.get("format").and_then(Value::as_str) == Some("flat")
    }
}

impl IndexAccess {
    fn or(self, other: Self) -> Self {
        Self {
            certificates: self.certificates.or(other.certificates),
            client_certificate: self.client_certificate.or(other.client_certificate),
            proxy: self.proxy.or(other.proxy),
            keyring: self.keyring.or(other.keyring),
        }
    }
}

impl Indexes {
    fn names_an_index(&self) -> bool {
        self.main.is_some() || self.extra.iter().any(|index| !index.is_explicit())
    }

    /// Adds settings of lower rank: an index takes the public one's place only if none has, and lists are joined.
    pub fn add(&mut self, lower: Self) {
        self.main = self.main.take().or(lower.main);
        self.extra.extend(lower.extra);
        self.find_links.extend(lower.find_links);
        self.no_index |= lower.no_index;
        self.strategy = self.strategy.take().or(lower.strategy);
        self.trusted_hosts.extend(lower.trusted_hosts);
        self.constraints.extend(lower.constraints);
        self.access = std::mem::take(&mut self.access).or(lower.access);
    }

    /// Adds the settings of the tool that does not serve. They never cut this one off from an index that it names.
    pub fn add_other_tools(&mut self, mut other: Self) {
        if self.names_an_index() {
            other.no_index = false;
            if !other.names_an_index() {
                other.access = IndexAccess::default();
            }
        }
        self.add(other);
    }

    /// Applies one option of a requirements file, as pip does.
    pub fn apply(&mut self, name: &str, value: &str, start: &Path) {
        match name {
            "-i" | "--index-url" => {
                self.main = Some(Index::at(value, start));
                self.extra.clear();
            }
            "--extra-index-url" => {
                self.extra.push(Index::at(value, start));
                self.strategy = Some(BEST_OF_ALL.to_owned());
            }
            "-f" | "--find-links" => self.find_links.push(address(value, start)),
            "--no-index" => self.no_index = true,
            "--trusted-host" => self.trusted_hosts.push(value.to_owned()),
            _ => {}
        }
    }
}
