//! What is known of libraries beyond their bytes, kept as TOML: see `docs/catalog.md`.

/// Parses a file of `data/`.
macro_rules! built_in {
    ($name:literal) => {
        anyhow::Context::context(
            toml::from_str(include_str!(concat!("data/", $name))),
            concat!("the built-in catalog ", $name),
        )
    };
}

mod backends;
mod calls;
mod device_code;
mod gpus;
mod numpy;
mod nvidia;
mod platform;
mod plugin_lists;
mod probe;
mod programs;
mod python;
mod python_api;
mod runtime_files;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

pub use calls::{Argument, Call, CallStep, Returns};
pub use device_code::KernelUse;
pub use gpus::{Gpu, GpuArch};
pub use numpy::Bound;
pub use platform::{Platforms, Promised, libc_defines};
pub use plugin_lists::{ListFormat, PluginList};
pub use probe::DriverProbe;
pub use programs::{Programs, Starter};
pub use python::{PythonCatalog, PythonPackage, StandsIn};
pub use python_api::PythonApi;
pub use runtime_files::{RuntimeFile, Stack};

use crate::base::glob::{Glob, Globs};

const BUILT_IN: &[(&str, &str)] = &[
    ("calls.toml", include_str!("data/calls.toml")),
    ("cuda.toml", include_str!("data/cuda.toml")),
    ("cudnn.toml", include_str!("data/cudnn.toml")),
    ("driver.toml", include_str!("data/driver.toml")),
    ("frameworks.toml", include_str!("data/frameworks.toml")),
    ("gpus.toml", include_str!("data/gpus.toml")),
    ("hosts.toml", include_str!("data/hosts.toml")),
    ("kernels.toml", include_str!("data/kernels.toml")),
    ("mkl.toml", include_str!("data/mkl.toml")),
    ("packages.toml", include_str!("data/packages.toml")),
    ("providers.toml", include_str!("data/providers.toml")),
    ("rocm.toml", include_str!("data/rocm.toml")),
    ("runtimes.toml", include_str!("data/runtimes.toml")),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    #[serde(rename = "caller")]
    pub callers: Vec<Caller>,
    #[serde(rename = "family")]
    pub families: Vec<Family>,
    #[serde(rename = "host")]
    pub hosts: Vec<PluginHost>,
    #[serde(rename = "driver")]
    pub drivers: Vec<Driver>,
    #[serde(rename = "provider")]
    pub providers: Vec<Provider>,
    #[serde(rename = "cuda")]
    pub cuda_releases: Vec<CudaRelease>,
    #[serde(rename = "call")]
    pub calls: Vec<Call>,
    #[serde(rename = "package")]
    pub packages: Vec<PythonPackage>,
    #[serde(rename = "gpu")]
    pub gpus: Vec<Gpu>,
    kernels: Vec<device_code::Kernels>,
    #[serde(rename = "runtime")]
    pub runtimes: Vec<Runtime>,
    /// Globs for the libraries of which healthy processes hold several builds.
    coexist: Vec<Glob>,
    #[serde(skip)]
    pub device_code: device_code::DeviceCodeRules,
    #[serde(skip)]
    pub python: PythonCatalog,
    #[serde(skip)]
    pub platforms: Platforms,
    #[serde(skip)]
    pub nvidia: nvidia::Nvidia,
    #[serde(skip)]
    pub numpy: numpy::NumPy,
    #[serde(skip)]
    pub stacks: Vec<Stack>,
    #[serde(skip)]
    pub programs: Programs,
    #[serde(skip)]
    pub backends: Vec<backends::Backend>,
    #[serde(skip)]
    pub plugin_lists: Vec<PluginList>,
}

/// A library that opens others.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    /// Globs for its SONAME or file name, without a repair tool's hash.
    pub library: Globs,
    /// Text that its read-only data must hold.
    pub string: Option<String>,
    #[serde(default)]
    pub opens: Vec<Opens>,
    /// Globs for names in its data that it can do without.
    #[serde(default)]
    pub optional: Globs,
    /// A file in its package that states `cuda_version` and `cudnn_version`.
    #[serde(rename = "build-info")]
    pub build_info: Option<String>,
    /// The published binaries that the entry was compared with.
    #[serde(default, rename = "checked")]
    pub _checked: Vec<String>,
}

/// One `dlopen`, or several names tried in turn. It counts only where its mark is in the binary.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opens {
    /// A glob for library names in the caller's data; each that matches is an edge.
    pub mention: Option<Glob>,
    /// Part of the name of a symbol that the caller exports.
    pub export: Option<String>,
    /// Text in the caller's read-only data.
    pub string: Option<String>,
    /// The names tried, with `{variables}`; the mention itself where there are none.
    #[serde(default)]
    pub names: Vec<String>,
    pub need: PluginNeed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PluginNeed {
    Required,
    /// Needed for the caller's main work, but the user may have left it out.
    IfInstalled,
    Optional,
}

/// Libraries that must come from one release.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub name: String,
    pub members: Globs,
    /// Globs for the packages whose version is the family's release.
    #[serde(default)]
    pub packages: Globs,
    /// Exported variables that hold `major << 16 | minor << 8 | patch`.
    #[serde(default)]
    pub values: Vec<String>,
    /// Text in read-only data that the release follows.
    pub string: Option<String>,
    /// How many leading numbers of two releases must agree.
    pub digits: usize,
    /// Whether its release is the CUDA toolkit's.
    #[serde(default)]
    pub toolkit: bool,
}

/// Libraries of which a process must hold only one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    pub name: String,
    /// Globs for their SONAMEs or file names, without a repair tool's hash.
    pub libraries: Globs,
    /// A symbol that they must export.
    pub export: Option<String>,
    /// If given, they clash only with the libraries of these SONAMEs.
    #[serde(default)]
    pub against: Globs,
    /// A variable with which users have made their choice.
    pub unless: Option<String>,
    /// What comes of it.
    pub then: String,
}

/// A program or library that loads plugins, and lends them its symbols and loaded libraries.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginHost {
    #[serde(default)]
    pub plugins: Globs,
    /// A library that exports one of these, or needs one of those, is its plugin wherever it lies.
    #[serde(default)]
    pub exports: Vec<String>,
    #[serde(default)]
    pub needs: Globs,
    /// Alternatives. `$ORIGIN` is the plugin's folder, and one that starts with `*/` may lie anywhere.
    pub host: Vec<String>,
    /// Folders, from the host's `$ORIGIN`, whose libraries it opens by path before a plugin that needs them.
    #[serde(default)]
    pub lends: Vec<String>,
    /// It refuses a plugin whose bytes have changed.
    #[serde(default)]
    pub checksums: bool,
}

/// Libraries that NVIDIA's container runtime brings in from the host.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Driver {
    pub capability: String,
    pub libraries: Globs,
}

/// Where a well-known library can be had. Names may hold `{major}` and `{cuda}`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub libraries: Globs,
    /// What they are called together.
    pub name: Option<String>,
    pub pypi: Option<String>,
    /// The first CUDA major whose wheel has no `-cuNN` in its name.
    #[serde(rename = "plain-from")]
    pub plain_from: Option<u64>,
    pub debian: Option<String>,
    pub conda: Option<String>,
    /// Globs for other wheels whose requirements bring it.
    #[serde(default)]
    pub through: Globs,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaRelease {
    pub major: u64,
    /// The oldest driver that runs any release of this major.
    pub driver: String,
    /// The driver that came with each minor release, from .0 up.
    #[serde(default)]
    pub drivers: Vec<String>,
    /// What follows `.so.` in each library's SONAME.
    pub sonames: BTreeMap<String, String>,
}

impl Catalog {
    pub fn built_in() -> Result<Self> {
        let mut catalog = Self {
            platforms: Platforms::built_in()?,
            nvidia: nvidia::Nvidia::built_in()?,
            ..Self::default()
        };
        catalog.numpy = numpy::NumPy::built_in()?;
        catalog.device_code = device_code::DeviceCodeRules::built_in()?;
        catalog.stacks = runtime_files::built_in()?;
        (catalog.programs, catalog.plugin_lists) =
            (Programs::built_in()?, plugin_lists::built_in()?);
        catalog.backends = backends::Backend::built_in()?;
        catalog.python = PythonCatalog::built_in()?;
        for (name, text) in BUILT_IN {
            catalog
                .extend(text)
                .with_context(|| format!("the built-in catalog {name}"))?;
        }
        Ok(catalog)
    }

    /// Adds the entries of a TOML file, ahead of those already known.
    pub fn extend(&mut self, text: &str) -> Result<()> {
        let new: Self = toml::from_str(text)?;
        for caller in &new.callers {
            for opens in &caller.opens {
                let library = &caller.library;
                let marked =
                    opens.mention.is_some() || opens.export.is_some() || opens.string.is_some();
                anyhow::ensure!(
                    marked,
                    "an `opens` of {library} needs a `mention`, an `export` or a `string`"
                );
                let named = opens.mention.is_some() || !opens.names.is_empty();
                anyhow::ensure!(
                    named,
                    "an `opens` of {library} needs `names` or a `mention`"
                );
            }
        }
        self.callers.splice(..0, new.callers);
        self.families.splice(..0, new.families);
        self.calls.splice(..0, new.calls);
        self.packages.splice(..0, new.packages);
        self.gpus.splice(..0, new.gpus);
        self.kernels.splice(..0, new.kernels);
        self.runtimes.splice(..0, new.runtimes);
        self.coexist.extend(new.coexist);
        self.hosts.splice(..0, new.hosts);
        self.drivers.splice(..0, new.drivers);
        self.providers.splice(..0, new.providers);
        self.cuda_releases.splice(..0, new.cuda_releases);
        let [strings, exports, _] = self.marks();
        anyhow::ensure!(
            !strings.iter().chain(&exports).any(String::is_empty),
            "a `string` or `export` is empty"
        );
        Ok(())
    }

    /// The strings, parts of exported names, and variables that the scanner must look for.
    pub fn marks(&self) -> [Vec<String>; 3] {
        let opens = || self.callers.iter().flat_map(|caller| &caller.opens);
        let strings = self
            .callers
            .iter()
            .map(|caller| &caller.string)
            .chain(opens().map(|opens| &opens.string));
        let strings = strings
            .chain(self.families.iter().map(|family| &family.string))
            .flatten();
        let strings = strings.chain(self.numpy.marks()).cloned().collect();
        let exports = opens().filter_map(|opens| opens.export.clone()).collect();
        let values = self
            .families
            .iter()
            .flat_map(|family| family.values.clone())
            .collect();
        [strings, exports, values].map(|mut list: Vec<String>| {
            list.sort();
            list.dedup();
            list
        })
    }

    pub fn family_of(&self, name: &str) -> Option<&Family> {
        self.families
            .iter()
            .find(|family| family.members.matches(name))
    }

    pub fn may_coexist(&self, name: &str) -> bool {
        self.coexist.iter().any(|glob| glob.matches(name))
    }

    pub fn driver_of(&self, name: &str) -> Option<&Driver> {
        self.drivers
            .iter()
            .find(|driver| driver.libraries.matches(name))
    }

    pub fn kernel_use(&self, name: &str) -> Option<KernelUse> {
        let listed = self
            .kernels
            .iter()
            .find(|kernels| kernels.library.matches(name))
            .map(|kernels| kernels.usage);
        listed.or_else(|| self.driver_of(name).map(|_| KernelUse::Never))
    }

    pub fn provider_of(&self, name: &str) -> Option<&Provider> {
        self.providers
            .iter()
            .find(|provider| provider.libraries.matches(name))
    }

    pub fn cuda(&self, major: u64) -> Option<&CudaRelease> {
        self.cuda_releases
            .iter()
            .find(|release| release.major == major)
    }

    /// The CUDA major that a SONAME such as `libcufft.so.11` belongs to, where only one has it.
    pub fn cuda_of(&self, soname: &str) -> Option<&CudaRelease> {
        let (stem, version) = soname.strip_prefix("lib")?.split_once(".so.")?;
        let has_it = |release: &&CudaRelease| {
            release
                .sonames
                .get(stem)
                .is_some_and(|known| known == version)
        };
        let mut releases = self.cuda_releases.iter().filter(has_it);
        releases.next().filter(|_| releases.next().is_none())
    }
}

impl PluginHost {
    pub fn loads(&self, path: &str, elf: &crate::elf::Elf) -> bool {
        self.plugins.matches(path)
            || elf.needed.iter().any(|name| self.needs.matches(name))
            || self.exports.iter().any(|name| elf.symbols.exports(name))
    }
}

impl Provider {
    /// Whether the wheel `name` holds these libraries.
    pub fn is(&self, name: &str) -> bool {
        let spellings = |pypi: &String| {
            [
                pypi.replace("{cuda}", "[0-9][0-9]"),
                pypi.replace("-cu{cuda}", ""),
            ]
        };
        self.pypi
            .iter()
            .flat_map(spellings)
            .any(|pattern| Glob::from(pattern).matches(name))
    }

    /// The wheel that holds these libraries for a CUDA major; `*` stands for one that is not known.
    pub fn pypi_name(&self, cuda: Option<u64>) -> Option<String> {
        let pypi = self.pypi.as_ref()?;
        Some(match cuda {
            Some(major) if self.plain_from.is_some_and(|first| major >= first) => {
                pypi.replace("-cu{cuda}", "")
            }
            Some(major) => pypi.replace("{cuda}", &major.to_string()),
            None => pypi.replace("{cuda}", "*"),
        })
    }

    /// Whether the requirements of the wheel `name` bring these libraries.
    pub fn comes_with(&self, name: &str) -> bool {
        self.through.matches(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_caller_names_the_binaries_it_was_checked_against() {
        for caller in Catalog::built_in().unwrap().callers {
            assert!(!caller._checked.is_empty(), "{:?}", caller.library);
        }
    }

    #[test]
    fn an_edge_without_a_mark_is_refused() {
        let text = "[[caller]]\nlibrary = ['liba.so']\nopens = [{ names = ['libb.so'], need = 'required' }]";
        assert!(
            Catalog::default()
                .extend(text)
                .unwrap_err()
                .to_string()
                .contains("needs a `mention`")
        );
    }

    #[test]
    fn a_soname_that_two_releases_share_tells_nothing() {
        let catalog = Catalog::built_in().unwrap();
        assert_eq!(
            catalog
                .cuda_of("libcufft.so.11")
                .map(|release| release.major),
            Some(12)
        );
        assert!(catalog.cuda_of("libcusolver.so.11").is_none());
    }
}
