//! Holds what was predicted for this machine's GPU against the fat binaries that its driver takes.

use std::sync::Arc;

use super::{CheckResult, Status};
use crate::base::text::numbers;
use crate::catalog::{Argument, CallStep, Catalog, DriverProbe, Gpu, GpuArch, Returns};
use crate::diagnose::gpu::{FloorReason, Libraries, serves};
use crate::gpu::{Capability, Embedding, Unit, Vendor};
use crate::model::Target;
use crate::simulate::Trace;

/// Of one library. Each may have to be compiled.
const MOST_SAMPLES: usize = 8;

pub struct Samples<'a> {
    pub trace: &'a Arc<Trace>,
    pub path: &'a str,
    units: Vec<&'a Unit>,
    toolkit: Vec<u64>,
    /// Whether a process needs it, and these samples are all the kinds that it has.
    is_decisive: bool,
}

pub struct SampleComparison {
    pub result: CheckResult,
    pub surprises: Vec<Surprise>,
}

/// A sample with which the driver did otherwise than was predicted.
pub struct Surprise {
    /// What the sample holds, in words.
    pub images: String,
    pub was_predicted_to_load: bool,
}

impl<'a> Samples<'a> {
    /// For each library with code for NVIDIA's GPUs, its commonest kinds of fat binary.
    pub fn of(target: &'a Target, traces: &'a [Arc<Trace>]) -> Vec<Self> {
        let libraries = Libraries::new(target, traces);
        let mut samples = Vec::new();
        for library in libraries.all() {
            let all = &library.code.units;
            let mut units: Vec<&Unit> = all
                .iter()
                .filter(|unit| unit.placement == Embedding::Registered)
                .collect();
            if !library.is_for(Vendor::Nvidia) || units.is_empty() {
                continue;
            }
            units.sort_by_key(|unit| std::cmp::Reverse(unit.count));
            units.truncate(MOST_SAMPLES);
            samples.push(Self {
                trace: library.trace,
                path: &library.object.path,
                is_decisive: library.is_required() && units.len() == all.len(),
                units,
                toolkit: library.toolkit.clone(),
            });
        }
        samples
    }

    /// The calls that hand the driver each sample, from `file`.
    pub fn steps(&self, file: &str, driver: &DriverProbe) -> Vec<CallStep> {
        self.units
            .iter()
            .map(|unit| CallStep::Call {
                names: vec![driver.load_code.function.clone()],
                arguments: vec![
                    Argument::Address("module".to_owned()),
                    Argument::File(file.to_owned(), unit.smallest.clone()),
                ],
                result: Returns::Shown,
            })
            .collect()
    }

    /// `values` are those of the driver's description, and then the result of each load.
    pub fn compare(
        &self,
        target: &Target,
        driver: &DriverProbe,
        values: &[u32],
    ) -> Option<SampleComparison> {
        let ([major, minor, cuda], codes) = values.split_first_chunk()?;
        let catalog = &target.catalog;
        let capability = Capability(major.saturating_mul(10).saturating_add(*minor));
        let gpu = catalog.gpu(GpuArch::Nvidia(capability));
        // The driver gives CUDA 12.4 as 12040.
        let cuda = [cuda / 1000, cuda % 1000 / 10].map(u64::from);
        let mut surprises = Vec::new();
        for (unit, code) in self.units.iter().zip(codes) {
            let was_predicted_to_load = self.should_load(catalog, unit, &gpu, &cuda);
            if was_predicted_to_load == is_refusal(driver, *code) {
                let images: Vec<String> = unit.images.iter().map(ToString::to_string).collect();
                surprises.push(Surprise {
                    images: images.join(" "),
                    was_predicted_to_load,
                });
            }
        }
        let result = self.result(driver, &gpu, codes);
        Some(SampleComparison { result, surprises })
    }

    /// Whether `unit` has code for `gpu` that a driver of this `cuda` release can use.
    fn should_load(&self, catalog: &Catalog, unit: &Unit, gpu: &Gpu, cuda: &[u64]) -> bool {
        let Some((_, floor)) = serves(catalog, unit, gpu, &self.toolkit) else {
            return false;
        };
        let Some(FloorReason::Ptx(isa)) = floor.map(|floor| floor.reason) else {
            return true;
        };
        catalog
            .device_code
            .ptx(isa)
            .is_none_or(|ptx| numbers(&ptx.cuda)[..] <= *cuda)
    }

    fn result(&self, driver: &DriverProbe, gpu: &Gpu, codes: &[u32]) -> CheckResult {
        let taken = codes
            .iter()
            .filter(|code| !is_refusal(driver, **code))
            .count();
        if taken == 0
            && let Some(code) = codes.first()
        {
            let reason = format!(
                "the driver takes none of it for {}: {} returned {code}",
                gpu.arch, driver.load_code.function
            );
            return if self.is_decisive {
                CheckResult::failed(reason)
            } else {
                CheckResult::skipped(reason)
            };
        }
        CheckResult {
            status: Status::Passed,
            reason: format!("{taken} of {} samples fit {}", codes.len(), gpu.arch),
        }
    }
}

/// Whether the driver found no image to use. Any other error, such as an unresolved variable, comes after it has chosen one.
fn is_refusal(driver: &DriverProbe, code: u32) -> bool {
    driver.load_code.include(&code.to_string())
}
