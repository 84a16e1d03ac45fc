//! The providers that `openssl.cnf` activates.

use std::collections::BTreeMap;

use super::listed::Listed;
use super::reader::ListReader;
use crate::base::paths;

const BUILT_IN_PROVIDERS: [&str; 3] = ["default", "base", "null"];

impl ListReader<'_> {
    pub fn openssl_providers(&self) -> Vec<Listed> {
        let files = self.files();
        let Some(file) = files.first() else {
            return Vec::new();
        };
        let config = OpensslConfig::parse(&file.text);
        let folder = match self.target.variables.get("OPENSSL_MODULES") {
            Some(folder) => folder.to_owned(),
            None => format!("{}/ossl-modules", self.origin()),
        };
        config
            .active_modules()
            .iter()
            .map(|module| paths::join(&folder, module))
            // The file's own variables are not followed.
            .filter(|path| !path.contains('$'))
            .map(|path| self.named_by(file, vec![path]))
            .collect()
    }
}

/// The values of `openssl.cnf`, by section and key. The section before the first header is named "".
struct OpensslConfig<'a>(BTreeMap<&'a str, BTreeMap<&'a str, &'a str>>);

impl<'a> OpensslConfig<'a> {
    fn parse(text: &'a str) -> Self {
        let mut config = Self(BTreeMap::new());
        let mut section = "";
        for line in text.lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(header) = line.strip_prefix('[') {
                section = header.trim_end_matches(']').trim();
            }
            if let Some((key, value)) = line.split_once('=') {
                config
                    .0
                    .entry(section)
                    .or_default()
                    .insert(key.trim(), value.trim());
            }
        }
        config
    }

    fn get(&self, section: &str, key: &str) -> Option<&'a str> {
        self.0.get(section)?.get(key).copied()
    }

    /// Each provider's name, with the section that configures it.
    fn providers(&self) -> Option<&BTreeMap<&'a str, &'a str>> {
        let init_section = self.get("", "openssl_conf")?;
        self.0.get(self.get(init_section, "providers")?)
    }

    /// The files of the providers that are activated and not built in.
    fn active_modules(&self) -> Vec<String> {
        let mut modules = Vec::new();
        for (name, section) in self.providers().into_iter().flatten() {
            let activate = self.get(section, "activate");
            let is_active = !matches!(activate, None | Some("0" | "no" | "false" | "off"));
            if is_active && !BUILT_IN_PROVIDERS.contains(name) {
                modules.push(match self.get(section, "module") {
                    Some(path) => path.to_owned(),
                    None => format!("{name}.so"),
                });
            }
        }
        modules
    }
}
