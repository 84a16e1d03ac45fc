//! The table of what a target has code for, and of what it needs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::fit::{Fit, Floor, FloorReason};
use super::libraries::{Libraries, Library};
use crate::base::paths;
use crate::base::text::numbers;
use crate::catalog::{Gpu, GpuArch};
use crate::diagnose::cpu_floor::cpu_floor;
use crate::diagnose::{Cause, Diagnosis};
use crate::elf::{Arch, Libc};
use crate::finding::{GpuCode, GpuSupport, Support};
use crate::gap::{Gap, GapKind, Subject};
use crate::gpu::{CodeImage, Processor};
use crate::model::{Target, TargetKind};
use crate::python::Version;
use crate::simulate::Reliance;

/// A driver that a file asks for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Demand {
    floor: Floor,
    /// As the user knows it.
    file: String,
}

pub fn support(diagnosis: &Diagnosis) -> Support {
    let target = diagnosis.target;
    let libraries = Libraries::of(diagnosis.simulation);
    let mut gaps = libraries.gaps();
    for gap in &mut gaps {
        gap.subject.path = gap.subject.path.as_deref().map(|path| target.show(path));
    }
    gaps.extend(not_given(diagnosis));
    Support {
        target: target.provenance.label.clone(),
        gpus: rows(diagnosis, &libraries),
        cpus: Vec::from_iter(cpu_floor(diagnosis)),
        glibc: glibc(diagnosis),
        pythons: pythons(target),
        gaps,
    }
}

fn rows(diagnosis: &Diagnosis, libraries: &Libraries) -> Vec<GpuSupport> {
    if libraries.all().next().is_none() {
        return Vec::new();
    }
    let target = diagnosis.target;
    let runtime = runtime_demand(diagnosis);
    let rows = candidates(target, libraries)
        .into_iter()
        .map(|gpu| row(target, libraries, runtime.as_ref(), &gpu));
    worth_listing(target, libraries, rows.collect())
}

/// The GPUs of the catalog, and any other that the user or the code names.
fn candidates(target: &Target, libraries: &Libraries) -> Vec<Gpu> {
    let known = target.catalog.gpus.iter().chain(&*target.machine.gpus);
    let mut archs: Vec<GpuArch> = known.map(|gpu| gpu.arch.clone()).collect();
    for image in libraries.all().flat_map(|library| library.code.images()) {
        match image {
            CodeImage::Sass { capability, .. } => archs.push(GpuArch::Nvidia(*capability)),
            CodeImage::Amd(Processor { name, .. }) => archs.extend(GpuArch::try_from(name.clone())),
            CodeImage::Ptx { .. } | CodeImage::SpirV => {}
        }
    }
    archs.sort_by_cached_key(GpuArch::rank);
    archs.dedup();
    let gpus = archs.into_iter().map(|arch| target.catalog.gpu(arch));
    gpus.filter(|gpu| !gpu.integrated || target.arch == Arch::AARCH64)
        .collect()
}

/// Leaves out a vendor that the target is not meant for, and the GPUs without a name that it has no code for.
fn worth_listing(
    target: &Target,
    libraries: &Libraries,
    mut rows: Vec<GpuSupport>,
) -> Vec<GpuSupport> {
    let served = rows.iter().filter(|row| row.code != GpuCode::None);
    let mut vendors: BTreeSet<_> = served.map(|row| row.arch.vendor()).collect();
    if vendors.is_empty() {
        vendors.extend(
            libraries
                .all()
                .flat_map(|library| library.code.images())
                .map(CodeImage::vendor),
        );
    }
    rows.retain(|row| {
        let is_of_interest = row.code == GpuCode::Native || !row.names.is_empty();
        let is_asked_for = target
            .machine
            .gpus
            .iter()
            .any(|asked| asked.arch == row.arch);
        is_asked_for || (is_of_interest && vendors.contains(&row.arch.vendor()))
    });
    rows
}

fn row(target: &Target, libraries: &Libraries, runtime: Option<&Demand>, gpu: &Gpu) -> GpuSupport {
    let deciding = deciding_libraries(libraries, gpu);
    let code = deciding
        .iter()
        .map(|(_, fit)| fit.code)
        .min()
        .unwrap_or(GpuCode::None);
    let mut limited_by = Vec::new();
    let mut demands = Vec::new();
    for (library, fit) in deciding {
        let file = target.show(&library.object.path);
        if fit.code == code && code != GpuCode::Native {
            limited_by.push(file.clone());
        }
        demands.extend(fit.floor_for_all.map(|floor| Demand { floor, file }));
    }
    demands.extend(runtime.cloned());
    let mut row = GpuSupport {
        arch: gpu.arch.clone(),
        names: gpu.names.clone(),
        code,
        driver: None,
        limited_by,
    };
    if code != GpuCode::None && matches!(gpu.arch, GpuArch::Nvidia(_)) {
        set_driver(&mut row, gpu, demands);
    }
    row
}

/// The libraries that are required, with the user's own before those that they stand on. Where a package requires
/// none of its libraries, the one that fits best speaks for it.
fn deciding_libraries<'l, 'a>(
    libraries: &'l Libraries<'a>,
    gpu: &Gpu,
) -> Vec<(&'l Library<'a>, Fit)> {
    let mut deciding = Vec::new();
    for package in libraries.fits(gpu) {
        if package.iter().any(|(library, _)| library.is_required()) {
            deciding.extend(
                package
                    .into_iter()
                    .filter(|(library, _)| library.is_required()),
            );
        } else {
            deciding.extend(
                package
                    .into_iter()
                    .max_by_key(|(_, fit)| (fit.code, Reverse(fit.floor_for_all.clone()))),
            );
        }
    }
    deciding.sort_by_key(|(library, _)| {
        (
            library.usage.is_some(),
            Reverse(library.object.file().map(|file| file.size)),
        )
    });
    deciding
}

/// The highest demand sets the driver, and its file leads the row, unless the GPU itself needs a newer one.
fn set_driver(row: &mut GpuSupport, gpu: &Gpu, demands: Vec<Demand>) {
    let highest = demands
        .into_iter()
        .min_by_key(|demand| Reverse(demand.floor.driver.clone()));
    match highest {
        Some(demand)
            if gpu
                .driver
                .as_deref()
                .is_none_or(|first| numbers(first) <= demand.floor.driver) =>
        {
            row.limited_by.retain(|file| *file != demand.file);
            row.limited_by.insert(0, demand.file);
            row.driver = Some(demand.floor.text);
        }
        _ => row.driver.clone_from(&gpu.driver),
    }
}

/// What the CUDA libraries ask for by their names alone, with or without device code.
fn runtime_demand(diagnosis: &Diagnosis) -> Option<Demand> {
    let target = diagnosis.target;
    let mut highest = None;
    for trace in &diagnosis.traces {
        for (_, load, step) in trace.own_loads() {
            if step.context.reliance() == Reliance::Full
                && let Some((id, _)) = load.found
                && let Some(cuda) = target
                    .catalog
                    .cuda_of(&paths::without_hash(trace.objects[id].name()))
            {
                highest = highest.max(Some((
                    Floor::new(&cuda.driver, FloorReason::Cuda(cuda.major)),
                    &trace.objects[id].path,
                )));
            }
        }
    }
    highest.map(|(floor, path)| Demand {
        floor,
        file: target.show(path),
    })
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
        // Another Python would get other builds of what was fetched for this one.
        .filter(|wheel| wheel.reviewed || !wheel.is_fetched)
        .map(|wheel| BTreeSet::from_iter(wheel.admitted_pythons()));
    let versions = match target.kind {
        TargetKind::Wheels => admitted
            .reduce(|all, next| &all & &next)
            .unwrap_or_default(),
        _ => target.pythons.iter().map(|python| python.version).collect(),
    };
    versions.into_iter().collect()
}
