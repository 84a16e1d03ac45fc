//! Follows a string's address through registers and the stack, to see whether it becomes the name that `dlopen` opens.

use rustc_hash::FxHashSet;

use super::code::{Callee, Code};
use super::decode::{Convention, Flow, Move, Place};
use super::tables::is_dlopen;

/// For one reference to a string, on all its paths together.
const MOST_INSTRUCTIONS: usize = 1_000;
/// How many functions may stand between the one that names a library and `dlopen`.
const MOST_WRAPPERS: u8 = 2;

/// One way through the code.
#[derive(Clone)]
struct Path {
    address: u64,
    /// Where the string's address is now.
    holders: Vec<Place>,
    wrappers: u8,
}

impl Path {
    fn holds(&self, register: u8) -> bool {
        self.holders.contains(&Place::Register(register))
    }

    /// The moves of one instruction all read before any of them writes.
    fn apply(&mut self, moves: &[Move]) {
        let before = self.holders.clone();
        for change in moves {
            let (place, gets_it) = match *change {
                Move::Copy { to, from } => (to, before.contains(&from)),
                Move::Choose { to, from } => (to, from.iter().any(|from| before.contains(from))),
                Move::Overwrite(place) => (place, false),
            };
            self.holders.retain(|holder| *holder != place);
            if gets_it {
                self.holders.push(place);
            }
        }
    }

    /// The start of a function that is called from here.
    fn entering(&self, address: u64, convention: &Convention) -> Self {
        let arguments = convention.arguments.iter().copied();
        let given = arguments.filter(|register| self.holds(*register));
        Self {
            address,
            holders: given.map(Place::Register).collect(),
            wrappers: self.wrappers + 1,
        }
    }

    fn return_from_call(&mut self, convention: &Convention) {
        self.holders.retain(|holder| match holder {
            Place::Register(register) => convention.preserved.contains(register),
            Place::Stack { .. } => true,
        });
    }

    fn names_library_for(&self, function: &[u8], convention: &Convention) -> bool {
        // Its first argument is the namespace.
        let position = usize::from(function == b"dlmopen");
        is_dlopen(function) && self.holds(convention.arguments[position])
    }
}

/// Whether some path from `address` on gives `dlopen` what `register` holds there.
pub fn reaches_dlopen(code: &Code, address: u64, register: u8) -> bool {
    let convention = Convention::of(code.arch);
    let mut pending = vec![Path {
        address,
        holders: vec![Place::Register(register)],
        wrappers: 0,
    }];
    let mut seen = FxHashSet::default();
    while seen.len() < MOST_INSTRUCTIONS
        && let Some(mut path) = pending.pop()
    {
        if path.holders.is_empty() || path.wrappers > MOST_WRAPPERS || !seen.insert(path.address) {
            continue;
        }
        let Some(instruction) = code.instruction(path.address) else {
            continue;
        };
        path.address = instruction.next();
        match instruction.flow() {
            Flow::Next => path.apply(&instruction.moves()),
            // What is put first is followed last, so a long side way cannot use up the instructions.
            Flow::Branch(address) => pending.insert(
                0,
                Path {
                    address,
                    ..path.clone()
                },
            ),
            Flow::Call(destination) => {
                match code.callee(destination) {
                    Callee::Imported(name) if path.names_library_for(name, convention) => {
                        return true;
                    }
                    Callee::Local(start) => pending.insert(0, path.entering(start, convention)),
                    _ => {}
                }
                path.return_from_call(convention);
            }
            Flow::Jump(destination) => match code.callee(destination) {
                Callee::Imported(name) if path.names_library_for(name, convention) => return true,
                Callee::Local(address) => path.address = address,
                _ => continue,
            },
            Flow::Return | Flow::Stop => continue,
        }
        pending.push(path);
    }
    false
}
