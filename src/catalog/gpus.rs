//! GPUs, and the names that users know them by.

use std::fmt;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Catalog;
use super::device_code::DeviceCodeRules;
use crate::base::text;
use crate::gpu::{Capability, Processor, Vendor};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum GpuArch {
    /// `sm_86`.
    Nvidia(Capability),
    /// `gfx90a`, or `gfx90a:xnack+`.
    Amd(Processor),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Gpu {
    pub arch: GpuArch,
    /// The best known, for tables.
    #[serde(default)]
    pub names: Vec<String>,
    #[serde(default)]
    geforce: Vec<String>,
    #[serde(default)]
    also: Vec<String>,
    /// The first toolkit that builds for it, and the last major.
    pub cuda: Option<String>,
    pub last_cuda: Option<u64>,
    /// No older driver knows it.
    pub driver: Option<String>,
    /// Part of an Arm system, and served by no SASS but its own.
    #[serde(default)]
    pub integrated: bool,
    /// The toolkit from which an integrated GPU takes the SASS of its major, as others do.
    pub shares_from: Option<String>,
    /// The model that the user has named.
    #[serde(skip)]
    model: Option<String>,
}

impl GpuArch {
    pub fn vendor(&self) -> Vendor {
        if matches!(self, Self::Nvidia(_)) {
            Vendor::Nvidia
        } else {
            Vendor::Amd
        }
    }

    fn nvidia(text: &str) -> Option<Self> {
        let digits = ["sm_", "sm", "compute_"]
            .iter()
            .find_map(|start| text.strip_prefix(start))?;
        let number = digits.trim_end_matches(['a', 'f']).parse().ok()?;
        (30..1000)
            .contains(&number)
            .then_some(Self::Nvidia(Capability(number)))
    }

    /// A generic target, such as `gfx11-generic`, is no GPU.
    fn amd(text: &str) -> Option<Self> {
        let processor = Processor::parse(text)?;
        let digits = processor.name.trim_start_matches("gfx");
        let is_one_gpu =
            matches!(digits.len(), 3 | 4) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_one_gpu.then_some(Self::Amd(processor))
    }

    /// Features such as `xnack+` make no other GPU.
    fn is_same_gpu(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Amd(a), Self::Amd(b)) => a.name == b.name,
            _ => self == other,
        }
    }

    /// Whether `typed` is its compute capability, as in `8.6`, `86` or `9.0a`.
    fn has_capability(&self, typed: &str) -> bool {
        let Self::Nvidia(capability) = self else {
            return false;
        };
        let number = typed.trim_end_matches(['a', 'f']);
        number == capability.dotted() || number == capability.0.to_string()
    }

    /// Oldest first, as far as numbers tell.
    pub fn rank(&self) -> (Vendor, u64, String) {
        let number = match self {
            Self::Nvidia(capability) => capability.0.into(),
            Self::Amd(processor) => {
                u64::from_str_radix(processor.name.trim_start_matches("gfx"), 16).unwrap_or(0)
            }
        };
        (self.vendor(), number, self.to_string())
    }
}

impl TryFrom<String> for GpuArch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let arch = Self::nvidia(&text).or_else(|| Self::amd(&text));
        arch.ok_or_else(|| format!("`{text}` is no architecture such as sm_86 or gfx942"))
    }
}

impl From<GpuArch> for String {
    fn from(arch: GpuArch) -> Self {
        arch.to_string()
    }
}

impl fmt::Display for GpuArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia(capability) => write!(f, "sm_{}", capability.0),
            Self::Amd(processor) => processor.fmt(f),
        }
    }
}

impl Gpu {
    fn models(&self) -> impl Iterator<Item = &String> {
        self.names.iter().chain(&self.geforce).chain(&self.also)
    }

    pub fn is_geforce(&self) -> bool {
        self.model
            .as_ref()
            .is_some_and(|model| self.geforce.contains(model))
    }
}

/// As `sm_120 (RTX 5090)`.
impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.model.clone().unwrap_or_else(|| self.names.join(", ")) {
            names if names.is_empty() => self.arch.fmt(f),
            names => write!(f, "{} ({names})", self.arch),
        }
    }
}

impl Catalog {
    /// An architecture that the catalog lacks is judged by the general rules.
    pub fn gpu(&self, arch: GpuArch) -> Gpu {
        if let Some(known) = self.gpus.iter().find(|known| known.arch.is_same_gpu(&arch)) {
            return Gpu {
                arch,
                ..known.clone()
            };
        }
        Gpu {
            arch,
            names: Vec::new(),
            geforce: Vec::new(),
            also: Vec::new(),
            cuda: None,
            last_cuda: None,
            driver: None,
            integrated: false,
            shares_from: None,
            model: None,
        }
    }

    /// From a name as `nvidia-smi` or a cloud's price list has it, a compute capability or an architecture.
    pub fn gpu_named(&self, name: &str) -> Result<Gpu> {
        let typed = name.trim().to_lowercase();
        if let Ok(arch) = GpuArch::try_from(typed.clone()) {
            return Ok(self.gpu(arch));
        }
        if let Some(gpu) = self.gpus.iter().find(|gpu| gpu.arch.has_capability(&typed)) {
            return Ok(gpu.clone());
        }
        let spelling = Spelling::new(&self.device_code)?;
        let wanted = spelling.read(name);
        let mut models = Vec::new();
        for gpu in &self.gpus {
            for model in gpu.models() {
                let known = spelling.read(model);
                if known.core == wanted.core && spelling.agrees(&wanted, model, gpu) {
                    return Ok(Gpu {
                        model: Some(model.clone()),
                        ..gpu.clone()
                    });
                }
                models.push((known.core, model));
            }
        }
        const FORMS: &str = "a name such as t4 or \"RTX 5090\", a compute capability such as 8.6, or sm_120 or gfx942";
        if typed.contains('.') && typed.parse::<f32>().is_ok() {
            bail!(
                "no known GPU has the compute capability {typed}; write a new one as sm_{}",
                typed.replace('.', "")
            );
        }
        // Boards of several generations may bear the number, and only the user knows which is meant.
        let has_number = |core: &String| core.trim_matches(char::is_alphabetic) == wanted.core;
        let mut likely: Vec<_> = models
            .iter()
            .filter(|(core, _)| has_number(core) || *core == wanted.core)
            .collect();
        if likely.is_empty() {
            let closest = text::closest(&wanted.core, models.iter().map(|(core, _)| core.as_str()));
            likely.extend(
                models
                    .iter()
                    .find(|(core, _)| Some(core.as_str()) == closest),
            );
        }
        if likely.is_empty() || wanted.core.is_empty() {
            bail!("there is no GPU `{name}` in the catalog; expected {FORMS}");
        }
        let likely: Vec<String> = likely
            .iter()
            .map(|(_, model)| format!("`{model}`"))
            .collect();
        bail!(
            "there is no GPU `{name}` in the catalog; did you mean {}?",
            likely.join(" or ")
        )
    }
}

/// A GPU's name, taken apart.
struct ModelName {
    /// What tells the model, such as `a100` or `pro6000`.
    core: String,
    /// Its words for a brand, a series or a generation.
    qualifiers: Vec<String>,
}

/// The ways in which one GPU's name may be written.
struct Spelling<'a> {
    rules: &'a DeviceCodeRules,
    noise: regex_lite::Regex,
}

impl<'a> Spelling<'a> {
    fn new(rules: &'a DeviceCodeRules) -> Result<Self> {
        Ok(Self {
            rules,
            noise: regex_lite::Regex::new(&rules.noise)?,
        })
    }

    fn read(&self, text: &str) -> ModelName {
        let spaced = text
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), " ");
        let mut name = ModelName {
            core: String::new(),
            qualifiers: Vec::new(),
        };
        for mut word in self.noise.replace_all(&spaced, "").split_whitespace() {
            // A series may be written together with the number, as in `rtx3080`.
            if let Some(qualifier) = self
                .rules
                .qualifiers
                .keys()
                .find(|known| word.starts_with(*known))
            {
                name.qualifiers.push(qualifier.clone());
                word = &word[qualifier.len()..];
            }
            name.core.push_str(word);
        }
        name
    }

    /// Whether no qualifier, typed or left out, makes `typed` another board than `model`.
    fn agrees(&self, typed: &ModelName, model: &str, gpu: &Gpu) -> bool {
        let known = self.read(model);
        let is_named_in_full = self.rules.named_in_full.iter().any(|full| full == model);
        if is_named_in_full
            && !known
                .qualifiers
                .iter()
                .all(|word| typed.qualifiers.contains(word))
        {
            return false;
        }
        let arch = gpu.arch.to_string();
        typed.qualifiers.iter().all(|word| {
            known.qualifiers.contains(word)
                || self
                    .rules
                    .qualifiers
                    .get(word)
                    .is_some_and(|archs| archs.matches(&arch))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_taken_as_tools_and_price_lists_write_them() {
        let catalog = Catalog::built_in().unwrap();
        for (arch, names) in [
            ("sm_70", &["Tesla V100-SXM2-16GB", "v100", "7.0", "70"][..]),
            (
                "sm_75",
                &[
                    "nvidia-tesla-t4",
                    "Quadro RTX 6000",
                    "GeForce GTX 1660 SUPER",
                    "NVIDIA TITAN RTX",
                ],
            ),
            (
                "sm_80",
                &["A100-SXM4-40GB", "NVIDIA A100 80GB PCIe", "a100_80g"],
            ),
            (
                "sm_86",
                &[
                    "NVIDIA A10G",
                    "NVIDIA RTX A6000",
                    "rtx3080ti",
                    "3090",
                    "SM_86",
                ],
            ),
            ("sm_87", &["Orin", "Jetson AGX Orin"]),
            (
                "sm_89",
                &[
                    "NVIDIA RTX 6000 Ada Generation",
                    "NVIDIA GeForce RTX 4090 Laptop GPU",
                    "l40s",
                ],
            ),
            (
                "sm_90",
                &[
                    "NVIDIA H100 80GB HBM3",
                    "NVIDIA H100 NVL",
                    "GH200 480GB",
                    "sm_90a",
                    "9.0a",
                    " h200 ",
                ],
            ),
            (
                "sm_120",
                &[
                    "RTX 5090",
                    "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
                    "12.0",
                ],
            ),
            ("sm_130", &["sm_130"]),
            ("gfx942", &["AMD Instinct MI300X", "mi325x"]),
            ("gfx1100", &["Radeon RX 7900 XTX", "7900xt"]),
            ("gfx90a:xnack+", &["gfx90a:xnack+"]),
        ] {
            for name in names {
                assert_eq!(
                    catalog.gpu_named(name).unwrap().arch.to_string(),
                    arch,
                    "{name}"
                );
            }
        }
    }

    #[test]
    fn no_model_is_mistaken_for_another() {
        let catalog = Catalog::built_in().unwrap();
        for gpu in &catalog.gpus {
            gpu.models().for_each(|model| {
                assert_eq!(catalog.gpu_named(model).unwrap().arch, gpu.arch, "{model}")
            });
        }
    }

    #[test]
    fn a_word_that_makes_it_another_board_is_not_dropped() {
        let catalog = Catalog::built_in().unwrap();
        for name in [
            "RTX 6000 Blackwell",
            "RTX 6000",
            "Quadro 4000",
            "GTX 580",
            "GTX TITAN",
            "Jetson T2000",
            "AMD A10",
            "RX 6800 Mobile",
            "RX 5090",
        ] {
            assert!(catalog.gpu_named(name).is_err(), "{name}");
        }
        let refusal = catalog
            .gpu_named("RTX 6000 Blackwell")
            .unwrap_err()
            .to_string();
        assert!(refusal.contains("`RTX PRO 6000`"), "{refusal}");
    }

    #[test]
    fn what_is_no_gpu_is_refused_with_the_likely_one() {
        let refusal = |name| {
            Catalog::built_in()
                .unwrap()
                .gpu_named(name)
                .unwrap_err()
                .to_string()
        };
        assert!(refusal("mi300z").contains("did you mean `MI300"));
        assert!(refusal("12.8").contains("no known GPU has the compute capability 12.8"));
        for name in ["", "all", "nvidia", "gfx", "gfx11-generic", "sm_8"] {
            assert!(refusal(name).starts_with("there is no GPU"), "{name}");
        }
    }
}
