//! The machine that wheels are installed for, as tags and markers see it.

use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder};

use super::{PlatformTag, Version, WheelName};
use crate::elf::{Arch, Libc};

/// "3.11" means its latest patch release, which is what users have.
const LATE_PATCH: u64 = 99;

#[derive(Clone, Copy)]
pub struct Machine {
    pub python: Version,
    pub arch: Arch,
    pub libc: Libc,
    /// The C library's minor release.
    pub libc_minor: u64,
}

impl Version {
    pub fn latest_patch(self) -> pep440_rs::Version {
        pep440_rs::Version::new([3, self.minor.into(), LATE_PATCH])
    }

    /// The latest of its patch releases that `range` admits: `==3.12.3` means 3.12.
    pub fn patch_within(self, range: &pep440_rs::VersionSpecifiers) -> Option<pep440_rs::Version> {
        let mut releases = (0..=LATE_PATCH)
            .rev()
            .map(|patch| pep440_rs::Version::new([3, self.minor.into(), patch]));
        releases.find(|release| range.contains(release))
    }

    pub fn markers(self, arch: Arch) -> Option<MarkerEnvironment> {
        let full = self.latest_patch().to_string();
        let builder = MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full,
            os_name: "posix",
            platform_machine: &arch.to_string(),
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full,
            python_version: &format!("3.{}", self.minor),
            sys_platform: "linux",
        };
        builder.try_into().ok()
    }
}

/// How well a wheel suits a machine. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WheelRank {
    is_for_one_platform: bool,
    is_for_one_python: bool,
    oldest_python: Option<Version>,
    platform: PlatformFit,
}

/// From the least specific tag to the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum PlatformFit {
    Any,
    Linux,
    Libc { minor: u64 },
}

impl Machine {
    /// How well a wheel suits it, if it does: installers take the greatest.
    pub fn rank(&self, wheel: &WheelName) -> Option<impl Ord + use<>> {
        // A wheel that uses no ABI also serves a free-threaded build.
        let with_gil = Version {
            free_threaded: false,
            ..self.python
        };
        let fits = wheel.admits(self.python) || (wheel.abis == ["none"] && wheel.admits(with_gil));
        if !fits {
            return None;
        }
        let platform = wheel
            .platforms
            .iter()
            .filter_map(|tag| self.platform_fit(tag))
            .max()?;
        Some(WheelRank {
            is_for_one_platform: platform != PlatformFit::Any,
            is_for_one_python: wheel.exact_python().is_some(),
            oldest_python: wheel.oldest_python(),
            platform,
        })
    }

    fn platform_fit(&self, tag: &str) -> Option<PlatformFit> {
        if tag == "any" {
            return Some(PlatformFit::Any);
        }
        let platform = PlatformTag::parse(tag)?;
        if platform.arch != self.arch {
            return None;
        }
        match platform.libc {
            None => Some(PlatformFit::Linux),
            Some((libc, minor)) if libc == self.libc && minor <= self.libc_minor => {
                Some(PlatformFit::Libc { minor })
            }
            Some(_) => None,
        }
    }
}

/// Decides the tests that lock files and variant wheels add to markers, such as
/// `'dev' in dependency_groups`. The marker parser does not know them, so each is replaced by a
/// test that is always true or always false. `holds` is given the set's name and the member.
pub fn settle_sets(marker: &str, holds: impl Fn(&str, &str) -> bool) -> String {
    const TESTS: &str = concat!(
        r#"["'](?<member>[^"']*)["']\s*(?<not>not\s+)?in\s+"#,
        r#"(?<set>extras|dependency_groups|variant_[a-z]+)"#,
        r#"|variant_label\s*(?<operator>[=!]=)\s*["'](?<label>[^"']*)["']"#
    );
    const ALWAYS: &str = "os_name == 'posix'";
    const NEVER: &str = "os_name != 'posix'";
    let Ok(tests) = regex_lite::Regex::new(TESTS) else {
        return marker.to_owned();
    };
    let settled = tests.replace_all(marker, |test: &regex_lite::Captures| {
        let is_true = match test.name("set") {
            Some(set) => holds(set.as_str(), &test["member"]) != test.name("not").is_some(),
            None => holds("variant_label", &test["label"]) == (&test["operator"] == "=="),
        };
        if is_true { ALWAYS } else { NEVER }
    });
    settled.into_owned()
}

/// A requirement of the variant wheel with this label. `properties` is its `variant.json`.
pub fn for_variant(requirement: &str, label: &str, properties: &serde_json::Value) -> String {
    let variant = &properties["variants"][label];
    settle_sets(requirement, |set, member| {
        let parts: Vec<&str> = member.split("::").map(str::trim).collect();
        match (set, &parts[..]) {
            ("variant_label", _) => member == label,
            ("variant_namespaces", [namespace]) => !variant[namespace].is_null(),
            ("variant_features", [namespace, feature]) => !variant[namespace][feature].is_null(),
            ("variant_properties", [namespace, feature, wanted]) => {
                let values = variant[namespace][feature].as_array();
                values.is_some_and(|values| values.iter().any(|value| value == wanted))
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_of_sets_and_labels_become_constants() {
        let marker =
            "'a' in extras or 'a' not in extras or variant_label != 'a' or variant_label == \"a\"";
        assert_eq!(
            settle_sets(marker, |_, member| member == "a"),
            "os_name == 'posix' or os_name != 'posix' or os_name != 'posix' or os_name == 'posix'"
        );
    }

    #[test]
    fn the_best_wheel_is_the_one_that_installers_take() {
        let python = Version {
            minor: 12,
            free_threaded: false,
        };
        let machine = Machine {
            python,
            arch: Arch::X86_64,
            libc: Libc::Glibc,
            libc_minor: 31,
        };
        let rank = |tag: &str| machine.rank(&WheelName::from_tags([tag]));
        let rising = [
            "py3-none-any",
            "cp39-abi3-manylinux_2_28_x86_64",
            "cp312-cp312-manylinux2014_x86_64",
            "cp312-cp312-manylinux_2_28_x86_64",
        ];
        assert!(
            rank(rising[0]).is_some()
                && rising.windows(2).all(|pair| rank(pair[0]) < rank(pair[1]))
        );
        for unfit in [
            "cp311-cp311-any",
            "py3-none-manylinux_2_34_x86_64",
            "py3-none-musllinux_1_2_x86_64",
            "py3-none-win_amd64",
        ] {
            assert!(rank(unfit).is_none(), "{unfit}");
        }
    }
}
