//! Takes a process back to an earlier state, after a failed `dlopen` or a trial.

use std::sync::Arc;

use super::state::Process;
use super::{Backing, LoadId, ObjectId};

/// A state to return to.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    pub first_object: ObjectId,
    first_load: LoadId,
    global: usize,
    journal: usize,
    tls: usize,
}

impl Process<'_> {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            first_object: self.objects.next_idx(),
            first_load: self.loads.next_idx(),
            global: self.global.len(),
            journal: self.journal.len(),
            tls: self.tls.spent.len(),
        }
    }

    /// Undoes a failed `dlopen`. Names that it gave to older objects stay, as they do in the real loaders.
    pub fn unload(&mut self, checkpoint: Checkpoint) {
        let older = self.journal[checkpoint.journal..]
            .iter()
            .filter_map(|name| Some((name.clone(), self.loaded(name)?)));
        let kept: Vec<_> = older
            .filter(|(_, id)| *id < checkpoint.first_object)
            .collect();
        self.rewind(checkpoint);
        for (name, id) in kept {
            self.name(name, id);
        }
    }

    /// Returns to `checkpoint`, and drops the record of what came since.
    pub fn erase(&mut self, checkpoint: Checkpoint) {
        self.rewind(checkpoint);
        self.objects.truncate(checkpoint.first_object.index());
        self.loads.truncate(checkpoint.first_load.index());
        self.folders
            .get_mut()
            .retain(|id, _| *id < checkpoint.first_object);
    }

    /// Returns to `checkpoint` as if nothing since had happened, though the record of it stays.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        for name in self.journal.drain(checkpoint.journal..) {
            self.names.remove(&name);
        }
        self.global.truncate(checkpoint.global);
        self.tls.spent.truncate(checkpoint.tls);
        let end = self.objects.next_idx();
        for object in self.objects[checkpoint.first_object..]
            .iter_mut()
            .filter(|object| object.is_live())
        {
            object.unloaded_before = Some(end);
            if let Backing::File(file) = &object.backing {
                self.inodes.remove(&(Arc::as_ptr(file) as usize));
            }
        }
    }
}
