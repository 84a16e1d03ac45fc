//! The files with device code that the processes load, and how far each is needed.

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
    /// The files whose device code could not all be read, with the reason. They are judged no further.
    unread: Vec<(&'a str, &'a str)>,
}

fn reliance_on(target: &Target, trace: &Trace, object: &Object) -> Option<Reliance> {
    let step = object
        .load
        .map_or(trace.steps.first(), |load| trace.step_of(load))
        .filter(|step| step.counts())?;
    // Toolkits come with demos and profilers that nobody starts.
    let is_idle = trace.entry.imports.is_empty()
        && step.open.is_none()
        && !trace
            .package_file()
            .is_some_and(|own| target.programs().is_command(own));
    let most = if step.context.protection() == Guard::None && !is_idle {
        Reliance::Full
    } else {
        Reliance::Partial
    };
    Some(step.context.reliance().min(most))
}

impl<'a> Libraries<'a> {
    /// A library's siblings bear on it, so even a what-if asks this of all processes.
    pub fn of(simulation: &'a Simulation) -> Self {
        Self::new(simulation.target(), &simulation.traces)
    }

    pub fn new(target: &'a Target, traces: &'a [Arc<Trace>]) -> Self {
        let (catalog, mut witnesses) = (&target.catalog, BTreeMap::new());
        for trace in traces {
            for (id, object) in trace.objects.iter_enumerated() {
                let Some(code) = object.elf.device_code.as_deref() else {
                    continue;
                };
                let Some(reliance) = reliance_on(target, trace, object) else {
                    continue;
                };
                // Of equal witnesses, the import that takes the shortest way there tells it best.
                let new = (
                    (reliance, std::cmp::Reverse(trace.sources.len())),
                    trace,
                    id,
                    code,
                );
                let known = witnesses.entry(&*object.path).or_insert(new);
                *known = if new.0 > known.0 { new } else { *known };
            }
        }
        let (mut libraries, mut unread) = (Vec::new(), Vec::new());
        for (path, ((reliance, _), trace, id, code)) in witnesses {
            let object = &trace.objects[id];
            let usage = catalog.kernel_use(&paths::without_hash(object.name()));
            if usage == Some(KernelUse::Never) || reliance == Reliance::Incidental {
                continue;
            } else if let Some(why) = &code.unread {
                unread.push((path, why.as_str()));
                continue;
            }
            let shown = code
                .images()
                .filter_map(|image| catalog.device_code.toolkit_of(image));
            let toolkit = shown
                .chain(cuda_of(target, object).map(|cuda| vec![cuda.major]))
                .max()
                .unwrap_or_default();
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
        // A library for a feature is judged where it is all that there is.
        let is_feature = |library: &Library| library.usage == Some(KernelUse::Feature);
        if !libraries.iter().all(is_feature) {
            libraries.retain(|library| !is_feature(library));
        }
        let mut packages = BTreeMap::<&str, Vec<Library>>::new();
        for library in libraries {
            let path = &library.object.path;
            packages
                .entry(
                    target
                        .owner(path)
                        .map_or(paths::parent(path), |own| &own.name),
                )
                .or_default()
                .push(library);
        }
        Self {
            target,
            packages: packages.into_values().collect(),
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
        let is_anywhere = self.all().any(|library| library.is_for(vendor));
        let fits = self.packages.iter().map(|package| {
            // Beside a back end for this vendor, that for the other is not used; nor is what only lies about.
            let has_back_end = package.iter().any(|library| library.is_for(vendor));
            let is_passed_over = |library: &Library| {
                has_back_end || (is_anywhere && library.trace.entry.is_hosted())
            };
            let judged = package
                .iter()
                .filter(|library| library.is_for(vendor) || !is_passed_over(library));
            judged
                .map(|library| (library, self.fit(library, gpu)))
                .collect::<Vec<_>>()
        });
        fits.filter(|fits| !fits.is_empty()).collect()
    }

    /// The libraries that `fails` holds for, but for those that their package does without.
    pub fn failing(
        &self,
        gpu: &Gpu,
        fails: impl Fn(&Fit) -> bool,
    ) -> Vec<(&Library<'a>, Fit, Need)> {
        let mut failing = Vec::new();
        for package in self.fits(gpu) {
            let working = || {
                package
                    .iter()
                    .filter(|(_, fit)| fit.code != GpuCode::None && !fails(fit))
            };
            for (library, fit) in package.iter().filter(|(_, fit)| fails(fit)) {
                let need = match () {
                    () if library.is_required() || working().next().is_none() => Need::Full,
                    () if library.is_specialised()
                        || working().any(|(other, _)| library.is_build_of(other)) =>
                    {
                        continue;
                    }
                    () => Need::Partial,
                };
                failing.push((*library, fit.clone(), need));
            }
        }
        failing
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (path, why) in &self.unread {
            gaps.push(Gap::new(
                GapKind::DeviceCodeUnread {
                    why: (*why).to_owned(),
                },
                Subject::file(path),
            ));
        }
        gaps.sort();
        gaps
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

    /// Whether the two are alternatives, of which the package loads one: most of what they export is the same.
    fn is_build_of(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|library| &library.object.elf.symbols);
        own.clashes_with(theirs) * 2 > own.clashes_with(own).max(theirs.clashes_with(theirs))
    }
}
