use super::FindingBuilder;
use crate::diagnose::Diagnosis;
use crate::diagnose::{Effect, Flaw};
use crate::finding::Severity;
use crate::model::Target;
use crate::paths;
use crate::simulate::{family_of, release_of};
use crate::text::{dotted, numbers};

/// CUDA releases that need a newer driver than `--driver`.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    let Some(driver) = &target.driver else { return parts };
    for trace in &diagnosis.traces {
        for (_, load, step) in trace.own_loads() {
            let Some((id, object)) = load.found.map(|(id, _)| (id, &trace.objects[id])) else { continue };
            let Some(cuda) = target.catalog.cuda_of(&paths::without_hash(object.name())) else { continue };
            let minor =
                release_of(target, object).filter(|_| family_of(target, object).is_some_and(|family| family.toolkit));
            let own = minor.and_then(|release| Some((*release.get(1)?, cuda.drivers.get(*release.get(1)? as usize)?)));
            let (effect, message) = match own {
                _ if is_older(driver, &cuda.driver) => (
                    Effect::Broken,
                    format!("CUDA {} needs driver {} or newer, not {}", cuda.major, cuda.driver, dotted(driver)),
                ),
                Some((minor, own)) if is_older(driver, own) => (
                    Effect::Latent,
                    format!(
                        "driver {} traces CUDA {}.{minor} but cannot compile its PTX, which takes {own}",
                        dotted(driver),
                        cuda.major
                    ),
                ),
                _ => continue,
            };
            // One driver is one cause, so it is blamed on the entry point's package.
            let part = FindingBuilder::of_step(step, effect, trace.package_file().unwrap_or(&object.path), message);
            parts.extend(part.map(|part| part.at_object(trace, id).name(object.name())));
        }
    }
    if !parts.iter().any(|part| part.severity == Severity::Error) {
        parts.extend(against_requirement(target, driver));
    }
    parts
}

/// `--driver 525` stands for the whole branch.
fn is_older(driver: &[u64], needed: &str) -> bool {
    driver.iter().lt(numbers(needed).iter().take(driver.len()))
}

/// The container runtime refuses an image whose requirement on the driver holds in none of its alternatives.
fn against_requirement(target: &Target, driver: &[u64]) -> Option<FindingBuilder> {
    let variable = &target.catalog.nvidia.container.requirement;
    let value = target.variable(variable)?;
    let release = numbers(value.split([' ', ',']).find_map(|term| term.strip_prefix("cuda>="))?);
    let needed = target.catalog.cuda(*release.first()?)?.drivers.get(*release.get(1)? as usize)?;
    let is_excepted = value.contains(&format!("driver>={},", driver.first()?));
    let message =
        format!("the image asks for CUDA {}, which takes driver {needed}, not {}", dotted(&release), dotted(driver));
    (is_older(driver, needed) && !is_excepted).then(|| {
        FindingBuilder::of_flaw(Flaw::DriverRefused, variable, message).name(&format!("cuda>={}", dotted(&release)))
    })
}
