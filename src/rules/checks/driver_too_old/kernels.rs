//! Device code that the driver cannot load.

use std::collections::BTreeMap;

use crate::base::text::dotted;
use crate::catalog::{Gpu, GpuArch};
use crate::diagnose::Diagnosis;
use crate::diagnose::gpu::{
    Fit, Floor, FloorReason, Libraries, Library, Need, driver_with, is_older,
};
use crate::finding::GpuCode;
use crate::judge::KernelShortfall;
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::rules::device_code::{self, LibraryFinding};

/// A library whose code needs a newer driver.
#[derive(Clone)]
struct UnmetFloor<'a> {
    library: &'a Library<'a>,
    floor: Floor,
    need: Need,
    /// The stated GPU, if the floor is that of its PTX. The other floors hold on any GPU.
    gpu: Option<&'a Gpu>,
}

pub fn check(
    diagnosis: &Diagnosis,
    driver: &[u64],
    is_reported: impl Fn(&FloorReason) -> bool,
) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let libraries = Libraries::of(diagnosis.simulation);
    let unmet_floors = if target.machine.gpus.is_empty() {
        on_every_gpu(target, &libraries, driver)
    } else {
        on_stated_gpus(target, &libraries, driver)
    };
    let mut by_cause = BTreeMap::<String, Vec<LibraryFinding>>::new();
    for unmet in unmet_floors {
        if is_reported(&unmet.floor.reason) {
            continue;
        }
        let library = unmet.library;
        let findings = by_cause.entry(unmet.cause()).or_default();
        if !findings
            .iter()
            .any(|known| std::ptr::eq(known.library, library))
        {
            findings.push(LibraryFinding {
                library,
                part: unmet.finding(target, driver),
            });
        }
    }
    by_cause
        .into_values()
        .flat_map(device_code::one_for_each_cause)
        .collect()
}

fn is_nvidia(gpu: &Gpu) -> bool {
    matches!(gpu.arch, GpuArch::Nvidia(_))
}

fn on_stated_gpus<'a>(
    target: &'a Target,
    libraries: &'a Libraries<'a>,
    driver: &[u64],
) -> Vec<UnmetFloor<'a>> {
    let mut all = Vec::new();
    for gpu in target.machine.gpus.iter().filter(|gpu| is_nvidia(gpu)) {
        for mut unmet in on_gpu(libraries, gpu, &driver_with(Some(gpu), driver)) {
            if matches!(unmet.floor.reason, FloorReason::Ptx(_)) {
                unmet.gpu = Some(gpu);
            }
            all.push(unmet);
        }
    }
    all
}

/// The libraries whose code for this GPU the driver does not load.
fn on_gpu<'a>(libraries: &'a Libraries<'a>, gpu: &Gpu, driver: &[u64]) -> Vec<UnmetFloor<'a>> {
    let mut all = Vec::new();
    for (library, fit, need) in libraries.failing(gpu, |fit| {
        floor_above(fit, &fit.floor_for_all, driver).is_some()
    }) {
        if let Some(floor) = floor_above(&fit, &fit.floor_for_any, driver) {
            all.push(UnmetFloor {
                library,
                floor: floor.clone(),
                need,
                gpu: None,
            });
        } else if let Some(floor) = floor_above(&fit, &fit.floor_for_all, driver) {
            all.push(UnmetFloor {
                library,
                floor: floor.clone(),
                need: Need::Partial,
                gpu: None,
            });
        }
    }
    all
}

fn floor_above<'a>(fit: &Fit, floor: &'a Option<Floor>, driver: &[u64]) -> Option<&'a Floor> {
    let floor = floor.as_ref()?;
    (fit.code != GpuCode::None && is_older(driver, &floor.driver)).then_some(floor)
}

struct GpuFloors<'a> {
    gpu: &'a Gpu,
    unmet: Vec<UnmetFloor<'a>>,
}

/// Where no GPU is stated, a library fails only if it fails on each GPU that it has code for.
fn on_every_gpu<'a>(
    target: &'a Target,
    libraries: &'a Libraries<'a>,
    driver: &[u64],
) -> Vec<UnmetFloor<'a>> {
    let mut per_gpu = Vec::new();
    for gpu in target.catalog.gpus.iter().filter(|gpu| is_nvidia(gpu)) {
        per_gpu.push(GpuFloors {
            gpu,
            unmet: on_gpu(libraries, gpu, driver),
        });
    }
    libraries
        .all()
        .filter_map(|library| mildest_failure(libraries, library, &per_gpu))
        .collect()
}

/// `None` if the library works on some GPU.
fn mildest_failure<'a>(
    libraries: &Libraries,
    library: &Library,
    per_gpu: &[GpuFloors<'a>],
) -> Option<UnmetFloor<'a>> {
    let mut failures = Vec::new();
    for GpuFloors { gpu, unmet } in per_gpu {
        if libraries.fit(library, gpu).code != GpuCode::None {
            failures.push(
                unmet
                    .iter()
                    .find(|unmet| std::ptr::eq(unmet.library, library))?,
            );
        }
    }
    failures
        .into_iter()
        .min_by_key(|unmet| (unmet.need, &unmet.floor))
        .cloned()
}

impl UnmetFloor<'_> {
    /// The cause in a word, which is the finding's name.
    fn cause(&self) -> String {
        match (&self.floor.reason, self.gpu) {
            (FloorReason::Cuda(major), _) => format!("cuda{major}"),
            (FloorReason::Zstd, _) => "zstd".to_owned(),
            (FloorReason::Ptx(_), Some(gpu)) => format!("ptx for {}", gpu.arch),
            (FloorReason::Ptx(_), None) => "ptx".to_owned(),
        }
    }

    fn finding(&self, target: &Target, driver: &[u64]) -> FindingBuilder {
        let fault = match (&self.floor.reason, self.gpu) {
            (FloorReason::Cuda(major), _) => format!("is built with CUDA {major}"),
            (FloorReason::Zstd, _) => "has device code compressed with zstd".to_owned(),
            (FloorReason::Ptx([major, minor]), Some(gpu)) => {
                format!("has only PTX {major}.{minor} for {gpu}")
            }
            (FloorReason::Ptx([major, minor]), None) => format!("has only PTX {major}.{minor}"),
        };
        let cuda_error = match self.floor.reason {
            FloorReason::Cuda(_) => "CUDA driver version is insufficient for CUDA runtime version",
            FloorReason::Zstd => "device kernel image is invalid",
            FloorReason::Ptx(_) => "the provided PTX was compiled with an unsupported toolchain",
        };
        let message = format!(
            "{} {fault}, which needs driver {} or newer, not {}",
            self.library.name(),
            self.floor.text,
            dotted(driver)
        );
        let cause = self.cause();
        device_code::finding(self.library, KernelShortfall::All, self.need, message)
            .detail("then", cuda_error.to_owned())
            .name(&cause)
            .split_by(&cause)
            .advise(self.advice(target))
    }

    fn advice(&self, target: &Target) -> Option<String> {
        if device_code::is_vendor_library(self.library) {
            return None;
        }
        Some(match self.floor.reason {
            FloorReason::Cuda(major) => format!("use a build for CUDA {}", major.saturating_sub(1)),
            FloorReason::Zstd => {
                "build it with nvcc --compress-mode=speed, which uses LZ4".to_owned()
            }
            FloorReason::Ptx(_) => device_code::how_to_add(target, self.library, self.gpu?),
        })
    }
}
