//! A bundled `ptxas` whose output the driver cannot load: machine code needs a driver of its own CUDA major.

use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::catalog::{Assembler, CudaRelease, Gpu, GpuArch};
use crate::diagnose::Diagnosis;
use crate::diagnose::gpu::{driver_with, is_older};
use crate::gpu::Vendor;
use crate::rules::FindingBuilder;
use crate::rules::stacks::{self, LoadedStack};

/// The assembler that a stack runs for one GPU.
struct Chosen<'a> {
    assembler: &'a Assembler,
    path: String,
    release: Vec<u64>,
    cuda: &'a CudaRelease,
}

pub fn check(diagnosis: &Diagnosis, driver: &[u64]) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for loaded in stacks::loaded(diagnosis, |stack| !stack.assemblers.is_empty()) {
        let too_new = if diagnosis.target.machine.gpus.is_empty() {
            Vec::from_iter(on_every_gpu(&loaded, driver))
        } else {
            on_stated_gpus(&loaded, driver)
        };
        for chosen in too_new {
            parts.push(finding(&loaded, &chosen, driver));
        }
    }
    parts
}

fn on_stated_gpus<'a>(loaded: &LoadedStack<'a>, driver: &[u64]) -> Vec<Chosen<'a>> {
    let mut too_new: Vec<Chosen> = Vec::new();
    for gpu in loaded.target.machine.gpus.iter() {
        if let Some(chosen) = choose(loaded, gpu)
            && chosen.is_too_new_for(&driver_with(Some(gpu), driver))
            && !too_new.iter().any(|known| known.path == chosen.path)
        {
            too_new.push(chosen);
        }
    }
    too_new
}

/// Where no GPU is stated, the stack fails only if even its oldest assembler is too new.
fn on_every_gpu<'a>(loaded: &LoadedStack<'a>, driver: &[u64]) -> Option<Chosen<'a>> {
    let gpus = loaded.target.catalog.gpus.iter();
    let nvidia = gpus.filter(|gpu| gpu.arch.vendor() == Vendor::Nvidia);
    let all: Option<Vec<Chosen>> = nvidia.map(|gpu| choose(loaded, gpu)).collect();
    let oldest = all?.into_iter().min_by_key(|chosen| chosen.cuda.major)?;
    oldest.is_too_new_for(driver).then_some(oldest)
}

impl Chosen<'_> {
    fn is_too_new_for(&self, driver: &[u64]) -> bool {
        is_older(driver, &numbers(&self.cuda.driver))
    }
}

/// The first that serves the GPU and is there. `None` also where that one does not tell its release.
fn choose<'a>(loaded: &LoadedStack<'a>, gpu: &Gpu) -> Option<Chosen<'a>> {
    let target = loaded.target;
    for assembler in &loaded.stack.assemblers {
        if !is_used_for(loaded, assembler, gpu) {
            continue;
        }
        let mut places = loaded.expand_all(&assembler.paths, None).into_iter();
        let Some(path) = places.find_map(|place| target.tree.real_path(&target.absolute(&place)))
        else {
            continue;
        };
        let marks = &target.tree.file(&path)?.elf()?.marks;
        let release = marks.iter().find_map(|mark| release_in(mark, assembler))?;
        let cuda = target.catalog.cuda(*release.first()?)?;
        return Some(Chosen {
            assembler,
            path,
            release,
            cuda,
        });
    }
    None
}

fn is_used_for(loaded: &LoadedStack, assembler: &Assembler, gpu: &Gpu) -> bool {
    let GpuArch::Nvidia(capability) = gpu.arch else {
        return false;
    };
    if capability.0 < assembler.from_gpu {
        return false;
    }
    let Some(since) = &assembler.since else {
        return true;
    };
    let package = loaded.target.owner(&loaded.object.path);
    package.is_some_and(|package| numbers(&package.version) >= numbers(since))
}

/// `None` for the format string of the same line, which has `%d` in the place of the numbers.
fn release_in(mark: &str, assembler: &Assembler) -> Option<Vec<u64>> {
    let (release, _) = mark.strip_prefix(&assembler.string)?.split_once(',')?;
    release
        .split('.')
        .map(|number| number.parse().ok())
        .collect()
}

fn finding(loaded: &LoadedStack, chosen: &Chosen, driver: &[u64]) -> FindingBuilder {
    let name = paths::file_name(&chosen.path);
    let stack = &loaded.stack.name;
    let message = format!(
        "{stack}'s {name} is of CUDA {}, whose code needs driver {} or newer, not {}",
        dotted(&chosen.release),
        chosen.cuda.driver,
        dotted(driver)
    );
    let aborts = false;
    FindingBuilder::new(loaded.facts(aborts), &loaded.object.path, message)
        .at_object(loaded.trace, loaded.id)
        .name(name)
        .split_by(name)
        .detail("found", loaded.target.show(&chosen.path))
        .detail(
            "then",
            "at its first kernel: device kernel image is invalid".to_owned(),
        )
        .advise(chosen.assembler.fix.clone())
}
