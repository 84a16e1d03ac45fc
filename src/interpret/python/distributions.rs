//! The index behind `importlib.metadata`, so that a package that asks for its version does not go through all others.

use rustc_hash::FxHashMap;

use crate::tree::Tree;

/// The `.dist-info` and `.egg-info` entries of one folder, by the normalised name of their distribution.
pub struct MetadataIndex(FxHashMap<String, String>);

impl MetadataIndex {
    /// Of several entries for one name, a `.dist-info` wins, and then the first in sorted order.
    pub fn of(tree: &Tree, folder: &str) -> Self {
        let mut entries = FxHashMap::default();
        for suffix in [".dist-info", ".egg-info"] {
            for entry in tree.names(folder) {
                if entry.ends_with(suffix) && !entry.starts_with('.') {
                    let name = entry.split('-').next().unwrap_or(entry);
                    entries
                        .entry(normalise(name))
                        .or_insert_with(|| entry.to_owned());
                }
            }
        }
        Self(entries)
    }

    pub fn entry(&self, distribution: &str) -> Option<&str> {
        self.0.get(&normalise(distribution)).map(String::as_str)
    }
}

fn normalise(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
