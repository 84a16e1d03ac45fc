//! The state of the interpreter, and the limits on its work.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashSet;

use super::PythonInstallation;
use super::record::{Event, Lookup, RecordedEvent, Unfollowed, UnfollowedKind};
use super::snapshot::State;
use super::value::{DictEntry, Frame, Key, Ref, Symbol, Value, name};
use crate::interpret::{HostProcess, Site};
use crate::python::memory::{self, Reservation};

/// Steps for one package's import, without the packages that it shares. PyTorch takes an eighth of this.
pub const IMPORT_STEPS: u64 = 60_000_000;
/// Steps for one statement of a module, without the modules that it imports. One that takes more is building a
/// table of data, not loading a library.
pub const STATEMENT_STEPS: u64 = 3_000_000;
/// Steps for one statement of a module within code that may not run at all.
pub const UNDECIDED_STEPS: u64 = 4_000;
/// The same for a statement that defines a function or a class. Large packages register thousands of those with
/// decorators and metaclasses, each with a long way to go.
pub const UNDECIDED_STEPS_OF_DEFINITION: u64 = 500;
/// Calls and imports within each other; Python's own limit is 1,000, and real imports stay under 150.
pub const DEEPEST: usize = 300;
/// Longer strings and lists name no library, and a loop could double them without end.
pub const LONGEST_TEXT: usize = 1 << 20;
pub const MOST_ITEMS: usize = 100_000;
/// Allocation is charged in steps, so that the limits on steps bound the memory too.
const BYTES_PER_STEP: usize = 2;
pub const STEPS_PER_OBJECT: u64 = 16;
/// Searching, comparing or moving memory is much cheaper than keeping it.
const SCANNED_BYTES_PER_STEP: usize = 64;
const STEPS_PER_EVENT: u64 = STEPS_PER_OBJECT * 8;

/// The bytes that an import may take between two checks of the memory for all.
const MEMORY_STRIDE: usize = 4 << 20;

/// Why evaluation stops early.
pub enum Exit {
    Raise(Ref),
    /// The module's statement is given up.
    Abandon,
    /// The whole import is given up.
    Halt,
}

pub type Eval<T = Value> = Result<T, Exit>;

/// Code that the real process may not run, and whose writes are therefore journaled so that they can be undone.
pub struct UndecidedRegion {
    /// The length of the journal when it began.
    pub first_write: usize,
    /// The heap's clock when it began. Writes to objects made since then need no undoing.
    pub clock: u32,
    /// `None` for one side of a condition. For the rest of a function, loop or `try` that may have been left, the
    /// nesting level of that construct.
    pub until: Option<u32>,
}

impl UndecidedRegion {
    /// Whether it is over when the construct at `level` ends.
    pub fn ends_with_level(&self, level: u32) -> bool {
        self.until.is_some_and(|until| until >= level)
    }
}

/// A change to one entry of a table. In the journal, `entry` is what was there before.
#[derive(Clone, Copy)]
pub struct Write {
    pub table: Ref,
    pub key: Key,
    /// `None` removes the entry.
    pub entry: Option<DictEntry>,
    pub is_variable: bool,
}

/// A running `try` body. From the first thing in it that may have raised unseen, its changes may not take place.
#[derive(Clone, Copy)]
pub struct Attempt {
    /// The heap's clock, `unseen_raises` and the length of `doubtful_changes` when it began.
    pub clock: u32,
    pub unseen_raises: u64,
    pub first_change: usize,
}

#[derive(Clone, Copy)]
pub enum Change {
    /// With what was there before.
    Entry(Write),
    List(Ref),
}

impl Change {
    pub fn place(self) -> Ref {
        match self {
            Self::Entry(write) => write.table,
            Self::List(list) => list,
        }
    }
}

/// What the running trial has shown so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trial {
    NoEffect,
    HasEffect,
    /// It would open a library, which later loads could then find loaded.
    Loads,
}

/// An `except` clause or a `with` that encloses the code.
pub struct Catcher {
    /// `None` for a `with`, which may catch anything and expects nothing.
    pub classes: Option<Value>,
    pub level: u32,
}

/// The failed lookups that a rerun takes to succeed, to see whether an exception then goes away.
#[derive(Default)]
pub struct Hypothesis {
    pub succeeding: Vec<Lookup>,
    /// If set, every lookup that is not listed succeeds too.
    pub all_except: Option<Vec<Lookup>>,
    /// The statement after which the answer is known, and the rerun stops.
    pub until: Option<Site>,
}

impl Hypothesis {
    pub fn succeed(lookups: &[Lookup], until: Site) -> Self {
        Self {
            succeeding: lookups.to_vec(),
            all_except: None,
            until: Some(until),
        }
    }

    pub fn all_succeed_except(lookups: &[Lookup], until: Site) -> Self {
        Self {
            succeeding: Vec::new(),
            all_except: Some(lookups.to_vec()),
            until: Some(until),
        }
    }

    pub fn lets_succeed(&self, lookup: Lookup) -> bool {
        self.succeeding.contains(&lookup)
            || self
                .all_except
                .as_ref()
                .is_some_and(|failing| !failing.contains(&lookup))
    }
}

pub struct Interpreter<'a> {
    pub state: State,
    pub host: &'a mut dyn HostProcess,
    pub python: &'a PythonInstallation<'a>,
    pub frame: Frame,
    pub callers: Vec<Frame>,
    /// The modules that are running, outermost first, each with the statement that it is at.
    pub running: Vec<(Symbol, Site)>,
    /// How many calls, loops, `try`s and `with`s enclose the running code.
    pub level: u32,
    pub catchers: Vec<Catcher>,
    /// The class statements whose metaclass is running, each with the scope in which its methods find `__class__`.
    pub unmade_classes: Vec<(Symbol, Ref)>,
    /// The exceptions whose handlers are running.
    pub handling: Vec<Ref>,
    /// The undecided regions that enclose the running code within its module, outermost first.
    pub regions: Vec<UndecidedRegion>,
    /// What those regions have overwritten.
    pub journal: Vec<Write>,
    /// How many undecided regions enclose the import of the running module.
    pub outer_regions: usize,
    /// Whether what is being evaluated rests on a guess.
    pub is_guess: bool,
    /// Counts the things that may have raised an exception which was not followed.
    pub unseen_raises: u64,
    /// The `try` bodies that enclose the running code within its module, and what they may not have done.
    pub attempts: Vec<Attempt>,
    pub doubtful_changes: Vec<Change>,
    /// Counts the errors that operations have raised because the code expected them.
    pub failed_operations: u64,
    /// Counts the names that were imported from a standard module, and that it may lack.
    pub doubtful_imports: u64,
    pub steps: u64,
    /// What `steps` was when the limits were last checked.
    last_step: u64,
    /// The value of `steps` at which the running statement is given up.
    pub statement_ends: u64,
    /// The steps that it may still take within undecided regions.
    pub undecided_steps_left: u64,
    /// The last statement that has run out of undecided steps.
    pub given_up: Option<Site>,
    /// Set while a function that unknown code may call is tried out.
    pub trial: Option<Trial>,
    /// The full containers and the skipped functions that have been dealt with.
    pub already_cut: FxHashSet<Ref>,
    /// At most so many bytes have been taken for objects. `memory` follows in large steps.
    pub allocated: usize,
    memory: Reservation,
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
            unmade_classes: Vec::new(),
            handling: Vec::new(),
            regions: Vec::new(),
            journal: Vec::new(),
            outer_regions: 0,
            is_guess: false,
            unseen_raises: 0,
            attempts: Vec::new(),
            doubtful_changes: Vec::new(),
            failed_operations: 0,
            doubtful_imports: 0,
            steps: 0,
            last_step: 0,
            statement_ends: IMPORT_STEPS,
            undecided_steps_left: UNDECIDED_STEPS,
            already_cut: FxHashSet::default(),
            allocated: 0,
            memory: Reservation::default(),
            given_up: None,
            trial: None,
            hypothesis: Hypothesis::default(),
            subject: None,
        }
    }

    /// Counts one step, and checks the limits.
    #[inline]
    pub fn step(&mut self) -> Eval<()> {
        self.steps += 1;
        if !self.regions.is_empty() {
            let taken = self.steps - self.last_step;
            self.undecided_steps_left = self.undecided_steps_left.saturating_sub(taken);
        }
        self.last_step = self.steps;
        if self.steps < self.statement_ends {
            Ok(())
        } else if self.steps < IMPORT_STEPS {
            Err(Exit::Abandon)
        } else {
            Err(Exit::Halt)
        }
    }

    /// Counts the steps for allocating so many bytes.
    pub fn charge(&mut self, bytes: usize) {
        self.steps += (bytes / BYTES_PER_STEP) as u64;
        self.allocated += bytes;
    }

    /// Counts the steps for reading or moving so many bytes.
    #[inline]
    pub fn charge_scan(&mut self, bytes: usize) {
        self.steps += (bytes / SCANNED_BYTES_PER_STEP) as u64;
    }

    /// Nearly every operation on a text reads all of it, if only to look for holes.
    #[inline]
    pub fn charge_text(&mut self, value: Value) {
        self.charge_scan(value.text().map_or(0, str::len));
    }

    /// Gives the import up if it has grown while the memory for all imports is used up.
    pub fn check_memory(&mut self) -> Eval<()> {
        if self.allocated < self.memory.bytes() + MEMORY_STRIDE {
            return Ok(());
        }
        self.memory.grow_to(self.allocated);
        if memory::has_room_for(MEMORY_STRIDE) {
            return Ok(());
        }
        self.steps = self.steps.max(IMPORT_STEPS);
        Err(Exit::Halt)
    }

    /// Whether the real process may not run the present code at all.
    pub fn is_undecided(&self) -> bool {
        self.outer_regions > 0 || !self.regions.is_empty()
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

    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::once(&self.frame).chain(self.callers.iter().rev())
    }

    /// The innermost place in the target's own code that is more than a wrapper around a load.
    pub fn site(&self) -> Site {
        for frame in self.frames() {
            let file = frame.home.file;
            if !file.is_empty() && !is_model(file) && !self.is_load_helper(frame) {
                return Site {
                    file,
                    line: frame.line,
                };
            }
        }
        Site::default()
    }

    /// Whether the frame is a call into a module that the catalog lists as loading libraries for others.
    fn is_load_helper(&self, frame: &Frame) -> bool {
        let module = self
            .peek(frame.home.globals, name!("__name__"))
            .and_then(Value::text);
        frame.code.is_some()
            && module.is_some_and(|module| self.python.catalog.load_helpers.matches(module))
    }

    pub fn record(&mut self, event: Event) {
        self.steps += STEPS_PER_EVENT;
        let segment = self.heap.segment;
        self.events.push(RecordedEvent { segment, event });
    }

    /// The events so far, without those of the shared imports that were taken over.
    pub fn local_events(&self) -> impl Iterator<Item = &Event> {
        self.events
            .iter()
            .filter(|recorded| recorded.segment == self.heap.segment)
            .map(|recorded| &recorded.event)
    }

    pub fn gap(&mut self, kind: UnfollowedKind) {
        self.record(Event::Gap(Unfollowed {
            site: self.site(),
            kind,
        }));
    }
}
