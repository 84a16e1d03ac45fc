//! Decides whether an importer has changed anything that a shared import has read.
//!
//! There are three ways: it has changed an object that both have, or its own copy of a module that both have run, or
//! it can find a module that the import looked for in vain.

use super::finders::{ModuleSearch, path_finder};
use super::heap::{ChangedObject, changes_as_a_whole};
use super::machine::Interpreter;
use super::reads::{self, Part, Reads};
use super::snapshot::Snapshot;
use super::value::{DictEntry, HeapObject, Key, Ref, Symbol, Table, Value, name};

/// The items of a list in `sys`, as the shared import leaves it.
fn shared_sys_list(shared: &Snapshot, name: Symbol) -> &[Value] {
    let list = shared.peek(shared.types.sys, name).and_then(Value::object);
    match list.map(|list| shared.heap.get(list)) {
        Some(HeapObject::List { items, .. }) => items,
        _ => &[],
    }
}

/// Whether the shared import has had the list in our state on its way, as when both have imported what added to it.
fn is_earlier_state(change: &ChangedObject) -> bool {
    let HeapObject::List {
        items: original, ..
    } = change.original
    else {
        return false;
    };
    let (
        HeapObject::List { items, sure },
        HeapObject::List {
            items: later,
            sure: is_later_sure,
        },
    ) = (change.ours, change.theirs)
    else {
        return false;
    };
    let has_only_grown = items.starts_with(original) && later.starts_with(items);
    (items == later || has_only_grown) && (*sure || !is_later_sure)
}

impl Interpreter<'_> {
    pub fn interferes_with(&mut self, shared: &Snapshot) -> bool {
        let has_changed = reads::unnoted(|| {
            self.has_changed_an_object_read_by(shared) || self.has_altered_a_copy_of(shared)
        });
        has_changed || self.finds_other_modules_than(shared)
    }

    fn has_changed_an_object_read_by(&self, shared: &Snapshot) -> bool {
        let reads = self.heap.unlinked_reads(&shared.heap);
        // Nearly every import reads these two. What they mean for it is checked below.
        let import_state = [
            Some(self.types.modules.into()),
            self.peek(self.types.sys, name!("meta_path")),
        ];
        self.heap
            .changes_against(&shared.heap)
            .filter(|change| !import_state.contains(&Some(change.place.into())))
            .any(|change| self.is_read(&change, shared, &reads))
    }

    fn is_read(&self, change: &ChangedObject, shared: &Snapshot, reads: &[&Reads]) -> bool {
        let was_read = |part| reads.iter().any(|reads| reads.includes(change.place, part));
        if changes_as_a_whole(change.original) {
            return was_read(Part::Whole) && !is_earlier_state(change);
        }
        let [Some(original), Some(ours), Some(theirs)] =
            [change.original, change.ours, change.theirs].map(HeapObject::table)
        else {
            return false;
        };
        if ours.open && !theirs.open && was_read(Part::Absence) {
            return true;
        }
        // Another class can give it the attributes that it lacks.
        if let HeapObject::Instance { class, .. } = change.ours
            && !is_instance_of(change.original, *class)
            && !is_instance_of(change.theirs, *class)
        {
            return was_read(Part::Absence);
        }
        changed_keys(original, ours).any(|key| {
            !self.agree(ours.get(key), theirs.get(key), shared) && was_read(Part::Entry(key))
        })
    }

    /// Two copies of one module count as the same here.
    fn agree(
        &self,
        ours: Option<&DictEntry>,
        theirs: Option<&DictEntry>,
        shared: &Snapshot,
    ) -> bool {
        if ours == theirs {
            return true;
        }
        let [Some(our_object), Some(their_object)] =
            [ours, theirs].map(|entry| entry?.value.object())
        else {
            return false;
        };
        let name = self.peek(our_object, name!("__name__"));
        self.is_module(our_object.into()) && name == shared.peek(their_object, name!("__name__"))
    }

    /// Only whole packages are shared, so each side runs its own copy of a submodule.
    fn has_altered_a_copy_of(&self, shared: &Snapshot) -> bool {
        let modules = self.types.modules;
        let (Some(ours), Some(theirs)) = (
            self.heap.get(modules).table(),
            shared.heap.get(modules).table(),
        ) else {
            return false;
        };
        theirs.entries.iter().any(|(key, their_entry)| {
            let our_module = ours.get(*key).map(|entry| entry.value);
            our_module.is_some_and(|module| !self.stands_for(module, their_entry.value, shared))
        })
    }

    /// Whether two values of `sys.modules` are the same, or copies of which ours is as its import has left it.
    fn stands_for(&self, ours: Value, theirs: Value, shared: &Snapshot) -> bool {
        if ours == theirs {
            return true;
        }
        let our_author = ours.object().and_then(|place| self.heap.author_of(place));
        let their_author = theirs
            .object()
            .and_then(|place| shared.heap.author_of(place));
        our_author == their_author && our_author.is_some_and(|author| !self.heap.is_altered(author))
    }

    fn finds_other_modules_than(&mut self, shared: &Snapshot) -> bool {
        let modules = self.types.modules;
        let missed = shared.modules_missed.iter().copied();
        let mut missed: Vec<Symbol> = missed
            .filter(|name| shared.peek(modules, *name).is_none())
            .collect();
        if missed
            .iter()
            .any(|name| self.peek(modules, *name).is_some())
        {
            return true;
        }
        let finders = reads::unnoted(|| {
            self.sys_list(name!("meta_path"))
                .unwrap_or_default()
                .to_vec()
        });
        let their_finders = shared_sys_list(shared, name!("meta_path"));
        let is_new = |finder: &Value| !their_finders.contains(finder);
        // A hook that is asked before the folders are searched can replace any module.
        if finders
            .iter()
            .take_while(|finder| **finder != path_finder())
            .any(is_new)
        {
            return true;
        }
        let has_new_folders = reads::unnoted(|| {
            let path = self.sys_list(name!("path")).unwrap_or_default();
            !shared_sys_list(shared, name!("path")).starts_with(path)
        });
        if !has_new_folders && !finders.iter().any(is_new) {
            return false;
        }
        missed.retain(|name| !name.contains('.') && !shared.failures.contains(name));
        missed.sort_unstable();
        missed.into_iter().any(|name| self.can_find(name))
    }

    fn can_find(&mut self, name: Symbol) -> bool {
        let path = self.peek(self.types.sys, name!("path")).unwrap_or_default();
        let search = self.ask_finders(name, &name, path, None);
        !matches!(search, Ok(ModuleSearch::Absent | ModuleSearch::Undecided))
    }
}

fn is_instance_of(object: &HeapObject, wanted: Ref) -> bool {
    matches!(object, HeapObject::Instance { class, .. } if *class == wanted)
}

/// The keys that have been added, changed or removed.
fn changed_keys<'a>(original: &'a Table, changed: &'a Table) -> impl Iterator<Item = Key> + 'a {
    let written = changed
        .entries
        .iter()
        .filter(|(key, entry)| original.get(**key) != Some(*entry));
    let removed = original
        .entries
        .iter()
        .filter(|(key, _)| changed.get(**key).is_none());
    written.chain(removed).map(|(key, _)| *key)
}
