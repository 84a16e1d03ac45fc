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

mod addons;
mod backends;
mod calls;
mod cpus;
mod device_code;
mod gpu_hosts;
mod gpus;
mod languages;
mod launchers;
mod libraries;
mod managed;
mod module_folders;
mod module_hosts;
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

pub use addons::{AddonAbi, AddonKind, AddonLayout};
pub use calls::{Argument, Call, CallStep, Returns};
pub use cpus::{Cpu, CpuRole};
pub use device_code::KernelUse;
pub use gpu_hosts::GpuHost;
pub use gpus::{Gpu, GpuArch};
pub use languages::Language;
pub use launchers::{FileImport, Launcher, Runner};
pub use libraries::{
    Caller, CudaRelease, Driver, Family, Opens, PluginHost, PluginNeed, Provider, Runtime,
};
pub use managed::Switch;
pub use module_folders::ModuleFolder;
pub use module_hosts::{OptionSyntax, PhpLayout};
pub use numpy::Bound;
pub use platform::{Platforms, Promised, libc_defines};
pub use plugin_lists::{ListFormat, PluginList};
pub use probe::DriverProbe;
pub use programs::{KnownPrograms, Starter, Writer};
pub use python::{PythonCatalog, PythonPackage, StandsIn};
pub use python_api::PythonApi;
pub use runtime_files::{Assembler, RuntimeFile, Stack};

use crate::base::glob::Glob;

/// The files that are written as a project's own catalog is.
pub const BUILT_IN: &[(&str, &str)] = &[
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
    pub cpus: cpus::Cpus,
    #[serde(skip)]
    pub nvidia: nvidia::Nvidia,
    #[serde(skip)]
    pub gpu_hosts: gpu_hosts::GpuHosts,
    #[serde(skip)]
    pub module_folders: Vec<ModuleFolder>,
    #[serde(skip)]
    pub numpy: numpy::NumPy,
    #[serde(skip)]
    pub managed: managed::Managed,
    #[serde(skip)]
    pub stacks: Vec<Stack>,
    #[serde(skip)]
    pub programs: KnownPrograms,
    #[serde(skip)]
    pub backends: Vec<backends::Backend>,
    #[serde(skip)]
    pub plugin_lists: Vec<PluginList>,
    #[serde(skip)]
    pub module_hosts: module_hosts::ModuleHosts,
    #[serde(skip)]
    pub launchers: launchers::Launchers,
    #[serde(skip)]
    pub languages: Vec<Language>,
    #[serde(skip)]
    pub addons: Vec<AddonKind>,
    /// By top-level module, the distribution that provides it under another name.
    #[serde(skip)]
    pub distributions: BTreeMap<String, String>,
}

/// What the scanner must look for in binaries.
#[derive(Debug)]
pub struct Marks {
    /// Text in read-only data.
    pub strings: Vec<String>,
    /// Parts of exported names.
    pub exports: Vec<String>,
    /// Exported variables, whose values are wanted.
    pub values: Vec<String>,
}

impl Catalog {
    pub fn built_in() -> Result<Self> {
        let mut catalog = Self {
            platforms: Platforms::built_in()?,
            cpus: cpus::Cpus::built_in()?,
            nvidia: nvidia::Nvidia::built_in()?,
            gpu_hosts: gpu_hosts::GpuHosts::built_in()?,
            module_folders: ModuleFolder::built_in()?,
            numpy: numpy::NumPy::built_in()?,
            managed: managed::Managed::built_in()?,
            device_code: device_code::DeviceCodeRules::built_in()?,
            stacks: runtime_files::built_in()?,
            programs: KnownPrograms::built_in()?,
            plugin_lists: plugin_lists::built_in()?,
            module_hosts: built_in!("module-hosts.toml")?,
            backends: backends::Backend::built_in()?,
            python: PythonCatalog::built_in()?,
            launchers: launchers::Launchers::built_in()?,
            addons: addons::built_in()?,
            languages: languages::built_in()?,
            distributions: built_in!("modules.toml")?,
            ..Self::default()
        };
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
            caller.check()?;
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
        let Marks {
            strings, exports, ..
        } = self.marks();
        anyhow::ensure!(
            !strings.iter().chain(&exports).any(String::is_empty),
            "a `string` or `export` is empty"
        );
        Ok(())
    }

    pub fn marks(&self) -> Marks {
        let mut strings: Vec<String> = self.numpy.marks().cloned().collect();
        strings.push(self.programs.dash_mark.clone());
        strings.push(self.programs.pipefail_mark.clone());
        for abi in self.addons.iter().filter_map(|kind| kind.abi.as_ref()) {
            strings.push(abi.stamp.clone());
        }
        strings.push(self.managed.java.release_mark.clone());
        let mut exports = Vec::new();
        let mut values = Vec::new();
        strings.extend(self.module_hosts.strings());
        exports.extend(self.module_hosts.exports());
        for caller in &self.callers {
            strings.extend(caller.string.clone());
            for opens in &caller.opens {
                strings.extend(opens.string.clone());
                exports.extend(opens.export.clone());
            }
        }
        for family in &self.families {
            strings.extend(family.string.clone());
            values.extend(family.values.clone());
        }
        for assembler in self.stacks.iter().flat_map(|stack| &stack.assemblers) {
            strings.push(assembler.string.clone());
        }
        for marks in [&mut strings, &mut exports, &mut values] {
            marks.sort();
            marks.dedup();
        }
        Marks {
            strings,
            exports,
            values,
        }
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
        let all = self.cuda_releases.iter();
        let mut releases = all.filter(|release| {
            release
                .sonames
                .get(stem)
                .is_some_and(|known| known == version)
        });
        match (releases.next(), releases.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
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
