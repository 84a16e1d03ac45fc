use super::{FindingBuilder, device_code, driver_requirement};
use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::catalog::{Gpu, GpuArch};
use crate::diagnose::Diagnosis;
use crate::diagnose::gpu::{Fit, Floor, Libraries, Library, Need, Reason, driver_with, is_older};
use crate::finding::GpuCode;
use crate::judge::{Effect, KernelShortfall, Severity};
use crate::model::Target;
use crate::simulate::{family_of, release_of};

/// What needs a newer driver than `--driver`.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let Some(driver) = &diagnosis.target.machine.driver else {
        return Vec::new();
    };
    let has_error = |parts: &[FindingBuilder]| {
        parts
            .iter()
            .any(|part| part.severity().is_some_and(Severity::is_error))
    };
    let mut parts = of_cuda_libraries(diagnosis, driver);
    parts.extend(of_device_code(diagnosis, driver, has_error(&parts)));
    if !has_error(&parts) {
        parts.extend(driver_requirement::unmet(diagnosis.target, driver));
    }
    parts
}

/// The toolkit's own libraries tell their release by their names.
fn of_cuda_libraries(diagnosis: &Diagnosis, driver: &[u64]) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    for trace in &diagnosis.traces {
        for (_, load, step) in trace.own_loads() {
            let Some((id, object)) = load.found.map(|(id, _)| (id, &trace.objects[id])) else {
                continue;
            };
            let Some(cuda) = target.catalog.cuda_of(&paths::without_hash(object.name())) else {
                continue;
            };
            let minor = release_of(target, object)
                .filter(|_| family_of(target, object).is_some_and(|family| family.toolkit));
            let own = minor.and_then(|release| {
                Some((
                    *release.get(1)?,
                    cuda.drivers.get(*release.get(1)? as usize)?,
                ))
            });
            let (effect, message) = match own {
                _ if is_older(driver, &numbers(&cuda.driver)) => (
                    Effect::Broken,
                    format!(
                        "CUDA {} needs driver {} or newer, not {}",
                        cuda.major,
                        cuda.driver,
                        dotted(driver)
                    ),
                ),
                Some((minor, own)) if is_older(driver, &numbers(own)) => (
                    Effect::Latent,
                    format!(
                        "driver {} runs CUDA {}.{minor} but cannot compile its PTX, which takes {own}",
                        dotted(driver),
                        cuda.major
                    ),
                ),
                _ => continue,
            };
            // One driver is one cause, so it is blamed on the entry point's package.
            let part = FindingBuilder::of_step(
                step,
                effect,
                trace.package_file().unwrap_or(&object.path),
                message,
            );
            parts.extend(part.map(|part| part.at_object(trace, id).name(object.name())));
        }
    }
    parts
}

/// With `is_major_told`, there is an error for the CUDA major already.
fn of_device_code(
    diagnosis: &Diagnosis,
    driver: &[u64],
    is_major_told: bool,
) -> Vec<FindingBuilder> {
    let (target, libraries) = (diagnosis.target, Libraries::of(diagnosis.simulation));
    let is_new = |floor: &Floor| !(is_major_told && matches!(floor.reason, Reason::Cuda(_)));
    let stated: Vec<&Gpu> = target
        .machine
        .gpus
        .iter()
        .filter(|gpu| matches!(gpu.arch, GpuArch::Nvidia(_)))
        .collect();
    let mut found: Vec<(&Library, Floor, Need, Option<&Gpu>)> = Vec::new();
    for gpu in stated {
        let beyond = beyond(&libraries, gpu, &driver_with(Some(gpu), driver));
        found.extend(beyond.into_iter().map(|(library, floor, need)| {
            let gpu = matches!(floor.reason, Reason::Ptx(_)).then_some(gpu);
            (library, floor, need, gpu)
        }));
    }
    if target.machine.gpus.is_empty() {
        found.extend(
            on_every_gpu(target, &libraries, driver)
                .into_iter()
                .map(|(library, floor, need)| (library, floor, need, None)),
        );
    }
    let mut causes = std::collections::BTreeMap::<String, Vec<(&Library, FindingBuilder)>>::new();
    for (library, floor, need, gpu) in found.into_iter().filter(|(_, floor, ..)| is_new(floor)) {
        let (cause, part) = finding(target, library, (&floor, driver), need, gpu);
        let parts = causes.entry(cause).or_default();
        parts.extend(
            (!parts.iter().any(|(known, _)| std::ptr::eq(*known, library)))
                .then_some((library, part)),
        );
    }
    causes
        .into_values()
        .flat_map(device_code::one_for_each_cause)
        .collect()
}

/// The libraries whose code for this GPU the driver does not load.
fn beyond<'l, 'a>(
    libraries: &'l Libraries<'a>,
    gpu: &Gpu,
    driver: &[u64],
) -> Vec<(&'l Library<'a>, Floor, Need)> {
    let unmet = |fit: &Fit, at: usize| {
        fit.floors[at]
            .clone()
            .filter(|floor| fit.code != GpuCode::None && is_older(driver, &floor.driver))
    };
    let failing = libraries
        .failing(gpu, |fit| unmet(fit, 1).is_some())
        .into_iter();
    let weigh = |(library, fit, need)| match unmet(&fit, 0) {
        Some(floor) => Some((library, floor, need)),
        None => Some((library, unmet(&fit, 1)?, Need::Partial)),
    };
    failing.filter_map(weigh).collect()
}

/// Where no GPU is stated: the least that holds on each GPU that a library has code for.
fn on_every_gpu<'l, 'a>(
    target: &Target,
    libraries: &'l Libraries<'a>,
    driver: &[u64],
) -> Vec<(&'l Library<'a>, Floor, Need)> {
    let gpus = target
        .catalog
        .gpus
        .iter()
        .filter(|gpu| matches!(gpu.arch, GpuArch::Nvidia(_)));
    let each: Vec<_> = gpus
        .map(|gpu| (gpu, beyond(libraries, gpu, driver)))
        .collect();
    let least = |library: &'l Library<'a>| {
        let served = each
            .iter()
            .filter(|(gpu, _)| libraries.fit(library, gpu).code != GpuCode::None);
        let found =
            served.map(|(_, beyond)| beyond.iter().find(|(own, ..)| std::ptr::eq(*own, library)));
        found
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .min_by_key(|(_, floor, need)| (*need, floor))
            .cloned()
    };
    libraries.all().filter_map(least).collect()
}

/// The cause in a word, and the finding.
fn finding(
    target: &Target,
    library: &Library,
    (floor, driver): (&Floor, &[u64]),
    need: Need,
    gpu: Option<&Gpu>,
) -> (String, FindingBuilder) {
    let (cause, why, then, advice) = match floor.reason {
        Reason::Cuda(major) => (
            format!("cuda{major}"),
            format!("is built with CUDA {major}"),
            "CUDA driver version is insufficient for CUDA runtime version",
            Some(format!("use a build for CUDA {}", major.saturating_sub(1))),
        ),
        Reason::Zstd => (
            "zstd".to_owned(),
            "has device code compressed with zstd".to_owned(),
            "device kernel image is invalid",
            Some("build it with nvcc --compress-mode=speed, which uses LZ4".to_owned()),
        ),
        Reason::Ptx([major, minor]) => (
            gpu.map_or_else(|| "ptx".to_owned(), |gpu| format!("ptx for {}", gpu.arch)),
            format!(
                "has only PTX {major}.{minor}{}",
                gpu.map(|gpu| format!(" for {gpu}")).unwrap_or_default()
            ),
            "the provided PTX was compiled with an unsupported toolchain",
            gpu.map(|gpu| device_code::how_to_add(target, library, gpu)),
        ),
    };
    let message = format!(
        "{} {why}, which needs driver {} or newer, not {}",
        library.name(),
        floor.text,
        dotted(driver)
    );
    let part = device_code::finding(library, KernelShortfall::All, need, message)
        .detail("then", then.to_owned());
    (
        cause.clone(),
        part.name(&cause)
            .split_by(&cause)
            .advise(advice.filter(|_| library.usage.is_none())),
    )
}
