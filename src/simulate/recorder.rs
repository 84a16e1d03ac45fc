//! A process with the record of its steps, while it runs.

use std::sync::Arc;

use index_vec::IndexVec;

use super::entry::{EntryPoint, Focus, Reliance};
use super::import_failure::ImportFailure;
use super::trace::{Action, Context, MetGap, Role, Step, StepId, Trace};
use crate::base::footprint::Footprint;
use crate::base::text::Name;
use crate::gap::Assumption;
use crate::loader::{Checkpoint, Mode, ObjectId, Outcome, Process};
use crate::model::Python;

pub struct Recorder<'t> {
    pub process: Process<'t>,
    pub steps: IndexVec<StepId, Step>,
    pub assumptions: Vec<Assumption>,
    pub gaps: Vec<MetGap>,
    pub sources: Vec<Name>,
    /// The index of the entry point's open that is under way.
    pub open: Option<usize>,
    /// The interpreter, where the process is one.
    pub python: Option<&'t Python>,
}

/// A state to return to.
#[derive(Clone, Copy)]
pub struct Mark {
    pub process: Checkpoint,
    pub first_step: StepId,
    assumption_count: usize,
    gap_count: usize,
    source_count: usize,
}

/// One `dlopen`, with the names that it tries in turn.
pub struct Dlopen<'a> {
    pub action: Action,
    pub context: Context,
    pub caller: ObjectId,
    pub names: &'a [String],
    pub mode: Mode,
    /// A failed load stays, so that the failures behind the first can be seen too.
    pub goes_on: bool,
}

impl<'t> Recorder<'t> {
    pub fn new(process: Process<'t>, start: Outcome, context: Context) -> Self {
        let start = Step {
            action: Action::Start,
            context,
            caller: ObjectId::PROGRAM,
            names: Vec::new(),
            mode: Mode::default(),
            after: None,
            outcomes: vec![start],
            open: None,
            import_failure: None,
            raised: None,
        };
        Self {
            process,
            steps: vec![start].into(),
            assumptions: Vec::new(),
            gaps: Vec::new(),
            sources: Vec::new(),
            open: None,
            python: None,
        }
    }

    /// Tries the names until one loads or the process aborts, and records that as one step.
    pub fn dlopen(&mut self, call: Dlopen) -> StepId {
        let mut step = self.new_step(call.action, call.context);
        step.caller = call.caller;
        step.names = call.names.to_vec();
        step.mode = call.mode;
        for name in call.names {
            let before = self.process.checkpoint();
            let outcome = self.process.dlopen(call.caller, name, call.mode);
            if outcome.failed && !call.goes_on {
                self.process.unload(before);
            }
            let is_last = !outcome.failed || outcome.aborts;
            step.outcomes.push(outcome);
            if is_last {
                break;
            }
        }
        if let Some(last) = step.outcomes.last() {
            step.import_failure = self.import_failure(&step.action, step.context, last);
        }
        self.steps.push(step)
    }

    /// What Python itself objects to, if the step is the import of an extension module.
    fn import_failure(
        &self,
        action: &Action,
        context: Context,
        outcome: &Outcome,
    ) -> Option<ImportFailure> {
        let Action::Import(module) = action else {
            return None;
        };
        let object = outcome.object?;
        // After a failed load the init function cannot be looked for, since it may be in a library that was not found.
        // The module's own needs of NumPy can still be read.
        if outcome.failed {
            return ImportFailure::against_numpy(&self.process, self.python?, object);
        }
        let failure = ImportFailure::after_load(&self.process, self.python?, module, object)?;
        // A file that no code was seen to import, and that initialises another module, may be a module's library.
        let may_be_library = self.open.is_some()
            && context.caller.reliance() != Reliance::Full
            && self.process.objects[object].elf.python_module;
        if may_be_library && failure == ImportFailure::NoInitFunction {
            return None;
        }
        Some(failure)
    }

    /// Opens one of the entry point's files with RTLD_NOW, or in a series with RTLD_LAZY.
    pub fn open_file(&mut self, entry: &EntryPoint, index: usize) -> StepId {
        let open = &entry.opens[index];
        self.open = Some(index);
        self.dlopen(Dlopen {
            action: open.module.clone().map_or(Action::Open, Action::Import),
            context: Context::followed(Role::Required, open.purpose),
            caller: ObjectId::PROGRAM,
            names: &[open.path.to_string()],
            mode: Mode {
                lazy: entry.subject == Focus::Series,
                is_linked: open.module.is_none() && entry.subject != Focus::Series,
                ..Mode::default()
            },
            goes_on: true,
        })
    }

    /// Records a failure in which the loader has no part.
    pub fn without_load(
        &mut self,
        action: Action,
        context: Context,
        failure: ImportFailure,
    ) -> StepId {
        let outcomes = vec![Outcome::new(None, self.process.loads.next_idx())];
        self.steps.push(Step {
            outcomes,
            import_failure: Some(failure),
            ..self.new_step(action, context)
        })
    }

    /// Records that the code has looked for a library in vain, without the loader.
    pub fn missed_search(
        &mut self,
        action: Action,
        context: Context,
        caller: ObjectId,
        name: &str,
    ) -> StepId {
        let outcomes = vec![self.process.record_miss(caller, name)];
        self.steps.push(Step {
            caller,
            names: vec![name.to_owned()],
            outcomes,
            ..self.new_step(action, context)
        })
    }

    /// A step of the program that has loaded nothing yet.
    fn new_step(&self, action: Action, context: Context) -> Step {
        Step {
            action,
            context,
            caller: ObjectId::PROGRAM,
            names: Vec::new(),
            mode: Mode::default(),
            after: self.last_live_step(),
            outcomes: Vec::new(),
            open: self.open,
            import_failure: None,
            raised: None,
        }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            process: self.process.checkpoint(),
            first_step: self.steps.next_idx(),
            assumption_count: self.assumptions.len(),
            gap_count: self.gaps.len(),
            source_count: self.sources.len(),
        }
    }

    /// Returns to `mark`, and drops the record of what came since.
    pub fn erase(&mut self, mark: Mark) {
        self.process.erase(mark.process);
        self.steps.truncate(mark.first_step.index());
        self.assumptions.truncate(mark.assumption_count);
        self.gaps.truncate(mark.gap_count);
        self.sources.truncate(mark.source_count);
    }

    /// The last step that mapped a file which is still loaded.
    fn last_live_step(&self) -> Option<StepId> {
        let mut id = self.steps.last_idx();
        while !self.mapped_a_live_file(&self.steps[id]) {
            id = self.steps[id].after?;
        }
        Some(id)
    }

    /// False too for the start of the program, and for a step that found its file loaded already.
    fn mapped_a_live_file(&self, step: &Step) -> bool {
        if step.action == Action::Start {
            return false;
        }
        let Some(outcome) = step.outcomes.last() else {
            return false;
        };
        let object = outcome.object.map(|id| &self.process.objects[id]);
        object.is_some_and(|object| object.is_live() && object.load == Some(outcome.loads.start))
    }

    pub fn finish(self, entry: Arc<EntryPoint>) -> Trace {
        let mut process = self.process;
        process.objects.shrink_to_fit();
        process.loads.shrink_to_fit();
        Trace {
            priority: entry.priority(process.target),
            entry,
            system: Some(process.system),
            objects: process.objects,
            loads: process.loads,
            steps: self.steps,
            assumptions: self.assumptions,
            gaps: self.gaps,
            sources: self.sources,
            footprint: Footprint::default(),
        }
    }
}
