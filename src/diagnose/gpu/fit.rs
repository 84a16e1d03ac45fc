//! What a driver makes of one file's device code on one GPU.

use crate::base::text::numbers;
use crate::catalog::{Catalog, Gpu, GpuArch};
use crate::finding::GpuCode;
use crate::gpu::{CodeImage, DeviceCode, Embedding, Processor, Suffix, Unit};

/// The oldest driver that will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Floor {
    pub driver: Vec<u64>,
    /// As NVIDIA writes it, with its zeros.
    pub text: String,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// No SASS fits, and the driver must know this PTX ISA.
    Ptx([u16; 2]),
    Zstd,
    /// It was built with this major.
    Cuda(u64),
}

#[derive(Clone, Debug)]
pub struct Fit {
    pub code: GpuCode,
    /// Below the first, none of its kernels load. From the second on, all do that fit.
    pub floors: [Option<Floor>; 2],
    /// How many of its fat binaries have nothing for the GPU, how many only PTX, and how many count.
    pub lacking: usize,
    pub compiled: usize,
    pub total: usize,
    /// Nothing fits, but with this toolkit reports differ on that.
    pub is_doubtful: bool,
}

/// How one fat binary is loaded.
type Way = (GpuCode, Option<Floor>);

impl Floor {
    pub fn new(text: &str, reason: Reason) -> Self {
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

/// No machine has a GPU with a driver that does not know it.
pub fn driver_with(gpu: Option<&Gpu>, driver: &[u64]) -> Vec<u64> {
    let first = gpu
        .and_then(|gpu| gpu.driver.as_deref())
        .map(crate::base::text::numbers);
    first
        .filter(|first| is_older(driver, first))
        .unwrap_or_else(|| driver.to_vec())
}

fn amd_fits(catalog: &Catalog, code: &Processor, gpu: &Processor) -> bool {
    let rules = &catalog.device_code;
    let is_for_it = code.name == gpu.name
        || rules
            .generic
            .get(&code.name)
            .is_some_and(|all| all.matches(&gpu.name));
    let state = |name: &String| {
        gpu.feature(name)
            .or(rules.off_by_default.contains(name).then_some(false))
    };
    is_for_it
        && code
            .features
            .iter()
            .all(|(name, is_on)| state(name).is_none_or(|state| state == *is_on))
}

/// `toolkit` is the oldest CUDA release that can have built the image.
fn fits(catalog: &Catalog, image: &CodeImage, gpu: &Gpu, toolkit: &[u64]) -> bool {
    match (image, &gpu.arch) {
        (CodeImage::SpirV, GpuArch::Amd(_)) => true,
        (CodeImage::Amd(code), GpuArch::Amd(own)) => amd_fits(catalog, code, own),
        (
            CodeImage::Sass {
                capability, suffix, ..
            }
            | CodeImage::Ptx {
                capability, suffix, ..
            },
            GpuArch::Nvidia(own),
        ) => {
            let in_family = capability.major() == own.major() && capability < own;
            let is_shared = || {
                let is_for_integrated = catalog
                    .gpus
                    .iter()
                    .any(|own| own.integrated && own.arch == GpuArch::Nvidia(*capability));
                let takes = !gpu.integrated
                    || gpu
                        .shares_from
                        .as_ref()
                        .is_some_and(|from| toolkit >= &numbers(from)[..]);
                takes && !is_for_integrated
            };
            capability == own
                || match (image, suffix) {
                    (_, Suffix::Architecture) => false,
                    (CodeImage::Sass { .. }, _) => in_family && is_shared(),
                    (_, Suffix::Family) => in_family,
                    (_, Suffix::None) => capability < own,
                }
        }
        _ => false,
    }
}

/// The driver takes machine code where any fits, and of either kind that for the nearest GPU.
pub fn serves(catalog: &Catalog, unit: &Unit, gpu: &Gpu, toolkit: &[u64]) -> Option<Way> {
    let rules = &catalog.device_code;
    let way = |image: &CodeImage| {
        let zstd = |is_used: bool| is_used.then(|| Floor::new(&rules.zstd_driver, Reason::Zstd));
        match *image {
            CodeImage::Sass {
                capability,
                zstd: is_used,
                ..
            } => (GpuCode::Native, Some(capability), zstd(is_used)),
            CodeImage::Ptx {
                capability,
                isa,
                zstd: is_used,
                ..
            } => {
                let ptx = rules
                    .ptx(isa)
                    .map(|known| Floor::new(&known.driver, Reason::Ptx(isa)));
                (GpuCode::Jit, Some(capability), ptx.max(zstd(is_used)))
            }
            CodeImage::Amd(_) => (GpuCode::Native, None, None),
            CodeImage::SpirV => (GpuCode::Jit, None, None),
        }
    };
    let best = unit
        .images
        .iter()
        .filter(|image| fits(catalog, image, gpu, toolkit))
        .map(way)
        .max();
    best.map(|(code, _, floor)| (code, floor))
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
        let serves = |unit: &Unit| serves(catalog, unit, gpu, toolkit);
        let placed = |placement| {
            code.units
                .iter()
                .filter(move |unit| unit.placement == placement)
        };
        // The driver links the objects again only if every one of them has code that fits.
        let objects: Option<Vec<Way>> = placed(Embedding::Relocatable).map(serves).collect();
        let relinked = objects.and_then(|ways| {
            ways.into_iter()
                .map(|(_, floor)| (GpuCode::Jit, floor))
                .max()
        });
        let registered: Vec<(&Unit, Option<Way>)> = placed(Embedding::Registered)
            .map(|unit| (unit, serves(unit).or_else(|| relinked.clone())))
            .collect();
        let all = registered
            .iter()
            .filter_map(|(_, way)| way.clone())
            .chain(placed(Embedding::Data).filter_map(serves));
        let best = all.max_by_key(|(code, floor)| (*code, std::cmp::Reverse(floor.clone())));

        let counts = |(unit, way): &&(&Unit, Option<Way>)| {
            !picks && (way.is_some() || !unit.images.iter().all(CodeImage::is_specific))
        };
        let counted = || registered.iter().filter(counts);
        let count = |wanted: Option<GpuCode>| {
            counted()
                .filter(|(_, way)| way.as_ref().map(|way| way.0) == wanted)
                .map(|(unit, _)| unit.count)
                .sum()
        };
        let (lacking, compiled, native): (usize, usize, usize) = (
            count(None),
            count(Some(GpuCode::Jit)),
            count(Some(GpuCode::Native)),
        );
        let major = toolkit
            .first()
            .filter(|_| matches!(gpu.arch, GpuArch::Nvidia(_)))
            .and_then(|major| catalog.cuda(*major));
        let (best, lowest) = best.unwrap_or((GpuCode::None, None));
        let lowest =
            lowest.max(major.map(|cuda| Floor::new(&cuda.driver, Reason::Cuda(cuda.major))));
        let highest = counted()
            .filter_map(|(_, way)| way.as_ref()?.1.clone())
            .max()
            .max(lowest.clone());
        let would_share = |from: Vec<u64>| {
            from.first() == toolkit.first()
                && code.images().any(|image| fits(catalog, image, gpu, &from))
        };
        Self {
            code: if compiled > 0 { GpuCode::Jit } else { best },
            floors: [lowest, highest],
            lacking,
            compiled,
            total: lacking + compiled + native,
            is_doubtful: best == GpuCode::None
                && gpu
                    .shares_from
                    .as_deref()
                    .map(numbers)
                    .is_some_and(would_share),
        }
    }
}

#[cfg(test)]
mod tests;
