//! Finds the jobs that an edit affects, without a look at the others.
//!
//! For an entry point its footprint tells. The jobs of unloaded libraries also depend on one another: a library waits
//! for another that names it, shares a process with its package's others, and has no job once a process loads it.
//! Libraries that are tied in these ways form a *cluster*, whose jobs can be planned without regard to the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::schedule::{FinishedJob, JobId, ModuleImport, Schedule, active};
use super::standalone::{self, Placement, Placements};
use super::trace::Trace;
use super::unloaded::{RankedLibrary, Unloaded};
use crate::base::footprint::{self, ChangedFacts, FootprintIndex};
use crate::base::text::Name;
use crate::model::Target;

index_vec::define_index_type! {
    /// A library that no entry point of the unedited target loads. A cluster goes by the id of one of its libraries.
    pub struct LibraryId = u32;
}

/// An edit that has left the entry points and the set of binaries as they were.
pub struct AppliedEdit<'a> {
    /// The edited target, and its placements.
    pub target: &'a Target,
    pub placements: &'a Placements,
    pub changes: &'a ChangedFacts,
    /// The paths that were written to.
    pub files: &'a [String],
    pub old_jobs: &'a IndexVec<JobId, FinishedJob>,
    /// The entry points that were run again.
    pub new_roots: &'a FxHashMap<JobId, &'a FinishedJob>,
}

pub type Clusters = BTreeSet<LibraryId>;

struct PlacedLibrary {
    library: RankedLibrary,
    placement: Option<Arc<Placement>>,
}

#[derive(Default)]
struct Cluster {
    libraries: Vec<LibraryId>,
    jobs: Vec<JobId>,
}

#[derive(Default)]
pub struct EditIndex {
    job_footprints: FootprintIndex<JobId>,
    root_imports: FxHashMap<ModuleImport, Vec<JobId>>,
    libraries: IndexVec<LibraryId, PlacedLibrary>,
    placement_footprints: FootprintIndex<LibraryId>,
    by_path: FxHashMap<Name, LibraryId>,
    /// By the address of their ELF facts, which hard links share.
    by_elf: FxHashMap<usize, Vec<LibraryId>>,
    /// One library of each package.
    by_package: FxHashMap<ModuleImport, LibraryId>,
    cluster_of: IndexVec<LibraryId, LibraryId>,
    clusters: FxHashMap<LibraryId, Cluster>,
    /// The binaries that share their ELF facts with another, and so count as loaded when that one is.
    aliased: FxHashSet<Name>,
}

impl EditIndex {
    pub fn new(target: &Target, schedule: &Schedule, placements: &Placements) -> Self {
        let jobs = schedule.shared_jobs();
        let mut index = Self {
            aliased: aliased_binaries(target),
            ..Self::default()
        };
        for (id, job) in jobs.iter_enumerated() {
            index.job_footprints.push(id, job.trace.footprint.clone());
            if job.is_root()
                && let Some(import) = ModuleImport::of(&job.trace.entry)
            {
                index.root_imports.entry(import).or_default().push(id);
            }
        }
        let roots = &jobs.raw[..jobs.raw.partition_point(FinishedJob::is_root)];
        for library in Unloaded::after_roots(target, roots).into_libraries() {
            index.add_library(target, placements, library);
        }
        index.find_clusters(jobs);
        index
    }

    fn add_library(&mut self, target: &Target, placements: &Placements, library: RankedLibrary) {
        let id = self.libraries.next_idx();
        let binary = &library.binary;
        let (placement, footprint) =
            footprint::observe(|| standalone::placement(target, placements, binary));
        self.placement_footprints.push(id, footprint);
        self.by_path.insert(binary.path.clone(), id);
        let address = Arc::as_ptr(&binary.elf) as usize;
        self.by_elf.entry(address).or_default().push(id);
        if let Some(package) = placement.as_ref().and_then(|placed| placed.package.clone()) {
            self.by_package.insert(package, id);
        }
        self.libraries.push(PlacedLibrary { library, placement });
    }

    fn placements(&self) -> impl Iterator<Item = (LibraryId, &Placement)> {
        let libraries = self.libraries.iter_enumerated();
        libraries.filter_map(|(id, library)| Some((id, library.placement.as_deref()?)))
    }

    fn find_clusters(&mut self, jobs: &IndexVec<JobId, FinishedJob>) {
        let mut sets = DisjointSets(self.libraries.indices().collect());
        self.join_by_placement(&mut sets);
        let mut library_jobs = Vec::new();
        for (id, job) in jobs.iter_enumerated() {
            if let Some(library) = self.library_of(job) {
                for used in self.libraries_used_by(&job.trace) {
                    sets.join(library, used);
                }
                library_jobs.push((id, library));
            }
        }
        self.cluster_of = self.libraries.indices().map(|id| sets.find(id)).collect();
        for (id, cluster) in self.cluster_of.iter_enumerated() {
            self.clusters
                .entry(*cluster)
                .or_default()
                .libraries
                .push(id);
        }
        for (id, library) in library_jobs {
            let cluster = self.cluster_of[library];
            self.clusters.entry(cluster).or_default().jobs.push(id);
        }
    }

    /// Ties each library to its package's others, and to those that it names.
    fn join_by_placement(&self, sets: &mut DisjointSets) {
        let mut by_stem = FxHashMap::<&str, Vec<LibraryId>>::default();
        for (id, placement) in self.placements() {
            by_stem.entry(&placement.stem).or_default().push(id);
        }
        for (id, placement) in self.placements() {
            if let Some(package) = &placement.package {
                sets.join(id, self.by_package[package]);
            }
            for stem in &placement.wanted_stems {
                let Some(bearers) = by_stem.get_mut(stem.as_str()) else {
                    continue;
                };
                for bearer in bearers.iter() {
                    sets.join(id, *bearer);
                }
                // They are one set now, for which any of them stands.
                bearers.truncate(1);
            }
        }
    }

    /// One of the libraries that the job is there for; `None` for an entry point.
    fn library_of(&self, job: &FinishedJob) -> Option<LibraryId> {
        if job.is_root() {
            return None;
        }
        self.by_path
            .get(&job.job.entry.opens.first()?.path)
            .copied()
    }

    /// Those that the process has loaded or tried.
    fn libraries_used_by(&self, trace: &Trace) -> impl Iterator<Item = LibraryId> {
        let objects = trace.objects.iter();
        let addresses = objects.map(|object| Arc::as_ptr(&object.elf) as usize);
        let loaded = addresses.filter_map(|address| self.by_elf.get(&address));
        let opens = trace.entry.opens.iter();
        let tried = opens.filter_map(|open| self.by_path.get(&open.path));
        loaded.flatten().chain(tried).copied()
    }

    /// The jobs that looked at something that has changed, in order.
    pub fn touched_jobs(&self, changes: &ChangedFacts) -> Vec<JobId> {
        self.job_footprints.touched(changes).copied().collect()
    }

    /// The clusters whose jobs must be planned anew. `None` where the clusters themselves may have changed, because a
    /// library has another placement or may no longer be loaded.
    pub fn affected_libraries(&self, edit: &AppliedEdit) -> Option<Clusters> {
        let mut affected = Vec::new();
        for file in edit.files {
            if self.aliased.contains(file.as_str()) {
                return None;
            }
            affected.extend(self.by_path.get(file.as_str()));
        }
        for id in self.placement_footprints.touched(edit.changes) {
            let old = &self.libraries[*id];
            let binary = edit.target.binaries.at(&old.library.binary.path)?;
            if standalone::placement(edit.target, edit.placements, binary) != old.placement {
                return None;
            }
        }
        for (id, new) in edit.new_roots {
            if !loads_no_less(&edit.old_jobs[*id], new) {
                return None;
            }
            affected.extend(self.libraries_used_by(&new.trace));
            let import = ModuleImport::of(&new.trace.entry);
            affected.extend(import.and_then(|import| self.by_package.get(&import)));
        }
        for id in self.touched_jobs(edit.changes) {
            affected.extend(self.library_of(&edit.old_jobs[id]));
        }
        Some(affected.into_iter().map(|id| self.cluster_of[id]).collect())
    }

    /// The libraries of `clusters` that no entry point loads after the edit.
    pub fn unloaded(&self, clusters: &Clusters, edit: &AppliedEdit) -> Unloaded {
        let members = clusters.iter().flat_map(|id| &self.clusters[id].libraries);
        let mut libraries = Vec::new();
        let mut imports = BTreeSet::<JobId>::new();
        for id in members.collect::<BTreeSet<_>>() {
            let PlacedLibrary { library, placement } = &self.libraries[*id];
            if let Some(binary) = edit.target.binaries.at(&library.binary.path) {
                libraries.push(RankedLibrary {
                    rank: library.rank,
                    binary: binary.clone(),
                });
            }
            if let Some(package) = placement
                .as_ref()
                .and_then(|placed| placed.package.as_ref())
            {
                imports.extend(self.root_imports.get(package).into_iter().flatten());
            }
        }
        let imports = imports.iter().map(|id| {
            edit.new_roots
                .get(id)
                .copied()
                .unwrap_or(&edit.old_jobs[*id])
        });
        let mut unloaded = Unloaded::new(edit.target, libraries, active(imports));
        unloaded.take_out(active(edit.new_roots.values().copied()));
        unloaded
    }

    /// The jobs that `clusters` had before the edit.
    pub fn jobs_of(&self, clusters: &Clusters) -> impl Iterator<Item = JobId> {
        let jobs = clusters.iter().flat_map(|id| &self.clusters[id].jobs);
        jobs.copied()
    }

    /// Whether the new `jobs` of `clusters` leave the libraries of all other clusters alone.
    pub fn stay_within(&self, clusters: &Clusters, jobs: &[FinishedJob]) -> bool {
        let mut used = jobs
            .iter()
            .flat_map(|job| self.libraries_used_by(&job.trace));
        used.all(|id| clusters.contains(&self.cluster_of[id]))
    }
}

fn loads_no_less(old: &FinishedJob, new: &FinishedJob) -> bool {
    if new.is_idle {
        return old.is_idle;
    }
    let objects = new.trace.objects.iter();
    let loaded: FxHashSet<&Name> = objects.map(|object| &object.path).collect();
    let mut loaded_before = old.trace.objects.iter();
    loaded_before.all(|object| loaded.contains(&object.path))
}

fn aliased_binaries(target: &Target) -> FxHashSet<Name> {
    let mut seen = FxHashMap::default();
    let mut aliased = FxHashSet::default();
    for binary in target.binaries.all.iter() {
        if let Some(other) = seen.insert(Arc::as_ptr(&binary.elf), &binary.path) {
            aliased.extend([other.clone(), binary.path.clone()]);
        }
    }
    aliased
}

/// Union-find: each library points to another of its set, and one of each set to itself.
struct DisjointSets(IndexVec<LibraryId, LibraryId>);

impl DisjointSets {
    fn find(&mut self, mut id: LibraryId) -> LibraryId {
        while self.0[id] != id {
            self.0[id] = self.0[self.0[id]];
            id = self.0[id];
        }
        id
    }

    fn join(&mut self, a: LibraryId, b: LibraryId) {
        let leader = self.find(a);
        let other = self.find(b);
        self.0[other] = leader;
    }
}
