//! Reads pip's index settings from its variables and `pip.conf`, as pip does. pip itself may be absent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::Checkout;
use super::indexes::{Index, IndexAccess, Indexes, absolute, address, file, is_on};
use crate::base::secret::Redacted;
use crate::source::variable::folder;
use crate::source::{path_variable, read_text, variable};

/// In rising rank. Users install, so that command's section counts although layoutlint has pip download.
const SECTIONS: [&str; 3] = ["global", "download", "install"];

/// The values of all files, by section and then by key.
#[derive(Default)]
struct Configuration(BTreeMap<String, BTreeMap<String, String>>);

impl Configuration {
    /// Adds a file in the syntax of Python's `configparser`. Its values replace those so far.
    fn add(&mut self, text: &str) {
        let mut section = String::new();
        // The key whose value a line continues if it is indented further, and that key's indentation.
        let mut open_key: Option<String> = None;
        let mut key_indent = 0;
        for line in text.lines() {
            let content = line.trim();
            if content.is_empty() || content.starts_with(['#', ';']) {
                continue;
            }
            let indent = line.len() - line.trim_start().len();
            let values = self.0.entry(section.clone()).or_default();
            if indent > key_indent
                && let Some(value) = open_key.as_ref().and_then(|key| values.get_mut(key))
            {
                value.push('\n');
                value.push_str(content);
            } else if let Some((name, _)) = content
                .strip_prefix('[')
                .and_then(|rest| rest.rsplit_once(']'))
            {
                section = name.to_owned();
                open_key = None;
            } else if let Some((key, value)) = content.split_once(['=', ':']) {
                let key = key
                    .trim()
                    .trim_start_matches("--")
                    .to_lowercase()
                    .replace('_', "-");
                values.insert(key.clone(), value.trim().to_owned());
                open_key = Some(key);
                key_indent = indent;
            }
        }
    }

    fn in_files(&self, key: &str) -> Option<String> {
        let mut values = SECTIONS
            .iter()
            .rev()
            .filter_map(|section| self.0.get(*section)?.get(key));
        values
            .find(|value| !value.is_empty())
            .map(|value| value.trim().to_owned())
    }

    fn get(&self, key: &str) -> Option<String> {
        variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_")))
            .or_else(|| self.in_files(key))
    }

    fn list(&self, key: &str) -> Vec<String> {
        self.get(key)
            .unwrap_or_default()
            .split_whitespace()
            .map(str::to_owned)
            .collect()
    }
}

/// The prefix of the Python whose pip the user would run.
fn site(checkout: &Checkout) -> Option<PathBuf> {
    if let Some(active) = path_variable("VIRTUAL_ENV").or_else(|| path_variable("CONDA_PREFIX")) {
        return Some(active);
    }
    let pip = checkout
        .program("pip3")
        .or_else(|| checkout.program("pip"))?
        .canonicalize()
        .ok()?;
    pip.ancestors().nth(2).map(Path::to_owned)
}

/// In rising rank.
fn files(checkout: &Checkout) -> Vec<PathBuf> {
    let named = path_variable("PIP_CONFIG_FILE");
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let shared = variable("XDG_CONFIG_DIRS").unwrap_or_else(|| "/etc/xdg".to_owned());
    let mut files: Vec<PathBuf> = std::env::split_paths(&shared)
        .map(|folder| folder.join("pip/pip.conf"))
        .collect();
    files.push("/etc/pip.conf".into());
    if !named.as_deref().is_some_and(Path::exists) {
        files.extend(std::env::home_dir().map(|home| home.join(".pip/pip.conf")));
        files
            .extend(folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("pip/pip.conf")));
    }
    files.extend(site(checkout).map(|prefix| prefix.join("pip.conf")));
    files.extend(named);
    files
}

pub fn read(checkout: &Checkout) -> Result<Indexes> {
    let mut settings = Configuration::default();
    // pip passes over a file that it may not open.
    for path in files(checkout)
        .iter()
        .filter(|path| path.is_file() && std::fs::File::open(path).is_ok())
    {
        settings.add(&read_text(path)?);
    }
    let start = &checkout.working_folder;
    let certificates = variable("REQUESTS_CA_BUNDLE").or_else(|| variable("CURL_CA_BUNDLE"));
    let access = IndexAccess {
        certificates: settings
            .get("cert")
            .or(certificates)
            .map(|place| absolute(&place, start)),
        client_certificate: settings
            .get("client-cert")
            .map(|place| absolute(&place, start)),
        proxy: settings.get("proxy").map(Redacted::new),
        keyring: settings
            .get("keyring-provider")
            .filter(|provider| provider != "auto"),
    };
    Ok(Indexes {
        main: settings
            .get("index-url")
            .or_else(|| settings.get("pypi-url"))
            .map(|place| Index::at(&place, start)),
        extra: settings
            .list("extra-index-url")
            .iter()
            .map(|place| Index::at(place, start))
            .collect(),
        find_links: settings
            .list("find-links")
            .iter()
            .map(|place| address(place, start))
            .collect(),
        no_index: settings.get("no-index").is_some_and(|value| is_on(&value)),
        strategy: None,
        trusted_hosts: settings.list("trusted-host"),
        constraints: settings
            .list("constraint")
            .iter()
            .map(|place| file(place, start))
            .collect(),
        access,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_configparser_reads_them() {
        let mut settings = Configuration::default();
        settings
            .add("[install]\n  Index_URL: http://a/\n  find-links =\n    one\n\n# not\n    two\n[list]\nproxy = p\n");
        settings.add("[global]\nindex-url = http://b/\ncert = c\n[install]\ncert =\n");
        assert_eq!(settings.in_files("index-url").as_deref(), Some("http://a/"));
        assert_eq!(settings.in_files("find-links").as_deref(), Some("one\ntwo"));
        assert_eq!(settings.in_files("cert").as_deref(), Some("c"));
        assert_eq!(settings.in_files("proxy"), None);
    }
}
