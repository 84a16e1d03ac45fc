//! What follows from an operation that is not modelled: it may raise, and may change what it is given.

use super::branches::merge_entries;
use super::calls::Arguments;
use super::machine::{Attempt, Change, Interpreter, Write, is_model};
use super::value::{HeapObject, Ref, Symbol, Value, name};

/// How far `forget` goes into containers within containers.
const DEEPEST_FORGOTTEN: u32 = 2;

impl Interpreter<'_> {
    /// Whether the running code is the target's or a built-in. A model of a module raises its errors itself.
    pub(super) fn runs_the_language(&self) -> bool {
        let home = self.frame.home;
        !is_model(home.file)
            || home.globals == self.types.builtins
            || home.file == name!("<string>")
    }

    /// The result of an operation that is not modelled. It may raise any error of the language, which those of
    /// imports and of the system are not.
    pub fn may_fail(&mut self) -> Value {
        if self.catchers.is_empty() || !self.runs_the_language() {
            return Value::Unknown;
        }
        let mut handled = self.catchers.iter().filter_map(|catcher| catcher.classes);
        if handled.any(|classes| self.catches_language_errors(classes)) {
            self.unseen_raises += 1;
        }
        Value::Unknown
    }

    /// The value of a name that may not be defined, in which case `error` is raised.
    pub(super) fn may_lack(&mut self, error: Symbol) -> Value {
        if !self.catchers.is_empty()
            && self.runs_the_language()
            && self.is_expected(self.builtin(error))
        {
            self.unseen_raises += 1;
        }
        Value::Unknown
    }

    fn catches_language_errors(&self, classes: Value) -> bool {
        let classes = match self.sequence(classes) {
            Some((items, _)) => items,
            None => std::slice::from_ref(&classes),
        };
        let others = [name!("ImportError"), name!("OSError")].map(|name| self.builtin(name));
        classes.iter().any(|class| {
            !others
                .iter()
                .any(|other| self.is_only_subclasses(*class, *other))
        })
    }

    /// Passes on the result of an operation. One that has come to no result may have raised.
    #[inline]
    pub fn checked(&mut self, result: Value) -> Value {
        if result == Value::Unknown {
            self.may_fail()
        } else {
            result
        }
    }

    /// The result of a built-in function or method that is not modelled for these arguments.
    pub fn unmodelled(&mut self, arguments: &Arguments) -> Value {
        self.forget_arguments(arguments);
        self.may_fail()
    }

    pub fn forget_arguments(&mut self, arguments: &Arguments) {
        let by_keyword = arguments.keywords.iter().map(|(_, value)| value);
        for &argument in arguments.positional.iter().chain(by_keyword) {
            self.forget(argument);
        }
    }

    /// From now on a container or an iterator may hold anything. What it held stays as a guess.
    pub fn forget(&mut self, value: Value) {
        self.forget_to_depth(value, DEEPEST_FORGOTTEN);
    }

    fn forget_to_depth(&mut self, value: Value, depth: u32) {
        let Some(place) = self.plain(value).object() else {
            return;
        };
        let entries = self
            .heap
            .get(place)
            .table()
            .map_or(0, |table| table.entries.unnoted().len());
        self.charge_scan(entries * size_of::<Value>());
        if self.is_forgotten(place) || self.is_import_state(place) {
            return;
        }
        let held = match self.heap.get(place) {
            HeapObject::Tuple(items) => items.clone(),
            HeapObject::List { .. }
            | HeapObject::Dict(_)
            | HeapObject::Set(_)
            | HeapObject::Iterator { .. } => self.doubt_contents(place),
            _ => return,
        };
        self.charge(held.len());
        if depth > 0 {
            for item in held {
                self.forget_to_depth(item, depth - 1);
            }
        }
    }

    /// Returns the values that the container holds.
    fn doubt_contents(&mut self, place: Ref) -> Vec<Value> {
        match self.heap.get_mut(place) {
            HeapObject::List { items, sure } => {
                *sure = false;
                items.push(Value::Unknown);
                items.clone()
            }
            HeapObject::Dict(table) | HeapObject::Set(table) => {
                table.open = true;
                for entry in table.entries.values_mut() {
                    entry.sure = false;
                }
                table.entries.values().map(|entry| entry.value).collect()
            }
            HeapObject::Iterator { sure, .. } => {
                *sure = false;
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn is_forgotten(&self, place: Ref) -> bool {
        match self.heap.get(place) {
            HeapObject::List { items, sure } => !sure && items.last() == Some(&Value::Unknown),
            HeapObject::Dict(table) | HeapObject::Set(table) => {
                table.open && table.entries.values().all(|entry| !entry.sure)
            }
            _ => false,
        }
    }

    /// Code that is handed `sys.modules` or `sys.path` is taken to read them: otherwise no later import could be told.
    fn is_import_state(&self, place: Ref) -> bool {
        place == self.types.modules
            || self.peek(self.types.sys, name!("path")) == Some(place.into())
    }

    /// For a list from which an item has been taken. If it is not sure, the item may still be there.
    pub(super) fn note_removal(&mut self, list: Value) {
        if let Some((_, false)) = self.sequence(list) {
            self.forget_to_depth(list, 0);
        }
    }

    pub(super) fn begin_attempt(&mut self) -> Attempt {
        self.heap.clock += 1;
        let attempt = Attempt {
            clock: self.heap.clock,
            unseen_raises: self.unseen_raises,
            first_change: self.doubtful_changes.len(),
        };
        self.attempts.push(attempt);
        attempt
    }

    /// Returns the changes that an unseen exception would have prevented.
    pub(super) fn end_attempt(&mut self, attempt: Attempt) -> Vec<Change> {
        self.attempts.pop();
        let mut changes = self.doubtful_changes.split_off(attempt.first_change);
        changes.retain(|change| self.heap.is_older_than(change.place(), attempt.clock));
        for &change in &changes {
            self.note_change(change);
        }
        changes
    }

    #[inline]
    pub(super) fn note_change(&mut self, change: Change) {
        let in_doubt = self
            .attempts
            .iter()
            .rfind(|attempt| attempt.unseen_raises != self.unseen_raises);
        if in_doubt.is_some_and(|attempt| self.heap.is_older_than(change.place(), attempt.clock)) {
            self.doubtful_changes.push(change);
        }
    }

    /// Turns what the changes have written into guesses. Imports are never undone.
    pub(super) fn doubt_entries(&mut self, changes: &[Change]) {
        for change in changes.iter().rev() {
            let Change::Entry(old) = *change else {
                continue;
            };
            let table = self.heap.get(old.table).table();
            let now = table.and_then(|table| table.get(old.key)).copied();
            let is_import =
                !old.is_variable && now.is_some_and(|entry| self.is_module(entry.value));
            if !is_import && !self.is_import_state(old.table) {
                let entry = merge_entries(now, old.entry, old.is_variable);
                self.write(Write { entry, ..old });
            }
        }
    }

    /// Apart from `doubt_entries`, because this cannot be taken back.
    pub(super) fn doubt_lists(&mut self, changes: &[Change]) {
        for change in changes {
            if let Change::List(list) = *change
                && let HeapObject::List { sure, .. } = self.heap.get_mut(list)
            {
                *sure = false;
            }
        }
    }
}
