//! The environment variables of a target's processes.

use std::collections::BTreeMap;

use crate::base::footprint::{self, Fact};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// An empty value stands for a variable that is unset.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn get(&self, name: &str) -> Option<&str> {
        footprint::note(Fact::Variable(name));
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// All of them, to start a script with. This notes no read.
    pub fn all(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    pub fn set(&mut self, name: String, value: String) {
        self.0.insert(name, value);
    }

    /// A number in GLIBC_TUNABLES, where the last setting counts.
    pub fn tunable(&self, name: &str) -> Option<u64> {
        let mut settings = self
            .get("GLIBC_TUNABLES")?
            .rsplit(':')
            .filter_map(|setting| setting.split_once('='));
        let (_, value) = settings.find(|(key, _)| *key == name)?;
        match value.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok(),
            None => value.parse().ok(),
        }
    }
}

impl Extend<(String, String)> for Variables {
    fn extend<T: IntoIterator<Item = (String, String)>>(&mut self, variables: T) {
        self.0.extend(variables);
    }
}
