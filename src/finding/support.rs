//! The GPUs that a target has code for, and what it needs of the machine.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::numbers;
use crate::catalog::GpuArch;
use crate::elf::Arch;
use crate::gap::Gap;
use crate::python::Version;

/// What there is for a GPU, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GpuCode {
    None,
    /// PTX or SPIR-V, which is compiled when it is first used.
    Jit,
    Native,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuSupport {
    pub arch: GpuArch,
    pub names: Vec<String>,
    pub code: GpuCode,
    /// The oldest NVIDIA driver that loads the code.
    pub driver: Option<String>,
    /// The file that sets the driver, unless the GPU itself does; then those that have nothing better than `code`.
    pub limited_by: Vec<String>,
}

/// The lowest CPU of one architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuSupport {
    pub arch: Arch,
    pub level: String,
    /// The level's place among those of its architecture.
    pub rank: usize,
    /// The extensions that are needed and in no level.
    pub features: BTreeSet<String>,
    /// What the files in `limited_by` ask for that the level below lacks.
    pub needs: BTreeSet<String>,
    pub limited_by: BTreeSet<String>,
}

impl CpuSupport {
    /// Adds another build for the same architecture.
    fn merge(&mut self, mut other: Self) {
        if other.rank > self.rank {
            std::mem::swap(self, &mut other);
        }
        if other.rank == self.rank {
            self.needs.extend(other.needs);
        } else if other.features.is_empty() {
            return;
        }
        self.needs.extend(other.features.iter().cloned());
        self.features.extend(other.features);
        self.limited_by.extend(other.limited_by);
    }

    /// Whether some CPU that will do for `other` will not do for this.
    pub fn needs_more_than(&self, other: &Self) -> bool {
        self.rank > other.rank || !self.features.is_subset(&other.features)
    }
}

impl fmt::Display for CpuSupport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.level)?;
        for feature in &self.features {
            write!(f, "+{feature}")?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Support {
    /// What was read, in words.
    pub target: String,
    /// Empty for a target without device code.
    pub gpus: Vec<GpuSupport>,
    /// One for each architecture, x86-64 first.
    pub cpus: Vec<CpuSupport>,
    pub glibc: Option<Vec<u64>>,
    pub pythons: Vec<Version>,
    pub gaps: Vec<Gap>,
}

impl fmt::Display for GpuCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Jit => "JIT",
            Self::Native => "native",
        })
    }
}

impl GpuSupport {
    /// It has worse code, or the same for a newer driver.
    fn is_worse_than(&self, other: &Self) -> bool {
        self.code < other.code
            || (self.code == other.code && self.driver_numbers() > other.driver_numbers())
    }

    pub fn driver_numbers(&self) -> Vec<u64> {
        self.driver.as_deref().map(numbers).unwrap_or_default()
    }
}

impl Support {
    /// Adds another build. A GPU that both list gets the worse row; the Pythons are those of either.
    pub fn merge(&mut self, other: Self) {
        super::join_targets(&mut self.target, other.target);
        for new in other.gpus {
            match self.gpus.iter_mut().find(|known| known.arch == new.arch) {
                Some(known) if new.is_worse_than(known) => *known = new,
                Some(_) => {}
                None => self.gpus.push(new),
            }
        }
        self.gpus.sort_by_cached_key(|row| row.arch.rank());
        for new in other.cpus {
            match self.cpus.iter_mut().find(|known| known.arch == new.arch) {
                Some(known) => known.merge(new),
                None => self.cpus.push(new),
            }
        }
        self.cpus.sort_by_key(|cpu| cpu.arch != Arch::X86_64);
        self.glibc = self.glibc.take().max(other.glibc);
        self.pythons.extend(other.pythons);
        self.pythons.sort();
        self.pythons.dedup();
        super::add_new(&mut self.gaps, other.gaps);
    }
}
