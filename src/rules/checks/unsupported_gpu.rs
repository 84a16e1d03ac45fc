//! Libraries that have no code for a GPU of `--gpu`, or only some, or only code that must be compiled first.

use crate::catalog::Gpu;
use crate::diagnose::Diagnosis;
use crate::diagnose::gpu::{Libraries, Library};
use crate::finding::GpuCode;
use crate::gpu::Vendor;
use crate::judge::KernelShortfall;
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::rules::device_code::{self, LibraryFinding};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    if target.machine.gpus.is_empty() {
        return Vec::new();
    }
    let libraries = Libraries::of(diagnosis.simulation);
    let mut parts = Vec::new();
    for gpu in target.machine.gpus.iter() {
        let check = GpuCheck {
            target,
            libraries: &libraries,
            gpu,
        };
        let mut findings = check.without_any_code();
        findings.extend(check.without_some_kernels());
        // A slow start is not worth a word where kernels do not run at all.
        if findings.is_empty() {
            findings = check.compiled_on_first_use();
        }
        parts.extend(device_code::one_for_each_cause(findings));
    }
    parts
}

struct GpuCheck<'a> {
    target: &'a Target,
    libraries: &'a Libraries<'a>,
    gpu: &'a Gpu,
}

impl<'a> GpuCheck<'a> {
    fn without_any_code(&self) -> Vec<LibraryFinding<'a>> {
        let gpu = self.gpu;
        let mut findings = Vec::new();
        for (library, fit, need) in self.libraries.failing(gpu, |fit| fit.code == GpuCode::None) {
            let shortfall = if fit.is_doubtful {
                KernelShortfall::Disputed
            } else {
                KernelShortfall::All
            };
            let consequence = if fit.is_doubtful {
                "with this CUDA, reports differ on whether code for other GPUs of its major loads"
            } else if library.is_for(gpu.arch.vendor()) {
                self.launch_error()
            } else {
                "it finds no GPU"
            };
            let message = format!("{} has no code for {gpu}", library.name());
            let part = device_code::finding(library, shortfall, need, message);
            findings.push(self.complete(library, part, consequence));
        }
        findings
    }

    fn without_some_kernels(&self) -> Vec<LibraryFinding<'a>> {
        let gpu = self.gpu;
        let consequence = format!("if one of those is launched: {}", self.launch_error());
        let mut findings = Vec::new();
        for (library, fit, need) in self
            .libraries
            .failing(gpu, |fit| fit.code != GpuCode::None && fit.lacking > 0)
        {
            let message = format!(
                "{} has no code for {gpu} in {} of its {} sets of kernels",
                library.name(),
                fit.lacking,
                fit.total
            );
            let part = device_code::finding(library, KernelShortfall::Some, need, message);
            findings.push(self.complete(library, part, &consequence));
        }
        findings
    }

    fn compiled_on_first_use(&self) -> Vec<LibraryFinding<'a>> {
        let gpu = self.gpu;
        let portable_code = match gpu.arch.vendor() {
            Vendor::Nvidia => "PTX",
            Vendor::Amd => "SPIR-V",
        };
        let consequence =
            "the kernels are compiled when they are first used, which can take minutes";
        let mut findings = Vec::new();
        for (library, fit, need) in self.libraries.failing(gpu, |fit| fit.code == GpuCode::Jit) {
            let mut message = format!("{} has only {portable_code} for {gpu}", library.name());
            if (1..fit.total).contains(&fit.compiled) {
                message = format!(
                    "{message} in {} of its {} sets of kernels",
                    fit.compiled, fit.total
                );
            }
            let part = device_code::finding(library, KernelShortfall::CompiledLate, need, message);
            findings.push(self.complete(library, part, consequence));
        }
        findings
    }

    /// What the vendor's runtime says when a kernel has no code for the GPU.
    fn launch_error(&self) -> &'static str {
        match self.gpu.arch.vendor() {
            Vendor::Nvidia => "no kernel image is available for execution on the device",
            Vendor::Amd => "hipErrorNoBinaryForGpu, or invalid device function",
        }
    }

    fn complete(
        &self,
        library: &'a Library<'a>,
        part: FindingBuilder,
        consequence: &str,
    ) -> LibraryFinding<'a> {
        let arch = self.gpu.arch.to_string();
        let part = part
            .detail("then", consequence.to_owned())
            .name(&arch)
            .split_by(&arch)
            .advise(device_code::how_to_add(self.target, library, self.gpu));
        LibraryFinding { library, part }
    }
}
