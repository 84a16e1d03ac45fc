//! The state of the interpreter, and the operations on objects that everything else stands on.

use std::ops::{Deref, DerefMut};

use super::PythonInstallation;
use super::record::{Event, Lookup, Unfollowed, UnfollowedKind};
use super::snapshot::State;
use super::value::{DictEntry, Frame, HOLE, Key, Object, Ref, Symbol, Table, Value, name};
use crate::interpret::{HostProcess, Site};

/// Steps for one package's import, without the packages that it shares. PyTorch takes an eighth of this.
pub const IMPORT_STEPS: u64 = 60_000_000;
/// Steps for one statement of a module, without the modules that it imports. More than this builds a table.
pub const STATEMENT_STEPS: u64 = 3_000_000;
/// Steps for one statement of a module within functions that may not be called at all: at first, and once a package's
/// import has taken `LARGE_IMPORT` steps. Such a package registers thousands of operators, each with a long way to go.
pub const UNDECIDED_STEPS: [u64; 2] = [20_000, 500];
pub const LARGE_IMPORT: u64 = 1_000_000;
/// Calls and imports within each other; Python's own limit is 1,000, and real imports stay under 150.
pub const DEEPEST: usize = 300;
/// Longer strings and lists name no library, and a loop could double them without end.
pub const LONGEST_TEXT: usize = 1 << 20;
pub const MOST_ITEMS: usize = 100_000;
/// Making this many bytes or items counts as a step, so that steps bound the memory too.
const BYTES_PER_STEP: usize = 2;
const STEPS_PER_OBJECT: u64 = 16;

/// Among the variables that were read, it stands for a look at all of them.
pub const EVERY_VARIABLE: &str = "=";

pub enum Exit {
    Raise(Ref),
    /// The module's statement is given up.
    Abandon,
    /// So is the whole import.
    Halt,
}

pub type Eval<T = Value> = Result<T, Exit>;

/// A stretch of code that may not run, and whose writes can therefore be undone.
pub struct Stretch {
    pub first_write: usize,
    pub clock: u32,
    /// For the rest of a function, loop or `try` that may have been left: the nesting level at which it ends.
    pub until: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Write {
    pub table: Ref,
    pub key: Key,
    pub entry: Option<DictEntry>,
    pub is_variable: bool,
}

/// An `except` clause or a `with` that encloses the code.
pub struct Catcher {
    /// `None` for a `with`, which may catch anything and expects nothing.
    pub classes: Option<Value>,
    pub level: u32,
}

/// What is taken to succeed, to see whether an exception then goes away.
#[derive(Default)]
pub struct Hypothesis {
    pub these: Vec<Lookup>,
    /// Everything, but for those listed.
    pub all_but: Option<Vec<Lookup>>,
    /// The statement after which the answer is known.
    pub until: Option<Site>,
}

pub struct Interpreter<'a> {
    pub state: State,
    pub host: &'a mut dyn HostProcess,
    pub python: &'a PythonInstallation<'a>,
    pub frame: Frame,
    pub callers: Vec<Frame>,
    /// The modules that are running, outermost first, each with the statement that it is at.
    pub running: Vec<(Symbol, Site)>,
    pub level: u32,
    pub catchers: Vec<Catcher>,
    pub handling: Vec<Ref>,
    /// The undecided stretches within the running module, what they have overwritten, and how many are outside it.
    pub stretches: Vec<Stretch>,
    pub journal: Vec<Write>,
    pub outer_stretches: usize,
    /// Whether what is being evaluated rests on a guess.
    pub is_guess: bool,
    /// Counts the things that may have raised an exception which was not followed.
    pub unseen_raises: u64,
    pub steps: u64,
    /// What `steps` was when it was last held against the limits.
    last_step: u64,
    pub statement_ends: u64,
    pub undecided_steps: u64,
    /// The last statement that has run out of those.
    pub given_up: Option<Site>,
    pub hypothesis: Hypothesis,
    /// The module whose import is being worked out for all processes to share.
    pub subject: Option<Symbol>,
}

impl Deref for Interpreter<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Interpreter<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

/// The models of the standard library and the catalog's stand-ins have names such as `<os>` for their files.
pub fn is_model(file: Symbol) -> bool {
    file.starts_with('<')
}

impl<'a> Interpreter<'a> {
    pub fn new(
        state: State,
        host: &'a mut dyn HostProcess,
        python: &'a PythonInstallation<'a>,
    ) -> Self {
        Self {
            state,
            host,
            python,
            frame: Frame::default(),
            callers: Vec::new(),
            running: Vec::new(),
            level: 0,
            catchers: Vec::new(),
            handling: Vec::new(),
            stretches: Vec::new(),
            journal: Vec::new(),
            outer_stretches: 0,
            is_guess: false,
            unseen_raises: 0,
            steps: 0,
            last_step: 0,
            statement_ends: IMPORT_STEPS,
            undecided_steps: 0,
            given_up: None,
            hypothesis: Hypothesis::default(),
            subject: None,
        }
    }

    #[inline]
    pub fn step(&mut self) -> Eval<()> {
        self.steps += 1;
        let since_last = self.steps - std::mem::replace(&mut self.last_step, self.steps);
        self.undecided_steps += if self.stretches.is_empty() {
            0
        } else {
            since_last
        };
        if self.steps < self.statement_ends {
            return Ok(());
        }
        Err(if self.steps < IMPORT_STEPS {
            Exit::Abandon
        } else {
            Exit::Halt
        })
    }

    pub fn charge(&mut self, bytes: usize) {
        self.steps += (bytes / BYTES_PER_STEP) as u64;
    }

    pub fn is_undecided(&self) -> bool {
        self.outer_stretches > 0 || !self.stretches.is_empty()
    }

    /// The result of `work`, and whether it rests on no guess.
    #[inline]
    pub fn surely<T>(&mut self, work: impl FnOnce(&mut Self) -> Eval<T>) -> Eval<(T, bool)> {
        let outer = std::mem::take(&mut self.is_guess);
        let result = work(self);
        let is_sure = !self.is_guess;
        self.is_guess |= outer;
        Ok((result?, is_sure))
    }

    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::once(&self.frame).chain(self.callers.iter().rev())
    }

    /// The innermost place in the target's own code that is more than a wrapper around a load.
    pub fn site(&self) -> Site {
        let is_helper = |frame: &Frame| {
            let module = self
                .peek(frame.home.globals, name!("__name__"))
                .and_then(Value::text);
            frame.code.is_some()
                && module.is_some_and(|module| self.python.catalog.load_helpers.matches(module))
        };
        let own = self.frames().find(|frame| {
            !frame.home.file.is_empty() && !is_model(frame.home.file) && !is_helper(frame)
        });
        own.map_or(
            Site {
                file: Symbol::default(),
                line: 0,
            },
            |frame| Site {
                file: frame.home.file,
                line: frame.line,
            },
        )
    }

    pub fn record(&mut self, event: Event) {
        self.steps += STEPS_PER_OBJECT * 8;
        self.state.events.push((self.state.heap.segment, event));
    }

    pub fn gap(&mut self, kind: UnfollowedKind) {
        self.record(Event::Gap(Unfollowed {
            site: self.site(),
            kind,
        }));
    }

    pub fn add(&mut self, object: Object) -> Ref {
        self.steps += STEPS_PER_OBJECT;
        self.heap.add(object)
    }

    pub fn object(&self, value: Value) -> Option<&Object> {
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
            self.add(Object::List { items, sure: true }).into()
        }
    }

    pub fn tuple(&mut self, items: Vec<Value>) -> Value {
        self.charge(size_of_val(&items[..]));
        if items.len() > MOST_ITEMS {
            Value::Unknown
        } else {
            self.add(Object::Tuple(items)).into()
        }
    }

    pub fn strs<T: AsRef<str>>(&mut self, texts: impl IntoIterator<Item = T>) -> Value {
        let items = texts
            .into_iter()
            .take(MOST_ITEMS + 1)
            .map(|text| self.str(text.as_ref()))
            .collect();
        self.list(items)
    }

    pub fn instance(&mut self, class: Ref, inner: Option<Value>) -> Ref {
        self.add(Object::Instance {
            class,
            attributes: Table::default(),
            inner,
        })
    }

    /// The string, list or dictionary that an instance of a derived class holds; any other value is itself.
    pub fn plain(&self, value: Value) -> Value {
        if let Some(Object::Instance {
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
            Object::Dict(_) | Object::Set(_) => Some(place),
            Object::View(owner) => Some(*owner),
            _ => None,
        }
    }

    /// The items of a list or a tuple, and whether it surely has just those.
    pub fn sequence(&self, value: Value) -> Option<(&[Value], bool)> {
        match self.object(self.plain(value))? {
            Object::List { items, sure } => Some((items, *sure)),
            Object::Tuple(items) => Some((items, true)),
            _ => None,
        }
    }

    /// `None` for a value that could be equal to anything.
    pub fn key(&self, value: Value) -> Option<Key> {
        /// Keys are tuples of tuples at most.
        const DEEPEST_KEY: u32 = 4;
        fn key(machine: &Interpreter, value: Value, depth: u32) -> Option<Key> {
            Some(match machine.plain(value) {
                Value::Unknown | Value::Inert => return None,
                Value::Str(text) => (!text.contains(HOLE)).then(|| text.into())?,
                Value::Bytes(text) => Key::of((0, text.precomputed_hash())),
                Value::None => Key::of(1),
                Value::Bool(truth) => Key::of((2, i64::from(truth))),
                Value::Int(number) => Key::of((2, number)),
                Value::Float(number) => Key::of((3, number.to_bits())),
                Value::Native(family, name) => Key::of((4, family, name.precomputed_hash())),
                Value::Object(place) => match machine.heap.get(place) {
                    Object::Tuple(items) if depth < DEEPEST_KEY && items.len() < 32 => {
                        items.iter().try_fold(Key::of(5), |all, item| {
                            Some(Key::of((all.0, key(machine, *item, depth + 1)?.0)))
                        })?
                    }
                    Object::Tuple(_) => return None,
                    _ => Key::of((6, u64::from(place.segment) << 32 | u64::from(place.index))),
                },
            })
        }
        key(self, value, 0)
    }

    /// A table's value, without regard to how sure it is.
    pub fn peek(&self, table: Ref, key: impl Into<Key>) -> Option<Value> {
        Some(self.heap.get(table).table()?.get(key)?.value)
    }

    /// A table's value; `Unknown` where it has none but is open.
    #[inline]
    pub fn read(&mut self, table: Ref, key: impl Into<Key>) -> Option<Value> {
        let table = self.state.heap.get(table).table()?;
        match table.get(key) {
            Some(entry) => {
                self.is_guess |= !entry.sure;
                Some(entry.value)
            }
            None => table.open.then_some(Value::Unknown),
        }
    }

    /// Sets or removes an entry, so that an undecided stretch can take that back.
    pub fn write(&mut self, write: Write) {
        let Write {
            table: place,
            key,
            entry,
            ..
        } = write;
        let is_journaled = self
            .stretches
            .last()
            .is_some_and(|last| self.heap.is_older_than(place, last.clock));
        let Some(table) = self.state.heap.get_mut(place).table_mut() else {
            return;
        };
        let old = match entry {
            Some(_) if table.entries.len() >= MOST_ITEMS && !table.entries.contains_key(&key) => {
                return table.open = true;
            }
            Some(entry) => table.entries.insert(key, entry),
            None => table.entries.shift_remove(&key),
        };
        self.steps += if old.is_none() {
            STEPS_PER_OBJECT / 2
        } else {
            0
        };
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

    pub fn set_item(&mut self, table: Ref, key: Value, value: Value) {
        match self.key(key) {
            Some(hashed) => {
                let entry = Some(DictEntry {
                    key,
                    value,
                    sure: !self.is_guess,
                });
                self.write(Write {
                    table,
                    key: hashed,
                    entry,
                    is_variable: false,
                });
            }
            None => self.open(table),
        }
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
        // A module whose name is not known is not among those that are asked for by name.
        if table != self.types.modules && !self.is_open(table) {
            self.heap
                .get_mut(table)
                .table_mut()
                .into_iter()
                .for_each(|table| table.open = true);
        }
    }

    pub fn is_open(&self, table: Ref) -> bool {
        self.heap.get(table).table().is_some_and(|table| table.open)
    }

    /// The items of a list that is about to change. One that an undecided stretch changes is no longer sure.
    pub fn list_mut(&mut self, list: Value) -> Option<&mut Vec<Value>> {
        let place = self.plain(list).object()?;
        let is_doubtful = self.is_guess
            || self
                .stretches
                .last()
                .is_some_and(|last| self.heap.is_older_than(place, last.clock));
        let Object::List { items, sure } = self.state.heap.get_mut(place) else {
            return None;
        };
        *sure &= !is_doubtful && items.len() < MOST_ITEMS;
        (items.len() < MOST_ITEMS).then_some(items)
    }
}
