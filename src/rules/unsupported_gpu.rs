use super::{FindingBuilder, device_code};
use crate::catalog::Gpu;
use crate::diagnose::Diagnosis;
use crate::diagnose::gpu::{Fit, Libraries, Library};
use crate::finding::GpuCode;
use crate::gpu::Vendor;
use crate::judge::KernelShortfall;
use crate::model::Target;

/// Libraries that have no code for a GPU of `--gpu`, or only some, or only PTX.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    if target.machine.gpus.is_empty() {
        return Vec::new();
    }
    let libraries = Libraries::of(diagnosis.simulation);
    target
        .machine
        .gpus
        .iter()
        .flat_map(|gpu| on_one(target, &libraries, gpu))
        .collect()
}

fn on_one<'a>(target: &Target, libraries: &'a Libraries, gpu: &Gpu) -> Vec<FindingBuilder> {
    let finding = |library: &'a Library, shortfall, need, message: String, then: &str| {
        let part =
            device_code::finding(library, shortfall, need, message).detail("then", then.to_owned());
        let arch = gpu.arch.to_string();
        (
            library,
            part.name(&arch)
                .split_by(&arch)
                .advise(device_code::how_to_add(target, library, gpu)),
        )
    };
    let (symptom, portable) = match gpu.arch.vendor() {
        Vendor::Nvidia => (
            "no kernel image is available for execution on the device",
            "PTX",
        ),
        Vendor::Amd => (
            "hipErrorNoBinaryForGpu, or invalid device function",
            "SPIR-V",
        ),
    };
    let mut lacking = Vec::new();
    for (library, fit, need) in libraries.failing(gpu, |fit| fit.code == GpuCode::None) {
        let message = format!("{} has no code for {gpu}", library.name());
        lacking.push(match () {
            () if fit.is_doubtful => finding(
                library,
                KernelShortfall::Disputed,
                need,
                message,
                "with this CUDA, reports differ on whether code for other GPUs of its major loads",
            ),
            () if library.is_for(gpu.arch.vendor()) => {
                finding(library, KernelShortfall::All, need, message, symptom)
            }
            () => finding(
                library,
                KernelShortfall::All,
                need,
                message,
                "it finds no GPU",
            ),
        });
    }
    let has_gaps = |fit: &Fit| fit.code != GpuCode::None && fit.lacking > 0;
    for (library, fit, need) in libraries.failing(gpu, has_gaps) {
        let message = format!(
            "{} has no code for {gpu} in {} of its {} sets of kernels",
            library.name(),
            fit.lacking,
            fit.total
        );
        lacking.push(finding(
            library,
            KernelShortfall::Some,
            need,
            message,
            &format!("if one of those is launched: {symptom}"),
        ));
    }
    if !lacking.is_empty() {
        return device_code::one_for_each_cause(lacking);
    }
    let compiled = libraries
        .failing(gpu, |fit| fit.code == GpuCode::Jit)
        .into_iter()
        .map(|(library, fit, need)| {
            let part = if (1..fit.total).contains(&fit.compiled) {
                format!(" in {} of its {} sets of kernels", fit.compiled, fit.total)
            } else {
                String::new()
            };
            let message = format!("{} has only {portable} for {gpu}{part}", library.name());
            finding(
                library,
                KernelShortfall::CompiledLate,
                need,
                message,
                "the kernels are compiled when they are first used, which can take minutes",
            )
        });
    device_code::one_for_each_cause(compiled.collect())
}
