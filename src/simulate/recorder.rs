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
    /// The entry point's open that is under way.
    pub open: Option<usize>,
    /// The interpreter, where the process is one.
    pub python: Option<&'t Python>,
}

/// A state to return to.
#[derive(Clone, Copy)]
pub struct Mark {
    pub process: Checkpoint,
    pub first_step: StepId,
    lengths: [usize; 3],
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
        let (assumptions, gaps, sources) = Default::default();
        Self {
            process,
            steps: vec![start].into(),
            assumptions,
            gaps,
            sources,
            open: None,
            python: None,
        }
    }

    pub fn dlopen(
        &mut self,
        Dlopen {
            action,
            context,
            caller,
            names,
            mode,
            goes_on,
        }: Dlopen,
    ) -> StepId {
        let step = self.step(action, context);
        let mut outcomes = Vec::new();
        for name in names {
            let before = self.process.checkpoint();
            let outcome = self.process.dlopen(caller, name, mode);
            let (failed, aborts) = (outcome.failed, outcome.aborts);
            outcomes.push(outcome);
            if failed && !goes_on {
                self.process.unload(before);
            }
            if !failed || aborts {
                break;
            }
        }
        let import_failure = outcomes
            .last()
            .and_then(|last| self.import_failure(&step.action, context, last));
        self.steps.push(Step {
            caller,
            names: names.to_vec(),
            mode,
            outcomes,
            import_failure,
            ..step
        })
    }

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
        // A library that is not found hides no fault of the module itself, but it may hold the init function.
        if outcome.failed {
            return ImportFailure::against_numpy(&self.process, self.python?, object);
        }
        // A file that no code was seen to import, and that initialises another module, may be a module's library.
        let is_guess = self.open.is_some()
            && context.caller.reliance() != Reliance::Full
            && self.process.objects[object].elf.python_module;
        ImportFailure::after_load(&self.process, self.python?, module, object)
            .filter(|failure| !(is_guess && *failure == ImportFailure::NoInitFunction))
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
            ..self.step(action, context)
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
            ..self.step(action, context)
        })
    }

    fn step(&self, action: Action, context: Context) -> Step {
        let (names, mode, outcomes, import_failure, raised) = Default::default();
        let (caller, after, open) = (ObjectId::PROGRAM, self.last_standing(), self.open);
        Step {
            action,
            context,
            caller,
            names,
            mode,
            after,
            outcomes,
            open,
            import_failure,
            raised,
        }
    }

    pub fn mark(&self) -> Mark {
        let lengths = [self.assumptions.len(), self.gaps.len(), self.sources.len()];
        Mark {
            process: self.process.checkpoint(),
            first_step: self.steps.next_idx(),
            lengths,
        }
    }

    /// Returns to `mark`, and drops the record of what came since.
    pub fn erase(
        &mut self,
        Mark {
            process,
            first_step,
            lengths: [assumptions, gaps, sources],
        }: Mark,
    ) {
        self.process.erase(process);
        self.steps.truncate(first_step.index());
        self.assumptions.truncate(assumptions);
        self.gaps.truncate(gaps);
        self.sources.truncate(sources);
    }

    /// The last step that mapped a file which is still loaded.
    fn last_standing(&self) -> Option<StepId> {
        let stands = |step: &Step| {
            let (Some(last), true) = (step.outcomes.last(), step.action != Action::Start) else {
                return false;
            };
            let root = last.object.map(|id| &self.process.objects[id]);
            root.is_some_and(|root| root.is_live() && root.load == Some(last.loads.start))
        };
        std::iter::successors(Some(self.steps.last_idx()), |id| self.steps[*id].after)
            .find(|id| stands(&self.steps[*id]))
    }

    pub fn finish(self, entry: Arc<EntryPoint>) -> Trace {
        let priority = entry.priority(self.process.target);
        let Self {
            process:
                Process {
                    system,
                    mut objects,
                    mut loads,
                    ..
                },
            steps,
            assumptions,
            gaps,
            sources,
            ..
        } = self;
        objects.shrink_to_fit();
        loads.shrink_to_fit();
        let (system, footprint) = (Some(system), Footprint::default());
        Trace {
            entry,
            priority,
            system,
            objects,
            loads,
            steps,
            assumptions,
            gaps,
            sources,
            footprint,
        }
    }
}
