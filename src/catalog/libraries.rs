//! The entries about native libraries: who opens what, what belongs together, and where to get it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::base::glob::{Glob, Globs};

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
    /// The libraries that it opens may take its symbols without linking it, and it does not make itself global.
    #[serde(default, rename = "must-be-global")]
    pub must_be_global: bool,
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
    /// They clash only under this setting.
    pub when: Option<Setting>,
    /// What to do, where other builds are not the answer.
    pub hint: Option<String>,
    /// What comes of it.
    pub then: String,
}

/// A variable with a value, whose case does not matter.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub variable: String,
    pub value: String,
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
    /// They belong to a GPU stack, so a file that opens one by name is meant to have it.
    #[serde(default)]
    pub gpu: bool,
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

impl Caller {
    pub(super) fn check(&self) -> Result<()> {
        let library = &self.library;
        for opens in &self.opens {
            let has_mark =
                opens.mention.is_some() || opens.export.is_some() || opens.string.is_some();
            ensure!(
                has_mark,
                "an `opens` of {library} needs a `mention`, an `export` or a `string`"
            );
            let has_name = opens.mention.is_some() || !opens.names.is_empty();
            ensure!(
                has_name,
                "an `opens` of {library} needs `names` or a `mention`"
            );
        }
        Ok(())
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
        let Some(pypi) = &self.pypi else { return false };
        let for_any_major = pypi.replace("{cuda}", "[0-9][0-9]");
        let without_major = pypi.replace("-cu{cuda}", "");
        Glob::from(for_any_major).matches(name) || Glob::from(without_major).matches(name)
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
