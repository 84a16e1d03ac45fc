//! The record of one process. It says what happened, and nothing of how much that matters.

use std::sync::Arc;

use index_vec::IndexVec;

use super::entry::{EntryPoint, Focus, Host, Priority, Purpose, Reliance};
use super::import_failure::ImportFailure;
use crate::base::footprint::Footprint;
use crate::base::text::Name;
use crate::gap::{Assumption, Gap};
use crate::interpret::Guard;
use crate::interpret::python::is_standard;
use crate::loader::{Failure, Load, LoadId, Mode, Object, ObjectId, Outcome};
use crate::model::System;

index_vec::define_index_type! {
    /// One of a trace's steps, in order.
    pub struct StepId = u32;
}

pub struct Trace {
    pub entry: Arc<EntryPoint>,
    pub priority: Priority,
    /// `None` where the program's interpreter is missing, so that nothing was loaded.
    pub system: Option<Arc<System>>,
    pub objects: IndexVec<ObjectId, Object>,
    pub loads: IndexVec<LoadId, Load>,
    pub steps: IndexVec<StepId, Step>,
    pub assumptions: Vec<Assumption>,
    pub gaps: Vec<MetGap>,
    /// The modules' files, in the order of their import.
    pub sources: Vec<Name>,
    pub footprint: Footprint,
}

/// The start of the program, or one `dlopen` with its alternatives.
#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub context: Context,
    pub caller: ObjectId,
    pub names: Vec<String>,
    pub mode: Mode,
    /// The last earlier step whose file is still loaded.
    pub after: Option<StepId>,
    /// One for each name tried.
    pub outcomes: Vec<Outcome>,
    /// The index of the entry point's open that it belongs to.
    pub open: Option<usize>,
    /// Why an import fails, where the cause is not the loader's.
    pub import_failure: Option<ImportFailure>,
    /// What the code raises because it has failed, where that is not the loader's own error.
    pub raised: Option<Arc<Raised>>,
}

/// An exception that ends an import. All the steps that it is due to share it.
pub struct Raised {
    pub text: String,
    /// Whether any one of those steps would have been enough.
    pub is_choice: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    /// The import of this extension module.
    Import(String),
    /// A call in Python at this file and line.
    Preload(Name, u32),
    /// A `dlopen` that a loaded file makes.
    Plugin,
    /// The opening of a library that nothing else loads.
    Open,
}

/// The circumstances of a step, from which `judge` tells how much its failure matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub role: Role,
    pub evidence: Evidence,
    /// What stands around the step in the code.
    pub guard: Guard,
    /// Whether the step is made at all depends on a condition that could not be decided.
    pub is_undecided: bool,
    pub aftermath: Aftermath,
    /// Why the code that makes the step runs.
    pub caller: Purpose,
}

/// What follows once the code has handled a step's failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aftermath {
    /// Nothing that was seen.
    None,
    /// It gets the same library another way.
    Recovered,
    /// It raises an exception that nothing handles, and would not have if the step had succeeded.
    Raises,
    /// The catalog knows that it cannot work.
    KnownToFail,
}

/// What a load is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It prepares the process, and another entry point answers for it.
    Setup,
    /// The code that asks cannot go on without it.
    Required,
    /// The caller needs it for its main work, but users may have left it out.
    IfInstalled,
    /// The caller's code opens this library of a GPU stack by name, when it comes to use the GPU.
    ForGpu,
    /// Configuration names it, and some uses fail without it.
    Configured,
    /// The caller does without it, but is meant to have it.
    Recommended,
    /// Nothing tells how much the caller needs it.
    Unstated,
    /// The caller does without it.
    Optional,
}

/// How it is known that the load is made, from most certain to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The program's header, or Python code that was followed.
    Execution,
    /// The caller's `.note.dlopen`.
    Note,
    Catalog,
    /// A list of plugins that the caller is known to read.
    Configuration,
    /// The catalog, with a name that is right only for one of the CUDA releases that the caller may be built for.
    CatalogGuess,
    /// The caller's code passes the name to `dlopen`.
    CallSite,
    /// The name stands in the data of a file that imports `dlopen`.
    Strings,
}

/// Something that the process does, and that could not be followed.
#[derive(Clone)]
pub struct MetGap {
    pub gap: Gap,
    pub risk: Risk,
}

/// What a gap may hide.
#[derive(Clone, PartialEq, Eq)]
pub enum Risk {
    /// It loads nothing that a later load could use.
    NoLoad,
    /// The rest of an import, which the package itself has stopped.
    Refusal,
    /// The load of a library, which later steps would then find loaded.
    Load {
        /// The first step that could find the library loaded.
        before: StepId,
        /// Its stem, where that is known.
        library: Option<String>,
    },
}

impl Risk {
    /// Any library, from the start of the process.
    pub const ANY_LOAD: Self = Self::Load {
        before: StepId::from_raw_unchecked(0),
        library: None,
    };
}

impl Context {
    /// For a load that the simulation has come to by itself, with no guard around it.
    pub const fn followed(role: Role, caller: Purpose) -> Self {
        Self {
            role,
            evidence: Evidence::Execution,
            guard: Guard::None,
            is_undecided: false,
            aftermath: Aftermath::None,
            caller,
        }
    }

    /// The guard, unless the import fails in spite of it.
    pub fn protection(self) -> Guard {
        match self.aftermath {
            Aftermath::Raises | Aftermath::KnownToFail => Guard::None,
            Aftermath::None | Aftermath::Recovered => self.guard,
        }
    }

    /// Whether this entry point answers for what comes of the step.
    pub fn counts(self) -> bool {
        self.role != Role::Setup && self.aftermath != Aftermath::Recovered
    }

    /// How far the entry point relies on what the step loads.
    pub fn reliance(self) -> Reliance {
        let is_sure = self.evidence != Evidence::CatalogGuess;
        let caller = self.caller.reliance();
        match self.role {
            // What a GPU library needs for its main work is needed wherever that library is of any use.
            Role::IfInstalled if is_sure && caller == Reliance::Partial => Reliance::Full,
            Role::Setup | Role::Required | Role::IfInstalled if is_sure => caller,
            Role::Optional => Reliance::Incidental,
            _ => caller.min(Reliance::Partial),
        }
    }
}

impl Step {
    pub fn failed(&self) -> bool {
        self.load_failed() || self.import_failure.is_some()
    }

    pub fn load_failed(&self) -> bool {
        self.outcomes.last().is_some_and(|outcome| outcome.failed)
    }

    /// Whether the file that it asks for is found.
    pub fn has_file(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.object.is_some())
    }

    /// Whether this entry point answers for what comes of it.
    pub fn counts(&self) -> bool {
        self.context.counts()
    }

    /// What goes wrong with the last name that it tries.
    fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.outcomes
            .last()
            .into_iter()
            .flat_map(|last| &last.failures)
    }

    fn is_idle(&self) -> bool {
        if !self.counts() {
            return true;
        }
        match &self.action {
            Action::Plugin => true,
            Action::Import(module) => is_standard(module) && !self.failed(),
            Action::Start | Action::Preload(..) | Action::Open => false,
        }
    }

    fn first_load(&self) -> Option<LoadId> {
        self.outcomes.first().map(|first| first.loads.start)
    }
}

/// The step that made a load.
pub(super) fn step_of(steps: &IndexVec<StepId, Step>, load: LoadId) -> Option<StepId> {
    let after = steps
        .raw
        .partition_point(|step| step.first_load().is_some_and(|first| first <= load));
    after.checked_sub(1).map(StepId::new)
}

impl Trace {
    /// What goes wrong in the steps that count.
    pub fn failures(&self) -> impl Iterator<Item = (&Step, &Failure)> {
        self.counted_steps()
            .flat_map(|step| step.failures().map(move |failure| (step, failure)))
    }

    fn counted_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.counts())
    }

    /// How many things go wrong that some use of the entry point would meet.
    pub fn failure_count(&self) -> usize {
        self.counted_steps()
            .filter(|step| step.context.reliance() > Reliance::Incidental)
            .map(|step| step.failures().count() + usize::from(step.import_failure.is_some()))
            .sum()
    }

    /// Whether it is an import whose only native code is modules of the standard library that load.
    pub fn is_idle(&self) -> bool {
        self.entry.single_import().is_some()
            && self.gaps.is_empty()
            && self.steps.iter().all(Step::is_idle)
    }

    /// A file of the package that the entry point stands for.
    pub fn package_file(&self) -> Option<&str> {
        match &self.entry.host {
            Host::Program(path) if self.entry.subject == Focus::Process => Some(path),
            _ if self.entry.imports.is_empty() => self.entry.opens.first().map(|open| &*open.path),
            _ => self.sources.first().map(|source| &**source),
        }
    }

    pub fn step_id(&self, load: LoadId) -> Option<StepId> {
        step_of(&self.steps, load)
    }

    /// The step that made a load.
    pub fn step_of(&self, load: LoadId) -> Option<&Step> {
        Some(&self.steps[self.step_id(load)?])
    }

    /// `None` for the program itself.
    pub fn step_loading(&self, object: &Object) -> Option<&Step> {
        self.step_of(object.load?)
    }

    /// The loads that this entry point answers for, with their steps.
    pub fn own_loads(&self) -> impl Iterator<Item = (LoadId, &Load, &Step)> {
        self.counted_steps().flat_map(move |step| {
            let ids = step.outcomes.iter().flat_map(Outcome::load_ids);
            ids.map(move |id| (id, &self.loads[id], step))
        })
    }

    /// Whether two objects were ever loaded at the same time.
    pub fn together(&self, a: ObjectId, b: ObjectId) -> bool {
        self.objects[a.min(b)]
            .unloaded_before
            .is_none_or(|end| a.max(b) < end)
    }
}
