use super::Draft;
use crate::finding::Severity;
use crate::model::Target;
use crate::paths;
use crate::scenario::{Analysis, family_of, release_of};
use crate::text::{dotted, numbers};

/// CUDA releases that need a newer driver than `--driver`.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let (target, mut drafts) = (analysis.target, Vec::new());
    let Some(driver) = &target.driver else { return drafts };
    for run in &analysis.runs {
        for (_, load, step) in run.own_loads() {
            let Some((id, object)) = load.found.map(|(id, _)| (id, &run.objects[id])) else { continue };
            let Some(cuda) = target.catalog.cuda_of(&paths::without_hash(object.name())) else { continue };
            let minor =
                release_of(target, object).filter(|_| family_of(target, object).is_some_and(|family| family.toolkit));
            let own = minor.and_then(|release| Some((*release.get(1)?, cuda.drivers.get(*release.get(1)? as usize)?)));
            let (severity, message) = match own {
                _ if is_older(driver, &cuda.driver) => (
                    step.need.broken,
                    format!("CUDA {} needs driver {} or newer, not {}", cuda.major, cuda.driver, dotted(driver)),
                ),
                Some((minor, own)) if is_older(driver, own) => (
                    Severity::Note,
                    format!(
                        "driver {} runs CUDA {}.{minor} but cannot compile its PTX, which takes {own}",
                        dotted(driver),
                        cuda.major
                    ),
                ),
                _ => continue,
            };
            // One driver is one cause, so it is blamed on the entry point's package.
            drafts.push(
                Draft::new(severity, run.package_file().unwrap_or(&object.path), message)
                    .at_object(run, id)
                    .name(object.name()),
            );
        }
    }
    if !drafts.iter().any(|draft| draft.severity == Severity::Error) {
        drafts.extend(against_requirement(target, driver));
    }
    drafts
}

/// `--driver 525` stands for the whole branch.
fn is_older(driver: &[u64], needed: &str) -> bool {
    driver.iter().lt(numbers(needed).iter().take(driver.len()))
}

/// The container runtime refuses an image whose `NVIDIA_REQUIRE_CUDA` holds in none of its alternatives.
fn against_requirement(target: &Target, driver: &[u64]) -> Option<Draft> {
    const VARIABLE: &str = "NVIDIA_REQUIRE_CUDA";
    let value = target.variable(VARIABLE)?;
    let release = numbers(value.split([' ', ',']).find_map(|term| term.strip_prefix("cuda>="))?);
    let needed = target.catalog.cuda(*release.first()?)?.drivers.get(*release.get(1)? as usize)?;
    let is_excepted = value.contains(&format!("driver>={},", driver.first()?));
    let message =
        format!("the image asks for CUDA {}, which takes driver {needed}, not {}", dotted(&release), dotted(driver));
    (is_older(driver, needed) && !is_excepted)
        .then(|| Draft::new(Severity::Warning, VARIABLE, message).name(&format!("cuda>={}", dotted(&release))))
}
