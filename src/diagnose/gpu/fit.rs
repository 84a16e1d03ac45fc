//! What a driver makes of one file's device code on one GPU.

use std::cmp::Reverse;

use crate::base::text::numbers;
use crate::catalog::{Catalog, Gpu, GpuArch};
use crate::finding::GpuCode;
use crate::gpu::{Capability, CodeImage, DeviceCode, Embedding, Processor, Suffix, Unit};

/// The oldest driver that will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Floor {
    pub driver: Vec<u64>,
    /// As NVIDIA writes it, with its zeros.
    pub text: String,
    pub reason: FloorReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FloorReason {
    /// No SASS fits, and the driver must know this PTX ISA.
    Ptx([u16; 2]),
    Zstd,
    /// It was built with this major.
    Cuda(u64),
}

#[derive(Clone, Debug)]
pub struct Fit {
    pub code: GpuCode,
    /// Below this, none of its kernels load.
    pub floor_for_any: Option<Floor>,
    /// From this on, all load that fit.
    pub floor_for_all: Option<Floor>,
    /// How many of its fat binaries have nothing for the GPU, how many only PTX, and how many count.
    pub lacking: usize,
    pub compiled: usize,
    pub total: usize,
    /// Nothing fits, but with this toolkit reports differ on that.
    pub is_doubtful: bool,
}

/// How the driver loads one fat binary. The better way is the greater.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Way {
    code: GpuCode,
    floor: Option<Floor>,
}

impl Floor {
    pub fn new(text: &str, reason: FloorReason) -> Self {
        Self {
            driver: numbers(text),
            text: text.to_owned(),
            reason,
        }
    }
}

/// `--driver 525` stands for the whole branch.
pub fn is_older(driver: &[u64], needed: &[u64]) -> bool {
    driver.iter().lt(needed.iter().take(driver.len()))
}

/// The user's oldest driver, or the first that knows the GPU if that is newer: no machine has the two together.
pub fn driver_with(gpu: Option<&Gpu>, driver: &[u64]) -> Vec<u64> {
    match gpu.and_then(|gpu| gpu.driver.as_deref()).map(numbers) {
        Some(first) if is_older(driver, &first) => first,
        _ => driver.to_vec(),
    }
}

/// A GPU, and the oldest CUDA release that can have built the code for it.
#[derive(Clone, Copy)]
struct Matcher<'a> {
    catalog: &'a Catalog,
    gpu: &'a Gpu,
    toolkit: &'a [u64],
}

impl Matcher<'_> {
    fn fits(self, image: &CodeImage) -> bool {
        match (image, &self.gpu.arch) {
            (CodeImage::SpirV, GpuArch::Amd(_)) => true,
            (CodeImage::Amd(built_for), GpuArch::Amd(gpu)) => self.amd_fits(built_for, gpu),
            (
                CodeImage::Sass {
                    capability, suffix, ..
                },
                GpuArch::Nvidia(gpu),
            ) => {
                capability == gpu
                    || (*suffix != Suffix::Architecture
                        && is_later_in_family(*capability, *gpu)
                        && self.shares_sass(*capability))
            }
            (
                CodeImage::Ptx {
                    capability, suffix, ..
                },
                GpuArch::Nvidia(gpu),
            ) => match suffix {
                Suffix::Architecture => capability == gpu,
                Suffix::Family => capability == gpu || is_later_in_family(*capability, *gpu),
                Suffix::None => capability <= gpu,
            },
            _ => false,
        }
    }

    fn amd_fits(self, built_for: &Processor, gpu: &Processor) -> bool {
        let rules = &self.catalog.device_code;
        let is_generic_for_it = rules
            .generic
            .get(&built_for.name)
            .is_some_and(|members| members.matches(&gpu.name));
        if built_for.name != gpu.name && !is_generic_for_it {
            return false;
        }
        built_for
            .features
            .iter()
            .all(|(feature, is_on)| match gpu.feature(feature) {
                Some(has_it) => has_it == *is_on,
                None => !*is_on || !rules.off_by_default.contains(feature),
            })
    }

    /// SASS serves the later GPUs of its major, but not to or from an integrated one, until a toolkit says so.
    fn shares_sass(self, built_for: Capability) -> bool {
        let arch = GpuArch::Nvidia(built_for);
        if self
            .catalog
            .gpus
            .iter()
            .any(|gpu| gpu.integrated && gpu.arch == arch)
        {
            return false;
        }
        !self.gpu.integrated
            || self
                .gpu
                .shares_from
                .as_ref()
                .is_some_and(|first| self.toolkit >= &numbers(first)[..])
    }

    /// The driver takes machine code where any fits, and of either kind that for the nearest GPU.
    fn way(self, unit: &Unit) -> Option<Way> {
        let fitting = unit.images.iter().filter(|image| self.fits(image));
        let ways = fitting.map(|image| (way_of(self.catalog, image), capability_of(image)));
        let (best, _) =
            ways.max_by_key(|(way, capability)| (way.code, *capability, way.floor.clone()))?;
        Some(best)
    }

    /// The driver links relocatable objects again only if every one of them has code that fits.
    fn way_by_relinking(self, code: &DeviceCode) -> Option<Way> {
        let ways: Vec<Way> = units(code, Embedding::Relocatable)
            .map(|unit| self.way(unit))
            .collect::<Option<_>>()?;
        ways.into_iter()
            .map(|way| Way {
                code: GpuCode::Jit,
                ..way
            })
            .max()
    }

    /// What the CUDA major asks of the driver, whatever the code.
    fn toolkit_floor(self) -> Option<Floor> {
        let GpuArch::Nvidia(_) = self.gpu.arch else {
            return None;
        };
        let cuda = self.catalog.cuda(*self.toolkit.first()?)?;
        Some(Floor::new(&cuda.driver, FloorReason::Cuda(cuda.major)))
    }

    /// Whether the code would fit if a later release of the same CUDA major had built it.
    fn would_fit_with_later_minor(self, code: &DeviceCode) -> bool {
        let Some(later) = self.gpu.shares_from.as_deref().map(numbers) else {
            return false;
        };
        later.first() == self.toolkit.first()
            && code.images().any(|image| {
                Matcher {
                    toolkit: &later,
                    ..self
                }
                .fits(image)
            })
    }
}

fn is_later_in_family(built_for: Capability, gpu: Capability) -> bool {
    built_for.major() == gpu.major() && built_for < gpu
}

fn capability_of(image: &CodeImage) -> Option<Capability> {
    match *image {
        CodeImage::Sass { capability, .. } | CodeImage::Ptx { capability, .. } => Some(capability),
        CodeImage::Amd(_) | CodeImage::SpirV => None,
    }
}

fn way_of(catalog: &Catalog, image: &CodeImage) -> Way {
    let rules = &catalog.device_code;
    let zstd_floor = match image {
        CodeImage::Sass { zstd: true, .. } | CodeImage::Ptx { zstd: true, .. } => {
            Some(Floor::new(&rules.zstd_driver, FloorReason::Zstd))
        }
        _ => None,
    };
    match *image {
        CodeImage::Sass { .. } | CodeImage::Amd(_) => Way {
            code: GpuCode::Native,
            floor: zstd_floor,
        },
        CodeImage::SpirV => Way {
            code: GpuCode::Jit,
            floor: None,
        },
        CodeImage::Ptx { isa, .. } => {
            let isa_floor = rules
                .ptx(isa)
                .map(|known| Floor::new(&known.driver, FloorReason::Ptx(isa)));
            Way {
                code: GpuCode::Jit,
                floor: isa_floor.max(zstd_floor),
            }
        }
    }
}

fn units(code: &DeviceCode, embedding: Embedding) -> impl Iterator<Item = &Unit> {
    code.units
        .iter()
        .filter(move |unit| unit.placement == embedding)
}

/// Whether the GPU could run the image, whatever toolkit built it.
pub fn may_run(catalog: &Catalog, image: &CodeImage, gpu: &Gpu) -> bool {
    let toolkit = &[u64::MAX];
    Matcher {
        catalog,
        gpu,
        toolkit,
    }
    .fits(image)
}

/// The code that the driver takes from one fat binary, and the oldest driver that loads it.
pub fn serves(
    catalog: &Catalog,
    unit: &Unit,
    gpu: &Gpu,
    toolkit: &[u64],
) -> Option<(GpuCode, Option<Floor>)> {
    let way = Matcher {
        catalog,
        gpu,
        toolkit,
    }
    .way(unit)?;
    Some((way.code, way.floor))
}

/// The fat binaries that a file registers with the runtime, counted by how they are loaded.
#[derive(Default)]
struct Tally {
    lacking: usize,
    compiled: usize,
    native: usize,
    highest_floor: Option<Floor>,
}

impl Tally {
    fn add(&mut self, unit: &Unit, way: Option<&Way>) {
        let Some(way) = way else {
            // Kernels that are written for single GPUs are launched only on those.
            if !unit.images.iter().all(CodeImage::is_specific) {
                self.lacking += unit.count;
            }
            return;
        };
        if way.code == GpuCode::Jit {
            self.compiled += unit.count;
        } else {
            self.native += unit.count;
        }
        self.highest_floor = self.highest_floor.take().max(way.floor.clone());
    }
}

impl Fit {
    /// With `picks`, the library chooses its kernels at run time, and any that fit will do.
    pub fn new(
        catalog: &Catalog,
        code: &DeviceCode,
        gpu: &Gpu,
        toolkit: &[u64],
        picks: bool,
    ) -> Self {
        let matcher = Matcher {
            catalog,
            gpu,
            toolkit,
        };
        let relinked = matcher.way_by_relinking(code);
        let mut tally = Tally::default();
        let mut ways = Vec::new();
        for unit in units(code, Embedding::Registered) {
            let way = matcher.way(unit).or_else(|| relinked.clone());
            if !picks {
                tally.add(unit, way.as_ref());
            }
            ways.extend(way);
        }
        ways.extend(units(code, Embedding::Data).filter_map(|unit| matcher.way(unit)));
        let easiest = ways
            .into_iter()
            .max_by_key(|way| (way.code, Reverse(way.floor.clone())));
        let easiest = easiest.unwrap_or(Way {
            code: GpuCode::None,
            floor: None,
        });
        let floor_for_any = easiest.floor.max(matcher.toolkit_floor());
        let floor_for_all = tally.highest_floor.max(floor_for_any.clone());
        Self {
            code: if tally.compiled > 0 {
                GpuCode::Jit
            } else {
                easiest.code
            },
            floor_for_any,
            floor_for_all,
            lacking: tally.lacking,
            compiled: tally.compiled,
            total: tally.lacking + tally.compiled + tally.native,
            is_doubtful: easiest.code == GpuCode::None && matcher.would_fit_with_later_minor(code),
        }
    }
}

#[cfg(test)]
mod tests;
