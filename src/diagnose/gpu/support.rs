//! The table of what a target has code for, and of what it needs.

use std::collections::BTreeSet;

use super::fit::{Fit, Floor, Reason};
use super::libraries::{Libraries, Library};
use crate::base::paths;
use crate::base::text::numbers;
use crate::catalog::{Gpu, GpuArch};
use crate::diagnose::{Cause, Diagnosis};
use crate::elf::{Arch, Libc};
use crate::finding::{GpuCode, GpuSupport, Support};
use crate::gap::{Gap, GapKind, Subject};
use crate::gpu::{CodeImage, Processor};
use crate::model::{Target, TargetKind};
use crate::python::Version;
use crate::simulate::Reliance;

pub fn support(diagnosis: &Diagnosis) -> Support {
    let (target, libraries) = (diagnosis.target, Libraries::of(diagnosis.simulation));
    let mut gpus = Vec::new();
    if libraries.all().next().is_some() {
        let runtime = runtime_floor(diagnosis);
        gpus.extend(
            candidates(target, &libraries)
                .iter()
                .map(|gpu| row(target, &libraries, runtime.as_ref(), gpu)),
        );
        gpus = worth_listing(target, &libraries, gpus);
    }
    let mut gaps = libraries.gaps();
    for gap in &mut gaps {
        gap.subject.path = gap.subject.path.as_deref().map(|path| target.show(path));
    }
    gaps.extend(not_given(diagnosis));
    Support {
        target: target.provenance.label.clone(),
        gpus,
        glibc: glibc(diagnosis),
        pythons: pythons(target),
        gaps,
    }
}

/// The GPUs of the catalog, and any other that the user or the code names.
fn candidates(target: &Target, libraries: &Libraries) -> Vec<Gpu> {
    let held = libraries
        .all()
        .flat_map(|library| library.code.images())
        .filter_map(|image| match image {
            CodeImage::Sass { capability, .. } => Some(GpuArch::Nvidia(*capability)),
            CodeImage::Amd(Processor { name, .. }) => GpuArch::try_from(name.clone()).ok(),
            _ => None,
        });
    let known = target
        .catalog
        .gpus
        .iter()
        .chain(&*target.machine.gpus)
        .map(|gpu| gpu.arch.clone());
    let mut all: Vec<GpuArch> = known.chain(held).collect();
    all.sort_by_cached_key(GpuArch::rank);
    all.dedup();
    let gpus = all.into_iter().map(|arch| target.catalog.gpu(arch));
    gpus.filter(|gpu| !gpu.integrated || target.arch == Arch::AARCH64)
        .collect()
}

/// Leaves out a vendor that the target is not meant for, and the GPUs without a name that it has no code for.
fn worth_listing(
    target: &Target,
    libraries: &Libraries,
    mut rows: Vec<GpuSupport>,
) -> Vec<GpuSupport> {
    let mut vendors: BTreeSet<_> = rows
        .iter()
        .filter(|row| row.code != GpuCode::None)
        .map(|row| row.arch.vendor())
        .collect();
    if vendors.is_empty() {
        vendors.extend(
            libraries
                .all()
                .flat_map(|library| library.code.images())
                .map(CodeImage::vendor),
        );
    }
    rows.retain(|row| {
        let is_of_interest = vendors.contains(&row.arch.vendor())
            && (row.code == GpuCode::Native || !row.names.is_empty());
        is_of_interest
            || target
                .machine
                .gpus
                .iter()
                .any(|asked| asked.arch == row.arch)
    });
    rows
}

fn row(
    target: &Target,
    libraries: &Libraries,
    runtime: Option<&(Floor, String)>,
    gpu: &Gpu,
) -> GpuSupport {
    let mut deciding: Vec<(&Library, Fit)> = Vec::new();
    for package in libraries.fits(gpu) {
        // Where a package requires none of its libraries, the one that fits best speaks for it.
        let best = package
            .iter()
            .max_by_key(|(_, fit)| (fit.code, std::cmp::Reverse(&fit.floors[1])))
            .cloned();
        let required: Vec<_> = package
            .into_iter()
            .filter(|(library, _)| library.is_required())
            .collect();
        deciding.extend(if required.is_empty() {
            best.into_iter().collect()
        } else {
            required
        });
    }
    // The user's own libraries are named before those that they stand on.
    deciding.sort_by_key(|(library, _)| {
        (
            library.usage.is_some(),
            std::cmp::Reverse(library.object.file().map(|file| file.size)),
        )
    });
    let code = deciding
        .iter()
        .map(|(_, fit)| fit.code)
        .min()
        .unwrap_or(GpuCode::None);
    let shown = |library: &Library| target.show(&library.object.path);
    let limiting = deciding
        .iter()
        .filter(|(_, fit)| fit.code == code && code != GpuCode::Native);
    let mut limited_by: Vec<String> = limiting.map(|(library, _)| shown(library)).collect();

    let mut floors: Vec<(Floor, String)> = deciding
        .iter()
        .filter_map(|(library, fit)| Some((fit.floors[1].clone()?, shown(library))))
        .collect();
    floors.extend(runtime.cloned());
    floors.sort_by(|a, b| b.0.driver.cmp(&a.0.driver));
    let is_needed = code != GpuCode::None && matches!(gpu.arch, GpuArch::Nvidia(_));
    let floor = floors.into_iter().next().filter(|_| is_needed);
    let driver = match (floor, gpu.driver.as_ref().filter(|_| is_needed)) {
        (Some((floor, file)), own) if own.is_none_or(|own| numbers(own) <= floor.driver) => {
            limited_by.retain(|other| *other != file);
            limited_by.insert(0, file);
            Some(floor.text)
        }
        (_, own) => own.cloned(),
    };
    GpuSupport {
        arch: gpu.arch.clone(),
        names: gpu.names.clone(),
        code,
        driver,
        limited_by,
    }
}

/// What the CUDA libraries ask for by their names alone, with or without device code.
fn runtime_floor(diagnosis: &Diagnosis) -> Option<(Floor, String)> {
    let target = diagnosis.target;
    let floors = diagnosis.traces.iter().flat_map(|trace| {
        let needed = trace
            .own_loads()
            .filter(|(.., step)| step.context.reliance() == Reliance::Full);
        needed.filter_map(|(_, load, _)| {
            let object = &trace.objects[load.found?.0];
            let cuda = target
                .catalog
                .cuda_of(&paths::without_hash(object.name()))?;
            Some((
                Floor::new(&cuda.driver, Reason::Cuda(cuda.major)),
                &object.path,
            ))
        })
    });
    floors.max().map(|(floor, path)| (floor, target.show(path)))
}

/// Libraries of requirements that were not given may set limits of their own.
fn not_given(diagnosis: &Diagnosis) -> Option<Gap> {
    let awaited = diagnosis
        .problems
        .iter()
        .filter_map(|problem| match problem.cause()? {
            Cause::Unsupplied { requirement } => Some(requirement),
            _ => None,
        });
    let awaited: BTreeSet<&String> = awaited.collect();
    if awaited.is_empty() {
        return None;
    }
    Some(Gap::new(
        GapKind::AwaitedLimits,
        Subject::all_named(awaited),
    ))
}

/// The newest release that a symbol asks for, or that an installer would by a wheel's tag.
fn glibc(diagnosis: &Diagnosis) -> Option<Vec<u64>> {
    let target = diagnosis.target;
    let by_tags =
        target
            .provenance
            .wheels
            .iter()
            .filter_map(|wheel| match wheel.tags.platform()?.libc? {
                (Libc::Glibc, minor) => Some(vec![2, minor]),
                (Libc::Musl, _) => None,
            });
    by_tags.chain(diagnosis.glibc_floor()).max()
}

fn pythons(target: &Target) -> Vec<Version> {
    let admitted = target
        .provenance
        .wheels
        .iter()
        .map(|wheel| BTreeSet::from_iter(wheel.admitted_pythons()));
    let versions = match target.kind {
        TargetKind::Wheels => admitted.reduce(|all, own| &all & &own).unwrap_or_default(),
        _ => target.pythons.iter().map(|python| python.version).collect(),
    };
    versions.into_iter().collect()
}
