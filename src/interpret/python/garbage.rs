//! Frees the temporaries of a module's statements, which would otherwise be most of an import's memory.
//!
//! Rust's stack holds values that no heap object refers to. But between two statements of a module, all of those are
//! older than the module's start. So only *young* objects are freed, those made since a module last started or the
//! last collection, and only there. An older object can lead to a young one only if it has been written to since.

use super::machine::{Change, Interpreter, Write};
use super::value::Value;

/// A collection reads all of each old object that was written to, so it waits for enough to free.
const YOUNG_FOR_STATEMENT: usize = 2_000;
const YOUNG_FOR_MODULE: usize = 200;

impl Interpreter<'_> {
    pub(super) fn collect_after_statement(&mut self) {
        self.collect_garbage(YOUNG_FOR_STATEMENT);
    }

    pub(super) fn collect_after_module(&mut self) {
        self.collect_garbage(YOUNG_FOR_MODULE);
    }

    fn collect_garbage(&mut self, fewest_young: usize) {
        // Tests collect at every chance, so that a forgotten root shows.
        let fewest_young = if cfg!(test) { 1 } else { fewest_young };
        if self.heap.nursery.young_count() < fewest_young {
            return;
        }
        let mut roots = Vec::from_iter(self.already_cut.iter().copied().map(Value::Object));
        roots.extend(self.handling.iter().copied().map(Value::Object));
        roots.extend(self.first_path.iter().flat_map(|path| path.iter()));
        for write in &self.journal {
            push_written(write, &mut roots);
        }
        for change in &self.doubtful_changes {
            match change {
                Change::Entry(write) => push_written(write, &mut roots),
                Change::List(list) => roots.push(Value::Object(*list)),
            }
        }
        self.heap.free_young_except(roots);
    }
}

fn push_written(write: &Write, out: &mut Vec<Value>) {
    out.push(Value::Object(write.table));
    out.extend(
        write
            .entry
            .iter()
            .flat_map(|entry| [entry.key, entry.value]),
    );
}
