//! Makes, reads and writes objects. Every write to a table goes through `write`, so that `branches` can undo it.

use super::heap::BYTES_PER_ENTRY;
use super::machine::Change;
use super::machine::{Interpreter, LONGEST_TEXT, MOST_ITEMS, STEPS_PER_OBJECT, Write};
use super::value::{DictEntry, HOLE, HeapObject, Key, Ref, Symbol, Table, Value, name};

/// Tuples that are this long, or may hold more values with those within them, count as unknown keys.
const MOST_KEY_PARTS: usize = 512;
const LONGEST_KEY: usize = 32;
/// Removing an entry moves all those behind it.
const MOVED_ENTRIES_PER_STEP: usize = 8;
/// Most tables are the few variables of a call, which are freed when it ends.
const FEW_ENTRIES: usize = 16;

impl Interpreter<'_> {
    pub fn add(&mut self, object: HeapObject) -> Ref {
        self.steps += STEPS_PER_OBJECT;
        self.allocated += size_of::<HeapObject>();
        self.heap.add(object)
    }

    pub fn object(&self, value: Value) -> Option<&HeapObject> {
        Some(self.heap.get(value.object()?))
    }

    pub fn str(&mut self, text: &str) -> Value {
        self.charge(text.len());
        if text.len() > LONGEST_TEXT {
            Value::Unknown
        } else {
            Value::Str(text.into())
        }
    }

    pub fn list(&mut self, items: Vec<Value>) -> Value {
        self.charge(size_of_val(&items[..]));
        if items.len() > MOST_ITEMS {
            Value::Unknown
        } else {
            self.add(HeapObject::List { items, sure: true }).into()
        }
    }

    pub fn tuple(&mut self, items: Vec<Value>) -> Value {
        self.charge(size_of_val(&items[..]));
        if items.len() > MOST_ITEMS {
            Value::Unknown
        } else {
            self.add(HeapObject::Tuple(items)).into()
        }
    }

    /// A list of strings.
    pub fn strs<T: AsRef<str>>(&mut self, texts: impl IntoIterator<Item = T>) -> Value {
        let items = texts
            .into_iter()
            .take(MOST_ITEMS + 1)
            .map(|text| self.str(text.as_ref()))
            .collect();
        self.list(items)
    }

    pub fn instance(&mut self, class: Ref, inner: Option<Value>) -> Ref {
        self.add(HeapObject::Instance {
            class,
            attributes: Table::default(),
            inner,
        })
    }

    /// The string, list or dictionary that an instance of a derived class holds; any other value is itself.
    pub fn plain(&self, value: Value) -> Value {
        if let Some(HeapObject::Instance {
            inner: Some(inner), ..
        }) = self.object(value)
        {
            *inner
        } else {
            value
        }
    }

    /// The object that holds the entries of a dictionary or a set.
    pub fn container(&self, value: Value) -> Option<Ref> {
        let place = self.plain(value).object()?;
        match self.heap.get(place) {
            HeapObject::Dict(_) | HeapObject::Set(_) => Some(place),
            HeapObject::View(owner) => Some(*owner),
            _ => None,
        }
    }

    /// The items of a list or a tuple, and whether it surely has just those.
    pub fn sequence(&self, value: Value) -> Option<(&[Value], bool)> {
        match self.object(self.plain(value))? {
            HeapObject::List { items, sure } => Some((items, *sure)),
            HeapObject::Tuple(items) => Some((items, true)),
            _ => None,
        }
    }

    /// The items of a list in `sys`, such as `path`.
    pub fn sys_list(&self, name: Symbol) -> Option<&[Value]> {
        let (items, _) = self.sequence(self.peek(self.types.sys, name)?)?;
        Some(items)
    }

    /// The key under which a table holds `value`. `None` for a value that could be equal to anything.
    pub fn key(&self, value: Value) -> Option<Key> {
        self.key_within(value, MOST_KEY_PARTS)
    }

    /// The leading numbers keep the types apart. As in Python, `True` and `1` are the same key.
    fn key_within(&self, value: Value, room: usize) -> Option<Key> {
        Some(match self.plain(value) {
            Value::Unknown | Value::Inert => return None,
            Value::Str(text) if text.contains(HOLE) => return None,
            Value::Str(text) => text.into(),
            Value::Bytes(text) => Key::of((0, text.precomputed_hash())),
            Value::None => Key::of(1),
            Value::Bool(truth) => Key::of((2, i64::from(truth))),
            Value::Int(number) => Key::of((2, number)),
            Value::Float(number) if (number as i64) as f64 == number => Key::of((2, number as i64)),
            Value::Float(number) => Key::of((3, number.to_bits())),
            Value::Native(family, name) => Key::of((4, family, name.precomputed_hash())),
            Value::Object(place) => match self.heap.get(place) {
                HeapObject::Tuple(items) => self.key_of_tuple(items, room)?,
                HeapObject::List { .. } | HeapObject::Set(_) | HeapObject::Dict(_) => return None,
                &HeapObject::Method { receiver, function } if room > 1 => Key::of((
                    7,
                    self.key_within(receiver, room / 2)?,
                    self.key_within(function, room / 2)?,
                )),
                _ => Key::of((6, u64::from(place.segment) << 32 | u64::from(place.index))),
            },
        })
    }

    fn key_of_tuple(&self, items: &[Value], room: usize) -> Option<Key> {
        if room < items.len().max(2) || items.len() >= LONGEST_KEY {
            return None;
        }
        let mut key = Key::of(5);
        for item in items {
            key = Key::of((key, self.key_within(*item, room / items.len().max(2))?));
        }
        Some(key)
    }

    /// A table's value, without regard to how sure it is.
    pub fn peek(&self, table: Ref, key: impl Into<Key>) -> Option<Value> {
        Some(self.heap.get(table).table()?.get(key)?.value)
    }

    /// A table's value, or `Unknown` if it has none but is open. Reading an entry that is not sure makes a guess.
    #[inline]
    pub fn read(&mut self, table: Ref, key: impl Into<Key>) -> Option<Value> {
        let table = self.state.heap.get(table).table()?;
        match table.get(key) {
            Some(entry) => {
                self.is_guess |= !entry.sure;
                Some(entry.value)
            }
            None if table.open => Some(Value::Unknown),
            None => None,
        }
    }

    /// Whether the object was there before the innermost undecided region began.
    pub(super) fn predates_region(&self, place: Ref) -> bool {
        self.regions
            .last()
            .is_some_and(|region| self.heap.is_older_than(place, region.clock))
    }

    /// Sets or removes an entry, so that an undecided region can take that back.
    pub fn write(&mut self, write: Write) {
        let is_journaled = self.predates_region(write.table);
        let Some(table) = self.state.heap.get_mut(write.table).table_mut() else {
            return;
        };
        let length = table.entries.unnoted().len();
        let old = match write.entry {
            Some(_) if length >= MOST_ITEMS && table.get(write.key).is_none() => {
                table.open = true;
                return self.note_full(write.table);
            }
            Some(entry) => table.entries.insert(write.key, entry),
            None => table.entries.take(write.key).map(|(position, entry)| {
                self.steps += ((length - position) / MOVED_ENTRIES_PER_STEP) as u64;
                entry
            }),
        };
        if old.is_none() {
            self.steps += STEPS_PER_OBJECT / 2;
            self.allocated += BYTES_PER_ENTRY * usize::from(length >= FEW_ENTRIES);
        }
        self.note_change(Change::Entry(Write {
            entry: old,
            ..write
        }));
        if is_journaled {
            self.journal.push(Write {
                entry: old,
                ..write
            });
        }
    }

    /// Sets an attribute, as sure as what is being evaluated.
    pub fn set(&mut self, table: Ref, name: Symbol, value: Value) {
        let entry = DictEntry {
            key: Value::Str(name),
            value,
            sure: !self.is_guess,
        };
        self.write(Write {
            table,
            key: name.into(),
            entry: Some(entry),
            is_variable: false,
        });
    }

    pub fn set_variable(&mut self, table: Ref, name: Symbol, value: Value) {
        let entry = DictEntry {
            key: Value::Str(name),
            value,
            sure: !self.is_guess || value == Value::Unknown,
        };
        self.write(Write {
            table,
            key: name.into(),
            entry: Some(entry),
            is_variable: true,
        });
    }

    /// Sets an item of a dictionary or a set. An unknown key makes the table open instead.
    pub fn set_item(&mut self, table: Ref, key: Value, value: Value) {
        self.steps += 1;
        self.charge_text(key);
        let Some(hashed) = self.key(key) else {
            self.may_fail();
            self.doubt_values(table);
            self.open(table);
            return;
        };
        let known = self
            .heap
            .get(table)
            .table()
            .and_then(|table| table.get(hashed));
        let first_key = known.map(|entry| entry.key);
        let may_be_duplicate = first_key.is_none() && self.may_equal_another_key(table, key);
        if may_be_duplicate {
            self.doubt_values(table);
        }
        let entry = DictEntry {
            key: first_key.unwrap_or(key),
            value,
            sure: !self.is_guess && !may_be_duplicate,
        };
        self.write(Write {
            table,
            key: hashed,
            entry: Some(entry),
            is_variable: false,
        });
    }

    /// For a write under a key that could be any of a dictionary's.
    fn doubt_values(&mut self, table: Ref) {
        if table == self.types.modules {
            return;
        }
        let HeapObject::Dict(contents) = self.heap.get(table) else {
            return;
        };
        // Where the last is in doubt, an earlier write of this kind has nearly always reached them all.
        if contents.entries.last().is_some_and(|(_, entry)| entry.sure)
            && let HeapObject::Dict(contents) = self.heap.get_mut(table)
        {
            for entry in contents.entries.values_mut() {
                entry.sure = false;
            }
        }
    }

    /// Instances are held by identity, which is not enough where their class defines equality.
    pub(super) fn may_equal_another_key(&mut self, table: Ref, key: Value) -> bool {
        let Some(&HeapObject::Instance {
            class, inner: None, ..
        }) = self.object(key)
        else {
            return false;
        };
        let contents = self.heap.get(table).table();
        contents.is_some_and(|table| !table.entries.is_empty())
            && !matches!(
                self.inherited(class, name!("__eq__"), None),
                Some(Value::Native(..))
            )
    }

    pub fn remove(&mut self, table: Ref, key: Key) {
        self.write(Write {
            table,
            key,
            entry: None,
            is_variable: false,
        });
    }

    /// From now on the table may have entries that are not known.
    pub fn open(&mut self, table: Ref) {
        // `sys.modules` stays closed: a module whose name is not known is taken to be none that code asks for by name.
        if table == self.types.modules || self.is_open(table) {
            return;
        }
        if let Some(table) = self.heap.get_mut(table).table_mut() {
            table.open = true;
        }
    }

    pub fn is_open(&self, table: Ref) -> bool {
        self.heap.get(table).table().is_some_and(|table| table.open)
    }

    /// The items of a list that is about to change; `None` if it is full. Changes to lists are not journaled, so a list
    /// that an undecided region changes is no longer sure.
    pub fn list_mut(&mut self, list: Value) -> Option<&mut Vec<Value>> {
        let place = self.plain(list).object()?;
        let is_doubtful = self.is_guess || self.predates_region(place);
        self.note_change(Change::List(place));
        let is_full = matches!(self.heap.get(place), HeapObject::List { items, .. } if items.len() >= MOST_ITEMS);
        if is_full {
            self.note_full(place);
        }
        let HeapObject::List { items, sure } = self.state.heap.get_mut(place) else {
            return None;
        };
        *sure &= !is_doubtful && !is_full;
        if is_full {
            return None;
        }
        Some(items)
    }
}
