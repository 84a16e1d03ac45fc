//! Plans the processes for the libraries that no entry point loads.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::{EntryPoint, Focus, Open, Purpose};
use super::schedule::{FinishedJob, Job, ModuleImport, Opener, Round, Turn, active};
use super::standalone::{self, Placements};
use super::trace::{Action, Trace};
use crate::base::paths;
use crate::base::text::Name;
use crate::elf::ElfKind;
use crate::model::{Binary, Target};

pub struct RankedLibrary {
    /// Its place among the target's binaries.
    pub rank: usize,
    pub binary: Binary,
}

pub struct Unloaded {
    /// In the order of their ranks.
    libraries: Vec<RankedLibrary>,
    /// The imports that load something, and so may be what a library of their package counts on. Each with the
    /// libraries that it picks: those of its own package that it opens.
    useful_imports: FxHashMap<ModuleImport, Vec<Name>>,
}

impl Unloaded {
    /// All of the target's libraries that `roots` leave unloaded.
    pub fn after_roots(target: &Target, roots: &[FinishedJob]) -> Self {
        let mut libraries = Vec::new();
        for (rank, binary) in target.binaries.all.iter().enumerate() {
            if binary.elf.kind == ElfKind::Shared {
                let binary = binary.clone();
                libraries.push(RankedLibrary { rank, binary });
            }
        }
        let mut unloaded = Self::new(target, libraries, active(roots));
        unloaded.take_out(active(roots));
        unloaded
    }

    /// `roots` must include the imports of the packages of `libraries`.
    pub fn new<'a>(
        target: &Target,
        libraries: Vec<RankedLibrary>,
        roots: impl Iterator<Item = &'a Arc<Trace>>,
    ) -> Self {
        let mut useful_imports = FxHashMap::default();
        for trace in roots {
            let Some(import) = ModuleImport::of(&trace.entry) else {
                continue;
            };
            let python = &target.pythons[import.python];
            let mut objects = trace.objects.iter();
            if objects.any(|object| python.site_of(&object.path).is_some()) {
                useful_imports.insert(import, picked_libraries(target, trace));
            }
        }
        Self {
            libraries,
            useful_imports,
        }
    }

    pub fn into_libraries(self) -> Vec<RankedLibrary> {
        self.libraries
    }

    /// Takes out what these processes have loaded or tried.
    pub fn take_out<'a>(&mut self, traces: impl Iterator<Item = &'a Arc<Trace>>) {
        let mut loaded = FxHashSet::default();
        let mut tried = FxHashSet::default();
        for trace in traces {
            loaded.extend(trace.objects.iter().map(|object| Arc::as_ptr(&object.elf)));
            tried.extend(trace.entry.opens.iter().map(|open| &open.path));
        }
        self.libraries.retain(|RankedLibrary { binary, .. }| {
            !loaded.contains(&Arc::as_ptr(&binary.elf)) && !tried.contains(&binary.path)
        });
    }

    /// In order. The first round leaves out the libraries that another of them names.
    pub fn jobs(&self, target: &Target, placements: &Placements, round: Round) -> Vec<Job> {
        let mut placed = Vec::new();
        for RankedLibrary { rank, binary } in &self.libraries {
            if let Some(placement) = standalone::placement(target, placements, binary) {
                placed.push((*rank, placement));
            }
        }
        let mut wanted = FxHashSet::<&String>::default();
        if round == Round::First {
            wanted.extend(placed.iter().flat_map(|(_, placed)| &placed.wanted_stems));
        }

        let mut jobs = Vec::new();
        // Importing a package once serves all of its libraries.
        let mut by_package = BTreeMap::<&ModuleImport, Vec<Open>>::new();
        for (rank, placement) in &placed {
            if wanted.contains(&placement.stem) {
                continue;
            }
            if let Some(package) = &placement.package
                && let Some(picks) = self.useful_imports.get(package)
            {
                let opens = placement.alone.opens.iter();
                let opens = opens.map(|open| beside_picks(target, open, picks));
                by_package.entry(package).or_default().extend(opens);
            } else {
                jobs.push(Job {
                    turn: Turn::Libraries(round, Opener::Alone(*rank)),
                    entry: placement.alone.clone(),
                });
            }
        }
        for (package, opens) in by_package {
            jobs.push(package_job(package, opens, round));
        }
        jobs
    }
}

fn package_job(package: &ModuleImport, opens: Vec<Open>, round: Round) -> Job {
    Job {
        turn: Turn::Libraries(round, Opener::Package(package.clone())),
        entry: Arc::new(EntryPoint {
            subject: Focus::Opens,
            opens,
            ..EntryPoint::import(package.python, &[&package.module])
        }),
    }
}

/// The libraries of its own package that an import opens.
fn picked_libraries(target: &Target, trace: &Trace) -> Vec<Name> {
    let mut picks = Vec::new();
    for step in &trace.steps {
        if matches!(step.action, Action::Preload(..))
            && let Some(opened) = step.outcomes.last().and_then(|outcome| outcome.object)
            && let Some(package_file) = trace.package_file()
            && target.same_owner(package_file, &trace.objects[opened].path)
        {
            picks.push(trace.objects[opened].path.clone());
        }
    }
    picks
}

/// A package that opens its own libraries picks which are needed. Another build of one that it has picked is not.
fn beside_picks(target: &Target, open: &Open, picks: &[Name]) -> Open {
    let mut open = open.clone();
    if picks
        .iter()
        .any(|pick| are_builds_of_one_library(target, pick, &open.path))
    {
        open.purpose = Purpose::OtherBuild;
    } else if !picks.is_empty() {
        open.purpose = Purpose::NotPicked;
    }
    open
}

fn are_builds_of_one_library(target: &Target, a: &str, b: &str) -> bool {
    if paths::parent(a) != paths::parent(b) {
        return false;
    }
    match (target.binaries.at(a), target.binaries.at(b)) {
        (Some(a), Some(b)) => a.elf.symbols.same_exports(&b.elf.symbols),
        _ => false,
    }
}
