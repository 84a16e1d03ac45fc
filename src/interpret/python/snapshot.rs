//! Finished imports, kept for all the processes of one Python.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::ThreadId;

use rustc_hash::{FxHashMap, FxHashSet};

use super::distributions::MetadataIndex;
use super::heap::{FrozenHeap, Heap};
use super::reads::Reads;
use super::record::{Event, RecordedEvent};
use super::value::{Ref, Symbol, Types, Value};
use crate::base::footprint::{ChangedFacts, Memo};

/// What lasts from one import to the next.
#[derive(Clone, Default)]
pub struct State<H = Heap> {
    pub heap: H,
    pub types: Arc<Types>,
    pub events: Vec<RecordedEvent>,
    /// The modules that were looked for in vain, in `sys.modules` or by the finders.
    pub modules_missed: FxHashSet<Symbol>,
    /// The modules that have failed, once for each time.
    pub failures: Vec<Symbol>,
    /// The top-level packages that have loaded an extension which may register modules.
    pub registrars: Vec<Symbol>,
    /// The top-level packages that have loaded any extension.
    pub compiled_packages: Vec<Symbol>,
    /// `sys.path` as start-up has left it; `None` during start-up.
    pub first_path: Option<Arc<[Value]>>,
}

/// The state that an import leaves.
pub type Snapshot = State<FrozenHeap>;

impl State {
    pub fn freeze(self, reads: Reads) -> Snapshot {
        let types = &self.types;
        let roots = [
            types.builtins,
            types.sys,
            types.none,
            types.function,
            types.method,
            types.generator,
        ];
        Snapshot {
            heap: self.heap.freeze(roots.map(Value::from), reads),
            types: self.types,
            events: self.events,
            modules_missed: self.modules_missed,
            failures: self.failures,
            registrars: self.registrars,
            compiled_packages: self.compiled_packages,
            first_path: self.first_path,
        }
    }
}

impl Snapshot {
    pub fn peek(&self, table: Ref, name: Symbol) -> Option<Value> {
        Some(self.heap.get(table).table()?.get(name)?.value)
    }

    pub fn has_run(&self, file: &str) -> bool {
        self.events
            .iter()
            .any(|recorded| matches!(recorded.event, Event::Source(source) if source == file))
    }
}

/// A point that an interpreter can start from, or an import that it can take over.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StartupStage {
    /// The built-ins and `sys`.
    Core,
    /// With the `.pth` files run.
    Site,
    Module(Symbol),
}

/// What all the processes of one Python installation share.
#[derive(Default)]
pub struct SharedImports {
    snapshots: Memo<StartupStage, Arc<Snapshot>>,
    /// By folder of `sys.path`.
    pub(super) metadata: Memo<String, Arc<MetadataIndex>>,
    /// By standard module, the one that its import needs and the installation lacks.
    pub(super) lacking: Memo<Symbol, Option<Symbol>>,
    in_progress: Mutex<StagesInProgress>,
    finished: Condvar,
}

/// Which thread works out which stage, and which waits for which.
#[derive(Default)]
struct StagesInProgress {
    workers: FxHashMap<StartupStage, ThreadId>,
    waiting: FxHashMap<ThreadId, StartupStage>,
}

impl StagesInProgress {
    /// Whether `stage` cannot be finished until `thread` goes on.
    fn depends_on(&self, mut stage: StartupStage, thread: ThreadId) -> bool {
        while let Some(worker) = self.workers.get(&stage) {
            if *worker == thread {
                return true;
            }
            let Some(awaited) = self.waiting.get(worker) else {
                break;
            };
            stage = *awaited;
        }
        false
    }
}

impl SharedImports {
    /// For an edited target: keeps the results that the changes cannot affect.
    pub fn after(&self, changes: &ChangedFacts) -> Self {
        Self {
            snapshots: self.snapshots.after(changes),
            metadata: self.metadata.after(changes),
            lacking: self.lacking.after(changes),
            ..Self::default()
        }
    }

    /// The snapshot of `stage`. One thread works it out while the others wait.
    /// `None` if waiting would deadlock, which happens when packages import each other.
    pub(super) fn get(
        &self,
        stage: StartupStage,
        work_out: impl FnOnce() -> Snapshot,
    ) -> Option<Arc<Snapshot>> {
        let thread = std::thread::current().id();
        let mut in_progress = self.in_progress.lock().ok()?;
        while in_progress.workers.contains_key(&stage) {
            if in_progress.depends_on(stage, thread) {
                return None;
            }
            in_progress.waiting.insert(thread, stage);
            in_progress = self.finished.wait(in_progress).ok()?;
            in_progress.waiting.remove(&thread);
        }
        if let Some(known) = self.snapshots.get(&stage) {
            return Some(known);
        }
        in_progress.workers.insert(stage, thread);
        drop(in_progress);
        let snapshot = self.snapshots.get_or(&stage, || Arc::new(work_out()));
        self.in_progress.lock().ok()?.workers.remove(&stage);
        self.finished.notify_all();
        Some(snapshot)
    }
}
