//! A problem is one thing that goes wrong, with its cause, however many processes meet it.

use std::cmp::Reverse;
use std::mem::Discriminant;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cause::Cause;
use crate::base::text::Name;
use crate::judge::{Facts, Severity, StepFacts};
use crate::loader::{LoadId, ObjectId, Spent};
use crate::simulate::{ImportFailure, Priority, Raised, StepId, Trace};

#[derive(Clone, Debug)]
pub enum ProblemKind {
    /// The program's dynamic loader is absent.
    NoInterpreter,
    /// A search for a library fails.
    Load {
        load: LoadId,
        cause: Cause,
    },
    /// A library lacks symbol versions that are needed of it.
    Versions {
        provider: ObjectId,
        versions: Vec<Name>,
    },
    /// Nothing defines these symbols. If they are `deferred`, the file loads, and the first call fails.
    Symbols {
        symbols: Vec<String>,
        provider: Option<ObjectId>,
        deferred: bool,
    },
    ExecutableStack,
    StaticTls {
        left: u64,
        spent: Vec<Spent>,
    },
    /// Python refuses a module about which the loader has no complaint.
    Import(ImportFailure),
}

#[derive(Clone)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The file that asks.
    pub path: Name,
    /// The library that it asks for, where it is one.
    pub name: Name,
    pub facts: Facts,
    /// What the judge makes of the facts. It decides which process is the witness.
    pub severity: Severity,
    /// The witness: the process that shows it best. `step`, `object` and the ids in `kind` belong to that one.
    pub trace: Arc<Trace>,
    pub step: Option<StepId>,
    pub object: ObjectId,
    /// Every entry point that meets it.
    pub entries: Vec<Name>,
    /// It goes away without LD_LIBRARY_PATH.
    pub from_library_path: bool,
}

/// What makes it the same problem in another process or a what-if.
#[derive(PartialEq, Eq, Hash)]
pub struct ProblemKey {
    kind: Discriminant<ProblemKind>,
    is_deferred: bool,
    path: Name,
    name: Name,
}

impl Problem {
    pub fn key(&self) -> ProblemKey {
        ProblemKey {
            kind: std::mem::discriminant(&self.kind),
            is_deferred: matches!(self.kind, ProblemKind::Symbols { deferred: true, .. }),
            path: self.path.clone(),
            name: self.name.clone(),
        }
    }

    /// The versions or symbols that are wanting.
    pub fn lacking(&self) -> Vec<&str> {
        match &self.kind {
            ProblemKind::Versions { versions, .. } => {
                versions.iter().map(|version| &**version).collect()
            }
            ProblemKind::Symbols { symbols, .. } => symbols.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// What Python code raises because of it.
    pub fn raised(&self) -> Option<&Raised> {
        self.trace.steps[self.step?].raised.as_deref()
    }

    pub fn cause(&self) -> Option<&Cause> {
        match &self.kind {
            ProblemKind::Load { cause, .. } => Some(cause),
            _ => None,
        }
    }

    /// Its facts where the process works as it is configured, and meets this only when that changes.
    pub fn facts_if_avoided(&self) -> Facts {
        match self.facts {
            Facts::Step(step) => Facts::Step(StepFacts {
                is_avoided: true,
                ..step
            }),
            _ => self.facts.clone(),
        }
    }

    /// The best witness is the one in which it is most severe, then the one that matters most to the user, and then
    /// the import that takes the shortest way there.
    fn worth_as_witness(&self) -> (Severity, Priority, Reverse<usize>) {
        (
            self.severity,
            self.trace.priority,
            Reverse(self.trace.sources.len()),
        )
    }

    /// Takes in the same problem from another process.
    fn join(&mut self, other: Self) {
        let mut entries = std::mem::take(&mut self.entries);
        let entry = &other.trace.entry.name;
        if entries.last() != Some(entry) {
            entries.push(entry.clone());
        }
        if other.worth_as_witness() > self.worth_as_witness() {
            *self = other;
        }
        self.entries = entries;
    }
}

/// Joins the problems that several processes meet, and keeps their order.
pub fn merge(all: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
    let mut merged: Vec<Problem> = Vec::new();
    let mut places = FxHashMap::default();
    for problem in all {
        let place = *places.entry(problem.key()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(known) => known.join(problem),
            None => merged.push(problem),
        }
    }
    merged
}
