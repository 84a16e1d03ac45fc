//! Holds what was predicted for this machine's GPU against the fat binaries that its driver takes.

use std::sync::Arc;

use super::Status;
use crate::base::text::numbers;
use crate::catalog::{Argument, CallStep, DriverProbe, GpuArch, Returns};
use crate::diagnose::gpu::{Libraries, Reason, serves};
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

pub struct Comparison {
    pub status: Status,
    pub reason: String,
    /// What a sample holds, and whether it was predicted to load, where the driver did otherwise.
    pub surprises: Vec<(String, bool)>,
}

impl<'a> Samples<'a> {
    pub fn of(target: &'a Target, traces: &'a [Arc<Trace>]) -> Vec<Self> {
        let libraries = Libraries::new(target, traces);
        let samples = libraries
            .all()
            .filter(|library| library.is_for(Vendor::Nvidia))
            .map(|library| {
                let all = &library.code.units;
                let mut units: Vec<&Unit> = all
                    .iter()
                    .filter(|unit| unit.placement == Embedding::Registered)
                    .collect();
                units.sort_by_key(|unit| std::cmp::Reverse(unit.count));
                units.truncate(MOST_SAMPLES);
                let (is_decisive, toolkit) = (
                    library.is_required() && units.len() == all.len(),
                    library.toolkit.clone(),
                );
                Self {
                    trace: library.trace,
                    path: &library.object.path,
                    units,
                    toolkit,
                    is_decisive,
                }
            });
        samples
            .filter(|samples| !samples.units.is_empty())
            .collect()
    }

    pub fn steps(&self, file: &str, driver: &DriverProbe) -> Vec<CallStep> {
        let load = |unit: &&Unit| CallStep::Call {
            names: vec![driver.load_code.function.clone()],
            arguments: vec![
                Argument::Address("module".to_owned()),
                Argument::File(file.to_owned(), unit.smallest.clone()),
            ],
            result: Returns::Shown,
        };
        self.units.iter().map(load).collect()
    }

    /// `values` are those of the driver's description, and then the result of each load.
    pub fn compare(
        &self,
        target: &Target,
        driver: &DriverProbe,
        values: &[u32],
    ) -> Option<Comparison> {
        let ([major, minor, cuda], results) = values.split_first_chunk()?;
        let catalog = &target.catalog;
        let gpu = catalog.gpu(GpuArch::Nvidia(Capability(
            major.saturating_mul(10).saturating_add(*minor),
        )));
        let cuda = [cuda / 1000, cuda % 1000 / 10].map(u64::from);
        let knows = |isa| {
            catalog
                .device_code
                .ptx(isa)
                .is_none_or(|ptx| numbers(&ptx.cuda)[..] <= cuda[..])
        };
        let surprise = |(unit, result): (&&Unit, &u32)| {
            let way = serves(catalog, unit, &gpu, &self.toolkit);
            let fits = way.is_some_and(
                |(_, floor)| !matches!(floor.map(|own| own.reason), Some(Reason::Ptx(isa)) if !knows(isa)),
            );
            let held: Vec<String> = unit.images.iter().map(ToString::to_string).collect();
            // Any other error, such as an unresolved variable, comes after an image was chosen.
            (fits == driver.load_code.include(&result.to_string())).then(|| (held.join(" "), fits))
        };
        let refused: Vec<&u32> = results
            .iter()
            .filter(|result| driver.load_code.include(&result.to_string()))
            .collect();
        let (status, reason) = match refused.first() {
            Some(code) if refused.len() == results.len() => (
                if self.is_decisive {
                    Status::Failed
                } else {
                    Status::Skipped
                },
                format!(
                    "the driver takes none of it for {}: {} returned {code}",
                    gpu.arch, driver.load_code.function
                ),
            ),
            _ => (
                Status::Passed,
                format!(
                    "{} of {} samples fit {}",
                    results.len() - refused.len(),
                    results.len(),
                    gpu.arch
                ),
            ),
        };
        Some(Comparison {
            status,
            reason,
            surprises: self
                .units
                .iter()
                .zip(results)
                .filter_map(surprise)
                .collect(),
        })
    }
}
