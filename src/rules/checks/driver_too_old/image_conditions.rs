//! The conditions on the host that an image states for NVIDIA's container runtime.

use std::cmp::Ordering;

use crate::base::text::{dotted, numbers};
use crate::catalog::{Catalog, Gpu, GpuArch};
use crate::diagnose::gpu::{driver_with, is_older};
use crate::judge::Facts;
use crate::model::Target;
use crate::rules::FindingBuilder;

const OPERATOR_CHARS: [char; 4] = ['=', '!', '<', '>'];

/// The value of one variable, such as `cuda>=12.8 brand=tesla,driver>=535`.
struct HostCondition<'a> {
    variable: &'a str,
    text: String,
}

/// A machine, as far as the user has described it.
struct GpuMachine<'a> {
    catalog: &'a Catalog,
    driver: Vec<u64>,
    gpu: Option<&'a Gpu>,
}

pub fn unmet(target: &Target, driver: &[u64]) -> Vec<FindingBuilder> {
    let machines = machines(target, driver);
    let mut parts = Vec::new();
    for condition in conditions(target) {
        if let Some(machine) = machines
            .iter()
            .find(|machine| !machine.accepts(&condition.text))
        {
            parts.extend(finding(&condition, machine, driver));
        }
    }
    parts
}

/// One for each stated NVIDIA GPU, or one with an unknown GPU if none at all is stated.
fn machines<'a>(target: &'a Target, driver: &[u64]) -> Vec<GpuMachine<'a>> {
    let catalog = &*target.catalog;
    let gpus = &target.machine.gpus;
    if gpus.is_empty() {
        return vec![GpuMachine {
            catalog,
            driver: driver_with(None, driver),
            gpu: None,
        }];
    }
    gpus.iter()
        .filter(|gpu| matches!(gpu.arch, GpuArch::Nvidia(_)))
        .map(|gpu| GpuMachine {
            catalog,
            driver: driver_with(Some(gpu), driver),
            gpu: Some(gpu),
        })
        .collect()
}

fn conditions(target: &Target) -> Vec<HostCondition<'_>> {
    let container = &target.catalog.nvidia.container;
    let variables = &target.variables;
    if !target.machine.gpu_host.reads_variables {
        return Vec::new();
    }
    if let Some(value) = variables.get(&container.no_requirements)
        && matches!(value.to_lowercase().as_str(), "1" | "t" | "true")
    {
        return Vec::new();
    }
    let mut conditions = Vec::new();
    for (variable, value) in variables.all().iter() {
        if container.requirements.matches(variable) && !container.other_variables.matches(variable)
        {
            conditions.push(HostCondition {
                variable,
                text: value.clone(),
            });
        }
    }
    // An image that states only its CUDA release is taken to require that release.
    if let Some(release) = variables.get(&container.release)
        && !variables.all().contains_key(&container.requirement)
    {
        let mut release = numbers(release);
        release.truncate(2);
        conditions.push(HostCondition {
            variable: &container.release,
            text: format!("cuda>={}", dotted(&release)),
        });
    }
    conditions
}

fn finding(
    condition: &HostCondition,
    machine: &GpuMachine,
    stated_driver: &[u64],
) -> Option<FindingBuilder> {
    let first_alternative = condition.text.split_whitespace().next()?;
    let cuda = condition
        .text
        .split([' ', ','])
        .find_map(|term| term.strip_prefix("cuda>="))
        .map(numbers);
    let driver = dotted(stated_driver);
    let on_gpu = machine
        .gpu
        .map(|gpu| format!(" on {gpu}"))
        .unwrap_or_default();
    let message = if let Some(cuda) = &cuda
        && let Some(needed) = driver_of_release(machine.catalog, cuda)
        && is_older(stated_driver, &numbers(needed))
    {
        format!(
            "the image asks for CUDA {}, which takes driver {needed}, not {driver}{on_gpu}",
            dotted(cuda)
        )
    } else {
        format!(
            "the image asks for {first_alternative}, which does not hold with driver {driver}{on_gpu}"
        )
    };
    let name = match &cuda {
        Some(cuda) => format!("cuda>={}", dotted(cuda)),
        None => first_alternative.to_owned(),
    };
    let part = FindingBuilder::new(Facts::DriverRefused, condition.variable, message)
        .name(&name)
        .detail(
            "then",
            "NVIDIA's container runtime may refuse to start it".to_owned(),
        );
    Some(part)
}

/// The driver that came with a CUDA release.
fn driver_of_release<'a>(catalog: &'a Catalog, release: &[u64]) -> Option<&'a String> {
    let [major, minor, ..] = *release else {
        return None;
    };
    catalog.cuda(major)?.drivers.get(minor as usize)
}

/// Trailing zeros do not count.
fn compare_versions(a: &[u64], b: &[u64]) -> Ordering {
    for index in 0..a.len().max(b.len()) {
        let order = a.get(index).unwrap_or(&0).cmp(b.get(index).unwrap_or(&0));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

impl GpuMachine<'_> {
    /// A space is "or", and a comma, which binds tighter, is "and".
    fn accepts(&self, condition: &str) -> bool {
        condition.trim().is_empty()
            || condition
                .split_whitespace()
                .any(|terms| terms.split(',').all(|term| self.meets(term)))
    }

    /// A term that depends on what is not known is taken to hold.
    fn meets(&self, term: &str) -> bool {
        let (key, rest) = term.split_at(term.find(OPERATOR_CHARS).unwrap_or(0));
        let value = rest.trim_start_matches(OPERATOR_CHARS);
        let operator = &rest[..rest.len() - value.len()];
        let Some(order) = self.compare(key, value) else {
            return true;
        };
        match operator {
            "=" => order.is_eq(),
            "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => true,
        }
    }

    /// How the machine's `key` compares with `value`, if that is known.
    fn compare(&self, key: &str, value: &str) -> Option<Ordering> {
        let mut wanted = numbers(value);
        match key.to_lowercase().as_str() {
            "cuda" => Some(compare_versions(&self.newest_cuda(), &wanted)),
            "driver" => {
                // The user may have stated only the driver's branch.
                wanted.truncate(self.driver.len());
                Some(compare_versions(&self.driver, &wanted))
            }
            "arch" => match &self.gpu?.arch {
                GpuArch::Nvidia(capability) => {
                    Some(compare_versions(&numbers(&capability.dotted()), &wanted))
                }
                GpuArch::Amd(_) => None,
            },
            // Of brands, it is only known that a GeForce has no other.
            "brand" if self.gpu?.is_geforce() && !value.to_lowercase().starts_with("geforce") => {
                Some(Ordering::Less)
            }
            _ => None,
        }
    }

    /// The newest CUDA release that came with this driver or an older one; empty if there is none.
    fn newest_cuda(&self) -> Vec<u64> {
        let mut newest = Vec::new();
        for cuda in &self.catalog.cuda_releases {
            for (minor, driver) in (0..).zip(&cuda.drivers) {
                if !is_older(&self.driver, &numbers(driver)) {
                    newest = newest.max(vec![cuda.major, minor]);
                }
            }
        }
        newest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(condition: &str, driver: &str, gpu: &str) -> bool {
        let catalog = Catalog::built_in().unwrap();
        let gpu = catalog.gpu_named(gpu).ok();
        let machine = GpuMachine {
            catalog: &catalog,
            driver: numbers(driver),
            gpu: gpu.as_ref(),
        };
        machine.accepts(condition)
    }

    #[test]
    fn a_condition_is_read_as_the_container_runtime_reads_it() {
        let image = "cuda>=12.8 brand=tesla,driver>=535,driver<536";
        assert!(accepts(image, "570", ""));
        assert!(accepts(image, "535.104.05", ""));
        assert!(accepts(image, "535", "t4"));
        assert!(!accepts(image, "550", ""));
        assert!(!accepts(image, "535", "RTX 4090"));
        assert!(accepts("", "470", ""));
        assert!(accepts("CUDA=12", "525", ""));
        assert!(!accepts("cuda!=12.0.0", "525", ""));
        assert!(accepts("arch>=8.0", "550", ""));
        assert!(accepts("arch>=8.0", "550", "l4"));
        assert!(!accepts("arch>=8.0", "550", "t4"));
    }
}
