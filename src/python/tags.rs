//! What a wheel's file name and an extension module's suffix promise.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::elf::{Arch, Libc};

/// The release that brought the stable ABI for free-threaded builds.
const FIRST_WITH_ABI3T: u32 = 15;

/// As CPython names a platform.
fn triplet(arch: Arch, libc: Libc) -> String {
    let libc = if libc == Libc::Musl { "musl" } else { "gnu" };
    match arch.to_string().as_str() {
        "i686" => format!("i386-linux-{libc}"),
        "armv7l" => format!("arm-linux-{libc}eabihf"),
        machine => format!("{}-linux-{libc}", machine.replace("ppc", "powerpc")),
    }
}

/// Python 3.x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub minor: u32,
    pub free_threaded: bool,
}

impl Version {
    /// Reads what follows the `3` of `cp311`, `python3.13t` or `cpython-37m-x86_64`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('.');
        let digits_end = text.find(|c: char| !c.is_ascii_digit());
        let (digits, rest) = text.split_at(digits_end.unwrap_or(text.len()));
        Some(Self {
            minor: digits.parse().ok()?,
            free_threaded: rest.starts_with('t'),
        })
    }

    /// The suffixes of modules that are built for this Python alone.
    pub fn own_suffixes(self, arch: Arch, libc: Libc) -> Vec<String> {
        /// Up to 3.7 the usual build carries the flag of its allocator.
        const LAST_WITH_PYMALLOC_FLAG: u32 = 7;
        /// Earlier releases say `gnu` on musl too, unless their distribution patched them.
        const FIRST_TO_NAME_MUSL: u32 = 11;
        let flags = if self.free_threaded {
            "t"
        } else if self.minor <= LAST_WITH_PYMALLOC_FLAG {
            "m"
        } else {
            ""
        };
        let libcs: &[Libc] = if libc == Libc::Musl && self.minor < FIRST_TO_NAME_MUSL {
            &[Libc::Glibc, Libc::Musl]
        } else {
            &[libc]
        };
        libcs
            .iter()
            .map(|&libc| format!(".cpython-3{}{flags}-{}.so", self.minor, triplet(arch, libc)))
            .collect()
    }

    /// The suffixes that it shares with other Pythons, in the import's order of preference.
    pub fn shared_suffixes(self, arch: Arch, libc: Libc) -> Vec<String> {
        let mut suffixes = Vec::new();
        for abi in self.stable_abis() {
            if self.minor >= FIRST_WITH_ABI3T {
                suffixes.push(format!(".{abi}-{}.so", triplet(arch, libc)));
            }
            suffixes.push(format!(".{abi}.so"));
        }
        suffixes.push(".so".to_owned());
        suffixes
    }

    /// The stable ABIs whose modules it imports.
    fn stable_abis(self) -> &'static [&'static str] {
        if self.minor < FIRST_WITH_ABI3T {
            // Free-threaded builds too look for `abi3`, as long as there is no other.
            &["abi3"]
        } else if self.free_threaded {
            &["abi3t"]
        } else {
            &["abi3", "abi3t"]
        }
    }

    /// The version of a tag such as `cp311` or `py38`, whatever the implementation.
    fn of_python_tag(tag: &str) -> Option<Self> {
        Self::parse(tag.get(2..)?.strip_prefix('3')?)
    }

    fn of_cpython_tag(tag: &str) -> Option<Self> {
        Self::parse(tag.strip_prefix("cp3")?)
    }

    /// Whether installers for this Python take a wheel with these two tags.
    fn accepts(self, python_tag: &str, abi_tag: &str) -> bool {
        let stated = Self::of_python_tag(python_tag).map(|version| version.minor);
        let is_new_enough = stated.is_none_or(|oldest| oldest <= self.minor);
        match abi_tag {
            "abi3" => is_new_enough && !self.free_threaded,
            "abi3t" => is_new_enough && self.free_threaded && self.minor >= FIRST_WITH_ABI3T,
            "none" if python_tag.starts_with("py3") => is_new_enough && !self.free_threaded,
            "none" => stated == Some(self.minor) && !self.free_threaded,
            _ => Self::of_cpython_tag(abi_tag) == Some(self),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = if self.free_threaded { "t" } else { "" };
        write!(f, "3.{}{flag}", self.minor)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlatformTag {
    pub tag: String,
    pub arch: Arch,
    /// The C library and the minor number of its oldest release; `None` for plain `linux_*`.
    pub libc: Option<(Libc, u64)>,
}

impl PlatformTag {
    pub fn parse(tag: &str) -> Option<Self> {
        let (family, rest) = tag.split_once('_')?;
        let (libc, arch) = match family {
            "linux" => (None, rest),
            "manylinux1" => (Some((Libc::Glibc, 5)), rest),
            "manylinux2010" => (Some((Libc::Glibc, 12)), rest),
            "manylinux2014" => (Some((Libc::Glibc, 17)), rest),
            "manylinux" | "musllinux" => {
                let libc = if family == "musllinux" {
                    Libc::Musl
                } else {
                    Libc::Glibc
                };
                let (_major, rest) = rest.split_once('_')?;
                let (minor, arch) = rest.split_once('_')?;
                (Some((libc, minor.parse().ok()?)), arch)
            }
            _ => return None,
        };
        Some(Self {
            tag: tag.to_owned(),
            arch: Arch::named(arch)?,
            libc,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WheelName {
    pub pythons: Vec<String>,
    pub abis: Vec<String>,
    pub platforms: Vec<String>,
    /// The label of a variant wheel, such as `cu12`.
    pub variant: Option<String>,
}

/// The tags of a set such as `py2.py3`.
fn alternatives(tags: &str) -> Vec<String> {
    tags.split('.').map(str::to_owned).collect()
}

fn is_python_tag(tag: &str) -> bool {
    tag.starts_with(char::is_alphabetic) && tag.ends_with(|c: char| c.is_ascii_digit())
}

fn first_cpython(tags: &[String]) -> Option<Version> {
    tags.iter().find_map(|tag| Version::of_cpython_tag(tag))
}

impl WheelName {
    /// Reads `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM[-VARIANT].whl`, also as a browser renames it: `... (1).whl`.
    pub fn parse(file_name: &str) -> Option<Self> {
        let name = file_name.to_lowercase();
        let name = name.strip_suffix(".whl")?.split([' ', '(']).next()?;
        let mut parts: Vec<&str> = name.split('-').collect();
        let has_build = parts.get(2)?.starts_with(|c: char| c.is_ascii_digit());
        let has_variant = parts.len() == 6 + usize::from(has_build);
        let variant = if has_variant {
            parts.pop().map(str::to_owned)
        } else {
            None
        };
        let ([_, _, python, abi, platform] | [_, _, _, python, abi, platform]) = parts[..] else {
            return None;
        };
        let pythons = alternatives(python);
        if !pythons.iter().all(|tag| is_python_tag(tag)) {
            return None;
        }
        Some(Self {
            pythons,
            abis: alternatives(abi),
            platforms: alternatives(platform),
            variant,
        })
    }

    /// From tags such as `py2.py3-none-any`.
    pub fn from_tags<'a>(tags: impl IntoIterator<Item = &'a str>) -> Self {
        let mut name = Self::default();
        for tag in tags {
            let mut parts = tag.split('-').map(alternatives);
            name.pythons.extend(parts.next().unwrap_or_default());
            name.abis.extend(parts.next().unwrap_or_default());
            name.platforms.extend(parts.next().unwrap_or_default());
        }
        name
    }

    /// The Linux tag that promises most. Of a wheel for both C libraries, that for glibc.
    pub fn platform(&self) -> Option<PlatformTag> {
        self.platform_on(Libc::Glibc)
            .or_else(|| self.platform_on(Libc::Musl))
            .or_else(|| self.linux_tags().next())
    }

    fn linux_tags(&self) -> impl Iterator<Item = PlatformTag> {
        self.platforms
            .iter()
            .filter_map(|tag| PlatformTag::parse(tag))
    }

    /// The tag for the oldest release of this C library.
    pub fn platform_on(&self, libc: Libc) -> Option<PlatformTag> {
        self.linux_tags()
            .filter(|platform| platform.libc.is_some_and(|(tagged, _)| tagged == libc))
            .min_by_key(|platform| platform.libc.map(|(_, minor)| minor))
    }

    /// The C library that the wheel is tied to, if its tags name just one.
    pub fn only_libc(&self) -> Option<Libc> {
        match (self.platform_on(Libc::Glibc), self.platform_on(Libc::Musl)) {
            (Some(_), None) => Some(Libc::Glibc),
            (None, Some(_)) => Some(Libc::Musl),
            _ => None,
        }
    }

    pub fn is_for_linux(&self) -> bool {
        self.platforms.is_empty()
            || self
                .platforms
                .iter()
                .any(|tag| tag == "any" || tag.contains("linux"))
    }

    /// PyPy and GraalPy name their modules otherwise, and have C APIs of their own.
    pub fn is_for_cpython(&self) -> bool {
        self.pythons.is_empty()
            || self
                .pythons
                .iter()
                .any(|tag| tag.starts_with("cp") || tag.starts_with("py"))
    }

    /// The one Python that the wheel installs on, if it is tied to one.
    pub fn exact_python(&self) -> Option<Version> {
        if let Some(version) = first_cpython(&self.abis) {
            return Some(version);
        }
        let is_stable = self.abis.iter().any(|abi| abi.starts_with("abi3"));
        if is_stable || self.pythons.len() != 1 {
            return None;
        }
        first_cpython(&self.pythons)
    }

    pub fn oldest_python(&self) -> Option<Version> {
        let oldest = self
            .pythons
            .iter()
            .filter_map(|tag| Version::of_python_tag(tag))
            .min()?;
        Some(Version {
            free_threaded: oldest.free_threaded || self.abis == ["abi3t"],
            ..oldest
        })
    }

    /// Whether installers accept the tag on `python`. Free-threaded builds count only where a tag
    /// names them.
    pub fn admits(&self, python: Version) -> bool {
        self.pythons
            .iter()
            .any(|tag| self.abis.iter().any(|abi| python.accepts(tag, abi)))
    }
}

/// The module that a file such as `_core.cpython-311-x86_64-linux-gnu.so` provides to this Python,
/// on the platform that it names.
pub fn module_of_extension(file_name: &str, python: Version) -> Option<&str> {
    let (module, suffix) = file_name.split_once('.')?;
    if suffix == "so" {
        return Some(module);
    }
    let tag = suffix.strip_suffix(".so")?;
    let is_for_this_python = tag.strip_prefix("cpython-3").and_then(Version::parse) == Some(python);
    let abi = tag.split(['.', '-']).next()?;
    (is_for_this_python || python.stable_abis().contains(&abi)).then_some(module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_of_several_tags_is_the_promise() {
        let name = WheelName::parse(
            "A-1.0-2-cp313-cp313t-manylinux_2_28_aarch64.manylinux2014_aarch64 (1).WHL",
        )
        .unwrap();
        let platform = name.platform().unwrap();
        assert_eq!(
            (platform.arch, platform.libc),
            (Arch::AARCH64, Some((Libc::Glibc, 17)))
        );
        assert_eq!(
            name.exact_python(),
            Some(Version {
                minor: 13,
                free_threaded: true
            })
        );
    }

    #[test]
    fn suffixes_are_those_of_the_real_builds() {
        let all = |version, arch, libc| {
            let python = Version::parse(version).unwrap();
            [
                python.own_suffixes(arch, libc),
                python.shared_suffixes(arch, libc),
            ]
            .concat()
            .join(" ")
        };
        assert_eq!(
            all("13t", Arch::X86_64, Libc::Glibc),
            ".cpython-313t-x86_64-linux-gnu.so .abi3.so .so"
        );
        assert_eq!(
            all("11", Arch::AARCH64, Libc::Musl),
            ".cpython-311-aarch64-linux-musl.so .abi3.so .so"
        );
        assert_eq!(
            all("15", Arch::X86_64, Libc::Glibc),
            ".cpython-315-x86_64-linux-gnu.so .abi3-x86_64-linux-gnu.so .abi3.so .abi3t-x86_64-linux-gnu.so .abi3t.so .so"
        );
        let serves =
            |file, version| module_of_extension(file, Version::parse(version).unwrap()).is_some();
        assert!(
            serves("a.abi3t.so", "15t")
                && !serves("a.abi3t.so", "14")
                && !serves("a.abi3.so", "15t")
        );
    }

    #[test]
    fn a_tag_admits_the_pythons_that_installers_accept() {
        let admitted = |tag: &str| {
            let tags = WheelName::from_tags([tag]);
            ["9", "13", "13t", "15", "15t"]
                .into_iter()
                .filter(|python| tags.admits(Version::parse(python).unwrap()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(admitted("cp310-abi3-any"), "13 15");
        assert_eq!(admitted("cp313-cp313t-any"), "13t");
        assert_eq!(admitted("cp315-abi3.abi3t-any"), "15 15t");
        assert_eq!(admitted("py2.py3-none-any"), "9 13 15");
        assert_eq!(admitted("cp39-none-any"), "9");
        assert_eq!(
            WheelName::from_tags(["cp315-abi3t-any"]).oldest_python(),
            Version::parse("15t")
        );
    }

    #[test]
    fn the_stable_abi_sets_only_a_floor() {
        let name = WheelName::parse("a-1-cp39-abi3-musllinux_1_2_x86_64.whl").unwrap();
        assert_eq!(
            (
                name.exact_python(),
                name.oldest_python().map(|python| python.minor)
            ),
            (None, Some(9))
        );
        assert_eq!(WheelName::parse("download.whl"), None);
    }

    #[test]
    fn a_variant_label_follows_the_platform() {
        for file in [
            "a-1-cp312-cp312-linux_x86_64-cu12.whl",
            "a-1-2b-cp312-cp312-linux_x86_64-cu12.whl",
        ] {
            let name = WheelName::parse(file).unwrap();
            assert_eq!(
                (name.variant.as_deref(), &name.platforms[..]),
                (Some("cu12"), &["linux_x86_64".into()][..])
            );
        }
    }
}
