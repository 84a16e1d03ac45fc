//! Conditions that cannot be decided.
//!
//! Both sides run, each from the same state, and what they write is then merged: where they differ, the likelier value
//! stays as a guess. If one side leaves its function, loop or `try`, the rest of that is an undecided stretch too.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::machine::{Eval, Exit, Interpreter, Stretch, Write};
use super::value::{DictEntry, Key, Ref, Value};

/// How a statement ends, other than by an exception.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Continue,
    Break,
    /// With whether the value is sure.
    Return(Value, bool),
    /// A generator has yielded.
    Pause,
}

type Writes = IndexMap<(Ref, Key), Write, FxBuildHasher>;

/// What one side of a condition has done.
struct Side {
    flow: Eval<Flow>,
    writes: Writes,
    /// The outermost level that it may have left on the way.
    may_leave: Option<u32>,
}

fn merge(
    usual: Option<DictEntry>,
    other: Option<DictEntry>,
    is_variable: bool,
) -> Option<DictEntry> {
    match (usual, other) {
        (Some(a), Some(b)) if a.value == b.value => Some(DictEntry {
            sure: a.sure && b.sure,
            ..a
        }),
        (Some(a), Some(b)) => {
            let value = a.value.likelier(b.value);
            Some(DictEntry {
                value,
                sure: value == Value::Unknown,
                ..a
            })
        }
        // Code that reads a variable is on the path that has set it.
        (a, b) => a.or(b).map(|entry| DictEntry {
            sure: entry.sure && is_variable,
            ..entry
        }),
    }
}

impl Interpreter<'_> {
    fn begin_stretch(&mut self, until: Option<u32>) {
        self.heap.clock += 1;
        self.stretches.push(Stretch {
            first_write: self.journal.len(),
            clock: self.heap.clock,
            until,
        });
    }

    /// Ends the stretches from the one at `place` on, takes back their writes, and returns those.
    fn undo_from(&mut self, place: usize) -> Writes {
        let (first, mut writes) = (self.stretches[place].first_write, Writes::default());
        self.stretches.truncate(place);
        let (outer, undone) = (
            std::mem::take(&mut self.stretches),
            self.journal.split_off(first),
        );
        for old in &undone {
            let now = self
                .heap
                .get(old.table)
                .table()
                .and_then(|table| table.get(old.key))
                .copied();
            writes
                .entry((old.table, old.key))
                .or_insert(Write { entry: now, ..*old });
        }
        undone.into_iter().rev().for_each(|old| self.write(old));
        self.stretches = outer;
        writes
    }

    /// Writes what holds after either of two ways, from the state in which both began.
    fn join(&mut self, usual: &Writes, other: &Writes) {
        for (place, write) in usual.iter().chain(
            other
                .iter()
                .filter(|(place, _)| !usual.contains_key(*place)),
        ) {
            let before = self
                .heap
                .get(write.table)
                .table()
                .and_then(|table| table.get(write.key))
                .copied();
            let [a, b] = [usual, other].map(|side| side.get(place).map_or(before, |own| own.entry));
            self.write(Write {
                entry: merge(a, b, write.is_variable),
                ..*write
            });
        }
    }

    fn side(&mut self, run: impl FnOnce(&mut Self) -> Eval<Flow>) -> Side {
        let (place, is_guess) = (self.stretches.len(), self.is_guess);
        self.begin_stretch(None);
        let flow = run(self);
        self.is_guess = is_guess;
        let may_leave = self.stretches[place..]
            .iter()
            .filter_map(|stretch| stretch.until)
            .min();
        // Within the side, what follows a possible exit is merged first.
        self.leave(0);
        Side {
            flow,
            writes: self.undo_from(place),
            may_leave,
        }
    }

    /// The level that a flow leaves; for one that goes on, more than any.
    fn target(&self, flow: Flow) -> u32 {
        match flow {
            Flow::Next | Flow::Pause => u32::MAX,
            Flow::Continue => self.frame.loop_level + 1,
            Flow::Break => self.frame.loop_level,
            Flow::Return(..) => self.frame.level,
        }
    }

    /// Runs both sides. `run` is told which: the usual one is that for which the condition is false.
    pub fn fork(&mut self, mut run: impl FnMut(&mut Self, bool) -> Eval<Flow>) -> Eval<Flow> {
        let mut sides = Vec::with_capacity(2);
        for truth in [false, true] {
            match self.side(|machine| run(machine, truth)) {
                Side {
                    flow: Err(exit @ (Exit::Abandon | Exit::Halt)),
                    ..
                } => return Err(exit),
                side => sides.push(side),
            }
        }
        let mut may_leave = sides.iter().filter_map(|side| side.may_leave).min();
        let (mut live, mut raised) = (Vec::with_capacity(2), None);
        for Side { flow, writes, .. } in sides {
            match flow {
                Ok(flow) => live.push((flow, writes)),
                Err(Exit::Raise(exception)) => raised = raised.or(Some(exception)),
                Err(_) => {}
            }
        }
        if let Some(exception) = raised.filter(|_| !live.is_empty()) {
            may_leave = may_leave.into_iter().chain(self.may_raise(exception)).min();
        }
        let flow = match &mut live[..] {
            [(a, usual), (b, other)] => {
                let (stays, leaves) = if self.target(*a) >= self.target(*b) {
                    (*a, *b)
                } else {
                    (*b, *a)
                };
                if matches!(leaves, Flow::Return(..)) && !matches!(stays, Flow::Return(..)) {
                    self.may_return(leaves);
                    // Its variables end with it.
                    let (gone, kept) = if leaves == *a {
                        (&mut *usual, &*other)
                    } else {
                        (&mut *other, &*usual)
                    };
                    gone.retain(|(table, _), _| *table != self.frame.locals);
                    gone.extend(
                        kept.iter()
                            .filter(|((table, _), _)| *table == self.frame.locals)
                            .map(|(at, own)| (*at, *own)),
                    );
                }
                self.join(usual, other);
                if self.target(stays) != self.target(leaves) {
                    may_leave = may_leave.into_iter().chain([self.target(leaves)]).min();
                }
                Ok(match (*a, *b) {
                    (Flow::Return(a, a_sure), Flow::Return(b, b_sure)) => {
                        Flow::Return(a.likelier(b), a == b && a_sure && b_sure)
                    }
                    _ => stays,
                })
            }
            [(flow, writes)] => {
                writes.values().for_each(|write| self.write(*write));
                Ok(*flow)
            }
            _ => raised.map_or(Ok(Flow::Next), |exception| Err(Exit::Raise(exception))),
        };
        may_leave
            .into_iter()
            .for_each(|level| self.may_have_left(level));
        flow
    }

    /// Runs what may or may not run.
    pub fn maybe(&mut self, mut run: impl FnMut(&mut Self) -> Eval<Flow>) -> Eval<Flow> {
        self.fork(|machine, truth| if truth { run(machine) } else { Ok(Flow::Next) })
    }

    /// Evaluates what may or may not be evaluated; `None` where that raises.
    pub fn perhaps(&mut self, mut run: impl FnMut(&mut Self) -> Eval) -> Eval<Option<Value>> {
        let mut value = None;
        self.maybe(|machine| {
            run(machine)
                .map(|own| value = Some(own))
                .map(|()| Flow::Next)
        })?;
        Ok(value)
    }

    /// From here to the end of the construct at `level`, the code may not run.
    fn may_have_left(&mut self, level: u32) {
        let inner = self
            .stretches
            .iter()
            .rev()
            .take_while(|own| own.until.is_some_and(|until| until >= level))
            .count();
        let first = self.stretches.len() - inner;
        self.stretches.truncate(first + 1);
        match self.stretches.get_mut(first) {
            Some(stretch) => stretch.until = Some(level),
            None => self.begin_stretch(Some(level)),
        }
    }

    /// Ends the stretches that last until the end of the construct at `level`.
    #[inline]
    pub fn leave(&mut self, level: u32) {
        while self
            .stretches
            .last()
            .is_some_and(|last| last.until.is_some_and(|until| until >= level))
        {
            let writes = self.undo_from(self.stretches.len() - 1);
            self.join(&writes, &Writes::default());
        }
    }

    /// Runs a loop, or one round of it. Where that may have been left early, a later exit from it is only possible.
    pub fn leavable(&mut self, run: impl FnOnce(&mut Self) -> Eval<Flow>) -> Eval<Flow> {
        let mut may_leave = None;
        let flow = self.nested(|machine| {
            let flow = run(machine);
            if machine
                .stretches
                .last()
                .is_none_or(|last| last.until != Some(machine.level))
            {
                return flow;
            }
            match flow {
                Err(Exit::Raise(exception)) => may_leave = machine.may_raise(exception),
                Ok(exit @ (Flow::Break | Flow::Return(..))) => {
                    machine.may_return(exit);
                    may_leave = Some(machine.target(exit));
                }
                flow => return flow,
            }
            Ok(Flow::Next)
        });
        may_leave
            .into_iter()
            .for_each(|level| self.may_have_left(level));
        flow
    }

    fn may_return(&mut self, flow: Flow) {
        if let Flow::Return(value, _) = flow {
            self.frame.returned = Some(
                self.frame
                    .returned
                    .map_or(value, |earlier| earlier.likelier(value)),
            );
        }
    }

    /// Runs a construct that `return`, `break`, `continue` or an exception can leave.
    #[inline]
    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.level += 1;
        let result = run(self);
        self.leave(self.level);
        self.level -= 1;
        result
    }
}
