//! Which functions never come back to their caller. Code after a call of one is reached only by other ways.

use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::Functions;
use crate::elf::code::{Callee, Code};
use crate::elf::decode::Flow;

/// A function whose search takes more than this is taken to return.
const MOST_FOR_FUNCTION: usize = 1_000;
const MOST_FOR_FILE: usize = 200_000;
const DEEPEST_CALL: usize = 4;

/// For a function of another file.
pub fn never_returns(name: &[u8]) -> bool {
    let ends = [
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "abort",
        "err",
        "errx",
        "__assert_fail",
        "__cxa_throw",
        "__cxa_rethrow",
        "longjmp",
        "_longjmp",
        "siglongjmp",
        "__longjmp_chk",
        "pthread_exit",
        "_ZSt9terminatev",
    ];
    name.starts_with(b"exec") || ends.iter().any(|end| end.as_bytes() == name)
}

pub struct Endings<'a, 'c> {
    code: &'a Code<'c>,
    functions: &'a Functions,
    known: FxHashMap<u64, bool>,
    decoded: usize,
}

impl<'a, 'c> Endings<'a, 'c> {
    pub fn new(code: &'a Code<'c>, functions: &'a Functions) -> Self {
        Self {
            code,
            functions,
            known: FxHashMap::default(),
            decoded: 0,
        }
    }

    pub fn may_return(&mut self, start: u64) -> bool {
        self.returns(Callee::Local(start), 0)
    }

    fn returns(&mut self, callee: Callee, depth: usize) -> bool {
        let start = match callee {
            Callee::Local(start) => start,
            Callee::Imported(name) => return !never_returns(name),
            Callee::Unknown => return true,
        };
        if let Some(known) = self.known.get(&start) {
            return *known;
        }
        if depth > DEEPEST_CALL {
            return true;
        }
        // A function that calls itself finds this.
        self.known.insert(start, true);
        let returns = self.finds_return(start, depth);
        self.known.insert(start, returns);
        returns
    }

    fn finds_return(&mut self, start: u64, depth: usize) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![start];
        while let Some(address) = pending.pop() {
            if !seen.insert(address) {
                continue;
            }
            self.decoded += 1;
            if seen.len() > MOST_FOR_FUNCTION || self.decoded > MOST_FOR_FILE {
                return true;
            }
            let Some(instruction) = self.code.instruction(address) else {
                return true;
            };
            let after = Some(instruction.next()).filter(|next| !self.functions.starts_at(*next));
            match instruction.flow() {
                Flow::Return => return true,
                Flow::Stop => {}
                Flow::Next => pending.extend(after),
                Flow::Branch(target) => pending.extend(after.into_iter().chain([target])),
                Flow::Call(destination) => {
                    if self.returns(self.code.fixed_callee(destination), depth + 1) {
                        pending.extend(after);
                    }
                }
                Flow::Jump(destination) => match self.code.fixed_callee(destination) {
                    Callee::Local(target) => pending.push(target),
                    callee if self.returns(callee, depth + 1) => return true,
                    _ => {}
                },
            }
        }
        false
    }
}
