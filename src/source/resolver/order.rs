//! What a tool is asked to fetch, in terms that mean the same to uv as to pip.

use std::path::Path;

use pep508_rs::{Requirement, VersionOrUrl};
use url::Url;

use crate::python::WheelName;
use crate::source::listing::Listing;

/// A project that is taken from its file: an index may lack it, or hold another release.
pub struct Given<'a> {
    pub name: &'a str,
    pub file: &'a Path,
}

/// What one call of the tool fetches.
pub struct Batch {
    /// Of a requirements file.
    pub lines: Vec<String>,
    /// Given as arguments, since in a file the tools would fill in the variables that a wheel's requirement names.
    pub named: Vec<String>,
}

pub struct Order {
    pub batches: Vec<Batch>,
    pub constraints: Vec<String>,
    /// The projects to leave out, wherever they are required.
    pub excluded: Vec<String>,
    pub is_lock: bool,
    /// Whether all that is fetched must be pinned, with a hash. To pip, one hash in a file says so.
    pub requires_hashes: bool,
    /// Whether the file says that one hash does not.
    pub waives_hashes: bool,
    pub allows_prereleases: bool,
    /// The lines that have hashes, each after its project's name.
    hashed: Vec<(String, String)>,
}

impl Given<'_> {
    fn pin(&self) -> Option<String> {
        // Installers go by the file's name, so a renamed wheel is of no use to them.
        let file_name = self.file.file_name()?.to_str()?;
        let is_plain =
            WheelName::parse(file_name)?.variant.is_none() && !file_name.contains([' ', '(']);
        if !is_plain || file_name.find('-') != Some(self.name.len()) {
            return None;
        }
        let url = Url::from_file_path(std::path::absolute(self.file).ok()?).ok()?;
        Some(format!("{} @ {url}", self.name))
    }
}

fn has_hash(line: &str) -> bool {
    line.contains(" --hash")
}

/// A constraint may have no extras.
fn as_constraint(requirement: &Requirement) -> Option<String> {
    match &requirement.version_or_url {
        Some(VersionOrUrl::VersionSpecifier(range)) => Some(format!("{}{range}", requirement.name)),
        _ => None,
    }
}

impl Order {
    pub fn new(requirements: &[Requirement], listing: &Listing, given: &[Given]) -> Self {
        let has_option = |name: &str| listing.options.iter().any(|option| option == name);
        let lines: Vec<String> = listing
            .requirements
            .iter()
            .map(|(_, line)| line.clone())
            .collect();
        let mut order = Self {
            batches: Vec::new(),
            constraints: Vec::new(),
            excluded: Vec::new(),
            is_lock: listing.is_lock,
            requires_hashes: false,
            waives_hashes: has_option("--no-require-hashes"),
            allows_prereleases: has_option("--pre"),
            hashed: listing.requirements.clone(),
        };
        order.hashed.retain(|(_, line)| has_hash(line));
        if listing.is_lock {
            // pip wants a hash on every line or on none.
            let (hashed, plain) = lines.into_iter().partition(|line| has_hash(line));
            order.add_batch(hashed, Vec::new());
            order.add_batch(plain, Vec::new());
            return order;
        }
        let implies_hashes = !order.waives_hashes && lines.iter().any(|line| has_hash(line));
        order.requires_hashes = implies_hashes || has_option("--require-hashes");
        order.excluded.clone_from(&listing.wheelless);
        order.constraints.clone_from(&listing.constraints);
        if order.requires_hashes {
            // They have no hash, and need none.
            order
                .excluded
                .extend(given.iter().map(|wheel| wheel.name.to_owned()));
        } else {
            order
                .constraints
                .extend(given.iter().filter_map(Given::pin));
        }
        let mut named = Vec::new();
        for requirement in requirements {
            let name: &str = requirement.name.as_ref();
            if order.requires_hashes
                && listing
                    .requirements
                    .iter()
                    .any(|(listed, _)| listed == name)
            {
                order.constraints.extend(as_constraint(requirement));
            } else if !listing.wheelless.iter().any(|wheelless| wheelless == name) {
                named.push(requirement.to_string());
            }
        }
        order.add_batch(lines, named);
        order
    }

    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.batches.iter().flat_map(|batch| &batch.lines)
    }

    /// Whether the hashes that are listed for a project, if any, include this one.
    pub fn admits(&self, name: &str, digest: &str) -> bool {
        let mut own = self.hashed.iter().filter(|(project, _)| project == name);
        own.all(|(_, line)| line.contains(digest))
    }

    fn add_batch(&mut self, lines: Vec<String>, named: Vec<String>) {
        if !lines.is_empty() || !named.is_empty() {
            self.batches.push(Batch { lines, named });
        }
    }
}
