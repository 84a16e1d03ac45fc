//! The conditions on the host that an image states for NVIDIA's container runtime.

use std::cmp::Ordering;

use super::FindingBuilder;
use crate::base::text::{dotted, numbers};
use crate::catalog::{Catalog, Gpu, GpuArch};
use crate::diagnose::gpu::{driver_with, is_older};
use crate::judge::Facts;
use crate::model::Target;

/// A machine, as far as the user has described it.
struct GpuMachine<'a> {
    catalog: &'a Catalog,
    driver: Vec<u64>,
    gpu: Option<&'a Gpu>,
}

/// Trailing zeros do not count.
fn compare(a: &[u64], b: &[u64]) -> Ordering {
    let padded = |own: &[u64]| {
        (0..a.len().max(b.len()))
            .map(|at| own.get(at).copied().unwrap_or(0))
            .collect::<Vec<_>>()
    };
    padded(a).cmp(&padded(b))
}

impl GpuMachine<'_> {
    /// The newest CUDA release that came with this driver or an older one.
    fn cuda(&self) -> Option<Vec<u64>> {
        let releases = self.catalog.cuda_releases.iter().flat_map(|cuda| {
            let known = (0..)
                .zip(&cuda.drivers)
                .filter(|(_, own)| !is_older(&self.driver, &numbers(own)));
            known.map(|(minor, _)| vec![cuda.major, minor])
        });
        releases.max()
    }

    /// A term that turns on what is not known is taken to hold.
    fn meets(&self, term: &str) -> bool {
        let (key, rest) = term.split_at(term.find(['=', '!', '<', '>']).unwrap_or(0));
        let value = rest.trim_start_matches(['=', '!', '<', '>']);
        let wanted = numbers(value);
        let order = match (key.to_lowercase().as_str(), self.gpu) {
            ("cuda", _) => compare(&self.cuda().unwrap_or_default(), &wanted),
            ("driver", _) => compare(&self.driver, &wanted[..wanted.len().min(self.driver.len())]),
            (
                "arch",
                Some(Gpu {
                    arch: GpuArch::Nvidia(own),
                    ..
                }),
            ) => compare(&numbers(&own.dotted()), &wanted),
            ("brand", Some(gpu))
                if gpu.is_geforce() && !value.to_lowercase().starts_with("geforce") =>
            {
                Ordering::Less
            }
            _ => return true,
        };
        match &rest[..rest.len() - value.len()] {
            "=" => order.is_eq(),
            "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => true,
        }
    }

    /// A space is "or", and a comma, which binds tighter, is "and".
    fn accepts(&self, condition: &str) -> bool {
        let mut alternatives = condition.split_whitespace().peekable();
        alternatives.peek().is_none()
            || alternatives.any(|terms| terms.split(',').all(|term| self.meets(term)))
    }
}

/// Each variable with its condition.
fn conditions(target: &Target) -> Vec<(&str, String)> {
    let container = &target.catalog.nvidia.container;
    if target
        .variables
        .get(&container.no_requirements)
        .is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_lowercase()))
    {
        return Vec::new();
    }
    let is_condition = |name: &str| {
        container.requirements.matches(name) && !container.other_variables.matches(name)
    };
    let stated = target
        .variables
        .all()
        .iter()
        .filter(|(name, _)| is_condition(name))
        .map(|(name, value)| (&**name, value.clone()));
    let release = target
        .variables
        .get(&container.release)
        .filter(|_| !target.variables.all().contains_key(&container.requirement));
    let implied = release.map(numbers).map(|own| {
        (
            &*container.release,
            format!("cuda>={}", dotted(&own[..own.len().min(2)])),
        )
    });
    stated.chain(implied).collect()
}

pub fn unmet(target: &Target, driver: &[u64]) -> Vec<FindingBuilder> {
    let catalog = &*target.catalog;
    let mut gpus: Vec<Option<&Gpu>> = target
        .machine
        .gpus
        .iter()
        .filter(|gpu| matches!(gpu.arch, GpuArch::Nvidia(_)))
        .map(Some)
        .collect();
    gpus.extend(target.machine.gpus.is_empty().then_some(None));
    let finding = |(variable, condition): (&str, String)| {
        let gpu = gpus.iter().find(|gpu| {
            !GpuMachine {
                catalog,
                driver: driver_with(**gpu, driver),
                gpu: **gpu,
            }
            .accepts(&condition)
        })?;
        let first = condition.split_whitespace().next()?;
        let release = condition
            .split([' ', ','])
            .find_map(|term| term.strip_prefix("cuda>="))
            .map(numbers);
        let needed = release.as_ref().and_then(|own| {
            catalog
                .cuda(*own.first()?)?
                .drivers
                .get(*own.get(1)? as usize)
        });
        let on = gpu.map(|gpu| format!(" on {gpu}")).unwrap_or_default();
        let message = match release
            .as_ref()
            .zip(needed)
            .filter(|(_, needed)| is_older(driver, &numbers(needed)))
        {
            Some((release, needed)) => {
                format!(
                    "the image asks for CUDA {}, which takes driver {needed}, not {}{on}",
                    dotted(release),
                    dotted(driver)
                )
            }
            None => format!(
                "the image asks for {first}, which does not hold with driver {}{on}",
                dotted(driver)
            ),
        };
        let name = release.map_or_else(
            || first.to_owned(),
            |release| format!("cuda>={}", dotted(&release)),
        );
        let part = FindingBuilder::new(Facts::DriverRefused, variable, message).name(&name);
        Some(part.detail(
            "then",
            "NVIDIA's container runtime may refuse to start it".to_owned(),
        ))
    };
    conditions(target).into_iter().filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_is_read_as_the_container_runtime_reads_it() {
        let catalog = Catalog::built_in().unwrap();
        let accepts = |condition, driver, gpu: &str| {
            let gpu = catalog.gpu_named(gpu).ok();
            GpuMachine {
                catalog: &catalog,
                driver: numbers(driver),
                gpu: gpu.as_ref(),
            }
            .accepts(condition)
        };
        let image = "cuda>=12.8 brand=tesla,driver>=535,driver<536";
        assert!(
            accepts(image, "570", "")
                && accepts(image, "535.104.05", "")
                && accepts(image, "535", "t4")
        );
        assert!(!accepts(image, "550", "") && !accepts(image, "535", "RTX 4090"));
        assert!(
            accepts("", "470", "")
                && accepts("CUDA=12", "525", "")
                && !accepts("cuda!=12.0.0", "525", "")
        );
        assert!(
            accepts("arch>=8.0", "550", "")
                && accepts("arch>=8.0", "550", "l4")
                && !accepts("arch>=8.0", "550", "t4")
        );
    }
}
