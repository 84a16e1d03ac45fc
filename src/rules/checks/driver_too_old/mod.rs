//! What needs a newer driver than `--driver`: the CUDA libraries, device code, a bundled assembler, or the image's own conditions.

mod assemblers;
mod image_conditions;
mod kernels;

use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::diagnose::Diagnosis;
use crate::diagnose::gpu::{FloorReason, is_older};
use crate::judge::{Effect, Severity};
use crate::loader::{Object, ObjectId};
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::simulate::{Step, Trace, family_of, release_of};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let Some(driver) = &target.machine.driver else {
        return Vec::new();
    };
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        for (_, load, step) in trace.own_loads() {
            if let Some((id, _)) = load.found {
                parts.extend(of_cuda_library(target, trace, step, id, driver));
            }
        }
    }
    // An error for the CUDA major is not repeated for the device code that was built with it.
    let is_major_reported = has_error(&parts);
    parts.extend(kernels::check(diagnosis, driver, |reason| {
        is_major_reported && matches!(reason, FloorReason::Cuda(_))
    }));
    if !has_error(&parts) {
        parts.extend(assemblers::check(diagnosis, driver));
        parts.extend(image_conditions::unmet(target, driver));
    }
    parts
}

fn has_error(parts: &[FindingBuilder]) -> bool {
    parts
        .iter()
        .any(|part| part.severity().is_some_and(Severity::is_error))
}

/// The toolkit's own libraries tell their release by their names.
fn of_cuda_library(
    target: &Target,
    trace: &Trace,
    step: &Step,
    id: ObjectId,
    driver: &[u64],
) -> Option<FindingBuilder> {
    let object = &trace.objects[id];
    let cuda = target
        .catalog
        .cuda_of(&paths::without_hash(object.name()))?;
    let minor = toolkit_minor(target, object);
    let major = cuda.major;
    let stated = dotted(driver);
    // One driver is one cause, so it is blamed on the entry point's package.
    let path = trace.package_file().unwrap_or(&object.path);
    let part = if is_older(driver, &numbers(&cuda.driver)) {
        let message = format!(
            "CUDA {major} needs driver {} or newer, not {stated}",
            cuda.driver
        );
        FindingBuilder::of_step(step, Effect::Broken, path, message)?
    } else {
        let minor = minor?;
        let needed = cuda.drivers.get(minor as usize)?;
        if !is_older(driver, &numbers(needed)) {
            return None;
        }
        let message = format!(
            "driver {stated} runs CUDA {major}.{minor} but cannot compile its PTX, which takes {needed}"
        );
        FindingBuilder::of_step(step, Effect::Latent, path, message)?
    };
    Some(part.at_object(trace, id).name(object.name()))
}

/// Only some families are numbered like the toolkit.
fn toolkit_minor(target: &Target, object: &Object) -> Option<u64> {
    let release = release_of(target, object)?;
    if !family_of(target, object)?.toolkit {
        return None;
    }
    release.get(1).copied()
}
