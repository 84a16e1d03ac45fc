//! CPUs by name, and the extensions that they have.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::base::text;
use crate::elf::Arch;

#[derive(Debug)]
pub struct Cpu {
    pub name: String,
    pub arch: Arch,
    pub features: BTreeSet<String>,
    /// It is a level of its architecture, and no product.
    pub is_level: bool,
    /// What follows qemu-user's `-cpu`, where qemu has such a model.
    pub qemu: Option<String>,
    also: Vec<String>,
    role: Option<CpuRole>,
}

/// What a CPU stands for where the user names none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CpuRole {
    /// The oldest that is still in wide use.
    Oldest,
    /// Nearly every machine has what it has.
    Common,
}

/// Extensions that came together, in people's words.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CpuExtension {
    pub names: Vec<String>,
    pub title: String,
    pub lacked_by: String,
}

#[derive(Debug, Default)]
pub struct Cpus {
    all: Vec<Arc<Cpu>>,
    /// The rarest first.
    pub extensions: Vec<CpuExtension>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CpuFile {
    cpu: Vec<CpuEntry>,
    extension: Vec<CpuExtension>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CpuEntry {
    name: String,
    arch: String,
    level: bool,
    role: Option<CpuRole>,
    like: Option<String>,
    adds: Vec<String>,
    also: Vec<String>,
    qemu: Option<String>,
}

/// `Sandy Bridge`, `sandy-bridge` and `sandybridge` are one name.
fn plain(name: &str) -> String {
    name.to_lowercase().replace([' ', '-', '_'], "")
}

impl Cpu {
    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name)
            .chain(&self.also)
            .map(String::as_str)
    }
}

impl Cpus {
    pub(super) fn built_in() -> Result<Self> {
        let file: CpuFile = built_in!("cpus.toml")?;
        let mut cpus = Self {
            all: Vec::new(),
            extensions: file.extension,
        };
        for entry in file.cpu {
            let mut features = BTreeSet::from_iter(entry.adds);
            if let Some(like) = &entry.like {
                let earlier = cpus.all.iter().find(|cpu| cpu.name == *like);
                features.extend(
                    earlier
                        .context("a CPU is like an unknown one")?
                        .features
                        .clone(),
                );
            }
            cpus.all.push(Arc::new(Cpu {
                name: entry.name,
                arch: Arch::named(&entry.arch).context("a CPU has an unknown architecture")?,
                features,
                is_level: entry.level,
                qemu: entry.qemu,
                also: entry.also,
                role: entry.role,
            }));
        }
        Ok(cpus)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cpu> {
        self.all.iter().map(|cpu| &**cpu)
    }

    pub fn named(&self, name: &str) -> Result<Arc<Cpu>> {
        let wanted = plain(name);
        let mut all = self.all.iter();
        if let Some(cpu) = all.find(|cpu| cpu.names().any(|known| plain(known) == wanted)) {
            return Ok(cpu.clone());
        }
        match text::closest(name, self.iter().flat_map(Cpu::names)) {
            Some(close) => bail!("there is no such CPU; did you mean `{close}`?"),
            None => bail!(
                "expected a level such as x86-64-v2, or a CPU such as haswell, zen2 or graviton2"
            ),
        }
    }

    pub fn in_role(&self, arch: Arch, role: CpuRole) -> Option<&Cpu> {
        self.iter()
            .find(|cpu| cpu.arch == arch && cpu.role == Some(role))
    }

    /// In rising order.
    pub fn levels(&self, arch: Arch) -> impl Iterator<Item = &Cpu> {
        self.iter()
            .filter(move |cpu| cpu.is_level && cpu.arch == arch)
    }

    /// The place of a feature's entry in `extensions`.
    pub fn rank(&self, feature: &str) -> Option<usize> {
        let mut extensions = self.extensions.iter();
        extensions.position(|extension| extension.names.iter().any(|name| name == feature))
    }
}
