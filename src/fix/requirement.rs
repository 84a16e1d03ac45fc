//! A requirement that `repair` writes into every wheel of a release.

use std::collections::BTreeSet;

use pep440_rs::Version;

#[derive(Clone, Default)]
pub struct Required {
    pub lowest: Option<Version>,
    /// The machines whose Linux builds need it, as `platform_machine` names them.
    pub machines: BTreeSet<String>,
}

impl Required {
    pub fn merge(&mut self, other: &Self) {
        self.lowest = self.lowest.take().max(other.lowest.clone());
        self.machines.extend(other.machines.iter().cloned());
    }

    /// The values of `Requires-Dist` that ask for the project `name` where it is needed, and nowhere else.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let requirement = match &self.lowest {
            Some(version) => format!("{name}>={version}"),
            None => name.to_owned(),
        };
        let on_linux = format!("{requirement}; sys_platform == \"linux\"");
        self.machines
            .iter()
            .map(|machine| format!("{on_linux} and platform_machine == \"{machine}\""))
            .collect()
    }
}
