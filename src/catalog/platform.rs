//! What a manylinux or musllinux tag promises, and what Python itself supplies.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::base::glob::Globs;
use crate::base::text::numbers;
use crate::elf::{Arch, Libc};
use crate::python::Version;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Platforms {
    #[serde(rename = "library")]
    libraries: Vec<Promised>,
    /// For each machine, oldest first.
    #[serde(rename = "manylinux")]
    policies: BTreeMap<String, Vec<ManylinuxPolicy>>,
    /// The minor number of the glibc release that brought each version without a number.
    #[serde(rename = "named-versions")]
    pub named_versions: BTreeMap<String, u64>,
}

/// A library that the user's machine has, and that is not there to be read.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Promised {
    pub names: Vec<String>,
    pub needs: Vec<String>,
    /// Globs for the versions and the unversioned symbols that it defines.
    pub versions: Globs,
    pub symbols: Globs,
    /// Whether it defines the C library's symbols.
    pub libc: bool,
    /// The first manylinux that promises it.
    pub since: u64,
    pub musl: bool,
    /// The release of Python that it stands in for, which lacks parts of the C API.
    #[serde(skip)]
    pub python: Option<Version>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ManylinuxPolicy {
    glibc: u64,
    /// The newest version of each family.
    versions: BTreeMap<String, String>,
}

impl ManylinuxPolicy {
    fn newest(&self, family: &str) -> Option<Vec<u64>> {
        self.versions.get(family).map(|version| numbers(version))
    }
}

impl Platforms {
    pub fn built_in() -> Result<Self> {
        built_in!("platforms.toml")
    }

    pub fn promised(&self, libc: Libc, minor: u64) -> impl Iterator<Item = &Promised> {
        self.libraries.iter().filter(move |library| match libc {
            Libc::Glibc => library.since <= minor,
            Libc::Musl => library.musl,
        })
    }

    /// Whether the tags say which symbol versions of this library they promise.
    pub fn has_versions(&self, library: &str) -> bool {
        self.libraries.iter().any(|known| {
            !known.versions.is_empty() && known.names.iter().any(|name| name == library)
        })
    }

    /// The oldest `manylinux_2_N` with a version such as `GLIBCXX_3.4.30`; `u64::MAX` where none has it.
    pub fn first_with(&self, arch: Arch, version: &str) -> Option<u64> {
        if let Some(minor) = self.named_versions.get(version) {
            return Some(*minor);
        }
        let (family, number) = version.rsplit_once('_')?;
        let number = numbers(number);
        if number.is_empty() {
            return None;
        }
        if family == "GLIBC" {
            return number.get(1).copied();
        }
        let policies = self
            .policies
            .get(&arch.to_string())
            .or(self.policies.get("x86_64"))?;
        // No tag speaks of a family that the newest does not.
        policies.last()?.newest(family)?;
        let first = policies
            .iter()
            .find(|policy| policy.newest(family).is_some_and(|newest| newest >= number));
        Some(first.map_or(u64::MAX, |policy| policy.glibc))
    }
}

/// Whether glibc or musl exports `symbol`.
pub fn libc_defines(symbol: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
        let lines = include_str!("data/libc-symbols.txt")
            .lines()
            .filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_ascii_whitespace).collect()
    });
    NAMES.contains(symbol)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_map_to_the_first_tag_that_has_them() {
        let platforms = super::Platforms::built_in().unwrap();
        let first = |version| platforms.first_with(super::Arch::X86_64, version);
        let on_arm = |version| platforms.first_with(super::Arch::AARCH64, version);
        assert_eq!(
            [
                first("GCC_11.0"),
                on_arm("GCC_11.0"),
                first("GLIBCXX_3.4.24"),
                on_arm("GLIBCXX_3.4.24")
            ],
            [35, 34, 27, 26].map(Some)
        );
        assert_eq!(
            [
                first("GLIBC_2.2.5"),
                first("GLIBCXX_3.4.21"),
                first("GLIBCXX_3.4.30")
            ],
            [2, 24, 35].map(Some)
        );
        assert_eq!(
            (first("GLIBCXX_3.4.99"), first("OPENSSL_3.0.0")),
            (Some(u64::MAX), None)
        );
    }
}
