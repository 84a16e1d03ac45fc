//! A simulation's processes in their order, kept so that a what-if can replace a few and share the rest.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::EntryPoint;
use super::trace::Trace;
use crate::base::text::Name;
use crate::model::PythonId;

/// The import of one module by one interpreter.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleImport {
    pub python: PythonId,
    pub module: String,
}

impl ModuleImport {
    pub fn of(entry: &EntryPoint) -> Option<Self> {
        let (python, module) = entry.single_import()?;
        let module = module.to_owned();
        Some(Self { python, module })
    }
}

/// Libraries that other unloaded ones need wait for the last round, so that they are judged where they are used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Round {
    First,
    Last,
}

/// Orders the processes: the entry points first, then the libraries that none of them loads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Root(usize),
    Libraries(Round, Opener),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opener {
    /// A process for one library, which has this rank among the target's binaries.
    Alone(usize),
    /// One process for all libraries of a package, which it imports first.
    Package(ModuleImport),
}

/// A process that is to be run.
#[derive(Clone)]
pub struct Job {
    pub turn: Turn,
    /// What it is started as. Its trace may have another entry, since a library may end up in another host.
    pub entry: Arc<EntryPoint>,
}

#[derive(Clone)]
pub struct FinishedJob {
    pub job: Job,
    pub trace: Arc<Trace>,
    /// It loads nothing, and so is left out of the traces.
    pub is_idle: bool,
    /// It was run, and not taken over from another simulation.
    pub is_fresh: bool,
}

impl FinishedJob {
    pub fn is_root(&self) -> bool {
        matches!(self.job.turn, Turn::Root(_))
    }
}

/// The traces of those that are not idle.
pub fn active<'a>(
    jobs: impl IntoIterator<Item = &'a FinishedJob, IntoIter: Clone>,
) -> impl Iterator<Item = &'a Arc<Trace>> + Clone {
    let jobs = jobs.into_iter();
    jobs.filter(|job| !job.is_idle).map(|job| &job.trace)
}

index_vec::define_index_type! {
    /// One of the jobs that a schedule shares with those made from it.
    pub struct JobId = u32;
}

/// Dereferences to the traces that are not idle, in order. That list is made on first use, at a cost that grows with
/// the target; code that runs for each what-if asks for the traces that it needs.
#[derive(Default)]
pub struct Schedule {
    shared: Arc<SharedJobs>,
    /// What a what-if has put in the place of some shared jobs.
    removed: FxHashSet<JobId>,
    added: Vec<FinishedJob>,
    traces: OnceLock<Vec<Arc<Trace>>>,
}

#[derive(Default)]
struct SharedJobs {
    jobs: IndexVec<JobId, FinishedJob>,
    /// `None` where too few questions are expected to pay for an index.
    index: Option<OnceLock<JobIndex>>,
}

#[derive(Default)]
struct JobIndex {
    by_name: FxHashMap<Name, Vec<JobId>>,
    by_loaded_file: FxHashMap<Name, Vec<JobId>>,
    /// The loaded files that bear each SONAME.
    copies: FxHashMap<Name, Vec<Name>>,
}

impl JobIndex {
    fn new(jobs: &IndexVec<JobId, FinishedJob>) -> Self {
        let mut index = Self::default();
        for (id, job) in jobs.iter_enumerated() {
            let name = job.trace.entry.name.clone();
            index.by_name.entry(name).or_default().push(id);
            for object in &job.trace.objects {
                let loaders = index.by_loaded_file.entry(object.path.clone()).or_default();
                if loaders.is_empty()
                    && let Some(soname) = object.elf.soname.as_deref()
                {
                    let copies = index.copies.entry(soname.into()).or_default();
                    copies.push(object.path.clone());
                }
                loaders.push(id);
            }
        }
        index
    }
}

impl Schedule {
    /// For an edited target, which is asked a few questions and then dropped. `jobs` are in order.
    pub(super) fn new(jobs: Vec<FinishedJob>) -> Self {
        Self::with_index(jobs, None)
    }

    /// For the unedited target, from which all what-ifs start.
    pub(super) fn indexed(jobs: Vec<FinishedJob>) -> Self {
        Self::with_index(jobs, Some(OnceLock::new()))
    }

    fn with_index(jobs: Vec<FinishedJob>, index: Option<OnceLock<JobIndex>>) -> Self {
        let jobs = jobs.into();
        Self {
            shared: Arc::new(SharedJobs { jobs, index }),
            ..Self::default()
        }
    }

    /// The shared jobs, without those `removed` and with those `added`.
    pub(super) fn patched(&self, removed: FxHashSet<JobId>, added: Vec<FinishedJob>) -> Self {
        Self {
            shared: self.shared.clone(),
            removed,
            added,
            traces: OnceLock::new(),
        }
    }

    pub(super) fn shared_jobs(&self) -> &IndexVec<JobId, FinishedJob> {
        &self.shared.jobs
    }

    /// All jobs, in order.
    pub(super) fn jobs(&self) -> Vec<&FinishedJob> {
        self.with_added(self.shared.jobs.indices())
    }

    fn with_added(&self, shared: impl Iterator<Item = JobId>) -> Vec<&FinishedJob> {
        let kept = shared.filter(|id| !self.removed.contains(id));
        let mut jobs: Vec<_> = kept.map(|id| &self.shared.jobs[id]).collect();
        jobs.extend(&self.added);
        jobs.sort_by_key(|job| &job.job.turn);
        jobs.dedup_by(|a, b| a.job.turn == b.job.turn);
        jobs
    }

    /// The traces that `look_up` finds in the index, among others that the caller must sift out.
    fn candidates(&self, look_up: impl FnOnce(&JobIndex) -> Vec<JobId>) -> Vec<&Arc<Trace>> {
        let Some(index) = &self.shared.index else {
            return self.iter().collect();
        };
        let ids = look_up(index.get_or_init(|| JobIndex::new(&self.shared.jobs)));
        active(self.with_added(ids.into_iter())).collect()
    }

    /// The traces whose entry points have these names, in order.
    pub fn named(&self, names: &FxHashSet<&str>) -> Vec<Arc<Trace>> {
        let mut traces = self.candidates(|index| {
            let ids = names.iter().filter_map(|name| index.by_name.get(*name));
            ids.flatten().copied().collect()
        });
        traces.retain(|trace| names.contains(&*trace.entry.name));
        traces.into_iter().cloned().collect()
    }

    /// In order, the traces that have mapped the file at the real `path`, and maybe others.
    pub fn that_may_load(&self, path: &str) -> Vec<&Arc<Trace>> {
        self.candidates(|index| index.by_loaded_file.get(path).cloned().unwrap_or_default())
    }

    /// In order, the traces that have mapped another file with the SONAME of one in `scope`, and maybe others.
    pub fn that_may_load_other_copies(&self, scope: &[Arc<Trace>]) -> Vec<&Arc<Trace>> {
        // The whole target is asked about once, and an index would not pay.
        if self
            .traces
            .get()
            .is_some_and(|all| all.len() == scope.len())
        {
            return self.iter().collect();
        }
        self.candidates(|index| {
            let mut others = FxHashSet::default();
            for object in scope.iter().flat_map(|trace| &trace.objects) {
                let soname = object.elf.soname.as_deref();
                let copies = soname.and_then(|soname| index.copies.get(soname));
                let copies = copies.into_iter().flatten();
                others.extend(copies.filter(|path| **path != object.path));
            }
            let loaders = others.into_iter().map(|path| &index.by_loaded_file[path]);
            loaders.flatten().copied().collect()
        })
    }
}

impl Deref for Schedule {
    type Target = Vec<Arc<Trace>>;

    fn deref(&self) -> &Self::Target {
        let list = || active(self.jobs()).cloned().collect();
        self.traces.get_or_init(list)
    }
}

impl<'a> IntoIterator for &'a Schedule {
    type Item = &'a Arc<Trace>;
    type IntoIter = std::slice::Iter<'a, Arc<Trace>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
