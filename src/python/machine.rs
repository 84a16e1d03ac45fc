//! The machine that wheels are installed for, as tags and markers see it.

use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder};

use super::{Version, WheelName};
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

impl Machine {
    /// How well a wheel suits it, if it does: installers take the greatest.
    pub fn rank(&self, wheel: &WheelName) -> Option<impl Ord + use<>> {
        let with_gil = Version {
            free_threaded: false,
            ..self.python
        };
        let fits = wheel.admits(self.python) || (wheel.abis == ["none"] && wheel.admits(with_gil));
        let of_tag = |tag: &String| match super::PlatformTag::parse(tag) {
            None => (tag == "any").then_some(0),
            Some(own) if own.arch != self.arch => None,
            Some(own) => own.libc.map_or(Some(1), |(libc, minor)| {
                (libc == self.libc && minor <= self.libc_minor).then_some(2 + minor)
            }),
        };
        let platform = wheel
            .platforms
            .iter()
            .filter_map(of_tag)
            .max()
            .filter(|_| fits)?;
        Some((
            platform > 0,
            wheel.exact_python().is_some(),
            wheel.oldest_python(),
            platform,
        ))
    }
}

/// Settles the tests of membership that lock files and variant wheels add to markers, such as `'dev' in
/// dependency_groups`, which the marker parser does not know. `holds` is given the set's name and the member.
pub fn settle_sets(marker: &str, holds: impl Fn(&str, &str) -> bool) -> String {
    const TESTS: &str = concat!(
        r#"["']([^"']*)["']\s*(not\s+)?in\s+(extras|dependency_groups|variant_[a-z]+)"#,
        r#"|(variant_label)\s*([=!])=\s*["']([^"']*)["']"#
    );
    let Ok(tests) = regex_lite::Regex::new(TESTS) else {
        return marker.to_owned();
    };
    let settle = |test: &regex_lite::Captures| {
        let is_true = match test.get(3) {
            Some(set) => holds(set.as_str(), &test[1]) != test.get(2).is_some(),
            None => holds(&test[4], &test[6]) == (&test[5] == "="),
        };
        if is_true {
            "os_name == 'posix'"
        } else {
            "os_name != 'posix'"
        }
    };
    tests.replace_all(marker, settle).into_owned()
}

/// A requirement of the variant wheel with this label. `properties` is its `variant.json`.
pub fn for_variant(requirement: &str, label: &str, properties: &serde_json::Value) -> String {
    settle_sets(requirement, |set, member| {
        let (own, parts) = (
            &properties["variants"][label],
            member.split("::").map(str::trim).collect::<Vec<_>>(),
        );
        match (set, &parts[..]) {
            ("variant_label", _) => member == label,
            ("variant_namespaces", [space]) => !own[space].is_null(),
            ("variant_features", [space, feature]) => !own[space][feature].is_null(),
            ("variant_properties", [space, feature, value]) => own[space][feature]
                .as_array()
                .is_some_and(|values| values.iter().any(|own| own == value)),
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
