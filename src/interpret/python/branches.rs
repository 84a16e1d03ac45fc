//! Conditions that cannot be decided.
//!
//! Both sides run, each from the same state, and what they write is then merged: where they differ, the likelier value
//! stays as a guess. If one side leaves its function, loop or `try`, the rest of that is an undecided region too.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::machine::{Eval, Exit, Interpreter, UndecidedRegion, Write};
use super::value::{DictEntry, Key, Ref, Value};

/// How a statement ends, other than by an exception.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Continue,
    Break,
    /// The value, and whether it is sure.
    Return(Value, bool),
    /// A generator has yielded.
    Pause,
}

impl Flow {
    fn is_return(self) -> bool {
        matches!(self, Self::Return(..))
    }
}

/// The last write to each entry.
type Writes = IndexMap<EntryPlace, Write, FxBuildHasher>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct EntryPlace {
    table: Ref,
    key: Key,
}

/// What one side of a condition has done.
struct Side {
    /// Or the exception that ended it.
    flow: Result<Flow, Ref>,
    writes: Writes,
    /// The outermost level that it may have left on the way.
    may_leave: Option<u32>,
}

/// How the code goes on after two ways that may end differently.
struct Joined {
    flow: Flow,
    /// The level that only one of them has left.
    may_leave: Option<u32>,
}

fn outermost(level: Option<u32>, other: Option<u32>) -> Option<u32> {
    level.into_iter().chain(other).min()
}

pub(super) fn merge_entries(
    usual: Option<DictEntry>,
    other: Option<DictEntry>,
    is_variable: bool,
) -> Option<DictEntry> {
    let (Some(usual), Some(other)) = (usual, other) else {
        // Code that reads a variable is taken to be on the path that has set it. An item or attribute may be absent.
        let only = usual.or(other)?;
        return Some(DictEntry {
            sure: only.sure && is_variable,
            ..only
        });
    };
    if usual.value == other.value {
        return Some(DictEntry {
            sure: usual.sure && other.sure,
            ..usual
        });
    }
    let value = usual.value.likelier(other.value);
    Some(DictEntry {
        value,
        sure: value == Value::Unknown,
        ..usual
    })
}

/// The local variables of a side that returns end with it, so it is given those of the side that goes on.
fn adopt_locals(returning: &mut Writes, continuing: &Writes, locals: Ref) {
    returning.retain(|place, _| place.table != locals);
    for (place, write) in continuing {
        if place.table == locals {
            returning.insert(*place, *write);
        }
    }
}

impl Interpreter<'_> {
    /// Runs both sides. `run` is told which: the usual one, for which the condition is false, runs first.
    pub fn fork(&mut self, mut run: impl FnMut(&mut Self, bool) -> Eval<Flow>) -> Eval<Flow> {
        let usual = self.run_side(|machine| run(machine, false))?;
        let other = self.run_side(|machine| run(machine, true))?;
        self.join_sides(usual, other)
    }

    /// Runs what may or may not run.
    pub fn maybe(&mut self, mut run: impl FnMut(&mut Self) -> Eval<Flow>) -> Eval<Flow> {
        self.fork(|machine, truth| if truth { run(machine) } else { Ok(Flow::Next) })
    }

    /// Evaluates what may or may not be evaluated; `None` if that raises.
    pub fn perhaps(&mut self, mut run: impl FnMut(&mut Self) -> Eval) -> Eval<Option<Value>> {
        let mut value = None;
        self.maybe(|machine| {
            value = Some(run(machine)?);
            Ok(Flow::Next)
        })?;
        Ok(value)
    }

    /// Runs one side and takes its writes back. Fails only if a limit is reached.
    fn run_side(&mut self, run: impl FnOnce(&mut Self) -> Eval<Flow>) -> Eval<Side> {
        let first_region = self.regions.len();
        let is_guess = self.is_guess;
        self.begin_region(None);
        let flow = run(self);
        self.is_guess = is_guess;
        let may_leave = self.regions[first_region..]
            .iter()
            .filter_map(|region| region.until)
            .min();
        // Within the side, what follows a possible exit is merged first.
        self.leave(0);
        let writes = self.undo_from(first_region);
        let flow = match flow {
            Ok(flow) => Ok(flow),
            Err(Exit::Raise(exception)) => Err(exception),
            Err(limit) => return Err(limit),
        };
        Ok(Side {
            flow,
            writes,
            may_leave,
        })
    }

    fn join_sides(&mut self, mut usual: Side, mut other: Side) -> Eval<Flow> {
        let mut may_leave = outermost(usual.may_leave, other.may_leave);
        let flow = match (usual.flow, other.flow) {
            (Ok(usual_flow), Ok(other_flow)) => {
                let joined = self.join_flows(usual_flow, other_flow);
                if !joined.flow.is_return() {
                    if usual_flow.is_return() {
                        self.may_return(usual_flow);
                        adopt_locals(&mut usual.writes, &other.writes, self.frame.locals);
                    } else if other_flow.is_return() {
                        self.may_return(other_flow);
                        adopt_locals(&mut other.writes, &usual.writes, self.frame.locals);
                    }
                }
                self.join_writes(&usual.writes, &other.writes);
                may_leave = outermost(may_leave, joined.may_leave);
                Ok(joined.flow)
            }
            (Ok(flow), Err(exception)) | (Err(exception), Ok(flow)) => {
                may_leave = outermost(may_leave, self.may_raise(exception));
                let survivor = if usual.flow.is_ok() { usual } else { other };
                for write in survivor.writes.into_values() {
                    self.write(write);
                }
                Ok(flow)
            }
            (Err(exception), Err(_)) => Err(Exit::Raise(exception)),
        };
        if let Some(level) = may_leave {
            self.may_have_left(level);
        }
        flow
    }

    /// The code goes on with the side that leaves less.
    fn join_flows(&self, usual: Flow, other: Flow) -> Joined {
        if let Flow::Return(value, is_sure) = usual
            && let Flow::Return(other_value, is_other_sure) = other
        {
            let is_sure = value == other_value && is_sure && is_other_sure;
            return Joined {
                flow: Flow::Return(value.likelier(other_value), is_sure),
                may_leave: None,
            };
        }
        if self.leaves_more(usual, other) {
            Joined {
                flow: other,
                may_leave: Some(self.level_left_by(usual)),
            }
        } else if self.leaves_more(other, usual) {
            Joined {
                flow: usual,
                may_leave: Some(self.level_left_by(other)),
            }
        } else {
            Joined {
                flow: usual,
                may_leave: None,
            }
        }
    }

    fn leaves_more(&self, flow: Flow, other: Flow) -> bool {
        self.level_left_by(flow) < self.level_left_by(other)
    }

    /// `u32::MAX` for a flow that leaves nothing.
    fn level_left_by(&self, flow: Flow) -> u32 {
        match flow {
            Flow::Next | Flow::Pause => u32::MAX,
            Flow::Continue => self.frame.loop_level + 1,
            Flow::Break => self.frame.loop_level,
            Flow::Return(..) => self.frame.level,
        }
    }

    /// Writes what holds after either of two ways. The heap must be in the state in which both began.
    fn join_writes(&mut self, usual: &Writes, other: &Writes) {
        let only_in_other = other
            .iter()
            .filter(|(place, _)| !usual.contains_key(*place));
        for (place, write) in usual.iter().chain(only_in_other) {
            let before = self.entry_at(*place);
            let after_usual = usual.get(place).map_or(before, |write| write.entry);
            let after_other = other.get(place).map_or(before, |write| write.entry);
            let entry = merge_entries(after_usual, after_other, write.is_variable);
            self.write(Write { entry, ..*write });
        }
    }

    fn entry_at(&self, place: EntryPlace) -> Option<DictEntry> {
        self.heap.get(place.table).table()?.get(place.key).copied()
    }

    fn begin_region(&mut self, until: Option<u32>) {
        self.heap.clock += 1;
        self.regions.push(UndecidedRegion {
            first_write: self.journal.len(),
            clock: self.heap.clock,
            until,
        });
    }

    /// Ends the regions from the index `first_region` on, takes back their writes, and returns those.
    fn undo_from(&mut self, first_region: usize) -> Writes {
        let overwritten = self
            .journal
            .split_off(self.regions[first_region].first_write);
        self.regions.truncate(first_region);
        self.charge_scan(size_of_val(&overwritten[..]));
        let mut writes = Writes::default();
        for old in &overwritten {
            let place = EntryPlace {
                table: old.table,
                key: old.key,
            };
            writes.entry(place).or_insert_with(|| Write {
                entry: self.entry_at(place),
                ..*old
            });
        }
        // The enclosing regions must not journal the undoing.
        let enclosing = std::mem::take(&mut self.regions);
        for old in overwritten.into_iter().rev() {
            self.write(old);
        }
        self.regions = enclosing;
        writes
    }

    /// From here to the end of the construct at `level`, the code may not run.
    /// The regions that would end no later than that become one.
    pub(super) fn may_have_left(&mut self, level: u32) {
        let ending_sooner = self
            .regions
            .iter()
            .rev()
            .take_while(|region| region.ends_with_level(level))
            .count();
        let first = self.regions.len() - ending_sooner;
        self.regions.truncate(first + 1);
        match self.regions.get_mut(first) {
            Some(region) => region.until = Some(level),
            None => self.begin_region(Some(level)),
        }
    }

    /// Ends the regions that last until the end of the construct at `level`.
    #[inline]
    pub fn leave(&mut self, level: u32) {
        while self
            .regions
            .last()
            .is_some_and(|region| region.ends_with_level(level))
        {
            let writes = self.undo_from(self.regions.len() - 1);
            self.join_writes(&writes, &Writes::default());
        }
    }

    /// Runs a loop, or one round of it. If that may have been left early, a later exit from it is only possible.
    pub fn leavable(&mut self, run: impl FnOnce(&mut Self) -> Eval<Flow>) -> Eval<Flow> {
        let joined = self.nested(|machine| {
            let flow = run(machine);
            machine.weaken_unreached_exit(flow)
        })?;
        if let Some(level) = joined.may_leave {
            self.may_have_left(level);
        }
        Ok(joined.flow)
    }

    /// Turns an exit that may not have been reached into going on, with a level that may have been left.
    fn weaken_unreached_exit(&mut self, flow: Eval<Flow>) -> Eval<Joined> {
        let may_be_unreached = self
            .regions
            .last()
            .is_some_and(|region| region.until == Some(self.level));
        let may_leave = match flow {
            Err(Exit::Raise(exception)) if may_be_unreached => self.may_raise(exception),
            Ok(exit @ (Flow::Break | Flow::Return(..))) if may_be_unreached => {
                self.may_return(exit);
                Some(self.level_left_by(exit))
            }
            flow => {
                return Ok(Joined {
                    flow: flow?,
                    may_leave: None,
                });
            }
        };
        Ok(Joined {
            flow: Flow::Next,
            may_leave,
        })
    }

    /// If `flow` is a `return`, remembers its value as one that the function may have returned.
    fn may_return(&mut self, flow: Flow) {
        if let Flow::Return(value, _) = flow {
            let earlier = self.frame.returned;
            self.frame.returned = Some(earlier.map_or(value, |earlier| earlier.likelier(value)));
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
