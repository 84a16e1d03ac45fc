//! How uv is called.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use pep440_rs::VersionSpecifiers;
use toml::{Table, Value};

use super::indexes::{self, BEST_OF_ALL, Index, Indexes};
use super::uv_settings::{VARIABLES, is_set};
use crate::base::text::from_path;
use crate::elf::Libc;
use crate::python::{Machine, Metadata};
use crate::source::{read_text, variable};

/// The settings that say where and how to write, and with which Python.
const OVERRIDDEN: [&str; 7] = [
    "compile-bytecode",
    "link-mode",
    "output-file",
    "prefix",
    "python",
    "system",
    "target",
];
/// Without this uv downloads a wheel anew from an index that sends no cache headers. It still does if the hash changes.
const KEEP_WHEELS: &str = "max-age=365000000, immutable";

fn index_table(index: &Index) -> Table {
    let mut table = index.details.clone();
    table.insert("url".to_owned(), index.url.expose().into());
    // The files of a served folder are often replaced, and listed without hashes.
    if !index.is_flat() {
        let control = Table::from_iter([("files".to_owned(), KEEP_WHEELS.into())]);
        table.entry("cache-control").or_insert(control.into());
    }
    table
}

fn index_tables(indexes: &Indexes) -> Vec<Table> {
    // uv refuses a name that comes twice in one file.
    let mut names: BTreeSet<&str> = indexes.main.iter().filter_map(Index::name).collect();
    let extra = indexes
        .extra
        .iter()
        .filter(|index| index.name().is_none_or(|name| names.insert(name)));
    let mut tables: Vec<Table> = extra.map(index_table).collect();
    if let Some(main) = &indexes.main {
        let mut table = index_table(main);
        table.insert("default".to_owned(), true.into());
        tables.push(table);
    }
    tables
}

/// The one `uv.toml` that uv is given. `rest` has the user's other settings.
pub fn configuration(indexes: &Indexes, mut rest: Table, run_cache: &Path) -> String {
    rest.retain(|key, _| !OVERRIDDEN.contains(&key));
    let mut has_no_cache = is_set("UV_NO_CACHE");
    has_no_cache |= rest.remove("no-cache") == Some(true.into());
    if has_no_cache {
        // The builds of one run still share their downloads.
        rest.insert("cache-dir".to_owned(), from_path(run_cache).into());
    }
    if let Some(Value::Table(for_pip)) = rest.get_mut("pip") {
        for_pip.retain(|key, _| !OVERRIDDEN.contains(&key));
    }
    let links: Vec<&str> = indexes
        .find_links
        .iter()
        .map(|place| place.expose())
        .collect();
    rest.insert("index".to_owned(), index_tables(indexes).into());
    rest.insert("find-links".to_owned(), links.into());
    rest.insert("no-index".to_owned(), indexes.no_index.into());
    rest.insert(
        "index-strategy".to_owned(),
        indexes.strategy.as_deref().unwrap_or(BEST_OF_ALL).into(),
    );
    rest.insert(
        "allow-insecure-host".to_owned(),
        indexes.trusted_hosts.clone().into(),
    );
    if indexes
        .access
        .keyring
        .as_ref()
        .is_some_and(|provider| provider != "disabled")
    {
        rest.insert("keyring-provider".to_owned(), "subprocess".into());
    }
    rest.to_string()
}

pub fn set_variables(
    command: &mut Command,
    indexes: &Indexes,
    configuration: &Path,
    working_folder: &Path,
) {
    for name in VARIABLES
        .into_iter()
        .chain(["UV_COMPILE_BYTECODE", "UV_LINK_MODE", "UV_NO_CACHE"])
    {
        command.env_remove(name);
    }
    if is_set("UV_NO_CACHE") {
        command.env_remove("UV_CACHE_DIR");
    }
    command.env("UV_CONFIG_FILE", configuration);
    // Or else uv would run the Python of a `.venv` in any folder above.
    command.env("UV_SYSTEM_PYTHON", "1");
    for name in ["UV_OVERRIDE", "UV_EXCLUDE"] {
        let Some(list) = variable(name) else { continue };
        let files: Vec<_> = list
            .split_whitespace()
            .map(|place| indexes::file(place, working_folder))
            .collect();
        command.env(
            name,
            files
                .iter()
                .map(|file| file.expose())
                .collect::<Vec<_>>()
                .join(" "),
        );
    }
    let access = &indexes.access;
    if let Some(file) = access.certificates.as_ref().filter(|file| file.is_file()) {
        command.env("SSL_CERT_FILE", file);
    }
    if let Some(file) = &access.client_certificate {
        command.env("SSL_CLIENT_CERT", file);
    }
    if let Some(proxy) = &access.proxy {
        command
            .env("HTTP_PROXY", proxy.expose())
            .env("HTTPS_PROXY", proxy.expose());
    }
}

pub fn machine_options(machine: &Machine) -> Vec<String> {
    // The only releases that uv has a name for.
    let known = [17, 28]
        .into_iter()
        .chain(31..=40)
        .rfind(|minor| *minor <= machine.libc_minor)
        .unwrap_or(17);
    let system = if machine.libc == Libc::Musl {
        "unknown-linux-musl".to_owned()
    } else {
        format!("manylinux_2_{known}")
    };
    let mut options = vec![format!("--python-platform={}-{system}", machine.arch)];
    if machine.python.free_threaded {
        options.push(format!("--python={}", machine.python));
    }
    options
}

/// The releases in `prefix` whose `Requires-Python` shuts the machine out. uv takes them, since it heeds no upper bound.
pub fn for_other_pythons(prefix: &Path, machine: &Machine) -> Vec<Metadata> {
    // As in lib/python3.12/site-packages/numpy-2.0.dist-info.
    const DEPTH: usize = 4;
    let folders = walkdir::WalkDir::new(prefix)
        .min_depth(DEPTH)
        .max_depth(DEPTH)
        .sort_by_file_name()
        .into_iter();
    let records = folders.flatten().filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|end| end == "dist-info")
    });
    let texts = records.filter_map(|entry| read_text(&entry.path().join("METADATA")).ok());
    let python = machine.python.latest_patch();
    let shuts_out = |release: &Metadata| {
        release
            .requires_python
            .parse::<VersionSpecifiers>()
            .is_ok_and(|range| !range.contains(&python))
    };
    texts
        .map(|text| Metadata::parse(&text))
        .filter(shuts_out)
        .collect()
}
