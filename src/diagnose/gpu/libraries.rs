//! The files with device code that the processes load, and how far each is needed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::fit::Fit;
use crate::base::paths;
use crate::catalog::{Gpu, KernelUse};
use crate::finding::GpuCode;
use crate::gap::{Gap, GapKind, Subject};
use crate::gpu::{CodeImage, DeviceCode, Embedding, Vendor};
use crate::loader::{Object, ObjectId};
use crate::model::Target;
use crate::simulate::{Guard, Reliance, Simulation, Trace, cuda_of};

/// A library or a program, in the process that relies on it most.
pub struct Library<'a> {
    pub trace: &'a Arc<Trace>,
    pub id: ObjectId,
    pub object: &'a Object,
    pub code: &'a DeviceCode,
    /// The oldest CUDA release that can have built it; empty where nothing tells.
    pub toolkit: Vec<u64>,
    pub usage: Option<KernelUse>,
    reliance: Reliance,
}

/// What follows from a library's failing on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Its package has other libraries that work there, which some uses do not go beyond.
    Partial,
    /// A process cannot do without it, or its package has nothing else.
    Full,
}

pub struct Libraries<'a> {
    target: &'a Target,
    /// By package or, without one, by folder.
    packages: Vec<Vec<Library<'a>>>,
    /// The files whose device code could not all be read. They are judged no further.
    unread: Vec<Gap>,
}

/// A file with device code, in one of the processes that load it.
#[derive(Clone, Copy)]
struct Witness<'a> {
    trace: &'a Arc<Trace>,
    id: ObjectId,
    code: &'a DeviceCode,
    reliance: Reliance,
}

impl Witness<'_> {
    /// The best relies on the file most, and takes the shortest way there.
    fn worth(&self) -> (Reliance, Reverse<usize>) {
        (self.reliance, Reverse(self.trace.sources.len()))
    }
}

/// For each file with device code that a process answers for.
fn best_witnesses<'a>(target: &Target, traces: &'a [Arc<Trace>]) -> BTreeMap<&'a str, Witness<'a>> {
    let mut witnesses = BTreeMap::new();
    for trace in traces {
        for (id, object) in trace.objects.iter_enumerated() {
            let Some(code) = object.elf.device_code.as_deref() else {
                continue;
            };
            let Some(reliance) = reliance_on(target, trace, object) else {
                continue;
            };
            let witness = Witness {
                trace,
                id,
                code,
                reliance,
            };
            let known = witnesses.entry(&*object.path).or_insert(witness);
            if witness.worth() > known.worth() {
                *known = witness;
            }
        }
    }
    witnesses
}

fn reliance_on(target: &Target, trace: &Trace, object: &Object) -> Option<Reliance> {
    let step = match object.load {
        Some(load) => trace.step_of(load)?,
        None => trace.steps.first()?,
    };
    if !step.counts() {
        return None;
    }
    // Toolkits come with demos and profilers that nobody starts.
    let is_unused_program = trace.entry.imports.is_empty()
        && step.open.is_none()
        && !trace
            .package_file()
            .is_some_and(|program| target.programs().is_command(program));
    if is_unused_program || step.context.protection() != Guard::None {
        return Some(step.context.reliance().min(Reliance::Partial));
    }
    Some(step.context.reliance())
}

/// The oldest CUDA release that can have built the file, by its code and by the libraries that it links.
fn oldest_toolkit(target: &Target, object: &Object, code: &DeviceCode) -> Vec<u64> {
    let by_code = code
        .images()
        .filter_map(|image| target.catalog.device_code.toolkit_of(image));
    let by_links = cuda_of(target, object).map(|cuda| vec![cuda.major]);
    by_code.chain(by_links).max().unwrap_or_default()
}

fn by_package<'a>(target: &Target, libraries: Vec<Library<'a>>) -> Vec<Vec<Library<'a>>> {
    let mut packages = BTreeMap::<&str, Vec<Library>>::new();
    for library in libraries {
        let path = &library.object.path;
        let package = target
            .owner(path)
            .map_or(paths::parent(path), |package| &package.name);
        packages.entry(package).or_default().push(library);
    }
    packages.into_values().collect()
}

impl<'a> Libraries<'a> {
    /// A library's siblings bear on it, so even a what-if asks this of all processes.
    pub fn of(simulation: &'a Simulation) -> Self {
        Self::new(simulation.target(), &simulation.traces)
    }

    pub fn new(target: &'a Target, traces: &'a [Arc<Trace>]) -> Self {
        let mut libraries = Vec::new();
        let mut unread = Vec::new();
        for (
            path,
            Witness {
                trace,
                id,
                code,
                reliance,
            },
        ) in best_witnesses(target, traces)
        {
            let object = &trace.objects[id];
            let usage = target
                .catalog
                .kernel_use(&paths::without_hash(object.name()));
            if usage == Some(KernelUse::Never) || reliance == Reliance::Incidental {
                continue;
            }
            if let Some(why) = &code.unread {
                unread.push(Gap::new(
                    GapKind::DeviceCodeUnread {
                        why: why.to_string(),
                    },
                    Subject::file(path),
                ));
                continue;
            }
            let toolkit = oldest_toolkit(target, object, code);
            libraries.push(Library {
                trace,
                id,
                object,
                code,
                toolkit,
                usage,
                reliance,
            });
        }
        unread.sort();
        // A library for a feature is judged only where it is all that there is.
        if !libraries.iter().all(Library::is_for_feature) {
            libraries.retain(|library| !library.is_for_feature());
        }
        Self {
            target,
            packages: by_package(target, libraries),
            unread,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Library<'a>> {
        self.packages.iter().flatten()
    }

    pub fn fit(&self, library: &Library, gpu: &Gpu) -> Fit {
        Fit::new(
            &self.target.catalog,
            library.code,
            gpu,
            &library.toolkit,
            library.usage.is_some(),
        )
    }

    /// For each package, the libraries that have a say on this GPU, with how they fit it.
    pub fn fits(&self, gpu: &Gpu) -> Vec<Vec<(&Library<'a>, Fit)>> {
        let vendor = gpu.arch.vendor();
        let target_serves_vendor = self.all().any(|library| library.is_for(vendor));
        let mut packages = Vec::new();
        for package in &self.packages {
            let package_serves_vendor = package.iter().any(|library| library.is_for(vendor));
            let mut fits = Vec::new();
            for library in package {
                // Beside a back end for this vendor, that for the other is not used; nor is what nothing loads.
                let has_stand_in = package_serves_vendor
                    || (target_serves_vendor && library.trace.entry.is_hosted());
                if library.is_for(vendor) || !has_stand_in {
                    fits.push((library, self.fit(library, gpu)));
                }
            }
            if !fits.is_empty() {
                packages.push(fits);
            }
        }
        packages
    }

    /// The libraries that `fails` holds for, but for those that their package does without.
    pub fn failing(
        &self,
        gpu: &Gpu,
        fails: impl Fn(&Fit) -> bool,
    ) -> Vec<(&Library<'a>, Fit, Need)> {
        let mut failing = Vec::new();
        for package in self.fits(gpu) {
            let working = package
                .iter()
                .filter(|(_, fit)| fit.code != GpuCode::None && !fails(fit));
            let working: Vec<&Library> = working.map(|(library, _)| *library).collect();
            for (library, fit) in package {
                if fails(&fit)
                    && let Some(need) = library.need_beside(&working)
                {
                    failing.push((library, fit, need));
                }
            }
        }
        failing
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.unread.clone()
    }
}

impl Library<'_> {
    pub fn name(&self) -> &str {
        paths::file_name(&self.object.path)
    }

    pub fn is_for(&self, vendor: Vendor) -> bool {
        self.code.is_for(vendor)
    }

    /// Whether a process cannot do its work without it.
    pub fn is_required(&self) -> bool {
        self.reliance == Reliance::Full && !self.is_specialised()
    }

    /// Whether it is made for single GPUs, so that its package calls it only on those.
    fn is_specialised(&self) -> bool {
        let is_by_hand = self
            .code
            .units
            .iter()
            .all(|unit| unit.placement == Embedding::Data);
        self.code.images().all(CodeImage::is_specific) || (is_by_hand && self.usage.is_none())
    }

    fn is_for_feature(&self) -> bool {
        self.usage == Some(KernelUse::Feature)
    }

    /// `working` are the libraries of its package that do run on the GPU. `None` where they make up for it.
    fn need_beside(&self, working: &[&Library]) -> Option<Need> {
        if self.is_required() || working.is_empty() {
            return Some(Need::Full);
        }
        if self.is_specialised() || working.iter().any(|other| self.is_alternative_to(other)) {
            return None;
        }
        Some(Need::Partial)
    }

    /// Whether the package loads just one of the two: most of what they export is the same.
    fn is_alternative_to(&self, other: &Library) -> bool {
        let first = &self.object.elf.symbols;
        let second = &other.object.elf.symbols;
        let most_exports = first.clashes_with(first).max(second.clashes_with(second));
        first.clashes_with(second) * 2 > most_exports
    }
}
