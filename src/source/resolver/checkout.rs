//! The uv settings of the checkout that layoutlint runs in, without those that only its developers get.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::source::read_text;
use crate::text::from_path;

/// They change which versions are chosen.
const FOR_DEVELOPERS: &[&str] = &[
    "constraint-dependencies",
    "override-dependencies",
    "exclude-dependencies",
    "dependency-metadata",
    "exclude-newer",
    "exclude-newer-package",
    "resolution",
    "prerelease",
    "no-deps",
    "no-binary",
];
/// They may be paths, which start at the file.
const PLACES: &[&str] = &["find-links", "index", "index-url", "extra-index-url", "url", "cache-dir"];

fn settings_in(folder: &Path) -> Option<(PathBuf, Table)> {
    let read = |name: &str| Some((folder.join(name), read_text(&folder.join(name)).ok()?.parse::<Table>().ok()?));
    let in_project =
        |(file, project): (PathBuf, Table)| Some((file, project.get("tool")?.get("uv")?.as_table()?.clone()));
    read("uv.toml").or_else(|| in_project(read("pyproject.toml")?))
}

/// Returns whether anything was dropped.
fn clean(table: &mut Table, folder: &Path) -> bool {
    let before = table.len();
    table.retain(|key, _| !FOR_DEVELOPERS.contains(&key));
    let in_pip = table.get_mut("pip").and_then(Value::as_table_mut).is_some_and(|pip| clean(pip, folder));
    table.iter_mut().filter(|(key, _)| PLACES.contains(&key.as_str())).for_each(|(_, value)| anchor(value, folder));
    in_pip || table.len() < before
}

fn anchor(value: &mut Value, folder: &Path) {
    match value {
        Value::String(place) if !place.contains("://") => *place = from_path(folder.join(&*place)),
        Value::Array(values) => values.iter_mut().for_each(|value| anchor(value, folder)),
        Value::Table(table) => drop(clean(table, folder)),
        _ => {}
    }
}

/// The name and text of a file to stand in for the checkout's, if that needs one.
pub fn for_users() -> Option<(String, String)> {
    let here = std::env::current_dir().ok()?;
    let found: Vec<_> = here.ancestors().filter_map(settings_in).collect();
    let (file, mut table) = found.iter().find(|(_, table)| table.contains_key("workspace")).or(found.first())?.clone();
    clean(&mut table, file.parent()?).then_some(())?;
    table.retain(|key, _| !matches!(key, "workspace" | "sources"));
    if file.ends_with("pyproject.toml") {
        table = ["uv", "tool"].iter().fold(table, |inner, key| Table::from_iter([((*key).to_owned(), inner.into())]));
    }
    Some((from_path(file.file_name()?), table.to_string()))
}
