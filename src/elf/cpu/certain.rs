//! Follows what a function runs on every path, through its direct calls, up to the first guard.
//!
//! No condition is evaluated. An instruction counts only if no way from the function's start to its end leads around
//! it, so code behind a test of a variable, a table of functions or an IFUNC never does.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::functions::Functions;
use crate::elf::code::{Callee, Code};
use crate::elf::decode::{Flow, Instruction};

/// Instructions that are decoded for one start, and for all the starts of a file.
const MOST_FOR_START: usize = 40_000;
const MOST_FOR_FILE: usize = 600_000;
const DEEPEST_CALL: usize = 24;

/// An instruction of an extension.
#[derive(Clone)]
pub struct Sighting {
    pub feature: &'static str,
    pub address: u64,
    /// The starts of the functions that lead to it, outermost first.
    pub path: Vec<u64>,
}

/// What a call of one function certainly does.
#[derive(Default)]
struct Summary {
    sightings: Vec<Sighting>,
    /// It may ask the CPU, so whether the caller goes on may depend on the answer.
    has_guard: bool,
    /// It never returns, or it is not known whether it does.
    may_end: bool,
}

/// An instruction, in the graph of one function.
struct Node {
    address: u64,
    instruction: Instruction,
    /// The indexes of the nodes that may run next.
    successors: Vec<usize>,
    /// The function may be left here.
    is_exit: bool,
    /// The function of the same file that it calls, or jumps to as its last act.
    callee: Option<u64>,
    is_guard: bool,
}

pub struct Walker<'a, 'c> {
    code: &'a Code<'c>,
    functions: &'a Functions,
    summaries: FxHashMap<u64, Rc<Summary>>,
    decoded: usize,
    /// The value of `decoded` at which the present start is given up.
    limit: usize,
}

/// Functions of other files that tell what the CPU has.
pub fn is_guard_function(name: &[u8]) -> bool {
    matches!(
        name,
        b"getauxval" | b"__getauxval" | b"__cpu_indicator_init" | b"__x86_get_cpu_feature_leaf"
    )
}

/// These are called where the code has found itself broken, which is no way to do without an extension.
fn is_failure(name: &[u8]) -> bool {
    matches!(
        name,
        b"__stack_chk_fail" | b"_Unwind_Resume" | b"__cxa_throw_bad_array_new_length"
    ) || name.starts_with(b"_ZSt") && memchr::memmem::find(name, b"__throw_").is_some()
}

fn never_returns(name: &[u8]) -> bool {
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

impl<'a, 'c> Walker<'a, 'c> {
    pub fn new(code: &'a Code<'c>, functions: &'a Functions) -> Self {
        Self {
            code,
            functions,
            summaries: FxHashMap::default(),
            decoded: 0,
            limit: 0,
        }
    }

    /// The first instruction of each extension that the function at `start` certainly runs.
    pub fn follow(&mut self, start: u64) -> Vec<Sighting> {
        self.limit = MOST_FOR_FILE.min(self.decoded + MOST_FOR_START);
        self.summary(start, 0).sightings.clone()
    }

    fn summary(&mut self, start: u64, depth: usize) -> Rc<Summary> {
        if let Some(known) = self.summaries.get(&start) {
            return known.clone();
        }
        if depth > DEEPEST_CALL {
            return Rc::default();
        }
        // A function that calls itself finds this.
        self.summaries.insert(start, Rc::default());
        let graph = self.graph(start);
        let summary = Rc::new(self.summarize(start, &graph, depth));
        self.summaries.insert(start, summary.clone());
        summary
    }

    fn summarize(&mut self, start: u64, graph: &[Node], depth: usize) -> Summary {
        let mut summary = Summary {
            has_guard: graph.iter().any(|node| node.is_guard),
            may_end: !graph.iter().any(|node| self.may_return_at(node)),
            ..Summary::default()
        };
        for node in unavoidable(graph) {
            // After a guard, a branch may lead to a call that never returns, which the graph does not show.
            if summary.has_guard && node.successors.len() > 1 {
                break;
            }
            for feature in node.instruction.features() {
                summary.add(Sighting {
                    feature,
                    address: node.address,
                    path: vec![start],
                });
            }
            let Some(callee) = node.callee else {
                continue;
            };
            let inner = self.summary(callee, depth + 1);
            for sighting in &inner.sightings {
                let path = [&[start], &sighting.path[..]].concat();
                summary.add(Sighting { path, ..*sighting });
            }
            summary.has_guard |= inner.has_guard;
            // A function that asks the CPU may end the process, and never come back, if the answer is no.
            if inner.may_end || inner.has_guard {
                summary.may_end |= inner.may_end;
                break;
            }
        }
        summary
    }

    fn may_return_at(&self, node: &Node) -> bool {
        node.is_exit && !matches!(node.instruction.flow(), Flow::Call(_) | Flow::Stop)
    }

    /// The instructions that can be reached from `start` without a call. The first node is the one there.
    fn graph(&mut self, start: u64) -> Vec<Node> {
        let mut nodes: Vec<Node> = Vec::new();
        let mut indexes = FxHashMap::default();
        // Each address comes with the node that leads there.
        let mut pending: Vec<(Option<usize>, u64)> = vec![(None, start)];
        while let Some((from, address)) = pending.pop() {
            let mut index = indexes.get(&address).copied();
            if index.is_none()
                && self.decoded < self.limit
                && let Some(instruction) = self.code.instruction(address)
            {
                self.decoded += 1;
                index = Some(nodes.len());
                indexes.insert(address, nodes.len());
                let (node, next) = self.node(address, instruction);
                pending.extend(next.into_iter().flatten().map(|next| (index, next)));
                nodes.push(node);
            }
            match (from, index) {
                (Some(from), Some(index)) => nodes[from].successors.push(index),
                // What cannot be read may return at once.
                (Some(from), None) => nodes[from].is_exit = true,
                (None, _) => {}
            }
        }
        nodes
    }

    /// The node, and the addresses that may come after it.
    fn node(&self, address: u64, instruction: Instruction) -> (Node, [Option<u64>; 2]) {
        let flow = instruction.flow();
        // Code runs on into the next function only after a call that never returns.
        let after = Some(instruction.next()).filter(|next| !self.functions.starts_at(*next));
        let mut node = Node {
            address,
            is_guard: instruction.asks_the_cpu(),
            instruction,
            successors: Vec::new(),
            is_exit: false,
            callee: None,
        };
        let next = match flow {
            Flow::Next => [None, after],
            Flow::Branch(target) => [Some(target), after],
            Flow::Return | Flow::Stop => [None, None],
            Flow::Call(destination) => match self.code.callee(destination) {
                Callee::Imported(name) if is_failure(name) => return (node, [None, None]),
                Callee::Imported(name) if never_returns(name) => [None, None],
                callee => {
                    node.note(callee);
                    [None, after]
                }
            },
            Flow::Jump(destination) => match self.code.callee(destination) {
                Callee::Local(target) if !self.functions.starts_at(target) => [None, Some(target)],
                callee => {
                    node.note(callee);
                    [None, None]
                }
            },
        };
        node.is_exit = next[1].is_none();
        (node, next)
    }
}

impl Node {
    fn note(&mut self, callee: Callee) {
        match callee {
            Callee::Local(address) => self.callee = Some(address),
            Callee::Imported(name) => self.is_guard = is_guard_function(name),
            Callee::Unknown => {}
        }
    }
}

impl Summary {
    fn add(&mut self, sighting: Sighting) {
        if self
            .sightings
            .iter()
            .all(|known| known.feature != sighting.feature)
        {
            self.sightings.push(sighting);
        }
    }
}

/// The nodes that lie on every way from the first to an exit, in the order in which they run.
///
/// Any one way holds them all. A node of it is unavoidable unless a detour from an earlier one rejoins the way after it.
fn unavoidable(graph: &[Node]) -> Vec<&Node> {
    let way = way_to_exit(graph);
    let mut places = vec![None; graph.len()];
    for (place, index) in way.iter().enumerate() {
        places[*index] = Some(place);
    }
    let mut seen = vec![false; graph.len()];
    let mut farthest = 0;
    let mut found = Vec::new();
    for (place, &index) in way.iter().enumerate() {
        if farthest <= place {
            found.push(&graph[index]);
        }
        let mut pending = vec![index];
        while let Some(index) = pending.pop() {
            if graph[index].is_exit {
                return found;
            }
            for &next in &graph[index].successors {
                match places[next] {
                    Some(place) => farthest = farthest.max(place),
                    None if !std::mem::replace(&mut seen[next], true) => pending.push(next),
                    None => {}
                }
            }
        }
    }
    found
}

/// A shortest way from the first node to an exit. In a function that has none, it ends at the first branch.
fn way_to_exit(graph: &[Node]) -> Vec<usize> {
    let mut previous: Vec<Option<usize>> = vec![None; graph.len()];
    let mut queue = Vec::from_iter(graph.first().map(|_| 0));
    let mut done = 0;
    while let Some(&index) = queue.get(done) {
        done += 1;
        for &next in &graph[index].successors {
            if next != 0 && previous[next].is_none() {
                previous[next] = Some(index);
                queue.push(next);
            }
        }
    }
    let exit = queue.iter().find(|index| graph[**index].is_exit);
    let end = exit.or_else(|| {
        queue
            .iter()
            .find(|index| graph[**index].successors.len() != 1)
    });
    let end = end.or(queue.last()).copied();
    let mut way: Vec<usize> = std::iter::successors(end, |index| previous[*index]).collect();
    way.reverse();
    way
}
