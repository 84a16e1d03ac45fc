//! Reads the user's uv settings from its variables and `uv.toml`. A project's are not read: its users do not have them.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use toml::{Table, Value};

use super::indexes::{FIRST_INDEX, Index, IndexAccess, Indexes, absolute, address, file, is_on};
use crate::base::text::from_path;
use crate::source::variable::folder;
use crate::source::{path_variable, read_text, variable};

/// The variables that [`UvSettings`] stands for, so that uv must not read them again.
pub const VARIABLES: [&str; 10] = [
    "UV_CONSTRAINT",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
    "UV_INDEX",
    "UV_INDEX_STRATEGY",
    "UV_INDEX_URL",
    "UV_INSECURE_HOST",
    "UV_NO_CONFIG",
    "UV_NO_INDEX",
];

pub struct UvSettings {
    pub indexes: Indexes,
    /// The files' other keys.
    pub rest: Table,
}

pub fn is_set(name: &str) -> bool {
    variable(name).is_some_and(|value| is_on(&value))
}

/// In falling rank.
fn files() -> Vec<PathBuf> {
    if let Some(named) = path_variable("UV_CONFIG_FILE") {
        return vec![named];
    }
    if is_set("UV_NO_CONFIG") {
        return Vec::new();
    }
    let user = folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("uv/uv.toml"));
    if is_set("UV_NO_SYSTEM_CONFIG") {
        return user.into_iter().collect();
    }
    let shared = variable("XDG_CONFIG_DIRS").unwrap_or_else(|| "/etc/xdg".to_owned());
    let mut system = std::env::split_paths(&shared)
        .chain(["/etc".into()])
        .map(|folder| folder.join("uv/uv.toml"));
    user.into_iter()
        .chain(system.find(|file| file.is_file()))
        .collect()
}

fn words(name: &str) -> Vec<String> {
    variable(name)
        .unwrap_or_default()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

/// `URL` or `NAME=URL`.
fn named_index(text: &str, start: &Path) -> Index {
    let Some((name, place)) = text
        .split_once('=')
        .filter(|(name, _)| !name.contains([':', '/']))
    else {
        return Index::at(text, start);
    };
    let mut index = Index::at(place, start);
    index.details.insert("name".to_owned(), name.into());
    index
}

fn in_variables(start: &Path) -> Indexes {
    let main = variable("UV_DEFAULT_INDEX").or_else(|| variable("UV_INDEX_URL"));
    let extra = [words("UV_INDEX"), words("UV_EXTRA_INDEX_URL")].concat();
    let links = variable("UV_FIND_LINKS").unwrap_or_default();
    let links = links
        .split(',')
        .map(str::trim)
        .filter(|place| !place.is_empty());
    let access = IndexAccess {
        certificates: variable("SSL_CERT_FILE").map(|place| absolute(&place, start)),
        client_certificate: variable("SSL_CLIENT_CERT").map(|place| absolute(&place, start)),
        proxy: None,
        keyring: variable("UV_KEYRING_PROVIDER"),
    };
    Indexes {
        main: main.map(|text| named_index(&text, start)),
        extra: extra.iter().map(|text| named_index(text, start)).collect(),
        find_links: links.map(|place| address(place, start)).collect(),
        no_index: is_set("UV_NO_INDEX"),
        strategy: variable("UV_INDEX_STRATEGY"),
        trusted_hosts: words("UV_INSECURE_HOST"),
        constraints: words("UV_CONSTRAINT")
            .iter()
            .map(|place| file(place, start))
            .collect(),
        access,
    }
}

fn take_list(table: &mut Table, key: &str) -> Vec<Value> {
    match table.remove(key) {
        Some(Value::Array(values)) => values,
        other => other.into_iter().collect(),
    }
}

fn take_strings(table: &mut Table, key: &str) -> Vec<String> {
    take_list(table, key)
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

/// Removes the index settings from a file's top level, or from its `[pip]`. Paths start at the file's folder.
fn take_indexes(table: &mut Table, start: &Path) -> Indexes {
    let mut indexes = Indexes::default();
    for entry in take_list(table, "index") {
        let Value::Table(mut details) = entry else {
            continue;
        };
        let Some(place) = take_strings(&mut details, "url").pop() else {
            continue;
        };
        let is_default = details.remove("default") == Some(true.into());
        let index = Index {
            url: address(&place, start),
            details,
        };
        if is_default {
            indexes.main.get_or_insert(index);
        } else {
            indexes.extra.push(index);
        }
    }
    if let Some(place) = take_strings(table, "index-url").pop() {
        indexes.main.get_or_insert(Index::at(&place, start));
    }
    indexes.extra.extend(
        take_strings(table, "extra-index-url")
            .iter()
            .map(|place| Index::at(place, start)),
    );
    indexes.find_links = take_strings(table, "find-links")
        .iter()
        .map(|place| address(place, start))
        .collect();
    indexes.no_index = table.remove("no-index") == Some(true.into());
    indexes.strategy = take_strings(table, "index-strategy").pop();
    indexes.trusted_hosts = take_strings(table, "allow-insecure-host");
    indexes.access.keyring = take_strings(table, "keyring-provider").pop();
    indexes.access.proxy = table
        .get("https-proxy")
        .and_then(Value::as_str)
        .map(|proxy| proxy.to_owned().into());
    indexes
}

/// Adds to `table` the keys that it lacks.
fn fill(table: &mut Table, lower: Table) {
    for (key, value) in lower {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(lower)) => fill(inner, lower),
            (Some(_), _) => {}
            (None, value) => drop(table.insert(key, value)),
        }
    }
}

impl UvSettings {
    pub fn read(working_folder: &Path) -> Result<Self> {
        let mut indexes = in_variables(working_folder);
        let mut rest = Table::new();
        for path in files()
            .iter()
            .map(|path| working_folder.join(path))
            .filter(|path| path.is_file())
        {
            // The whole error would quote the line, which may hold a login.
            let parsed = read_text(&path)?.parse::<Table>();
            let mut table =
                parsed.map_err(|error| anyhow!("{}: {}", from_path(&path), error.message()))?;
            let start = path.parent().unwrap_or(working_folder);
            if let Some(Value::Table(for_pip)) = table.get_mut("pip") {
                indexes.add(take_indexes(for_pip, start));
            }
            indexes.add(take_indexes(&mut table, start));
            fill(&mut rest, table);
        }
        if let Some(Value::String(place)) = rest.get_mut("cache-dir") {
            *place = from_path(absolute(place, working_folder));
        }
        if indexes.extra.iter().any(|index| !index.is_explicit()) {
            indexes
                .strategy
                .get_or_insert_with(|| FIRST_INDEX.to_owned());
        }
        Ok(Self { indexes, rest })
    }

    pub fn is_offline(&self) -> bool {
        is_set("UV_OFFLINE") || self.rest.get("offline") == Some(&true.into())
    }
}
