//! Follows what a function runs on every path, through its direct calls, up to the first guard.
//!
//! No condition is evaluated. An instruction counts only if no way from the function's start to its end leads around
//! it, so code behind a test of a variable, a table of functions or an IFUNC never does.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::endings::{Endings, never_returns};
use super::functions::Functions;
use crate::elf::arch::Arch;
use crate::elf::code::{Callee, Code};
use crate::elf::decode::{Destination, Flow, Instruction, Move, Place};

/// Instructions that are decoded for one start, and for all the starts of a file.
const MOST_FOR_START: usize = 40_000;
const MOST_FOR_FILE: usize = 600_000;
/// Between the load of a function's address and its call.
const LONGEST_APPROACH: usize = 8;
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
    endings: Endings<'a, 'c>,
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

impl<'a, 'c> Walker<'a, 'c> {
    pub fn new(code: &'a Code<'c>, functions: &'a Functions) -> Self {
        Self {
            code,
            functions,
            endings: Endings::new(code, functions),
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
        let mut graph = self.graph(start);
        let mut summary = self.summarize(start, &graph, depth);
        // Looking into every callee takes time, so it is done only where there is something to lose.
        if !summary.sightings.is_empty() {
            let has_cut = self.cut_after_last_calls(&mut graph);
            if self.cut_after_checks(&mut graph) || has_cut {
                summary = self.summarize(start, &graph, depth);
            }
        }
        let summary = Rc::new(summary);
        self.summaries.insert(start, summary.clone());
        summary
    }

    /// Makes an exit of each call that never returns, as one of a function that does the work the old way and then
    /// ends the process. Tells whether there was any.
    fn cut_after_last_calls(&mut self, graph: &mut [Node]) -> bool {
        let mut has_cut = false;
        for node in graph.iter_mut().filter(|node| !node.is_exit) {
            if node
                .callee
                .is_some_and(|callee| !self.endings.may_return(callee))
            {
                node.successors.clear();
                node.is_exit = true;
                has_cut = true;
            }
        }
        has_cut
    }

    /// AArch64 code asks the CPU through `getauxval`, which has no name in a static program. There
    /// a callee that may end the process counts as a guard.
    fn cut_after_checks(&mut self, graph: &mut [Node]) -> bool {
        if self.code.arch != Arch::AARCH64 || !self.code.is_static() {
            return false;
        }
        let mut has_cut = false;
        for node in graph.iter_mut() {
            let Some(callee) = node.callee else {
                continue;
            };
            let mut inner = self.graph(callee);
            if !node.is_exit && inner.iter().any(|node| node.successors.len() > 1) {
                let ends_at_once = inner
                    .iter()
                    .any(|node| node.is_exit && !self.may_return_at(node));
                node.is_exit = ends_at_once || self.cut_after_last_calls(&mut inner);
                has_cut |= node.is_exit;
            }
        }
        has_cut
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
        self.follow_registers(&mut nodes);
        nodes
    }

    /// With `-fno-plt` on AArch64, a call loads its function from the GOT into a register first.
    fn follow_registers(&self, graph: &mut [Node]) {
        let previous = sole_predecessors(graph);
        for index in 0..graph.len() {
            let Some(destination) = loaded_destination(graph, &previous, index) else {
                continue;
            };
            let node = &mut graph[index];
            match self.code.fixed_callee(destination) {
                Callee::Imported(name) if is_failure(name) || never_returns(name) => {
                    node.successors.clear();
                    node.is_exit = !is_failure(name);
                }
                callee => node.note(callee),
            }
        }
    }

    /// The node, and the addresses that may come after it.
    fn node(&self, address: u64, instruction: Instruction) -> (Node, [Option<u64>; 2]) {
        let flow = instruction.flow();
        // Code runs on into the next function only after a call that never returns, or the padding that follows it.
        let next = instruction.next();
        let may_be_last = matches!(flow, Flow::Call(_)) || next.is_multiple_of(8);
        let after = Some(next).filter(|_| !(may_be_last && self.functions.starts_at(next)));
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
            Flow::Call(destination) => match self.code.fixed_callee(destination) {
                Callee::Imported(name) if is_failure(name) => return (node, [None, None]),
                Callee::Imported(name) if never_returns(name) => [None, None],
                callee => {
                    node.note(callee);
                    [None, after]
                }
            },
            Flow::Jump(destination) => match self.code.fixed_callee(destination) {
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

/// For each node, the one before it, if there is no other way there.
fn sole_predecessors(graph: &[Node]) -> Vec<Option<usize>> {
    let mut previous = vec![None; graph.len()];
    // The function's callers lead to the first.
    let mut is_reached: Vec<bool> = (0..graph.len()).map(|index| index == 0).collect();
    for (index, node) in graph.iter().enumerate() {
        for &next in &node.successors {
            previous[next] = (!is_reached[next]).then_some(index);
            is_reached[next] = true;
        }
    }
    previous
}

/// Where a call or a jump through a register leads, if the straight code before it says so.
fn loaded_destination(
    graph: &[Node],
    previous: &[Option<usize>],
    index: usize,
) -> Option<Destination> {
    let register = graph[index].instruction.called_register()?;
    let approach: Vec<&Instruction> = std::iter::successors(previous[index], |at| previous[*at])
        .map(|at| &graph[at].instruction)
        .take_while(|instruction| instruction.flow() == Flow::Next)
        .take(LONGEST_APPROACH)
        .collect();
    let mut known = None;
    for instruction in approach.into_iter().rev() {
        let is_written = instruction.moves().into_iter().any(|step| {
            let (Move::Copy { to, .. } | Move::Choose { to, .. } | Move::Overwrite(to)) = step;
            to == Place::Register(register)
        });
        if is_written {
            known = instruction.address_for(register, known);
        }
    }
    known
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
