//! Programs whose own configuration names their modules. `data/module-hosts.toml` explains each key.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::base::glob::Glob;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModuleHosts {
    pub php: Php,
    pub nginx: Nginx,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Php {
    pub export: String,
    pub options: OptionSyntax,
    #[serde(rename = "layout")]
    pub layouts: Vec<PhpLayout>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PhpLayout {
    pub scan: Glob,
    pub extensions: Glob,
    pub built_in: Vec<String>,
    #[serde(rename = "checked")]
    _checked: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nginx {
    pub export: String,
    pub options: OptionSyntax,
    pub prefix: String,
    pub configuration: String,
    #[serde(rename = "checked")]
    _checked: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OptionSyntax {
    pub with_value: String,
    #[serde(default)]
    pub long: BTreeMap<String, char>,
}

impl ModuleHosts {
    pub fn exports(&self) -> [String; 2] {
        [self.php.export.clone(), self.nginx.export.clone()]
    }

    /// The starts of the strings that tell where a build has its files.
    pub fn strings(&self) -> Vec<String> {
        let mut strings = vec![self.nginx.prefix.clone(), self.nginx.configuration.clone()];
        for layout in &self.php.layouts {
            for glob in [&layout.scan, &layout.extensions] {
                let literal = glob.as_str().split(['*', '?', '[']).next();
                strings.extend(literal.map(str::to_owned));
            }
        }
        strings
    }
}
