//! Finished imports, kept for all the processes of one Python.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::ThreadId;

use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::{FrozenHeap, Heap};
use super::record::Event;
use super::value::{Symbol, Types, Value};
use crate::base::footprint::{ChangedFacts, Memo};

/// What lasts from one import to the next.
#[derive(Clone, Default)]
pub struct State<H = Heap> {
    pub heap: H,
    pub types: Arc<Types>,
    /// Each with the segment of the import that it happened in.
    pub events: Vec<(u32, Event)>,
    /// The variables that were read, and the modules that were looked for in `sys.modules` in vain.
    pub variables_read: FxHashSet<Symbol>,
    pub modules_missed: FxHashSet<Symbol>,
    /// The modules that have failed, once for each time.
    pub failures: Vec<Symbol>,
    /// The top-level packages that have loaded an extension which may register modules.
    pub registrars: Vec<Symbol>,
    /// `sys.path` as start-up has left it; `None` during start-up.
    pub first_path: Option<Arc<[Value]>>,
}

/// The state that an import leaves.
pub type Snapshot = State<FrozenHeap>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    /// The built-ins and `sys`.
    Core,
    /// With the `.pth` files run.
    Site,
    Module(Symbol),
}

/// The imports of one interpreter.
#[derive(Default)]
pub struct SharedImports {
    snapshots: Memo<Stage, Arc<Snapshot>>,
    work: Mutex<Work>,
    finished: Condvar,
}

#[derive(Default)]
struct Work {
    workers: FxHashMap<Stage, ThreadId>,
    waiting: FxHashMap<ThreadId, Stage>,
}

impl SharedImports {
    pub fn after(&self, changes: &ChangedFacts) -> Self {
        Self {
            snapshots: self.snapshots.after(changes),
            ..Self::default()
        }
    }

    /// `None` where it is being worked out and is itself waiting for the one that asks: packages that import each other.
    pub(super) fn get(
        &self,
        stage: Stage,
        work_out: impl FnOnce() -> Snapshot,
    ) -> Option<Arc<Snapshot>> {
        let (this, mut work) = (std::thread::current().id(), self.work.lock().ok()?);
        while let Some(&worker) = work.workers.get(&stage) {
            let mut chain = std::iter::successors(Some(worker), |own| {
                work.workers.get(work.waiting.get(own)?).copied()
            });
            if chain.any(|own| own == this) {
                return None;
            }
            work.waiting.insert(this, stage);
            work = self.finished.wait(work).ok()?;
            work.waiting.remove(&this);
        }
        if let Some(known) = self.snapshots.get(&stage) {
            return Some(known);
        }
        work.workers.insert(stage, this);
        drop(work);
        let snapshot = self.snapshots.get_or(&stage, || Arc::new(work_out()));
        self.work.lock().ok()?.workers.remove(&stage);
        self.finished.notify_all();
        Some(snapshot)
    }
}
