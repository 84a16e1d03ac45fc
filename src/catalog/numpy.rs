//! Which releases of NumPy serve an extension module.

use anyhow::Result;
use serde::Deserialize;

use crate::base::text;
use crate::elf::Elf;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct NumPy {
    pub package: String,
    imports_api: String,
    gives_up: String,
    oldest: String,
    pub message: String,
    #[serde(rename = "abi")]
    abis: Vec<Abi>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Abi {
    major: u64,
    mark: String,
}

/// The limit that an installed release is beyond.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The module is built for the major release before this one.
    Below(u64),
    AtLeast(Vec<u64>),
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Below(major) => write!(f, "<{major}"),
            Self::AtLeast(release) => write!(f, ">={}", text::dotted(release)),
        }
    }
}

impl NumPy {
    pub fn built_in() -> Result<Self> {
        built_in!("numpy.toml")
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = &String> {
        let fixed = [&self.imports_api, &self.gives_up, &self.oldest]
            .into_iter()
            .filter(|mark| !mark.is_empty());
        fixed.chain(self.abis.iter().map(|abi| &abi.mark))
    }

    /// Whether the module's init function fails unless NumPy serves it.
    pub fn is_needed_by(&self, elf: &Elf) -> bool {
        holds(elf, &self.imports_api) && (elf.extension.is_cython || holds(elf, &self.gives_up))
    }

    pub fn bound_broken_by(&self, elf: &Elf, release: &[u64]) -> Option<Bound> {
        let built = self.abis.iter().position(|abi| holds(elf, &abi.mark))?;
        // Nothing is known of a major release beyond the newest in the table.
        let next = built.checked_sub(1).map(|newer| self.abis[newer].major);
        let too_new = next
            .filter(|next| release.first() >= Some(next))
            .map(Bound::Below);
        let oldest = elf
            .marks
            .iter()
            .filter_map(|mark| mark.strip_prefix(&self.oldest)?.split_once(')'));
        let oldest = oldest.map(|(release, _)| text::numbers(release)).max();
        too_new.or(oldest
            .filter(|oldest| release < &oldest[..])
            .map(Bound::AtLeast))
    }
}

fn holds(elf: &Elf, mark: &str) -> bool {
    elf.marks.iter().any(|found| found.contains(mark))
}
